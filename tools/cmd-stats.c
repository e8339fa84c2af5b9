// SPDX-License-Identifier: MIT
/* tensor-inspect stats */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tool.h"

enum { NUMBERS = 4, GAP = 2 };

static const char *const titles[NUMBERS] = { "min", "max", "mean", "std" };

/* What a line needs of the statistics, which with their bins are a kilobyte each. */
struct line {
	char numbers[NUMBERS][16];
	struct sparkline bars;
	uint64_t nan, inf;
	bool all_zeros;
};

struct job {
	struct model model;
	struct line *lines; /* for text; JSON is printed as it comes */
	size_t printed;
};

/* A width of 0 leaves a column out. */
struct columns {
	int name, dtype, shape, numbers[NUMBERS];
};

/* @s is NULL for a tensor that is not of real numbers. */
static json_t *stats_json(const struct lt_tensor *t, const struct lt_stats *s)
{
	json_t *entry = tensor_json(t, lt_tensor_dtype(t));

#define NUMBER(field) set_json(entry, #field, s ? number_json(s->field) : json_null())
#define COUNT(field) set_json(entry, #field, s ? json_integer((json_int_t)s->field) : json_null())
	set_json(entry, "count", json_integer((json_int_t)lt_tensor_numel(t)));
	NUMBER(min);
	NUMBER(max);
	NUMBER(mean);
	NUMBER(std);
	COUNT(nan);
	COUNT(inf);
	COUNT(zeros);
	COUNT(negative);
	COUNT(positive);
	set_json(entry, "histogram", s ? histogram_json(s) : json_null());
	return entry;
}

static void format_number(char text[16], double value)
{
	if (isnan(value))
		strcpy(text, "-");
	else if (value == 0)
		strcpy(text, "0");
	else
		snprintf(text, 16, fabs(value) >= 100 && fabs(value) < 1e8 ? "%.0f" : "%.3g",
			 value);
}

static void fill_line(struct line *line, const struct lt_stats *s)
{
	static const struct lt_stats none = { .min = NAN, .max = NAN, .mean = NAN, .std = NAN };

	s = s ? s : &none;
	format_number(line->numbers[0], s->min);
	format_number(line->numbers[1], s->max);
	format_number(line->numbers[2], s->mean);
	format_number(line->numbers[3], s->std);
	line->bars = histogram_text(s);
	line->nan = s->nan;
	line->inf = s->inf;
	line->all_zeros = s->count && s->zeros == s->count;
}

static int record(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
		  void *arg)
{
	struct job *job = arg;
	const struct lt_tensor *t = job->model.tensors[index];

	if (failure && (is_real(lt_tensor_dtype(t)) || is_quantised(t))) {
		model_fail(&job->model, index, failure);
	} else if (job->lines) {
		fill_line(&job->lines[index], stats);
	} else {
		fputs(job->printed++ ? ",\n" : "{\"tensors\": [\n", stdout);
		put_json(stats_json(t, stats));
	}
	return 0;
}

static struct columns fit_columns(const struct row *rows, size_t count, const struct line *lines)
{
	struct columns c = { 0 };
	int room = output_columns();

	widen(&c.name, "name");
	widen(&c.dtype, "dtype");
	widen(&c.shape, "shape");
	for (const struct row *r = rows; r < rows + count; r++) {
		widen(&c.name, r->name);
		widen(&c.dtype, lt_dtype_name(lt_tensor_dtype(r->tensor)));
		widen(&c.shape, r->shape);
		for (int i = 0; i < NUMBERS; i++) {
			widen(&c.numbers[i], titles[i]);
			widen(&c.numbers[i], lines[r->index].numbers[i]);
		}
	}
	if (!room)
		return c;

	/* Rather than wrap every line, leave out what ls can tell. */
	room -= c.name + GAP + HISTOGRAM_CELLS;
	for (int i = 0; i < NUMBERS; i++)
		room -= GAP + c.numbers[i];
	if (room < GAP + c.dtype + GAP + c.shape)
		c.shape = 0;
	if (room < GAP + c.dtype)
		c.dtype = 0;
	return c;
}

