/* SPDX-License-Identifier: MIT */
/*
 * Reading a FlatBuffer that cannot be trusted. What lies out of bounds marks the buffer as corrupt,
 * and reads as if it were absent, so a parser need only look where it would act on what it has.
 */
#ifndef LT_FORMAT_FLATBUFFER_H
#define LT_FORMAT_FLATBUFFER_H

#include "base/text.h"
#include "base/util.h"

struct lt_flatbuffer {
	char *data;
	uint64_t size;
	bool corrupt;
};

/* An absent table has no fields. */
struct lt_flat_table {
	struct lt_flatbuffer *buffer;
	uint64_t at, vtable;
	unsigned int fields;
};

/* All its elements are in bounds. An absent vector is empty. */
struct lt_flat_vector {
	struct lt_flatbuffer *buffer;
	const char *data;
	uint64_t count;
};

struct lt_flat_table lt_flat_root(struct lt_flatbuffer *buffer);

/* Each takes a field's number in the schema. */
bool lt_flat_has(struct lt_flat_table table, unsigned int field);
/* An unsigned number of @size bytes. The default is 0. */
uint64_t lt_flat_number(struct lt_flat_table table, unsigned int field, unsigned int size);
struct lt_flat_table lt_flat_table(struct lt_flat_table table, unsigned int field);
/* Of elements of @size bytes, which is 4 for tables. */
struct lt_flat_vector lt_flat_vector(struct lt_flat_table table, unsigned int field, size_t size);
struct lt_str lt_flat_string(struct lt_flat_table table, unsigned int field);

/* One of a vector of tables. */
struct lt_flat_table lt_flat_element(struct lt_flat_vector vector, uint64_t index);

#endif
