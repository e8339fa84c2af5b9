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
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));

/* memcpy() would move a wide vector in halves, by way of the stack. */
LT_STORED(stored_floats, floats);
LT_STORED(stored_halves, halves);
LT_STORED(stored_doubles, doubles);

LT_ELEMENT size_t element_size(enum lt_dtype dtype)
{
	return dtype == LT_F32 ? 4 : dtype == LT_U8 || dtype == LT_BOOL ? 1 : 2;
}

LT_ELEMENT ints lane_numbers(void)
{
	static const int32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

	return (ints) * (const stored_floats *)numbers;
}

LT_ELEMENT ints greater(ints a, ints b)
{
#if VECTOR_BYTES == 64
	return (ints)_mm512_max_epi32((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32
	return (ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
#else
	return (a & (a > b)) | (b & ~(a > b));
#endif
}

LT_ELEMENT int32_t greatest(ints v)
{
#if VECTOR_BYTES == 64
	return _mm512_reduce_max_epi32((__m512i)v);
#else
#if VECTOR_BYTES == 32
	v = greater(v, (ints)_mm256_permute4x64_epi64((__m256i)v, 0x4e));
	v = greater(v, (ints)_mm256_shuffle_epi32((__m256i)v, 0x4e));
	v = greater(v, (ints)_mm256_shuffle_epi32((__m256i)v, 0xb1));
#else
	v = greater(v, (ints){ v[2], v[3], v[0], v[1] });
	v = greater(v, (ints){ v[1], v[0], v[3], v[2] });
#endif
	return v[0];
#endif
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

/* Reads only @n elements, from 0 to a vector's worth. The other lanes are 0. */
LT_ELEMENT floats load_first(const char *from, size_t n, enum lt_dtype dtype)
{
	size_t nbytes = n * element_size(dtype);
	stored_floats v = { 0 };

#if VECTOR_BYTES == 64
	__mmask16 used = (__mmask16)((1U << n) - 1);

	(void)nbytes;
	if (dtype == LT_F32)
		return _mm512_maskz_loadu_ps(used, from);
	if (dtype == LT_U8)
		return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(used, from)));
	v = (floats)_mm512_castsi256_si512(_mm256_maskz_loadu_epi16(used, from));
#elif VECTOR_BYTES == 32
	ints whole = (ints){ 0 } + (int32_t)(nbytes / 4);
	uint32_t rest = 0;

	for (size_t at = nbytes; dtype != LT_F32 && at % 4; at--)
		rest = rest << 8 | (uint8_t)from[at - 1];
	v = (floats)((words)_mm256_maskload_ps((const void *)from,
					       (__m256i)(lane_numbers() < whole)) |
		     ((words)(lane_numbers() == whole) & rest));
#else
	memcpy(&v, from, nbytes);
#endif
	return load_floats((const char *)&v, dtype);
}

/* Half a vector of F32. */
LT_ELEMENT doubles load_doubles(const lt_f32 *from)
{
#if VECTOR_BYTES == 64
	return _mm512_cvtps_pd(_mm256_loadu_ps((const void *)from));
#elif VECTOR_BYTES == 32
	return _mm256_cvtps_pd(_mm_loadu_ps((const void *)from));
#else
	return (doubles){ from[0], from[1] };
#endif
}

/* Adds halves until one lane is left, which is the same order for any width. Changes @parts. */
LT_ELEMENT double add_up(stored_doubles *parts, size_t count)
{
	typedef double pair __attribute__((vector_size(16)));
	pair last;

	UNROLLED(size_t half = count / 2; half; half /= 2)
		UNROLLED(size_t i = 0; i < half; i++)
			parts[i] += parts[half + i];
#if VECTOR_BYTES == 64
	__m256d four = _mm512_castpd512_pd256(parts[0]) + _mm512_extractf64x4_pd(parts[0], 1);
#elif VECTOR_BYTES == 32
	__m256d four = parts[0];
#endif
#if VECTOR_BYTES > 16
	last = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
#else
	last = parts[0];
#endif
	return last[0] + last[1];
}

/* Each in the top half of its word. This one is not for NaN. */
LT_ELEMENT words round_number_to_bf16(floats v)
{
	return (words)v + 0x7fff + ((words)v >> 16 & 1);
}

LT_ELEMENT words round_to_bf16(floats v)
{
#if VECTOR_BYTES == 64
	__m512i bits = (__m512i)v, down = (__m512i)((words)v + 0x7fff);
	__mmask16 odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));

	return (words)_mm512_mask_or_epi32(
		_mm512_mask_add_epi32(down, odd, bits, _mm512_set1_epi32(0x8000)),
		_mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q), bits, _mm512_set1_epi32(LT_F32_QUIET));
