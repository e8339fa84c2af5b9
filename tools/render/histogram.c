// SPDX-License-Identifier: MIT
/* The library's histogram, as ten bars or as JSON. */
#include "render/histogram.h"

#include <math.h>

#include "term/output.h"
#include "util.h"

/* The bins from *@first up to *@end are all that are in use. False if none is. */
static bool used_bins(const struct lt_stats *s, int *first, int *end)
{
	*first = 0;
	*end = LT_STATS_BINS;
	while (*first < *end && !s->bins[*first])
		++*first;
	while (*first < *end && !s->bins[*end - 1])
		--*end;
	return *first < *end;
}

/* Shares @count among the cells that lie under @from to @to, which are measured in cells. */
static void spread(double *cells, double count, double from, double to)
{
	if (to <= from) {
		cells[(int)fmin(from, HISTOGRAM_CELLS - 1)] += count;
		return;
	}
	for (int i = 0; i < HISTOGRAM_CELLS; i++)
		cells[i] += count * fmax(fmin(to, i + 1) - fmax(from, i), 0) / (to - from);
}

static void fill_cells(double *cells, const struct lt_stats *s)
{
	double low, range;
	int first, end;

	if (!used_bins(s, &first, &end))
		return;
	/* Measured in bins, from the first in use, as max - min can overflow. */
	low = s->min / s->bin_width;
	range = s->max / s->bin_width - low;
	low -= floor(low);
	if (!(range > 0)) {
		cells[HISTOGRAM_CELLS / 2] = 1;
		return;
	}
	for (int i = first; i < end; i++)
		spread(cells, (double)s->bins[i],
		       fmax(i - first - low, 0) / range * HISTOGRAM_CELLS,
		       fmin(i - first + 1 - low, range) / range * HISTOGRAM_CELLS);
}

void histogram_text(char text[HISTOGRAM_TEXT_SIZE], const struct lt_stats *stats)
{
	static const char *const bars[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	double cells[HISTOGRAM_CELLS] = { 0 }, tallest = 0;
	int used = HISTOGRAM_CELLS;

	fill_cells(cells, stats);
	for (int i = 0; i < HISTOGRAM_CELLS; i++)
		tallest = fmax(tallest, cells[i]);
	/* Blank cells at the end would be trailing spaces. */
	while (used && !(cells[used - 1] > 0))
		used--;
	*text = '\0';
	/* One outlier among millions still gets a bar. */
	for (int i = 0; i < used; i++)
		text = stpcpy(text, bars[cells[i] > 0 ? 1 + lround(7 * cells[i] / tallest) : 0]);
}

json_t *histogram_json(const struct lt_stats *stats)
{
	int first, end;
	json_t *counts;

	if (!used_bins(stats, &first, &end))
		return json_null();
	counts = must(json_array());
	for (int i = first; i < end; i++)
		append_json(counts, json_integer((json_int_t)stats->bins[i]));
	return json_pack("{s:o,s:o,s:o}", "start",
			 number_json(stats->bin_start + first * stats->bin_width), "width",
			 number_json(stats->bin_width), "counts", counts);
}
