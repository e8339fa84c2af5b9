/* SPDX-License-Identifier: MIT */
/*
 * The wire format of protocol buffers. A message is a series of fields, each a tag and a value. The
 * tag has the field's number and its wire type, which is enough to skip a field that is unknown.
 */
#ifndef LT_FORMAT_ONNX_WIRE_H
#define LT_FORMAT_ONNX_WIRE_H

#include "format/cursor.h"

#define LT_VARINT_MAX 10

enum lt_wire_type { LT_WIRE_VARINT, LT_WIRE_FIXED64, LT_WIRE_BYTES, LT_WIRE_FIXED32 = 5 };

#define LT_TAG(number, type) ((number) << 3 | LT_WIRE_##type)

struct lt_wire {
	struct lt_cursor cursor;
	uint64_t header_bytes; /* of the fields so far, without what was skipped */
};

/* Start it as { .end = where the message starts }. */
struct lt_wire_field {
	uint64_t tag;
	uint64_t number; /* the value, if it is a varint */
	uint64_t tag_at, start, end; /* where the field starts, and the range of its value */
};

/* Close it by its cursor. */
void lt_wire_open(struct lt_wire *wire, struct lt_source *source, struct lt_error *err);

/*
 * Skips what is left of @field, and reads the next one of a message that stops at @end. False at
 * the end, or on failure. The cursor is then at the bytes of any value but a varint.
 */
bool lt_wire_next(struct lt_wire *wire, struct lt_wire_field *field, uint64_t end);

/* Goes through the fields of the message that is the value of @parent. */
#define lt_wire_for_each(wire, field, parent)                         \
	for (struct lt_wire_field field = { .end = (parent)->start }; \
	     lt_wire_next(wire, &(field), (parent)->end);)

/* Counts @bytes towards the limits on a header. False on failure. */
bool lt_wire_charge(struct lt_wire *wire, uint64_t bytes);

/* The bytes of @field, in the table's memory and with a NUL after them. Empty on failure. */
struct lt_str lt_wire_text(struct lt_wire *wire, struct lt_table *table,
			   const struct lt_wire_field *field);

uint64_t lt_wire_varint_slow(struct lt_cursor *cursor);

static inline uint64_t lt_wire_varint(struct lt_cursor *cursor)
{
	const uint8_t *bytes = (const uint8_t *)cursor->window + cursor->at % LT_CURSOR_WINDOW;
	uint64_t value = 0;

	if (cursor->ret || cursor->at + LT_VARINT_MAX > cursor->filled)
		return lt_wire_varint_slow(cursor);
	for (unsigned int i = 0; i < LT_VARINT_MAX; i++) {
		value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
		if (bytes[i] < 0x80) {
			cursor->at += i + 1;
			return value;
		}
	}
	return lt_wire_varint_slow(cursor);
}

#endif
