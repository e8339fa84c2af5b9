/* SPDX-License-Identifier: MIT */
/* Vectors of F32, to and from F32, F16 and BF16 in memory. They round as the element code does. */
#ifndef LT_COMPUTE_SIMD_FLOATS_H
#define LT_COMPUTE_SIMD_FLOATS_H

#include "compute/simd/isa.h"

#define WIDTH (VECTOR_BYTES / sizeof(float))

/* Calls an inline function with @dtype as a constant last argument. */
#define FOR_DTYPE(dtype, fn, ...)                      \
	((dtype) == LT_F32 ? fn(__VA_ARGS__, LT_F32) : \
	 (dtype) == LT_F16 ? fn(__VA_ARGS__, LT_F16) : \
			     fn(__VA_ARGS__, LT_BF16))

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));

/* memcpy() would move a wide vector in halves, by way of the stack. */
LT_STORED(stored_floats, floats);
LT_STORED(stored_halves, halves);

LT_ELEMENT size_t element_size(enum lt_dtype dtype)
{
	return dtype == LT_F32 ? 4 : dtype == LT_U8 ? 1 : 2;
}

/* Pixels, which are only ever a source. */
LT_ELEMENT floats load_bytes(const char *from)
{
#if VECTOR_BYTES == 64
	return (floats)_mm512_cvtepi32_ps(
		_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)));
#elif VECTOR_BYTES == 32
	return (floats)_mm256_cvtepi32_ps(
		_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)));
#else
	return (floats){ (uint8_t)from[0], (uint8_t)from[1], (uint8_t)from[2], (uint8_t)from[3] };
#endif
}

LT_ELEMENT floats load_floats(const char *from, enum lt_dtype dtype)
{
	halves h;

	if (dtype == LT_F32)
		return *(const stored_floats *)from;
	if (dtype == LT_U8)
		return load_bytes(from);
	h = *(const stored_halves *)from;
#if VECTOR_BYTES == 64
	return dtype == LT_F16 ? (floats)_mm512_cvtph_ps((__m256i)h) :
				 (floats)((words)_mm512_cvtepu16_epi32((__m256i)h) << 16);
#elif VECTOR_BYTES == 32
	return dtype == LT_F16 ? (floats)_mm256_cvtph_ps((__m128i)h) :
				 (floats)((words)_mm256_cvtepu16_epi32((__m128i)h) << 16);
#else
	floats v = (floats)(CONVERT_VECTOR(h, words) << 16);
	for (size_t i = 0; dtype == LT_F16 && i < WIDTH; i++)
		v[i] = lt_f16_decode(h[i]);
	return v;
#endif
}

/* Each in the top half of its word. */
LT_ELEMENT words round_to_bf16(floats v)
{
	words bits = (words)v, nan = (words)(v != v); /* NOLINT(misc-redundant-expression) */

	return (bits + (~nan & (0x7fff + (bits >> 16 & 1)))) | (nan & LT_F32_QUIET);
}

/* Two vectors, as packing works on pairs. */
LT_ELEMENT void store_floats(char *to, floats a, floats b, enum lt_dtype dtype)
{
	if (dtype == LT_F32) {
		((stored_floats *)to)[0] = a;
		((stored_floats *)to)[1] = b;
		return;
	}
#if VECTOR_BYTES == 32
	if (dtype == LT_BF16) {
		__m256i both = _mm256_packus_epi32((__m256i)(round_to_bf16(a) >> 16),
						   (__m256i)(round_to_bf16(b) >> 16));

		_mm256_storeu_si256((void *)to, _mm256_permute4x64_epi64(both, 0xd8));
	} else {
		_mm256_storeu_si256(
			(void *)to,
			_mm256_set_m128i(_mm256_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT),
					 _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT)));
	}
#elif VECTOR_BYTES == 64
	if (dtype == LT_BF16) {
		__m512i both = _mm512_packus_epi32((__m512i)(round_to_bf16(a) >> 16),
						   (__m512i)(round_to_bf16(b) >> 16));

		_mm512_storeu_si512(to, _mm512_permutexvar_epi64(
						_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), both));
	} else {
		__m512i low = _mm512_castsi256_si512(_mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));

		_mm512_storeu_si512(
			to,
			_mm512_inserti64x4(low, _mm512_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT), 1));
	}
#else
	UNROLLED(size_t k = 0; k < 2; k++) {
		floats v = k ? b : a;
		halves h = CONVERT_VECTOR(round_to_bf16(v) >> 16, halves);

		for (size_t i = 0; dtype == LT_F16 && i < WIDTH; i++)
			h[i] = lt_f16_encode(v[i]);
		((stored_halves *)to)[k] = h;
	}
#endif
}

#endif
