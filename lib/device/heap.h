/* SPDX-License-Identifier: MIT */
/* Heaps: a context's caching allocator for each GPU, and for the memory pinned with each. */
#ifndef LT_DEVICE_HEAP_H
#define LT_DEVICE_HEAP_H

#include <lazytensor/allocator.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/fork.h"
#include "device/deferred.h"
#include "device/fence.h"

/* One allocation of the driver's. It is never split, so any free one can be given back. */
struct lt_allocation {
	TAILQ_ENTRY(lt_allocation) link;
	struct lt_heap *heap;
	void *data;
	size_t size;
	lt_fences fences;
	atomic_bool exported; /* to another library or process, so it is never cached */
	lt_allocator_put_fn *put;
	void *arg;
	struct lt_fork_copy fork_copy; /* of our own pinned memory, while it is in use */
	struct lt_deferred deferred;
};

/*
 * @device is not the CPU, and @size is not 0. With @queue, the memory may be ready only for work
 * queued there from now on, and then still has the fences that show when it is for any other.
 */
int lt_heap_alloc(struct lt_allocation **out, struct lt_context *ctx, struct lt_device device,
		  size_t size, const struct lt_queue *queue, struct lt_error *err);
/* Never waits for the driver, and waits for the fences only if the caller's settings say so. */
void lt_heap_free(struct lt_allocation *alloc);

#endif