#else
	words bits = (words)v, nan = (words)(v != v); /* NOLINT(misc-redundant-expression) */

	return (~nan & round_number_to_bf16(v)) | (nan & (bits | LT_F32_QUIET));
#endif
}

/* Two masks, as BOOL. */
LT_ELEMENT void store_truths(char *to, ints a, ints b)
{
#if VECTOR_BYTES == 64
	_mm256_storeu_si256((void *)to, _mm256_set_m128i(_mm512_cvtepi32_epi8((__m512i)(b & 1)),
							 _mm512_cvtepi32_epi8((__m512i)(a & 1))));
#elif VECTOR_BYTES == 32
	__m256i both = _mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)a, (__m256i)b), 0xd8);

	_mm_storeu_si128((void *)to,
			 _mm_abs_epi8(_mm_packs_epi16(_mm256_castsi256_si128(both),
						      _mm256_extracti128_si256(both, 1))));
#else
	UNROLLED(size_t i = 0; i < WIDTH; i++) {
		to[i] = (char)(a[i] & 1);
		to[WIDTH + i] = (char)(b[i] & 1);
	}
#endif
}

/* Two vectors, as packing works on pairs. */
LT_ELEMENT void store_floats(char *to, floats a, floats b, enum lt_dtype dtype)
{
	if (dtype == LT_F32) {
		((stored_floats *)to)[0] = a;
		((stored_floats *)to)[1] = b;
		return;
	}
	if (dtype == LT_BOOL) {
		store_truths(to, (ints)a, (ints)b);
		return;
	}
#if VECTOR_BYTES == 32
	if (dtype == LT_BF16) {
		words x = round_number_to_bf16(a), y = round_number_to_bf16(b);
		__m256i both;

		if (__builtin_expect(_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q)), 0)) {
			x = round_to_bf16(a);
			y = round_to_bf16(b);
		}
		both = _mm256_packus_epi32((__m256i)(x >> 16), (__m256i)(y >> 16));
		_mm256_storeu_si256((void *)to, _mm256_permute4x64_epi64(both, 0xd8));
	} else {
		_mm256_storeu_si256(
			(void *)to,
			_mm256_set_m128i(_mm256_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT),
					 _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT)));
	}
#elif VECTOR_BYTES == 64
	if (dtype == LT_BF16) {
		/* The odd halves of the two. */
		words odd = (words)lane_numbers() * 0x40004 + 0x30001;

		_mm512_storeu_si512(to, _mm512_permutex2var_epi16((__m512i)round_to_bf16(a),
								  (__m512i)odd,
								  (__m512i)round_to_bf16(b)));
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

/* Writes only @n elements, up to a vector's worth. */
LT_ELEMENT void store_first(char *to, floats v, size_t n, enum lt_dtype dtype)
{
	stored_floats both[2];

	store_floats((char *)both, v, v, dtype);
#if VECTOR_BYTES == 64
	if (dtype == LT_F32)
		_mm512_mask_storeu_ps(to, (__mmask16)((1U << n) - 1), v);
	else if (dtype == LT_BOOL)
		_mm_mask_storeu_epi8(to, (__mmask16)((1U << n) - 1), *(const __m128i_u *)both);
	else
		_mm256_mask_storeu_epi16(to, (__mmask16)((1U << n) - 1),
					 _mm512_castsi512_si256((__m512i)both[0]));
#else
	size_t nbytes = n * element_size(dtype), at = 0;

	/* A copy for each bit of the count is quicker than a call. */
	UNROLLED(int bit = __builtin_ctz(VECTOR_BYTES); bit >= 0; bit--) {
		if (nbytes >> bit & 1)
			memcpy(to + at, (char *)both + at, (size_t)1 << bit);
		at += nbytes & (size_t)1 << bit;
	}
#endif
}

#endif
