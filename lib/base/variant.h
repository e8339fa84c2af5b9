/* SPDX-License-Identifier: MIT */
/* Functions in a file that is built once for each instruction set. All give the same results. */
#ifndef LT_BASE_VARIANT_H
#define LT_BASE_VARIANT_H

#include <lazytensor/context.h>

/* The one that this build defines. The compiler's own macros would follow the user's -march too. */
#if defined(LT_BUILD_AVX512)
#define LT_VARIANT(name) name##_avx512
#elif defined(LT_BUILD_AVX2)
#define LT_VARIANT(name) name##_avx2
#else
#define LT_VARIANT(name) name##_portable
#endif

#define LT_VARIANTS(name) name##_portable, name##_avx2, name##_avx512

/* The one for an enum lt_isa. */
#ifdef __x86_64__
#define LT_VARIANT_FOR(isa, name)                 \
	((isa) == LT_ISA_AVX512 ? name##_avx512 : \
	 (isa) == LT_ISA_AVX2	? name##_avx2 :   \
				  name##_portable)
#else
#define LT_VARIANT_FOR(isa, name) ((void)(isa), name##_portable)
#endif

#endif
