/* SPDX-License-Identifier: MIT */
/* numpy's type strings, such as '<f4'. */
#ifndef LT_FORMAT_NPY_TYPE_H
#define LT_FORMAT_NPY_TYPE_H

#include <lazytensor/dtype.h>

struct lt_npy_type {
	enum lt_dtype dtype; /* LT_DTYPE_NONE for long double, which is of use only in a record */
	uint64_t size;
	bool swapped;
};

/* Such as "f4"; NULL if numpy reads no such type. */
const char *lt_npy_type_code(enum lt_dtype dtype);

int lt_npy_type_parse(struct lt_npy_type *out, struct lt_str text, struct lt_error *err);

#endif
