/* SPDX-License-Identifier: MIT */
/* Element-wise operations: rows of X(op, expression in a, b and c, ...). */
#ifndef LT_COMPUTE_ELEMENT_MAP_H
#define LT_COMPUTE_ELEMENT_MAP_H

#include "compute/element/exp-log.h"
#include "compute/element/trig.h"

/* With no op, a map is a cast. */
#define LT_OP_COPY ((enum lt_op)0)

/* Python's division, which rounds down, and whose remainder takes the sign of the divisor. */
LT_ELEMENT double lt_real_mod(double a, double b)
{
	double r = fmod(a, b);

	return r == 0 ? copysign(0.0, b) : (r < 0) != (b < 0) ? r + b : r;
}

LT_ELEMENT double lt_real_floor_div(double a, double b)
{
	double r = fmod(a, b), q = (a - r) / b - (r != 0 && (r < 0) != (b < 0));

	return b == 0 ? a / b : q == 0 ? copysign(0.0, a / b) : floor(q) + (q - floor(q) > 0.5);
}

/* Integers come as their bits. Dividing by 0 gives 0. */
LT_ELEMENT uint64_t lt_integer_mod(uint64_t a, uint64_t b, bool is_signed)
{
	int64_t r;

	if (!b || !is_signed)
		return b ? a % b : 0;
	r = (int64_t)b == -1 ? 0 : (int64_t)a % (int64_t)b;
	return (uint64_t)r + (r && (r < 0) != ((int64_t)b < 0) ? b : 0);
}

LT_ELEMENT uint64_t lt_integer_floor_div(uint64_t a, uint64_t b, bool is_signed)
{
	int64_t x = (int64_t)a, y = (int64_t)b;

	if (!b || !is_signed)
		return b ? a / b : 0;
	return y == -1 ? 0 - a : (uint64_t)(x / y - (x % y && (x < 0) != (y < 0)));
}

/* A negative power is cut towards zero. */
LT_ELEMENT uint64_t lt_integer_pow(uint64_t a, uint64_t b, bool is_signed)
{
	uint64_t power = 1;

	if (is_signed && (int64_t)b < 0 && a != 1 && (int64_t)a != -1)
		return 0;
	for (; b; b >>= 1, a *= a)
		power *= b & 1 ? a : 1;
	return power;
}

/* Our own function for F32, and the C library's for F64. */
#define LT_OWN(name, a) (sizeof(T) == 4 ? (T)lt_##name##_f32((float)(a)) : (T)name(a))
/* Ours are there to vectorise, which a GPU has no need of. */
#ifdef __CUDACC__
#define LT_OWN_ON_HOST(name, a) name(a)
#else
#define LT_OWN_ON_HOST LT_OWN
#endif

/* NaN wins. */
#define LT_LEAST(a, b) ((((b) < (a)) | ((b) != (b))) ? (b) : (a))
#define LT_MOST(a, b) ((((b) > (a)) | ((b) != (b))) ? (b) : (a))

/* clang-format off */

/* The working type is T. Truth is 1 or 0 of that type, until it is stored. */
#define LT_COMMON_OPS(X, ...)                                          \
	X(LT_OP_RELU, a <= 0 ? 0 : a, __VA_ARGS__)                   \
	X(LT_OP_NOT, a == 0, __VA_ARGS__)                              \
	X(LT_OP_MIN, LT_LEAST(a, b), __VA_ARGS__)                      \
	X(LT_OP_MAX, LT_MOST(a, b), __VA_ARGS__)                       \
	X(LT_OP_EQ, a == b, __VA_ARGS__)                               \
	X(LT_OP_NE, a != b, __VA_ARGS__)                               \
	X(LT_OP_LT, a < b, __VA_ARGS__)                                \
	X(LT_OP_LE, a <= b, __VA_ARGS__)                               \
	X(LT_OP_GT, a > b, __VA_ARGS__)                                \
	X(LT_OP_GE, a >= b, __VA_ARGS__)                               \
	X(LT_OP_AND, (a != 0) & (b != 0), __VA_ARGS__)                 \
	X(LT_OP_OR, (a != 0) | (b != 0), __VA_ARGS__)                  \
	X(LT_OP_XOR, (a != 0) ^ (b != 0), __VA_ARGS__)                 \
	X(LT_OP_WHERE, a != 0 ? b : c, __VA_ARGS__)                    \
	X(LT_OP_CLAMP, LT_LEAST(LT_MOST(a, b), c), __VA_ARGS__)

