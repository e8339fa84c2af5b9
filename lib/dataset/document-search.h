/* SPDX-License-Identifier: MIT */
/*
 * Finding the documents that start in a batch's windows, in offsets that stay where they are
 * stored. All windows are searched for together, in rounds:
 *
 *   lt_search_plan()  adds a read of a short run of offsets for each, which the caller then makes
 *   lt_search_take()  marks the starts that those show, and drops the windows that are done
 */
#ifndef LT_DATASET_DOCUMENT_SEARCH_H
#define LT_DATASET_DOCUMENT_SEARCH_H

#include "dataset/dataset.h"
#include "dataset/marks.h"
#include "dataset/read.h"

struct lt_query;

/* Serves one thread and one field at a time. Start it zeroed. */
struct lt_search {
	struct lt_query *queries;
	size_t count, room;
	int64_t *offsets; /* the field's run of them for each query */
	size_t offsets_room;
};

/* Once for a field, as its dataset is made. */
int lt_search_prepare(struct lt_field_state *f, struct lt_error *err);
void lt_search_destroy(struct lt_search *s);

/* Adds the window that starts at row @first of the column, and at row @to of the batch. */
int lt_search_add(struct lt_search *s, const struct lt_field_state *f, uint64_t first, uint64_t to,
		  struct lt_error *err);
int lt_search_plan(struct lt_search *s, const struct lt_field_state *f, struct lt_reads *reads,
		   struct lt_error *err);
int lt_search_take(struct lt_search *s, const struct lt_field_state *f, struct lt_marks *marks,
		   struct lt_error *err);

#endif
