// SPDX-License-Identifier: MIT
/* The public calls on CUDA streams and events, which pass through to the GPU's table. */
#include <lazytensor/stream.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/opts.h"
#include "base/util.h"
#include "device/device.h"

#define POOLED 8
#define MOST_URGENT (-100) /* the driver clamps it */
#define POLL_MAX_US 1000
/* CUDA's names for its default streams are NULL, 1 and this. */
#define PER_THREAD 2

struct lt_event {
	struct lt_device device;
	void *handle;
	bool timed;
};

static struct {
	atomic_uint next;
	_Atomic(void *) streams[POOLED];
} pools[LT_GPUS_MAX][2];

int lt_stream_check(const void *stream, struct lt_error *err)
{
	if ((uintptr_t)stream == PER_THREAD)
		return lt_fail(
			err, -EINVAL,
			"the per-thread default stream is another stream on each thread, so it cannot keep work in order here; create a stream and give that");
	return 0;
}

int lt_stream_new(void **out, struct lt_device device, int priority, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, device, err);

	return ret ? ret : gpu->ops->stream_new(gpu, out, priority, err);
}

int lt_stream_pooled(void **out, struct lt_device device, bool urgent, struct lt_error *err)
{
	_Atomic(void *) *slot;
	void *stream, *expected = NULL;
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, device, err);

	if (ret)
		return ret;
	slot = &pools[gpu->index][urgent].streams[pools[gpu->index][urgent].next++ % POOLED];
	if (!*slot) {
		ret = gpu->ops->stream_new(gpu, &stream, urgent ? MOST_URGENT : 0, err);
		if (ret)
			return ret;
		if (!atomic_compare_exchange_strong(slot, &expected, stream))
			gpu->ops->stream_free(gpu, stream);
	}
	*out = *slot;
	return 0;
}

void lt_stream_free(struct lt_device device, void *stream)
{
	struct lt_gpu *gpu;

	if ((uintptr_t)stream <= PER_THREAD || lt_device_need_gpu(&gpu, device, NULL))
		return;
	for (size_t i = 0; i < 2 * (size_t)POOLED; i++)
		if (pools[gpu->index][i % 2].streams[i / 2] == stream)
			return;
	gpu->ops->stream_free(gpu, stream);
}

typedef int check_fn(struct lt_gpu *gpu, void *handle, struct lt_error *err);

/* CUDA waits for ever or not at all. */
static int poll_for(check_fn *poll, struct lt_gpu *gpu, void *handle, int timeout_ms,
		    struct lt_error *err)
{
	uint64_t end = lt_now() + (uint64_t)timeout_ms * 1000000;

	for (uint64_t sleep_us = 20;; sleep_us = lt_min(2 * sleep_us, POLL_MAX_US)) {
		int ret = poll(gpu, handle, err);

		if (ret != -EAGAIN || lt_now() >= end)
			return ret;
		usleep((useconds_t)sleep_us);
	}
}

int lt_stream_wait(struct lt_device device, void *stream, int timeout_ms, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, device, err);

	if (ret)
		return ret;
	return timeout_ms < 0 ? gpu->ops->stream_sync(gpu, stream, err) :
				poll_for(gpu->ops->stream_poll, gpu, stream, timeout_ms, err);
}

int lt_stream_follow(struct lt_device device, void *stream, const struct lt_event *event,
		     struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, device, err);

	return ret ? ret : gpu->ops->stream_wait(gpu, stream, event->handle, err);
}

int lt_stream_call(struct lt_device device, void *stream, lt_host_fn *fn, void *arg,
		   struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = fn ? lt_device_need_gpu(&gpu, device, err) :
		       lt_fail(err, -EINVAL, "there is no function to call");

	return ret ? ret : gpu->ops->stream_call(gpu, stream, fn, arg, err);
}

int lt_event_new(struct lt_event **out, struct lt_device device, uint64_t flags,
		 struct lt_error *err)
{
	struct lt_event *event;
	struct lt_gpu *gpu;
	int ret;

	if ((ret = lt_flags_check(flags, LT_EVENT_TIMING, err)) ||
	    (ret = lt_device_need_gpu(&gpu, device, err)))
		return ret;
	event = malloc(sizeof(*event));
	if (!event)
		return lt_fail_nomem(err);
	*event = (struct lt_event){ .device = device, .timed = flags & LT_EVENT_TIMING };
	ret = gpu->ops->event_new(gpu, &event->handle, event->timed, err);
	if (ret)
		free(event);
	else
		*out = event;
	return ret;
}

void lt_event_free(struct lt_event *event)
{
	struct lt_gpu *gpu;

	if (event && !lt_device_need_gpu(&gpu, event->device, NULL))
		gpu->ops->event_free(gpu, event->handle);
	free(event);
}

void *lt_event_handle(const struct lt_event *event)
{
	return event->handle;
}

int lt_event_record(struct lt_event *event, void *stream, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, event->device, err);

	return ret ? ret : gpu->ops->event_record(gpu, event->handle, stream, err);
}

int lt_event_wait(const struct lt_event *event, int timeout_ms, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, event->device, err);

	if (ret)
		return ret;
	return timeout_ms < 0 ? gpu->ops->event_sync(gpu, event->handle, err) :
				poll_for(gpu->ops->event_poll, gpu, event->handle, timeout_ms, err);
}

int lt_event_elapsed(double *seconds, const struct lt_event *from, const struct lt_event *to,
		     struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret;

	if (!from->timed || !to->timed || from->device.index != to->device.index)
		return lt_fail(err, -EINVAL, "both events need LT_EVENT_TIMING, and the same GPU");
	ret = lt_device_need_gpu(&gpu, to->device, err);
	if (!ret)
		ret = gpu->ops->event_sync(gpu, from->handle, err);
	if (!ret)
		ret = gpu->ops->event_sync(gpu, to->handle, err);
	return ret ? ret : gpu->ops->event_elapsed(gpu, seconds, from->handle, to->handle, err);
}
