/* SPDX-License-Identifier: MIT */
/*
 * Deferred frees. The driver may wait for the whole GPU before it frees or unregisters memory, so a
 * thread that drops a tensor leaves that to one of ours, which lives while it has work.
 */
#ifndef LT_DEVICE_DEFERRED_H
#define LT_DEVICE_DEFERRED_H

#include <sys/queue.h>

#include "device/device.h"

struct lt_deferred {
	STAILQ_ENTRY(lt_deferred) link;
	void (*run)(struct lt_deferred *deferred);
};

/* Runs them in order for each GPU; on this thread if no other can be had. Not in a forked child. */
void lt_defer(struct lt_gpu *gpu, struct lt_deferred *deferred,
	      void (*run)(struct lt_deferred *deferred));

/* Waits for those of GPU @index that are queued now, unless it is one of them that calls. */
void lt_deferred_flush(int index);
/* How many have ever run. */
uint64_t lt_deferred_done(int index);

#endif
