/* SPDX-License-Identifier: MIT */
/*
 * The values in ggml's lattice types, IQ1 to IQ3. A block is eight parts of 32 elements, and a part
 * is four groups of eight. A group is a point from a table, or two points of four coordinates,
 * times its signs and a scale. F32 holds every product exactly, so their order does not matter.
 */
#ifndef LT_COMPUTE_ELEMENT_LATTICE_H
#define LT_COMPUTE_ELEMENT_LATTICE_H

#include "compute/element/block.h"
#include "compute/element/lattice-tables.h"

/* clang-format off */
#define LT_LATTICES(X) \
	X(LT_IQ1_S) X(LT_IQ1_M) X(LT_IQ2_XXS) X(LT_IQ2_XS) X(LT_IQ2_S) X(LT_IQ3_XXS) X(LT_IQ3_S)
/* clang-format on */

struct lt_lattice_group {
	uint64_t sizes; /* a byte for each element */
	unsigned int minus; /* a bit for each element */
};

/* An IQ1 coordinate is moved up or down by an eighth. This counts eighths, from -9. */
LT_ELEMENT uint64_t lt_lattice_moved(unsigned int index, unsigned int down)
{
	return lt_iq1_points[index] * 8 + (down ^ 1) * 0x0202020202020202;
}

LT_ELEMENT uint64_t lt_lattice_pair(const uint32_t *points, unsigned int a, unsigned int b)
{
	return points[a] | (uint64_t)points[b] << 32;
}

/* Group @g of part @j. */
LT_ELEMENT struct lt_lattice_group lt_lattice_group(enum lt_dtype dtype, const uint8_t *b, size_t j,
						    size_t g)
{
	struct lt_lattice_group group = { 0, 0 };
	const uint8_t *pair = b + 2 + 8 * j + 2 * g;
	unsigned int bits;

	switch (dtype) {
	case LT_IQ1_S:
		bits = lt_quant_little(b + 34 + 2 * j, 2);
		group.sizes =
			lt_lattice_moved(b[2 + 4 * j + g] | (bits >> 3 * g & 7) << 8, bits >> 15);
		break;
	case LT_IQ1_M:
		bits = b[32 + 2 * j + g / 2] >> g % 2 * 4;
		group.sizes = lt_lattice_moved(b[4 * j + g] | (bits & 7) << 8, bits >> 3 & 1);
		break;
	case LT_IQ2_XXS:
		group.sizes = lt_iq2_xxs_points[b[2 + 8 * j + g]];
		group.minus = lt_even_signs[lt_quant_little(b + 6 + 8 * j, 4) >> 7 * g & 127];
		break;
	case LT_IQ2_XS:
		bits = lt_quant_little(pair, 2);
		group.sizes = lt_iq2_xs_points[bits & 511];
		group.minus = lt_even_signs[bits >> 9];
		break;
	case LT_IQ2_S:
		group.sizes = lt_iq2_s_points[b[2 + 4 * j + g] | (b[66 + j] >> 2 * g & 3) << 8];
		group.minus = b[34 + 4 * j + g];
		break;
	case LT_IQ3_XXS:
		group.sizes = lt_lattice_pair(lt_iq3_xxs_points, pair[0], pair[1]);
		group.minus = lt_even_signs[lt_quant_little(b + 66 + 4 * j, 4) >> 7 * g & 127];
		break;
	default:
		bits = b[66 + j] >> 2 * g;
		group.sizes = lt_lattice_pair(lt_iq3_s_points, pair[0] | (bits & 1) << 8,
					      pair[1] | (bits & 2) << 7);
		group.minus = b[74 + 4 * j + g];
	}
	return group;
}

/* What all of a block's scales are odd multiples of. */
LT_ELEMENT float lt_lattice_unit(enum lt_dtype dtype, const uint8_t *b)
{
	float share = dtype == LT_IQ3_S ? 1.0F : dtype == LT_IQ3_XXS ? 0.25F : 0.125F;
	uint16_t code = lt_quant_little(b, 2);

	/* Its F16 is spread over the top nibbles of four words. */
	if (dtype == LT_IQ1_M)
		code = b[49] >> 4 | (b[51] & 0xf0) | (b[53] & 0xf0) << 4 | (b[55] & 0xf0) << 8;
	return lt_quant_f16(code) * share;
}

/* For half @h of part @j, the n of its scale of 2n + 1 units. */
LT_ELEMENT int lt_lattice_step(enum lt_dtype dtype, const uint8_t *b, size_t j, size_t h)
{
	switch (dtype) {
	case LT_IQ1_S:
		return b[35 + 2 * j] >> 4 & 7;
	case LT_IQ1_M:
		return (int)(lt_quant_little(b + 48 + j / 2 * 2, 2) >> (j % 2 * 6 + h * 3) & 7);
	case LT_IQ2_XXS:
		return b[9 + 8 * j] >> 4;
	case LT_IQ2_XS:
		return b[66 + j] >> 4 * h & 15;
	case LT_IQ2_S:
		return b[74 + j] >> 4 * h & 15;
	case LT_IQ3_XXS:
		return b[69 + 4 * j] >> 4;
	default:
		return b[106 + j / 2] >> j % 2 * 4 & 15;
	}
}

/* Element @i of part @j of the block at @b, whose lt_lattice_unit() is @unit. */
LT_ELEMENT lt_reals lt_lattice_value(enum lt_dtype dtype, const uint8_t *b, float unit,
				     unsigned int j, unsigned int i)
{
	struct lt_lattice_group own = lt_lattice_group(dtype, b, j, i / 8);
	struct lt_lattice_group next = lt_lattice_group(dtype, b, j, i / 8 | 1);
	int multiple = 2 * lt_lattice_step(dtype, b, j, i / 16) + 1;
	lt_ints code = lt_lanes_of_words(own.sizes, next.sizes, i);

	if (dtype == LT_IQ1_S || dtype == LT_IQ1_M)
		code -= 9;
	else
		code = lt_lanes_negate(code, own.minus, next.minus, i);
	return unit * (float)multiple * lt_lanes_real(code);
}

#endif
