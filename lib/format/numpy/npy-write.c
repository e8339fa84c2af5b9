// SPDX-License-Identifier: MIT
/* Writing npy headers. */
#include "base/error.h"
#include "format/numpy/npy.h"
#include "format/write.h"

#define ALIGN 64
/* As numpy does, leave room for the first dimension to grow in place. */
#define GROWTH_DIGITS 21
/* More than the text takes beside its descr. */
#define TEXT_MAX (LT_NPY_RANK_MAX * 21 + 256)

int lt_npy_check(const struct lt_tensor *t, struct lt_error *err)
{
	if (t->dtype != LT_BYTES && !lt_npy_type_code(t->dtype))
		return lt_fail(err, -ENOTSUP, "numpy has no %s; cast it to F32 (--as F32), or %s",
			       lt_dtype_name(t->dtype),
			       lt_dtype_is_quantised(t->dtype) ? "reinterpret it as U8" :
								 "save it as .safetensors");
	if (t->rank > LT_NPY_RANK_MAX)
		return lt_fail(err, -ENOTSUP,
			       "numpy allows %d dimensions; reshape it, or save it as .safetensors",
			       LT_NPY_RANK_MAX);
	return 0;
}

/* The oldest that will do. Only 3 has UTF-8, in which a byte above C3 starts what Latin-1 lacks. */
static int version_for(const char *descr)
{
	for (const char *c = descr; c && *c; c++)
		if ((uint8_t)*c > 0xc3)
			return 3;
	return descr && strlen(descr) + TEXT_MAX > UINT16_MAX ? 2 : 1;
}

static void write_latin1(FILE *out, const char *text)
{
	for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
		if (*c < 0xc2 || !c[1]) {
			fputc(*c, out);
			continue;
		}
		fputc((c[0] & 3) << 6 | (c[1] & 0x3f), out);
		c++;
	}
}

void lt_npy_header(FILE *out, const struct lt_tensor *t, size_t size)
{
	int version = version_for(t->descr), growth = 0;
	size_t width = version == 1 ? 2 : 4, used;
	char order = __BYTE_ORDER == __LITTLE_ENDIAN ? '<' : '>';
	long start = ftell(out);

	fputs(LT_NPY_MAGIC, out);
	lt_write_le(out, (uint64_t)version, 2 + width);
	fputs("{'descr': ", out);
	if (t->descr && version < 3)
		write_latin1(out, t->descr);
	else if (t->descr)
		fputs(t->descr, out);
	else if (t->dtype == LT_BYTES)
		fprintf(out, "'|V%" PRIu64 "'", t->itemsize);
	else
		fprintf(out, "'%c%s'", t->itemsize == 1 ? '|' : order, lt_npy_type_code(t->dtype));
	fputs(", 'fortran_order': False, 'shape': (", out);
	if (t->rank)
		growth = GROWTH_DIGITS - fprintf(out, "%" PRId64, t->shape[0]);
	for (uint32_t i = 1; i < t->rank; i++)
		fprintf(out, ", %" PRId64, t->shape[i]);
	fputs(t->rank == 1 ? ",), }" : "), }", out);

	used = (size_t)(ftell(out) - start) + 1;
	size = size ? lt_max(size, used) : lt_round_down(used + (size_t)growth, ALIGN) + ALIGN;
	fprintf(out, "%*s\n", (int)(size - used), "");
	lt_rewrite_le(out, start + 8, size - 8 - width, width);
}
