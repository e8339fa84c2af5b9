// SPDX-License-Identifier: MIT
/* Finding the tensors of a graph: its initialisers, its Constant nodes and its subgraphs. */
#include "format/onnx/onnx.h"

#include <fnmatch.h>

/* Protocol buffers stop at 100 levels of messages, and a subgraph takes three. */
#define DEPTH_MAX 32
/* The most I64 values that are taken for a shape, axes or pads, and not for weights. */
#define OPERAND_MAX 16

struct node {
	struct lt_str output; /* the first */
	bool is_constant, has_other_domain, has_value;
	struct lt_onnx_tensor value;
};

/* Whether the bytes of @field are @text, which is short. */
static bool field_is(struct lt_cursor *c, const struct lt_wire_field *field, const char *text)
{
	size_t len = strlen(text);
	char buf[16];

	if (field->end - field->start != len)
		return false;
	lt_cursor_read(c, buf, len);
	return !memcmp(buf, text, len);
}

/* The operators of ONNX, ONNX Runtime and TensorRT that take codes and scales. */
static const char *const quantised_operators[] = {
	"*[Qq]uantize*", "*Integer*", "Q[A-Z]*", "*NBits*", "*Bnb4*", "*FpQ4*",
};

static void read_operator(struct lt_onnx_parser *p, struct node *node,
			  const struct lt_wire_field *field)
{
	char name[64] = "";

	if (field->end - field->start < sizeof(name))
		lt_cursor_read(&p->wire.cursor, name, field->end - field->start);
	node->is_constant = !strcmp(name, "Constant");
	for (size_t i = 0; i < ARRAY_SIZE(quantised_operators); i++)
		p->table->quantised_graph |= !fnmatch(quantised_operators[i], name, 0);
}

/* The number of values in one occurrence of a repeated field. */
static uint64_t count_values(struct lt_wire *wire, const struct lt_wire_field *f, uint8_t stored)
{
	struct lt_cursor *c = &wire->cursor;
	uint64_t count = 0;

	if ((f->tag & 7) != LT_WIRE_BYTES)
		return 1;
	if (stored)
		return (f->end - f->start) / stored;
	for (lt_wire_charge(wire, f->end - f->start); !c->ret && c->at < f->end; count++)
		lt_wire_varint(c);
	if (c->at > f->end)
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: the list at byte %" PRIu64 " ends within a number",
			       f->tag_at);
	return count;
}

/* Takes value_float, value_floats or value_ints as the tensor that it stands for. */
static void add_numbers(struct lt_onnx_parser *p, struct node *node, const struct lt_wire_field *f,
			uint64_t type, uint64_t rank)
{
	struct lt_onnx_tensor *t = &node->value;
	bool floats = type == LT_ONNX_FLOAT;
	uint8_t stored = floats ? 4 : 0;

	node->has_value = true;
	t->type = type;
	t->rank = rank;
	t->shape[0] = (int64_t)((uint64_t)t->shape[0] + count_values(&p->wire, f, stored));
	lt_onnx_run_add(&t->data[floats ? LT_ONNX_FLOATS : LT_ONNX_INT64S], f, stored);
}

/* A Constant has one attribute, so its field tells as much as its name would. */
static void read_value(struct lt_onnx_parser *p, struct node *node, const struct lt_wire_field *f)
{
	switch (f->tag) {
	case LT_TAG(2, FIXED32):
		add_numbers(p, node, f, LT_ONNX_FLOAT, 0);
		break;
	case LT_TAG(7, FIXED32):
	case LT_TAG(7, BYTES):
		add_numbers(p, node, f, LT_ONNX_FLOAT, 1);
		break;
	case LT_TAG(8, VARINT):
	case LT_TAG(8, BYTES):
		add_numbers(p, node, f, LT_ONNX_INT64, 1);
		break;
	case LT_TAG(5, BYTES):
		node->has_value = true;
		lt_onnx_read_tensor(p, &node->value, f);
		break;
	case LT_TAG(22, BYTES):
		node->has_value = true;
		lt_onnx_read_sparse(p, &node->value, f);
		break;
	default:
		break;
	}
}

static void read_attribute(struct lt_onnx_parser *p, struct node *node,
			   const struct lt_wire_field *attribute, unsigned int depth)
{
	lt_wire_for_each(&p->wire, f, attribute) {
		if (f.tag == LT_TAG(6, BYTES) || f.tag == LT_TAG(11, BYTES))
			lt_onnx_read_graph(p, &f, depth + 1);
		else
			read_value(p, node, &f);
	}
}

/* Exporters write hundreds of constants that only steer the graph. */
static bool may_be_weights(const struct lt_onnx_tensor *t)
{
	if (t->type == LT_ONNX_STRING)
		return false;
	return t->sparse || t->type != LT_ONNX_INT64 || t->rank > 1 ||
	       (t->rank && t->shape[0] > OPERAND_MAX);
}

/* Fields can come in any order, so only the end of a node tells what it is. */
static void read_node(struct lt_onnx_parser *p, const struct lt_wire_field *message,
		      unsigned int depth)
{
	struct lt_cursor *c = &p->wire.cursor;
	struct node node = { 0 };

	lt_wire_for_each(&p->wire, f, message) {
		if (f.tag == LT_TAG(2, BYTES) && !node.output.data)
			node.output = lt_wire_text(&p->wire, p->table, &f);
		else if (f.tag == LT_TAG(4, BYTES))
			read_operator(p, &node, &f);
		else if (f.tag == LT_TAG(5, BYTES))
			read_attribute(p, &node, &f, depth);
		else if (f.tag == LT_TAG(7, BYTES))
			node.has_other_domain = f.end > f.start && !field_is(c, &f, "ai.onnx");
	}
	node.value.name = node.output;
	if (node.is_constant && !node.has_other_domain && node.has_value &&
	    may_be_weights(&node.value))
		lt_onnx_add_member(p, &node.value, depth);
}

static void read_initialiser(struct lt_onnx_parser *p, const struct lt_wire_field *message,
			     bool sparse, bool nested)
{
	struct lt_onnx_tensor tensor = { 0 };

	if (sparse)
		lt_onnx_read_sparse(p, &tensor, message);
	else
		lt_onnx_read_tensor(p, &tensor, message);
	lt_onnx_add_member(p, &tensor, nested);
}

void lt_onnx_read_graph(struct lt_onnx_parser *p, const struct lt_wire_field *graph,
			unsigned int depth)
{
	if (depth > DEPTH_MAX)
		lt_cursor_fail(&p->wire.cursor, -E2BIG,
			       "subgraphs are nested deeper than the limit of %d", DEPTH_MAX);
	lt_wire_for_each(&p->wire, f, graph) {
		if (f.tag == LT_TAG(1, BYTES))
			read_node(p, &f, depth);
		else if (f.tag == LT_TAG(5, BYTES) || f.tag == LT_TAG(15, BYTES))
			read_initialiser(p, &f, f.tag == LT_TAG(15, BYTES), depth);
	}
}

void lt_onnx_read_function(struct lt_onnx_parser *p, const struct lt_wire_field *function)
{
	lt_wire_for_each(&p->wire, f, function)
		if (f.tag == LT_TAG(7, BYTES))
			read_node(p, &f, 1);
}
