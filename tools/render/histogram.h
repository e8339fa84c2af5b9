/* SPDX-License-Identifier: MIT */
/* The library's histogram, as ten bars or as JSON. */
#ifndef HISTOGRAM_H
#define HISTOGRAM_H

#include <lazytensor/lazytensor.h>

enum { HISTOGRAM_CELLS = 10 };

/* Bars from the minimum to the maximum, in UTF-8. */
struct sparkline {
	char text[3 * HISTOGRAM_CELLS + 1];
};

struct sparkline histogram_text(const struct lt_stats *stats);
struct json_t *histogram_json(const struct lt_stats *stats);

#endif
