// SPDX-License-Identifier: MIT
/* Reading a TensorProto: its name, type and shape, and where its data lies. */
#include "format/onnx/onnx.h"

void lt_onnx_run_add(struct lt_onnx_run *run, const struct lt_wire_field *field, uint8_t stored)
{
	bool packed = (field->tag & 7) == LT_WIRE_BYTES;

	if (packed && field->start == field->end)
		return;
	if (!run->fields++)
		run->units = (struct lt_onnx_units){ .start = packed ? field->start : field->tag_at,
						     .stored = stored,
						     .tag = packed ? 0 : (uint8_t)field->tag };
	else if (packed || !run->units.tag || field->tag_at != run->units.end)
		run->scattered = true;
	if (!packed && field->start != field->tag_at + 1)
		run->scattered = true;
	run->units.end = field->end;
}

void lt_onnx_read_pair(struct lt_onnx_parser *p, struct lt_str *key, struct lt_str *value,
		       const struct lt_wire_field *message)
{
	*key = *value = lt_cstr("");
	lt_wire_for_each(&p->wire, f, message) {
		if (f.tag == LT_TAG(1, BYTES))
			*key = lt_wire_text(&p->wire, p->table, &f);
		else if (f.tag == LT_TAG(2, BYTES))
			*value = lt_wire_text(&p->wire, p->table, &f);
	}
}

static void read_external(struct lt_onnx_parser *p, struct lt_onnx_tensor *t,
			  const struct lt_wire_field *message)
{
	struct lt_str key, value;

	lt_onnx_read_pair(p, &key, &value, message);
	if (lt_str_is(key, "location"))
		t->location = value;
	else if (lt_str_is(key, "offset"))
		t->offset = value;
	else if (lt_str_is(key, "length"))
		t->length = value;
}

static void add_dimension(struct lt_onnx_tensor *t, uint64_t size)
{
	if (t->rank < LT_ONNX_RANK_MAX)
		t->shape[t->rank] = (int64_t)size;
	t->rank++;
}

static void read_packed_shape(struct lt_cursor *c, struct lt_onnx_tensor *t,
			      const struct lt_wire_field *field)
{
	while (!c->ret && c->at < field->end && t->rank <= LT_ONNX_RANK_MAX)
		add_dimension(t, lt_wire_varint(c));
	if (c->at > field->end)
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: the shape at byte %" PRIu64 " ends within a number",
			       field->tag_at);
}

static void read_data_field(struct lt_onnx_tensor *t, const struct lt_wire_field *f)
{
	switch (f->tag) {
	case LT_TAG(4, BYTES):
	case LT_TAG(4, FIXED32):
		lt_onnx_run_add(&t->data[LT_ONNX_FLOATS], f, 4);
		break;
	case LT_TAG(5, BYTES):
	case LT_TAG(5, VARINT):
		lt_onnx_run_add(&t->data[LT_ONNX_INT32S], f, 0);
		break;
	case LT_TAG(7, BYTES):
	case LT_TAG(7, VARINT):
		lt_onnx_run_add(&t->data[LT_ONNX_INT64S], f, 0);
		break;
	case LT_TAG(10, BYTES):
	case LT_TAG(10, FIXED64):
		lt_onnx_run_add(&t->data[LT_ONNX_DOUBLES], f, 8);
		break;
	case LT_TAG(11, BYTES):
	case LT_TAG(11, VARINT):
		lt_onnx_run_add(&t->data[LT_ONNX_UINT64S], f, 0);
		break;
	case LT_TAG(9, BYTES):
		t->data[LT_ONNX_RAW] =
			(struct lt_onnx_run){ { f->start, f->end, .stored = 1 }, .fields = 1 };
		break;
	default:
		break;
	}
}

void lt_onnx_read_tensor(struct lt_onnx_parser *p, struct lt_onnx_tensor *t,
			 const struct lt_wire_field *message)
{
	lt_wire_for_each(&p->wire, f, message) {
		switch (f.tag) {
		case LT_TAG(1, VARINT):
			add_dimension(t, f.number);
			break;
		case LT_TAG(1, BYTES):
			read_packed_shape(&p->wire.cursor, t, &f);
			break;
		case LT_TAG(2, VARINT):
			t->type = f.number;
			break;
		case LT_TAG(3, BYTES):
			t->segment = true;
			break;
		case LT_TAG(8, BYTES):
			t->name = lt_wire_text(&p->wire, p->table, &f);
			break;
		case LT_TAG(13, BYTES):
			read_external(p, t, &f);
			break;
		case LT_TAG(14, VARINT):
			t->external = f.number == 1;
			break;
		default:
			read_data_field(t, &f);
		}
	}
}

/* A SparseTensorProto has its name in the tensor of its values. */
void lt_onnx_read_sparse(struct lt_onnx_parser *p, struct lt_onnx_tensor *t,
			 const struct lt_wire_field *message)
{
	t->sparse = true;
	lt_wire_for_each(&p->wire, f, message)
		if (f.tag == LT_TAG(1, BYTES))
			lt_onnx_read_tensor(p, t, &f);
}