static void print_label(const struct columns *c, const char *name, const char *dtype,
			const char *shape)
{
	print_padded(name, c->name);
	if (c->dtype)
		printf("  %-*s", c->dtype, dtype);
	if (c->shape)
		printf("  %-*s", c->shape, shape);
}

static void print_loud(const char *before, uint64_t count, const char *what)
{
	const char *no_colour = getenv("NO_COLOR");
	bool colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour);

	printf("%s%s", before, colour ? "\033[1;31m" : "");
	if (count)
		printf("%" PRIu64 " ", count);
	printf("%s%s", what, colour ? "\033[0m" : "");
}

static void print_line(const struct columns *c, const struct row *row, const struct line *line)
{
	int length = (int)strlen(line->bars.text);

	print_label(c, row->name, lt_dtype_name(lt_tensor_dtype(row->tensor)), row->shape);
	for (int i = 0; i < NUMBERS; i++)
		printf("  %*s", c->numbers[i], line->numbers[i]);
	/* Blank cells are there only to line a flag up. */
	while (length && line->bars.text[length - 1] == ' ' && !line->nan && !line->inf &&
	       !line->all_zeros)
		length--;
	if (length)
		printf("  %.*s", length, line->bars.text);
	if (line->nan)
		print_loud("  ", line->nan, "NaN!");
	if (line->inf)
		print_loud("  ", line->inf, "Inf!");
	if (line->all_zeros)
		print_loud("  ", 0, "ALL ZEROS!");
	putchar('\n');
}

static void print_text(const struct job *job, const struct args *args)
{
	size_t count, nan = 0, inf = 0, zeros = 0;
	struct row *rows = rows_new(&job->model, &count);
	struct columns c = fit_columns(rows, count, job->lines);

	for (const struct line *l = job->lines; l < job->lines + job->model.count; l++) {
		nan += !!l->nan;
		inf += !!l->inf;
		zeros += l->all_zeros;
	}
	print_summary(&job->model, args);
	if (nan)
		print_loud(", ", nan, "with NaN");
	if (inf)
		print_loud(", ", inf, "with Inf");
	if (zeros)
		print_loud(", ", zeros, "all zeros");
	putchar('\n');

	if (count) {
		putchar('\n');
		print_label(&c, "name", "dtype", "shape");
		for (int i = 0; i < NUMBERS; i++)
			printf("  %*s", c.numbers[i], titles[i]);
		printf("  histogram\n");
	}
	for (const struct row *r = rows; r < rows + count; r++)
		print_line(&c, r, &job->lines[r->index]);
	rows_free(rows, count);
}

static void summarise(struct job *job, const struct args *args)
{
	struct lt_stats_opts opts = {
		.size = sizeof(opts),
		.context = job->model.context,
		.flags = LT_STATS_HISTOGRAM | (args->keep_cached ? LT_STATS_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_STATS_NO_VERIFY : 0),
	};
	size_t count = job->model.count;
	/* The model drops a tensor that fails, while the call still borrows it. */
	struct lt_tensor **held = new_array(count, sizeof(struct lt_tensor *));
	struct lt_error err;

	for (size_t i = 0; i < count; i++)
		held[i] = lt_tensor_ref(job->model.tensors[i]);
	if (lt_tensors_stats(held, count, record, job, &opts, &err))
		die(&err);
	free_tensors(held, count);
}

int cmd_stats(const struct args *args)
{
	struct job job = { 0 };
	int status;

	model_open(&job.model, args);
	if (!args->json)
		job.lines = new_array(job.model.count, sizeof(*job.lines));
	summarise(&job, args);

	if (job.lines) {
		print_text(&job, args);
	} else {
		printf("%s\n], \"unreadable\": ", job.printed ? "" : "{\"tensors\": [");
		put_json(failures_json(&job.model));
		printf("}\n");
	}
	status = job.model.failure_count ? EXIT_REFUSED : 0;
	model_close(&job.model);
	free(job.lines);
	return status;
}
