// SPDX-License-Identifier: MIT
/* numpy's type strings. */
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/numpy/npy.h"

#define FOREIGN_ORDER (__BYTE_ORDER == __LITTLE_ENDIAN ? '>' : '<')

static const struct {
	const char *code, *name, *letter;
	enum lt_dtype dtype;
	uint8_t size;
} numbers[] = {
	{ "b1", "bool", "?", LT_BOOL, 1 },
	{ "u1", "uint8", "B", LT_U8, 1 },
	{ "i1", "int8", "b", LT_I8, 1 },
	{ "u2", "uint16", "H", LT_U16, 2 },
	{ "i2", "int16", "h", LT_I16, 2 },
	{ "u4", "uint32", "I", LT_U32, 4 },
	{ "i4", "int32", "i", LT_I32, 4 },
	{ "u8", "uint64", "Q", LT_U64, 8 },
	{ "i8", "int64", "q", LT_I64, 8 },
	{ "f2", "float16", "e", LT_F16, 2 },
	{ "f4", "float32", "f", LT_F32, 4 },
	{ "f8", "float64", "d", LT_F64, 8 },
	{ "c8", "complex64", "F", LT_C64, 8 },
	{ "c16", "complex128", "D", LT_C128, 16 },
	{ "f1", "float8_e5m2", "f1", LT_F8_E5M2, 1 }, /* as ml_dtypes saves it */
	{ "f16", "float128", "g", LT_DTYPE_NONE, 16 },
	{ "c32", "complex256", "G", LT_DTYPE_NONE, 32 },
};

const char *lt_npy_type_code(enum lt_dtype dtype)
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i].dtype == dtype && dtype != LT_F8_E5M2)
			return numbers[i].code;
	return NULL;
}

/* Strings, void and times. Their bytes are handed over as stored. */
static bool opaque_size(uint64_t *size, struct lt_str text)
{
	char kind = *text.data;

	if (lt_str_starts(text, "M8") || lt_str_starts(text, "m8")) {
		*size = 8;
		return text.len == 2 || (text.data[2] == '[' && text.data[text.len - 1] == ']');
	}
	if (kind != 'S' && kind != 'a' && kind != 'U' && kind != 'V')
		return false;
	*size = 0;
	for (size_t i = 1; i < text.len; i++)
		if (text.data[i] < '0' || text.data[i] > '9' || !lt_mul_fits(size, *size, 10) ||
		    !lt_add_fits(size, *size, (uint64_t)(text.data[i] - '0')))
			return false;
	return lt_mul_fits(size, *size, kind == 'U' ? 4 : 1);
}

int lt_npy_type_parse(struct lt_npy_type *out, struct lt_str text, struct lt_error *err)
{
	bool ordered = text.len && *text.data && strchr("<>|=", *text.data);
	struct lt_str rest = { text.data + ordered, text.len - ordered };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (!lt_str_is(rest, numbers[i].code) && !lt_str_is(rest, numbers[i].name) &&
		    !lt_str_is(rest, numbers[i].letter))
			continue;
		out->dtype = numbers[i].dtype;
		out->size = numbers[i].size;
		out->swapped = *text.data == FOREIGN_ORDER && out->size > 1;
		return 0;
	}
	*out = (struct lt_npy_type){ .dtype = LT_BYTES };
	if (rest.len && opaque_size(&out->size, rest))
		return 0;
	if (lt_str_starts(rest, "O"))
		return lt_fail(
			err, -ENOTSUP,
			"an array of Python objects, which numpy stores as a pickle; save it with a numeric or fixed-width dtype");
	return lt_fail(err, -ENOTSUP, "numpy type '%s' is not supported", LT_SHOW(text));
}
