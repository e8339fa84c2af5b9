/* SPDX-License-Identifier: MIT */
/* Loading tensors by name into the caller's own arrays. */
#ifndef LAZYTENSOR_ARRAYS_H
#define LAZYTENSOR_ARRAYS_H

#include <lazytensor/load.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_file;

enum {
	LT_ARRAY_TRANSPOSED = 1 << 23, /* the file has its last two dimensions swapped */
	LT_ARRAY_STACKED = 1 << 24, /* array[i] is the tensor whose name has i in place of a '*' */
};

/** The caller's memory, in C order, and the name of the tensor that is to fill it. */
struct lt_array {
	const char *name;
	void *data;
	enum lt_dtype dtype;
	uint32_t rank;
	int64_t shape[8]; /* outermost first */
	uint64_t flags; /* LT_ARRAY_* */
};

/**
 * Fill each array from its tensor, and wait. The arrays are on opts->device, by default the CPU.
 * Floats are cast to floats, and integers to integers. Every name, shape and dtype is checked
 * before any byte is written. Safe from any thread.
 * @return 0, -ENOENT if a name is missing, -EINVAL if an array does not agree with its tensor, or
 * an error as from lt_load_start() or lt_load_wait().
 */
int lt_file_load_into(const struct lt_file *file, const struct lt_array *arrays, size_t count,
		      const struct lt_load_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
