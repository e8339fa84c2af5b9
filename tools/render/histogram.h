/* SPDX-License-Identifier: MIT */
/* The library's histogram, as ten bars or as JSON. */
#ifndef HISTOGRAM_H
#define HISTOGRAM_H

#include <lazytensor/lazytensor.h>

enum { HISTOGRAM_CELLS = 10, HISTOGRAM_TEXT_SIZE = 3 * HISTOGRAM_CELLS + 1 };

/* Writes bars from the minimum to the maximum, in UTF-8. */
void histogram_text(char text[HISTOGRAM_TEXT_SIZE], const struct lt_stats *stats);
struct json_t *histogram_json(const struct lt_stats *stats);

#endif
