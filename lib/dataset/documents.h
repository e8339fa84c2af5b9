/* SPDX-License-Identifier: MIT */
/* What a field knows of its documents, and of where its windows lie. */
#ifndef LT_DATASET_DOCUMENTS_H
#define LT_DATASET_DOCUMENTS_H

#include "dataset/column.h"

#define LT_FIELD_DOCUMENTS (LT_FIELD_SLICED | LT_FIELD_PAD_LEFT | LT_FIELD_WHOLE | LT_FIELD_JITTER)

/* The label that PyTorch's losses leave out. */
#define LT_IGNORED_LABEL (-100)

struct lt_dataset;
struct lt_field_state;

/* A document, or as much of one as a window holds. */
struct lt_piece {
	uint64_t first; /* row of the column */
	uint32_t rows;
	uint32_t window; /* counted from the first of its group */
};

/* Which whole documents make each window. */
struct lt_packing {
	struct lt_piece *pieces; /* by window, and then as they are stored */
	size_t count;
	uint64_t *starts; /* each window's first piece, and then @count; NULL for other fields */
};

struct lt_documents {
	uint64_t extras; /* LT_EXTRA_* */
	int64_t end_token;
	const struct lt_field_state *tokens; /* the field that has it: this, or another; or NULL */
	int64_t *bases; /* each shard's first offset, which stands for its row 0 */
	struct lt_packing packing;

	/* For windows over offsets; document-search.c explains these. */
	_Atomic int32_t *hints;
	unsigned int hint_shift;
	uint64_t run;
};

static inline bool lt_is_integer(enum lt_dtype dtype)
{
	return lt_dtype_kind(dtype) == LT_KIND_SIGNED || lt_dtype_kind(dtype) == LT_KIND_UNSIGNED;
}

/* In documents.c. */

/*
 * Before the fields are set up: one that needs to know its documents, and does not, gets the end
 * token of another that is cut alike. Its documents are then found in that other's tokens.
 */
void lt_documents_share_end_token(struct lt_dataset *set, struct lt_field *fields, size_t count);
/* After they are: packs whole documents for the fields that have got it so. */
int lt_documents_share_packing(struct lt_dataset *set, struct lt_error *err);

int lt_documents_check(const struct lt_field *field, struct lt_error *err);
/* For a field whose columns and windows are set up. It is destroyed even on failure. */
int lt_documents_init(struct lt_field_state *f, const struct lt_field *field,
		      struct lt_context *ctx, struct lt_error *err);
void lt_documents_destroy(struct lt_documents *d);
/* Fails if the windows of two fields would hold parts of different documents. */
int lt_documents_compare(const struct lt_field_state *a, const struct lt_field_state *b,
			 struct lt_error *err);

/* In offsets.c. */

/* Sets up the offsets, and as the values the rows that they cover. */
int lt_offsets_init(struct lt_field_state *f, const struct lt_field *field,
		    struct lt_column_setup *setup, struct lt_error *err);
/* Turns two offsets of a shard into a first row in the column, and a length up to max_length. */
int lt_offsets_bounds(const struct lt_field_state *f, size_t shard, uint64_t document,
		      int64_t bounds[2], struct lt_error *err);
/* Reads all the offsets, and calls @fn with the bounds of each document until it fails. */
typedef int lt_document_fn(void *arg, uint64_t first, uint64_t rows, struct lt_error *err);
int lt_offsets_each(const struct lt_field_state *f, struct lt_context *ctx, lt_document_fn *fn,
		    void *arg, struct lt_error *err);

/* In end-tokens.c: the same for a field that has its own end token, which reads all its tokens. */
int lt_end_tokens_each(const struct lt_field_state *f, struct lt_context *ctx, lt_document_fn *fn,
		       void *arg, struct lt_error *err);

/* In packing.c. This sets the field's number of samples too. */
int lt_packing_init(struct lt_field_state *f, struct lt_context *ctx, struct lt_error *err);

/* In windows.c. */

/* Counts the samples of the fields that have rows or windows, which depend on one another. */
int lt_windows_count(struct lt_dataset *set, struct lt_error *err);
/* The row at which the field's sample 0 starts in an epoch. */
uint64_t lt_windows_origin(const struct lt_field_state *f, uint64_t seed, uint64_t epoch);

#endif
