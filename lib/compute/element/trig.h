/* SPDX-License-Identifier: MIT */
/*
 * Trigonometry of F32, in arithmetic that vectorises. It is worked in F64, where the plain series
 * are within 1 unit in the last place of F32.
 */
#ifndef LT_COMPUTE_ELEMENT_TRIG_H
#define LT_COMPUTE_ELEMENT_TRIG_H

#include "compute/element/value.h"

/* Below this, a multiple of pi / 2 that is near an angle times LT_PI_HIGH is exact. */
#define LT_ANGLE_NEAR 0x1p20F
#define LT_PI_HIGH 0x1.921fb544p1
#define LT_PI_LOW 0x1.0b4611a626331p-33

/* The sine of @x + @turn * pi. */
LT_ELEMENT double lt_sine_near(double x, double turn)
{
	/* Adding this rounds to a whole number k, which is then in the lowest bits. */
	double rounded = (turn != 0 ? x * M_1_PI + turn : x * M_1_PI) + 0x1.8p52;
	double multiple = rounded - 0x1.8p52 - turn;
	double r = x - multiple * LT_PI_HIGH - multiple * LT_PI_LOW, q = r * r, s = q * q;
	double series = (1 - q * (1.0 / 6)) +
			s * ((1.0 / 120 - q * (1.0 / 5040)) +
			     s * ((1.0 / 362880 - q * (1.0 / 39916800)) + s * (1.0 / 6227020800)));

	return lt_bits_double(lt_double_bits(r * series) ^ lt_double_bits(rounded) << 63);
}

LT_ELEMENT float lt_sin_near(float x)
{
	return (float)lt_sine_near(x, 0);
}

LT_ELEMENT float lt_cos_near(float x)
{
	return (float)lt_sine_near(x, 0.5);
}

LT_ELEMENT float lt_tan_near(float x)
{
	return (float)(lt_sine_near(x, 0) / lt_sine_near(x, 0.5));
}

LT_ELEMENT float lt_sin_f32(float x)
{
	return fabs(x) < LT_ANGLE_NEAR ? lt_sin_near(x) : sinf(x);
}

LT_ELEMENT float lt_cos_f32(float x)
{
	return fabs(x) < LT_ANGLE_NEAR ? lt_cos_near(x) : cosf(x);
}

LT_ELEMENT float lt_tan_f32(float x)
{
	return fabs(x) < LT_ANGLE_NEAR ? lt_tan_near(x) : tanf(x);
}

/* The angle of a point with no negative coordinate, from the nearest multiple of pi / 4. */
LT_ELEMENT double lt_angle_of(double x, double y)
{
	double low = x * (M_SQRT2 - 1), high = x * (M_SQRT2 + 1);
	double up = y > high ? -x : y > low ? y - x : y;
	double along = y > high ? y : y > low ? y + x : x;
	double t = up / along, q = t * t, s = q * q;
	double series = (1 - q * (1.0 / 3)) +
			s * ((1.0 / 5 - q * (1.0 / 7)) +
			     s * ((1.0 / 9 - q * (1.0 / 11)) +
				  s * ((1.0 / 13 - q * (1.0 / 15)) + s * (1.0 / 17))));

	return (y > high ? M_PI_2 : y > low ? M_PI_4 : 0) + t * series;
}

LT_ELEMENT float lt_atan_f32(float x)
{
	return copysign((float)lt_angle_of(1, fabs(x)), x);
}

LT_ELEMENT float lt_asin_f32(float x)
{
	return copysign((float)lt_angle_of(sqrt(1 - (double)x * x), fabs(x)), x);
}

LT_ELEMENT float lt_acos_f32(float x)
{
	double angle = lt_angle_of(fabs(x), sqrt(1 - (double)x * x));

	return (float)((double)x < 0 ? M_PI - angle : angle);
}

#endif
