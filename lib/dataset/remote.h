/* SPDX-License-Identifier: MIT */
/*
 * A request for each row of a remote shard would be far too slow. So where a cache can hold all
 * that an order has in use at one time, a loader reads runs of neighbouring samples into that
 * cache.
 */
#ifndef LT_DATASET_REMOTE_H
#define LT_DATASET_REMOTE_H

#include "dataset/readahead.h"
#include "dataset/sampler.h"

/* All 0 for a loader that asks for just the rows of each batch. */
struct lt_remote_plan {
	uint64_t run; /* samples that are read together, unless the order has blocks */
	uint64_t ahead; /* samples that a sequential order reads before it needs them */
	uint64_t reserve; /* bytes to add to the context's cache */
	char warning[400];
};

/*
 * It also tells the dataset's files whether storing their blocks on disk will pay. @share is how
 * much of the caches it may count on: 1, unless it is a source of a mixture.
 */
void lt_remote_plan(struct lt_remote_plan *plan, const struct lt_dataset *set,
		    const struct lt_sampler *sampler, double share);

/* Starts to read what steps after the one at @at will need, if the order does not do so itself. */
void lt_remote_read_ahead(const struct lt_remote_plan *plan, const struct lt_sampler *sampler,
			  struct lt_point at, struct lt_readahead *r);
/* For a batch that has missed the cache: starts to read the runs that its samples are in. */
void lt_remote_read_around(const struct lt_remote_plan *plan, const struct lt_sampler *sampler,
			   const struct lt_batch *batch, struct lt_readahead *r);

#endif
