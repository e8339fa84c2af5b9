/* SPDX-License-Identifier: MIT */
/* Converting a field on the GPU where that makes it larger, so that only the stored bytes cross. */
#ifndef LT_DATASET_WIDENING_H
#define LT_DATASET_WIDENING_H

#include "dataset/dataset.h"

struct lt_widening {
	const struct lt_field_state *field; /* NULL if the CPU converts */
	struct lt_conversion as_stored; /* what the CPU does instead; it owns nothing */
	struct lt_tensor *scale, *shift; /* a row of each on the GPU, unless they are numbers */
};

/* @w starts zeroed, stays so if the CPU is to convert, and is destroyed even on failure. */
int lt_widening_init(struct lt_widening *w, const struct lt_field_state *f, struct lt_context *ctx,
		     struct lt_device device, struct lt_error *err);
void lt_widening_destroy(struct lt_widening *w);

/* Whether some rows are padding, which neither need fit the stored dtype nor is scaled. */
static inline bool lt_widening_needs_mask(const struct lt_widening *w)
{
	return w->field && lt_field_is_padded(w->field);
}

/* All are on the GPU. @mask, if it is needed, has a byte for each row: 0 for padding. */
int lt_widening_queue(const struct lt_widening *w, struct lt_queue queue, char *to, char *stored,
		      char *mask, uint64_t rows, struct lt_error *err);

#endif
