/* SPDX-License-Identifier: MIT */
/*
 * The values in ggml's quantised blocks. Sixteen elements in a row share their scales and shifts,
 * so one formula serves for one element or for a vector of up to sixteen.
 */
#ifndef LT_COMPUTE_ELEMENT_QUANT_H
#define LT_COMPUTE_ELEMENT_QUANT_H

#include "compute/element/block.h"
#include "compute/element/lattice.h"

LT_ELEMENT lt_ints lt_quant_byte(const uint8_t *p, unsigned int i)
{
	return (lt_lanes_u8(p + i) ^ 128) - 128;
}

/* Of fields of @bits, where @run elements in a row take the same field of as many bytes. */
LT_ELEMENT lt_ints lt_quant_field(const uint8_t *p, unsigned int i, unsigned int bits,
				  unsigned int run)
{
	unsigned int fields = 8 / bits;

	return lt_lanes_u8(p + i / run / fields * run + i % run) >> (int)(i / run % fields * bits) &
	       ((1 << bits) - 1);
}

/* The nibbles of a block of 32, with a fifth bit from the word before them. */
LT_ELEMENT lt_ints lt_quant_five(const uint8_t *p, unsigned int i)
{
	int32_t high;

	memcpy(&high, p, sizeof(high));
	return lt_quant_field(p + 4, i, 4, 16) | ((high >> i) >> lt_lanes_number() & 1) << 4;
}

/* Q4_K and Q5_K: eight scales and eight minima, of six bits each. */
LT_ELEMENT lt_reals lt_quant_k(const uint8_t *b, unsigned int j, lt_ints code)
{
	const uint8_t *s = b + 4;
	int scale = j < 4 ? s[j] & 63 : (s[j + 4] & 15) | s[j - 4] >> 6 << 4;
	int least = j < 4 ? s[j + 4] & 63 : s[j + 4] >> 4 | s[j] >> 6 << 4;

	return lt_quant_half(b) * (float)scale * lt_lanes_real(code) -
	       lt_quant_half(b + 2) * (float)least;
}

/* 2 to the power of @e - 128, which is subnormal for 0 and 1. */
LT_ELEMENT float lt_quant_power(uint32_t e)
{
	return lt_bits_float(e < 2 ? 0x200000U << e : (e - 1) << 23);
}

/*
 * TQ1_0: a byte is a fraction with five digits in base 3, and multiplying brings one to the front.
 * The elements lie in runs of 32, then of 16, then of 4, which take the same digit of as many
 * bytes.
 */
LT_ELEMENT lt_ints lt_quant_trit(const uint8_t *b, unsigned int i)
{
	const uint64_t powers = 0x511b090301, first = 0x0303030301010101;
	uint64_t last = lt_quant_little(b + 48, 4) * 0x100000001;
	lt_ints moved;

	if (i < 160)
		moved = lt_lanes_u8(b + i % 32) * (uint8_t)(powers >> i / 32 * 8);
	else if (i < 240)
		moved = lt_lanes_u8(b + 32 + i % 16) * (uint8_t)(powers >> (i - 160) / 16 * 8);
	else
		moved = lt_lanes_of_words(last, last, i) *
			lt_lanes_of_words(i < 248 ? first : 9 * first, 9 * first, i);
	return (moved & 255) * 3 >> 8;
}

/*
 * NVFP4: half of an E4M3 with no sign, for which ggml takes the code of NaN as 0. The same bits
 * in an F16 are 2^-8 of the E4M3, subnormals included.
 */
LT_ELEMENT float lt_quant_e4m3(uint8_t code)
{
	return lt_quant_f16(code == 127 ? 0 : (code & 127) << 7) * 128.0F;
}

/* The types that dequantise, other than LT_LATTICES. */
/* clang-format off */
#define LT_QUANTS(X) \
	X(LT_Q4_0) X(LT_Q4_1) X(LT_Q5_0) X(LT_Q5_1) X(LT_Q8_0) \
	X(LT_Q2_K) X(LT_Q3_K) X(LT_Q4_K) X(LT_Q5_K) X(LT_Q6_K) \
	X(LT_IQ4_NL) X(LT_IQ4_XS) X(LT_TQ1_0) X(LT_TQ2_0) X(LT_MXFP4) X(LT_NVFP4)
