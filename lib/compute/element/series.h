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
};

struct lt_draw {
	uint64_t low, high;
};

/* Philox4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" by Salmon and others. */
LT_ELEMENT struct lt_draw lt_philox(uint64_t key, uint64_t counter)
{
	uint32_t c0 = (uint32_t)counter, c1 = (uint32_t)(counter >> 32), c2 = 0, c3 = 0;
	uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
	struct lt_draw draw;

	for (int round = 0; round < 10; round++, k0 += 0x9e3779b9, k1 += 0xbb67ae85) {
		uint64_t p0 = (uint64_t)0xd2511f53 * c0, p1 = (uint64_t)0xcd9e8d57 * c2;

		c0 = (uint32_t)(p1 >> 32) ^ c1 ^ k0;
		c1 = (uint32_t)p1;
		c2 = (uint32_t)(p0 >> 32) ^ c3 ^ k1;
		c3 = (uint32_t)p0;
	}
	draw.low = (uint64_t)c1 << 32 | c0;
	draw.high = (uint64_t)c3 << 32 | c2;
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

	return (double)e * M_LN2 +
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

/* Value @i, in s->work, for a tensor of @dtype. */
LT_ELEMENT union lt_value lt_series_at(const struct lt_series *s, enum lt_dtype dtype, uint64_t i)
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
	if (s->kind == LT_SERIES_NORMAL) { /* by Box and Muller */
		v.f64 = sqrt(-2 * lt_own_log(1 - lt_unit(draw.low))) *
			lt_own_cos_turns(lt_unit(draw.high));
		v.f64 = s->a.f64 + s->b.f64 * v.f64;
	} else if (s->work == LT_F64) {
		double x = s->a.f64 + (s->b.f64 - s->a.f64) * lt_unit(draw.low);

		/* What rounds out of bounds goes to the least value, which so gets its share. */
		x = lt_as_stored(dtype, x);
		v.f64 = x >= s->least && x < s->b.f64 ? x : s->least;
	} else {
		/* Bounds that are alike in 64 bits span them all. */
		v.u64 = s->a.u64 + (s->b.u64 == s->a.u64 ?
					    draw.low :
					    lt_multiply_high(draw.low, s->b.u64 - s->a.u64));
	}
	return v;
}

#endif
