// SPDX-License-Identifier: MIT
/* Weights whose codes are in the weight's own order: FP8, INT8, packed integers and FP4. */
#include "catalog/assemble/scaled/weight.h"

#define MX_GROUP 32
#define NV_GROUP 16

static bool has_e8m0_scales(const struct lt_weight *w)
{
	return w->scales->dtype == LT_U8 || w->scales->dtype == LT_F8_E8M0;
}

/* ComfyUI uses the usual names, but tiles the scales of small groups for one GPU's kernels. */
static bool is_comfy(const struct lt_weight *w)
{
	return lt_weight_find(w, lt_weight_module(w), "comfy_quant") ||
	       lt_table_find_meta(w->table, lt_cstr("_quantization_metadata"));
}

/* As the codes, with @per_element of the weight's in each of their last dimension. */
static void copy_shape(struct lt_weight *w, int64_t per_element)
{
	w->rank = w->codes->rank;
	memcpy(w->shape, w->codes->shape, w->rank * sizeof(*w->shape));
	w->shape[w->rank - 1] *= per_element;
}

static int add_global(struct lt_weight *w, struct lt_error *err)
{
	const struct lt_entry *divisor = lt_weight_take(w, w->name, "_global_scale");
	const struct lt_entry *factor = lt_weight_take(w, w->name, "_scale_2");
	struct lt_stored_matrix one = { .rows = 1, .columns = 1 };

	if (divisor && factor)
		return lt_weight_mismatch(w, factor, err);
	w->s.global_divides = divisor;
	if (!divisor && !factor)
		return 0;
	return lt_weight_set_part(w, LT_PART_GLOBAL, divisor ? divisor : factor, one, err);
}

/* Unsigned codes are offset by half their range, and so are zero points that are packed. */
static int add_zeros(struct lt_weight *w, struct lt_error *err)
{
	const struct lt_entry *zeros = lt_weight_take(w, w->name, "_zero_point");
	const struct lt_stored_matrix *codes = &w->s.parts[LT_PART_CODES];
	const struct lt_stored_matrix *scales = &w->s.parts[LT_PART_SCALES];
	struct lt_stored_matrix m = { .rows = scales->rows, .columns = scales->columns };
	bool is_offset = codes->bits && codes->kind == LT_CODES_UNSIGNED;

	w->s.zero_offset = is_offset ? (float)(1 << (codes->bits - 1)) : 0;
	if (!zeros && w->lone_shard && w->config->has_zeros)
		return lt_fail(err, -ENOENT,
			       "its zero points may be in another shard; open the whole folder");
	if (!zeros)
		return 0;
	if (is_offset && zeros->dtype == LT_I32) {
		m.packing = LT_PACKED_IN_COLUMNS;
		m.bits = codes->bits;
		w->s.zero_offset = 0;
	}
	return lt_weight_set_part(w, LT_PART_ZEROS, zeros, m, err);
}

static int add_groups(struct lt_weight *w, struct lt_error *err)
{
	const struct lt_entry *groups = lt_weight_take(w, w->name, "_g_idx");
	struct lt_stored_matrix m = { .rows = 1, .columns = w->s.parts[LT_PART_CODES].columns };

	if (!groups && w->lone_shard && w->config->has_groups)
		return lt_fail(err, -ENOENT,
			       "its g_idx may be in another shard; open the whole folder");
	return groups ? lt_weight_set_part(w, LT_PART_GROUPS, groups, m, err) : 0;
}

/* For a weight that has its shape and its blocks. @codes says how they are packed. */
static int add_parts(struct lt_weight *w, struct lt_stored_matrix codes, struct lt_error *err)
{
	struct lt_stored_matrix scales = w->s.parts[LT_PART_SCALES];
	int ret;

	if (!has_e8m0_scales(w) && !lt_dtype_is_float(w->scales->dtype))
		return lt_weight_mismatch(w, w->scales, err);
	if (scales.columns > 1 && w->s.block_rows == 1 && is_comfy(w))
		return lt_fail(err, -ENOTSUP, "ComfyUI's tiled scales are not decoded");
	codes.rows = w->s.parts[LT_PART_CODES].rows;
	codes.columns = w->s.parts[LT_PART_CODES].columns;
	scales.dtype = has_e8m0_scales(w) ? LT_F8_E8M0 : w->scales->dtype;
	ret = lt_weight_set_part(w, LT_PART_CODES, w->codes, codes, err);
	if (!ret)
		ret = lt_weight_set_part(w, LT_PART_SCALES, w->scales, scales, err);
	if (!ret)
		ret = add_global(w, err);
	if (!ret)
		ret = add_zeros(w, err);
	return ret ? ret : add_groups(w, err);
}

/* For a weight that has its shape. Two codes share a byte, and the first has its lower half. */
static int add_fp4(struct lt_weight *w, struct lt_error *err)
{
	struct lt_stored_matrix codes = { .packing = LT_PACKED_IN_ROWS,
					  .kind = LT_CODES_E2M1,
					  .bits = 4 };
	bool is_nv = w->scales->dtype == LT_F8_E4M3;
	int ret = lt_weight_find_blocks(w, err);

	if (ret)
		return ret;
	if (w->s.block_rows != 1 || w->s.block_columns != (is_nv ? NV_GROUP : MX_GROUP) ||
	    w->shape[w->rank - 1] % NV_GROUP)
		return lt_weight_mismatch(w, w->scales, err);
	ret = add_parts(w, codes, err);
	if (!ret && is_nv && !w->s.parts[LT_PART_GLOBAL].storage)
		return lt_fail(err, -ENOENT, "NVFP4 needs a global scale, and it has none here");
	strcpy(w->s.scheme, is_nv ? "NVFP4" : "MXFP4");
	return ret;
}

