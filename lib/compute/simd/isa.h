/* SPDX-License-Identifier: MIT */
/* What differs between the builds of this folder. */
#ifndef LT_COMPUTE_SIMD_ISA_H
#define LT_COMPUTE_SIMD_ISA_H

#include "base/util.h"
#include "compute/simd/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* The build gives the name, as the compiler's own macros follow the user's -march too. */
#if defined(LT_BUILD_AVX512)
#define KERNEL(name) lt_##name##_avx512
#define VECTOR_BYTES 64
#elif defined(LT_BUILD_AVX2)
#define KERNEL(name) lt_##name##_avx2
#define VECTOR_BYTES 32
#else
#define KERNEL(name) lt_##name##_portable
#define VECTOR_BYTES 16
#endif

/* A loop whose turns are independent, for the compiler to vectorise if it can. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
/* NOLINTNEXTLINE(bugprone-macro-parentheses): OpenMP takes only the plain form */
#define LT_EACH(i, n) _Pragma("omp simd") for (size_t i = 0; i < (n); i++)

/* How far ahead to ask for memory. The hardware alone falls behind while a loop does other work. */
#define PREFETCH_BYTES 2048

#define UNROLLED _Pragma("GCC unroll 16") for

#define DECLARE(name) __typeof__(*lt_kernels_portable.name) KERNEL(name)
DECLARE(widen);
DECLARE(narrow);
DECLARE(dequantise);
DECLARE(promote);
DECLARE(normalise);
DECLARE(map);
DECLARE(fold);
DECLARE(join);
DECLARE(usual);
DECLARE(cast_finite);
DECLARE(all_fit);
DECLARE(sum);
DECLARE(sum_lines);
DECLARE(tally);
DECLARE(bin);
DECLARE(move);
DECLARE(transpose);
DECLARE(gather);
DECLARE(stream);
DECLARE(drain);

#endif
