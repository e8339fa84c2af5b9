/* SPDX-License-Identifier: MIT */
/* Which samples a rank gets at each step. It is all arithmetic: see lazytensor-order(5). */
#ifndef LT_DATASET_SAMPLER_H
#define LT_DATASET_SAMPLER_H

#include <lazytensor/loader.h>

struct lt_point {
	uint64_t epoch, position;
};

struct lt_sampler {
	enum lt_order order;
	enum lt_tail tail;
	uint64_t seed;
	uint64_t samples; /* in an epoch; not 0 */
	uint64_t batch, rank, world;
	uint64_t block_size, mixed; /* 0 unless the order is by blocks */
	const int64_t *indices; /* the caller's, or NULL */
	uint32_t indices_crc;
};

/* How many blocks an epoch has: a multiple of those that are mixed at a time. */
uint64_t lt_sampler_blocks(const struct lt_sampler *s);

uint64_t lt_sampler_steps_left(const struct lt_sampler *s, struct lt_point at);
/* Whether a whole epoch has a sample for each rank in each step. */
bool lt_sampler_fills_all(const struct lt_sampler *s);

/* The rest are about the step that starts at @at, which must exist. */

struct lt_point lt_sampler_after(const struct lt_sampler *s, struct lt_point at);
/* The size of this rank's batch, and how much of that is repeats. */
size_t lt_sampler_size(const struct lt_sampler *s, struct lt_point at, size_t *padding);
void lt_sampler_draw(const struct lt_sampler *s, struct lt_point at, int64_t *out);

/* Calls @fn for the blocks that this step should start reading, as they will soon be mixed. */
void lt_sampler_ahead(const struct lt_sampler *s, struct lt_point at,
		      void (*fn)(void *arg, uint64_t first, uint64_t count), void *arg);

#endif
