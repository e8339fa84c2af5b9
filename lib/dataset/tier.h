/* SPDX-License-Identifier: MIT */
/*
 * A tier is sources of a mixture whose weights are not too far apart. Each source's turns are cut
 * into periods, as many as its weight, and it gets exactly one turn in each: the earliest deadline
 * goes first. That keeps it within one turn of its share, however many sources there are.
 *
 * Such a schedule depends on all its past. To let it be entered anywhere, it is cut into blocks
 * that are longer than any period, and the counts at which a block starts come from a trial run of
 * only the block before. lazytensor-order(5) fixes every bit.
 */
#ifndef LT_DATASET_TIER_H
#define LT_DATASET_TIER_H

#include <lazytensor/base.h>

/* A member has at least 1 / this of the tier's weight. So there are no more members than this. */
#define LT_TIER_RANGE 65536

struct lt_member {
	uint64_t weight;
	uint32_t source;
};

struct lt_tier {
	const struct lt_member *members; /* the heaviest first */
	size_t count;
	uint64_t weight;
};

struct lt_turn {
	size_t source;
	uint64_t before; /* how many turns that source has had */
};

/* The last few blocks of a tier that were worked out. Serves one thread at a time. */
struct lt_tier_blocks;

/* NULL when out of memory. */
struct lt_tier_blocks *lt_tier_blocks_new(const struct lt_tier *tier);
void lt_tier_blocks_free(struct lt_tier_blocks *blocks);

struct lt_turn lt_tier_at(struct lt_tier_blocks *blocks, uint64_t turn);
/* Sets how many of the first @turns each member has, at its source's place in @counts. */
void lt_tier_counts(uint64_t *counts, struct lt_tier_blocks *blocks, uint64_t turns);

#endif
