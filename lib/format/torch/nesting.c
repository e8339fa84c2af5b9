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

struct writer {
	FILE *out;
	unsigned int depth;
};

static void write_node(struct writer *w, struct lt_py *o);

static bool is_full(const struct writer *w)
{
	return ferror(w->out) || (uint64_t)ftell(w->out) > TEXT_MAX;
}

static void write_tagged(struct writer *w, const char *tag, struct lt_str text)
{
	fprintf(w->out, "{\"%s\":", tag);
	lt_json_write_string(w->out, lt_utf8_valid(text) ? text : lt_cstr("object"));
	fputc('}', w->out);
}

static void write_value(struct writer *w, const struct lt_meta *value)
{
	char text[48];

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

/* @list is NULL if the pickle gives an object no items. */
static void write_items(struct writer *w, const struct lt_py *list, bool pairs)
{
	fputc('[', w->out);
	for (uint32_t i = 0; list && i < list->count && !is_full(w); i++) {
		fputs(i ? "," : "", w->out);
		fputs(pairs && i % 2 == 0 ? "[" : "", w->out);
		write_node(w, list->items[i]);
		fputs(pairs && i % 2 ? "]" : "", w->out);
	}
	fputc(']', w->out);
}

/* With the "_metadata" among its @attributes, where a module's state dict has its versions. */
static void write_container(struct writer *w, const char *tag, const struct lt_py *items,
			    const struct lt_py *attributes)
{
	uint64_t count = lt_py_is(attributes, LT_PY_DICT) ?
				 lt_min(attributes->count / 2, ATTRIBUTES_MAX) :
				 0;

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

static bool is_builtin(struct lt_str maker, const char *name)
{
	return (lt_str_starts(maker, "builtins.") || lt_str_starts(maker, "__builtin__.")) &&
	       !strcmp(strchr(maker.data, '.') + 1, name);
}

static void write_object(struct writer *w, struct lt_py *o)
{
	struct lt_py *first = lt_py_arg(o, 0), *entries = o->items[LT_PY_ENTRIES];
	struct lt_str maker = lt_py_maker(o);
	bool empty_dict = lt_str_is(maker, "collections.defaultdict") ||
			  (lt_str_is(maker, "collections.OrderedDict") && !first);

	if (entries || empty_dict)
		write_container(w, "dict", entries, o->items[LT_PY_STATE]);
	else if (lt_str_is(maker, "collections.Counter") && lt_py_is(first, LT_PY_DICT))
		write_container(w, "counter", first, NULL);
	else if (lt_str_is(maker, "torch.Size") && lt_py_is(first, LT_PY_TUPLE))
		write_container(w, "tuple", first, NULL);
	else if (is_builtin(maker, "set") && lt_py_is(first, LT_PY_LIST))
		write_container(w, "set", first, NULL);
	else if (is_builtin(maker, "bytes") && !first)
		write_bytes(w, lt_cstr(""), false);
	else if (lt_str_is(maker, "_codecs.encode") && lt_py_is(first, LT_PY_TEXT))
		write_bytes(w, first->text, true);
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

int lt_torch_nesting(char **out, struct lt_py *root, struct lt_error *err)
{
	struct lt_text text = { 0 };
	int ret = lt_text_open(&text, err);

	if (!ret)
		write_node(&(struct writer){ .out = text.stream }, root);
	ret = lt_text_close(&text, ret, err);
	*out = text.data;
	if (!ret && text.len > TEXT_MAX)
		return lt_fail(err, -E2BIG,
			       "the pickle unfolds to values that are over the limit of %" PRIu64
			       " bytes",
			       TEXT_MAX);
	return ret;
}
