/* SPDX-License-Identifier: MIT */
/* The .ltz container, which lazytensor-ltz(5) specifies. */
#ifndef LT_IO_LTZ_H
#define LT_IO_LTZ_H

#include "io/codec/planes.h"
#include "io/source.h"

#define LT_LTZ_MAGIC "\x89LTZ\r\n\x1a\n"
#define LT_LTZ_HEADER LT_LTZ_MAGIC "\1\0\0\0\0\0\0\0"
#define LT_LTZ_HEADER_SIZE 16
#define LT_LTZ_ENTRY_SIZE 20
#define LT_LTZ_TRAILER_SIZE 24

/* The file that @parent, which starts with the magic, is a packing of. */
int lt_ltz_open(struct lt_source **out, struct lt_source *parent, struct lt_error *err);
bool lt_source_is_ltz(const struct lt_source *source);

/* The index entry of a chunk of @size bytes that is stored as these @length. */
void lt_ltz_entry(char *entry, size_t size, const char *stored, size_t length,
		  struct lt_method method);
/* Puts the trailer after @count entries. */
void lt_ltz_trailer(char *index, uint64_t count);

#endif
