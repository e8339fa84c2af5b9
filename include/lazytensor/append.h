/* SPDX-License-Identifier: MIT */
/* Adding rows to an npy file, or tokens to a token file, with atomic commits. */
#ifndef LAZYTENSOR_APPEND_H
#define LAZYTENSOR_APPEND_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_appender;

enum {
	LT_APPEND_REPLACE = 1 << 0, /* start with no rows, even if the file exists */
	/* Give an npy file no checksums, and remove old ones. Writes then give readers -ESTALE. */
	LT_APPEND_NO_CHECKSUMS = 1 << 1,
	LT_APPEND_SATURATE = 1 << 5, /* as LT_LOAD_SATURATE */
};

struct lt_appender_opts {
	size_t size;
	struct lt_context *context;
	void *stream; /* the CUstream that GPU or pinned rows are written on */
	uint64_t flags; /* LT_APPEND_* */
	/* For a .bin: "raw", "llm.c" or "megatron". Default: what it is, or for a new file "raw".
	 */
	const char *format;
};

/**
 * Create @p path, an .npy or a .bin, or open it to add rows after those that were committed. @p row
 * is the layout of one row, which for tokens has rank 0. It may be NULL for a file that exists and
 * is not raw. An appender serves one thread at a time.
 * @return 0, -EINVAL if the file's rows have another dtype or shape, -ENOTSUP, -EBUSY if it has an
 * appender, or an error as from lt_file_open().
 */
int lt_appender_open(struct lt_appender **out, const char *path, const struct lt_layout *row,
		     const struct lt_appender_opts *opts, struct lt_error *err);

/**
 * Add one row, or many along a first dimension; all or none. Floats are cast to floats, and
 * integers to integers. In a Megatron dataset, each call adds one document.
 * @return 0, -EINVAL, -ERANGE, -E2BIG, why @p rows could not be read, or an error from the system.
 */
int lt_appender_write(struct lt_appender *appender, struct lt_tensor *rows, struct lt_error *err);

/**
 * Make the rows so far durable and visible, all at once. If this fails, the appender can only be
 * freed.
 */
int lt_appender_commit(struct lt_appender *appender, struct lt_error *err);

/** The rows in the file, committed or not. */
uint64_t lt_appender_rows(const struct lt_appender *appender);

/** Drop the rows that were not committed, and close the file. */
void lt_appender_free(struct lt_appender *appender);

#ifdef __cplusplus
}
#endif

#endif
