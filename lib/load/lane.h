/* SPDX-License-Identifier: MIT */
/* A lane: one request's stream on a GPU, and a thread that tells when its copies land. */
#ifndef LT_LOAD_LANE_H
#define LT_LOAD_LANE_H

#include "base/pool.h"
#include "device/device.h"

/* Stands for the copies that were queued before lt_lane_mark(). */
struct lt_transfer {
	STAILQ_ENTRY(lt_transfer) link;
	void *event; /* made on first use */
	/* Runs on the lane's thread. After it, the GPU is done with the copies' memory. */
	void (*landed)(struct lt_transfer *transfer, const struct lt_error *failure);
};

/* Each request has its own, so that one waiting for its caller's stream holds up no other. */
struct lt_lane {
	struct lt_gpu *gpu;
	void *stream;
	pthread_t thread;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t work;
	STAILQ_HEAD(, lt_transfer) transfers;
	bool stopping;
};

static inline struct lt_queue lt_lane_queue(const struct lt_lane *lane)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a route to a GPU implies a lane */
	return (struct lt_queue){ lane->gpu, lane->stream };
}

int lt_lane_new(struct lt_lane **out, struct lt_gpu *gpu, struct lt_error *err);
/* With no transfer in flight. */
void lt_lane_free(struct lt_lane *lane);

int lt_lane_mark(struct lt_lane *lane, struct lt_transfer *transfer, struct lt_error *err);
/* Has a marked transfer's landed() called, in due course. */
void lt_lane_watch(struct lt_lane *lane, struct lt_transfer *transfer);

/* After a failure: waits until the GPU is done with everything that was queued. */
void lt_lane_drain(struct lt_lane *lane);

/* After this, the transfer can be used on another lane. */
void lt_transfer_destroy(struct lt_transfer *transfer, struct lt_lane *lane);

#endif
