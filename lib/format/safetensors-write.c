// SPDX-License-Identifier: MIT
/* Writing safetensors headers. */
#include "base/error.h"
#include "base/text.h"
#include "format/write.h"

/* The reference reader's. */
#define HEADER_MAX 100000000

struct style {
	uint64_t data_align;
	void (*write_string)(FILE *out, struct lt_str text);
};

/* Ours suits direct reads. The other is that of the safetensors package. */
static const struct style own_style = { 4096, lt_json_write_string };
static const struct style reference_style = { 8, lt_json_write_shortest };

int lt_safetensors_check(const struct lt_tensor *t, struct lt_error *err)
{
	if (t->dtype == LT_C128)
		return lt_fail(
			err, -ENOTSUP,
			"safetensors has no C128; save it as .npz, or reinterpret it as F64");
	if (t->dtype == LT_BYTES)
		return lt_fail(
			err, -ENOTSUP,
			"safetensors has no strings, dates or records; save it as .npz, or reinterpret it as U8");
	if (lt_dtype_is_quantised(t->dtype))
		return lt_fail(err, -ENOTSUP,
			       "safetensors has no %s; cast it (--as F16), or reinterpret it as U8",
			       lt_dtype_name(t->dtype));
	if (lt_str_is(t->name, "__metadata__"))
		return lt_fail(err, -ENOTSUP,
			       "safetensors keeps that name for itself; give it another");
	if (__BYTE_ORDER == __BIG_ENDIAN && lt_dtypes[t->dtype].word > 1)
		return lt_fail(
			err, -ENOTSUP,
			"safetensors is little-endian, and this machine is not; save it as .npz");
	return 0;
}

int lt_safetensors_compare(const struct lt_tensor *a, const struct lt_tensor *b)
{
	return (int)lt_max(b->itemsize, 1) - (int)lt_max(a->itemsize, 1);
}

static int reference_position(enum lt_dtype dtype)
{
	static const enum lt_dtype order[] = {
		LT_U64,		LT_I64,	    LT_F64,	LT_C64,	    LT_F32, LT_U32,
		LT_I32,		LT_BF16,    LT_F16,	LT_U16,	    LT_I16, LT_F8_E5M2FNUZ,
		LT_F8_E4M3FNUZ, LT_F8_E8M0, LT_F8_E4M3, LT_F8_E5M2, LT_I8,  LT_U8,
		LT_F6_E3M2,	LT_F6_E2M3, LT_F4,	LT_BOOL,
	};
	int i = 0;

	while (i < (int)ARRAY_SIZE(order) && order[i] != dtype)
		i++;
	return i;
}

int lt_safetensors_compare_reference(const struct lt_tensor *a, const struct lt_tensor *b)
{
	if (a->dtype == b->dtype)
		return lt_str_compare(a->name, b->name);
	return reference_position(a->dtype) - reference_position(b->dtype);
}

static void write_entry(FILE *out, const struct lt_tensor *t, uint64_t offset)
{
	fprintf(out, ":{\"dtype\":\"%s\",\"shape\":[", lt_dtype_name(t->dtype));
	for (uint32_t i = 0; i < t->rank; i++)
		fprintf(out, "%s%" PRId64, i ? "," : "", t->shape[i]);
	fprintf(out, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + t->nbytes);
}

static int write_header(FILE *out, struct lt_tensor *const *tensors, size_t count,
			const struct lt_pair *metadata, size_t metadata_count,
			const struct style *style, struct lt_error *err)
{
	uint64_t size, offset = 0;

	lt_write_le(out, 0, 8);
	fputc('{', out);
	if (metadata)
		fputs("\"__metadata__\":{", out);
	for (size_t i = 0; metadata && i < metadata_count; i++) {
		fputs(i ? "," : "", out);
		style->write_string(out, metadata[i].key);
		fputc(':', out);
		style->write_string(out, metadata[i].value);
	}
	if (metadata)
		fputc('}', out);
	for (size_t i = 0; i < count; offset += tensors[i++]->nbytes) {
		if (i || metadata)
			fputc(',', out);
		style->write_string(out, tensors[i]->name);
		write_entry(out, tensors[i], offset);
	}
	fputc('}', out);

	size = lt_round_up((uint64_t)ftell(out), style->data_align);
	if (size - 8 > HEADER_MAX)
		return lt_fail(err, -E2BIG,
			       "the header would have %" PRIu64
			       " bytes, and safetensors reads up to %d; save it in shards",
			       size - 8, HEADER_MAX);
	fprintf(out, "%*s", (int)(size - (uint64_t)ftell(out)), "");
	lt_rewrite_le(out, 0, size - 8, 8);
	return 0;
}

int lt_safetensors_header(FILE *out, struct lt_tensor *const *tensors, size_t count,
			  const struct lt_pair *metadata, size_t metadata_count,
			  struct lt_error *err)
{
	return write_header(out, tensors, count, metadata_count ? metadata : NULL, metadata_count,
			    &own_style, err);
}

int lt_safetensors_header_reference(FILE *out, struct lt_tensor *const *tensors, size_t count,
				    const struct lt_pair *metadata, size_t metadata_count,
				    struct lt_error *err)
{
	return write_header(out, tensors, count, metadata, metadata_count, &reference_style, err);
}
