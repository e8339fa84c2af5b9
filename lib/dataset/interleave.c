// SPDX-License-Identifier: MIT
/* Building the tree of weights, and following a turn down it. */
#include "dataset/interleave.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

#define WEIGHT_BITS 46

int lt_weights_whole(uint64_t *out, const double *weights, size_t count, struct lt_error *err)
{
	double most = 0;
	int exponent;

	for (size_t i = 0; i < count; i++) {
		if (!isfinite(weights[i]) || weights[i] < 0)
			return lt_fail(err, -EINVAL,
				       "number %zu is %g, but each must be finite, and 0 or more",
				       i, weights[i]);
		most = fmax(most, weights[i]);
	}
	if (most == 0)
		return lt_fail(err, -EINVAL, "all are 0");
	frexp(most, &exponent);
	for (size_t i = 0; i < count; i++)
		out[i] =
			lt_max((uint64_t)ldexp(weights[i], WEIGHT_BITS - exponent), weights[i] > 0);
	return 0;
}

struct leaf {
	uint64_t weight;
	uint32_t source;
};

static int by_weight(const void *left, const void *right)
{
	const struct leaf *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? -1 : 1;
	return (a->source > b->source) - (a->source < b->source);
}

/* The nodes that have no parent yet. Inner nodes are made in the order of their weights. */
struct orphans {
	const struct leaf *leaf, *leaves_end;
	uint32_t inner, inner_end;
};

static uint32_t take_lightest(struct orphans *o, const struct lt_interleave *tree)
{
	if (o->inner == o->inner_end ||
	    (o->leaf < o->leaves_end && o->leaf->weight <= tree->nodes[o->inner].weight))
		return o->leaf++->source;
	return o->inner++;
}

static void build(struct lt_interleave *tree, const struct leaf *leaves, size_t count)
{
	struct orphans o = { leaves, leaves + count, (uint32_t)tree->count, (uint32_t)tree->count };

	tree->root = leaves->source;
	for (size_t i = 1; i < count; i++) {
		uint32_t light = take_lightest(&o, tree), heavy = take_lightest(&o, tree);

		tree->root = o.inner_end++;
		tree->nodes[tree->root] = (struct lt_interleave_node){
			tree->nodes[light].weight + tree->nodes[heavy].weight, light, heavy
		};
	}
}

struct lt_interleave *lt_interleave_new(const uint64_t *weights, size_t count)
{
	struct lt_interleave *tree = calloc(1, sizeof(*tree) + 2 * count * sizeof(*tree->nodes));
	struct leaf *leaves = calloc(count, sizeof(*leaves));
	size_t used = 0;

	if (!tree || !leaves) {
		free(tree);
		free(leaves);
		return NULL;
	}
	tree->count = count;
	for (size_t i = 0; i < count; i++) {
		tree->nodes[i].weight = weights[i];
		if (weights[i])
			leaves[used++] = (struct leaf){ weights[i], (uint32_t)i };
	}
	qsort(leaves, used, sizeof(*leaves), by_weight);
	build(tree, leaves, used);
	free(leaves);
	return tree;
}

/* How many of a node's first @turns are its light child's, and whether the next one is. */
static uint64_t deal(const struct lt_interleave *tree, const struct lt_interleave_node *node,
		     uint64_t turns, bool *next_is_light)
{
	uint64_t light = tree->nodes[node->light].weight;
	unsigned __int128 scaled = (unsigned __int128)turns * light + node->weight / 2;
	uint64_t dealt = (uint64_t)(scaled / node->weight);

	*next_is_light = (uint64_t)scaled - dealt * node->weight + light >= node->weight;
	return dealt;
}

struct lt_turn lt_interleave_at(const struct lt_interleave *tree, uint64_t turn)
{
	size_t at = tree->root;

	while (at >= tree->count) {
		const struct lt_interleave_node *node = &tree->nodes[at];
		bool is_light;
		uint64_t dealt = deal(tree, node, turn, &is_light);

		turn = is_light ? dealt : turn - dealt;
		at = is_light ? node->light : node->heavy;
	}
	return (struct lt_turn){ at, turn };
}

/* A light child has at most half of the weight, so this recurses at most 63 deep. */
static void count_below(uint64_t *counts, const struct lt_interleave *tree, size_t at,
			uint64_t turns)
{
	for (; at >= tree->count; at = tree->nodes[at].heavy) {
		bool unused;
		uint64_t dealt = deal(tree, &tree->nodes[at], turns, &unused);

		count_below(counts, tree, tree->nodes[at].light, dealt);
		turns -= dealt;
	}
	counts[at] = turns;
}

void lt_interleave_counts(uint64_t *counts, const struct lt_interleave *tree, uint64_t turns)
{
	memset(counts, 0, tree->count * sizeof(*counts));
	count_below(counts, tree, tree->root, turns);
}
