/* SPDX-License-Identifier: MIT */
/*
 * A GPU's instructions that convert two floats at once. They give one NaN for all, and those for F8
 * saturate, so they match the element code only up to lt_pair_limit(). For the fake driver, each is
 * modelled as the PTX manual describes it, differences included.
 */
#ifndef LT_COMPUTE_GPU_KERNELS_CONVERT_H
#define LT_COMPUTE_GPU_KERNELS_CONVERT_H

#include "compute/element/cast.h"

#ifdef __CUDA_ARCH__
#define LT_HAS_BF16_PAIRS (__CUDA_ARCH__ >= 800)
/* Before CUDA 12.1, the assembler refuses them for 8.9. */
#define LT_HAS_F8_PAIRS \
	(__CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201 ? 890 : 900))
#else
#define LT_HAS_BF16_PAIRS 1
#define LT_HAS_F8_PAIRS 1
#endif

LT_ELEMENT bool lt_decodes_pairs(enum lt_dtype dtype)
{
	return LT_HAS_F8_PAIRS && (dtype == LT_F8_E4M3 || dtype == LT_F8_E5M2);
}

LT_ELEMENT bool lt_encodes_pairs(enum lt_dtype dtype)
{
	return dtype == LT_BF16 ? LT_HAS_BF16_PAIRS : lt_decodes_pairs(dtype);
}

/* The greatest magnitude that lt_encode_pair() is trusted with. */
LT_ELEMENT float lt_pair_limit(enum lt_dtype dtype)
{
	return dtype == LT_F8_E4M3 ? 448.0F : dtype == LT_F8_E5M2 ? 57344.0F : INFINITY;
}

#ifdef __CUDA_ARCH__

/* The code of @low is in the low bits. */
LT_ELEMENT uint32_t lt_encode_pair(enum lt_dtype dtype, float low, float high)
{
	uint32_t wide = 0;
	uint16_t narrow = 0;

#if LT_HAS_BF16_PAIRS
	if (dtype == LT_BF16)
		asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(wide) : "f"(high), "f"(low));
#endif
#if LT_HAS_F8_PAIRS
	if (dtype == LT_F8_E4M3)
		asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(narrow) : "f"(high), "f"(low));
	if (dtype == LT_F8_E5M2)
		asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(narrow) : "f"(high), "f"(low));
#endif
	return wide | narrow;
}

/* By way of F16, which holds every value of both F8 types. */
LT_ELEMENT void lt_decode_pair(float *low, float *high, enum lt_dtype dtype, uint16_t codes)
{
	uint32_t halves = 0;

#if LT_HAS_F8_PAIRS
	if (dtype == LT_F8_E4M3)
		asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(codes));
	else
		asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(codes));
#endif
	*low = lt_f16_decode((uint16_t)halves);
	*high = lt_f16_decode((uint16_t)(halves >> 16));
}

#else

LT_ELEMENT uint32_t lt_model_encode(enum lt_dtype dtype, float x)
{
	float most = lt_pair_limit(dtype);
	union lt_value held = { .f32 = x > most ? most : x < -most ? -most : x };
	uint32_t code = 0;

	if (x != x)
		return dtype == LT_BF16 ? 0x7fff : 0x7f;
	lt_put(dtype, &code, 0, held, LT_F32);
	return code;
}

LT_ELEMENT uint32_t lt_encode_pair(enum lt_dtype dtype, float low, float high)
{
	return lt_model_encode(dtype, low) | lt_model_encode(dtype, high)
						     << (dtype == LT_BF16 ? 16 : 8);
}

LT_ELEMENT void lt_decode_pair(float *low, float *high, enum lt_dtype dtype, uint16_t codes)
{
	for (unsigned int j = 0; j < 2; j++) {
		float x = lt_get(dtype, &codes, j).f32;

		*(j ? high : low) = x != x ? lt_bits_float(INT32_MAX) : x;
	}
}

#endif

#endif
