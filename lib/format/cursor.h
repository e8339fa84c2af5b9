/* SPDX-License-Identifier: MIT */
/*
 * Reading a header of unknown length, from front to back. The first failure sticks, and later reads
 * give zeros, so a parser need only look where it would act on what it has read.
 */
#ifndef LT_FORMAT_CURSOR_H
#define LT_FORMAT_CURSOR_H

#include "base/error.h"
#include "format/table.h"

#define LT_CURSOR_WINDOW (64 * KiB)

struct lt_cursor {
	struct lt_reader reader;
	const char *what; /* for messages, such as "the GGUF header" */
	uint64_t at, end; /* in the source */
	uint64_t start, limit; /* no more than @limit bytes from @start are read */
	uint64_t filled; /* up to here, from @at, the window has the bytes */
	uint64_t step; /* the most that is read at once: the window, or a divisor of it */
	bool big_endian;
	int ret;
	struct lt_error *err;
	char *window;
};

/* Always close it. */
void lt_cursor_open(struct lt_cursor *cursor, struct lt_source *source, uint64_t start,
		    uint64_t end, const char *what, uint64_t limit, struct lt_error *err);
/* Returns cursor->ret. */
int lt_cursor_close(struct lt_cursor *cursor);

/* Evaluates to the cursor's first failure. */
#define lt_cursor_fail(cursor, code, ...) \
	((cursor)->ret ? (cursor)->ret :  \
			 ((cursor)->ret = lt_fail((cursor)->err, code, __VA_ARGS__)))

/* Whether @count things of at least @size bytes can follow. If not, the cursor fails. */
bool lt_cursor_has(struct lt_cursor *cursor, uint64_t count, uint64_t size);

/* As lt_cursor_has(), for a count that will size an allocation: see lt_header_admit(). */
bool lt_cursor_admit(struct lt_cursor *cursor, uint64_t count, uint64_t size);

void lt_cursor_read(struct lt_cursor *cursor, void *out, size_t len);
void lt_cursor_skip(struct lt_cursor *cursor, uint64_t len);
/* An unsigned number of 1 to 8 bytes. */
uint64_t lt_cursor_number(struct lt_cursor *cursor, unsigned int size);

/* As lt_table_alloc(), but a failure is the cursor's. */
void *lt_cursor_alloc(struct lt_cursor *cursor, struct lt_table *table, size_t size);
/* Into the table's memory, with a NUL after it. Empty on failure. */
struct lt_str lt_cursor_text(struct lt_cursor *cursor, struct lt_table *table, uint64_t len);

#endif
