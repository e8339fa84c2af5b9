/* SPDX-License-Identifier: MIT */
/* One numpy array: a whole .npy file, or a member of an .npz. */
#ifndef LT_FORMAT_NPY_H
#define LT_FORMAT_NPY_H

#include "format/table.h"

#define LT_NPY_MAGIC "\x93NUMPY"
#define LT_NPY_RANK_MAX 64 /* numpy's own */

/* What one of numpy's type strings, such as '<f4', says. */
struct lt_npy_type {
	enum lt_dtype dtype; /* LT_DTYPE_NONE for long double, which is of use only in a record */
	uint64_t size;
	bool swapped;
};

/* Such as "f4"; NULL if numpy reads no such type. */
const char *lt_npy_type_code(enum lt_dtype dtype);

int lt_npy_type_parse(struct lt_npy_type *out, struct lt_str text, struct lt_error *err);

/*
 * Describes the array in the @size bytes at @start, in all of @entry but its name and storage.
 * Fails with -ENOEXEC if there is no npy magic there.
 */
int lt_npy_describe(struct lt_entry *entry, struct lt_table *table, struct lt_reader *reader,
		    uint64_t start, uint64_t size, struct lt_error *err);

#endif
