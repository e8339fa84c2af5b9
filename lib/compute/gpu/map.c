// SPDX-License-Identifier: MIT
/* Choosing the kernel for a cast, an element-wise operation or a fill. */
#include "base/util.h"
#include "compute/gpu/gpu.h"
#include "tensor/dtype.h"

static int launch_groups(struct lt_queue q, enum lt_kernel kernel, struct lt_launch *l,
			 struct lt_error *err)
{
	l->count = lt_iter_count(&l->it, 0, l->it.rank);
	l->group = lt_dtypes[l->it.operands->dtype].block_elems;
	return lt_gpu_launch(q, kernel, l, lt_div_up(l->count, l->group), err);
}

static enum lt_kernel flat_kernel(const struct lt_launch *l)
{
	const struct lt_operand *o = l->it.operands;
	bool arithmetic = false;

#define X(from, to, ...)                                                \
	if (!l->op && o[1].dtype == LT_##from && o[0].dtype == LT_##to) \
		return LT_KERNEL_cast_##from##_##to;
	LT_FLAT_CASTS(X, 0)
#undef X
#define X(one) arithmetic |= l->op == (one);
	LT_FLAT_OPS(X)
#undef X
	if (!arithmetic || l->work != LT_F32 || o[1].dtype != o->dtype || o[2].dtype != o->dtype)
		return LT_KERNEL_NONE;
#define X(name, ...)               \
	if (o->dtype == LT_##name) \
		return LT_KERNEL_arithmetic_##name;
	LT_COMMON_FLOATS(X, 0)
#undef X
	return LT_KERNEL_NONE;
}

static bool fits_flat(const struct lt_launch *l)
{
	const struct lt_iter *it = &l->it;
	uint64_t pack = lt_flat_pack(it->operands[1].dtype, it->operands[0].dtype);

	if (it->rank > 1 || flat_kernel(l) == LT_KERNEL_NONE)
		return false;
	for (unsigned int k = 0; k < (l->op ? 3 : 2); k++)
		if (!it->operands[k].data || it->dims->stride[k] != 1 ||
		    !lt_gpu_rows_aligned(it, k, 0, lt_dtype_bytes(it->operands[k].dtype, pack)))
			return false;
	return true;
}

static int launch_flat(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	struct lt_operand *operands = l->it.operands;
	uint64_t pack = lt_flat_pack(operands[1].dtype, operands[0].dtype), threads, before_last;

	for (struct lt_operand *o = operands; o < operands + LT_OPERANDS; o++) {
		if (o->data)
			o->data = lt_operand_address(o, o->at);
		o->at = 0;
	}
	l->count = l->it.dims->size;
	threads = lt_div_up(l->count, LT_FLAT_PACKS * pack);
	before_last = (LT_FLAT_PACKS - 1) * threads;
	l->group = lt_max(l->count / pack, before_last) - before_last;
	return lt_gpu_launch(q, flat_kernel(l), l, threads, err);
}

static bool has_packs(enum lt_dtype dtype, bool written)
{
#define X(one) || dtype == (one)
	return written ? false LT_PACKS_WRITTEN(X) : false LT_PACKS_READ(X);
#undef X
}

static bool fits_packs(const struct lt_iter *it)
{
	if (it->dims->size < LT_PACK || (it->rank > 1 && it->dims->size % LT_PACK))
		return false;
	for (unsigned int k = 0; k < LT_OPERANDS; k++) {
		enum lt_dtype dtype = it->operands[k].dtype;

		if (lt_dtype_is_quantised(dtype) ? it->dims->stride[k] == 1 : !it->dims->stride[k])
			continue;
		if (!has_packs(dtype, !k) || it->dims->stride[k] > 1 ||
		    !lt_gpu_rows_aligned(it, k, 0,
					 lt_min(lt_dtype_bytes(dtype, LT_PACK), LT_PACK_BYTES)))
			return false;
	}
	return true;
}

static int dequantise(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	const struct lt_dtype_info *info = &lt_dtypes[l->it.operands[1].dtype];

	l->block_shift = (uint32_t)__builtin_ctz(info->block_elems);
	l->block_bytes = info->block_bytes;
	if (!fits_packs(&l->it))
		return launch_groups(q, LT_KERNEL_quants, l, err);
	return lt_gpu_launch(q, LT_KERNEL_quant_packs, l,
			     lt_iter_count(&l->it, 0, l->it.rank) / LT_PACK, err);
}

static int launch_map(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	struct lt_iter *it = &l->it;
	uint64_t count = lt_iter_count(it, 0, it->rank);
	int ret;

	if (l->work != LT_F32 || !fits_packs(it))
		return launch_groups(q, LT_KERNEL_map, l, err);
	ret = lt_gpu_launch(q, LT_KERNEL_packs, l, count / LT_PACK, err);
	if (ret || !(count % LT_PACK))
		return ret;
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		it->operands[k].at += lt_round_down(count, LT_PACK) * it->dims->stride[k];
	it->dims->size = count % LT_PACK;
	return launch_groups(q, LT_KERNEL_map, l, err);
}

/* Whether a cast gives the same result if it reads its source as F32. */
static bool casts_through_f32(enum lt_dtype from, enum lt_dtype to)
{
	if (from == LT_U8 || from == LT_U16)
		return lt_dtype_is_float(to) || to == LT_I64;
	return from == LT_I32 && to == LT_F32;
}

int lt_gpu_map(struct lt_queue q, const struct lt_iter *it, enum lt_op op, enum lt_dtype work,
	       struct lt_error *err)
{
	enum lt_dtype to = it->operands[0].dtype, from = it->operands[1].dtype;
	struct lt_launch l = { .op = op, .work = work };

	if (!op && to == from && it->operands[1].data)
		return lt_gpu_copy(q, it, err);
	if (!op)
		l.work = casts_through_f32(from, to) ? LT_F32 : lt_work_type(from);
	lt_iter_copy(&l.it, it);
	if (lt_dtype_is_quantised(from))
		return dequantise(q, &l, err);
	return fits_flat(&l) ? launch_flat(q, &l, err) : launch_map(q, &l, err);
}

int lt_gpu_cast_checked(struct lt_queue q, const struct lt_iter *it,
			const struct lt_cast_range *range, struct lt_cast_fault *fault,
			struct lt_error *err)
{
	struct lt_launch l = { .work = range->work, .checked = true, .range = *range };

	lt_iter_copy(&l.it, it);
	l.it.operands[3] = (struct lt_operand){ .data = (char *)fault, .dtype = LT_U64 };
	return lt_dtype_is_quantised(it->operands[1].dtype) ? dequantise(q, &l, err) :
							      launch_map(q, &l, err);
}

/*
 * Makes one run of contiguous rows, such as pixels, if operands 2 and 3 are each a number or an F32
 * row that repeats. False unless packs then cover the run exactly.
 */
static bool join_rows(struct lt_launch *l)
{
	struct lt_iter *it = &l->it;
	struct lt_dim row = it->dims[0];
	uint64_t count = lt_iter_count(it, 0, it->rank);

	if (row.size > UINT32_MAX || count % LT_PACK || !lt_iter_is_run(it, 0) ||
	    !lt_iter_is_run(it, 1))
		return false;
	for (unsigned int k = 2; k < LT_OPERANDS; k++)
		if (it->operands[k].data && (it->operands[k].dtype != LT_F32 || it->rank != 2 ||
					     row.stride[k] != 1 || it->dims[1].stride[k]))
			return false;
	l->period = (uint32_t)row.size;
	it->rank = 1;
	it->dims[0] = (struct lt_dim){ count, { 1, 1 } };
	return fits_packs(it);
}

int lt_gpu_affine(struct lt_queue q, const struct lt_iter *it, enum lt_dtype work,
		  struct lt_error *err)
{
	struct lt_launch l = { .op = LT_OP_ADD, .work = work, .affine = true };

	lt_iter_copy(&l.it, it);
	if (work == LT_F32 && !fits_packs(it) && !join_rows(&l)) {
		lt_iter_copy(&l.it, it);
		l.period = 0;
	}
	return launch_map(q, &l, err);
}

int lt_gpu_series(struct lt_queue q, const struct lt_iter *it, const struct lt_series *series,
		  struct lt_error *err)
{
	struct lt_launch l = { .series = *series };

	lt_iter_copy(&l.it, it);
	return launch_groups(q, LT_KERNEL_series, &l, err);
}
