// SPDX-License-Identifier: MIT
/* A checkpoint's containers and plain values as JSON. lt_file_nesting(3) has the form. */
#include <math.h>

#include "format/torch/torch.h"
#include "format/write.h"

/* Well within what a reader can recurse. */
#define DEPTH_MAX 100
/* The memo lets a short pickle list one container countless times. */
#define TEXT_MAX (48 * MiB)
/* Searching these writes nothing, so that limit does not bound it. A state dict has one. */
#define ATTRIBUTES_MAX 16
#define KEY_MAX 256

struct writer {
	FILE *out;
	unsigned int depth;
	const struct lt_table *table;
	const struct lt_torch_object *next, *end; /* the walk met them in the same order */
};

static void write_node(struct writer *w, struct lt_py *o);

static bool is_full(const struct writer *w)
{
	return ferror(w->out) || (uint64_t)ftell(w->out) > TEXT_MAX;
}

static void start_tagged(struct writer *w, const char *tag, struct lt_str text)
{
	fprintf(w->out, "{\"%s\":", tag);
	lt_json_write_string(w->out, lt_utf8_valid(text) ? text : lt_cstr("object"));
}

static void write_tagged(struct writer *w, const char *tag, struct lt_str text)
{
	start_tagged(w, tag, text);
	fputc('}', w->out);
}

static void write_value(struct writer *w, const struct lt_meta *value)
{
	char text[48];

	if (value->type == LT_META_ARRAY) {
		struct lt_meta item;

		fputc('[', w->out);
		for (uint64_t i = 0; lt_meta_item(value, i, &item) && !is_full(w); i++) {
			fputs(i ? "," : "", w->out);
			write_value(w, &item);
		}
		fputc(']', w->out);
		return;
	}
	if (value->type == LT_META_TEXT) {
		lt_json_write_string(w->out, value->text);
		return;
	}
	lt_meta_json(text, sizeof(text), value);
	if (value->type == LT_META_REAL && !isfinite(value->real))
		fprintf(w->out, "{\"float\":%s}", text);
	else
		fputs(text, w->out);
}

/* Protocol 2 gives bytes as text, with a character for each. */
static void write_bytes(struct writer *w, struct lt_str text, bool as_characters)
{
	fputs("{\"bytes\":\"", w->out);
	for (size_t at = 0; at < text.len;) {
		uint32_t rune = (uint8_t)text.data[at];

		at += as_characters ?
			      lt_max(lt_utf8_decode(text.data + at, text.len - at, &rune), 1) :
			      1;
		fprintf(w->out, "%02x", (uint8_t)rune);
	}
	fputs("\"}", w->out);
}

/* An object that is a key comes with what the tensors' names have for it. */
static void write_key(struct writer *w, struct lt_py *key, uint32_t position)
{
	const struct lt_torch_object *end = w->end;
	struct lt_meta unused;
	char name[KEY_MAX];
	ssize_t len;

	if (key->kind != LT_PY_OBJECT || lt_py_value(&unused, key) || lt_torch_is_container(key)) {
		w->end = w->next;
		write_node(w, key);
		w->end = end;
		return;
	}
	len = lt_py_key(name, sizeof(name), key);
	if (len < 0)
		len = snprintf(name, sizeof(name), "#%" PRIu32, position);
	start_tagged(w, "object", lt_py_class(key));
	if (len < KEY_MAX) {
		fputs(",\"name\":", w->out);
		lt_json_write_string(w->out, (struct lt_str){ name, (size_t)len });
	}
	fputc('}', w->out);
}

/* @list is NULL if the pickle gives an object no items. */
static void write_items(struct writer *w, const struct lt_py *list, bool pairs)
{
	fputc('[', w->out);
	for (uint32_t i = 0; list && i < list->count && !is_full(w); i++) {
		fputs(i ? "," : "", w->out);
		fputs(pairs && i % 2 == 0 ? "[" : "", w->out);
		if (pairs && i % 2 == 0)
			write_key(w, list->items[i], i / 2);
		else
			write_node(w, list->items[i]);
		fputs(pairs && i % 2 ? "]" : "", w->out);
	}
	fputc(']', w->out);
}

/* With the "_metadata" among its @attributes, where a module's state dict has its versions. */
static void write_container(struct writer *w, const char *tag, const struct lt_py *items,
			    const struct lt_py *attributes)
{
	uint64_t count = 0;

	if (attributes && attributes->kind == LT_PY_DICT)
		count = lt_min(attributes->count / 2, ATTRIBUTES_MAX);
	fprintf(w->out, "{\"%s\":", tag);
	write_items(w, items, !strcmp(tag, "dict") || !strcmp(tag, "counter"));
	for (uint64_t i = 0; i < 2 * count; i += 2) {
		if (!lt_str_is(lt_py_text(attributes->items[i], LT_PY_TEXT), "_metadata"))
			continue;
		fputs(",\"metadata\":", w->out);
		write_node(w, attributes->items[i + 1]);
		break;
	}
	fputc('}', w->out);
}

/* Starts a pair, unless the name is the object's own. */
static bool start_member(struct writer *w, const struct lt_torch_object *o, struct lt_str name,
			 size_t *count)
{
	if (name.len < o->name_len || is_full(w))
		return false;
	fputs((*count)++ ? ",[" : "[", w->out);
	lt_json_write_string(w->out,
			     (struct lt_str){ name.data + o->name_len, name.len - o->name_len });
	fputc(',', w->out);
	return true;
}

