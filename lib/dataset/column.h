/* SPDX-License-Identifier: MIT */
/* A column: shards joined along their first dimension, and where each row's bytes lie. */
#ifndef LT_DATASET_COLUMN_H
#define LT_DATASET_COLUMN_H

#include "dataset/address-space.h"
#include "dataset/convert.h"
#include "io/mapping.h"
#include "io/sums/summed.h"

/* Immutable, but for its atomics. */
struct lt_shard {
	const struct lt_column *column;
	struct lt_tensor *tensor; /* as given, for messages */
	struct lt_tensor *copy; /* what is read instead, if rows cannot be had one at a time */
	struct lt_source *source; /* to check for changes, and to read if there is no @memory */
	struct lt_source *file; /* if that source is read, and is a file, with checksums or none */
	const char *memory; /* what offsets count from, if the rows are resident */
	uint64_t offset, end; /* of its bytes */
	uint64_t pitch, span; /* from one row to the next, and to the end of its last element */
	struct lt_iter *walk; /* over a row's elements, if they are not contiguous */
	bool swapped;
	size_t number; /* among all the dataset's */

	_Atomic(struct lt_mapping *) mapping; /* of the file; made once it is found cached */
	_Atomic uint64_t checked; /* when it was last seen unchanged */
	uint64_t first_block; /* if the source has blocks */
	atomic_uchar *verified; /* a bit for each block from there, if they have checksums */
	atomic_uint doubts; /* for lt_summed_recheck() */
	uint64_t first_slot; /* of that block among all the dataset's that are packed */
};

struct lt_column {
	struct lt_shard *shards;
	uint64_t *starts; /* each shard's first row, and then the number of rows */
	size_t count;
	const struct lt_tensor *like; /* a shard, for the dtype and the rows' shape */
	uint64_t row_bytes; /* as stored */
	uint64_t file_bytes, files; /* of the shards that are read from files */
	uint64_t flags; /* its field's */
	bool mapped; /* a shard's memory may be a mapping of a file, which the caller made */
	bool fits; /* the page cache could hold them */
	bool guarded; /* a shard has checksums, or is packed */
	struct lt_conversion conversion;

	/* Guesses about the page cache, which can race and do no harm. These are gather.c's, */
	_Atomic int64_t doubt, patience;
	atomic_bool watched;
	/* and these are warmer.c's. */
	_Atomic uint64_t doubted_reads, warming_misses;
	atomic_uint setbacks;
	atomic_bool mostly_cached;
};

/* What the columns of one dataset share while they are made. */
struct lt_column_maker {
	struct lt_context *ctx;
	uint64_t copy_bytes, copied, packed_blocks;
	size_t shards;
	const struct lt_tensor *mapped;
	struct lt_address_space addresses;
};

/* Takes the conversion and flags from @field. The column starts zeroed, and is destroyed even on
 * failure. */
int lt_column_init(struct lt_column *column, struct lt_tensor *const *tensors, size_t count,
		   const struct lt_field *field, struct lt_column_maker *maker,
		   struct lt_error *err);
void lt_column_destroy(struct lt_column *column);

static inline uint64_t lt_column_rows(const struct lt_column *column)
{
	return column->starts[column->count];
}

/* The last of @count rising @starts that is at most @x, and so never that of an empty shard. */
static inline size_t lt_starts_find(const uint64_t *starts, size_t count, uint64_t x)
{
	size_t found = 0;

	for (size_t half; (half = count / 2); count -= half)
		found += starts[found + half] <= x ? half : 0;
	return found;
}

/* What a file's offsets count from, in a mapping that is made on first use; or NULL. */
const char *lt_shard_mapped(struct lt_shard *shard);

/* One row of a column of integers that are delivered as I64, by a read that may block. */
int lt_column_peek(int64_t *out, const struct lt_column *column, uint64_t row,
		   struct lt_error *err);

#endif
