/* SPDX-License-Identifier: MIT */
/* A sampler cuts an order into steps, and says which samples a rank gets in each. */
#ifndef LT_DATASET_SAMPLER_H
#define LT_DATASET_SAMPLER_H

#include "dataset/batch.h"
#include "dataset/order.h"

struct lt_point {
	uint64_t epoch, position;
};

struct lt_sampler {
	struct lt_ordering order;
	enum lt_tail tail;
	uint64_t batch;
	const int64_t *indices; /* the caller's, or NULL */
	uint32_t indices_crc;
};

/* How many blocks of neighbouring samples an epoch is drawn from, or 0 if it has none. */
uint64_t lt_sampler_blocks(const struct lt_sampler *s);

uint64_t lt_sampler_steps_left(const struct lt_sampler *s, struct lt_point at);
/* Whether a whole epoch has a sample for each rank in each step. */
bool lt_sampler_fills_all(const struct lt_sampler *s);

/* The rest are about the step that starts at @at, which must exist. */

struct lt_point lt_sampler_after(const struct lt_sampler *s, struct lt_point at);
/* This rank's batch, with its samples but no tensors yet. NULL when out of memory. */
struct lt_batch *lt_sampler_draw(const struct lt_sampler *s, struct lt_point at, size_t fields);

/* Calls @fn for any samples that this step should start reading, as they will soon be drawn. */
void lt_sampler_read_ahead(const struct lt_sampler *s, struct lt_point at, lt_read_ahead_fn *fn,
			   void *arg);

/* In state.c: a loader's saved state, whose layout is in lazytensor-order(5). */

size_t lt_state_write(uint8_t *state, const struct lt_sampler *s, struct lt_point at);

/* Fails unless the state is of the same order as @s, but for its seed. */
int lt_state_read(struct lt_point *at, uint64_t *seed, const struct lt_sampler *s,
		  const void *state, size_t nbytes, struct lt_error *err);

#endif
