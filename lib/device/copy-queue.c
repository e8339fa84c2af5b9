// SPDX-License-Identifier: MIT
/* Lanes. A host function could not do the thread's job: it never runs after a GPU error. */
#include "device/copy-queue.h"

#include <stdlib.h>

#include "base/error.h"

/* For each GPU. */
#define IDLE_MAX 8

struct lt_idle_lanes {
	pthread_mutex_t lock;
	struct {
		SLIST_HEAD(, lt_lane) list;
		unsigned int count;
	} on[LT_GPUS_MAX];
};

static struct lt_transfer *next_transfer(struct lt_lane *lane)
{
	struct lt_transfer *transfer;

	pthread_mutex_lock(&lane->lock);
	while (!(transfer = STAILQ_FIRST(&lane->transfers)) && !lane->stopping)
		pthread_cond_wait(&lane->work, &lane->lock);
	if (transfer)
		STAILQ_REMOVE_HEAD(&lane->transfers, link);
	pthread_mutex_unlock(&lane->lock);
	return transfer;
}

static void *watch(void *arg)
{
	struct lt_lane *lane = arg;
	struct lt_transfer *transfer;
	struct lt_error err;

	while ((transfer = next_transfer(lane))) {
		int ret = lane->gpu->ops->event_sync(lane->gpu, transfer->event, &err);

		if (ret)
			lt_lane_drain(lane);
		transfer->landed(transfer, ret ? &err : NULL);
	}
	return NULL;
}

static int new_lane(struct lt_lane **out, struct lt_idle_lanes *home, struct lt_gpu *gpu,
		    struct lt_error *err)
{
	struct lt_lane *lane = calloc(1, sizeof(*lane));
	int ret;

	if (!lane)
		return lt_fail_nomem(err);
	lane->gpu = gpu;
	lane->home = home;
	pthread_mutex_init(&lane->lock, NULL);
	pthread_cond_init(&lane->work, NULL);
	STAILQ_INIT(&lane->transfers);

	ret = gpu->ops->stream_new(gpu, &lane->stream, 0, err);
	if (ret)
		goto free_lane;
	ret = lt_thread_start(&lane->thread, "lt-gpu", watch, lane, err);
	if (ret)
		goto free_stream;
	*out = lane;
	return 0;

free_stream:
	gpu->ops->stream_free(gpu, lane->stream);
free_lane:
	free(lane);
	return ret;
}

static void free_lane(struct lt_lane *lane)
{
	pthread_mutex_lock(&lane->lock);
	lane->stopping = true;
	pthread_cond_signal(&lane->work);
	pthread_mutex_unlock(&lane->lock);
	pthread_join(lane->thread, NULL);

	while (lane->spare_count)
		lane->gpu->ops->event_free(lane->gpu, lane->spare_events[--lane->spare_count]);
	lane->gpu->ops->stream_free(lane->gpu, lane->stream);
	pthread_cond_destroy(&lane->work);
	pthread_mutex_destroy(&lane->lock);
	free(lane);
}

static struct lt_lane *take_idle(struct lt_idle_lanes *idle, int gpu)
{
	struct lt_lane *lane;

	pthread_mutex_lock(&idle->lock);
	lane = SLIST_FIRST(&idle->on[gpu].list);
	if (lane) {
		SLIST_REMOVE_HEAD(&idle->on[gpu].list, link);
		idle->on[gpu].count--;
	}
	pthread_mutex_unlock(&idle->lock);
	return lane;
}

static void trim(struct lt_idle_lanes *idle, int gpu)
{
	for (struct lt_lane *lane; (lane = take_idle(idle, gpu));)
		free_lane(lane);
}

static int make_idle(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_idle_lanes *idle = *out = calloc(1, sizeof(*idle));

	if (!idle)
		return lt_fail_nomem(err);
	pthread_mutex_init(&idle->lock, NULL);
	return 0;
}

static void free_idle(void *part)
{
	struct lt_idle_lanes *idle = part;

	for (int gpu = 0; gpu < LT_GPUS_MAX; gpu++)
		trim(idle, gpu);
	pthread_mutex_destroy(&idle->lock);
	free(idle);
}

static int find_idle(struct lt_idle_lanes **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_LANES, make_idle, free_idle, false };

	return lt_context_part((void **)out, ctx, &type, err);
}

