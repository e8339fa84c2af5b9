/* SPDX-License-Identifier: MIT */
/*
 * The points that ggml's lattice types index. A point is a word with a byte for each coordinate,
 * the first of them lowest. Every instruction set shares one copy, and a GPU has its own.
 */
#ifndef LT_COMPUTE_ELEMENT_LATTICE_TABLES_H
#define LT_COMPUTE_ELEMENT_LATTICE_TABLES_H

#include <stdint.h>

#ifdef __CUDACC__
/* Not __constant__, where threads that read different entries would take turns. */
#define LT_TABLE static __device__ const
#else
#define LT_TABLE const

/* Its coordinates are -1, 0 and 1, which are stored as 0, 1 and 2. */
extern const uint64_t lt_iq1_points[2048];
extern const uint64_t lt_iq2_xxs_points[256], lt_iq2_xs_points[512], lt_iq2_s_points[1024];
extern const uint32_t lt_iq3_xxs_points[256], lt_iq3_s_points[512];
/* Seven signs, with the eighth that makes the number of minuses even. */
extern const uint8_t lt_even_signs[128];
#endif

#endif
