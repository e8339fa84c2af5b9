/* SPDX-License-Identifier: MIT */
/* A loader's saved state. lazytensor-order(5) has its layout. */
#ifndef LT_DATASET_STATE_H
#define LT_DATASET_STATE_H

#include "dataset/sampler.h"

size_t lt_state_write(uint8_t *state, const struct lt_sampler *s, struct lt_point at);

/* Fails unless the state is of the same order as @s, but for its seed. */
int lt_state_read(struct lt_point *at, uint64_t *seed, const struct lt_sampler *s,
		  const void *state, size_t nbytes, struct lt_error *err);

#endif
