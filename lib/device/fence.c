// SPDX-License-Identifier: MIT
/*
 * A list of fences needs no lock. A thread that examines it detaches the whole list with one atomic
 * exchange, and pushes back the fences that it keeps.
 */
#include "device/fence.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"

struct lt_fence {
	struct lt_fence *next;
	struct lt_queue queue;
	void *event;
	bool unrecorded; /* it is for a whole GPU, which only the host can wait for */
};

/* Its address is the stream of a fence that is for a whole GPU. */
static char all_streams;

static void push(lt_fences *fences, struct lt_fence *fence)
{
	fence->next = atomic_load(fences);
	while (!atomic_compare_exchange_weak(fences, &fence->next, fence))
		;
}

static bool is_on(const struct lt_fence *fence, const struct lt_queue *queue)
{
	return queue && fence->queue.gpu == queue->gpu && fence->queue.stream == queue->stream;
}

/* Drops the fences that have passed, but takes out one that is on @queue, and returns it. */
static struct lt_fence *reap(lt_fences *fences, const struct lt_queue *queue)
{
	struct lt_fence *next, *found = NULL;

	for (struct lt_fence *fence = atomic_exchange(fences, NULL); fence; fence = next) {
		struct lt_gpu *gpu = fence->queue.gpu;

		next = fence->next;
		if (!found && is_on(fence, queue)) {
			found = fence;
		} else if (fence->unrecorded || gpu->ops->event_poll(gpu, fence->event, NULL)) {
			push(fences, fence);
		} else {
			gpu->ops->event_free(gpu, fence->event);
			free(fence);
		}
	}
	return found;
}

static int new_fence(struct lt_fence **out, struct lt_queue queue, struct lt_error *err)
{
	struct lt_fence *fence = calloc(1, sizeof(*fence));
	int ret = fence ? queue.gpu->ops->event_new(queue.gpu, &fence->event, false, err) :
			  lt_fail_nomem(err);

	if (ret) {
		free(fence);
		return ret;
	}
	fence->queue = queue;
	*out = fence;
	return 0;
}

int lt_fences_add(lt_fences *fences, struct lt_queue queue, struct lt_error *err)
{
	struct lt_fence *fence = reap(fences, &queue);
	struct lt_gpu *gpu = queue.gpu;
	int ret;

	/* A handle can name another stream by now, so an old fence is waited for. */
	if (fence)
		ret = gpu->ops->stream_wait(gpu, queue.stream, fence->event, err);
	else if ((ret = new_fence(&fence, queue, err)))
		return ret;
	if (!ret)
		ret = gpu->ops->event_record(gpu, fence->event, queue.stream, err);
	push(fences, fence); /* if it was never recorded, it counts as passed */
	return ret;
}

static void add_whole_gpu(lt_fences *fences, struct lt_gpu *gpu)
{
	struct lt_queue queue = { gpu, &all_streams };
	struct lt_fence *fence = reap(fences, &queue);

	if (!fence && new_fence(&fence, queue, NULL)) {
		gpu->ops->sync_all(gpu);
		return;
	}
	fence->unrecorded = !gpu->ops->event_record_all(gpu, fence->event);
	push(fences, fence);
}

/* Any GPU can read pinned memory, and its peers' memory too. */
void lt_fences_add_all(lt_fences *fences)
{
	struct lt_gpu *gpu;

	for (int index = lt_cuda_count(NULL); index-- > 0;)
		if (lt_cuda_is_active(index) && !lt_cuda_open(&gpu, index, NULL))
			add_whole_gpu(fences, gpu);
}

static void wait_if_unrecorded(struct lt_fence *fence)
{
	if (fence->unrecorded)
		fence->queue.gpu->ops->sync_all(fence->queue.gpu);
	fence->unrecorded = false;
}

void lt_fences_move(lt_fences *to, lt_fences *from)
{
	for (struct lt_fence *next, *fence = atomic_exchange(from, NULL); fence; fence = next) {
		next = fence->next;
		push(to, fence);
	}
}

bool lt_fences_passed(lt_fences *fences, const struct lt_queue *except)
{
	struct lt_fence *own = reap(fences, except), *fence = *fences;

	while (fence && is_on(fence, except))
		fence = fence->next;
	if (own)
		push(fences, own);
	return !fence;
}

int lt_fences_await(lt_fences *fences, struct lt_queue queue, struct lt_error *err)
{
	int ret = 0;

	for (struct lt_fence *fence = *fences; fence && !ret; fence = fence->next) {
		wait_if_unrecorded(fence);
		ret = queue.gpu->ops->stream_wait(queue.gpu, queue.stream, fence->event, err);
	}
	return ret;
}

void lt_fences_drain(lt_fences *fences)
{
	for (struct lt_fence *next, *fence = atomic_exchange(fences, NULL); fence; fence = next) {
		struct lt_gpu *gpu = fence->queue.gpu;

		next = fence->next;
		if (lt_gpu_is_ours(gpu)) {
			wait_if_unrecorded(fence);
			/* If it fails twice, the context is dead and nothing more will run. */
			if (gpu->ops->event_sync(gpu, fence->event, NULL))
				gpu->ops->event_sync(gpu, fence->event, NULL);
			gpu->ops->event_free(gpu, fence->event);
		}
		free(fence);
	}
}
