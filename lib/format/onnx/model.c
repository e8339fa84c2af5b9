// SPDX-License-Identifier: MIT
/* An ONNX model: its metadata, and the table of its members. lazytensor-onnx(7) has the rules. */
#include <stdlib.h>

#include "format/format.h"
#include "format/onnx/onnx.h"

/* Of a key in memory. */
#define META_COST 64
#define OPSET_PREFIX "onnx.opset."

/* The fields of a ModelProto that are metadata as they stand. */
static const struct {
	uint64_t tag;
	const char *key;
} plain_fields[] = {
	{ LT_TAG(1, VARINT), "onnx.ir_version" },      { LT_TAG(2, BYTES), "onnx.producer_name" },
	{ LT_TAG(3, BYTES), "onnx.producer_version" }, { LT_TAG(4, BYTES), "onnx.domain" },
	{ LT_TAG(5, VARINT), "onnx.model_version" },   { LT_TAG(6, BYTES), "onnx.doc_string" },
};

static void add_meta(struct lt_onnx_parser *p, struct lt_str key, struct lt_meta value)
{
	struct lt_cursor *c = &p->wire.cursor;

	if (lt_wire_charge(&p->wire, META_COST))
		c->ret = lt_table_add_meta(p->table, key, value, c->err);
}

static struct lt_meta integer(uint64_t number)
{
	return (struct lt_meta){ LT_META_INTEGER, LT_I64, .integer = (int64_t)number };
}

static void read_plain_field(struct lt_onnx_parser *p, const struct lt_wire_field *f)
{
	for (size_t i = 0; i < ARRAY_SIZE(plain_fields); i++) {
		if (f->tag != plain_fields[i].tag)
			continue;
		if ((f->tag & 7) == LT_WIRE_VARINT)
			add_meta(p, lt_cstr(plain_fields[i].key), integer(f->number));
		else if (f->end > f->start)
			add_meta(p, lt_cstr(plain_fields[i].key),
				 lt_meta_text(lt_wire_text(&p->wire, p->table, f)));
	}
}

static void read_opset(struct lt_onnx_parser *p, const struct lt_wire_field *message)
{
	struct lt_str domain = lt_cstr("ai.onnx");
	uint64_t version = 0;
	char *key;

	lt_wire_for_each(&p->wire, f, message) {
		if (f.tag == LT_TAG(1, BYTES) && f.end > f.start)
			domain = lt_wire_text(&p->wire, p->table, &f);
		else if (f.tag == LT_TAG(2, VARINT))
			version = f.number;
	}
	key = lt_cursor_alloc(&p->wire.cursor, p->table, sizeof(OPSET_PREFIX) + domain.len);
	if (!key)
		return;
	memcpy(stpcpy(key, OPSET_PREFIX), domain.data, domain.len + 1);
	add_meta(p, (struct lt_str){ key, strlen(OPSET_PREFIX) + domain.len }, integer(version));
}

static void read_model(struct lt_onnx_parser *p)
{
	const struct lt_wire_field file = { .end = p->wire.cursor.end };
	struct lt_str key, value;
	bool has_graph = false;

	lt_wire_for_each(&p->wire, f, &file) {
		switch (f.tag) {
		case LT_TAG(7, BYTES):
			has_graph = true;
			lt_onnx_read_graph(p, &f, 0);
			break;
		case LT_TAG(8, BYTES):
			read_opset(p, &f);
			break;
		case LT_TAG(14, BYTES):
			lt_onnx_read_pair(p, &key, &value, &f);
			add_meta(p, key, lt_meta_text(value));
			break;
		case LT_TAG(25, BYTES):
			lt_onnx_read_function(p, &f);
			break;
		default:
			read_plain_field(p, &f);
		}
	}
	if (!has_graph)
		lt_cursor_fail(
			&p->wire.cursor, -EBADMSG,
			"it starts as an ONNX model does, but has no graph: it is truncated, or another kind of protocol buffer");
}

struct name_key {
	const struct lt_onnx_member *members;
	struct lt_str name;
};

