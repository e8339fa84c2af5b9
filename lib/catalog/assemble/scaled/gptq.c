// SPDX-License-Identifier: MIT
/*
 * GPTQ and AWQ. Both store a weight as [inputs, outputs] under the names qweight, qzeros and
 * scales, with a row of scales for each group of inputs. GPTQ packs the codes of a column into
 * words, and AWQ those of a row.
 */
#include "catalog/assemble/scaled/weight.h"

/* Linear layers hold [outputs, inputs]. Embeddings and GPT-2's layers are the other way round. */
static bool holds_inputs_first(const struct lt_weight *w)
{
	static const char *const embeddings[] = { "embed_tokens.", "embed_in.", "_embeddings.",
						  "wte." };
	struct lt_str module = lt_weight_module(w);

	for (size_t i = 0; i < ARRAY_SIZE(embeddings); i++)
		if (lt_str_ends(module, embeddings[i]))
			return true;
	return w->config->has_conv1d && !lt_str_ends(module, "lm_head.");
}

static int add_parts(struct lt_weight *w, struct lt_stored_matrix codes,
		     struct lt_stored_matrix zeros, const struct lt_entry *qzeros,
		     const struct lt_entry *groups, struct lt_error *err)
{
	struct lt_stored_matrix scales = { .rows = (uint64_t)w->scales->shape[0],
					   .columns = codes.columns };
	int ret;

	w->rank = 2;
	w->shape[0] = (int64_t)codes.rows;
	w->shape[1] = (int64_t)codes.columns;
	w->transposed = !holds_inputs_first(w);
	w->s.matrices = w->s.block_columns = 1;
	w->s.groups_rows = true;
	w->s.block_rows = lt_weight_group_size(w, codes.rows, scales.rows);
	if (!w->s.block_rows && groups)
		w->s.block_rows = lt_div_up(codes.rows, scales.rows);
	if (!w->s.block_rows)
		return lt_weight_mismatch(w, w->scales, err);
	zeros.rows = scales.rows;
	zeros.columns = scales.columns;
	ret = lt_weight_set_part(w, LT_PART_CODES, w->codes, codes, err);
	if (!ret)
		ret = lt_weight_set_part(w, LT_PART_SCALES, w->scales, scales, err);
	if (!ret && qzeros)
		ret = lt_weight_set_part(w, LT_PART_ZEROS, qzeros, zeros, err);
	if (!ret && groups)
		ret = lt_weight_set_part(
			w, LT_PART_GROUPS, groups,
			(struct lt_stored_matrix){ .rows = 1, .columns = codes.rows }, err);
	return ret;
}

static int add_awq(struct lt_weight *w, const struct lt_entry *qzeros, struct lt_error *err)
{
	struct lt_stored_matrix zeros = { .packing = LT_PACKED_IN_ROWS,
					  .kind = LT_CODES_AWQ,
					  .bits = 4 };
	struct lt_stored_matrix codes = zeros;
	int ret;

	if (!qzeros && (!w->config->found || w->config->has_zeros))
		return lt_fail(err, -ENOENT, "AWQ needs qzeros, and it has none here");
	codes.rows = (uint64_t)w->codes->shape[0];
	codes.columns = (uint64_t)w->scales->shape[1];
	w->s.zero_offset = qzeros ? 0 : 8;
	ret = add_parts(w, codes, zeros, qzeros, NULL, err);
	lt_weight_name_scheme(w, "AWQ INT4");
	return ret;
}

/* The size of code that makes a row of zero points as long as it is. 0 if none does, or two. */
static unsigned int gptq_bits(const struct lt_weight *w, const struct lt_entry *qzeros)
{
	static const unsigned int sizes[] = { 2, 3, 4, 8 };
	uint64_t outputs = (uint64_t)w->scales->shape[1];
	unsigned int fits = 0;

	for (size_t i = 0; qzeros->rank == 2 && i < ARRAY_SIZE(sizes); i++)
		if (lt_div_up(outputs * sizes[i], 32) == (uint64_t)qzeros->shape[1])
			fits |= 1U << sizes[i];
	if (fits & w->config->bits)
		fits &= w->config->bits;
	return __builtin_popcount(fits) == 1 ? (unsigned int)__builtin_ctz(fits) : 0;
}

static int add_gptq(struct lt_weight *w, const struct lt_entry *qzeros, struct lt_error *err)
{
	const struct lt_entry *groups = lt_weight_take(w, lt_weight_module(w), "g_idx");
	struct lt_stored_matrix codes = { .packing = LT_PACKED_IN_COLUMNS };
	struct lt_stored_matrix zeros = { .packing = LT_PACKED_IN_ROWS };
	char type[16];
	int ret;

	if (!w->config->gptq)
		return lt_fail(
			err, -ENOTSUP,
			"GPTQ's two formats differ by one in their zero points, and no config.json or quantize_config.json beside it says which it has");
	if (!qzeros || (!groups && w->config->has_groups))
		return lt_fail(err, -ENOENT, "GPTQ needs %s, and it has none here",
			       qzeros ? "g_idx" : "qzeros");
	ret = lt_weight_check_entry(qzeros, err);
	if (ret)
		return ret;
	codes.bits = zeros.bits = gptq_bits(w, qzeros);
	if (!codes.bits)
		return lt_weight_mismatch(w, qzeros, err);
	zeros.stored_less_one = w->config->gptq == LT_GPTQ_V1;
	codes.columns = (uint64_t)w->scales->shape[1];
	codes.rows = (uint64_t)w->codes->shape[0] * 32 / codes.bits;
	/* The last word of a column may have room for more inputs than there are. */
	if (groups && groups->dtype && groups->rank == 1 && groups->shape[0])
		codes.rows = lt_min(codes.rows, (uint64_t)groups->shape[0]);
	ret = add_parts(w, codes, zeros, qzeros, groups, err);
	snprintf(type, sizeof(type), "GPTQ INT%c", '0' + codes.bits);
	lt_weight_name_scheme(w, type);
	return ret;
}

int lt_layout_qweight(struct lt_weight *w, struct lt_error *err)
{
	const struct lt_entry *qzeros = lt_weight_take(w, lt_weight_module(w), "qzeros");

	if (w->codes->dtype != LT_I32 || w->codes->rank != 2 || w->scales->rank != 2 ||
	    !lt_dtype_is_float(w->scales->dtype))
		return lt_weight_mismatch(w, w->scales, err);
	if (w->codes->shape[1] == w->scales->shape[1])
		return add_gptq(w, qzeros, err);
	if (w->codes->shape[1] * 8 == w->scales->shape[1])
		return add_awq(w, qzeros, err);
	return lt_weight_mismatch(w, w->scales, err);
}
