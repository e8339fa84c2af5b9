/* SPDX-License-Identifier: MIT */
/* What the host and the GPU agree on: the kernels, a thread's share, and their one argument. */
#ifndef LT_COMPUTE_GPU_LAUNCH_H
#define LT_COMPUTE_GPU_LAUNCH_H

#include "compute/element/fold.h"
#include "compute/element/range.h"
#include "compute/element/series.h"
#include "compute/iter.h"

/* clang-format off */

/* Each row of these has a kernel of its own. They are dtypes, without their prefix. */
#define LT_COMMON_FLOATS(X, ...) X(F32, __VA_ARGS__) X(F16, __VA_ARGS__) X(BF16, __VA_ARGS__)
#define LT_SUMMED_ROWS(X, ...) LT_COMMON_FLOATS(X, __VA_ARGS__) X(F64, __VA_ARGS__)
#define LT_TRANSPOSED_UNITS(X, ...) \
	X(U8, __VA_ARGS__) X(U16, __VA_ARGS__) X(U32, __VA_ARGS__) X(U64, __VA_ARGS__)

/* X(from, to, ...) */
#define LT_BOTH_WAYS(X, a, b, ...) X(a, b, __VA_ARGS__) X(b, a, __VA_ARGS__)
#define LT_FLAT_CASTS(X, ...)                                                              \
	LT_BOTH_WAYS(X, F32, BF16, __VA_ARGS__)                                            \
	LT_BOTH_WAYS(X, F32, F16, __VA_ARGS__)                                             \
	LT_BOTH_WAYS(X, BF16, F16, __VA_ARGS__)                                            \
	LT_BOTH_WAYS(X, F32, F8_E4M3, __VA_ARGS__)                                         \
	LT_BOTH_WAYS(X, F16, F8_E4M3, __VA_ARGS__)                                         \
	LT_BOTH_WAYS(X, BF16, F8_E4M3, __VA_ARGS__)                                        \
	LT_BOTH_WAYS(X, F32, F8_E5M2, __VA_ARGS__)                                         \
	LT_BOTH_WAYS(X, F16, F8_E5M2, __VA_ARGS__)                                         \
	LT_BOTH_WAYS(X, BF16, F8_E5M2, __VA_ARGS__)                                        \
	X(U8, F16, __VA_ARGS__)                                                            \
	X(U8, F32, __VA_ARGS__) X(U8, BF16, __VA_ARGS__) X(U8, I64, __VA_ARGS__)           \
	X(U16, F32, __VA_ARGS__) X(U16, BF16, __VA_ARGS__) X(U16, I64, __VA_ARGS__)        \
	X(I32, F32, __VA_ARGS__) X(I32, BF16, __VA_ARGS__) X(I32, I64, __VA_ARGS__)

/* What the arithmetic kernels do. */
#define LT_FLAT_OPS(X) X(LT_OP_ADD) X(LT_OP_SUB) X(LT_OP_MUL)

/* The dtypes that the kernels "packs" and "quant_packs" take. */
#define LT_PACKS_BOTH(X) X(LT_F32) X(LT_BF16) X(LT_F16) X(LT_U8) X(LT_F8_E4M3) X(LT_F8_E5M2)
#define LT_PACKS_READ(X) LT_PACKS_BOTH(X) X(LT_U16) X(LT_I32)
#define LT_PACKS_WRITTEN(X) LT_PACKS_BOTH(X) X(LT_I64)

#define LT_CAST_KERNEL(from, to, X) X(cast_##from##_##to)
#define LT_DTYPE_KERNEL(dtype, family, X) X(family##_##dtype)
#define LT_KERNELS(X)                                                                      \
	X(units) X(map) X(packs) X(quants) X(quant_packs) X(series)                        \
	X(fold) X(sum) X(moments) X(bins)                                                  \
	LT_FLAT_CASTS(LT_CAST_KERNEL, X)                                                   \
	LT_COMMON_FLOATS(LT_DTYPE_KERNEL, arithmetic, X)                                   \
	LT_SUMMED_ROWS(LT_DTYPE_KERNEL, sum_rows, X)                                       \
	LT_COMMON_FLOATS(LT_DTYPE_KERNEL, sum_columns, X)                                  \
	LT_TRANSPOSED_UNITS(LT_DTYPE_KERNEL, transpose, X)

/* clang-format on */

enum lt_kernel {
#define X(name) LT_KERNEL_##name,
	LT_KERNELS(X)
#undef X
		LT_KERNEL_NONE
};

/* A pack is the elements of one load or store. These are its most bytes, and its most floats. */
#define LT_PACK_BYTES 16
#define LT_PACK 8

/* How many loads of an operand a thread has in flight: in a copy, a flat map and a sum. */
#define LT_UNITS_EACH 4
#define LT_FLAT_PACKS 4
#define LT_SUM_PACKS 8

/* The threads that share a tile of a transpose. */
#define LT_TILE_SIDE 16
#define LT_TILE_THREADS 256

/* The bytes of an element, for the dtypes that come in packs. */
LT_SHARED size_t lt_size_in_pack(enum lt_dtype dtype)
{
	return dtype == LT_F64 || dtype == LT_I64 || dtype == LT_U64  ? 8 :
	       dtype == LT_F32 || dtype == LT_I32 || dtype == LT_U32  ? 4 :
	       dtype == LT_F16 || dtype == LT_BF16 || dtype == LT_U16 ? 2 :
									1;
}

/* The elements in a pack of a flat map. */
LT_SHARED size_t lt_flat_pack(enum lt_dtype from, enum lt_dtype to)
{
	size_t read = lt_size_in_pack(from), written = lt_size_in_pack(to);

	return LT_PACK_BYTES / (read > written ? read : written);
}

struct lt_launch {
	uint64_t threads;
	uint64_t count; /* of the elements; for a fold, of one output's */
	/*
	 * In a map, the elements of a thread; in a flat one, the threads whose packs are all whole;
	 * in a fold, the threads of an output.
	 */
	uint64_t group;
	uint64_t rows; /* that a gather's source has; any other index gives zeros */
	/* A block of a quantised operand 1 has 1 << shift elements. */
	uint32_t block_shift, block_bytes;
	uint32_t period; /* if not 0, the length of the rows that operands 2 and 3 repeat */
	enum lt_op op;
	enum lt_dtype work;
	bool affine; /* a map of LT_OP_ADD adds operand 3 to the product of operands 1 and 2 */
	bool across; /* a fold's neighbouring threads share an output */
	bool aligned; /* every row of a transpose starts a pack, on both sides */
	bool checked; /* a cast keeps to @range, and operand 3 is a struct lt_cast_fault */
	struct lt_cast_range range;
	struct lt_fold fold;
	struct lt_series series;
	double scale, first_cell;
	struct lt_iter it;
};

#endif
