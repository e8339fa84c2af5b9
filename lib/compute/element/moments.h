/* SPDX-License-Identifier: MIT */
/* Running moments: the counts, extremes, mean and squared deviations behind summary statistics. */
#ifndef LT_COMPUTE_ELEMENT_MOMENTS_H
#define LT_COMPUTE_ELEMENT_MOMENTS_H

#include "compute/element/value.h"

/* All zeros is empty. */
struct lt_moments {
	uint64_t nan, inf, finite, zeros, negative;
	double min, max, mean;
	/* Of the differences from the mean. As in Blue's norm, extreme ones are scaled apart. */
	double squares, large_squares, small_squares;
};

#define LT_LARGE_DIFF 0x1p300
#define LT_DIFF_SCALE 0x1p600

LT_SHARED void lt_moments_add_square(struct lt_moments *t, double a, double b, double weight)
{
	double diff = fabs(a - b);

	if (diff > LT_LARGE_DIFF) {
		diff = a / LT_DIFF_SCALE - b / LT_DIFF_SCALE;
		t->large_squares += diff * diff * weight;
	} else if (diff < 1 / LT_LARGE_DIFF) {
		diff *= LT_DIFF_SCALE;
		t->small_squares += diff * diff * weight;
	} else {
		t->squares += diff * diff * weight;
	}
}

/* The standard deviation. There must be a finite value. */
LT_SHARED double lt_moments_deviation(const struct lt_moments *t)
{
	double n = (double)t->finite;

	if (t->large_squares > 0)
		return sqrt((t->large_squares + t->squares / LT_DIFF_SCALE / LT_DIFF_SCALE) / n) *
		       LT_DIFF_SCALE;
	if (t->squares > 0)
		return sqrt((t->squares + t->small_squares / LT_DIFF_SCALE / LT_DIFF_SCALE) / n);
	return sqrt(t->small_squares / n) / LT_DIFF_SCALE;
}

/* By the update of Chan, Golub and LeVeque, which loses nothing to a large mean. */
LT_SHARED void lt_moments_merge(struct lt_moments *into, const struct lt_moments *t)
{
	if (t->finite && !into->finite) {
		into->min = t->min;
		into->max = t->max;
		into->mean = t->mean;
	} else if (t->finite) {
		double share = (double)t->finite / (double)(into->finite + t->finite);
		double diff = t->mean - into->mean;

		into->min = t->min < into->min ? t->min : into->min;
		into->max = t->max > into->max ? t->max : into->max;
		lt_moments_add_square(into, t->mean, into->mean, share * (double)into->finite);
		into->mean = fabs(diff) < INFINITY ? into->mean + diff * share :
						     into->mean * (1 - share) + t->mean * share;
	}
	into->squares += t->squares;
	into->large_squares += t->large_squares;
	into->small_squares += t->small_squares;
	into->nan += t->nan;
	into->inf += t->inf;
	into->finite += t->finite;
	into->zeros += t->zeros;
	into->negative += t->negative;
}

LT_SHARED void lt_moments_add(struct lt_moments *into, double x)
{
	bool finite = fabs(x) < INFINITY;
	struct lt_moments one = {
		x != x, x == x && !finite, finite, x == 0, finite && x < 0, x, x, x, 0, 0, 0
	};

	lt_moments_merge(into, &one);
}

/* Which cell of width 1 / @scale has @x. A negative value stays below 0 even if it underflows. */
LT_SHARED double lt_cell(double x, double scale)
{
	double cell = floor(x * scale);

	return ((x < 0) & (cell == 0)) ? -1 : cell;
}

#endif
