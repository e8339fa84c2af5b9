/* SPDX-License-Identifier: MIT */
/* A file's metadata. What a value points to lives as long as the file. */
#ifndef LAZYTENSOR_META_H
#define LAZYTENSOR_META_H

#include <lazytensor/dtype.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_file;

enum lt_meta_type {
	LT_META_NULL,
	LT_META_BOOL,
	LT_META_INTEGER,
	LT_META_REAL,
	LT_META_TEXT,
	LT_META_ARRAY,
};

struct lt_meta_array {
	size_t count;
	const void *items; /* numbers, if the array has a dtype; otherwise each a struct lt_meta */
};

struct lt_meta {
	enum lt_meta_type type;
	enum lt_dtype dtype; /* that a number, or each in an array of them, was stored as */
	union {
		int64_t integer; /* or a bool's 0 or 1; for LT_U64, convert it to uint64_t */
		double real;
		struct lt_str text; /* with a NUL after it; UTF-8, but for GGUF's and ONNX's */
		struct lt_meta_array array;
	};
};

/** Get pair number @p index, in stored order. False past the last. */
bool lt_file_metadata(const struct lt_file *file, size_t index, struct lt_str *key,
		      struct lt_meta *value);
/** Get the value that has this key. @return 0 or -ENOENT. */
int lt_file_metadata_find(struct lt_meta *value, const struct lt_file *file, const char *key,
			  struct lt_error *err);

/** Get an array's item. False past the last, or if @p array is no array. */
bool lt_meta_item(const struct lt_meta *array, size_t index, struct lt_meta *item);

/** Write a value as JSON, in ASCII. Cuts it and returns its full length as snprintf(3) does. */
size_t lt_meta_json(char *buf, size_t size, const struct lt_meta *value);

#ifdef __cplusplus
}
#endif

#endif
