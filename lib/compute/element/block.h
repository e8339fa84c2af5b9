/* SPDX-License-Identifier: MIT */
/*
 * What the formulas of quantised blocks are written in. The lanes are one element, or with
 * LT_QUANT_VECTORS a vector of up to sixteen, which starts at a multiple of its width.
 */
#ifndef LT_COMPUTE_ELEMENT_BLOCK_H
#define LT_COMPUTE_ELEMENT_BLOCK_H

#include "compute/element/floats.h"

/* Sixteen signed bytes, from the lowest up. */
struct lt_codebook {
	uint64_t low, high;
};

#ifdef LT_QUANT_VECTORS
#include "compute/simd/lanes.h"
#else
typedef int32_t lt_ints;
typedef float lt_reals;

LT_ELEMENT lt_ints lt_lanes_u8(const uint8_t *p)
{
	return *p;
}

LT_ELEMENT lt_ints lt_lanes_number(void)
{
	return 0;
}

LT_ELEMENT lt_reals lt_lanes_real(lt_ints x)
{
	return (float)x;
}

LT_ELEMENT lt_ints lt_lanes_look_up(struct lt_codebook book, lt_ints code)
{
	return (int8_t)((code < 8 ? book.low : book.high) >> code % 8 * 8);
}

/* Byte @i % 8 of @own. Only a vector of sixteen goes on into @next. */
LT_ELEMENT lt_ints lt_lanes_of_words(uint64_t own, uint64_t next, unsigned int i)
{
	return (uint8_t)(own >> i % 8 * 8);
}

/* Negates where bit @i % 8 of @own is set. Only a vector of sixteen goes on into @next. */
LT_ELEMENT lt_ints lt_lanes_negate(lt_ints x, unsigned int own, unsigned int next, unsigned int i)
{
	return own >> i % 8 & 1 ? -x : x;
}
#endif

/* Blocks can lie at any address. */
LT_ELEMENT uint16_t lt_quant_u16(const uint8_t *p)
{
	uint16_t code;

	memcpy(&code, p, sizeof(code));
	return code;
}

/* A little-endian number of up to eight bytes. */
LT_ELEMENT uint64_t lt_quant_little(const uint8_t *p, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, p, size);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	word = __builtin_bswap64(word);
#endif
	return word;
}

LT_ELEMENT float lt_quant_f16(uint16_t code)
{
#if defined(LT_QUANT_VECTORS) && VECTOR_BYTES > 16
	return _cvtsh_ss(code);
#else
	return lt_f16_decode(code);
#endif
}

LT_ELEMENT float lt_quant_half(const uint8_t *p)
{
	return lt_quant_f16(lt_quant_u16(p));
}

#endif
