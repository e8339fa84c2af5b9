// SPDX-License-Identifier: MIT
/* Writing safetensors headers. */
#include "base/error.h"
#include "base/text.h"
#include "format/write.h"

#define DATA_ALIGN 4096
/* The reference reader's. */
#define HEADER_MAX 100000000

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

uint64_t lt_safetensors_alignment(const struct lt_tensor *t)
{
	return lt_max(t->itemsize, 1);
}

static void write_entry(FILE *out, const struct lt_tensor *t, uint64_t offset)
{
	lt_json_write_string(out, t->name);
	fprintf(out, ":{\"dtype\":\"%s\",\"shape\":[", lt_dtype_name(t->dtype));
	for (uint32_t i = 0; i < t->rank; i++)
		fprintf(out, "%s%" PRId64, i ? "," : "", t->shape[i]);
	fprintf(out, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + t->nbytes);
}

int lt_safetensors_header(FILE *out, struct lt_tensor *const *tensors, size_t count,
			  const struct lt_pair *metadata, size_t metadata_count,
			  struct lt_error *err)
{
	uint64_t size, offset = 0;

	lt_write_le(out, 0, 8);
	fputc('{', out);
	for (size_t i = 0; i < metadata_count; i++) {
		fputs(i ? "," : "\"__metadata__\":{", out);
		lt_json_write_string(out, metadata[i].key);
		fputc(':', out);
		lt_json_write_string(out, metadata[i].value);
	}
	if (metadata_count)
		fputc('}', out);
	for (size_t i = 0; i < count; offset += tensors[i++]->nbytes) {
		if (i || metadata_count)
			fputc(',', out);
		write_entry(out, tensors[i], offset);
	}
	fputc('}', out);

	size = lt_round_up((uint64_t)ftell(out), DATA_ALIGN);
	if (size - 8 > HEADER_MAX)
		return lt_fail(err, -E2BIG,
			       "the header would have %" PRIu64
			       " bytes, and safetensors reads up to %d; save it in shards",
			       size - 8, HEADER_MAX);
	fprintf(out, "%*s", (int)(size - (uint64_t)ftell(out)), "");
	lt_rewrite_le(out, 0, size - 8, 8);
	return 0;
}
