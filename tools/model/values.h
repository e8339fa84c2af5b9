/* SPDX-License-Identifier: MIT */
/* Reading one tensor's values, in bounded memory. */
#ifndef VALUES_H
#define VALUES_H

#include "args.h"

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
