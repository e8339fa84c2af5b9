/* SPDX-License-Identifier: MIT */
/* Going over all that is under a local folder. glibc's fts_open() crashes if memory has run out. */
#ifndef LT_IO_WALK_H
#define LT_IO_WALK_H

#include <lazytensor/base.h>

struct lt_found {
	const char *path;
	const char *within; /* the end of the path, after the folder that is walked */
	/* Of what any link leads to. */
	bool is_file, is_folder;
	uint64_t size;
	int64_t modified; /* in seconds */

	bool leaving; /* a folder comes before its content, and again after it */
	const struct lt_error *fault; /* why it cannot be followed or listed; or NULL */
};

typedef int lt_walk_fn(void *arg, const struct lt_found *found, struct lt_error *err);

/* Calls @fn for all under @path by name, but for saves' hidden folders, until one fails. */
int lt_walk(const char *path, lt_walk_fn *fn, void *arg, struct lt_error *err);

#endif
