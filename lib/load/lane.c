// SPDX-License-Identifier: MIT
/* Lanes. A host function could not do the thread's job: it never runs after a GPU error. */
#include "load/lane.h"

#include <stdlib.h>

#include "base/error.h"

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

int lt_lane_new(struct lt_lane **out, struct lt_gpu *gpu, struct lt_error *err)
{
	struct lt_lane *lane = calloc(1, sizeof(*lane));
	int ret;

	if (!lane)
		return lt_fail_nomem(err);
	lane->gpu = gpu;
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

void lt_lane_free(struct lt_lane *lane)
{
	if (!lane)
		return;
	pthread_mutex_lock(&lane->lock);
	lane->stopping = true;
	pthread_cond_signal(&lane->work);
	pthread_mutex_unlock(&lane->lock);
	pthread_join(lane->thread, NULL);

	lane->gpu->ops->stream_free(lane->gpu, lane->stream);
	pthread_cond_destroy(&lane->work);
	pthread_mutex_destroy(&lane->lock);
	free(lane);
}

int lt_lane_mark(struct lt_lane *lane, struct lt_transfer *transfer, struct lt_error *err)
{
	struct lt_gpu *gpu = lane->gpu;
	void *event = transfer->event;
	int ret = event ? 0 : gpu->ops->event_new(gpu, &event, false, err);

	if (ret)
		return ret;
	transfer->event = event;
	return gpu->ops->event_record(gpu, event, lane->stream, err);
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
		lane->gpu->ops->event_free(lane->gpu, transfer->event);
	transfer->event = NULL;
}