/* The tensors and values that the walk found in an object, by the rest of their names. */
static void write_members(struct writer *w, const struct lt_torch_object *o)
{
	size_t count = 0, meta_end = o->is_state_dict ? o->meta : o->meta_end;
	bool any = o->entry < o->entry_end;

	for (size_t i = o->meta; i < meta_end; i++)
		any |= w->table->meta[i].key.len >= o->name_len;
	if (!o->is_state_dict)
		start_tagged(w, "object", lt_py_class(o->object));
	if (!o->is_state_dict && !any) {
		fputc('}', w->out);
		return;
	}
	fputs(o->is_state_dict ? "{\"dict\":[" : ",\"members\":[", w->out);
	for (size_t i = o->entry; i < o->entry_end; i++)
		if (start_member(w, o, w->table->entries[i].name, &count))
			fputs("{\"tensor\":null}]", w->out);
	for (size_t i = o->meta; i < meta_end; i++) {
		if (!start_member(w, o, w->table->meta[i].key, &count))
			continue;
		write_value(w, &w->table->meta[i].value);
		fputc(']', w->out);
	}
	fputs("]}", w->out);
}

static bool is_dict(const struct lt_py *o)
{
	return o->items[LT_PY_ENTRIES] || lt_str_is(lt_py_maker(o), "collections.defaultdict") ||
	       (lt_str_is(lt_py_maker(o), "collections.OrderedDict") && !lt_py_arg(o, 0));
}

/* The tag of an object whose items are its first argument, or NULL. */
static const char *tag_of(const struct lt_py *o)
{
	struct lt_py *first = lt_py_arg(o, 0);
	struct lt_str maker = lt_py_maker(o);

	if (lt_str_is(maker, "collections.Counter") && lt_py_is(first, LT_PY_DICT))
		return "counter";
	if (lt_str_is(maker, "torch.Size") && lt_py_is(first, LT_PY_TUPLE))
		return "tuple";
	return lt_py_is_builtin(maker, "set") && lt_py_is(first, LT_PY_LIST) ? "set" : NULL;
}

static bool is_bytes(const struct lt_py *o)
{
	struct lt_py *first = lt_py_arg(o, 0);

	return first ? lt_str_is(lt_py_maker(o), "_codecs.encode") && first->kind == LT_PY_TEXT :
		       lt_py_is_builtin(lt_py_maker(o), "bytes");
}

bool lt_torch_is_container(const struct lt_py *o)
{
	return is_dict(o) || tag_of(o) || is_bytes(o);
}

static void write_object(struct writer *w, struct lt_py *o)
{
	if (is_dict(o))
		write_container(w, "dict", o->items[LT_PY_ENTRIES], o->items[LT_PY_STATE]);
	else if (tag_of(o))
		write_container(w, tag_of(o), lt_py_arg(o, 0), NULL);
	else if (is_bytes(o))
		write_bytes(w, lt_py_text(lt_py_arg(o, 0), LT_PY_TEXT), true);
	else
		write_tagged(w, "object",
			     lt_py_is_array(o) ? lt_cstr("numpy array") : lt_py_class(o));
}

static void write_nested(struct writer *w, struct lt_py *o)
{
	if (o->kind == LT_PY_LIST)
		write_items(w, o, false);
	else if (o->kind == LT_PY_TUPLE)
		write_container(w, "tuple", o, NULL);
	else if (o->kind == LT_PY_SET)
		write_container(w, "set", o, NULL);
	else if (o->kind == LT_PY_DICT)
		write_container(w, "dict", o, NULL);
	else if (o->kind == LT_PY_OBJECT)
		write_object(w, o);
	else
		write_tagged(w, "object", lt_cstr("value that is too large"));
}

static void write_node(struct writer *w, struct lt_py *o)
{
	struct lt_meta value;

	if (lt_py_value(&value, o)) {
		write_value(w, &value);
	} else if (w->next != w->end && w->next->object == o && !o->walking) {
		write_members(w, w->next++);
	} else if (o->listed && lt_py_is_array(o)) {
		fputs("{\"tensor\":null,\"numpy\":true}", w->out);
	} else if (lt_torch_is_storage(o) || lt_torch_makes_tensor(lt_py_maker(o))) {
		fputs("{\"tensor\":null}", w->out);
	} else if (o->kind == LT_PY_BYTES) {
		write_bytes(w, o->text, false);
	} else if (o->kind == LT_PY_GLOBAL) {
		write_tagged(w, "global", o->text);
	} else if (o->walking || w->depth == DEPTH_MAX) {
		write_tagged(w, "object", lt_cstr("container that is nested too deep"));
	} else {
		o->walking = true;
		w->depth++;
		write_nested(w, o);
		w->depth--;
		o->walking = false;
	}
}

int lt_torch_nesting(char **out, struct lt_py *root, const struct lt_table *table,
		     const struct lt_torch_object *objects, size_t count, struct lt_error *err)
{
	struct lt_text text = { 0 };
	int ret = lt_text_open(&text, err);

	if (!ret)
		write_node(&(struct writer){ text.stream, 0, table, objects,
					     count ? objects + count : objects },
			   root);
	ret = lt_text_close(&text, ret, err);
	*out = text.data;
	if (!ret && text.len > TEXT_MAX)
		return lt_fail(err, -E2BIG,
			       "the pickle unfolds to values that are over the limit of %" PRIu64
			       " bytes",
			       TEXT_MAX);
	return ret;
}
