/* SPDX-License-Identifier: MIT */
/* The GPU's kernels. Threads share nothing, so the fake driver can run them one after another. */
#ifndef LT_COMPUTE_GPU_KERNELS_H
#define LT_COMPUTE_GPU_KERNELS_H

#include <lazytensor/stats.h>

#include "compute/element/fold.h"
#include "compute/element/quant.h"
#include "compute/element/series.h"
#include "compute/element/tally.h"
#include "compute/gpu/launch.h"

#ifdef __CUDACC__
#define LT_EACH(i, n) _Pragma("unroll") for (size_t i = 0; i < (n); i++)
#define LT_COUNT_ONE(counter) atomicAdd((unsigned long long *)(counter), 1ULL)
#else
#define LT_EACH(i, n) for (size_t i = 0; i < (n); i++) /* NOLINT(bugprone-macro-parentheses) */
#define LT_COUNT_ONE(counter) (++*(counter))
#endif

/* NOLINTBEGIN(bugprone-branch-clone, misc-redundant-expression): one row can be like another */
LT_REAL_WORK(LT_DEFINE_MAP, LT_REAL_OPS)
LT_INTEGER_WORK(LT_DEFINE_MAP, LT_INTEGER_OPS)
/* NOLINTEND(bugprone-branch-clone, misc-redundant-expression) */

/* The widest load and store. */
struct __attribute__((aligned(16), may_alias)) lt_pack {
	uint32_t words[4];
};

struct lt_place {
	uint64_t at[LT_OPERANDS];
};

LT_ELEMENT struct lt_place lt_origin(const struct lt_iter *it)
{
	struct lt_place place;

	LT_EACH(k, LT_OPERANDS)
		place.at[k] = it->operands[k].at;
	return place;
}

/* Moves on to element @i of dimensions @first to @end. Division in 32 bits is far cheaper. */
LT_ELEMENT struct lt_place lt_advance(struct lt_place place, const struct lt_iter *it,
				      uint32_t first, uint32_t end, uint64_t i)
{
	for (uint32_t d = first; d < end; d++) {
		uint64_t size = it->dims[d].size;
		uint64_t rest = d + 1 == end	 ? 0 :
				(i | size) >> 32 ? i / size :
						   (uint32_t)i / (uint32_t)size;

		LT_EACH(k, LT_OPERANDS)
			place.at[k] += (i - rest * size) * it->dims[d].stride[k];
		i = rest;
	}
	return place;
}

LT_ELEMENT struct lt_place lt_locate(const struct lt_iter *it, uint64_t i)
{
	return lt_advance(lt_origin(it), it, 0, it->rank, i);
}

LT_ELEMENT union lt_value lt_read(const struct lt_operand *from, uint64_t at, enum lt_dtype work)
{
	if (!from->data)
		return from->number;
	return lt_convert(lt_get(from->dtype, from->data, at), lt_work_type(from->dtype), work);
}

/* All loads come before any store, so that several are in flight. */
#define LT_MOVE_UNITS(T)                                                              \
	do {                                                                          \
		T held[LT_UNITS_EACH] = { 0 };                                        \
		LT_EACH(j, LT_UNITS_EACH)                                             \
			if (thread + j * l->threads < l->count)                       \
				held[j] = ((const T *)it->operands[1].data)[from[j]]; \
		LT_EACH(j, LT_UNITS_EACH)                                             \
			if (thread + j * l->threads < l->count)                       \
				((T *)it->operands[0].data)[to[j]] = held[j];         \
	} while (0)

