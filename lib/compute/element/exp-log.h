/* SPDX-License-Identifier: MIT */
/*
 * Exponentials and logarithms of F32, within 2 units in the last place. A call to the C library
 * would stop a loop from vectorising; these use only arithmetic, and have no branches.
 */
#ifndef LT_COMPUTE_ELEMENT_EXP_LOG_H
#define LT_COMPUTE_ELEMENT_EXP_LOG_H

#include "compute/element/value.h"

/* log 2 in two parts. The first has so few bits that its product with any exponent is exact. */
#define LT_LN2_HIGH 0x1.62ep-1F
#define LT_LN2_LOW ((float)(M_LN2 - 0x1.62ep-1))
/* Adding this rounds a float to a whole number, which is then in the lowest bits. */
#define LT_ROUNDER 0x1.8p23F

LT_ELEMENT float lt_power_of_two(int32_t exponent)
{
	return lt_bits_float((uint32_t)(exponent + 127) << 23);
}

LT_ELEMENT float lt_exp_f32(float given)
{
	/* Past these, the result is 0 or infinite. A NaN goes through. */
	float low = given < -104 ? -104 : given, x = low > 89 ? 89 : low;
	/* x is k log 2 + r, where r is small enough for eight terms of the series. */
	float rounded = x * (float)M_LOG2E + LT_ROUNDER, whole = rounded - LT_ROUNDER;
	float r = x - whole * LT_LN2_HIGH - whole * LT_LN2_LOW, q = r * r;
	float rest = 1.0F / 2 + r * (1.0F / 6) +
		     q * (1.0F / 24 + r * (1.0F / 120) + q * (1.0F / 720 + r * (1.0F / 5040)));
	int32_t k = (int16_t)lt_float_bits(rounded);

	/* In two steps, as 2^k may not be a float where the result is. */
	return (1 + (r + q * rest)) * lt_power_of_two(k >> 1) * lt_power_of_two(k - (k >> 1));
}

/* For a positive, finite m * 2^e, with m around 1: log m, and e. */
LT_ELEMENT float lt_log_of_mantissa(float x, float *exponent)
{
	uint32_t bits = lt_float_bits(x < 0x1p-126F ? x * 0x1p23F : x);
	int32_t e = (int32_t)(bits - lt_float_bits((float)M_SQRT1_2)) >> 23;
	/* log m is 2 atanh s, and 2 s is f - s f, so the largest term, f, is exact. */
	float f = lt_bits_float(bits - ((uint32_t)e << 23)) - 1, s = f / (2 + f), q = s * s;
	float rest = q * (2.0F / 3 + q * (2.0F / 5 + q * (2.0F / 7 + q * (2.0F / 9))));

	*exponent = (float)(x < 0x1p-126F ? e - 23 : e);
	return f - s * (f - rest);
}

LT_ELEMENT float lt_log_or_special(float x, float value)
{
	float finite = x > 0 ? value : x == 0 ? -INFINITY : NAN;

	return x < INFINITY ? finite : x;
}

LT_ELEMENT float lt_log_f32(float x)
{
	float e, part = lt_log_of_mantissa(x, &e);

	return lt_log_or_special(x, e * LT_LN2_HIGH + (part + e * LT_LN2_LOW));
}

LT_ELEMENT float lt_log2_f32(float x)
{
	float e, part = lt_log_of_mantissa(x, &e);

	return lt_log_or_special(x, e + part * (float)M_LOG2E);
}

#endif
