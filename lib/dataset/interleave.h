/* SPDX-License-Identifier: MIT */
/*
 * Which source has each turn in a mixture. The sources are sorted into tiers by their weights,
 * which seldom takes more than one; of two or three sources, each is a tier. The heaviest tier and
 * all the others share the turns as Bresenham's line does, and so on down. Each tier then deals its
 * own turns; see tier.h. lazytensor-order(5) fixes every bit.
 */
#ifndef LT_DATASET_INTERLEAVE_H
#define LT_DATASET_INTERLEAVE_H

#include "dataset/tier.h"

/* With so many, the whole weights add up to less than 2^63. */
#define LT_WEIGHTS_MAX LT_TIER_RANGE

/* Sources of weight 0 are in no tier. */
struct lt_interleave {
	size_t count, tier_count;
	uint64_t total;
	struct lt_member *members;
	struct lt_tier *tiers;
	uint64_t weights[];
};

/* Turns weights into integers of the same ratios: exactly, if they are integers below 2^46. */
int lt_weights_whole(uint64_t *out, const double *weights, size_t count, struct lt_error *err);

/* Some weight is not 0, and their sum is below 2^63. NULL when out of memory. */
struct lt_interleave *lt_interleave_new(const uint64_t *weights, size_t count);
void lt_interleave_free(struct lt_interleave *interleave);

/* What a loader keeps to look turns up. Safe from any thread. */
struct lt_turns;

/* NULL when out of memory. */
struct lt_turns *lt_turns_new(const struct lt_interleave *interleave);
void lt_turns_free(struct lt_turns *turns);

/* For each of @count turns, which comes as its @before. */
void lt_turns_each(struct lt_turns *turns, struct lt_turn *each, size_t count);
/* How many of the first @total turns each source has. */
void lt_turns_counts(uint64_t *counts, struct lt_turns *turns, uint64_t total);

#endif
