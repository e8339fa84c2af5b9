/* SPDX-License-Identifier: MIT */
/* Reading tensors one after another, in runs of the caller's choice. */
#ifndef MERGE_READER_H
#define MERGE_READER_H

#include "args.h"

/* Start it zeroed, add its tensors, and start it. */
struct reader {
	struct lt_tensor **tensors; /* borrowed */
	enum lt_dtype *dtypes;
	size_t count;
	struct lt_scan *scan;
	struct lt_span span; /* what is left of the latest */
};

void reader_add(struct reader *r, const struct lt_tensor *t, enum lt_dtype dtype);
int reader_start(struct reader *r, const struct args *args, struct lt_error *err);
/* Borrows the present tensor's next bytes: at least one, and up to *@nbytes, which is then set. */
int reader_next(struct reader *r, const void **data, size_t *nbytes, struct lt_error *err);
/* Follows each tensor's last byte. Only now have all of its checksums passed. */
int reader_finish(struct reader *r, struct lt_error *err);
/* Returns 1 if the next bytes are those at @data, 0 if not, or an error. */
int reader_equals(struct reader *r, const void *data, size_t nbytes, struct lt_error *err);
void reader_destroy(struct reader *r);

/* Reads all of @t, only to check it. */
int read_through(const struct lt_tensor *t, const struct args *args, struct lt_error *err);
/* Whether two tensors have one dtype and shape, and the same bytes. Exits if one cannot be read. */
bool same_values(const struct lt_tensor *a, const struct lt_tensor *b, const struct args *args);

/* A view of the caller's memory, or an exit. */
struct lt_tensor *wrap_array(const void *data, enum lt_dtype dtype, const int64_t *shape,
			     uint32_t rank);
#define WRAP_FLAT(data, dtype, count) wrap_array(data, dtype, &(int64_t){ (int64_t)(count) }, 1)
/* Casts @source into @dest, and drops both. A value that does not fit is an error. */
int load_and_drop(struct lt_tensor *dest, struct lt_tensor *source, const struct args *args,
		  struct lt_error *err);

#endif
