/* SPDX-License-Identifier: MIT */
/* A sampler cuts an order into steps, and says which samples a rank gets in each. */
#ifndef LT_DATASET_SAMPLER_H
#define LT_DATASET_SAMPLER_H

#include "dataset/batch.h"
#include "dataset/order.h"
#include "dataset/subset.h"

struct lt_point {
	uint64_t epoch, position;
};

struct lt_sampler {
	struct lt_ordering order;
	enum lt_tail tail;
	uint64_t batch;
	const struct lt_subset *subset; /* that the order is of; NULL for the whole dataset */
	bool crops; /* its samples are */
};

/* Whether neighbours in the order need not be neighbours in a file. */
static inline bool lt_sampler_scatters(const struct lt_sampler *s)
{
	return s->crops || (s->subset && s->subset->scattered);
}

/* If they are: the whole dataset's number for the order's sample 0. */
static inline uint64_t lt_sampler_offset(const struct lt_sampler *s)
{
	return s->subset ? s->subset->offset : 0;
}

/* How many blocks of neighbouring samples an epoch is drawn from, or 0 if it has none. */
uint64_t lt_sampler_blocks(const struct lt_sampler *s);

uint64_t lt_sampler_steps_left(const struct lt_sampler *s, struct lt_point at);
/* Whether a whole epoch has a sample for each rank in each step. */
bool lt_sampler_fills_all(const struct lt_sampler *s);

/* Steps are counted from the start of epoch 0. A cursor within a step is at that step. */
uint64_t lt_sampler_step(const struct lt_sampler *s, struct lt_point at);
struct lt_point lt_sampler_start_of(const struct lt_sampler *s, uint64_t step);

/* The rest are about the step that starts at @at, which must exist. */

struct lt_point lt_sampler_after(const struct lt_sampler *s, struct lt_point at);
/* This rank's positions. */
struct lt_positions lt_sampler_share(const struct lt_sampler *s, struct lt_point at);
/* A batch of those, with its samples but no tensors yet. NULL when out of memory. */
struct lt_batch *lt_sampler_draw(const struct lt_sampler *s, uint64_t epoch,
				 struct lt_positions share, size_t fields);

/* Calls @fn for any samples that this step should start reading, as they will soon be drawn. */
void lt_sampler_read_ahead(const struct lt_sampler *s, uint64_t epoch, struct lt_positions share,
			   lt_read_ahead_fn *fn, void *arg);

#endif
