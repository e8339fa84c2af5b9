/* SPDX-License-Identifier: MIT */
/* Element code is C that nvcc takes too. Every dtype is computed in one of five working types. */
#ifndef LT_COMPUTE_ELEMENT_VALUE_H
#define LT_COMPUTE_ELEMENT_VALUE_H

#include <lazytensor/compute.h>
#include <math.h>
#include <string.h>

/* Callers pass constants for the dtype or the op, and inlining then leaves one case of a switch. */
#ifdef __CUDACC__
#include <cuda_fp16.h>
#define LT_ELEMENT static __device__ __forceinline__
#define LT_SHARED static __host__ __device__ __forceinline__
#else
#include <tgmath.h>
#undef I
#define LT_ELEMENT static inline __attribute__((always_inline))
#define LT_SHARED LT_ELEMENT
#endif

/* Mapped data can have any alignment. A GPU's is checked before each launch. */
#if defined(__CUDACC__) || defined(LT_STRICT_ALIGNMENT)
#define LT_STORED(name, type) typedef type name __attribute__((may_alias))
#else
#define LT_STORED(name, type) typedef type name __attribute__((aligned(1), may_alias))
#endif

LT_STORED(lt_u8, uint8_t);
LT_STORED(lt_i8, int8_t);
LT_STORED(lt_u16, uint16_t);
LT_STORED(lt_i16, int16_t);
LT_STORED(lt_u32, uint32_t);
LT_STORED(lt_i32, int32_t);
LT_STORED(lt_u64, uint64_t);
LT_STORED(lt_i64, int64_t);
LT_STORED(lt_f32, float);
LT_STORED(lt_f64, double);

union lt_value {
	uint64_t u64;
	int64_t i64;
	int32_t i32;
	float f32;
	double f64;
};

#define LT_FIELD_TYPE(field) __typeof__(((union lt_value *)0)->field)

/* X(dtype, field of a value, ...). A working type holds every value of its dtypes exactly. */
#define LT_REAL_WORK(X, ...) X(LT_F32, f32, __VA_ARGS__) X(LT_F64, f64, __VA_ARGS__)
#define LT_INTEGER_WORK(X, ...) \
	X(LT_I32, i32, __VA_ARGS__) X(LT_I64, i64, __VA_ARGS__) X(LT_U64, u64, __VA_ARGS__)

/* X(dtype, stored as, field, least, most, ...) */
#define LT_INTEGERS(X, ...)                                    \
	X(LT_U8, u8, i32, 0, UINT8_MAX, __VA_ARGS__)           \
	X(LT_I8, i8, i32, INT8_MIN, INT8_MAX, __VA_ARGS__)     \
	X(LT_U16, u16, i32, 0, UINT16_MAX, __VA_ARGS__)        \
	X(LT_I16, i16, i32, INT16_MIN, INT16_MAX, __VA_ARGS__) \
	X(LT_I32, i32, i32, INT32_MIN, INT32_MAX, __VA_ARGS__) \
	X(LT_U32, u32, i64, 0, UINT32_MAX, __VA_ARGS__)        \
	X(LT_I64, i64, i64, INT64_MIN, INT64_MAX, __VA_ARGS__) \
	X(LT_U64, u64, u64, 0, UINT64_MAX, __VA_ARGS__)

LT_SHARED enum lt_dtype lt_work_type(enum lt_dtype dtype)
{
	switch (dtype) {
	case LT_BOOL:
	case LT_U8:
	case LT_I8:
	case LT_U16:
	case LT_I16:
	case LT_I32:
		return LT_I32;
	case LT_U32:
	case LT_I64:
		return LT_I64;
	case LT_U64:
	case LT_F64:
		return dtype;
	default:
		return LT_F32;
	}
}

LT_ELEMENT uint32_t lt_float_bits(float x)
{
	uint32_t bits;

	memcpy(&bits, &x, sizeof(bits));
	return bits;
}

LT_ELEMENT float lt_bits_float(uint32_t bits)
{
	float x;

	memcpy(&x, &bits, sizeof(x));
	return x;
}

LT_ELEMENT uint64_t lt_double_bits(double x)
{
	uint64_t bits;

	memcpy(&bits, &x, sizeof(bits));
	return bits;
}

LT_ELEMENT double lt_bits_double(uint64_t bits)
{
	double x;

	memcpy(&x, &bits, sizeof(x));
	return x;
}

#endif
