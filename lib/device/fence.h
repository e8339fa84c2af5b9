/* SPDX-License-Identifier: MIT */
/* Fences: the work on streams that some memory has to outlast. */
#ifndef LT_DEVICE_FENCE_H
#define LT_DEVICE_FENCE_H

#include "device/device.h"

/* A list with about one fence for each stream. Any thread can add to it. Zero is empty. */
typedef _Atomic(struct lt_fence *) lt_fences;

int lt_fences_add(lt_fences *fences, struct lt_queue queue, struct lt_error *err);
/* For every stream of every GPU in use. Waits for them only if memory has run out. */
void lt_fences_add_all(lt_fences *fences);
/* Adds all of @from to @to. */
void lt_fences_move(lt_fences *to, lt_fences *from);

/* The rest are for a list that no other thread is using. */

/* Drops those that have passed. True if that leaves none, or only ones on @but, if it is given. */
bool lt_fences_passed(lt_fences *fences, const struct lt_queue *but);
/* Makes @queue wait for them. Blocks only for lt_fences_add_all() on a driver before CUDA 12.5. */
int lt_fences_await(lt_fences *fences, struct lt_queue queue, struct lt_error *err);
/* Waits for them all, and drops them. In a forked child, only drops them. */
void lt_fences_drain(lt_fences *fences);

#endif
