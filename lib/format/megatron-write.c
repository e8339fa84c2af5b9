// SPDX-License-Identifier: MIT
/* Makes the .idx of a Megatron dataset, as Megatron's own builder does. */
#include "format/megatron.h"

#include <stdlib.h>

#include "base/error.h"

/* Megatron itself has no code above 8, and writers disagree on those of floats. */
static uint8_t code_of(enum lt_dtype dtype)
{
	for (uint8_t code = 1; code <= 8; code++)
		if (lt_megatron_dtypes[code] == dtype && !lt_dtype_is_float(dtype))
			return code;
	return 0;
}

int lt_megatron_check(const struct lt_tensor *t, struct lt_error *err)
{
	if (t->rank != 1 || !code_of(t->dtype))
		return lt_fail(
			err, -ENOTSUP,
			"a Megatron dataset's rows are single U16, I32, U8, I8, I16 or I64 tokens");
	return 0;
}

int lt_megatron_add_sequence(struct lt_megatron_index *index, uint32_t length, struct lt_error *err)
{
	uint32_t *lengths = lt_grow(index->lengths, index->sequences, sizeof(*lengths));

	if (!lengths)
		return lt_fail_nomem(err);
	index->lengths = lengths;
	lengths[index->sequences++] = length;
	return 0;
}

int lt_megatron_image(struct lt_text *out, const struct lt_megatron_index *index,
		      struct lt_error *err)
{
	const int64_t *old = index->old_starts;
	uint64_t first_new = index->old_count ? (uint64_t)old[index->old_count - 1] + 1 : 0;
	uint64_t starts = index->old_count + index->sequences + 1 - first_new, position = 0;
	char *at;

	out->len = LT_MEGATRON_HEADER_BYTES + 12 * index->sequences + 8 * starts;
	at = out->data = malloc(out->len);
	if (!at)
		return lt_fail_nomem(err);
	memcpy(at, LT_MEGATRON_MAGIC, sizeof(LT_MEGATRON_MAGIC) - 1);
	lt_put_le64(at + 9, 1);
	at[17] = (char)code_of(index->dtype);
	lt_put_le64(at + 18, index->sequences);
	lt_put_le64(at + 26, starts);
	at += LT_MEGATRON_HEADER_BYTES;
	for (uint64_t i = 0; i < index->sequences; i++, at += 4)
		lt_put_le32(at, index->lengths[i]);
	for (uint64_t i = 0; i < index->sequences; i++, at += 8) {
		lt_put_le64(at, position);
		position += lt_dtype_bytes(index->dtype, index->lengths[i]);
	}
	for (uint64_t i = 0; i < starts; i++, at += 8)
		lt_put_le64(at, i < index->old_count ? (uint64_t)old[i] :
						       first_new + i - index->old_count);
	return 0;
}
