/* SPDX-License-Identifier: MIT */
/* Picking a part of one tensor, and reading its values in bounded memory. */
#ifndef VALUES_H
#define VALUES_H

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

/* The memory of a tensor that is on the host. */
void *data_of(const struct lt_tensor *t);
/* Casts the values of @source into @dest, or exits. */
void copy_values(struct lt_tensor *dest, struct lt_tensor *source, const struct args *args);

/* Receives an element as text, which lasts until it returns. */
typedef void value_fn(const char *text, void *arg);
/* Calls @fn, unless it is NULL, for each element in C order, cast as --as asks; or exits. */
void format_values(struct lt_tensor *t, const struct args *args, value_fn *fn, void *arg);

/* Receives the values from @position on. Returns whether to go on. */
typedef bool doubles_fn(const double *values, size_t count, uint64_t position, void *arg);
int scan_doubles(struct lt_tensor *t, const struct args *args, doubles_fn *fn, void *arg,
		 struct lt_error *err);

/* A tensor's NaNs, or its infinities. */
struct nonfinite {
	uint64_t count, first; /* in C order */
};

/* Returns text such as "3 NaN, first at [0, 5]", for free(). */
char *nonfinite_text(const struct lt_tensor *t, const struct nonfinite *found, const char *what);
/* Returns the index of the first, or null. */
struct json_t *nonfinite_json(const struct lt_tensor *t, const struct nonfinite *found);

#endif
