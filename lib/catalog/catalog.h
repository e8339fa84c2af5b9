/* SPDX-License-Identifier: MIT */
/* From a path to a table. Messages name the file at fault. */
#ifndef LT_CATALOG_CATALOG_H
#define LT_CATALOG_CATALOG_H

#include "format/table.h"

/* A tensor file, a shard index or a folder. */
int lt_catalog_path(struct lt_table *table, struct lt_context *ctx, const char *path,
		    struct lt_error *err);

/* Parses @source as a tensor file. */
int lt_catalog_source(struct lt_table *table, struct lt_source *source, struct lt_error *err);

int lt_catalog_folder(struct lt_table *table, struct lt_context *ctx, const char *path,
		      struct lt_error *err);

/* The shards that an index names. The source's name is its path. */
int lt_catalog_index(struct lt_table *table, struct lt_source *index, struct lt_error *err);

/* Shards with no index: @count files in @folder. */
int lt_catalog_shards(struct lt_table *table, struct lt_context *ctx, const char *folder,
		      const char *const *names, size_t count, struct lt_error *err);

/* "@prefix.idx", opened, if that is a Megatron index; otherwise NULL. */
struct lt_disk *lt_catalog_pair(struct lt_context *ctx, struct lt_str prefix);

/* "@folder/@name" from malloc(), or NULL. */
char *lt_path_join(struct lt_str folder, const char *name);

#endif
