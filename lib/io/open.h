/* SPDX-License-Identifier: MIT */
/* From a path to a stack of sources: the file, its checksums, and its unpacking. */
#ifndef LT_IO_OPEN_H
#define LT_IO_OPEN_H

#include "io/source.h"

/* How often an open starts again because a save has replaced what it was reading. */
#define LT_OPEN_TRIES 16

struct lt_opener {
	struct lt_context *ctx;
	bool unchecked; /* ignore checksum files */
	bool headerless; /* the content could spell any short magic */
	bool optional; /* the file is seldom there, so -ENOENT may come with no message */
	bool in_folder; /* the file was chosen for its folder, and not asked for by name */
	bool pickles; /* see LT_FILE_PICKLES */
	struct lt_listings *listings; /* see io/names.h; with NULL, each question is a probe */
};

/* For looking again after a save has changed the folder, when its listing is out of date. */
static inline struct lt_opener lt_opener_fresh(struct lt_opener opener)
{
	opener.listings = NULL;
	return opener;
}

/* How @source was opened, for the files that go with it. */
struct lt_opener lt_opener_of(struct lt_source *source);

/*
 * Opens a file with its checksums, and unpacks it. Where nothing is at @path, opens a packed file
 * of that name. Messages name the file.
 */
int lt_source_open(struct lt_source **out, struct lt_opener opener, const char *path,
		   struct lt_error *err);
/* Opens the file at @path and no other, with its checksums, and leaves it packed if it is. */
int lt_source_open_stored(struct lt_source **out, struct lt_opener opener, const char *path,
			  struct lt_error *err);

/* For a file that was opened by its name, with checksum files ignored. */
bool lt_source_has_sums(struct lt_source *file);

/* Replaces *@source with its content if it is packed. Drops it on failure, and names the file. */
int lt_source_unpack(struct lt_source **source, bool headerless, struct lt_error *err);

/*
 * Whether a save that replaced @path was cut off before its checksums were in place. If so,
 * returns 1 with those that wait; an empty file stands for none. Otherwise 0, or an error.
 */
int lt_sums_pending(struct lt_source **out, struct lt_context *ctx, const char *path,
		    struct lt_error *err);

#endif
