/* SPDX-License-Identifier: MIT */
/* What a header says: a table of entries and metadata, and the memory they point into. */
#ifndef LT_FORMAT_TABLE_H
#define LT_FORMAT_TABLE_H

#include "base/index.h"
#include "base/text.h"
#include "tensor/tensor.h"

/* Why a member cannot be read. The message names the file and the member. */
struct lt_fault {
	int code;
	char message[];
};

/* Kept small, as there can be millions. A tensor is made from it on lookup. */
struct lt_entry {
	struct lt_str name;
	const int64_t *shape; /* then the strides if @strided, and then a string if @has_descr */
	union {
		struct lt_storage *storage; /* the table holds the reference */
		const struct lt_fault *fault; /* if @dtype is LT_DTYPE_NONE */
	};
	uint64_t offset, nbytes;
	uint32_t itemsize; /* of LT_BYTES */
	uint16_t rank;
	uint8_t dtype;
	bool strided : 1, swapped : 1, ambiguous : 1, has_descr : 1;
};

struct lt_meta {
	struct lt_str key, value;
};

/* Start it zeroed. Functions that return a pointer return NULL when out of memory. */
struct lt_table {
	const char *format;
	struct lt_entry *entries;
	size_t count;
	struct lt_index names;
	struct lt_meta *meta;
	size_t meta_count;
	struct lt_source **files; /* that it was read from, unpacked; the table holds references */
	size_t file_count;

	struct lt_owned *owned; /* freed with the table */
	char *spare; /* the unused part of the newest block */
	size_t spare_size, block_size;
};

enum lt_duplicates {
	LT_DUPLICATES_REFUSE,
	LT_DUPLICATES_LAST_WINS,
	LT_DUPLICATES_MARK, /* the name stays once, marked as ambiguous */
};

void lt_table_destroy(struct lt_table *table);

/* Makes room, once, for at most @count entries. Room that goes unused costs no memory. */
int lt_table_reserve(struct lt_table *table, size_t count, struct lt_error *err);

/* Memory that lasts as long as the table, aligned for int64_t. */
void *lt_table_alloc(struct lt_table *table, size_t size);
/* A copy with a NUL after it. Its data is NULL when out of memory. */
struct lt_str lt_table_text(struct lt_table *table, struct lt_str text);
/* Lazy storage over @source, which the table keeps alive. */
struct lt_storage *lt_table_storage(struct lt_table *table, struct lt_source *source);
/* Takes over all that @from owns, so that its entries and metadata can be copied here. */
void lt_table_absorb(struct lt_table *table, struct lt_table *from);

int lt_table_add_file(struct lt_table *table, struct lt_source *file, struct lt_error *err);

/* An entry of one dimension, with its own storage. @name must last as long as the table. */
int lt_table_add_vector(struct lt_table *table, const char *name, struct lt_source *source,
			uint64_t offset, enum lt_dtype dtype, uint64_t count, struct lt_error *err);

/* Marks an entry of @file as unreadable. */
int lt_table_spoil(struct lt_table *table, struct lt_entry *entry, const char *file,
		   const struct lt_error *why, struct lt_error *err);

/* The texts must last as long as the table. */
int lt_table_add_meta(struct lt_table *table, struct lt_str key, struct lt_str value,
		      struct lt_error *err);

/* Indexes the names, once all entries are there. Of metadata with one key, the last is kept. */
int lt_table_seal(struct lt_table *table, enum lt_duplicates duplicates, struct lt_error *err);

/* A lazy tensor, for an entry that is readable. */
int lt_entry_tensor(struct lt_tensor **out, const struct lt_entry *entry, struct lt_error *err);

struct lt_entry *lt_table_find(const struct lt_table *table, struct lt_str name);

#endif
