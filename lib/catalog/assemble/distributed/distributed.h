/* SPDX-License-Identifier: MIT */
/* The forms of a checkpoint whose tensors are cut among ranks. lazytensor-dcp(7) has the rules. */
#ifndef LT_CATALOG_DISTRIBUTED_H
#define LT_CATALOG_DISTRIBUTED_H

#include "catalog/assemble/distributed/wholes.h"
#include "catalog/forms.h"
#include "format/torch/dcp.h"

#define LT_DCP_METADATA ".metadata"
/* Of one rank that has saved by itself. */
#define LT_DCP_RANK_METADATA "__[0-9]*.metadata"

/* nesting.c */

/* @text is an item's node of lt_file_nesting(3), or NULL for a tensor. */
struct lt_dcp_leaf {
	const struct lt_dcp_item *item;
	char *text;
};

/* Sets table->kept_nesting. */
int lt_dcp_nesting(struct lt_table *table, const struct lt_dcp_leaf *leaves, size_t count,
		   struct lt_error *err);

/* rank-files.c */

/*
 * Opens the files at @paths, each of which one rank has saved, as one checkpoint that is called
 * @label. Returns 1; 0 if the first has no chunks of a larger tensor; or an error.
 */
int lt_rank_files_open(struct lt_table *table, struct lt_opener opener, const char *label,
		       const struct lt_listing *paths, struct lt_error *err);

/* The DCP_SHARDING_INFO of a safetensors file, or NULL if it has none. */
struct json_t;
int lt_sharding_info_parse(struct json_t **out, const struct lt_table *table, struct lt_error *err);
/* Fills in where that puts the entry. */
int lt_sharding_info_corner(int64_t *corner, const struct json_t *info,
			    const struct lt_entry *entry, struct lt_error *err);

/* folder.c: these return 1 with the checkpoint, 0 if the folder has none, or an error. */

/* One with metadata. */
int lt_folder_open_dcp(struct lt_table *table, const struct lt_folder *f, struct lt_error *err);
/* A file for each rank, if those are all the files that are left. */
int lt_folder_open_ranks(struct lt_table *table, const struct lt_folder *f, struct lt_error *err);
/* The same, for the files that match a shell pattern. It leaves @err alone when it returns 0. */
int lt_pattern_open_ranks(struct lt_table *table, struct lt_opener opener, const char *pattern,
			  struct lt_error *err);

#endif
