/* SPDX-License-Identifier: MIT */
/* Files that are so many that each is opened only when it is needed, read, and closed again. */
#ifndef LT_CATALOG_SAMPLE_FILES_H
#define LT_CATALOG_SAMPLE_FILES_H

#include "catalog/call.h"

/* Up to this size, opening a file in the usual way costs more than reading all of it. */
#define LT_SMALL_FILE (512 * KiB)

/* Immutable once made. */
struct lt_path_list {
	lt_refs refs;
	struct lt_listing names;
	bool *follows; /* for each: a pattern, and not the caller, put it after the one before */
	char *folder; /* that relative names start from; NULL if there are none */
};

/* Expands the patterns among @paths, as lt_tensors_open() does, and opens no file. */
int lt_path_list_new(struct lt_path_list **out, const char *const *paths, size_t count,
		     struct lt_context *ctx, struct lt_error *err);
void lt_path_list_unref(struct lt_path_list *list);

/*
 * Opens file @index with LT_FILE_* @flags, under this thread's cancel token. A small one is read
 * into @buffer, of LT_SMALL_FILE bytes, which must last as long as the file and its tensors. Safe
 * from any thread.
 */
int lt_path_list_open(struct lt_file **out, const struct lt_path_list *list, size_t index,
		      uint64_t flags, char *buffer, struct lt_context *ctx, struct lt_error *err);

/* Whether a read of file @index waits for a server. */
static inline bool lt_path_list_is_remote(const struct lt_path_list *list, size_t index)
{
	return lt_scheme_of(list->names.entries[index].name)->depth;
}

#endif
