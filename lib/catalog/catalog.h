/* SPDX-License-Identifier: MIT */
/* From a path to a table. Messages name the file at fault. */
#ifndef LT_CATALOG_CATALOG_H
#define LT_CATALOG_CATALOG_H

#include <lazytensor/file.h>

#include "base/path.h"
#include "format/table.h"
#include "io/names.h"

/* What Hugging Face's libraries call a model's weights, which lie beside other pickles. */
#define LT_TORCH_WEIGHTS "@(*pytorch_model*|adapter_model).bin"

/* path.c */

/* A tensor file, a shard index or a folder. */
int lt_catalog_path(struct lt_table *table, struct lt_opener opener, const char *path,
		    struct lt_error *err);
/* As lt_catalog_path(), or a file with no header if there is a @raw layout. */
int lt_catalog_open(struct lt_table *table, struct lt_opener opener, const char *path,
		    const struct lt_layout *raw, uint64_t raw_offset, struct lt_error *err);

/* Parses @source as a tensor file. */
int lt_catalog_source(struct lt_table *table, struct lt_source *source, struct lt_error *err);
/* As lt_catalog_source(), if its stored bytes are exactly what the safetensors library reads. */
int lt_catalog_safetensors(struct lt_table *table, struct lt_source *source, struct lt_error *err);

/* For a file that has no header. */
int lt_catalog_raw(struct lt_table *table, struct lt_source *source, const struct lt_layout *raw,
		   uint64_t raw_offset, struct lt_error *err);

struct lt_extent;
/* Where the tensors of @table lie in @file, in order of offset. *@out is from malloc(). */
int lt_table_extents(struct lt_extent **out, size_t *count, const struct lt_table *table,
		     const struct lt_source *file, struct lt_error *err);

/* Whether a file that an index or a config names lies in its folder, or below. */
bool lt_name_stays_inside(const char *name);

/* folder.c */
int lt_catalog_folder(struct lt_table *table, struct lt_opener opener, const char *path,
		      struct lt_error *err);

/*
 * Returns 1 with the subfolder in use if @folder is a model's in the Hugging Face cache, 0 if it is
 * not, or an error. 80 bytes will do.
 */
int lt_catalog_snapshot(char *out, size_t size, struct lt_context *ctx, const char *folder,
			struct lt_error *err);

/* config.c */

/*
 * Parses JSON as Python writes it, with every number as a real. *@out is NULL if there is no such
 * file, or if its text lacks @needle: one that says nothing of interest need not be valid.
 */
struct json_t;
int lt_config_read(struct json_t **out, struct lt_opener opener, const char *path,
		   const char *needle, struct lt_error *err);

/* The name from malloc() that the config.json at @path gives its weights, or NULL if none. */
int lt_config_weights(char **out, struct lt_opener opener, const char *path, struct lt_error *err);

/* Adds the config.json of the model in @table, which is called @name, to its metadata. */
int lt_config_add(struct lt_table *table, struct lt_opener opener, const char *name,
		  struct lt_error *err);

/* pattern.c */

/*
 * Adds the paths that match a shell pattern, in which ** stands for folders at any depth. Part 2
 * comes before part 10. @found is to be destroyed even on failure.
 */
int lt_pattern_expand(struct lt_listing *found, struct lt_opener opener, const char *pattern,
		      struct lt_error *err);

/* glob.c */

/* Without ".ltz" or ".zst", and then without the usual ending of a tensor file. */
struct lt_str lt_path_stem(const char *path);
/* Whether @path has wildcards, and is no file's own name. */
bool lt_is_pattern(struct lt_opener opener, const char *path);
/* Such a path may just as well be the name of a file that is missing. */
#define LT_NO_MATCH "no such file, and no file matches it as a pattern"
/* Whether a match is to be opened: it is no checksum file, nor a packed form of another match. */
bool lt_match_counts(const struct lt_listing *found, const char *path);
/* Fails for two matches that have one stem. */
int lt_fail_two_formats(const char *first, const char *second, struct lt_error *err);
/* The tensor called @name in the file at @path; for NULL, its only tensor, or its tokens. */
int lt_file_choose(struct lt_tensor **out, const struct lt_file *file, const char *path,
		   const char *name, struct lt_error *err);

/* origin.c */

/* Of the file under @source as it was opened, and of the fingerprint @before, or 0. */
uint64_t lt_source_fingerprint(uint64_t before, struct lt_source *source);

/* A listing of those usual names that @folder has. None is an error. Messages name the folder. */
int lt_folder_guess(struct lt_listing *out, struct lt_opener opener, const char *folder,
		    struct lt_error *err);

#endif