/* A copy. With an operand 2, the source's index along the last dimension is looked up there. */
LT_ELEMENT void lt_kernel_units(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_iter *it = &l->it;
	const uint64_t *rows = (const uint64_t *)it->operands[2].data;
	uint64_t to[LT_UNITS_EACH], from[LT_UNITS_EACH];

	LT_EACH(j, LT_UNITS_EACH) {
		uint64_t i = thread + j * l->threads;
		struct lt_place p = lt_locate(it, i < l->count ? i : 0);

		to[j] = p.at[0];
		from[j] = p.at[1] +
			  (rows ? (rows[p.at[2]] - p.at[2]) * it->dims[it->rank - 1].stride[1] : 0);
	}
	if (it->operands->dtype == LT_C128)
		LT_MOVE_UNITS(struct lt_pack);
	else if (it->operands->dtype == LT_U64)
		LT_MOVE_UNITS(uint64_t);
	else if (it->operands->dtype == LT_U32)
		LT_MOVE_UNITS(uint32_t);
	else if (it->operands->dtype == LT_U16)
		LT_MOVE_UNITS(uint16_t);
	else
		LT_MOVE_UNITS(uint8_t);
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

LT_ELEMENT void lt_read_pack(float *x, const struct lt_operand *from, uint64_t at, bool moves)
{
	struct lt_pack pack;

	if (!moves) {
		float same = lt_read(from, at, LT_F32).f32;

		LT_EACH(j, LT_PACK)
			x[j] = same;
	} else if (from->dtype != LT_F32 && from->dtype != LT_F16 && from->dtype != LT_BF16) {
		uint64_t bytes = ((const uint64_t *)from->data)[at / 8];

		LT_EACH(j, LT_PACK) {
			uint8_t code = (uint8_t)(bytes >> 8 * j);

			x[j] = from->dtype == LT_U8	 ? (float)code :
			       from->dtype == LT_F8_E4M3 ? lt_get(LT_F8_E4M3, &code, 0).f32 :
							   lt_get(LT_F8_E5M2, &code, 0).f32;
		}
	} else if (from->dtype == LT_F32) {
		LT_EACH(half, 2) {
			pack = ((const struct lt_pack *)from->data)[at / 4 + half];
			LT_EACH(j, 4)
				x[4 * half + j] = lt_bits_float(pack.words[j]);
		}
	} else {
		pack = ((const struct lt_pack *)from->data)[at / 8];
		LT_EACH(j, LT_PACK) {
			uint16_t code = (uint16_t)(pack.words[j / 2] >> j % 2 * 16);

			x[j] = from->dtype == LT_F16 ? lt_f16_decode(code) : lt_bf16_decode(code);
		}
	}
}

LT_ELEMENT void lt_write_pack(const struct lt_operand *to, uint64_t at, const float *x)
{
	struct lt_pack pack;

	if (to->dtype == LT_F32) {
		LT_EACH(half, 2) {
			LT_EACH(j, 4)
				pack.words[j] = lt_float_bits(x[4 * half + j]);
			((struct lt_pack *)to->data)[at / 4 + half] = pack;
		}
		return;
	}
	if (to->dtype != LT_F16 && to->dtype != LT_BF16) {
		uint64_t bytes = 0;

		LT_EACH(j, LT_PACK) {
			uint8_t code = 0;
			union lt_value v;

			v.f32 = x[j];
			if (to->dtype == LT_U8)
				lt_put(LT_U8, &code, 0, v, LT_F32);
			else if (to->dtype == LT_F8_E4M3)
				lt_put(LT_F8_E4M3, &code, 0, v, LT_F32);
			else
				lt_put(LT_F8_E5M2, &code, 0, v, LT_F32);
			bytes |= (uint64_t)code << 8 * j;
		}
		((uint64_t *)to->data)[at / 8] = bytes;
		return;
	}
	LT_EACH(j, 4)
		pack.words[j] = to->dtype == LT_F16 ?
					lt_f16_encode(x[2 * j]) |
						(uint32_t)lt_f16_encode(x[2 * j + 1]) << 16 :
					lt_bf16_encode(x[2 * j]) |
						(uint32_t)lt_bf16_encode(x[2 * j + 1]) << 16;
	((struct lt_pack *)to->data)[at / 8] = pack;
}

/* The usual case of a map: aligned rows of the commonest dtypes, with wide loads and stores. */
LT_ELEMENT void lt_kernel_packs(const struct lt_launch *l, uint64_t thread)
{
	struct lt_place p = lt_locate(&l->it, thread * LT_PACK);
	float x[LT_OPERANDS][LT_PACK];

	LT_EACH(k, LT_OPERANDS - 1)
		lt_read_pack(x[k + 1], &l->it.operands[k + 1], p.at[k + 1],
			     l->it.dims->stride[k + 1]);
	if (l->affine) {
		LT_EACH(j, LT_PACK) {
			x[1][j] *= x[2][j];
			x[2][j] = x[3][j];
		}
	}
	lt_map_f32(l->op, x[0], x[1], x[2], x[3], LT_PACK);
	lt_write_pack(l->it.operands, p.at[0], x[0]);
}

LT_ELEMENT const uint8_t *lt_block_at(const struct lt_launch *l, uint64_t at)
{
	return (const uint8_t *)l->it.operands[1].data + (at >> l->block_shift) * l->block_bytes;
}

/* From a quantised dtype to any other, with any strides. */
LT_ELEMENT void lt_kernel_quants(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *operands = l->it.operands;

	for (uint64_t i = thread * l->group; i < (thread + 1) * l->group; i++) {
		struct lt_place p = lt_locate(&l->it, i);
		union lt_value v;

		v.f32 = lt_quant_value(operands[1].dtype, lt_block_at(l, p.at[1]),
				       p.at[1] & ((1U << l->block_shift) - 1));
		lt_put(operands->dtype, operands->data, p.at[0], v, LT_F32);
	}
}

/* The usual case of that: a thread finds its scales once, and stores a pack. */
LT_ELEMENT void lt_kernel_quant_packs(const struct lt_launch *l, uint64_t thread)
{
	struct lt_place p = lt_locate(&l->it, thread * LT_PACK);
	const uint8_t *block = lt_block_at(l, p.at[1]);
	unsigned int first = (p.at[1] & ((1U << l->block_shift) - 1)) / LT_PACK * LT_PACK;
	float x[LT_PACK] = { 0 };

#define X(type)                                \
	if (l->it.operands[1].dtype == (type)) \
		LT_EACH(j, LT_PACK)            \
			x[j] = lt_quant_value(type, block, first | j);
	LT_QUANTS(X)
#undef X
	lt_write_pack(l->it.operands, p.at[0], x);
}

LT_ELEMENT void lt_kernel_series(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *to = l->it.operands;

	for (uint64_t i = thread * l->group; i < l->count && i < (thread + 1) * l->group; i++) {
		struct lt_place p = lt_locate(&l->it, i);

		lt_put(to->dtype, to->data, p.at[0], lt_series_at(&l->series, to->dtype, p.at[1]),
		       l->series.work);
	}
}

/* A thread of a fold takes every l->group'th element of one output's l->count. */
struct lt_share {
	struct lt_place place;
	uint64_t part;
};

LT_ELEMENT struct lt_share lt_share_of(const struct lt_launch *l, uint64_t thread)
{
	uint64_t outputs = l->threads / l->group;
	struct lt_share share;

	share.part = l->across ? thread % l->group : thread / outputs;
	share.place = lt_advance(lt_origin(&l->it), &l->it, l->fold.reduced, l->it.rank,
				 l->across ? thread / l->group : thread % outputs);
	share.place.at[0] += share.part * outputs;
	return share;
}

#define LT_FOLD_CASE(fold, combiner, term, total)                \
	case fold: {                                             \
		A t = (term);                                    \
		sum.total = LT_COMBINE_##combiner(sum.total, t); \
		break;                                           \
	}

#define LT_FOLD_STEP(type, field, total, rows)                                      \
	if (f->work == (type)) {                                                    \
		typedef LT_FIELD_TYPE(total) A;                                     \
		__attribute__((unused)) A x = u.field, y = v.field, i = (A)p.at[3]; \
		switch (f->kind) {                                                  \
			rows(LT_FOLD_CASE, total) default : break;                  \
		}                                                                   \
	}

LT_ELEMENT void lt_kernel_fold(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *operands = l->it.operands;
	const struct lt_fold *f = &l->fold;
	struct lt_share share = lt_share_of(l, thread);
	union lt_value sum = lt_fold_identity(f);

	for (uint64_t n = share.part; n < l->count; n += l->group) {
		struct lt_place p = lt_advance(share.place, &l->it, 0, f->reduced, n);
		union lt_value u = lt_read(&operands[1], p.at[1], f->work),
			       v = lt_read(&operands[2], p.at[2], f->work);

		LT_FOLD_TYPES(LT_FOLD_STEP) /* NOLINT(misc-redundant-expression) */
	}
	lt_put(operands->dtype, operands->data, share.place.at[0], lt_fold_finish(f, sum),
	       f->total);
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
			sum += dtype == LT_F64 ? x[j].f64 : x[j].f32;
	}
	return sum;
}

