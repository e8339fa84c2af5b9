/* SPDX-License-Identifier: MIT */
/*
 * A copy queue is one request's CUDA stream on a GPU, and a thread that reports finished copies.
 * The request queues copies on the stream, records an event behind them with lt_copy_queue_mark(),
 * and passes the transfer to lt_copy_queue_watch(). The thread waits for each transfer's event in
 * turn, and calls its done() with no lock held.
 */
#ifndef LT_DEVICE_COPY_QUEUE_H
#define LT_DEVICE_COPY_QUEUE_H

#include "base/context.h"
#include "device/device.h"

#define LT_COPY_QUEUE_EVENTS 128

/* Stands for the copies that were queued before lt_copy_queue_mark(). */
struct lt_transfer {
	struct lt_task task;
	struct lt_copy_queue *queue; /* that watches it */
	void *event; /* the copy queue's, taken on first use */
	/* Runs on the copy queue's thread. After it, the GPU is done with the copies' memory. */
	void (*done)(struct lt_transfer *transfer, const struct lt_error *failure);
};

/*
 * Each request has its own, so that one waiting for its caller's stream holds up no other. The
 * context keeps it for the next, as making one costs more than a small load does.
 */
struct lt_copy_queue {
	struct lt_gpu *gpu;
	void *stream;
	struct lt_pool *thread; /* a pool of one, so that transfers are reported in order */
	struct lt_idle_copy_queues *idle; /* where lt_copy_queue_put() returns it */

	pthread_mutex_t lock; /* guards the rest */
	size_t free_count;
	void *free_events[LT_COPY_QUEUE_EVENTS];
};

static inline struct lt_queue lt_copy_queue_stream(const struct lt_copy_queue *queue)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a route to a GPU has a queue */
	return (struct lt_queue){ queue->gpu, queue->stream };
}

/* @ctx must last until lt_copy_queue_put(). */
int lt_copy_queue_get(struct lt_copy_queue **out, struct lt_context *ctx, struct lt_gpu *gpu,
		      struct lt_error *err);
/* With no transfer in flight. */
void lt_copy_queue_put(struct lt_copy_queue *queue);
/* Frees the context's idle copy queues on @gpu. */
int lt_copy_queues_trim(struct lt_context *ctx, struct lt_gpu *gpu, struct lt_error *err);

/* Makes events ahead, for @count transfers. */
int lt_copy_queue_reserve(struct lt_copy_queue *queue, size_t count, struct lt_error *err);
/* lt_queue_order() with one of the copy queue's events. @first is on its GPU. */
int lt_copy_queue_order(struct lt_copy_queue *queue, void *first, struct lt_queue then,
			struct lt_error *err);

int lt_copy_queue_mark(struct lt_copy_queue *queue, struct lt_transfer *transfer,
		       struct lt_error *err);
/* Has a marked transfer's done() called, in due course. */
void lt_copy_queue_watch(struct lt_copy_queue *queue, struct lt_transfer *transfer);

/* After a failure: waits until the GPU is done with everything that was queued. */
void lt_copy_queue_drain(struct lt_copy_queue *queue);

/* After this, the transfer can be used on another copy queue. */
void lt_transfer_destroy(struct lt_transfer *transfer, struct lt_copy_queue *queue);

#endif
