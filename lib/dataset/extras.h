/* SPDX-License-Identifier: MIT */
/*
 * Extras: the positions, labels, mask and cu_seqlens of one field of a batch. A builder first marks
 * where each document and each run of padding starts, and all extras are then written from those
 * marks, on the host.
 */
#ifndef LT_DATASET_EXTRAS_H
#define LT_DATASET_EXTRAS_H

#include "dataset/batch.h"
#include "dataset/convert.h"
#include "dataset/marks.h"

/* A batch's values on the host, which are integers if labels or an end token need them. */
struct lt_tokens {
	const struct lt_conversion *conversion; /* that has made them */
	const char *data;
};

/*
 * Describes the extras of @out, whose first @lead dimensions count its rows, and clears the marks.
 * cu_seqlens gets room for a document in every row.
 */
int lt_extras_describe(struct lt_batch_field *out, uint64_t extras, uint32_t lead,
		       struct lt_marks *marks, struct lt_error *err);

/* Marks a document after each @end_token among @count tokens, at rows from @row on. */
void lt_extras_mark_ends(struct lt_marks *marks, uint64_t row, struct lt_tokens tokens,
			 uint64_t count, int64_t end_token);

/* Writes each extra of @out at its address in @to, and gives cu_seqlens its length. */
int lt_extras_write(struct lt_batch_field *out, void *const to[LT_EXTRAS],
		    const struct lt_marks *marks, struct lt_tokens tokens, struct lt_error *err);

#endif
