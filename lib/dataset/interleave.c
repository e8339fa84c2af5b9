// SPDX-License-Identifier: MIT
/* Sorting the sources into tiers, and finding the tier that has a turn. */
#include "dataset/interleave.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/util.h"

#define WEIGHT_BITS 46
/* Lines alone keep so few sources closer to their shares than a tier would. */
#define FEW 3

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

static int heaviest_first(const void *left, const void *right)
{
	const struct lt_member *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return (a->source > b->source) - (a->source < b->source);
}

static void make_tiers(struct lt_interleave *in, size_t count)
{
	const struct lt_member *next = in->members, *end = next + count;

	for (uint64_t left = in->total; next < end;) {
		struct lt_tier *tier = &in->tiers[in->tier_count++];

		tier->members = next;
		do {
			tier->weight += next++->weight;
			tier->count++;
		} while (count > FEW && next < end &&
			 next->weight >= lt_div_up(left, LT_TIER_RANGE));
		left -= tier->weight;
	}
}

struct lt_interleave *lt_interleave_new(const uint64_t *weights, size_t count)
{
	struct lt_interleave *in = calloc(1, sizeof(*in) + count * sizeof(*in->weights));
	size_t used = 0;

	if (!in)
		return NULL;
	in->count = count;
	in->members = calloc(count, sizeof(*in->members));
	in->tiers = calloc(count, sizeof(*in->tiers));
	if (!in->members || !in->tiers) {
		lt_interleave_free(in);
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		in->total += in->weights[i] = weights[i];
		if (weights[i])
			in->members[used++] = (struct lt_member){ weights[i], (uint32_t)i };
	}
	qsort(in->members, used, sizeof(*in->members), heaviest_first);
	make_tiers(in, used);
	return in;
}

void lt_interleave_free(struct lt_interleave *in)
{
	if (!in)
		return;
	free(in->members);
	free(in->tiers);
	free(in);
}

struct lt_turns {
	const struct lt_interleave *interleave;
	pthread_mutex_t lock;
	struct lt_tier_blocks *blocks[]; /* guarded by that; NULL for a tier of one source */
};

struct lt_turns *lt_turns_new(const struct lt_interleave *in)
{
	struct lt_turns *t =
		calloc(1, sizeof(*t) + in->tier_count * sizeof(struct lt_tier_blocks *));

	if (!t)
		return NULL;
	t->interleave = in;
	t->lock = LT_BUSY_MUTEX;
	for (size_t i = 0; i < in->tier_count; i++) {
		if (in->tiers[i].count > 1 && !(t->blocks[i] = lt_tier_blocks_new(&in->tiers[i]))) {
			lt_turns_free(t);
			return NULL;
		}
	}
	return t;
}

void lt_turns_free(struct lt_turns *t)
{
	for (size_t i = 0; t && i < t->interleave->tier_count; i++)
		lt_tier_blocks_free(t->blocks[i]);
	free(t);
}

/*
 * Of the first @turns that a tier and those below it share, whose weights add up to @total: how
 * many are the tier's own, and whether the next one is.
 */
static uint64_t deal(const struct lt_tier *tier, uint64_t total, uint64_t turns, bool *next_is_own)
{
	unsigned __int128 scaled = (unsigned __int128)turns * tier->weight + total / 2;
	uint64_t dealt = (uint64_t)(scaled / total);

	*next_is_own = (uint64_t)scaled - dealt * total + tier->weight >= total;
	return dealt;
}

static struct lt_turn turn_at(struct lt_turns *t, uint64_t turn)
{
	const struct lt_tier *tiers = t->interleave->tiers;

	for (uint64_t total = t->interleave->total, i = 0;; total -= tiers[i++].weight) {
		bool is_own;
		uint64_t dealt = deal(&tiers[i], total, turn, &is_own);

		if (is_own)
			return t->blocks[i] ? lt_tier_at(t->blocks[i], dealt) :
					      (struct lt_turn){ tiers[i].members->source, dealt };
		turn -= dealt;
	}
}

void lt_turns_each(struct lt_turns *t, struct lt_turn *each, size_t count)
{
	lt_lock(&t->lock);
	for (size_t k = 0; k < count; k++)
		each[k] = turn_at(t, each[k].before);
	lt_unlock(&t->lock);
}

void lt_turns_counts(uint64_t *counts, struct lt_turns *t, uint64_t turns)
{
	const struct lt_interleave *in = t->interleave;

	memset(counts, 0, in->count * sizeof(*counts));
	lt_lock(&t->lock);
	for (uint64_t total = in->total, i = 0; total; total -= in->tiers[i++].weight) {
		bool unused;
		uint64_t dealt = deal(&in->tiers[i], total, turns, &unused);

		if (t->blocks[i])
			lt_tier_counts(counts, t->blocks[i], dealt);
		else
			counts[in->tiers[i].members->source] = dealt;
		turns -= dealt;
	}
	lt_unlock(&t->lock);
}
