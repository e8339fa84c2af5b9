/* SPDX-License-Identifier: MIT */
/* A matrix as cells of colour, for a terminal or a PNG. */
#ifndef PICTURE_H
#define PICTURE_H

#include "model/values.h"

/* A shade is one of so many steps from the low end of the scale to the high, or one of the two. */
enum { STEPS = 253, SHADE_NAN = STEPS, SHADE_INF, SHADES };

struct rgb {
	uint8_t r, g, b;
};

struct picture {
	uint64_t rows, columns; /* of the values */
	uint64_t cell_rows, cell_columns; /* how many of them a cell stands for */
	double value_bytes; /* as stored */
	size_t height, width;
	double *cells; /* the value; or, of several, the largest magnitude, and NaN above all */
	struct nonfinite nan, inf;
	double low, high; /* the ends of the scale */
	bool clips_low, clips_high; /* some cells lie beyond them */
};

/* picture.c. Reads @t into at most @size cells, or exits. The caller frees p->cells. */
void picture_make(struct picture *p, struct lt_tensor *t, struct size size,
		  const struct args *args);
bool picture_is_reduced(const struct picture *p);
/* Whether zero is in the middle of its scale. */
bool picture_diverges(const struct picture *p);
uint8_t picture_shade(const struct picture *p, size_t y, size_t x);
struct rgb picture_colour(const struct picture *p, int shade);

/* png.c. Each cell is @zoom pixels. On failure this exits, and leaves the path as it was. */
void write_png(const struct picture *p, struct size zoom, const char *path);

/* heat.c. Prints @heading and a heat map of @t, or what went into its PNG. */
void print_heat(struct lt_tensor *t, const struct args *args, const char *heading);

#endif
