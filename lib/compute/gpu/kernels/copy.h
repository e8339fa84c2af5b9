/* SPDX-License-Identifier: MIT */
/* Copies and gathers, with any strides, in units of up to 16 bytes. */
#ifndef LT_COMPUTE_GPU_KERNELS_COPY_H
#define LT_COMPUTE_GPU_KERNELS_COPY_H

#include "compute/gpu/kernels/pack.h"

/* No unit is read from here, and zeros are written in its place. */
#define LT_NOWHERE UINT64_MAX

/* All loads come before any store, so that several are in flight. */
#define LT_MOVE_UNITS(T)                                                              \
	do {                                                                          \
		T held[LT_UNITS_EACH] = { 0 };                                        \
		LT_EACH(j, LT_UNITS_EACH)                                             \
			if (from[j] != LT_NOWHERE)                                    \
				held[j] = ((const T *)it->operands[1].data)[from[j]]; \
		LT_EACH(j, LT_UNITS_EACH)                                             \
			if (thread + j * l->threads < l->count)                       \
				((T *)it->operands[0].data)[to[j]] = held[j];         \
	} while (0)

/* With an operand 2, the source's index along the last dimension is looked up there. */
LT_ELEMENT void lt_kernel_units(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_iter *it = &l->it;
	const uint64_t *indices = (const uint64_t *)it->operands[2].data;
	uint64_t to[LT_UNITS_EACH], from[LT_UNITS_EACH], place[LT_UNITS_EACH];

	LT_EACH(j, LT_UNITS_EACH) {
		uint64_t i = thread + j * l->threads;
		struct lt_place p = lt_locate(it, i < l->count ? i : 0);

		to[j] = p.at[0];
		from[j] = p.at[1];
		place[j] = p.at[2];
	}
	if (indices) {
		uint64_t pitch = it->dims[it->rank - 1].stride[1];

		LT_EACH(j, LT_UNITS_EACH) {
			uint64_t row = indices[place[j]];

			from[j] = row < l->rows ? from[j] + (row - place[j]) * pitch : LT_NOWHERE;
		}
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

#endif