int lt_layout_plain(struct lt_weight *w, struct lt_error *err)
{
	enum lt_dtype dtype = w->codes->dtype;
	int ret;

	copy_shape(w, dtype == LT_U8 ? 2 : 1);
	if (dtype == LT_F4 || (dtype == LT_U8 && lt_dtypes[w->scales->dtype].block_bytes == 1))
		return add_fp4(w, err);
	if (dtype != LT_I8 && !lt_dtype_is_float(dtype))
		return lt_weight_mismatch(w, w->scales, err);
	ret = lt_weight_find_blocks(w, err);
	if (!ret)
		ret = add_parts(w, (struct lt_stored_matrix){ 0 }, err);
	if (ret)
		return ret;
	if (dtype != LT_I8 && has_e8m0_scales(w) && w->s.block_rows == 1 &&
	    w->s.block_columns == MX_GROUP)
		strcpy(w->s.scheme, "MXFP8");
	else
		lt_weight_name_scheme(w, dtype == LT_I8 ? "INT8" : "FP8");
	return 0;
}

/* ggml's blocks have their own scales, and the global one of each matrix lies beside them. */
static int add_ggml_nvfp4(struct lt_weight *w, struct lt_error *err)
{
	int ret;

	copy_shape(w, 1);
	ret = lt_weight_find_blocks(w, err);
	strcpy(w->s.scheme, "NVFP4");
	return ret ? ret :
		     add_parts(w, (struct lt_stored_matrix){ .packing = LT_PACKED_IN_ROWS }, err);
}

/* Under the names of FP8 checkpoints, bytes are pairs of FP4 codes, as in DeepSeek's experts. */
int lt_layout_plain_or_fp4(struct lt_weight *w, struct lt_error *err)
{
	if (w->codes->dtype == LT_NVFP4)
		return add_ggml_nvfp4(w, err);
	if (w->codes->dtype != LT_I8 && w->codes->dtype != LT_U8)
		return lt_layout_plain(w, err);
	copy_shape(w, 2);
	return add_fp4(w, err);
}

/* The last size of a packed weight, which its words do not tell. */
static int read_columns(struct lt_weight *w, struct lt_error *err)
{
	const struct lt_entry *shape = lt_weight_take(w, w->name, "_shape");
	uint64_t size;
	char last[8];
	int ret;

	if (!shape)
		return lt_fail(err, -ENOENT,
			       "packed integers need a weight_shape, and it has none here");
	ret = lt_weight_check_entry(shape, err);
	if (ret)
		return ret;
	size = lt_dtypes[shape->dtype].block_bytes;
	if ((shape->dtype != LT_I32 && shape->dtype != LT_I64) || shape->nbytes != w->rank * size)
		return lt_weight_mismatch(w, shape, err);
	ret = lt_source_read(shape->storage->source, last, size,
			     shape->offset + shape->nbytes - size, err);
	if (!ret)
		w->shape[w->rank - 1] = size == 4 ? (int64_t)lt_le32(last) : (int64_t)lt_le64(last);
	return ret;
}

/* The one size of code that fills the words of a row, among those in @allowed; or 0. */
static unsigned int bits_that_fit(uint64_t columns, uint64_t words, unsigned int allowed)
{
	unsigned int found = 0;

	for (unsigned int bits = 1; bits <= 8 && columns <= 32 * words; bits++) {
		if (!(allowed >> bits & 1) || lt_div_up(columns * bits, 32) != words)
			continue;
		if (found)
			return 0;
		found = bits;
	}
	return found;
}

int lt_layout_packed(struct lt_weight *w, struct lt_error *err)
{
	struct lt_stored_matrix codes = { .packing = LT_PACKED_IN_ROWS };
	uint64_t columns, words = (uint64_t)w->codes->shape[w->codes->rank - 1];
	char type[8];
	int ret;

	if (w->codes->dtype != LT_I32)
		return w->codes->dtype == LT_U8 ? lt_layout_plain(w, err) :
						  lt_weight_mismatch(w, w->scales, err);
	copy_shape(w, 1);
	ret = read_columns(w, err);
	if (ret)
		return ret;
	columns = (uint64_t)w->shape[w->rank - 1];
	codes.bits = bits_that_fit(columns, words, w->config->bits > 1 ? w->config->bits : ~0U);
	if (!codes.bits)
		return lt_fail(err, -ENOTSUP,
			       "%" PRIu64 " words for %" PRIu64
			       " codes do not tell their size, and no config.json does",
			       words, columns);
	ret = lt_weight_find_blocks(w, err);
	if (!ret)
		ret = add_parts(w, codes, err);
	snprintf(type, sizeof(type), "INT%c", '0' + codes.bits);
	lt_weight_name_scheme(w, type);
	return ret;
}

/*
 * gpt-oss has a last dimension for the 16 bytes of a group. transformers holds each expert as
 * [inputs, outputs], and so turns those that have its names.
 */
int lt_layout_mx_blocks(struct lt_weight *w, struct lt_error *err)
{
	const struct lt_entry *codes = w->codes;

	if (codes->dtype != LT_U8 || codes->rank < 3 ||
	    codes->shape[codes->rank - 1] != MX_GROUP / 2)
		return lt_weight_mismatch(w, w->scales, err);
	copy_shape(w, 1);
	w->shape[--w->rank - 1] *= MX_GROUP;
	w->transposed = lt_str_ends(codes->name, "_blocks") && w->rank == 3;
	return add_fp4(w, err);
}