#define LT_REAL_OPS(X, ...)                                            \
	LT_COMMON_OPS(X, __VA_ARGS__)                                  \
	X(LT_OP_NEG, -a, __VA_ARGS__)                                  \
	X(LT_OP_ABS, fabs(a), __VA_ARGS__)                             \
	X(LT_OP_SIGN, a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a, __VA_ARGS__) \
	X(LT_OP_SQUARE, a * a, __VA_ARGS__)                            \
	X(LT_OP_FLOOR, floor(a), __VA_ARGS__)                          \
	X(LT_OP_CEIL, ceil(a), __VA_ARGS__)                            \
	X(LT_OP_TRUNC, trunc(a), __VA_ARGS__)                          \
	X(LT_OP_ROUND, rint(a), __VA_ARGS__)                           \
	X(LT_OP_RECIPROCAL, 1 / a, __VA_ARGS__)                        \
	X(LT_OP_SQRT, sqrt(a), __VA_ARGS__)                            \
	X(LT_OP_RSQRT, 1 / sqrt(a), __VA_ARGS__)                       \
	X(LT_OP_EXP, LT_OWN(exp, a), __VA_ARGS__)                      \
	X(LT_OP_EXPM1, LT_OWN_ON_HOST(expm1, a), __VA_ARGS__)          \
	X(LT_OP_LOG, LT_OWN(log, a), __VA_ARGS__)                      \
	X(LT_OP_LOG1P, LT_OWN_ON_HOST(log1p, a), __VA_ARGS__)          \
	X(LT_OP_LOG2, LT_OWN(log2, a), __VA_ARGS__)                    \
	X(LT_OP_LOG10, LT_OWN_ON_HOST(log10, a), __VA_ARGS__)          \
	X(LT_OP_SIN, LT_OWN_ON_HOST(sin, a), __VA_ARGS__)              \
	X(LT_OP_COS, LT_OWN_ON_HOST(cos, a), __VA_ARGS__)              \
	X(LT_OP_TAN, LT_OWN_ON_HOST(tan, a), __VA_ARGS__)              \
	X(LT_OP_ASIN, LT_OWN_ON_HOST(asin, a), __VA_ARGS__)            \
	X(LT_OP_ACOS, LT_OWN_ON_HOST(acos, a), __VA_ARGS__)            \
	X(LT_OP_ATAN, LT_OWN_ON_HOST(atan, a), __VA_ARGS__)            \
	X(LT_OP_TANH, LT_OWN_ON_HOST(tanh, a), __VA_ARGS__)            \
	X(LT_OP_SIGMOID, 1 / (1 + LT_OWN(exp, -a)), __VA_ARGS__)       \
	X(LT_OP_ERF, LT_OWN_ON_HOST(erf, a), __VA_ARGS__)              \
	X(LT_OP_IS_NAN, a != a, __VA_ARGS__)                           \
	X(LT_OP_IS_INF, fabs(a) == (T)INFINITY, __VA_ARGS__)           \
	X(LT_OP_IS_FINITE, fabs(a) < (T)INFINITY, __VA_ARGS__)         \
	X(LT_OP_ADD, a + b, __VA_ARGS__)                               \
	X(LT_OP_SUB, a - b, __VA_ARGS__)                               \
	X(LT_OP_MUL, a * b, __VA_ARGS__)                               \
	X(LT_OP_DIV, a / b, __VA_ARGS__)                               \
	X(LT_OP_FLOOR_DIV, lt_real_floor_div(a, b), __VA_ARGS__)       \
	X(LT_OP_MOD, lt_real_mod(a, b), __VA_ARGS__)                   \
	X(LT_OP_POW, pow(a, b), __VA_ARGS__)                           \
	X(LT_OP_ATAN2, atan2(a, b), __VA_ARGS__)

