/* SPDX-License-Identifier: MIT */
/* Which casts of loads, saves and batches need checking, and against what. */
#ifndef LT_COMPUTE_RANGE_H
#define LT_COMPUTE_RANGE_H

#include "compute/element/range.h"

/* The greatest magnitude of a finite value. A quantised dtype counts as F32. */
double lt_dtype_largest(enum lt_dtype dtype);

/* For an integer dtype, or BOOL. */
bool lt_dtype_holds(enum lt_dtype dtype, __int128 n);

/* False, with @range untouched, if every value of @from fits @to. */
bool lt_cast_range_init(struct lt_cast_range *range, enum lt_dtype from, enum lt_dtype to,
			bool saturate);

/* Fails with -ERANGE, and a message that has the value. */
int lt_cast_fail(const struct lt_cast_fault *fault, const struct lt_cast_range *range,
		 enum lt_dtype to, struct lt_error *err);

#endif