int lt_lane_get(struct lt_lane **out, struct lt_context *ctx, struct lt_gpu *gpu,
		struct lt_error *err)
{
	struct lt_idle_lanes *idle;
	int ret = find_idle(&idle, ctx, err);

	if (ret || (*out = take_idle(idle, gpu->index)))
		return ret;
	return new_lane(out, idle, gpu, err);
}

void lt_lane_put(struct lt_lane *lane)
{
	struct lt_idle_lanes *idle;
	bool kept;

	if (!lane)
		return;
	/* One that still waits for its last caller's stream would hold the next request up. */
	kept = !lane->gpu->ops->stream_poll(lane->gpu, lane->stream, NULL);
	idle = lane->home;
	pthread_mutex_lock(&idle->lock);
	kept &= idle->on[lane->gpu->index].count < IDLE_MAX;
	if (kept) {
		SLIST_INSERT_HEAD(&idle->on[lane->gpu->index].list, lane, link);
		idle->on[lane->gpu->index].count++;
	}
	pthread_mutex_unlock(&idle->lock);
	if (!kept)
		free_lane(lane);
}

int lt_lanes_trim(struct lt_context *ctx, struct lt_gpu *gpu, struct lt_error *err)
{
	struct lt_idle_lanes *idle;
	int ret = find_idle(&idle, ctx, err);

	if (!ret)
		trim(idle, gpu->index);
	return ret;
}

static int take_event(void **out, struct lt_lane *lane, struct lt_error *err)
{
	void *event = NULL;
	int ret;

	pthread_mutex_lock(&lane->lock);
	if (lane->spare_count)
		event = lane->spare_events[--lane->spare_count];
	pthread_mutex_unlock(&lane->lock);
	ret = event ? 0 : lane->gpu->ops->event_new(lane->gpu, &event, false, err);
	if (!ret)
		*out = event;
	return ret;
}

/* Waits that are queued already keep to the recording that they saw. */
static void put_event(struct lt_lane *lane, void *event)
{
	bool kept;

	pthread_mutex_lock(&lane->lock);
	kept = lane->spare_count < LT_LANE_EVENTS;
	if (kept)
		lane->spare_events[lane->spare_count++] = event;
	pthread_mutex_unlock(&lane->lock);
	if (!kept)
		lane->gpu->ops->event_free(lane->gpu, event);
}

int lt_lane_reserve(struct lt_lane *lane, size_t count, struct lt_error *err)
{
	void *events[LT_LANE_EVENTS];
	size_t taken = 0;
	int ret = 0;

	while (taken < lt_min(count, LT_LANE_EVENTS) &&
	       !(ret = take_event(&events[taken], lane, err)))
		taken++;
	while (taken)
		put_event(lane, events[--taken]);
	return ret;
}

int lt_lane_order(struct lt_lane *lane, void *first, struct lt_queue then, struct lt_error *err)
{
	void *event;
	int ret = take_event(&event, lane, err);

	if (ret)
		return ret;
	ret = lt_queue_order_by(event, (struct lt_queue){ lane->gpu, first }, then, err);
	put_event(lane, event);
	return ret;
}

int lt_lane_mark(struct lt_lane *lane, struct lt_transfer *transfer, struct lt_error *err)
{
	int ret = transfer->event ? 0 : take_event(&transfer->event, lane, err);

	return ret ? ret :
		     lane->gpu->ops->event_record(lane->gpu, transfer->event, lane->stream, err);
}

void lt_lane_watch(struct lt_lane *lane, struct lt_transfer *transfer)
{
	pthread_mutex_lock(&lane->lock);
	STAILQ_INSERT_TAIL(&lane->transfers, transfer, link);
	pthread_cond_signal(&lane->work);
	pthread_mutex_unlock(&lane->lock);
}

void lt_lane_drain(struct lt_lane *lane)
{
	/* If this fails too, the context is dead and nothing more will run. */
	lane->gpu->ops->stream_sync(lane->gpu, lane->stream, NULL);
}

void lt_transfer_destroy(struct lt_transfer *transfer, struct lt_lane *lane)
{
	if (transfer->event)
		put_event(lane, transfer->event);
	transfer->event = NULL;
}
