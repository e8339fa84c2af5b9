/* SPDX-License-Identifier: MIT */
/* What differs between the builds of this folder. */
#ifndef LT_COMPUTE_SIMD_ISA_H
#define LT_COMPUTE_SIMD_ISA_H

#include "base/util.h"
#include "base/variant.h"
#include "compute/simd/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define KERNEL(name) LT_VARIANT(lt_##name)

#if defined(LT_BUILD_AVX512)
#define VECTOR_BYTES 64
#elif defined(LT_BUILD_AVX2)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* A loop whose iterations are independent, for the compiler to vectorise if it can. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
/* NOLINTNEXTLINE(bugprone-macro-parentheses): OpenMP takes only the plain form */
#define LT_EACH(i, n) _Pragma("omp simd") for (size_t i = 0; i < (n); i++)

/* How far ahead to ask for memory. The hardware alone falls behind while a loop does other work. */
#define PREFETCH_BYTES 2048

#define UNROLLED _Pragma("GCC unroll 16") for

/* For a loop that is about to read @nbytes at @from. */
LT_ELEMENT void prefetch_ahead(const void *from, size_t nbytes)
{
	UNROLLED(size_t at = 0; at < nbytes; at += 64)
		__builtin_prefetch((const char *)from + at + PREFETCH_BYTES);
}

/* A vector of @type with the values of @vector. The builtin came with gcc 9. */
#if defined(__clang__) || __GNUC__ >= 9
#define CONVERT_VECTOR(vector, type) __builtin_convertvector(vector, type)
#else
#define CONVERT_VECTOR(vector, type)                         \
	__extension__({                                      \
		__typeof__(vector) from_ = (vector);         \
		type to_ = { 0 };                            \
		LT_EACH(lane_, sizeof(to_) / sizeof(to_[0])) \
			to_[lane_] = from_[lane_];           \
		to_;                                         \
	})
#endif

/* clang-format off */

/* The members of struct lt_kernels. Each is a function KERNEL(name) in this folder. */
#define KERNELS(X)                                                       \
	X(widen) X(narrow) X(dequantise) X(promote) X(normalise)         \
	X(all_fit) X(map) X(series) X(fold) X(join)                      \
	X(fused) X(cast_finite) X(sum) X(sum_lines) X(extremes) X(find)  \
	X(column_extremes) X(moments) X(histogram)                       \
	X(unpack_row) X(unpack_across) X(adjust_scales) X(rescale)       \
	X(move) X(transpose) X(gather) X(copy_nontemporal) X(store_fence)

/* clang-format on */

#define DECLARE(name) __typeof__(*lt_kernels_portable.name) KERNEL(name);
KERNELS(DECLARE)

#endif
