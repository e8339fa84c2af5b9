/* SPDX-License-Identifier: MIT */
/* Going over the files of a model or a folder, for the calls of <lazytensor/store.h>. */
#ifndef LT_STORE_SURVEY_H
#define LT_STORE_SURVEY_H

#include <lazytensor/store.h>

#include "catalog/catalog.h"
#include "store/input.h"

struct lt_survey {
	struct lt_store_opts opts; /* with a context */
	struct lt_opener opener;
	struct lt_error first; /* fault; its code is 0 if there has been none */
	bool alone; /* the path is the one file that is visited */
	bool stopped; /* by the caller */
	struct lt_progress progress;
	uint64_t goal; /* what bytes_done will be once the current file has been read */
};

/* @file is one of the table's. For a headerless file, the table may have no entries. */
typedef void lt_visit_fn(struct lt_survey *s, const struct lt_table *table, struct lt_source *file);

int lt_survey_init(struct lt_survey *s, const struct lt_store_opts *user, uint64_t known_flags,
		   struct lt_error *err);
/* Visits each file of @path, or each tensor file and index under it. Returns the first fault. */
int lt_survey_run(struct lt_survey *s, const char *path, lt_visit_fn *visit, struct lt_error *err);

void lt_survey_report(struct lt_survey *s, struct lt_report report);
/* Fails if a report, or progress, has been answered with a stop. */
int lt_survey_go_on(const struct lt_survey *s, struct lt_error *err);
/* Adds all the files under a folder to the total. */
int lt_survey_measure(struct lt_survey *s, const char *folder, struct lt_error *err);
/* Leaves a file behind, and comes to one of @nbytes. */
void lt_survey_enter(struct lt_survey *s, uint64_t nbytes);
/* Tells the caller of @nbytes, out of the @left that this pass over the file had to go. */
int lt_survey_advance(struct lt_survey *s, uint64_t nbytes, uint64_t left, struct lt_error *err);
void lt_survey_fault(struct lt_survey *s, const char *path, struct lt_str tensor,
		     const struct lt_error *why);

/* Opens a file that was found in a folder. Returns 1, 0 if it is none of ours, or an error. */
int lt_survey_open(struct lt_survey *s, struct lt_table *table, const char *path,
		   struct lt_error *err);
/* The table's file that has this path, or NULL. */
struct lt_source *lt_survey_file(const struct lt_table *table, const char *path);
/* Whether a readable entry's bytes come from @file. */
bool lt_entry_is_in(const struct lt_entry *entry, struct lt_source *file);

/* Whether a file is a shard that a save which was cut off has left in its hidden folder. */
bool lt_is_staged(const struct lt_source *file);

/* Gives @take all the bytes of @source in order, in pieces of whole checksum blocks. */
int lt_survey_read(struct lt_survey *s, struct lt_source *source, lt_take_fn *take, void *arg,
		   struct lt_error *err);

/*
 * crcs.c. Checks the CRC of each member, if @file is a ZIP archive. That is the survey's
 * progress if @counted. Returns 1, 0 if it has none, or the first error.
 */
int lt_survey_check_archive(struct lt_survey *s, const struct lt_table *table,
			    struct lt_source *file, bool counted, struct lt_error *err);

struct lt_scan_opts lt_survey_scan_opts(const struct lt_survey *s);

bool lt_is_folder(const char *path);
/* For reading only to check. */
lt_take_fn lt_take_nothing;

/* Lets the caller stop a survey that is waiting. */
int lt_survey_idle(void *survey, struct lt_error *err);

#endif
