// SPDX-License-Identifier: MIT
/* Printing a picture on the terminal, and the legend that goes with it or with its PNG. */
#include <inttypes.h>
#include <math.h>

#include "render/listing.h"
#include "render/picture.h"
#include "term/output.h"
#include "term/terminal.h"
#include "util.h"

#define PNG_SIDE 1024
/* The heading, the legend and the next prompt. */
#define LINES_AROUND 7
#define LEGEND_CELLS 16
/* On a terminal, the cells of a small matrix grow to no more than this. */
#define ZOOM_MAX 4

/* Without colour, from low to high. */
static const char ramp[] = " .:-=+*#%@";

/* In colour, a character is two pixels high. */
static struct size room_for(const struct args *args)
{
	int columns = output_columns() ? output_columns() : 80;
	int lines = output_lines() > 2 * LINES_AROUND ? output_lines() - LINES_AROUND : 24;

	if (args->size.width)
		return args->size;
	if (args->png)
		return (struct size){ PNG_SIDE, PNG_SIDE };
	return (struct size){ (size_t)columns, (size_t)(has_colour() ? 2 * lines : lines) };
}

static struct size zoom_for(const struct picture *p, struct size room, const struct args *args)
{
	struct size most = { room.width / p->width, room.height / p->height };
	size_t zoom = most.width < most.height ? most.width : most.height;

	/* One row of pixels would be too thin to see. */
	if (args->png)
		return (struct size){ zoom, p->height > 1 ? zoom : (most.height + 15) / 16 };
	if (!has_colour())
		return (struct size){ most.width > 1 ? 2 : 1, 1 };
	zoom = zoom < ZOOM_MAX ? zoom : ZOOM_MAX;
	return (struct size){ zoom, p->height > 1 ? zoom : 2 };
}

/* The nearest in the cube of 216 colours that terminals have, whose levels are 0, 95, 135... */
static int terminal_colour(const struct picture *p, int shade)
{
	struct rgb c = picture_colour(p, shade);
	int levels[] = { c.r, c.g, c.b }, number = 0;

	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		number = 6 * number + (levels[i] < 48  ? 0 :
				       levels[i] < 115 ? 1 :
							 (levels[i] - 35) / 40);
	return 16 + number;
}

/* @below is -1 under the last row. */
static void print_cell(const struct picture *p, int shade, int below)
{
	if (!has_colour())
		putchar(shade == SHADE_NAN ? 'N' :
			shade == SHADE_INF ? 'I' :
					     ramp[(size_t)shade * strlen(ramp) / STEPS]);
	else if (below < 0)
		printf("\033[38;5;%dm▀\033[0m", terminal_colour(p, shade));
	else
		printf("\033[38;5;%d;48;5;%dm▀\033[0m", terminal_colour(p, shade),
		       terminal_colour(p, below));
}

static void print_cells(const struct picture *p, struct size zoom)
{
	size_t height = p->height * zoom.height;

	for (size_t y = 0; y < height; y += 1 + has_colour()) {
		for (size_t x = 0; x < p->width * zoom.width; x++)
			print_cell(p, picture_shade(p, y / zoom.height, x / zoom.width),
				   y + 1 < height ?
					   picture_shade(p, (y + 1) / zoom.height, x / zoom.width) :
					   -1);
		putchar('\n');
	}
}

static void print_scale(const struct picture *p, bool png)
{
	int cells = has_colour() ? LEGEND_CELLS : (int)strlen(ramp);

	if (p->low == p->high) {
		printf("every finite cell is %.4g\n", p->low);
		return;
	}
	printf("%s%.4g ", p->clips_low ? "≤ " : "", p->low);
	if (png) {
		printf("(%s) to %s%.4g (%s)\n", picture_diverges(p) ? "blue" : "black",
		       p->clips_high ? "≥ " : "", p->high,
		       picture_diverges(p) ? "orange" : "white");
		return;
	}
	putchar('[');
	for (int i = 0; i < cells; i++)
		print_cell(p, i * (STEPS - 1) / (cells - 1), i * (STEPS - 1) / (cells - 1));
	printf("] %s%.4g\n", p->clips_high ? "≥ " : "", p->high);
}

static void print_nonfinite(const struct picture *p, const struct lt_tensor *t, int shade, bool png)
{
	bool nan = shade == SHADE_NAN;
	const struct nonfinite *found = nan ? &p->nan : &p->inf;
	char *text;

	if (!found->count)
		return;
	if (png)
		fputs(nan ? "magenta" : "green", stdout);
	else
		print_cell(p, shade, shade);
	fputs(": ", stdout);
	text = nonfinite_text(t, found, nan ? "NaN" : "Inf");
	print_styled(ALERT, text);
	putchar('\n');
	free(text);
}

static void print_text(const struct picture *p, const struct lt_tensor *t, struct size zoom,
		       const char *png)
{
	if (png) {
		print_path(png, 24);
		printf(": %zu × %zu pixels\n", p->width * zoom.width, p->height * zoom.height);
	} else {
		print_cells(p, zoom);
	}
	if (picture_is_reduced(p))
		printf("a cell is the largest magnitude in %" PRIu64 " row%s × %" PRIu64
		       " column%s\n",
		       p->cell_rows, plural(p->cell_rows), p->cell_columns,
		       plural(p->cell_columns));
	if (!isnan(p->low))
		print_scale(p, png);
	print_nonfinite(p, t, SHADE_NAN, png);
	print_nonfinite(p, t, SHADE_INF, png);
}

static json_t *cells_json(const struct picture *p)
{
	json_t *rows = must(json_array());

	for (size_t y = 0; y < p->height; y++) {
		json_t *row = must(json_array());

		for (size_t x = 0; x < p->width; x++)
			append_json(row, number_json(p->cells[y * p->width + x]));
		append_json(rows, row);
	}
	return rows;
}

static void print_json(const struct picture *p, const struct lt_tensor *t, const char *png)
{
	json_t *object = tensor_json(t, lt_tensor_dtype(t));

	set_json(object, "cell",
		 json_pack("[I,I]", (json_int_t)p->cell_rows, (json_int_t)p->cell_columns));
	set_json(object, "low", number_json(p->low));
	set_json(object, "high", number_json(p->high));
	set_json(object, "nan", json_integer((json_int_t)p->nan.count));
	set_json(object, "inf", json_integer((json_int_t)p->inf.count));
	set_json(object, "first_nan", nonfinite_json(t, &p->nan));
	set_json(object, "first_inf", nonfinite_json(t, &p->inf));
	set_json(object, png ? "path" : "cells", png ? path_json(png) : cells_json(p));
	put_json_line(object);
}

void print_heat(struct lt_tensor *t, const struct args *args, const char *heading)
{
	struct size room = room_for(args);
	struct picture p = { 0 };

	picture_make(&p, t, room, args);
	if (args->png)
		write_png(&p, zoom_for(&p, room, args), args->png);
	if (args->json) {
		print_json(&p, t, args->png);
	} else {
		fputs(heading, stdout);
		print_text(&p, t, zoom_for(&p, room, args), args->png);
	}
	free(p.cells);
}
