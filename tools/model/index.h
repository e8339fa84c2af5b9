/* SPDX-License-Identifier: MIT */
/* Parts of a quantised tensor that split its blocks. */
#ifndef INDEX_H
#define INDEX_H

#include "args.h"

/* What an index selects of one dimension. */
struct index_range {
	int64_t start, length, step;
};

/* Loads any columns of a quantised tensor as F32, from the blocks that they lie in. */
int load_columns(struct lt_tensor **out, const struct lt_tensor *t, struct index_range range,
		 const struct args *args, struct lt_error *err);
/* Gives a view; or, if that would split blocks, the values, loaded as F32. */
int index_quantised(struct lt_tensor **out, struct lt_tensor *t, const char *index,
		    const struct args *args, struct lt_error *err);

#endif