/* clang-format on */

/* Element @i of the block at @b. It is rounded where ggml rounds, so the results are the same. */
LT_ELEMENT lt_reals lt_quant_value(enum lt_dtype dtype, const uint8_t *b, unsigned int i)
{
	const struct lt_codebook nonlinear = { 0xf6eaddcfbfad9881, 0x7159453526190d01 };
	const struct lt_codebook doubled_f4 = { 0x0c08060403020100, 0xf4f8fafcfdfeff00 };
	unsigned int g = i / 16, j = i / 32;
	uint64_t nibbles;
	lt_ints code;
	int scale;

	switch (dtype) {
	case LT_Q4_0:
		return lt_quant_half(b) * lt_lanes_real(lt_quant_field(b + 2, i, 4, 16) - 8);
	case LT_Q4_1:
		return lt_quant_half(b) * lt_lanes_real(lt_quant_field(b + 4, i, 4, 16)) +
		       lt_quant_half(b + 2);
	case LT_Q5_0:
		return lt_quant_half(b) * lt_lanes_real(lt_quant_five(b + 2, i) - 16);
	case LT_Q5_1:
		return lt_quant_half(b) * lt_lanes_real(lt_quant_five(b + 4, i)) +
		       lt_quant_half(b + 2);
	case LT_Q8_0:
		return lt_quant_half(b) * lt_lanes_real(lt_quant_byte(b + 2, i));
	case LT_Q2_K:
		code = lt_quant_field(b + 16, i, 2, 32);
		return lt_quant_half(b + 80) * (float)(b[g] & 15) * lt_lanes_real(code) -
		       lt_quant_half(b + 82) * (float)(b[g] >> 4);
	case LT_Q3_K:
		scale = (b[96 + g % 8] >> g / 8 * 4 & 15) | (b[104 + g % 4] >> g / 4 * 2 & 3) << 4;
		code = lt_quant_field(b + 32, i, 2, 32) | lt_quant_field(b, i, 1, 32) << 2;
		return lt_quant_half(b + 108) * (float)(scale - 32) * lt_lanes_real(code - 4);
	case LT_Q4_K:
		return lt_quant_k(b, j, lt_quant_field(b + 16, i, 4, 32));
	case LT_Q5_K:
		code = lt_quant_field(b + 48, i, 4, 32) | lt_quant_field(b + 16, i, 1, 32) << 4;
		return lt_quant_k(b, j, code);
	case LT_Q6_K:
		code = lt_quant_field(b, i, 4, 64) | lt_quant_field(b + 128, i, 2, 32) << 4;
		return lt_quant_half(b + 208) * (float)(int8_t)b[192 + g] *
		       lt_lanes_real(code - 32);
	case LT_IQ4_NL:
		code = lt_lanes_look_up(nonlinear, lt_quant_field(b + 2, i, 4, 16));
		return lt_quant_half(b) * lt_lanes_real(code);
	case LT_IQ4_XS:
		scale = (b[4 + j / 2] >> j % 2 * 4 & 15) | (lt_quant_u16(b + 2) >> 2 * j & 3) << 4;
		code = lt_lanes_look_up(nonlinear, lt_quant_field(b + 8, i, 4, 16));
		return lt_quant_half(b) * (float)(scale - 32) * lt_lanes_real(code);
	case LT_TQ1_0:
		return lt_quant_half(b + 52) * lt_lanes_real(lt_quant_trit(b, i) - 1);
	case LT_TQ2_0:
		return lt_quant_half(b + 64) * lt_lanes_real(lt_quant_field(b, i, 2, 32) - 1);
	case LT_MXFP4:
		code = lt_lanes_look_up(doubled_f4, lt_quant_field(b + 1, i, 4, 16));
		return lt_quant_power(b[0]) * lt_lanes_real(code);
	case LT_NVFP4:
		nibbles = lt_quant_little(b + 4 + (size_t)g * 8, 8);
		code = lt_lanes_of_words(nibbles >> i / 8 % 2 * 4, nibbles >> 4, i) & 15;
		return lt_quant_e4m3(b[g]) * lt_lanes_real(lt_lanes_look_up(doubled_f4, code));
	default:
		return lt_lattice_value(dtype, b, lt_lattice_unit(dtype, b), j, i % 32);
	}
}

#endif
