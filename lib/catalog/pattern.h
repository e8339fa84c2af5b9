/* SPDX-License-Identifier: MIT */
/* Shell patterns for paths, with ** for folders at any depth. */
#ifndef LT_CATALOG_PATTERN_H
#define LT_CATALOG_PATTERN_H

#include "io/open.h"

/* Start it zeroed. */
struct lt_paths {
	char **at;
	size_t count;
};

/* Part 2 comes before part 10. @found is to be destroyed even on failure. */
int lt_pattern_expand(struct lt_paths *found, struct lt_opener opener, const char *pattern,
		      struct lt_error *err);
bool lt_paths_have(const struct lt_paths *found, const char *path);
void lt_paths_destroy(struct lt_paths *paths);

#endif
