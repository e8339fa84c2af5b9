/* SPDX-License-Identifier: MIT */
/* Datasets: which rows of its column make each sample of a field. */
#ifndef LT_DATASET_DATASET_H
#define LT_DATASET_DATASET_H

#include "dataset/buffer-pool.h"
#include "dataset/column.h"
#include "dataset/crcs.h"

struct lt_field_state {
	char *name;
	struct lt_column values;
	uint64_t samples;
	bool unpaired; /* its shards need not match those of other fields */
	uint64_t window, stride; /* a window of 0 is one row, with no dimension for it */

	/* If samples vary in length. */
	struct lt_column offsets;
	uint64_t *firsts; /* each shard's first sample; NULL for other fields */
	uint64_t max_length, pad_multiple;
	bool packed;
	struct lt_tensor *pad; /* one block of the delivered dtype; NULL for zero bytes */
};

struct lt_dataset {
	lt_refs refs;
	struct lt_context *ctx;
	size_t shards; /* of all columns */
	uint64_t sample_bytes; /* as delivered, on average */
	bool on_disk;
	const struct lt_tensor *mapped; /* a shard that is gathered from the caller's mapping */
	struct lt_chunk_cache *chunks; /* NULL if nothing is packed */
	/* Where rows wait between a safe copy and their conversion. */
	struct lt_buffer_pool *bounce_buffers;
	struct lt_crcs crcs;
	size_t count;
	struct lt_field_state fields[];
};

/* The shard of a sample of varying length, whose offsets then start at row sample + shard. */
static inline size_t lt_field_shard(const struct lt_field_state *f, uint64_t sample)
{
	return lt_starts_find(f->firsts, f->values.count, sample);
}

/* Turns a sample's two offsets into its first row in the column, and its length. */
int lt_field_bounds(const struct lt_field_state *f, uint64_t sample, int64_t bounds[2],
		    struct lt_error *err);

#endif
