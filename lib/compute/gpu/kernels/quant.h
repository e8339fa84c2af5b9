/* SPDX-License-Identifier: MIT */
/* The kernels that dequantise. */
#ifndef LT_COMPUTE_GPU_KERNELS_QUANT_H
#define LT_COMPUTE_GPU_KERNELS_QUANT_H

#include "compute/element/quant.h"
#include "compute/gpu/kernels/map.h"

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
		union lt_value v = { 0 };

		v.f32 = lt_quant_value(operands[1].dtype, lt_block_at(l, p.at[1]),
				       p.at[1] & ((1U << l->block_shift) - 1));
		lt_check_value(l, &v);
		lt_put(operands->dtype, operands->data, p.at[0], v, LT_F32);
	}
}

/* The fast path of dequantising: a thread finds its scales once, and stores a pack. */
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
	LT_LATTICES(X)
#undef X
	lt_check_pack(l, x);
	lt_write_pack(l->it.operands, p.at[0], x);
}

#endif
