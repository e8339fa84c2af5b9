/* SPDX-License-Identifier: MIT */
/* For element/quant.h: what it does to one element, done to a vector of them. */
#ifndef LT_COMPUTE_SIMD_LANES_H
#define LT_COMPUTE_SIMD_LANES_H

#include "compute/simd/floats.h"

typedef int32_t lt_ints __attribute__((vector_size(VECTOR_BYTES)));
typedef floats lt_reals;

LT_ELEMENT lt_ints lt_lanes_u8(const uint8_t *p)
{
#if VECTOR_BYTES == 64
	return (lt_ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)p));
#elif VECTOR_BYTES == 32
	return (lt_ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p));
#else
	return (lt_ints){ p[0], p[1], p[2], p[3] };
#endif
}

LT_ELEMENT lt_ints lt_lanes_number(void)
{
	static const uint8_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

	return lt_lanes_u8(numbers);
}

LT_ELEMENT lt_reals lt_lanes_real(lt_ints x)
{
	return __builtin_convertvector(x, lt_reals);
}

/* A shuffle works on bytes, so each code goes to the top of its lane, where the sign belongs. */
LT_ELEMENT lt_ints lt_lanes_look_up(struct lt_codebook book, lt_ints code)
{
#if VECTOR_BYTES > 16
	__m128i bytes = _mm_set_epi64x((int64_t)book.high, (int64_t)book.low);
#endif
#if VECTOR_BYTES == 64
	return (lt_ints)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(bytes), (__m512i)(code << 24)) >>
	       24;
#elif VECTOR_BYTES == 32
	return (lt_ints)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes),
					    (__m256i)(code << 24)) >>
	       24;
#else
	for (size_t k = 0; k < WIDTH; k++) /* NOLINTNEXTLINE(bugprone-signed-char-misuse) */
		code[k] = (int8_t)((code[k] < 8 ? book.low : book.high) >> code[k] % 8 * 8);
	return code;
#endif
}

#endif
