/* SPDX-License-Identifier: MIT */
/* A GPU's streams and events. All thread safe. */
#ifndef LAZYTENSOR_STREAM_H
#define LAZYTENSOR_STREAM_H

#include <lazytensor/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A stream is CUDA's own handle, a CUstream or cudaStream_t, so the caller's streams need no
 * wrapping and ours take the caller's kernels. NULL is the GPU's default stream.
 *
 * Errors: -EINVAL unless the device is a GPU, -ENODEV, -ENOMEM, or -EIO from the driver.
 */

struct lt_event;

/** Runs on a thread of the driver's. It must not call CUDA, or this library. */
typedef void lt_host_fn(void *arg);

/** A stream that does not synchronise with the default one. Lower priorities are more urgent. */
int lt_stream_new(void **out, struct lt_device device, int priority, struct lt_error *err);
/** The next of a few streams that are shared, and live as long as the process. */
int lt_stream_pooled(void **out, struct lt_device device, bool urgent, struct lt_error *err);
/** Free a stream, whose queued work still runs. Default and pooled streams are left alone. */
void lt_stream_free(struct lt_device device, void *stream);

/** Wait for the work that is queued. @return 0, -EAGAIN on timeout, or an error. */
int lt_stream_wait(struct lt_device device, void *stream, int timeout_ms, struct lt_error *err);
/** Make later work wait for the last recording of @p event, which may be another GPU's. */
int lt_stream_follow(struct lt_device device, void *stream, const struct lt_event *event,
		     struct lt_error *err);
/**
 * Have @p fn called after the work that is queued, and before any later. It is not called if the
 * queued work fails.
 */
int lt_stream_call(struct lt_device device, void *stream, lt_host_fn *fn, void *arg,
		   struct lt_error *err);

enum {
	LT_EVENT_TIMING = 1 << 0, /* for lt_event_elapsed() */
};

int lt_event_new(struct lt_event **out, struct lt_device device, uint64_t flags,
		 struct lt_error *err);
void lt_event_free(struct lt_event *event);
/** The CUevent or cudaEvent_t, borrowed. */
void *lt_event_handle(const struct lt_event *event);

/** Make the event stand for the work now on @p stream, which is of the event's GPU. */
int lt_event_record(struct lt_event *event, void *stream, struct lt_error *err);
/** Wait for an event's recorded work, if any. @return 0, -EAGAIN on timeout, or -errno. */
int lt_event_wait(const struct lt_event *event, int timeout_ms, struct lt_error *err);
/** Wait for two recorded events of one GPU, and give the time from one to the other. */
int lt_event_elapsed(double *seconds, const struct lt_event *from, const struct lt_event *to,
		     struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
