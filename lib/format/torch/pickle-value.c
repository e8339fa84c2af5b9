// SPDX-License-Identifier: MIT
/* Plain values in a pickle. */
#include <math.h>
#include <stdio.h>

#include "format/numpy/npy.h"
#include "format/torch/pickle.h"

/* The memo can give one dict to millions of objects, each of which is searched. */
#define KEYS_SEARCHED 512
#define WRAPPERS_MAX 4
#define NODE_ATTRIBUTES_MAX 8
/* Of the tuples in a key, together. */
#define KEY_ITEMS_MAX 64

bool lt_py_made_by_numpy(const struct lt_py *o, const char *function)
{
	struct lt_str maker = lt_py_maker(o);

	return lt_str_starts(maker, "numpy.") && !strcmp(strrchr(maker.data, '.') + 1, function);
}

bool lt_py_is_array(const struct lt_py *o)
{
	return lt_py_made_by_numpy(o, "_reconstruct") || lt_py_made_by_numpy(o, "_frombuffer") ||
	       lt_py_made_by_numpy(o, "_mareconstruct");
}

bool lt_py_is_builtin(struct lt_str name, const char *builtin)
{
	return (lt_str_starts(name, "builtins.") || lt_str_starts(name, "__builtin__.")) &&
	       !strcmp(strchr(name.data, '.') + 1, builtin);
}

/* Protocol 2 has no bytes, so Python 3 writes a call that encodes a string as Latin-1. */
bool lt_py_bytes(void *out, size_t size, const struct lt_py *o)
{
	struct lt_str text = lt_py_text(o, lt_py_is(o, LT_PY_TEXT) ? LT_PY_TEXT : LT_PY_BYTES);
	bool encoded = lt_str_is(lt_py_maker(o), "_codecs.encode");
	size_t at = 0, done = 0;

	if (encoded)
		text = lt_py_text(lt_py_arg(o, 0), LT_PY_TEXT);
	while (at < text.len && done < size) {
		uint32_t rune = (uint8_t)text.data[at];

		at += encoded ? lt_utf8_decode(text.data + at, text.len - at, &rune) : 1;
		if (rune > UINT8_MAX)
			return false;
		((uint8_t *)out)[done++] = (uint8_t)rune;
	}
	return at == text.len && done == size;
}

/* dtype('f8'), with the byte order in its state. */
bool lt_py_numpy_type(struct lt_npy_type *out, const struct lt_py *dtype)
{
	struct lt_str code, order;
	char text[8];

	if (!lt_py_made_by_numpy(dtype, "dtype"))
		return false;
	code = lt_py_text(lt_py_arg(dtype, 0), LT_PY_TEXT);
	order = lt_py_text(lt_py_item(dtype->items[LT_PY_STATE], 1), LT_PY_TEXT);
	snprintf(text, sizeof(text), "%.1s%.4s", order.data, code.data);
	return !lt_npy_type_parse(out, lt_cstr(text), NULL) && out->dtype && out->dtype != LT_BYTES;
}

/* A metric is often one of these: scalar(dtype, bytes). */
static bool numpy_scalar(struct lt_meta *out, const struct lt_py *o)
{
	struct lt_npy_type type;
	uint64_t number;

	if (!lt_py_numpy_type(&type, lt_py_arg(o, 0)) || !lt_dtype_is_real(type.dtype) ||
	    !lt_py_bytes(&number, type.size, lt_py_arg(o, 1)))
		return false;
	lt_quirks_undo(&number, type.size, type.dtype, type.swapped ? LT_SWAPPED : 0);
	return lt_meta_item(&(struct lt_meta){ LT_META_ARRAY, type.dtype, .array = { 1, &number } },
			    0, out);
}

bool lt_py_value(struct lt_meta *out, const struct lt_py *o)
{
	switch (o->kind) {
	case LT_PY_NONE:
		*out = (struct lt_meta){ .type = LT_META_NULL };
		return true;
	case LT_PY_BOOL:
		*out = (struct lt_meta){ LT_META_BOOL, LT_BOOL, .integer = o->integer };
		return true;
	case LT_PY_INT:
	case LT_PY_UINT:
		*out = (struct lt_meta){ LT_META_INTEGER, o->kind == LT_PY_INT ? LT_I64 : LT_U64,
					 .integer = o->integer };
		return true;
	case LT_PY_FLOAT:
		*out = (struct lt_meta){ LT_META_REAL, LT_F64, .real = o->real };
		return true;
	case LT_PY_TEXT:
		*out = lt_meta_text(o->text);
		return true;
	default:
		return lt_py_made_by_numpy(o, "scalar") && numpy_scalar(out, o);
	}
}

struct lt_py *lt_py_entries(struct lt_py *o)
{
	return lt_py_is(o, LT_PY_DICT) ? o : lt_py_part(o, LT_PY_ENTRIES);
}

