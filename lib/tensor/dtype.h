/* SPDX-License-Identifier: MIT */
/* Each dtype is a block of so many elements in so many bytes. A plain one has a block of one. */
#ifndef LT_TENSOR_DTYPE_H
#define LT_TENSOR_DTYPE_H

#include <lazytensor/dtype.h>

#define LT_DTYPE_COUNT (LT_Q2_0 + 1)

struct lt_dtype_info {
	const char *name;
	uint16_t block_elems, block_bytes; /* for LT_BYTES, block_bytes is the tensor's itemsize */
	uint8_t word; /* the unit of alignment and of byte swapping */
	enum lt_dtype_kind kind;
	bool dequantises;
	uint8_t scales_at, scales; /* if it does, where the 16-bit numbers in a block lie */
	bool lattice; /* its blocks index tables of points, and are always little-endian */
};

extern const struct lt_dtype_info lt_dtypes[LT_DTYPE_COUNT];

/* Whether it is a real number, which casts and arithmetic take. */
static inline bool lt_dtype_is_real(enum lt_dtype dtype)
{
	return lt_dtype_kind(dtype) >= LT_KIND_BOOL && lt_dtype_kind(dtype) <= LT_KIND_FLOAT;
}

static inline bool lt_dtype_is_quantised(enum lt_dtype dtype)
{
	return lt_dtypes[dtype].kind == LT_KIND_QUANTISED;
}

static inline bool lt_dtype_is_float(enum lt_dtype dtype)
{
	return lt_dtypes[dtype].kind == LT_KIND_FLOAT;
}

/* What one dtype for a whole load or save applies to. */
static inline bool lt_dtype_is_weight(enum lt_dtype dtype)
{
	return lt_dtype_is_float(dtype) || lt_dtype_is_quantised(dtype);
}

static inline bool lt_dtype_is_integer(enum lt_dtype dtype)
{
	return lt_dtypes[dtype].kind == LT_KIND_SIGNED || lt_dtypes[dtype].kind == LT_KIND_UNSIGNED;
}

/* Whether a cast keeps the meaning of the values, and so is made without being asked for. */
static inline bool lt_dtype_casts_in_kind(enum lt_dtype from, enum lt_dtype to)
{
	return (lt_dtype_is_weight(from) && lt_dtype_is_float(to)) ||
	       (lt_dtype_is_integer(from) && lt_dtype_is_integer(to));
}

/* What the address of an element must be a multiple of. @itemsize is that of LT_BYTES. */
static inline unsigned int lt_dtype_alignment(enum lt_dtype dtype, uint64_t itemsize)
{
	uint64_t size = itemsize | 8;

	return dtype == LT_BYTES ? (unsigned int)(size & -size) : lt_dtypes[dtype].word;
}

/* The dtypes that models compute in, which have kernels of their own. */
static inline bool lt_dtype_is_common_float(enum lt_dtype dtype)
{
	return dtype == LT_F32 || dtype == LT_F16 || dtype == LT_BF16;
}

/* Whether its elements share bytes. */
static inline bool lt_dtype_is_packed(enum lt_dtype dtype)
{
	return lt_dtypes[dtype].block_elems > 1;
}

/* The bytes that @count elements take, less any last part of a block. Not for LT_BYTES. */
static inline uint64_t lt_dtype_bytes(enum lt_dtype dtype, uint64_t count)
{
	const struct lt_dtype_info *info = &lt_dtypes[dtype];

	return (info->block_elems > 1 ? count / info->block_elems : count) * info->block_bytes;
}

/* The elements in the whole blocks of @nbytes. */
static inline uint64_t lt_dtype_count(enum lt_dtype dtype, uint64_t nbytes)
{
	return nbytes / lt_dtypes[dtype].block_bytes * lt_dtypes[dtype].block_elems;
}

#endif
