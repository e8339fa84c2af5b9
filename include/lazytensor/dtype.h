/* SPDX-License-Identifier: MIT */
/* Element types. */
#ifndef LAZYTENSOR_DTYPE_H
#define LAZYTENSOR_DTYPE_H

#include <lazytensor/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum lt_dtype {
	LT_DTYPE_NONE,
	LT_BOOL,
	LT_U8,
	LT_I8,
	LT_U16,
	LT_I16,
	LT_U32,
	LT_I32,
	LT_U64,
	LT_I64,
	LT_F16,
	LT_BF16,
	LT_F32,
	LT_F64,
	LT_C64,
	LT_C128,
	LT_F8_E4M3,
	LT_F8_E5M2,
	LT_F8_E4M3FNUZ,
	LT_F8_E5M2FNUZ,
	LT_F8_E8M0,
	LT_F6_E2M3,
	LT_F6_E3M2,
	LT_F4,
	LT_BYTES, /* opaque elements, sized per tensor: numpy's records, strings and dates */
	/* ggml's quantised blocks. */
	LT_Q4_0,
	LT_Q4_1,
	LT_Q5_0,
	LT_Q5_1,
	LT_Q8_0,
	LT_Q8_1,
	LT_Q2_K,
	LT_Q3_K,
	LT_Q4_K,
	LT_Q5_K,
	LT_Q6_K,
	LT_Q8_K,
	LT_IQ2_XXS,
	LT_IQ2_XS,
	LT_IQ3_XXS,
	LT_IQ1_S,
	LT_IQ4_NL,
	LT_IQ3_S,
	LT_IQ2_S,
	LT_IQ4_XS,
	LT_IQ1_M,
	LT_TQ1_0,
	LT_TQ2_0,
	LT_MXFP4,
	LT_NVFP4,
	LT_Q1_0,
	LT_Q2_0,
};

enum lt_dtype_kind {
	LT_KIND_OPAQUE, /* LT_BYTES, and what is no dtype */
	LT_KIND_BOOL,
	LT_KIND_UNSIGNED,
	LT_KIND_SIGNED,
	LT_KIND_FLOAT,
	LT_KIND_COMPLEX,
	LT_KIND_QUANTISED,
};

enum lt_dtype_kind lt_dtype_kind(enum lt_dtype dtype);

/** The size of @p count elements; 0 if that is not whole bytes or is too large, or for LT_BYTES. */
uint64_t lt_dtype_nbytes(enum lt_dtype dtype, uint64_t count);

/**
 * The elements in one block of a packed or quantised dtype, such as 32 for Q8_0. It is 1 for other
 * dtypes, and 0 for a value that is no dtype.
 */
uint32_t lt_dtype_block(enum lt_dtype dtype);

/** Whether loads and copies can cast @p from to @p to. Nothing is cast to a quantised dtype. */
bool lt_dtype_casts(enum lt_dtype from, enum lt_dtype to);

/** The name of a dtype, such as "BF16", or NULL if there is no such dtype. */
const char *lt_dtype_name(enum lt_dtype dtype);

/** The dtype with this name, in any letter case, or LT_DTYPE_NONE. */
enum lt_dtype lt_dtype_parse(const char *name);

#ifdef __cplusplus
}
#endif

#endif
