/* SPDX-License-Identifier: MIT */
/* A lane: one request's stream on a GPU, and a thread that tells when its copies land. */
#ifndef LT_DEVICE_LANE_H
#define LT_DEVICE_LANE_H

#include "base/context.h"
#include "device/device.h"

#define LT_LANE_EVENTS 128

/* Stands for the copies that were queued before lt_lane_mark(). */
struct lt_transfer {
	STAILQ_ENTRY(lt_transfer) link;
	void *event; /* the lane's, taken on first use */
	/* Runs on the lane's thread. After it, the GPU is done with the copies' memory. */
	void (*landed)(struct lt_transfer *transfer, const struct lt_error *failure);
};

/*
 * Each request has its own, so that one waiting for its caller's stream holds up no other. The
 * context keeps it for the next, as making one costs more than a small load does.
 */
struct lt_lane {
	struct lt_gpu *gpu;
	void *stream;
	pthread_t thread;
	struct lt_idle_lanes *home;
	SLIST_ENTRY(lt_lane) link; /* while it is idle */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t work;
	STAILQ_HEAD(, lt_transfer) transfers;
	bool stopping;
	size_t spare_count;
	void *spare_events[LT_LANE_EVENTS];
};

static inline struct lt_queue lt_lane_queue(const struct lt_lane *lane)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a route to a GPU implies a lane */
	return (struct lt_queue){ lane->gpu, lane->stream };
}

/* @ctx must last until lt_lane_put(). */
int lt_lane_get(struct lt_lane **out, struct lt_context *ctx, struct lt_gpu *gpu,
		struct lt_error *err);
/* With no transfer in flight. */
void lt_lane_put(struct lt_lane *lane);
/* Frees the context's idle lanes on @gpu. */
int lt_lanes_trim(struct lt_context *ctx, struct lt_gpu *gpu, struct lt_error *err);

/* Makes events ahead, for @count transfers. */
int lt_lane_reserve(struct lt_lane *lane, size_t count, struct lt_error *err);
/* lt_queue_order() with one of the lane's events. @first is on its GPU. */
int lt_lane_order(struct lt_lane *lane, void *first, struct lt_queue then, struct lt_error *err);

int lt_lane_mark(struct lt_lane *lane, struct lt_transfer *transfer, struct lt_error *err);
/* Has a marked transfer's landed() called, in due course. */
void lt_lane_watch(struct lt_lane *lane, struct lt_transfer *transfer);

/* After a failure: waits until the GPU is done with everything that was queued. */
void lt_lane_drain(struct lt_lane *lane);

/* After this, the transfer can be used on another lane. */
void lt_transfer_destroy(struct lt_transfer *transfer, struct lt_lane *lane);

#endif
