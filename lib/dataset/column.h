/* SPDX-License-Identifier: MIT */
/* A column: shards joined along their first dimension, and where each row's bytes lie. */
#ifndef LT_DATASET_COLUMN_H
#define LT_DATASET_COLUMN_H

#include "catalog/sample-files.h"
#include "dataset/convert.h"
#include "io/concat.h"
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
	uint64_t end_row; /* in the column */
	uint64_t pitch, span; /* from one row to the next, and to the end of its last element */
	struct lt_iter *walk; /* over a row's elements, if they are not contiguous */
	bool by_lines; /* the walk is over lines with no gaps, which are too far apart to copy as
			  one */
	bool swapped, can_map;
	bool remote; /* it is read through io/cache.h */
	size_t number; /* among all the dataset's */
	/* If its source is concatenated, and each row lies in one segment; see segments.c. */
	const struct lt_concat_plan *segments;
	struct lt_shard *inputs;

	_Atomic(struct lt_mapping *) mapping; /* of the file; made once it is found cached */
	_Atomic uint64_t checked; /* when it was last seen unchanged */
	uint64_t first_block; /* if the source has blocks */
	atomic_uchar *verified; /* a bit for each block from there, if they have checksums */
	atomic_uint writes_seen; /* for lt_summed_recheck() */
	uint64_t first_chunk; /* of that block among all the dataset's that are packed */
};

struct lt_column {
	struct lt_shard *shards;
	uint64_t *starts; /* each shard's first row, and then the number of rows */
	size_t count;
	struct lt_path_list *paths; /* in place of shards, for a stacked field; or NULL */
	const struct lt_tensor *like; /* a shard, for the dtype and the rows' shape */
	uint64_t row_bytes; /* as stored */
	uint64_t file_bytes, files; /* of the shards that are read from files */
	uint64_t remote_bytes; /* of the shards that are remote */
	uint64_t disk_room; /* what their disk cache holds without evicting; 0 if one has none */
	uint64_t flags; /* its field's */
	bool mapped; /* a shard's memory may be a mapping of a file, which the caller made */
	bool cropped; /* see crops.h */
	bool fits; /* the page cache could hold them */
	bool always_probe; /* a shard's cache is not the kernel's, so misses cannot be counted */
	bool has_blocks; /* a shard has checksums, or is packed */
	struct lt_conversion conversion;

	/* Guesses about the page cache, which can race and do no harm. gather.c explains these. */
	_Atomic int64_t probes_left, probes_needed;
	atomic_bool count_faults;
	atomic_uint lookups;
	/* And readahead.c explains these. */
	_Atomic uint64_t probed_reads, fill_misses;
	atomic_uint failed_fills;
	atomic_bool mostly_cached;
};

/* The process's memory that is of no file, as it was when first asked about. Start it zeroed. */
struct lt_address_space {
	uint64_t *bounds; /* the start and the end of each range, rising; the owner frees them */
	size_t count;
	bool known;
};

/* What the columns of one dataset share while they are made. */
struct lt_column_setup {
	struct lt_context *ctx;
	uint64_t copy_bytes, copied, packed_blocks, largest_block;
	size_t shards;
	const struct lt_tensor *mapped;
	struct lt_address_space addresses;
};

/* Uses the conversion and flags of @field. It starts zeroed, and is destroyed even on failure. */
int lt_column_init(struct lt_column *column, struct lt_tensor *const *tensors, size_t count,
		   const struct lt_field *field, struct lt_column_setup *setup,
		   struct lt_error *err);
/* Two steps of that: before the shards have their tensors, and before each is counted. */
int lt_column_alloc(struct lt_column *column, size_t count, const struct lt_field *field,
		    struct lt_error *err);
int lt_column_prepare(struct lt_column *column, const struct lt_field *field,
		      struct lt_column_setup *setup, struct lt_error *err);
void lt_column_destroy(struct lt_column *column);

/*
 * In pairing.c: whether the files that patterns have matched pair up in one way only. If not, it
 * fails with -EINVAL, and says how to make the pairs unambiguous.
 */
int lt_pairing_check(const struct lt_column *a, const struct lt_column *b, struct lt_error *err);
/* For two that have different numbers of files: sets a message that says where they part. */
void lt_pairing_explain(const struct lt_column *a, const struct lt_column *b, struct lt_error *err);

/* How many shards or paths it has, and the path of one, which is NULL if it is from no file. */
static inline size_t lt_column_files(const struct lt_column *c)
{
	return c->paths ? c->paths->names.count : c->count;
}

static inline const char *lt_column_path(const struct lt_column *c, size_t i)
{
	return c->paths ? c->paths->names.entries[i].name :
			  lt_tensor_origin(c->shards[i].tensor, NULL);
}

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

/* The shard that has a row, and the row's offset in that shard's source or memory. */
static inline struct lt_shard *lt_column_locate(const struct lt_column *c, uint64_t row,
						uint64_t *offset)
{
	size_t i = lt_starts_find(c->starts, c->count, row);

	*offset = c->shards[i].offset + (row - c->starts[i]) * c->shards[i].pitch;
	return &c->shards[i];
}

/*
 * Moves from a row at *@offset in a shard to where it is stored, and lowers *@rows to how many lie
 * there in turn.
 */
static inline struct lt_shard *lt_shard_resolve(struct lt_shard *s, uint64_t *offset,
						uint64_t *rows)
{
	const struct lt_segment *segment;
	uint64_t end = *offset + s->span;

	if (!s->segments)
		return s;
	segment = lt_concat_find(s->segments, offset);
	*rows = lt_min(*rows, (segment->end - end) / s->pitch + 1);
	return &s->inputs[segment->input];
}

/* Counts a shard that has its tensor, and chooses how its rows are read. */
int lt_shard_init(struct lt_column *column, struct lt_shard *shard, struct lt_column_setup *setup,
		  struct lt_error *err);
/* In segments.c: gives a shard its inputs, if it can have any. */
int lt_segments_init(struct lt_column *column, struct lt_shard *shard,
		     struct lt_column_setup *setup, struct lt_error *err);

/* As lt_load_next(), but it waits until this thread's call is stopped. */
int lt_next_loaded(struct lt_load *load, size_t *index, struct lt_tensor **copy,
		   struct lt_error *err);

/* What a file's offsets count from, in a mapping that is made on first use; or NULL. */
const char *lt_shard_mapped(struct lt_shard *shard);

/* One row of a column of integers that are delivered as I64, by a read that may block. */
int lt_column_peek(int64_t *out, const struct lt_column *column, uint64_t row,
		   struct lt_error *err);

#endif
