// SPDX-License-Identifier: MIT
/* Walking the fields of protocol buffers without reading the values that are skipped. */
#include "format/onnx/wire.h"

#include "io/header.h"

/* Headers lie between the tensors' data, so a large read would be mostly data. */
#define READ_STEP (4 * KiB)

void lt_wire_open(struct lt_wire *wire, struct lt_source *source, struct lt_error *err)
{
	*wire = (struct lt_wire){ 0 };
	lt_cursor_open(&wire->cursor, source, 0, source->size, "the ONNX model", INT64_MAX, err);
	if (!lt_source_wants_order(source))
		wire->cursor.step = READ_STEP;
}

uint64_t lt_wire_varint_slow(struct lt_cursor *c)
{
	uint64_t value = 0, start = c->at;

	for (unsigned int i = 0; i < LT_VARINT_MAX; i++) {
		uint64_t byte = lt_cursor_number(c, 1);

		value |= (byte & 0x7f) << 7 * i;
		if (byte < 0x80)
			return c->ret ? 0 : value;
	}
	lt_cursor_fail(c, -EBADMSG, "corrupt: the number at byte %" PRIu64 " has no end", start);
	return 0;
}

bool lt_wire_charge(struct lt_wire *wire, uint64_t bytes)
{
	struct lt_cursor *c = &wire->cursor;

	if (c->ret)
		return false;
	wire->header_bytes += bytes;
	if (wire->header_bytes > LT_HEADER_MAX)
		lt_cursor_fail(c, -E2BIG,
			       "without its data, the ONNX model is over the limit of %" PRIu64
			       " MiB",
			       LT_HEADER_MAX / MiB);
	else
		c->ret = lt_header_charge(c->reader.source, bytes, c->what, c->err);
	return !c->ret;
}

/* Reads a varint, or the length of any other value. Returns the bytes of the value that are left.
 */
static uint64_t start_value(struct lt_cursor *c, struct lt_wire_field *field)
{
	uint64_t length;

	field->start = c->at;
	switch (field->tag >> 3 ? (int)(field->tag & 7) : -1) {
	case LT_WIRE_VARINT:
		field->number = lt_wire_varint(c);
		return 0;
	case LT_WIRE_FIXED32:
		return 4;
	case LT_WIRE_FIXED64:
		return 8;
	case LT_WIRE_BYTES:
		length = lt_wire_varint(c);
		field->start = c->at;
		return length;
	default:
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: no field of an ONNX model starts at byte %" PRIu64,
			       field->tag_at);
		return 0;
	}
}

bool lt_wire_next(struct lt_wire *wire, struct lt_wire_field *field, uint64_t end)
{
	struct lt_cursor *c = &wire->cursor;
	uint64_t left;

	if (c->ret || field->end >= end)
		return false;
	/* Reading ahead grows with the distance from the start, and would fetch the data. */
	if (field->end - c->at > LT_CURSOR_WINDOW)
		c->start = field->end;
	field->tag_at = c->at = field->end;
	field->tag = lt_wire_varint(c);
	left = start_value(c, field);
	if (!lt_add_fits(&field->end, c->at, left))
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: the field at byte %" PRIu64 " has an impossible length",
			       field->tag_at);
	else if (field->end > end && end == c->end)
		lt_cursor_fail(c, -EBADMSG,
			       "truncated or corrupt: the ONNX model needs at least %" PRIu64
			       " bytes, and the file has %" PRIu64,
			       field->end, end);
	else if (field->end > end)
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: the field at byte %" PRIu64
			       " runs past the end of its message, at byte %" PRIu64,
			       field->tag_at, end);
	return lt_wire_charge(wire, c->at - field->tag_at);
}

struct lt_str lt_wire_text(struct lt_wire *wire, struct lt_table *table,
			   const struct lt_wire_field *field)
{
	uint64_t length = field->end - field->start;

	lt_wire_charge(wire, length);
	return lt_cursor_text(&wire->cursor, table, length);
}