struct lt_py *lt_py_get(const struct lt_py *dict, const char *key)
{
	uint64_t count = lt_py_is(dict, LT_PY_DICT) ? lt_min(dict->count, 2 * KEYS_SEARCHED) : 0;
	struct lt_str wanted = lt_cstr(key);

	for (uint64_t i = 0; i < count; i += 2)
		if (lt_str_equal(lt_py_text(dict->items[i], LT_PY_TEXT), wanted))
			return dict->items[i + 1];
	return NULL;
}

/* NULL if it is no wrapper. */
static struct lt_py *unwrap_once(struct lt_py *o)
{
	struct lt_str maker = lt_py_maker(o);
	struct lt_py *inner;

	if (!lt_py_is(o, LT_PY_OBJECT))
		return NULL;
	/* The rest of an OmegaConf node is its type and a link to its parent. */
	if (lt_str_starts(lt_py_class(o), "omegaconf.") &&
	    !lt_py_item(o->items[LT_PY_STATE], 2 * NODE_ATTRIBUTES_MAX)) {
		inner = lt_py_attribute(o, "_content");
		return inner ? inner : lt_py_attribute(o, "_val");
	}
	if (o->items[LT_PY_STATE] || o->items[LT_PY_APPENDED] || o->items[LT_PY_ENTRIES])
		return NULL;
	/* Some versions of Python save an enum's member by its name. */
	if (lt_py_is_builtin(maker, "getattr") && lt_py_is(lt_py_arg(o, 0), LT_PY_GLOBAL))
		return lt_py_arg(o, 1);
	inner = o->items[LT_PY_ARGS]->count == 1 && maker.len ? lt_py_arg(o, 0) : NULL;
	/* What a function makes of a tensor must not pass for that tensor. */
	return inner && inner->kind < LT_PY_PERSISTENT ? inner : NULL;
}

struct lt_py *lt_py_unwrap(struct lt_py *o)
{
	struct lt_py *inner;

	for (int i = 0; i < WRAPPERS_MAX && (inner = unwrap_once(o)); i++)
		o = inner;
	return o;
}

struct key_writer {
	char *buf;
	size_t size, len;
	unsigned int items;
};

static void put(struct key_writer *k, struct lt_str text)
{
	if (k->len < k->size)
		memcpy(k->buf + k->len, text.data, lt_min(text.len, k->size - k->len));
	k->len += text.len;
}

static void put_value(struct key_writer *k, const struct lt_meta *value, const char *quote)
{
	char number[48];

	if (value->type == LT_META_TEXT) {
		put(k, lt_cstr(quote));
		put(k, value->text);
		put(k, lt_cstr(quote));
		return;
	}
	if (value->type == LT_META_REAL && !isfinite(value->real))
		snprintf(number, sizeof(number), "%f", isnan(value->real) ? NAN : value->real);
	else if (value->type == LT_META_NULL)
		strcpy(number, "None");
	else if (value->type == LT_META_BOOL)
		snprintf(number, sizeof(number), "%s", value->integer ? "True" : "False");
	else
		lt_meta_json(number, sizeof(number), value);
	put(k, lt_cstr(number));
}

static bool put_key(struct key_writer *k, struct lt_py *key, const char *quote)
{
	struct lt_meta value;

	key = lt_py_unwrap(key);
	/* Lightning has keyed its callbacks by their classes. */
	if (key->kind == LT_PY_GLOBAL && lt_utf8_valid(key->text)) {
		put(k, key->text);
		return true;
	}
	if (lt_py_value(&value, key)) {
		put_value(k, &value, quote);
		return true;
	}
	if (key->kind != LT_PY_TUPLE)
		return false;
	put(k, lt_cstr("("));
	for (uint32_t i = 0; i < key->count; i++) {
		put(k, lt_cstr(i ? ", " : ""));
		if (++k->items > KEY_ITEMS_MAX || !put_key(k, key->items[i], "'"))
			return false;
	}
	put(k, lt_cstr(key->count == 1 ? ",)" : ")"));
	return true;
}

ssize_t lt_py_key(char *buf, size_t size, struct lt_py *key)
{
	struct key_writer k = { .size = size };

	k.buf = buf;
	return put_key(&k, key, "") ? (ssize_t)k.len : -1;
}

struct lt_str lt_py_class(const struct lt_py *o)
{
	struct lt_str name = lt_py_maker(o);
	const struct lt_py *class = lt_py_part(o, LT_PY_CALLED);

	if (lt_str_ends(name, "._reconstructor"))
		class = lt_py_arg(o, 0);
	/* The older form names a module's class by an id: ('module', class, file, source). */
	if (lt_py_is(class, LT_PY_PERSISTENT))
		class = lt_py_item(class->items[0], 1);
	return lt_py_is(class, LT_PY_GLOBAL) ? class->text : lt_cstr("object");
}
