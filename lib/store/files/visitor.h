/* SPDX-License-Identifier: MIT */
/*
 * A visitor goes over the files of a model or a folder, for the calls of <lazytensor/store.h>. It
 * reports on each file, remembers the first fault, and keeps one count of progress for them all.
 */
#ifndef LT_STORE_FILES_VISITOR_H
#define LT_STORE_FILES_VISITOR_H

#include <lazytensor/store.h>

#include "catalog/catalog.h"
#include "format/format.h"
#include "io/names.h"
#include "io/walk.h"
#include "store/unchecked.h"

struct lt_visitor {
	struct lt_store_opts opts; /* with a context */
	struct lt_opener opener;
	struct lt_error first; /* the first fault; its code is 0 if there has been none */
	bool alone; /* the path is the one file that is visited */
	bool stopped; /* by the caller */
	struct lt_progress progress;
	uint64_t goal; /* what bytes_done will be once the current file has been read */
};

/* @file is one of the table's. For a headerless file, the table may have no entries. */
typedef void lt_visit_fn(struct lt_visitor *v, const struct lt_table *table,
			 struct lt_source *file);

int lt_visitor_init(struct lt_visitor *v, const struct lt_store_opts *user, uint64_t known_flags,
		    struct lt_error *err);
/* Visits each file of @path, or each tensor file and index under it. Returns the first fault. */
int lt_visitor_run(struct lt_visitor *v, const char *path, lt_visit_fn *visit,
		   struct lt_error *err);

void lt_visitor_report(struct lt_visitor *v, struct lt_report report);
/* Fails if a report, or progress, has been answered with a stop. */
int lt_visitor_check_stopped(const struct lt_visitor *v, struct lt_error *err);
/*
 * As lt_walk(), after adding all the files to the total. A model's folder in the Hugging Face cache
 * stands for its snapshot.
 */
int lt_visitor_walk(struct lt_visitor *v, const char *folder, lt_walk_fn *fn, void *arg,
		    struct lt_error *err);
/* Counts the current file as done, and starts on one of @nbytes. */
void lt_visitor_enter(struct lt_visitor *v, uint64_t nbytes);
/* Tells the caller of @nbytes, out of the @left that this pass over the file had to go. */
int lt_visitor_advance(struct lt_visitor *v, uint64_t nbytes, uint64_t left, struct lt_error *err);
void lt_visitor_fault(struct lt_visitor *v, const char *path, struct lt_str tensor,
		      const struct lt_error *why);

/* Opens a file that was found in a folder. Returns 1, 0 if it is none of ours, or an error. */
int lt_visitor_open(struct lt_visitor *v, struct lt_table *table, const char *path,
		    struct lt_error *err);

/* Whether a file is a shard that a save which was cut off has left in its hidden folder. */
bool lt_is_in_slot(const struct lt_source *file);

/* One scan over tensors of the current file, which counts as the visitor's progress. */
struct lt_pass {
	struct lt_visitor *visitor;
	struct lt_tensor **tensors;
	size_t count;

	/* The rest may be left zero. */
	bool uncounted; /* it adds no progress, as another pass over the file does */
	lt_consume_fn *consume;
	/*
	 * Gets why tensor @index has failed, and returns 0 to go on. Without it, the bytes come in
	 * order and the first failure ends the pass.
	 */
	int (*on_fault)(struct lt_pass *pass, size_t index, struct lt_error *why);
	void *arg;
	uint64_t left; /* the bytes still to come */
};

int lt_pass_run(struct lt_pass *pass, struct lt_error *err);
/* Reads all of @source in order, in pieces of whole checksum blocks. @consume may be NULL. */
int lt_visitor_read(struct lt_visitor *v, struct lt_source *source, lt_consume_fn *consume,
		    void *arg, struct lt_error *err);

/*
 * crcs.c. Checks the CRC of each member, if @file is a ZIP archive or has them as chunks. That is
 * the visitor's progress if @counted. Returns 1, 0 if it has none, or the first error.
 */
int lt_visitor_check_archive(struct lt_visitor *v, const struct lt_table *table,
			     struct lt_source *file, bool counted, struct lt_error *err);

/*
 * Adds to @pass, whose tensors are from lt_grow(), the bytes of each part of a joined tensor that
 * lies in @file: all that its CRC covers, if it has one. A part that does not open is an error.
 */
int lt_pass_add_parts(struct lt_pass *pass, const struct lt_table *table, struct lt_source *file,
		      struct lt_error *err);

/* Whether it is the metadata of a distributed checkpoint, which has none of its values. */
static inline bool lt_is_dcp_metadata(const struct lt_table *table, const struct lt_source *file)
{
	return table->format == lt_dcp_format &&
	       (file == table->files[0] || lt_str_ends(lt_cstr(file->name), ".metadata"));
}

/* Lets the caller stop a visitor that is waiting. */
int lt_visitor_idle(void *visitor, struct lt_error *err);

#endif