static bool has_name(const void *opaque, size_t position)
{
	const struct name_key *key = opaque;

	return lt_str_equal(key->members[position].entry.name, key->name);
}

static int add_suffix(struct lt_table *table, struct lt_str *name, uint32_t number)
{
	size_t room = sizeof("#4294967295");
	char *text = lt_table_alloc(table, name->len + room);

	if (!text)
		return -ENOMEM;
	name->len +=
		(size_t)snprintf(mempcpy(text, name->data, name->len), room, "#%" PRIu32, number);
	name->data = text;
	return 0;
}

/* Each subgraph is a scope of its own, so names can recur. The main graph keeps its own. */
static int number_repeats(struct lt_onnx_parser *p, struct lt_error *err)
{
	uint32_t *repeats = calloc(p->count + 1, sizeof(*repeats));
	struct lt_index names = { 0 };
	int ret = repeats ? lt_index_init(&names, p->count) : -ENOMEM;

	for (int nested = 0; nested < 2; nested++) {
		for (uint32_t i = 0; !ret && i < p->count; i++) {
			struct name_key key = { p->members, p->members[i].entry.name };
			struct lt_bucket *first;
			uint32_t hash;

			if (p->members[i].nested != nested)
				continue;
			hash = lt_hash(key.name.data, key.name.len);
			first = lt_index_find(&names, hash, has_name, &key);
			if (!first->number)
				*first = (struct lt_bucket){ hash, i + 1 };
			else if (nested)
				ret = add_suffix(p->table, &p->members[i].entry.name,
						 ++repeats[first->number - 1] + 1);
		}
	}
	lt_index_destroy(&names);
	free(repeats);
	return ret ? lt_fail_nomem(err) : 0;
}

static int add_entry(struct lt_table *table, const struct lt_onnx_member *m, const char *file,
		     struct lt_error *err)
{
	struct lt_entry *entry = &table->entries[table->count++];
	struct lt_error why;

	*entry = m->entry;
	if (m->fault) {
		lt_error_set(&why, m->fault->code, "%s", m->fault->message);
	} else if (m->external) {
		m->external->entry = *entry;
		m->external->next = table->externals;
		table->externals = m->external;
		lt_error_set(&why, -ENOTSUP,
			     "its data is in another file, so open the model by its path");
	} else {
		return 0;
	}
	return lt_table_mark_unreadable(table, entry, file, &why, err);
}

static int fill_table(struct lt_onnx_parser *p, const char *file, struct lt_error *err)
{
	static const struct lt_error ambiguous = { -EBADMSG, "several tensors have that name" };
	struct lt_table *table = p->table;
	int ret = number_repeats(p, err);

	if (!ret)
		ret = lt_table_reserve(table, p->count, err);
	for (size_t i = 0; !ret && i < p->count; i++)
		ret = add_entry(table, &p->members[i], file, err);
	if (!ret)
		ret = lt_table_seal(table, LT_DUPLICATES_MARK, err);
	for (size_t i = 0; !ret && i < table->count; i++)
		if (table->entries[i].ambiguous)
			ret = lt_table_mark_unreadable(table, &table->entries[i], file, &ambiguous,
						       err);
	return ret;
}

/* There is no magic. Writers start with a small ir_version, and another field of the model. */
static bool onnx_recognise(struct lt_str head)
{
	return head.len >= 4 && head.data[0] == LT_TAG(1, VARINT) && head.data[1] > 0 &&
	       head.data[1] < 32 && head.data[2] &&
	       strchr("\x12\x1a\x22\x28\x32\x3a\x42", head.data[2]);
}

static int onnx_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct lt_onnx_parser p = { .table = table, .storage = lt_table_storage(table, source) };
	int ret;

	if (!p.storage)
		return lt_fail_nomem(err);
	lt_wire_open(&p.wire, source, err);
	read_model(&p);
	ret = lt_cursor_close(&p.wire.cursor);
	if (!ret)
		ret = fill_table(&p, source->name, err);
	free(p.members);
	return ret;
}

const struct lt_format lt_format_onnx = { "onnx", onnx_recognise, onnx_parse };
