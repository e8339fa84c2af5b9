/* SPDX-License-Identifier: MIT */
/* The index of a Megatron dataset that is being added to. Replacing it is the commit. */
#ifndef LT_STORE_APPEND_INDEX_H
#define LT_STORE_APPEND_INDEX_H

#include "format/megatron.h"
#include "format/table.h"

/* Start it zeroed. Messages leave naming the dataset to the caller. */
struct lt_append_index {
	char *path; /* absolute, at the end of any links */
	struct lt_megatron_index content;
	struct lt_tensor *old_starts; /* that content.old_starts points into */
	bool is_stored; /* as it is now */
};

/* For the tokens at @path. Goes on from the dataset in @table, unless that is NULL. */
int lt_append_index_init(struct lt_append_index *index, const char *path, enum lt_dtype dtype,
			 const struct lt_table *table, struct lt_error *err);
int lt_append_index_add(struct lt_append_index *index, uint64_t length, struct lt_error *err);
int lt_append_index_commit(struct lt_append_index *index, struct lt_context *ctx,
			   struct lt_error *err);
void lt_append_index_destroy(struct lt_append_index *index);

#endif
