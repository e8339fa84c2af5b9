/* SPDX-License-Identifier: MIT */
/* Opening the path that a command is given, and loading or hashing its tensors. */
#ifndef MODEL_H
#define MODEL_H

#include "args.h"

/* An open file, with its members sorted into those that can be read and those that cannot. */
struct model {
	const struct args *args;
	const char *path;
	struct lt_file *file;
	struct scaling *scalings; /* for each of the tensors, or NULL; see scaling.h */
	struct lt_tensor **tensors; /* an entry becomes NULL if reading it fails */
	size_t count;
	size_t tied_count; /* how many of those, at the end, are tied names */
	struct failure {
		struct lt_str name;
		struct lt_tensor *tensor; /* or NULL; kept, so that others can go on borrowing it */
		char *message;
	} * failures;
	size_t failure_count;
	uint64_t direct_bytes; /* that loads have read around the page cache */
};

/* These have what the options ask for. Scans give their spans in order. */
struct lt_file_opts file_opts(const struct args *args);
struct lt_load_opts load_opts(const struct args *args);
struct lt_scan_opts scan_opts(const enum lt_dtype *dtypes, const struct args *args);
/* Returns "uring" or "threads". */
const char *engine_name(struct lt_context *context, const char **reason);
/* How many members of a file are stored. Its tied names follow those. */
size_t stored_count(const struct lt_file *file);

/* Opens the file, or exits. The model has no tensors yet. */
void model_open_file(struct model *model, const char *path, const struct args *args);
/* Whether --only and --exclude pick the file's member @index. */
bool model_picks(const struct model *model, size_t index);
/*
 * Gets the members that --only and --exclude pick. Those that cannot be read, or cast by --as,
 * become failures. Without --only, tied names are left out unless @with_ties is true. Exits unless
 * each pattern matches here or in @other, which may be NULL.
 */
void model_pick(struct model *model, bool with_ties, const struct lt_file *other);
/* Opens the file and picks its members, with no tied name but those that --only picks. */
void model_open(struct model *model, const char *path, const struct args *args);
/* Returns the exit status, which is EXIT_REFUSED if any member has failed. */
int model_close(struct model *model);

/* The size, after a whole-file cast to @as, and the number of the tensors that have not failed. */
uint64_t model_nbytes(const struct model *model, enum lt_dtype as);
size_t model_readable(const struct model *model);
/* Warns, and moves a tensor to the failures. */
void model_fail(struct model *model, size_t index, const struct lt_error *err);
/* Loads @count tensors from @first. The array has NULL for each that failed. */
struct lt_tensor **model_load(struct model *model, size_t first, size_t count);
/* Frees an array of the tool's own. lt_tensors_free() is for those that the library allocated. */
void free_tensors(struct lt_tensor **tensors, size_t count);

/*
 * Sets @digests[@first + i] to the XXH3-64 of @tensors[i], cast as --as asks, for each that is not
 * NULL. They are the model's tensors from @first on, or copies. One that cannot be read fails.
 */
void digest_tensors(struct model *model, size_t first, size_t count,
		    struct lt_tensor *const *tensors, uint64_t *digests);

#endif
