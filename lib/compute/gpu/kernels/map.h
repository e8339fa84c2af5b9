/* SPDX-License-Identifier: MIT */
/* Element-wise operations and fills, with any strides. */
#ifndef LT_COMPUTE_GPU_KERNELS_MAP_H
#define LT_COMPUTE_GPU_KERNELS_MAP_H

#include "compute/element/series.h"
#include "compute/gpu/kernels/pack.h"

/* NOLINTBEGIN(bugprone-branch-clone, misc-redundant-expression): one row can be like another */
LT_REAL_WORK(LT_DEFINE_MAP, LT_REAL_OPS)
LT_INTEGER_WORK(LT_DEFINE_MAP, LT_INTEGER_OPS)
/* NOLINTEND(bugprone-branch-clone, misc-redundant-expression) */

/* Threads that find a fault race to note it, and any one of their values will do. */
LT_ELEMENT void lt_check_value(const struct lt_launch *l, union lt_value *v)
{
	struct lt_cast_fault *fault = (struct lt_cast_fault *)l->it.operands[3].data;

	if (!l->checked || lt_cast_fit(&l->range, v))
		return;
	fault->value.u64 = v->u64;
	fault->found = 1;
}

LT_ELEMENT void lt_check_pack(const struct lt_launch *l, float *x)
{
	if (!l->checked)
		return;
	LT_EACH(j, LT_PACK) {
		union lt_value v = { 0 };

		v.f32 = x[j];
		lt_check_value(l, &v);
		x[j] = v.f32;
	}
}

/* Any op, dtypes and strides. A thread writes l->group elements, so that none shares a byte. */
LT_ELEMENT void lt_kernel_map(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *operands = l->it.operands;

	for (uint64_t i = thread * l->group; i < l->count && i < (thread + 1) * l->group; i++) {
		struct lt_place p = lt_locate(&l->it, i);
		union lt_value v[LT_OPERANDS];

		LT_EACH(k, LT_OPERANDS - 1)
			v[k + 1] = lt_read(&operands[k + 1], p.at[k + 1], l->work);
		if (l->affine) {
			if (l->work == LT_F32)
				v[1].f32 *= v[2].f32;
			else
				v[1].f64 *= v[2].f64;
			v[2] = v[3];
		}
		lt_check_value(l, &v[1]);
		v[0] = v[1];
#define X(type, field, ...)    \
	if (l->work == (type)) \
		lt_map_##field(l->op, &v[0].field, &v[1].field, &v[2].field, &v[3].field, 1);
		LT_REAL_WORK(X, 0)
		LT_INTEGER_WORK(X, 0)
#undef X
		lt_put(operands->dtype, operands->data, p.at[0], v[0], l->work);
	}
}

/* LT_PACK elements from @at, as F32. */
LT_ELEMENT void lt_read_pack_as(enum lt_dtype dtype, float *x, const char *data, uint64_t at)
{
	size_t size = lt_size_in_pack(dtype), n = size > 2 ? LT_PACK_BYTES / size : LT_PACK;

	LT_EACH(part, LT_PACK / n) {
		struct lt_pack pack = lt_pack_load(data + (at + part * n) * size, n * size);
		union lt_value v[LT_PACK];

		if (!lt_pack_try_get(v, dtype, &pack, n))
			lt_pack_get(v, dtype, &pack, n);
		LT_EACH(j, n)
			x[part * n + j] = lt_convert(v[j], lt_work_type(dtype), LT_F32).f32;
	}
}

LT_ELEMENT void lt_write_pack_as(enum lt_dtype dtype, char *data, uint64_t at, const float *x)
{
	size_t size = lt_size_in_pack(dtype), n = size > 2 ? LT_PACK_BYTES / size : LT_PACK;

	LT_EACH(part, LT_PACK / n) {
		union lt_value v[LT_PACK];
		struct lt_pack pack;

		LT_EACH(j, n)
			v[j].f32 = x[part * n + j];
		if (!lt_pack_try_put(&pack, dtype, v, LT_F32, n))
			lt_pack_put(&pack, dtype, v, LT_F32, n);
		lt_pack_store(data + (at + part * n) * size, pack, n * size);
	}
}

LT_ELEMENT void lt_read_pack(float *x, const struct lt_operand *from, uint64_t at, bool moves)
{
	float same;

	if (moves) {
#define X(type)                                           \
	if (from->dtype == (type)) {                      \
		lt_read_pack_as(type, x, from->data, at); \
		return;                                   \
	}
		LT_PACKS_READ(X)
#undef X
	}
	same = lt_read(from, at, LT_F32).f32;
	LT_EACH(j, LT_PACK)
		x[j] = same;
}

LT_ELEMENT void lt_write_pack(const struct lt_operand *to, uint64_t at, const float *x)
{
#define X(type)                                          \
	if (to->dtype == (type)) {                       \
		lt_write_pack_as(type, to->data, at, x); \
		return;                                  \
	}
	LT_PACKS_WRITTEN(X)
#undef X
}

/* From a row of @period F32 values that repeats, starting at its element @i. */
LT_ELEMENT void lt_read_repeating(float *x, const struct lt_operand *from, uint32_t i,
				  uint32_t period)
{
	LT_EACH(j, LT_PACK) {
		x[j] = lt_get(LT_F32, from->data, from->at + i).f32;
		i = i + 1 == period ? 0 : i + 1;
	}
}

/* The fast path of a map: aligned rows of the commonest dtypes, with wide loads and stores. */
LT_ELEMENT void lt_kernel_packs(const struct lt_launch *l, uint64_t thread)
{
	struct lt_place p = lt_locate(&l->it, thread * LT_PACK);
	float x[LT_OPERANDS][LT_PACK];

	LT_EACH(k, LT_OPERANDS - 1) {
		const struct lt_operand *from = &l->it.operands[k + 1];

		if (k && l->period && from->data)
			lt_read_repeating(x[k + 1], from, (uint32_t)(thread * LT_PACK % l->period),
					  l->period);
		else
			lt_read_pack(x[k + 1], from, p.at[k + 1], l->it.dims->stride[k + 1]);
	}
	if (l->affine) {
		LT_EACH(j, LT_PACK) {
			x[1][j] *= x[2][j];
			x[2][j] = x[3][j];
		}
	}
	lt_check_pack(l, x[1]);
	lt_map_f32(l->op, x[0], x[1], x[2], x[3], LT_PACK);
	lt_write_pack(l->it.operands, p.at[0], x[0]);
}

LT_ELEMENT void lt_kernel_series(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *to = l->it.operands;

	for (uint64_t i = thread * l->group; i < l->count && i < (thread + 1) * l->group; i++) {
		struct lt_place p = lt_locate(&l->it, i);

		lt_put(to->dtype, to->data, p.at[0], lt_series_at(&l->series, p.at[1]),
		       l->series.work);
	}
}

#endif
