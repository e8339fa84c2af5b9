/* SPDX-License-Identifier: MIT */
/* A save whose tensors are declared first, and then written one at a time. */
#ifndef LAZYTENSOR_WRITER_H
#define LAZYTENSOR_WRITER_H

#include <lazytensor/save.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_writer;

/** A tensor that the file is to hold. All of this is copied. */
struct lt_declaration {
	const char *name;
	size_t name_len; /* 0 if the name ends at its first NUL */
	enum lt_dtype dtype;
	uint32_t rank;
	const int64_t *shape;
	uint64_t reserved[2]; /* 0 */
};

/** How much of a declared tensor one write gives. */
enum lt_write_unit {
	LT_WRITE_TENSOR, /* all of it */
	LT_WRITE_ROWS, /* its next rows: the shape is the same but for the first dimension */
	LT_WRITE_ELEMENTS, /* its next elements in C order, from a tensor of any shape */
};

struct lt_write_opts {
	size_t size;
	enum lt_write_unit unit;
	uint32_t reserved; /* 0 */
	void *stream; /* the CUstream that a GPU or pinned tensor was written on; default: the
			 writer's */
	lt_progress_fn *progress; /* can stop the write; runs on the calling thread */
	void *progress_arg;
};

/**
 * Begin a save of the @p declared tensors. The path and the options are as for lt_file_save(). The
 * path keeps its old content until the commit, and other saves to it wait until then. A writer
 * serves one thread at a time.
 * @return 0, or an error as from lt_file_save().
 */
int lt_writer_open(struct lt_writer **out, const char *path, const struct lt_declaration *declared,
		   size_t count, const struct lt_save_opts *opts, struct lt_error *err);

/**
 * Write any view, lazy or resident, on any device, as the declared tensor @p name or a part of it.
 * It may be changed once this returns. Any order works, and the declared one is the fastest. Floats
 * are cast to a declared float dtype, and integers to a declared integer one.
 * @return 0; -EINVAL for a tensor that is not declared, is repeated, or has the wrong shape or
 * dtype; -ERANGE; -ECANCELED; why @p tensor could not be read; or an error from the system. Any
 * failure ends the save and leaves the old content, and all later calls fail alike.
 */
int lt_writer_write(struct lt_writer *writer, struct lt_str name, struct lt_tensor *tensor,
		    const struct lt_write_opts *opts, struct lt_error *err);

/**
 * Replace the path's content with what has been written.
 * @return 0 once that is durable; -EAGAIN on timeout, while the commit goes on; -EINVAL if a tensor
 * is missing or incomplete; or an error as from lt_file_save().
 */
int lt_writer_commit(struct lt_writer *writer, int timeout_ms, struct lt_error *err);

/** Free a writer. The path keeps its old content, unless a commit has begun to replace it. */
void lt_writer_free(struct lt_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
