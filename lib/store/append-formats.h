/* SPDX-License-Identifier: MIT */
/* The formats that rows can be added to. Messages leave naming the file to the caller. */
#ifndef LT_STORE_APPEND_FORMATS_H
#define LT_STORE_APPEND_FORMATS_H

#include "catalog/catalog.h"

struct lt_append_format {
	const char *name; /* as lt_file_format() has it */
	const char *ending;
	uint64_t max_rows;
	/* Its readers take no bytes after the rows, so only its checksums can record a commit. */
	bool ends_with_rows;
	bool has_index; /* Megatron's */
	/* Whether it can hold an array like @t. */
	int (*check)(const struct lt_tensor *t, struct lt_error *err);
	/*
	 * Writes the header of a new file if @size is 0. Otherwise that is the header's size, and
	 * this writes as much of its start as a commit replaces. NULL if there is no header.
	 */
	void (*header)(FILE *out, const struct lt_tensor *t, size_t size);
};

/* For the format called @name, which may be NULL. *@out is NULL if only the file can tell. */
int lt_append_format_named(const struct lt_append_format **out, const char *name, const char *path,
			   struct lt_error *err);

/*
 * Settles *@format for a .bin file, by what is at @path and beside it. Returns 1 if there are rows
 * to go on from, 0 if the file is to be made anew, or an error if that would lose something.
 */
int lt_append_format_of_bin(const struct lt_append_format **format, struct lt_opener opener,
			    const char *path, bool replace, struct lt_error *err);

/* The .idx that goes with a .bin. It lasts to the end of the block. */
#define LT_IDX_OF(path) LT_PATH("%.*sidx", (int)strlen(path) - 3, path)

#endif
