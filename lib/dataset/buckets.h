/* SPDX-License-Identifier: MIT */
/* The order that puts samples of like length together, so that batches need little padding. */
#ifndef LT_DATASET_BUCKETS_H
#define LT_DATASET_BUCKETS_H

#include "dataset/sampler.h"

struct lt_dataset;

/* Reads the lengths that the sampler's order goes by. The caller frees them, even on failure. */
int lt_buckets_init(struct lt_sampler *sampler, const struct lt_dataset *set, struct lt_error *err);

/* For its row in the table of orders. */
void lt_buckets_draw(const struct lt_ordering *o, uint64_t epoch, uint64_t *each, size_t count);
struct lt_order_state lt_buckets_state(const struct lt_ordering *o);

#endif
