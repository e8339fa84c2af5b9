/* SPDX-License-Identifier: MIT */
/* Bringing more into the page cache than a batch needs, where that will pay. Only ever hints. */
#ifndef LT_DATASET_READAHEAD_H
#define LT_DATASET_READAHEAD_H

#include "dataset/dataset.h"
#include "dataset/read.h"

#define LT_PREFETCHES 8

/* Serves one thread at a time. Start it zeroed, but for the fields before its prefetches. */
struct lt_readahead {
	const struct lt_dataset *set;
	uint64_t blocks; /* how many the order cuts the dataset into, or 0 */
	bool remote_runs; /* remote shards are read in runs; see remote.h */
	bool crowded; /* the page cache has no room for a column, even if that fits */
	struct lt_prefetch *prefetches[LT_PREFETCHES];
};

void lt_readahead_destroy(struct lt_readahead *r);

/* Records how many of a batch's reads of a column were cold. */
void lt_readahead_count(struct lt_column *column, size_t reads, size_t misses);
/* Records a cold read, and may start to read around it. True if it should go through the cache. */
bool lt_readahead_miss(struct lt_readahead *r, struct lt_column *column,
		       const struct lt_read *read);

/* An lt_read_ahead_fn, whose @arg is a struct lt_readahead. */
void lt_readahead_samples(void *arg, uint64_t first, uint64_t count);
/* The same for the remote shards alone. */
void lt_readahead_remote(struct lt_readahead *r, uint64_t first, uint64_t count);

#endif
