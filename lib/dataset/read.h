/* SPDX-License-Identifier: MIT */
/* Reads: runs of stored bytes, and copying them to their place in a batch. */
#ifndef LT_DATASET_READ_H
#define LT_DATASET_READ_H

#include "dataset/column.h"

/* The longest: whole blocks of any dtype, before and after any cast. */
#define LT_READ_MAX (768 * KiB)

/* Bytes of one shard that go to one place. */
struct lt_read {
	struct lt_shard *shard;
	const struct lt_conversion *conversion; /* the column's, unless a GPU is to convert */
	uint64_t offset, length;
	char *to;
	uint64_t phase; /* as for lt_conversion_run() */
	union {
		const char *from; /* where they are in memory */
		bool keep_cached; /* while it waits for a fetch: it is to go through the cache */
		bool advised; /* while it waits to be read indirectly: it has been found cold */
	};
};

/* Whether the stored bytes are the delivered ones, so that they can go straight to their place. */
static inline bool lt_read_is_verbatim(const struct lt_read *read)
{
	return read->conversion->plain && !read->shard->swapped && !read->shard->walk;
}

/* Start it zeroed. */
struct lt_reads {
	struct lt_read *at;
	size_t count, room;
	bool out_of_memory; /* so some are missing */
};

/* Appends a copy of a read. */
void lt_reads_push(struct lt_reads *reads, const struct lt_read *read);
/* Appends @length bytes from where @read starts, which it changes, in as few reads as it can. */
void lt_reads_append(struct lt_reads *reads, struct lt_read *read, uint64_t length);
/* Adds the reads that bring rows of a column to @to. */
void lt_reads_add(struct lt_reads *reads, const struct lt_column *column,
		  const struct lt_conversion *conversion, uint64_t first, uint64_t rows, char *to);
/* Adds @count samples side by side. Each is @rows rows, from @origin + @samples[i] * @stride. */
void lt_reads_add_each(struct lt_reads *reads, const struct lt_column *column,
		       const struct lt_conversion *conversion, const int64_t *samples, size_t count,
		       uint64_t origin, uint64_t stride, uint64_t rows, char *to);

/* Converts a read's stored bytes into their place. A value that does not fit gives -ERANGE. */
int lt_read_copy(const struct lt_read *read, const char *from, struct lt_error *err);
/* These convert reads of one column from their addresses: on this thread, or on many. */
int lt_reads_copy_here(const struct lt_read *reads, size_t count, void *unused,
		       struct lt_error *err);
int lt_reads_copy(const struct lt_reads *reads, struct lt_context *ctx, struct lt_error *err);

/* Has @copy do all the reads of a column, in parts on the workers if that pays. */
typedef int lt_reads_fn(const struct lt_read *reads, size_t count, void *arg, struct lt_error *err);
int lt_reads_in_parts(const struct lt_reads *reads, struct lt_context *ctx, lt_reads_fn *copy,
		      void *arg, struct lt_error *err);

uint64_t lt_reads_length(const struct lt_reads *reads);

#endif
