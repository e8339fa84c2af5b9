/* SPDX-License-Identifier: MIT */
/*
 * Exponentials, logarithms, tanh and erf of F32, within 2 units in the last place. A call to the C
 * library would stop a loop from vectorising; these use only arithmetic, and have no branches.
 * Coefficients in decimal are minimax fits, over the range that they are used for.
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

/* @x is k log 2 + r, where r is small. Returns e^r, and k + LT_ROUNDER. */
LT_ELEMENT float lt_exp_of_rest(float x, float *rounded)
{
	float whole = (*rounded = x * (float)M_LOG2E + LT_ROUNDER) - LT_ROUNDER;
	float r = x - whole * LT_LN2_HIGH - whole * LT_LN2_LOW, q = r * r;
	float rest = 0.49999994F + r * 0.166665211F +
		     q * (0.0416682623F + r * 0.00836867001F + q * 0.0013820912F);

	return 1 + (r + q * rest);
}

/* In two steps, as 2^k may not be a float where the result is. */
LT_ELEMENT float lt_times_power_of_two(float x, int32_t k)
{
	return x * lt_power_of_two(k >> 1) * lt_power_of_two(k - (k >> 1));
}

LT_ELEMENT float lt_exp_f32(float given)
{
	/* Past these, the result is 0 or infinite. A NaN goes through. */
	float low = given < -104 ? -104 : given, rounded;
	float part = lt_exp_of_rest(low > 89 ? 89 : low, &rounded);

	return lt_times_power_of_two(part, (int16_t)lt_float_bits(rounded));
}

/* Below this magnitude the result is a normal number, so k can be added to its exponent. */
#define LT_EXP_NEAR 86

LT_ELEMENT float lt_exp_near(float x)
{
	float rounded, part = lt_exp_of_rest(x, &rounded);

	return lt_bits_float(lt_float_bits(part) + (lt_float_bits(rounded) << 23));
}

/* As 2^k (e^r - 2^-k), with the largest terms added first, where they cancel exactly. */
LT_ELEMENT float lt_expm1_f32(float given)
{
	float low = given < -20 ? -20 : given, x = low > 89 ? 89 : low;
	float rounded = x * (float)M_LOG2E + LT_ROUNDER, whole = rounded - LT_ROUNDER;
	float high = x - whole * LT_LN2_HIGH, slight = whole * LT_LN2_LOW, r = high - slight,
	      q = r * r;
	float rest = 0.5F + r * 0.166666657F +
		     q * (0.0416664928F + r * 0.00833354611F +
			  q * (0.00139323226F + r * 0.000197617832F));
	int32_t k = (int16_t)lt_float_bits(rounded);
	float part = high + (1 - lt_power_of_two(k < 64 ? -k : -64)) + (q * rest - slight);

	return copysign(lt_times_power_of_two(part, k), given);
}

LT_ELEMENT float lt_tanh_f32(float x)
{
	float a = fabs(x), q = a * a, s = q * q;
	float small = a + a * q *
				  (-0.333332807F + q * 0.133314058F +
				   s * (-0.0537365153F + q * 0.0206281673F + s * -0.0056922962F));
	float large = 1 - 2 / (lt_exp_near(2 * (a < 10 ? a : 10)) + 1);

	return copysign(a >= 0.625F ? large : small, x);
}

LT_ELEMENT float lt_erf_f32(float x)
{
	float a = fabs(x), q = a * a, s = q * q, t = (a < 4 ? a : 4) - 1, u = t * t;
	float small =
		a + a * (0.128379166F + q * -0.37612626F +
			 s * (0.112835787F + q * -0.0268533472F +
			      s * (0.0051871622F + q * -0.00079978531F + s * 7.80690316e-05F)));
	/* The fourth root of 1 - erf, which is smooth enough for a polynomial. */
	float root = 0.629769504F + t * -0.415485412F +
		     u * (0.00432422711F + t * 0.0508098714F +
			  u * (-0.00372842979F + t * -0.00549262436F +
			       u * (0.00132846553F + t * 2.17081288e-05F + u * -2.49933291e-05F)));

	return copysign(a >= 1 ? 1 - root * root * (root * root) : small, x);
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

LT_ELEMENT float lt_log10_f32(float x)
{
	float e, part = lt_log_of_mantissa(x, &e);

	return lt_log_or_special(x, (float)((e * M_LN2 + part) * M_LOG10E));
}

/* The logarithm of 1 + x as that is rounded, and a term for what the rounding lost. */
LT_ELEMENT float lt_log1p_f32(float x)
{
	float sum = 1 + x, e, part = lt_log_of_mantissa(sum, &e), lost = (x - (sum - 1)) / sum;
	float value = e * LT_LN2_HIGH + (part + (e * LT_LN2_LOW + lost));

	return lt_log_or_special(sum, copysign(value, x));
}

#endif
