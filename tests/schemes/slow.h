/* SPDX-License-Identifier: MIT */
/*
 * A scheme that behaves as an object store does. "slow://a/b" is the file a/b of the working
 * folder, but the library gets no descriptor or mapping of it, and every request takes 20 ms.
 */
#ifndef SLOW_H
#define SLOW_H

#include <lazytensor/lazytensor.h>
#include <stdatomic.h>

struct slow_counts {
	unsigned int requests; /* of all kinds */
	unsigned int most_in_flight;
	unsigned int probes, listings;
	uint64_t bytes_read;
};

/* Returns the counts since the last call. */
struct slow_counts slow_counts(void);

/* While set, no request is answered. */
extern atomic_bool slow_stalled;
/* While set, reads and writes fail with -EIO. */
extern atomic_bool slow_broken;

/* derived.c: a lazy vector whose elements are the sums of those of two lazy I32 vectors. */
int derived_sum(struct lt_tensor **out, const struct lt_tensor *a, const struct lt_tensor *b,
		struct lt_error *err);

#endif
