/* SPDX-License-Identifier: MIT */
/* Datasets: which rows of its column make each sample of a field. */
#ifndef LT_DATASET_DATASET_H
#define LT_DATASET_DATASET_H

#include "dataset/buffer-pool.h"
#include "dataset/crops.h"
#include "dataset/documents.h"

struct lt_field_state {
	char *name;
	struct lt_column values;
	uint64_t samples;
	bool unpaired; /* its shards need not match those of other fields */
	uint64_t window, stride; /* a window of 0 is one row, with no dimension for it */
	uint64_t row_offset;
	uint64_t origins; /* how many rows jitter can start its windows at; 0 without it */
	struct lt_documents documents;
	struct lt_crop *crop; /* or NULL */
	struct lt_stack *stack; /* NULL unless each sample is a whole tensor; see stack.h */

	struct lt_column offsets; /* with no shards if it has none */
	/* If samples vary in length. */
	uint64_t *firsts; /* each shard's first sample; NULL for other fields */
	uint64_t max_length, pad_multiple;
	bool packed;
	struct lt_tensor *pad; /* one block of the delivered dtype; NULL for zero bytes */
};

/* Reading 1 / this of something at random costs about as much as reading it all in sequence. */
#define LT_SHARE_WORTH_CHECKING 16

/*
 * The stored ZIP members under a dataset. Each has one CRC-32, which no single row can be held to.
 * Safe from any thread.
 */
struct lt_crcs {
	struct lt_tensor **tensors; /* the bytes of each, under the name of a shard */
	atomic_bool *passed;
	size_t count;
	bool keep_cached;
	_Atomic uint64_t looked_up; /* samples, by loaders of a single step */
	_Atomic(struct lt_error *) damage; /* the first that was found */
};

struct lt_dataset {
	lt_refs refs;
	struct lt_context *ctx;
	/* For a dataset that is made of others. */
	struct lt_subset *subset;
	struct lt_mixture *mixture;
	struct lt_crops *crops; /* if so, its fields count volumes as their samples */
	size_t shards; /* of all columns */
	uint64_t sample_bytes; /* as delivered, on average */
	uint64_t cache_bytes; /* the memory that caches may take */
	uint64_t cached_bytes; /* of the columns that count on that */
	bool on_disk, remote; /* a shard is */
	const struct lt_tensor *mapped; /* a shard that is gathered from the caller's mapping */
	struct lt_chunk_cache *chunks; /* NULL if nothing is packed */
	/* Where rows wait between a safe copy and their conversion. */
	struct lt_buffer_pool *bounce_buffers;
	struct lt_crcs crcs;
	size_t count;
	struct lt_field_state fields[];
};

static inline bool lt_field_is_padded(const struct lt_field_state *f)
{
	return f->firsts ? !f->packed : !!(f->values.flags & LT_FIELD_WHOLE);
}

/* The shard of a sample of varying length, whose offsets then start at row sample + shard. */
static inline size_t lt_field_shard(const struct lt_field_state *f, uint64_t sample)
{
	return lt_starts_find(f->firsts, f->values.count, sample);
}

/* In windows.c: for two fields of which one has windows, whether their shards run side by side. */
int lt_windows_compare(const struct lt_field_state *a, const struct lt_field_state *b,
		       struct lt_error *err);
/* Fills whole elements with the field's pad. */
void lt_field_pad(const struct lt_field_state *f, char *to, size_t nbytes);
/* In lists.c: the offsets that a field needs of its columns of lists, to be freed; or NULL. */
int lt_lists_offsets(struct lt_tensor ***out, const struct lt_field *field, struct lt_error *err);

/* The rest are in crcs.c. */

/* Lists the members that are worth checking in set->crcs, which is destroyed even on failure. */
int lt_crcs_find(struct lt_dataset *set, struct lt_error *err);
/* Adds the members of another dataset. */
int lt_crcs_include(struct lt_crcs *crcs, const struct lt_crcs *other, struct lt_error *err);
void lt_crcs_destroy(struct lt_crcs *crcs);

bool lt_crcs_passed(const struct lt_crcs *crcs);
/* Reads those that have not passed yet, which takes long, or until *@cancelled. */
int lt_crcs_check(struct lt_dataset *set, const atomic_bool *cancelled, struct lt_error *err);

#endif
