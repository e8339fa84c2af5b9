/* SPDX-License-Identifier: MIT */
/* Paths, and the names that go with a file's own. */
#ifndef LT_BASE_PATH_H
#define LT_BASE_PATH_H

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"

#define LT_SUMS_ENDING ".ltsum"
#define LT_PACKED_ENDING ".ltz"
#define LT_ZSTD_ENDING ".zst"
#define LT_INDEX_ENDING ".index.json"
#define LT_STAGE_ENDING ".ltsave"

/* A path that lasts to the end of the block. One too long is left so, for calls to refuse. */
#define LT_PATH(...) lt_path_format((char[PATH_MAX + 1]){ 0 }, __VA_ARGS__)
__attribute__((format(printf, 2, 3))) const char *lt_path_format(char *buf, const char *fmt, ...);

#define LT_SUMS_OF(path) LT_PATH("%s" LT_SUMS_ENDING, path)

/* What follows the last slash. */
const char *lt_path_name(const char *path);

/* The part before lt_path_name(), with its slash. */
static inline struct lt_str lt_path_folder(const char *path)
{
	return (struct lt_str){ path, (size_t)(lt_path_name(path) - path) };
}

/* Without ".ltz" or ".zst". */
struct lt_str lt_path_unpacked(const char *path);

/*
 * As fnmatch(), with "@(a|b)" and "?(a|b)". FNM_EXTMATCH allocates, and out of memory it finds no
 * match. The pattern has under 128 bytes.
 */
bool lt_path_matches(const char *pattern, const char *path, int flags);

/* "@folder/@name" from malloc(), or NULL. */
char *lt_path_join(struct lt_str folder, const char *name);

/* @name in the hidden folder where the next content of @path is made; see lazytensor-ltsum(5). */
#define LT_STAGED(path, name)                                                         \
	LT_PATH("%.*s.%s" LT_STAGE_ENDING "/%s", (int)lt_path_folder(path).len, path, \
		lt_path_name(path), name)

#endif
