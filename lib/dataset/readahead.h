/* SPDX-License-Identifier: MIT */
/* Bringing more into the page cache than a batch needs, where that will pay. Only ever hints. */
#ifndef LT_DATASET_WARMER_H
#define LT_DATASET_WARMER_H

#include "dataset/dataset.h"
#include "dataset/read.h"

#define LT_WARMER_FETCHES 8

/* Serves one thread at a time. Start it zeroed, but for the first two fields. */
struct lt_warmer {
	const struct lt_dataset *set;
	uint64_t blocks; /* how many the order cuts the dataset into, or 0 */
	struct lt_prefetch *fetches[LT_WARMER_FETCHES];
};

void lt_warmer_destroy(struct lt_warmer *w);

/* Hears how many of a batch's reads of a column were cold. */
void lt_warmer_learn(struct lt_column *column, size_t reads, size_t misses);
/* Hears of a cold read. True if that should go through the cache itself. */
bool lt_warmer_miss(struct lt_warmer *w, struct lt_column *column, const struct lt_read *read);

/* Asks for @count samples that will soon be wanted. */
void lt_warmer_ask(void *warmer, uint64_t first, uint64_t count);

#endif
