/* SPDX-License-Identifier: MIT */
/*
 * A loader's order of a mixture: which source has each position, and how far that source has come.
 * The turns run on from one of the mixture's epochs into the next.
 */
#ifndef LT_DATASET_MIXING_H
#define LT_DATASET_MIXING_H

#include "dataset/mixture.h"
#include "dataset/sampler.h"

/* The origin and the bases are 0 until a state of other weights or sources is restored. */
struct lt_mixing {
	const struct lt_mixture *mixture;
	uint64_t seed;
	uint64_t origin; /* the turn, counted from epoch 0, at which these weights took effect */
	struct lt_mixing_source {
		uint64_t base; /* how many samples it had given by then */
		uint32_t number; /* which seeds its order, and stays with it in any state */
	} sources[];
};

/* Free it with free(). NULL when out of memory. */
struct lt_mixing *lt_mixing_new(const struct lt_mixture *mixture, uint64_t seed);
/* Earlier weights are not known, so going back past the origin drops it, and the bases. */
void lt_mixing_seek(struct lt_mixing *m, struct lt_point to);

static inline uint64_t lt_mixing_turn(const struct lt_mixing *m, struct lt_point at)
{
	return at.epoch * m->mixture->samples + at.position;
}

/* The seed of a source's own order. */
static inline uint64_t lt_mixing_seed(const struct lt_mixing *m, size_t source)
{
	return m->seed + m->sources[source].number * LT_GOLDEN;
}

/* The source of the sample at @at, and how many it has given before that, in all its epochs. */
struct lt_turn lt_mixing_at(const struct lt_mixing *m, struct lt_point at);
/* How many samples each source has given before @at. */
void lt_mixing_taken(uint64_t *taken, const struct lt_mixing *m, struct lt_point at);

#endif
