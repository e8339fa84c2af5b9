/* SPDX-License-Identifier: MIT */
/* What a header says: a table of entries and metadata, and the memory they point into. */
#ifndef LT_FORMAT_TABLE_H
#define LT_FORMAT_TABLE_H

#include <lazytensor/meta.h>

#include "base/error.h"
#include "base/index.h"
#include "base/text.h"
#include "tensor/tensor.h"

/* Of a file or a model; also of its metadata. The largest models have some 200,000 tensors. */
#define LT_MEMBERS_MAX 10000000

static inline int lt_members_check(uint64_t count, struct lt_error *err)
{
	if (count > LT_MEMBERS_MAX)
		return lt_fail(err, -E2BIG, "there are more members than the limit of %d",
			       LT_MEMBERS_MAX);
	return 0;
}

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
	uint64_t offset, nbytes; /* of the bytes that it spans */
	uint32_t itemsize; /* of LT_BYTES */
	uint16_t rank;
	uint8_t dtype;
	uint8_t quirks : 3;
	bool strided : 1, ambiguous : 1, has_descr : 1;
	bool stripped : 1; /* the stored name starts the table's stripped_len bytes earlier */
};

struct lt_rename {
	struct lt_str from, to; /* the second has NULL data if the entry has gone */
};

struct lt_keyed {
	struct lt_str key;
	struct lt_meta value;
};

/* Something untidy about a file that reads all the same. */
struct lt_remark {
	struct lt_remark *next;
	const struct lt_source *file;
	char text[];
};

/* Start it zeroed. Functions that return a pointer return NULL when out of memory. */
struct lt_table {
	const char *format;
	struct lt_entry *entries;
	size_t count;
	struct lt_index names;
	struct lt_keyed *meta;
	size_t meta_count;
	struct lt_remark *remarks;
	/* Of a PyTorch checkpoint that has been decoded: what became of each entry that it had. */
	struct lt_rename *renames;
	size_t rename_count;
	size_t stripped_len; /* 0 unless some name has lost a prefix */
	unsigned int depth; /* how many archives it lies in */
	bool bundles_checkpoint; /* see lt_table_is_checkpoint() */
	bool bundles_config; /* its archive has a model's configuration, which is not read */
	bool has_tail; /* of bytes that nothing reads */
	bool omits_arrays;
	bool has_meta_object; /* in its header, though it may be empty */
	bool has_scales; /* some weights are stored as codes and scales */
	bool nested_state; /* its saved state is more than a flat dict, or cannot be read */
	bool quantised_graph; /* it is an ONNX model whose operators apply scales */
	bool places_dtensors; /* list a pickle's under their own names, and in @dtensors */
	const char *config; /* the path of the config.json that named its weights; or NULL */
	bool no_verify; /* see LT_FILE_NO_VERIFY */
	bool reads_nulls; /* see LT_FILE_NULLS */
	const char *skipped; /* the names and types of columns that are not listed; or NULL */
	char **nesting; /* if set, gets a pickle's lt_file_nesting(), for free() even on failure */
	char *kept_nesting; /* of a model that is remote or of several files; or NULL. For free() */
	struct lt_str root_name; /* if set, what a pickle's names start with */
	struct lt_dtensor *dtensors;
	struct lt_source **files; /* that it was read from, unpacked; the table holds references */
	size_t file_count;
	/*
	 * Other names for some entries, or NULL. Entry i of this table is a copy under such a name,
	 * and its metadata i has the stored name as its text.
	 */
	struct lt_table *ties;
	struct lt_onnx_external *externals; /* members that wait for the files of their data */

	struct lt_owned *owned; /* freed with the table */
	char *unused; /* the rest of the newest block */
	size_t unused_size, block_size;
};

enum lt_duplicates {
	LT_DUPLICATES_REFUSE,
	LT_DUPLICATES_LAST_WINS,
	LT_DUPLICATES_MARK, /* the name stays once, marked as ambiguous */
};

void lt_table_destroy(struct lt_table *table);

/* Makes room, once, for at most @count entries. Room that goes unused costs no memory. */
int lt_table_reserve(struct lt_table *table, size_t count, struct lt_error *err);

/* For a table with no room reserved, whose count is not known beforehand. */
int lt_table_add_entry(struct lt_table *table, const struct lt_entry *entry, struct lt_error *err);
/* By offset, and then by size. */
void lt_table_sort(struct lt_table *table);

/* Memory that lasts as long as the table, aligned for int64_t. */
void *lt_table_alloc(struct lt_table *table, size_t size);
/* A copy with a NUL after it. Its data is NULL when out of memory. */
struct lt_str lt_table_text(struct lt_table *table, struct lt_str text);
/* Lazy storage over @source, which the table keeps alive. */
struct lt_storage *lt_table_storage(struct lt_table *table, struct lt_source *source);
/* Goes through those. Start *@cursor at table->owned. NULL after the last. */
struct lt_storage *lt_table_next_storage(const struct lt_owned **cursor);
/* Takes over all that @from owns, remarks too, so that its entries and metadata can be copied. */
void lt_table_absorb(struct lt_table *table, struct lt_table *from);

int lt_table_add_file(struct lt_table *table, struct lt_source *file, struct lt_error *err);

/*
 * As lt_table_add_entry(), for one dimension and with its own storage. @name must last as long as
 * the table. A NULL @source is for bytes in another file, whose storage an assembler supplies.
 */
int lt_table_add_vector(struct lt_table *table, const char *name, struct lt_source *source,
			uint64_t offset, enum lt_dtype dtype, uint64_t count, struct lt_error *err);

/* Marks an entry of @file as unreadable. */
int lt_table_mark_unreadable(struct lt_table *table, struct lt_entry *entry, const char *file,
			     const struct lt_error *why, struct lt_error *err);

/* What they point to must last as long as the table. */
int lt_table_add_meta(struct lt_table *table, struct lt_str key, struct lt_meta value,
		      struct lt_error *err);

static inline struct lt_meta lt_meta_text(struct lt_str text)
{
	return (struct lt_meta){ .type = LT_META_TEXT, .text = text };
}

LT_PRINTF(4)
int lt_table_remark(struct lt_table *table, const struct lt_source *file, struct lt_error *err,
		    const char *fmt, ...);
/*
 * Remarks on any bytes that follow the file's content, which stops at @end. Fails if they are
 * another file of the table's format.
 */
int lt_table_remark_tail(struct lt_table *table, struct lt_source *file, uint64_t end,
			 struct lt_error *err);

/* Indexes the names, once all entries are there. Of metadata with one key, the last is kept. */
int lt_table_seal(struct lt_table *table, enum lt_duplicates duplicates, struct lt_error *err);

/* The second half of that, for metadata that is added later. */
int lt_table_seal_meta(struct lt_table *table, struct lt_error *err);

/* Indexes the names again, after entries have changed. Duplicates are refused. */
static inline int lt_table_reseal(struct lt_table *table, struct lt_error *err)
{
	lt_index_destroy(&table->names);
	return lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

/* A lazy tensor, for an entry that is readable. */
int lt_entry_tensor(struct lt_tensor **out, const struct lt_entry *entry, struct lt_error *err);

struct lt_entry *lt_table_find(const struct lt_table *table, struct lt_str name);
/* Among the ties too. */
static inline struct lt_entry *lt_table_find_tied(const struct lt_table *table, struct lt_str name)
{
	struct lt_entry *entry = lt_table_find(table, name);

	return entry || !table->ties ? entry : lt_table_find(table->ties, name);
}

const struct lt_meta *lt_table_find_meta(const struct lt_table *table, struct lt_str key);

#endif
