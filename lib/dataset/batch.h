/* SPDX-License-Identifier: MIT */
/* A batch is one allocation: a few tensors for each field, and then its samples' numbers. */
#ifndef LT_DATASET_BATCH_H
#define LT_DATASET_BATCH_H

#include <lazytensor/loader.h>

#include "tensor/tensor.h"

#define LT_EXTRAS 4

struct lt_batch {
	size_t size, padding;
	uint64_t bytes_cached, bytes_cold;
	int64_t *indices;
	int64_t *sources; /* an allocation of its own, for a mixture; or NULL */
	struct lt_tensor *origins; /* of crops; or NULL */
	size_t count;
	struct lt_batch_field {
		struct lt_tensor *values; /* named after the field */
		struct lt_tensor *lengths; /* further on in the same storage, or NULL */
		struct lt_tensor *extras[LT_EXTRAS]; /* likewise; by the number of their bit */
		uint64_t max_seqlen;
	} fields[];
};

/* The volume of crop @k, and then its origin. */
static inline int64_t *lt_batch_origin(const struct lt_batch *batch, size_t k)
{
	return (int64_t *)batch->origins->storage->data + k * (size_t)batch->origins->shape[1];
}

/* With no tensors yet. NULL when out of memory. */
struct lt_batch *lt_batch_new(size_t fields, size_t size, size_t padding);

struct lt_field_state;

/*
 * Describes @out, a field of the batch: its values, whose shape has the @lead sizes of @leading
 * before a row's, and any lengths.
 */
int lt_batch_describe(const struct lt_batch *batch, struct lt_batch_field *out,
		      const struct lt_field_state *f, const int64_t *leading, uint32_t lead,
		      struct lt_error *err);

#endif
