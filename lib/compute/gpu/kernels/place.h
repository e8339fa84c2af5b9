/* SPDX-License-Identifier: MIT */
/* Finding a thread's elements in the iterator. */
#ifndef LT_COMPUTE_GPU_KERNELS_PLACE_H
#define LT_COMPUTE_GPU_KERNELS_PLACE_H

#include "compute/gpu/launch.h"

/* Unrolled, so that an array that it indexes stays in registers. LT_ROLLED is for rare code. */
#ifdef __CUDACC__
#define LT_EACH(i, n) _Pragma("unroll") for (size_t i = 0; i < (n); i++)
#define LT_ROLLED _Pragma("unroll 1")
#else
#define LT_EACH(i, n) for (size_t i = 0; i < (n); i++) /* NOLINT(bugprone-macro-parentheses) */
#define LT_ROLLED
#endif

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
	LT_ROLLED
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
	struct lt_place place = lt_origin(it);

	if (it->rank > 1)
		return lt_advance(place, it, 0, it->rank, i);
	LT_EACH(k, LT_OPERANDS)
		place.at[k] += i * it->dims->stride[k];
	return place;
}

LT_ELEMENT union lt_value lt_read(const struct lt_operand *from, uint64_t at, enum lt_dtype work)
{
	if (!from->data)
		return from->number;
	return lt_convert(lt_get(from->dtype, from->data, at), lt_work_type(from->dtype), work);
}

#endif
