/* SPDX-License-Identifier: MIT */
/*
 * Which source has each turn in a mixture. The sources are the leaves of a Huffman tree of their
 * weights, and each node deals its turns to its two children as Bresenham's line does. A child is
 * off by less than one turn, plus its share of what its parent is off by. Those shares fall quickly
 * in such a tree, so the error does not grow with the number of sources. lazytensor-order(5) fixes
 * every bit.
 */
#ifndef LT_DATASET_INTERLEAVE_H
#define LT_DATASET_INTERLEAVE_H

#include <lazytensor/base.h>

/* With so many, the whole weights add up to less than 2^63. */
#define LT_WEIGHTS_MAX 65536

/* The first @count nodes are the sources, and those of weight 0 are in no tree. */
struct lt_interleave {
	size_t count, root;
	struct lt_interleave_node {
		uint64_t weight;
		uint32_t light, heavy;
	} nodes[];
};

struct lt_turn {
	size_t source;
	uint64_t before; /* how many turns that source has had */
};

/* Turns weights into integers of the same ratios: exactly, if they are integers below 2^46. */
int lt_weights_whole(uint64_t *out, const double *weights, size_t count, struct lt_error *err);

/* Some weight is not 0, and their sum is below 2^63. Free it with free(). NULL without memory. */
struct lt_interleave *lt_interleave_new(const uint64_t *weights, size_t count);

struct lt_turn lt_interleave_at(const struct lt_interleave *tree, uint64_t turn);
/* How many of the first @turns each source has. */
void lt_interleave_counts(uint64_t *counts, const struct lt_interleave *tree, uint64_t turns);

#endif
