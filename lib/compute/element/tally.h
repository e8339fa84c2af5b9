/* SPDX-License-Identifier: MIT */
/* The running totals behind summary statistics. */
#ifndef LT_COMPUTE_ELEMENT_TALLY_H
#define LT_COMPUTE_ELEMENT_TALLY_H

#include "compute/element/value.h"

/* All zeros is empty. */
struct lt_tally {
	uint64_t nan, inf, finite, zeros, negative;
	double min, max, mean;
	double squares; /* of the differences from the mean */
};

/* By the update of Chan, Golub and LeVeque, which loses nothing to a large mean. */
LT_SHARED void lt_tally_merge(struct lt_tally *into, const struct lt_tally *t)
{
	if (t->finite && !into->finite) {
		into->min = t->min;
		into->max = t->max;
		into->mean = t->mean;
		into->squares = t->squares;
	} else if (t->finite) {
		double share = (double)t->finite / (double)(into->finite + t->finite);
		double gap = t->mean - into->mean;

		into->min = t->min < into->min ? t->min : into->min;
		into->max = t->max > into->max ? t->max : into->max;
		into->squares += t->squares + gap * gap * share * (double)into->finite;
		into->mean = fabs(gap) < INFINITY ? into->mean + gap * share :
						    into->mean * (1 - share) + t->mean * share;
	}
	into->nan += t->nan;
	into->inf += t->inf;
	into->finite += t->finite;
	into->zeros += t->zeros;
	into->negative += t->negative;
}

LT_SHARED void lt_tally_add(struct lt_tally *into, double x)
{
	bool finite = fabs(x) < INFINITY;
	struct lt_tally one = { x != x, x == x && !finite, finite, x == 0, finite && x < 0, x, x, x,
				0 };

	lt_tally_merge(into, &one);
}

/* Which cell of width 1 / @scale has @x. A negative value stays below 0 even if it underflows. */
LT_SHARED double lt_cell(double x, double scale)
{
	double cell = floor(x * scale);

	return ((x < 0) & (cell == 0)) ? -1 : cell;
}

#endif
