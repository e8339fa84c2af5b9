// SPDX-License-Identifier: MIT
/* A CUDA host function could not do the job of a queue's thread: none runs after a GPU error. */
#include "device/copy-queue.h"

#include <stdlib.h>

#include "base/error.h"

/* For each GPU. */
#define IDLE_MAX 8

struct lt_idle_copy_queues {
	pthread_mutex_t lock; /* guards the rest: for each GPU, a stack of the queues not in use */
	struct lt_copy_queue *queues[LT_GPUS_MAX][IDLE_MAX];
	unsigned int counts[LT_GPUS_MAX];
};

static void free_queue(struct lt_copy_queue *queue)
{
	lt_pool_free(queue->thread);
	while (queue->free_count)
		queue->gpu->ops->event_free(queue->gpu, queue->free_events[--queue->free_count]);
	queue->gpu->ops->stream_free(queue->gpu, queue->stream);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

static int new_queue(struct lt_copy_queue **out, struct lt_idle_copy_queues *idle,
		     struct lt_gpu *gpu, struct lt_error *err)
{
	struct lt_copy_queue *queue = calloc(1, sizeof(*queue));
	int ret;

	if (!queue)
		return lt_fail_nomem(err);
	ret = gpu->ops->stream_new(gpu, &queue->stream, 0, err);
	if (ret) {
		free(queue);
		return ret;
	}
	queue->gpu = gpu;
	queue->idle = idle;
	pthread_mutex_init(&queue->lock, NULL);
	ret = lt_pool_new(&queue->thread, "lt-gpu", 1, err);
	if (ret)
		free_queue(queue);
	else
		*out = queue;
	return ret;
}

static struct lt_copy_queue *pop_idle(struct lt_idle_copy_queues *idle, int gpu)
{
	struct lt_copy_queue *queue;

	pthread_mutex_lock(&idle->lock);
	queue = idle->counts[gpu] ? idle->queues[gpu][--idle->counts[gpu]] : NULL;
	pthread_mutex_unlock(&idle->lock);
	return queue;
}

static void trim(struct lt_idle_copy_queues *idle, int gpu)
{
	for (struct lt_copy_queue *queue; (queue = pop_idle(idle, gpu));)
		free_queue(queue);
}

static int make_idle(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_idle_copy_queues *idle = *out = calloc(1, sizeof(*idle));

	if (!idle)
		return lt_fail_nomem(err);
	pthread_mutex_init(&idle->lock, NULL);
	return 0;
}

static void free_idle(void *part)
{
	struct lt_idle_copy_queues *idle = part;

	for (int gpu = 0; gpu < LT_GPUS_MAX; gpu++)
		trim(idle, gpu);
	pthread_mutex_destroy(&idle->lock);
	free(idle);
}

static int find_idle(struct lt_idle_copy_queues **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_COPY_QUEUES, make_idle, free_idle,
						  false };

	return lt_context_part((void **)out, ctx, &type, err);
}

int lt_copy_queue_get(struct lt_copy_queue **out, struct lt_context *ctx, struct lt_gpu *gpu,
		      struct lt_error *err)
{
	struct lt_idle_copy_queues *idle;
	int ret = find_idle(&idle, ctx, err);

	if (ret || (*out = pop_idle(idle, gpu->index)))
		return ret;
	return new_queue(out, idle, gpu, err);
}

void lt_copy_queue_put(struct lt_copy_queue *queue)
{
	struct lt_idle_copy_queues *idle;
	bool kept;

	if (!queue)
		return;
	/* One that still waits for its last caller's stream would hold the next request up. */
	kept = !queue->gpu->ops->stream_poll(queue->gpu, queue->stream, NULL);
	idle = queue->idle;
	pthread_mutex_lock(&idle->lock);
	kept &= idle->counts[queue->gpu->index] < IDLE_MAX;
	if (kept)
		idle->queues[queue->gpu->index][idle->counts[queue->gpu->index]++] = queue;
	pthread_mutex_unlock(&idle->lock);
	if (!kept)
		free_queue(queue);
}

int lt_copy_queues_trim(struct lt_context *ctx, struct lt_gpu *gpu, struct lt_error *err)
{
	struct lt_idle_copy_queues *idle;
	int ret = find_idle(&idle, ctx, err);

	if (!ret)
		trim(idle, gpu->index);
	return ret;
}

static int get_event(void **out, struct lt_copy_queue *queue, struct lt_error *err)
{
	void *event = NULL;
	int ret;

	pthread_mutex_lock(&queue->lock);
	if (queue->free_count)
		event = queue->free_events[--queue->free_count];
	pthread_mutex_unlock(&queue->lock);
	ret = event ? 0 : queue->gpu->ops->event_new(queue->gpu, &event, false, err);
	if (!ret)
		*out = event;
	return ret;
}

/* Waits that are queued already keep to the recording that they saw. */
static void put_event(struct lt_copy_queue *queue, void *event)
{
	bool kept;

	pthread_mutex_lock(&queue->lock);
	kept = queue->free_count < LT_COPY_QUEUE_EVENTS;
	if (kept)
		queue->free_events[queue->free_count++] = event;
	pthread_mutex_unlock(&queue->lock);
	if (!kept)
		queue->gpu->ops->event_free(queue->gpu, event);
}

int lt_copy_queue_reserve(struct lt_copy_queue *queue, size_t count, struct lt_error *err)
{
	void *events[LT_COPY_QUEUE_EVENTS];
	size_t taken = 0;
	int ret = 0;

	while (taken < lt_min(count, LT_COPY_QUEUE_EVENTS) &&
	       !(ret = get_event(&events[taken], queue, err)))
		taken++;
	while (taken)
		put_event(queue, events[--taken]);
	return ret;
}

int lt_copy_queue_order(struct lt_copy_queue *queue, void *first, struct lt_queue then,
			struct lt_error *err)
{
	void *event;
	int ret = get_event(&event, queue, err);

	if (ret)
		return ret;
	ret = lt_queue_order_by(event, (struct lt_queue){ queue->gpu, first }, then, err);
	put_event(queue, event);
	return ret;
}

int lt_copy_queue_mark(struct lt_copy_queue *queue, struct lt_transfer *transfer,
		       struct lt_error *err)
{
	int ret = transfer->event ? 0 : get_event(&transfer->event, queue, err);

	return ret ? ret :
		     queue->gpu->ops->event_record(queue->gpu, transfer->event, queue->stream, err);
}

static void await_transfer(struct lt_task *task)
{
	struct lt_transfer *transfer = container_of(task, struct lt_transfer, task);
	struct lt_copy_queue *queue = transfer->queue;
	struct lt_error err;
	int ret = queue->gpu->ops->event_sync(queue->gpu, transfer->event, &err);

	if (ret)
		lt_copy_queue_drain(queue);
	transfer->done(transfer, ret ? &err : NULL);
}

void lt_copy_queue_watch(struct lt_copy_queue *queue, struct lt_transfer *transfer)
{
	transfer->queue = queue;
	lt_pool_post(queue->thread, &transfer->task, await_transfer);
}

void lt_copy_queue_drain(struct lt_copy_queue *queue)
{
	/* If this fails too, the context is dead and nothing more will run. */
	queue->gpu->ops->stream_sync(queue->gpu, queue->stream, NULL);
}

void lt_transfer_destroy(struct lt_transfer *transfer, struct lt_copy_queue *queue)
{
	if (transfer->event)
		put_event(queue, transfer->event);
	transfer->event = NULL;
}
