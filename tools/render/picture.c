// SPDX-License-Identifier: MIT
/* Reducing a matrix of any size to cells, and choosing their colours. */
#include "render/picture.h"

#include <math.h>

#include "term/progress.h"
#include "util.h"

/* The scale is judged from about so many cells, of which one in so many may lie beyond each end. */
#define SAMPLES 65536
#define OUTLIER_RATIO 100

static uint64_t div_up(uint64_t a, uint64_t b)
{
	return (a + b - 1) / b;
}

bool picture_is_reduced(const struct picture *p)
{
	return p->cell_rows > 1 || p->cell_columns > 1;
}

bool picture_diverges(const struct picture *p)
{
	return p->low < 0 && p->high > 0;
}

/* @count values, from @position on, that lie in one row of one cell. */
static void add_values(struct picture *p, double *cell, const double *values, size_t count,
		       uint64_t position)
{
	double peak = *cell;

	for (size_t i = 0; i < count; i++) {
		double size = fabs(values[i]);

		if (!(size < INFINITY)) {
			struct nonfinite *found = isnan(size) ? &p->nan : &p->inf;

			if (!found->count++)
				found->first = position + i;
			peak = isnan(size) ? size : peak;
		}
		peak = size > peak ? size : peak;
	}
	*cell = picture_is_reduced(p) ? peak : *values;
}

static bool add_span(const double *values, size_t count, uint64_t position, void *arg)
{
	struct picture *p = arg;

	for (size_t n, done = 0; done < count; done += n) {
		uint64_t row = (position + done) / p->columns,
			 column = (position + done) % p->columns;

		n = p->cell_columns - column % p->cell_columns;
		n = n < p->columns - column ? n : p->columns - column;
		n = n < count - done ? n : count - done;
		add_values(p, &p->cells[row / p->cell_rows * p->width + column / p->cell_columns],
			   values + done, n, position + done);
	}
	progress_set((uint64_t)((double)(position + count) * p->value_bytes),
		     (uint64_t)((double)(p->rows * p->columns) * p->value_bytes));
	return true;
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Weights have outliers, which would leave all the other cells one colour. */
static void choose_scale(struct picture *p)
{
	size_t used = 0, count = p->height * p->width, step = (count / SAMPLES) | 1;
	double *sample = new_array(count / step, sizeof(*sample)), least = NAN, most = NAN;

	for (size_t i = 0; i < count; i++) {
		if (!isfinite(p->cells[i]))
			continue;
		least = fmin(least, p->cells[i]);
		most = fmax(most, p->cells[i]);
		if (i % step == 0)
			sample[used++] = p->cells[i];
	}
	qsort(sample, used, sizeof(*sample), by_value);
	p->low = sample[used / OUTLIER_RATIO];
	p->high = used ? sample[used - 1 - used / OUTLIER_RATIO] : 0;
	/* In halves, as the range can overflow. */
	if (!(p->low < p->high && p->high - p->low < most / 2 - least / 2)) {
		p->low = least;
		p->high = most;
	}
	if (picture_diverges(p)) {
		p->high = fmax(p->high, -p->low);
		p->low = -p->high;
	}
	p->clips_low = least < p->low;
	p->clips_high = most > p->high;
	free(sample);
}

static void find_sides(struct picture *p, const struct lt_tensor *t, const char *path)
{
	struct lt_str name = lt_tensor_name(t);
	uint32_t sides = 0;

	p->rows = p->columns = 1;
	for (uint32_t d = 0; d < lt_tensor_rank(t); d++) {
		if (lt_tensor_shape(t)[d] == 1)
			continue;
		sides++;
		p->rows = p->columns;
		p->columns = (uint64_t)lt_tensor_shape(t)[d];
	}
	if (!lt_dtype_casts(lt_tensor_dtype(t), LT_F64))
		die_at(path, &name, "a picture is of real numbers, not of %s",
		       lt_dtype_name(lt_tensor_dtype(t)));
	if (!lt_tensor_numel(t))
		die_at(path, &name, "there are no values to draw");
	if (sides > 2)
		die_at(path, &name,
		       "a picture has 2 dimensions, and this has %u longer than 1; fix the others with an index, such as '[0%s]'",
		       sides, sides > 3 ? ", 0" : "");
}

void picture_make(struct picture *p, struct lt_tensor *t, struct size size, const struct args *args)
{
	struct lt_error err;

	find_sides(p, t, args->path);
	p->value_bytes = (double)lt_tensor_nbytes(t) / (double)lt_tensor_numel(t);
	p->cell_rows = div_up(p->rows, size.height);
	p->cell_columns = div_up(p->columns, size.width);
	p->height = div_up(p->rows, p->cell_rows);
	p->width = div_up(p->columns, p->cell_columns);
	p->cells = new_array(p->height * p->width, sizeof(*p->cells));
	progress_begin("reading", lt_tensor_nbytes(t));
	check(scan_doubles(t, args, add_span, p, &err), &err);
	progress_end();
	choose_scale(p);
}

uint8_t picture_shade(const struct picture *p, size_t y, size_t x)
{
	double value = p->cells[y * p->width + x], range = p->high - p->low;
	double share = isinf(range) ? value / p->high / 2 + 0.5 : (value - p->low) / range;

	if (!isfinite(value))
		return isnan(value) ? SHADE_NAN : SHADE_INF;
	return range > 0 ? (uint8_t)lround(fmin(fmax(share, 0), 1) * (STEPS - 1)) : 0;
}

/* Neither scale comes near the magenta of NaN or the green of an infinity. */
struct rgb picture_colour(const struct picture *p, int shade)
{
	static const struct rgb scales[][5] = {
		{ { 0, 0, 0 },
		  { 0, 50, 140 },
		  { 0, 130, 215 },
		  { 130, 205, 255 },
		  { 255, 255, 255 } },
		{ { 0, 60, 170 },
		  { 100, 170, 240 },
		  { 255, 255, 255 },
		  { 255, 170, 90 },
		  { 175, 60, 0 } },
	};
	int span = (STEPS - 1) / 4, part = shade % span;
	const struct rgb *a, *b;

	if (shade >= STEPS)
		return shade == SHADE_NAN ? (struct rgb){ 255, 0, 255 } : (struct rgb){ 0, 255, 0 };
	a = &scales[picture_diverges(p)][shade / span];
	b = part ? a + 1 : a;
	return (struct rgb){ (uint8_t)(a->r + (b->r - a->r) * part / span),
			     (uint8_t)(a->g + (b->g - a->g) * part / span),
			     (uint8_t)(a->b + (b->b - a->b) * part / span) };
}
