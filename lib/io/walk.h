/* SPDX-License-Identifier: MIT */
/* Going over all that is under a folder. glibc's fts_open() crashes if memory has run out. */
#ifndef LT_STORE_WALK_H
#define LT_STORE_WALK_H

#include <lazytensor/base.h>
#include <sys/stat.h>

struct lt_found {
	const char *path;
	const char *within; /* the end of the path, after the folder that is walked */
	struct stat st; /* of what any link leads to */
	bool leaving; /* a folder comes before its content, and again after it */
	const struct lt_error *fault; /* why it cannot be followed or listed; or NULL */
	const struct lt_found *parent;
};

typedef int lt_walk_fn(void *arg, const struct lt_found *found, struct lt_error *err);

/*
 * Calls @fn for all under @path by name, but for saves' hidden folders, until one fails. A model's
 * folder in the Hugging Face cache stands for its snapshot.
 */
int lt_walk(const char *path, lt_walk_fn *fn, void *arg, struct lt_error *err);

#endif
