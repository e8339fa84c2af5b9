/* SPDX-License-Identifier: MIT */
/*
 * A fence is an event that was recorded on a stream after work that uses some memory. It has passed
 * once that work is done, and the memory is not freed or reused until all its fences have passed.
 */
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

/* Drops those that have passed. True if that leaves none, or only some on a given @except. */
bool lt_fences_passed(lt_fences *fences, const struct lt_queue *except);
/* Makes @queue wait for them. Blocks only for lt_fences_add_all() on a driver before CUDA 12.5. */
int lt_fences_await(lt_fences *fences, struct lt_queue queue, struct lt_error *err);
/* Waits for them all, and drops them. In a forked child, only drops them. */
void lt_fences_drain(lt_fences *fences);

#endif
