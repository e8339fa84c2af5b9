/* SPDX-License-Identifier: MIT */
/*
 * Arrow IPC, in stream and file form. A file is a schema and then record batches, each of which has
 * a run of every column. Reading one finds those runs, and a column's tensor is their concatenation
 * through one file or several. lazytensor-arrow(7) has the rules.
 */
#ifndef LT_FORMAT_ARROW_H
#define LT_FORMAT_ARROW_H

#include "format/arrow/flatbuffer.h"
#include "format/table.h"

/* The most fixed-size lists that are read within each other. */
#define LT_ARROW_DIMS_MAX 8

/* What one record batch has of a column. An item is a row, or an element of a row's list. */
struct lt_arrow_run {
	uint64_t rows, items;
	uint64_t data; /* where its buffer of numbers is in the file */
	uint64_t offsets; /* and that of a list's offsets */
	uint64_t first; /* the first item in use, which is the first of those offsets */
};

struct lt_arrow_column {
	struct lt_str name;
	const char *skipped; /* what it has in place of numbers; or NULL */
	enum lt_dtype dtype;
	unsigned int offset_bytes; /* 0 unless it is a list */
	unsigned int rank; /* of an item */
	int64_t dims[LT_ARROW_DIMS_MAX];
	uint64_t item_elements;

	/* How many of each a record batch has before it. A view adds buffers of its own. */
	uint64_t nodes, buffers, views;

	struct lt_arrow_run
		*runs; /* one for each record batch, unless it is skipped or has nulls */
	bool has_null;
	uint64_t null_row; /* the first */
};

/* Start it zeroed, but for the first field, and always destroy it. */
struct lt_arrow_file {
	bool reads_nulls; /* as values */
	struct lt_source *source;
	struct lt_flatbuffer schema; /* which the names point into */
	struct lt_arrow_column *columns;
	size_t count;
	uint64_t nodes, buffers, views; /* of all columns */
	uint64_t rows;
	size_t batches; /* that have rows */
	uint64_t end; /* of its content */
	bool unfinished; /* it is a stream with no marker at its end */
};

/* A record batch: its table, and where its buffers are. */
struct lt_arrow_batch {
	struct lt_flat_table header;
	uint64_t body, body_size;
};

/* ipc.c. Messages leave naming the file to the caller. */
int lt_arrow_read(struct lt_arrow_file *file, struct lt_source *source, struct lt_error *err);
void lt_arrow_destroy(struct lt_arrow_file *file);

/* schema.c. @version is the metadata's. */
int lt_arrow_parse_schema(struct lt_arrow_file *file, struct lt_flat_table schema, uint64_t version,
			  struct lt_error *err);

/* batch.c. The first starts caching what the second will read of the body. */
void lt_arrow_advise_batch(const struct lt_arrow_file *file, const struct lt_arrow_batch *batch);
int lt_arrow_add_batch(struct lt_arrow_file *file, const struct lt_arrow_batch *batch,
		       struct lt_error *err);

/*
 * decoded.c: a file's part of what is not stored as a tensor has it. One is a list column's
 * offsets, as I64 from @base, and the other a column's bits as BOOL.
 */
int lt_arrow_offsets(struct lt_source **out, const struct lt_arrow_file *file, size_t column,
		     uint64_t base, struct lt_error *err);
int lt_arrow_bools(struct lt_source **out, const struct lt_arrow_file *file, size_t column,
		   struct lt_error *err);

/*
 * columns.c. Fills in and seals a table with the columns of @count files, end to end. @list is the
 * file that names them, or NULL if there is one file and no list.
 */
int lt_arrow_add_columns(struct lt_table *table, struct lt_source *list,
			 const struct lt_arrow_file *files, size_t count, struct lt_error *err);

#endif
