/* SPDX-License-Identifier: MIT */
/* The commonest fold: the sum of F64, F32, F16 or BF16 along one dimension. */
#ifndef LT_COMPUTE_GPU_KERNELS_SUM_H
#define LT_COMPUTE_GPU_KERNELS_SUM_H

#include "compute/gpu/kernels/fold.h"
#include "compute/gpu/kernels/pack.h"

LT_ELEMENT void lt_sum_finish(const struct lt_launch *l, uint64_t at, double sum)
{
	union lt_value v;

	v.f64 = sum;
	lt_put(l->it.operands->dtype, l->it.operands->data, at, lt_fold_finish(&l->fold, v),
	       LT_F64);
}

LT_ELEMENT double lt_sum_term(union lt_value v, enum lt_dtype dtype)
{
	return dtype == LT_F64 ? v.f64 : v.f32;
}

LT_ELEMENT double lt_sum_line(const struct lt_launch *l, struct lt_share share, enum lt_dtype dtype)
{
	const char *data = l->it.operands[1].data;
	uint64_t stride = l->it.dims->stride[1];
	double sum = 0;

	for (uint64_t n = share.part; n < l->count; n += LT_PACK * l->group) {
		union lt_value x[LT_PACK] = { { 0 } };

		LT_EACH(j, LT_PACK) {
			uint64_t i = n + j * l->group;

			if (i < l->count)
				x[j] = lt_get(dtype, data, share.place.at[1] + i * stride);
		}
		LT_EACH(j, LT_PACK)
			sum += lt_sum_term(x[j], dtype);
	}
	return sum;
}

/* With any strides. */
LT_ELEMENT void lt_kernel_sum(const struct lt_launch *l, uint64_t thread)
{
	enum lt_dtype dtype = l->it.operands[1].dtype;
	struct lt_share share = lt_share_of(l, thread, 1);

	lt_sum_finish(l, share.place.at[0],
		      dtype == LT_F64 ? lt_sum_line(l, share, LT_F64) :
		      dtype == LT_F32 ? lt_sum_line(l, share, LT_F32) :
		      dtype == LT_F16 ? lt_sum_line(l, share, LT_F16) :
					lt_sum_line(l, share, LT_BF16));
}

/* Loads the packs that are @step bytes apart from @at on. Those from @end on are zeros. */
LT_ELEMENT void lt_sum_load(struct lt_pack *packs, const char *first, uint64_t at, uint64_t step,
			    uint64_t end)
{
	memset(packs, 0, LT_SUM_PACKS * sizeof(*packs));
	LT_EACH(p, LT_SUM_PACKS)
		if (at + p * step < end)
			packs[p] = lt_pack_load(first + at + p * step, LT_PACK_BYTES);
}

/*
 * Takes the share's part of @count packs, which are @pitch bytes apart from @first on, and adds
 * element j of each to @sums[j]. Each iteration loads for the next: within one, the assembler
 * would put each load off until its use, and only one would be in flight.
 */
LT_ELEMENT void lt_sum_packs(double *sums, const struct lt_launch *l, struct lt_share share,
			     enum lt_dtype dtype, const char *first, uint64_t pitch, uint64_t count)
{
	size_t n = LT_PACK_BYTES / lt_size_in_pack(dtype);
	uint64_t at = share.part * pitch, end = count * pitch, step = l->group * pitch;
	struct lt_pack packs[LT_SUM_PACKS];

	lt_sum_load(packs, first, at, step, end);
	LT_ROLLED
	while (at < end) {
		LT_EACH(p, LT_SUM_PACKS) {
			union lt_value v[LT_PACK];

			lt_pack_get(v, dtype, &packs[p], n);
			LT_EACH(j, n)
				sums[j] += lt_sum_term(v[j], dtype);
		}
		at += LT_SUM_PACKS * step;
		lt_sum_load(packs, first, at, step, end);
	}
}

/* Each output's elements are contiguous. Those outside the whole packs are added singly. */
LT_ELEMENT void lt_sum_rows(const struct lt_launch *l, uint64_t thread, enum lt_dtype dtype)
{
	struct lt_share share = lt_share_of(l, thread, 1);
	size_t size = lt_size_in_pack(dtype), n = LT_PACK_BYTES / size;
	const char *row = l->it.operands[1].data + share.place.at[1] * size;
	uint64_t head = (0 - (uintptr_t)row) % LT_PACK_BYTES / size, packs = (l->count - head) / n;
	double sums[LT_PACK] = { 0 }, sum = 0;

	lt_sum_packs(sums, l, share, dtype, row + head * size, LT_PACK_BYTES, packs);
	LT_ROLLED
	for (uint64_t i = share.part; i < l->count - packs * n; i += l->group)
		sum += lt_sum_term(lt_get(dtype, row, i < head ? i : i + packs * n), dtype);
	LT_EACH(j, n)
		sum += sums[j];
	lt_sum_finish(l, share.place.at[0], sum);
}

/* The elements of neighbouring outputs are contiguous, and dimension 1 steps by a pack of them. */
LT_ELEMENT void lt_sum_columns(const struct lt_launch *l, uint64_t thread, enum lt_dtype dtype)
{
	size_t size = lt_size_in_pack(dtype), n = LT_PACK_BYTES / size;
	struct lt_share share = lt_share_of(l, thread, n);
	double sums[LT_PACK] = { 0 };

	lt_sum_packs(sums, l, share, dtype, l->it.operands[1].data + share.place.at[1] * size,
		     l->it.dims->stride[1] * size, l->count);
	/* The sums move down, as an index that varies would take them out of registers. */
	LT_ROLLED
	for (size_t i = 0; i < n; i++) {
		lt_sum_finish(l, share.place.at[0] + i * (l->it.dims[1].stride[0] / n), sums[0]);
		LT_EACH(j, n - 1)
			sums[j] = sums[j + 1];
	}
}

#define X(dtype, way)                                                                             \
	LT_ELEMENT void lt_kernel_sum_##way##_##dtype(const struct lt_launch *l, uint64_t thread) \
	{                                                                                         \
		lt_sum_##way(l, thread, LT_##dtype);                                              \
	}
LT_SUMMED_ROWS(X, rows)
LT_COMMON_FLOATS(X, columns)
#undef X

#endif
