/* SPDX-License-Identifier: MIT */
/* For element/block.h: what it does to one element, done to a vector of them. */
#ifndef LT_COMPUTE_SIMD_LANES_H
#define LT_COMPUTE_SIMD_LANES_H

#include "compute/simd/floats.h"

typedef ints lt_ints;
typedef floats lt_reals;

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){ __VA_ARGS__ })
#endif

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
	return lane_numbers();
}

LT_ELEMENT lt_reals lt_lanes_real(lt_ints x)
{
	return CONVERT_VECTOR(x, lt_reals);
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

LT_ELEMENT lt_ints lt_lanes_of_words(uint64_t own, uint64_t next, unsigned int i)
{
#if VECTOR_BYTES == 64
	return (lt_ints)_mm512_cvtepu8_epi32(_mm_set_epi64x((int64_t)next, (int64_t)own));
#elif VECTOR_BYTES == 32
	return (lt_ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)own));
#elif __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	/* Each byte is spread to a lane by two shuffles, which SSE2 and NEON both have. */
	typedef uint8_t bytes __attribute__((vector_size(16)));
	typedef uint16_t pairs __attribute__((vector_size(16)));
	bytes x = (bytes)(lt_ints){ (int32_t)(own >> i % 8 * 8) };
	pairs y = (pairs)SHUFFLE(x, (bytes){ 0 }, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22,
				 7, 23);

	return (lt_ints)SHUFFLE(y, (pairs){ 0 }, 0, 8, 1, 9, 2, 10, 3, 11);
#else
	uint32_t four = (uint32_t)(own >> i % 8 * 8);

	return (lt_ints){ four & 255, four >> 8 & 255, four >> 16 & 255, four >> 24 };
#endif
}

LT_ELEMENT lt_ints lt_lanes_negate(lt_ints x, unsigned int own, unsigned int next, unsigned int i)
{
#if VECTOR_BYTES == 64
	return (lt_ints)_mm512_mask_sub_epi32((__m512i)x, (__mmask16)(own | next << 8),
					      _mm512_setzero_si512(), (__m512i)x);
#else
#if VECTOR_BYTES == 32
	lt_ints bit = { 1, 2, 4, 8, 16, 32, 64, 128 };
#else
	lt_ints bit = (lt_ints){ 1, 2, 4, 8 } << i % 8;
#endif
	lt_ints minus = (bit & (int32_t)own) == bit;

	return (x ^ minus) - minus;
#endif
}

#endif
