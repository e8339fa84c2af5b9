/* SPDX-License-Identifier: MIT */
/* The running totals behind summary statistics. */
#ifndef LT_COMPUTE_ELEMENT_MOMENTS_H
#define LT_COMPUTE_ELEMENT_MOMENTS_H

#include "compute/element/value.h"

/* All zeros is empty. */
struct lt_tally {
	uint64_t nan, inf, finite, zeros, negative;
	double min, max, mean;
	/* Of the differences from the mean. As in Blue's norm, extreme ones are scaled and kept
	 * apart. */
	double squares, large_squares, small_squares;
};

#define LT_LARGE_GAP 0x1p300
#define LT_GAP_SCALE 0x1p600

LT_SHARED void lt_tally_add_gap(struct lt_tally *t, double a, double b, double weight)
{
	double gap = fabs(a - b);

	if (gap > LT_LARGE_GAP) {
		gap = a / LT_GAP_SCALE - b / LT_GAP_SCALE;
		t->large_squares += gap * gap * weight;
	} else if (gap < 1 / LT_LARGE_GAP) {
		gap *= LT_GAP_SCALE;
		t->small_squares += gap * gap * weight;
	} else {
		t->squares += gap * gap * weight;
	}
}

/* Of a tally that has finite values. */
LT_SHARED double lt_tally_deviation(const struct lt_tally *t)
{
	double n = (double)t->finite;

	if (t->large_squares > 0)
		return sqrt((t->large_squares + t->squares / LT_GAP_SCALE / LT_GAP_SCALE) / n) *
		       LT_GAP_SCALE;
	if (t->squares > 0)
		return sqrt((t->squares + t->small_squares / LT_GAP_SCALE / LT_GAP_SCALE) / n);
	return sqrt(t->small_squares / n) / LT_GAP_SCALE;
}

/* By the update of Chan, Golub and LeVeque, which loses nothing to a large mean. */
LT_SHARED void lt_tally_merge(struct lt_tally *into, const struct lt_tally *t)
{
	if (t->finite && !into->finite) {
		into->min = t->min;
		into->max = t->max;
		into->mean = t->mean;
	} else if (t->finite) {
		double share = (double)t->finite / (double)(into->finite + t->finite);
		double gap = t->mean - into->mean;

		into->min = t->min < into->min ? t->min : into->min;
		into->max = t->max > into->max ? t->max : into->max;
		lt_tally_add_gap(into, t->mean, into->mean, share * (double)into->finite);
		into->mean = fabs(gap) < INFINITY ? into->mean + gap * share :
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

LT_SHARED void lt_tally_add(struct lt_tally *into, double x)
{
	bool finite = fabs(x) < INFINITY;
	struct lt_tally one = {
		x != x, x == x && !finite, finite, x == 0, finite && x < 0, x, x, x, 0, 0, 0
	};

	lt_tally_merge(into, &one);
}

/* Which cell of width 1 / @scale has @x. A negative value stays below 0 even if it underflows. */
LT_SHARED double lt_cell(double x, double scale)
{
	double cell = floor(x * scale);

	return ((x < 0) & (cell == 0)) ? -1 : cell;
}

#endif
