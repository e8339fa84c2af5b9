/* SPDX-License-Identifier: MIT */
/* What the reader and the writer of Megatron's index share. */
#ifndef LT_FORMAT_MEGATRON_H
#define LT_FORMAT_MEGATRON_H

#include "base/text.h"
#include "tensor/tensor.h"

#define LT_MEGATRON_MAGIC "MMIDIDX\0\0"
#define LT_MEGATRON_HEADER_BYTES 34

/* By their codes. Writers agree on these but for 6 and 7, of which either can be F32 or F64. */
extern const enum lt_dtype lt_megatron_dtypes[11];

struct lt_megatron_index {
	enum lt_dtype dtype;
	uint32_t *lengths; /* in tokens, for free() */
	uint64_t sequences;
	/*
	 * Of an index that is continued: the sequence at which each document starts, and where the
	 * last one ends. Each sequence after that is a document by itself.
	 */
	const int64_t *old_starts;
	uint64_t old_count;
};

/* Whether a dataset can have tokens like @t. */
int lt_megatron_check(const struct lt_tensor *t, struct lt_error *err);
int lt_megatron_add_sequence(struct lt_megatron_index *index, uint32_t length,
			     struct lt_error *err);
/* The content of the .idx file. out->data is the caller's to free. */
int lt_megatron_image(struct lt_text *out, const struct lt_megatron_index *index,
		      struct lt_error *err);

#endif
