// SPDX-License-Identifier: MIT
/* Tables, vectors and numbers of a FlatBuffer. */
#include "format/arrow/flatbuffer.h"

#define VTABLE_HEADER 4

static bool in_bounds(struct lt_flatbuffer *b, uint64_t at, uint64_t size)
{
	b->corrupt |= !lt_within(at, size, b->size);
	return !b->corrupt;
}

static uint64_t number_at(struct lt_flatbuffer *b, uint64_t at, unsigned int size)
{
	char bytes[8] = { 0 };

	if (in_bounds(b, at, size))
		memcpy(bytes, b->data + at, size);
	return lt_le64(bytes);
}

/* An offset counts from where it is stored. */
static uint64_t follow(struct lt_flatbuffer *b, uint64_t at)
{
	return at + number_at(b, at, 4);
}

static struct lt_flat_table table_at(struct lt_flatbuffer *b, uint64_t at)
{
	uint64_t vtable = at - (uint64_t)(int32_t)number_at(b, at, 4);
	uint64_t size = number_at(b, vtable, 2);

	b->corrupt |= size < VTABLE_HEADER;
	if (!in_bounds(b, vtable, size))
		return (struct lt_flat_table){ .buffer = b };
	return (struct lt_flat_table){ b, at, vtable, (unsigned int)(size - VTABLE_HEADER) / 2 };
}

/* 0 if it is absent. */
static uint64_t field_at(struct lt_flat_table t, unsigned int field)
{
	uint64_t entry = t.vtable + VTABLE_HEADER + 2 * (uint64_t)field;
	uint64_t offset = field < t.fields ? number_at(t.buffer, entry, 2) : 0;

	return offset ? t.at + offset : 0;
}

struct lt_flat_table lt_flat_root(struct lt_flatbuffer *buffer)
{
	return table_at(buffer, follow(buffer, 0));
}

bool lt_flat_has(struct lt_flat_table table, unsigned int field)
{
	return field_at(table, field);
}

uint64_t lt_flat_number(struct lt_flat_table table, unsigned int field, unsigned int size)
{
	uint64_t at = field_at(table, field);

	return at ? number_at(table.buffer, at, size) : 0;
}

struct lt_flat_table lt_flat_table(struct lt_flat_table table, unsigned int field)
{
	uint64_t at = field_at(table, field);

	return at ? table_at(table.buffer, follow(table.buffer, at)) :
		    (struct lt_flat_table){ .buffer = table.buffer };
}

struct lt_flat_vector lt_flat_vector(struct lt_flat_table table, unsigned int field, size_t size)
{
	struct lt_flatbuffer *b = table.buffer;
	uint64_t at = field_at(table, field), start = at ? follow(b, at) : 0;
	uint64_t count = at ? number_at(b, start, 4) : 0;

	if (!count || !in_bounds(b, start + 4, count * size))
		return (struct lt_flat_vector){ b, "", 0 };
	return (struct lt_flat_vector){ b, b->data + start + 4, count };
}

struct lt_str lt_flat_string(struct lt_flat_table table, unsigned int field)
{
	struct lt_flat_vector bytes = lt_flat_vector(table, field, 1);

	return (struct lt_str){ bytes.data, bytes.count };
}

struct lt_flat_table lt_flat_element(struct lt_flat_vector vector, uint64_t index)
{
	struct lt_flatbuffer *b = vector.buffer;

	return table_at(b, follow(b, (uint64_t)(vector.data - b->data) + 4 * index));
}
