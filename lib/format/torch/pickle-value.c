// SPDX-License-Identifier: MIT
/* Plain values in a pickle. */
#include <math.h>
#include <stdio.h>

#include "format/numpy/npy.h"
#include "format/torch/pickle.h"

static bool made_by_numpy(const struct lt_py *o, const char *function)
{
	struct lt_str maker = lt_py_maker(o);

	return lt_str_starts(maker, "numpy.") && !strcmp(strrchr(maker.data, '.') + 1, function);
}

bool lt_py_is_array(const struct lt_py *o)
{
	return made_by_numpy(o, "_reconstruct") || made_by_numpy(o, "_frombuffer");
}

/* Protocol 2 has no bytes, so Python 3 writes a call that encodes a string as Latin-1. */
static bool get_bytes(uint8_t *out, size_t size, const struct lt_py *o)
{
	struct lt_str text = lt_py_text(o, lt_py_is(o, LT_PY_TEXT) ? LT_PY_TEXT : LT_PY_BYTES);
	bool encoded = lt_str_is(lt_py_maker(o), "_codecs.encode");
	size_t at = 0, done = 0;

	if (encoded)
		text = lt_py_text(lt_py_arg(o, 0), LT_PY_TEXT);
	while (at < text.len && done < size) {
		uint32_t rune = (uint8_t)text.data[at];

		at += encoded ? lt_utf8_decode(text.data + at, text.len - at, &rune) : 1;
		out[done++] = (uint8_t)rune;
	}
	return at == text.len && done == size;
}

/* A metric is often one of these: scalar(dtype('f8'), bytes), with the byte order as its state. */
static bool numpy_scalar(struct lt_meta *out, const struct lt_py *o)
{
	const struct lt_py *dtype = lt_py_arg(o, 0);
	struct lt_str code = lt_py_text(lt_py_arg(dtype, 0), LT_PY_TEXT);
	struct lt_str order = lt_py_text(lt_py_item(lt_py_item(dtype, LT_PY_STATE), 1), LT_PY_TEXT);
	struct lt_npy_type type;
	uint64_t number;
	char text[8];

	snprintf(text, sizeof(text), "%.1s%.4s", order.data, code.data);
	if (!made_by_numpy(dtype, "dtype") || lt_npy_type_parse(&type, lt_cstr(text), NULL) ||
	    !lt_dtype_is_real(type.dtype) ||
	    !get_bytes((uint8_t *)&number, type.size, lt_py_arg(o, 1)))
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
		return made_by_numpy(o, "scalar") && numpy_scalar(out, o);
	}
}

ssize_t lt_py_key(char *buf, size_t size, const struct lt_py *key)
{
	struct lt_meta value;

	/* Lightning has keyed its callbacks by their classes. */
	if (key->kind == LT_PY_GLOBAL && lt_utf8_valid(key->text))
		value = lt_meta_text(key->text);
	else if (!lt_py_value(&value, key))
		return -1;
	if (value.type == LT_META_REAL && !isfinite(value.real))
		return snprintf(buf, size, "%f", isnan(value.real) ? NAN : value.real);
	if (value.type == LT_META_TEXT) {
		memcpy(buf, value.text.data, lt_min(value.text.len, size));
		return (ssize_t)value.text.len;
	}
	if (value.type == LT_META_NULL || value.type == LT_META_BOOL)
		return snprintf(buf, size, "%s",
				!value.type   ? "None" :
				value.integer ? "True" :
						"False");
	return (ssize_t)lt_meta_json(buf, size, &value);
}

struct lt_str lt_py_class(const struct lt_py *o)
{
	struct lt_str name = lt_py_maker(o);
	const struct lt_py *called = lt_py_item(o, LT_PY_CALLED);

	/* The older form names a module's class by an id: ('module', class, file, source). */
	if (lt_py_is(called, LT_PY_PERSISTENT) && o->kind == LT_PY_OBJECT)
		name = lt_py_text(lt_py_item(called->items[0], 1), LT_PY_GLOBAL);
	else if (lt_str_ends(name, "._reconstructor"))
		name = lt_py_text(lt_py_arg(o, 0), LT_PY_GLOBAL);
	if (name.len)
		return name;
	return lt_cstr(o->kind == LT_PY_SET  ? "set" :
		       o->kind == LT_PY_DICT ? "dict, keyed by other than strings and numbers," :
					       "object");
}
