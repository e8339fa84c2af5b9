/* SPDX-License-Identifier: MIT */
/* Floats of 16 bits or fewer, to and from F32. Without branches, so that loops vectorise. */
#ifndef LT_COMPUTE_ELEMENT_FLOATS_H
#define LT_COMPUTE_ELEMENT_FLOATS_H

#include "compute/element/value.h"

/* What a format does with its highest codes. */
enum lt_specials {
	LT_IEEE, /* infinity, then NaNs */
	LT_NAN_ONLY, /* all ones is NaN */
	LT_NAN_FOR_MINUS_ZERO,
	LT_FINITE,
};

/* X(dtype, exponent bits, mantissa bits, bias, specials, ...) */
#define LT_MINIFLOATS(X, ...)                                           \
	X(LT_F8_E4M3, 4, 3, 7, LT_NAN_ONLY, __VA_ARGS__)                \
	X(LT_F8_E5M2, 5, 2, 15, LT_IEEE, __VA_ARGS__)                   \
	X(LT_F8_E4M3FNUZ, 4, 3, 8, LT_NAN_FOR_MINUS_ZERO, __VA_ARGS__)  \
	X(LT_F8_E5M2FNUZ, 5, 2, 16, LT_NAN_FOR_MINUS_ZERO, __VA_ARGS__) \
	X(LT_F6_E2M3, 2, 3, 1, LT_FINITE, __VA_ARGS__)                  \
	X(LT_F6_E3M2, 3, 2, 3, LT_FINITE, __VA_ARGS__)                  \
	X(LT_F4, 2, 1, 1, LT_FINITE, __VA_ARGS__)

#define LT_F32_INF 0x7f800000
#define LT_F32_QUIET 0x00400000

LT_ELEMENT float lt_minifloat_decode(uint32_t code, int e, int m, int bias,
				     enum lt_specials specials)
{
	int32_t sign = 1 << (e + m), size = (int32_t)code & (sign - 1), inf = sign - (1 << m);
	float least = lt_bits_float((uint32_t)(128 - bias - m) << 23);
	uint32_t tiny = lt_float_bits((float)size * least), moved = (uint32_t)size << (23 - m);
	uint32_t bits = size < 1 << m ? tiny : moved + ((uint32_t)(127 - bias) << 23);

	if (specials == LT_IEEE)
		bits = size < inf ? bits : moved | LT_F32_INF | (size > inf ? LT_F32_QUIET : 0);
	else if (specials == LT_NAN_ONLY)
		bits = size == sign - 1 ? LT_F32_INF | LT_F32_QUIET : bits;
	else if (specials == LT_NAN_FOR_MINUS_ZERO)
		bits = code == (uint32_t)sign ? LT_F32_INF | LT_F32_QUIET : bits;
	return lt_bits_float(bits | (code & (uint32_t)sign) << (31 - e - m));
}

/* Rounds to nearest even. Too large a value becomes infinity, or else NaN, or else the largest. */
LT_ELEMENT uint32_t lt_minifloat_encode(float x, int e, int m, int bias, enum lt_specials specials)
{
	int32_t sign = 1 << (e + m), inf = sign - (1 << m), drop = 23 - m;
	int32_t size = (int32_t)(lt_float_bits(x) & INT32_MAX);
	int32_t minus = (int32_t)(lt_float_bits(x) >> 31) << (e + m);
	/* Adding this leaves a subnormal's rounded mantissa in the lowest bits. */
	uint32_t magic = (uint32_t)(128 - bias + drop) << 23;
	uint32_t tiny = lt_float_bits(lt_bits_float((uint32_t)size) + lt_bits_float(magic)) - magic;
	int32_t normal =
		(size - ((127 - bias) << 23) + (1 << (drop - 1)) - 1 + (size >> drop & 1)) >> drop;
	int32_t code = size < (128 - bias) << 23 ? (int32_t)tiny : normal;
	int32_t most = specials == LT_IEEE ? inf : sign - 1, held = code < most ? code : most;

	if (specials == LT_IEEE)
		held = size > LT_F32_INF ? inf | 1 << (m - 1) | (size >> drop & ((1 << m) - 1)) :
					   held;
	if (specials == LT_NAN_FOR_MINUS_ZERO)
		return (uint32_t)(code > most ? sign : code ? code | minus : 0);
	if (specials == LT_FINITE)
		return (uint32_t)(size > LT_F32_INF ? minus ^ sign : held | minus);
	return (uint32_t)(held | minus);
}

/* x86's F16C instructions give the same bits as these two, and a GPU's do for all but NaN. */
LT_ELEMENT float lt_f16_decode(uint16_t code)
{
#ifdef __CUDA_ARCH__
	return __half2float(__ushort_as_half(code));
#else
	return lt_minifloat_decode(code, 5, 10, 15, LT_IEEE);
#endif
}

LT_ELEMENT uint16_t lt_f16_encode(float x)
{
#ifdef __CUDA_ARCH__
	return __half_as_ushort(__float2half_rn(x));
#else
	return (uint16_t)lt_minifloat_encode(x, 5, 10, 15, LT_IEEE);
#endif
}

LT_ELEMENT float lt_bf16_decode(uint16_t code)
{
	return lt_bits_float((uint32_t)code << 16);
}

LT_ELEMENT uint16_t lt_bf16_encode(float x)
{
	uint32_t bits = lt_float_bits(x);

	return (uint16_t)((x != x ? bits | LT_F32_QUIET : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* A power of two and nothing else: no sign and no zero, so those are NaN. */
LT_ELEMENT float lt_e8m0_decode(uint32_t code)
{
	return lt_bits_float(code << 23 | (code == 0 || code == 255 ? LT_F32_QUIET : 0));
}

/* Ties go up. The least power is subnormal in F32, so the tie above it has other bits. */
LT_ELEMENT uint32_t lt_e8m0_encode(float x)
{
	uint32_t bits = lt_float_bits(x);

	return bits - 1 >= LT_F32_INF ? 255 : bits < 0x00600000 ? 0 : (bits + LT_F32_QUIET) >> 23;
}

/*
 * Rounding to odd: towards zero, with the last bit set if anything was lost. A narrower format can
 * then be rounded to from the result, and still get what it would from the original.
 */
LT_ELEMENT float lt_odd_from_double(double x)
{
	float near = (float)x;
	uint32_t over = fabs((double)near) > fabs(x), under = fabs((double)near) < fabs(x);

	return lt_bits_float((lt_float_bits(near) - over) | over | under);
}

/* Rounds an integer to odd above its @low bits, so that a float or a double holds it exactly. */
#define LT_ODD_BITS(x, low) (((x) | (((x) & (low)) + (low))) & ~(low))

LT_ELEMENT float lt_odd_from_i32(int32_t x)
{
	return (float)((uint32_t)x + (1U << 24) < 1U << 25 ? x : LT_ODD_BITS(x, 0xff));
}

LT_ELEMENT float lt_odd_from_i64(int64_t x)
{
	return lt_odd_from_double(
		(double)(((uint64_t)x + (1ULL << 53)) >> 54 ? LT_ODD_BITS(x, 0x7ffLL) : x));
}

LT_ELEMENT float lt_odd_from_u64(uint64_t x)
{
	return lt_odd_from_double((double)(x >> 53 ? LT_ODD_BITS(x, 0x7ffULL) : x));
}

#endif
