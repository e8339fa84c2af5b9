// SPDX-License-Identifier: MIT
/* Metadata values: the items of arrays, and JSON. */
#include <float.h>
#include <inttypes.h>
#include <lazytensor/meta.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/util.h"
#include "compute/element/cast.h"
#include "format/write.h"

#define REPLACEMENT 0xfffd

/* JSON for callers goes into a buffer, and is ASCII. JSON that is stored goes to a stream. */
struct output {
	FILE *file;
	char *buf;
	size_t size, len;
	bool by_letter; /* control characters are escaped by a letter where JSON has one */
};

bool lt_meta_item(const struct lt_meta *array, size_t index, struct lt_meta *item)
{
	enum lt_dtype dtype = array->dtype, work = lt_work_type(dtype);
	union lt_value v;

	if (array->type != LT_META_ARRAY || index >= array->array.count)
		return false;
	if (!dtype) {
		*item = ((const struct lt_meta *)array->array.items)[index];
		return true;
	}
	v = lt_get(dtype, array->array.items, index);
	if (lt_dtype_is_float(dtype))
		*item = (struct lt_meta){ LT_META_REAL, dtype,
					  .real = LT_VALUE_AS(double, v, work) };
	else
		*item = (struct lt_meta){ dtype == LT_BOOL ? LT_META_BOOL : LT_META_INTEGER, dtype,
					  .integer = work == LT_I32 ? v.i32 : v.i64 };
	return true;
}

static void put(struct output *out, const char *text)
{
	for (; *text; text++, out->len++)
		if (out->file)
			fputc_unlocked(*text, out->file);
		else if (out->len + 1 < out->size)
			out->buf[out->len] = *text;
}

static void put_text(struct output *out, struct lt_str text)
{
	put(out, "\"");
	for (size_t len, at = 0; at < text.len; at += lt_max(len, 1)) {
		uint32_t rune;
		char form[16] = { text.data[at] };

		len = lt_utf8_decode(text.data + at, text.len - at, &rune);
		rune = len ? rune : REPLACEMENT;
		if (rune > '~' && out->file)
			memcpy(form, text.data + at, len);
		else if (rune > 0xffff)
			snprintf(form, sizeof(form), "\\u%04x\\u%04x",
				 (uint16_t)(0xd7c0 + (rune >> 10)), 0xdc00 + (rune & 0x3ff));
		else if (rune == '"' || rune == '\\')
			snprintf(form, sizeof(form), "\\%c", (char)rune);
		else if (out->by_letter ? rune >= '\b' && rune <= '\r' && rune != '\v' :
					  rune == '\n' && !out->file)
			snprintf(form, sizeof(form), "\\%c", "btnvfr"[rune - '\b']);
		else if (rune < ' ' || rune > '~')
			snprintf(form, sizeof(form), "\\u%04x", rune);
		put(out, form);
	}
	put(out, "\"");
}

void lt_json_write_string(FILE *out, struct lt_str text)
{
	put_text(&(struct output){ .file = out }, text);
}

void lt_json_write_shortest(FILE *out, struct lt_str text)
{
	put_text(&(struct output){ .file = out, .by_letter = true }, text);
}

/* With the fewest digits that give the stored number back. */
static void put_real(struct output *out, double x, bool single)
{
	int digits = single ? FLT_DIG : DBL_DIG;
	char text[40];

	if (!isfinite(x)) {
		put(out, isnan(x) ? "\"nan\"" : x < 0 ? "\"-inf\"" : "\"inf\"");
		return;
	}
	do
		snprintf(text, sizeof(text), "%.*g", digits, x);
	while (digits++ < DBL_DECIMAL_DIG &&
	       (single ? strtof(text, NULL) : strtod(text, NULL)) != x);
	put(out, text);
	put(out, strpbrk(text, ".e") ? "" : ".0");
}

static void put_value(struct output *out, const struct lt_meta *value)
{
	struct lt_meta item;
	char text[24];

	switch (value->type) {
	case LT_META_BOOL:
		put(out, value->integer ? "true" : "false");
		break;
	case LT_META_INTEGER:
		snprintf(text, sizeof(text), value->dtype == LT_U64 ? "%" PRIu64 : "%" PRId64,
			 value->integer);
		put(out, text);
		break;
	case LT_META_REAL:
		put_real(out, value->real, value->dtype != LT_F64);
		break;
	case LT_META_TEXT:
		put_text(out, value->text);
		break;
	case LT_META_ARRAY:
		put(out, "[");
		for (size_t i = 0; lt_meta_item(value, i, &item); i++) {
			put(out, i ? ", " : "");
			put_value(out, &item);
		}
		put(out, "]");
		break;
	default:
		put(out, "null");
	}
}

size_t lt_meta_json(char *buf, size_t size, const struct lt_meta *value)
{
	/* The caller's locale may have a decimal comma. This one takes no memory. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), callers = uselocale(plain);
	struct output out = { .buf = buf, .size = size };

	put_value(&out, value);
	if (size)
		buf[lt_min(out.len, size - 1)] = '\0';
	uselocale(callers);
	freelocale(plain);
	return out.len;
}
