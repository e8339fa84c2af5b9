/* SPDX-License-Identifier: MIT */
/*
 * A scheme that behaves as an object store does. "slow://a/b" is the file a/b of the working
 * folder, but the library gets no descriptor or mapping of it, and every request takes 20 ms.
 */
#ifndef SLOW_H
#define SLOW_H

#include <lazytensor/lazytensor.h>
#include <stdatomic.h>

enum slow_kind { SLOW_PROBE, SLOW_LIST, SLOW_OPEN_SHARD, SLOW_READ, SLOW_WRITE, SLOW_OTHER };

struct slow_counts {
	unsigned int requests[SLOW_OTHER + 1];
	unsigned int held; /* so many were in flight at once under slow_hold() */
	uint64_t bytes_read;
};

/* Returns the counts since the last call, and ends any hold. */
struct slow_counts slow_counts(void);

/*
 * Answers no request of @kind until @count of them are in flight. So whether requests overlap does
 * not depend on the machine's speed. If they never do, the hold gives up after a minute or more.
 */
void slow_hold(enum slow_kind kind, unsigned int count);

/* While set, no request is answered. */
extern atomic_bool slow_stalled;
/* While set, reads and writes fail with -EIO. */
extern atomic_bool slow_broken;

/* derived.c: a lazy vector whose elements are the sums of those of two lazy I32 vectors. */
int derived_sum(struct lt_tensor **out, const struct lt_tensor *a, const struct lt_tensor *b,
		struct lt_error *err);

#endif