/* X(op, limit, expression): the same results for F32 of less magnitude, in fewer steps. */
#define LT_NEAR_OPS(X)                                                 \
	X(LT_OP_EXP, LT_EXP_NEAR, lt_exp_near(a))                      \
	X(LT_OP_SIGMOID, LT_EXP_NEAR, 1 / (1 + lt_exp_near(-a)))       \
	X(LT_OP_SIN, LT_ANGLE_NEAR, lt_sin_near(a))                    \
	X(LT_OP_COS, LT_ANGLE_NEAR, lt_cos_near(a))                    \
	X(LT_OP_TAN, LT_ANGLE_NEAR, lt_tan_near(a))

/* Arithmetic is unsigned, so that it wraps. The rounding ops are copies, and need no row. */
#define LT_BITS(x) ((uint64_t)(x))
#define LT_SIGNED ((T)-1 < 1)
#define LT_INTEGER_OPS(X, ...)                                         \
	LT_COMMON_OPS(X, __VA_ARGS__)                                  \
	X(LT_OP_NEG, 0 - LT_BITS(a), __VA_ARGS__)                      \
	X(LT_OP_ABS, a < 1 ? (T)(0 - LT_BITS(a)) : a, __VA_ARGS__)     \
	X(LT_OP_SIGN, a > 0 ? 1 : a ? -1 : 0, __VA_ARGS__)             \
	X(LT_OP_SQUARE, LT_BITS(a) * LT_BITS(a), __VA_ARGS__)          \
	X(LT_OP_IS_NAN, 0, __VA_ARGS__)                                \
	X(LT_OP_IS_INF, 0, __VA_ARGS__)                                \
	X(LT_OP_IS_FINITE, 1, __VA_ARGS__)                             \
	X(LT_OP_ADD, LT_BITS(a) + LT_BITS(b), __VA_ARGS__)             \
	X(LT_OP_SUB, LT_BITS(a) - LT_BITS(b), __VA_ARGS__)             \
	X(LT_OP_MUL, LT_BITS(a) * LT_BITS(b), __VA_ARGS__)             \
	X(LT_OP_FLOOR_DIV, lt_integer_floor_div(LT_BITS(a), LT_BITS(b), LT_SIGNED), __VA_ARGS__) \
	X(LT_OP_MOD, lt_integer_mod(LT_BITS(a), LT_BITS(b), LT_SIGNED), __VA_ARGS__) \
	X(LT_OP_POW, lt_integer_pow(LT_BITS(a), LT_BITS(b), LT_SIGNED), __VA_ARGS__)

/* clang-format on */

/*
 * Defines lt_map_f32() and its kin, which apply an op to @n elements of the working type. @out may
 * be one of the inputs. The includer says how to loop, by defining LT_EACH(i, n).
 */
#define LT_MAP_CASE(op, expression, ...)                                        \
	case op:                                                                \
		LT_EACH(i, n) {                                                 \
			__attribute__((unused)) T a = x[i], b = y[i], c = z[i]; \
			out[i] = (T)(expression);                               \
		}                                                               \
		break;

#define LT_DEFINE_MAP(work, field, ops)                                                     \
	LT_ELEMENT void lt_map_##field(enum lt_op op, lt_##field *out, const lt_##field *x, \
				       const lt_##field *y, const lt_##field *z, size_t n)  \
	{                                                                                   \
		typedef LT_FIELD_TYPE(field) T;                                             \
		switch (op) {                                                               \
			ops(LT_MAP_CASE, 0) default : LT_EACH(i, n) out[i] = x[i];          \
		}                                                                           \
	}

#endif