/* The usual case of a fold: the sum of F64, F32, F16 or BF16 along one dimension. */
LT_ELEMENT void lt_kernel_sum(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *operands = l->it.operands;
	struct lt_share share = lt_share_of(l, thread);
	union lt_value sum;

	sum.f64 = operands[1].dtype == LT_F64 ? lt_sum_line(l, share, LT_F64) :
		  operands[1].dtype == LT_F32 ? lt_sum_line(l, share, LT_F32) :
		  operands[1].dtype == LT_F16 ? lt_sum_line(l, share, LT_F16) :
						lt_sum_line(l, share, LT_BF16);
	lt_put(operands->dtype, operands->data, share.place.at[0], lt_fold_finish(&l->fold, sum),
	       LT_F64);
}

/* Operand 0 is a struct lt_tally for each thread. */
LT_ELEMENT void lt_kernel_tally(const struct lt_launch *l, uint64_t thread)
{
	struct lt_tally tally = { 0 };

	for (uint64_t i = thread; i < l->count; i += l->threads)
		lt_tally_add(&tally,
			     lt_read(&l->it.operands[1], lt_locate(&l->it, i).at[1], LT_F64).f64);
	((struct lt_tally *)l->it.operands->data)[thread] = tally;
}

/* Operand 0 is l->group histograms, so that few threads contend for a bin. */
LT_ELEMENT void lt_kernel_bins(const struct lt_launch *l, uint64_t thread)
{
	uint64_t *bins = (uint64_t *)l->it.operands->data + thread % l->group * LT_STATS_BINS;

	for (uint64_t i = thread; i < l->count; i += l->threads) {
		double x = lt_read(&l->it.operands[1], lt_locate(&l->it, i).at[1], LT_F64).f64;

		if (fabs(x) < INFINITY)
			LT_COUNT_ONE(&bins[(int)(lt_cell(x, l->scale) - l->first_cell)]);
	}
}

#endif
