/* SPDX-License-Identifier: MIT */
/* Ranges and random numbers: values that depend only on an element's index. */
#ifndef LT_COMPUTE_ELEMENT_SERIES_H
#define LT_COMPUTE_ELEMENT_SERIES_H

#include "compute/element/cast.h"

enum lt_series_kind { LT_SERIES_RANGE, LT_SERIES_UNIFORM, LT_SERIES_NORMAL };

struct lt_series {
	enum lt_series_kind kind;
	enum lt_dtype work; /* LT_F64, or LT_I64 for whole numbers */
	union lt_value a, b; /* start and step, low and high, or mean and deviation */
	uint64_t seed, first;
	double least; /* of the dtype's values between a uniform series' bounds */
	double limit; /* the least number that would round to the high bound, or past it */
};

struct lt_draw {
	uint64_t low, high;
};

/*
 * Philox4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" by Salmon and others. T is
 * uint64_t or a vector of those, of which only the low halves count, as they do for @multiply.
 */
#define LT_PHILOX(T, low, high, key, counter, multiply)                                 \
	do {                                                                            \
		T c0 = (counter), c1 = c0 >> 32, c2 = c0 & 0, c3 = c2;                  \
		uint32_t k0 = (uint32_t)(key), k1 = (uint32_t)((key) >> 32);            \
                                                                                        \
		_Pragma(LT_UNROLL_ROUNDS) for (int round = 0; round < 10; round++)      \
		{                                                                       \
			T p0 = multiply(c0, 0xd2511f53), p1 = multiply(c2, 0xcd9e8d57); \
                                                                                        \
			c0 = p1 >> 32 ^ c1 ^ k0;                                        \
			c1 = p1;                                                        \
			c2 = p0 >> 32 ^ c3 ^ k1;                                        \
			c3 = p0;                                                        \
			k0 += 0x9e3779b9;                                               \
			k1 += 0xbb67ae85;                                               \
		}                                                                       \
		(low) = c1 << 32 | (c0 & UINT32_MAX);                                   \
		(high) = c3 << 32 | (c2 & UINT32_MAX);                                  \
	} while (0)

#ifdef __CUDACC__
#define LT_UNROLL_ROUNDS "unroll"
#else
#define LT_UNROLL_ROUNDS "GCC unroll 10"
#endif

LT_ELEMENT uint64_t lt_multiply_low(uint64_t a, uint32_t b)
{
	return (uint64_t)(uint32_t)a * b;
}

LT_ELEMENT struct lt_draw lt_philox(uint64_t key, uint64_t counter)
{
	struct lt_draw draw;

	LT_PHILOX(uint64_t, draw.low, draw.high, key, counter, lt_multiply_low);
	return draw;
}

/* In [0, 1), from the top 52 bits. */
LT_ELEMENT double lt_unit(uint64_t bits)
{
	return lt_bits_double(bits >> 12 | (uint64_t)1023 << 52) - 1;
}

/*
 * Maths libraries differ in their last bits, and the sequence must not. These two use only
 * arithmetic, which IEEE 754 fixes, and are good to 1e-15.
 */
LT_ELEMENT double lt_own_log(double x)
{
	/* x is m * 2^e, with m around 1, and log m is 2 atanh s. */
	int64_t e = (int64_t)(lt_double_bits(x) - lt_double_bits(M_SQRT1_2)) >> 52;
	double m = lt_bits_double(lt_double_bits(x) - ((uint64_t)e << 52));
	double s = (m - 1) / (m + 1), q = s * s;
	double tail = 1.0 / 11 + q * (1.0 / 13 + q * (1.0 / 15 + q * (1.0 / 17 + q * (1.0 / 19))));

	return (double)(int32_t)e * M_LN2 +
	       2 * s *
		       (1 +
			q * (1.0 / 3 + q * (1.0 / 5 + q * (1.0 / 7 + q * (1.0 / 9 + q * tail)))));
}

/* cos(2 pi u), as the sine of an angle within a quarter turn of 0. */
LT_ELEMENT double lt_own_cos_turns(double u)
{
	double x = (fabs(u - 0.5) - 0.25) * (2 * M_PI), q = x * x, sum = 1;

#define TERM(n) sum = 1 - q * (1.0 / ((n) * ((n) + 1))) * sum
	TERM(18), TERM(16), TERM(14), TERM(12), TERM(10), TERM(8), TERM(6), TERM(4), TERM(2);
#undef TERM
	return x * sum;
}

/* The top half of a product, without a wider type. */
LT_ELEMENT uint64_t lt_multiply_high(uint64_t a, uint64_t b)
{
	uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
	uint64_t middle = a1 * b0 + (a0 * b0 >> 32);

	return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
}

/* What @x is once it has been stored as @dtype. */
LT_ELEMENT double lt_as_stored(enum lt_dtype dtype, double x)
{
	union lt_value v;

	v.f64 = x;
	return lt_convert(lt_round_to(dtype, v, LT_F64), lt_work_type(dtype), LT_F64).f64;
}

/* By Box and Muller. */
LT_ELEMENT double lt_normal_of(const struct lt_series *s, uint64_t low, uint64_t high)
{
	double x = sqrt(-2 * lt_own_log(1 - lt_unit(low))) * lt_own_cos_turns(lt_unit(high));

	return s->a.f64 + s->b.f64 * x;
}

/* What would round out of bounds goes to the least value, which so gets its share. */
LT_ELEMENT double lt_uniform_of(const struct lt_series *s, uint64_t bits)
{
	double x = s->a.f64 + (s->b.f64 - s->a.f64) * lt_unit(bits);

	return ((x >= s->least) & (x < s->limit)) ? x : s->least;
}

/* Bounds that are alike in 64 bits span them all. */
LT_ELEMENT uint64_t lt_integer_of(const struct lt_series *s, uint64_t bits)
{
	return s->a.u64 +
	       (s->b.u64 == s->a.u64 ? bits : lt_multiply_high(bits, s->b.u64 - s->a.u64));
}

/* Value @i, in s->work. */
LT_ELEMENT union lt_value lt_series_at(const struct lt_series *s, uint64_t i)
{
	struct lt_draw draw;
	union lt_value v;

	if (s->kind == LT_SERIES_RANGE) {
		if (s->work == LT_F64)
			v.f64 = s->a.f64 + (double)i * s->b.f64;
		else
			v.u64 = s->a.u64 + i * s->b.u64;
		return v;
	}

	draw = lt_philox(s->seed, s->first + i);
	if (s->kind == LT_SERIES_NORMAL)
		v.f64 = lt_normal_of(s, draw.low, draw.high);
	else if (s->work == LT_F64)
		v.f64 = lt_uniform_of(s, draw.low);
	else
		v.u64 = lt_integer_of(s, draw.low);
	return v;
}

#endif
