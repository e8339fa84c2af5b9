/* SPDX-License-Identifier: MIT */
/* What the benchmark's programs that use the library share. */
#ifndef OURS_H
#define OURS_H

#include <lazytensor/lazytensor.h>

#include "bench.h"

static struct lt_error error;

static inline void check(int ret)
{
	if (ret)
		errx(1, "%s", error.message);
}

static inline double least(double a, double b)
{
	return a < b ? a : b;
}

#endif
