/* SPDX-License-Identifier: MIT */
/* Parts of a quantised tensor that split its blocks. */
#ifndef INDEX_H
#define INDEX_H

#include "args.h"

/* What an index selects of one dimension. */
struct index_range {
	int64_t start, length, step;
};

/* These return a new tensor, or exit. The first gives a view of @range in dimension @dim. */
struct lt_tensor *slice(const struct lt_tensor *t, int dim, struct index_range range);
/* Loads any columns of a quantised tensor as F32, from the blocks that they lie in. */
struct lt_tensor *load_columns(const struct lt_tensor *t, struct index_range range,
			       const struct args *args);
/* Gives a view; or, if that would split quantised blocks, the values, loaded as F32. */
struct lt_tensor *apply_index(struct lt_tensor *t, const char *index, const struct args *args);

#endif
