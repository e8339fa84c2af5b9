/* SPDX-License-Identifier: MIT */
/*
 * Reading a header of unknown length, from front to back. The first failure sticks, and later reads
 * give zeros, so a parser need only look where it would act on what it has read.
 */
#ifndef LT_FORMAT_TAPE_H
#define LT_FORMAT_TAPE_H

#include "base/error.h"
#include "format/table.h"

#define LT_TAPE_WINDOW (64 * KiB)

struct lt_tape {
	struct lt_reader reader;
	const char *what; /* for messages, such as "the GGUF header" */
	uint64_t at, end; /* in the source */
	uint64_t start, limit; /* no more than @limit bytes from @start are read */
	uint64_t filled; /* up to here, from @at, the window has the bytes */
	bool big_endian;
	int ret;
	struct lt_error *err;
	char *window;
};

/* Always close it. */
void lt_tape_open(struct lt_tape *tape, struct lt_source *source, uint64_t start, uint64_t end,
		  const char *what, uint64_t limit, struct lt_error *err);
/* Returns tape->ret. */
int lt_tape_close(struct lt_tape *tape);

/* Evaluates to the tape's first failure. */
#define lt_tape_fail(tape, code, ...) \
	((tape)->ret ? (tape)->ret : ((tape)->ret = lt_fail((tape)->err, code, __VA_ARGS__)))

/* Whether @count things of at least @size bytes can follow. If not, the tape fails. */
bool lt_tape_has(struct lt_tape *tape, uint64_t count, uint64_t size);

/* Likewise if memory is to be sized by them, which takes bytes that are no hole and no bomb. */
bool lt_tape_backs(struct lt_tape *tape, uint64_t count, uint64_t size);

void lt_tape_read(struct lt_tape *tape, void *out, size_t len);
void lt_tape_skip(struct lt_tape *tape, uint64_t len);
/* An unsigned number of 1 to 8 bytes. */
uint64_t lt_tape_number(struct lt_tape *tape, unsigned int size);

/* As lt_table_alloc(), but a failure is the tape's. */
void *lt_tape_alloc(struct lt_tape *tape, struct lt_table *table, size_t size);
/* Into the table's memory, with a NUL after it. Empty on failure. */
struct lt_str lt_tape_text(struct lt_tape *tape, struct lt_table *table, uint64_t len);

#endif
