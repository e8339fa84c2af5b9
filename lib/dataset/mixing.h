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
	struct lt_turns *turns;
	uint64_t seed;
	uint64_t origin; /* the turn, counted from epoch 0, at which these weights took effect */
	struct lt_mixing_source {
		uint64_t base; /* how many samples it had given by then */
		uint32_t number; /* which seeds its order, and stays with it in any state */
	} sources[];
};

/* NULL when out of memory. */
struct lt_mixing *lt_mixing_new(const struct lt_mixture *mixture, uint64_t seed);
void lt_mixing_free(struct lt_mixing *m);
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

/*
 * Gives its sources to a batch whose indices are positions in @epoch. @turns get them too, and how
 * many samples each has given before, in all its epochs.
 */
int lt_mixing_draw(struct lt_turn *turns, const struct lt_mixing *m, uint64_t epoch,
		   struct lt_batch *batch, struct lt_error *err);
/* How many samples each source has given before @at. */
void lt_mixing_taken(uint64_t *taken, const struct lt_mixing *m, struct lt_point at);

#endif
