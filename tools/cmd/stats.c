// SPDX-License-Identifier: MIT
/* tensor-inspect stats summarises each tensor, and finds NaN, Inf and all zeros. */
#include <inttypes.h>
#include <math.h>

#include "commands.h"
#include "model/cast.h"
#include "model/values.h"
#include "render/histogram.h"
#include "render/listing.h"
#include "survey/survey.h"
#include "term/output.h"
#include "term/progress.h"
#include "term/table.h"
#include "util.h"

enum { NAME, DTYPE, SHAPE, MIN, MAX, MEAN, STD, BARS, FLAGS, COLUMNS };

typedef float unaligned_float __attribute__((aligned(1)));
typedef double unaligned_double __attribute__((aligned(1)));

/* What a line needs of the statistics, which with their bins are a kilobyte each. */
struct line {
	char numbers[BARS - MIN][16];
	char bars[HISTOGRAM_TEXT_SIZE];
	struct nonfinite nan, inf;
	bool examined, all_zeros;
};

struct job {
	struct model model;
	struct line *lines; /* for text; JSON is printed as it comes */
	size_t printed;
	size_t nonfinite; /* tensors that fail --check */
	struct row *rows;
	struct column *columns;
};

/* @s is NULL for a tensor that is not of real numbers. */
static json_t *stats_json(const struct lt_tensor *t, const struct lt_stats *s,
			  const struct line *line)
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
	set_json(entry, "first_nan", nonfinite_json(t, &line->nan));
	set_json(entry, "first_inf", nonfinite_json(t, &line->inf));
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

	line->examined = s;
	s = s ? s : &none;
	format_number(line->numbers[0], s->min);
	format_number(line->numbers[1], s->max);
	format_number(line->numbers[2], s->mean);
	format_number(line->numbers[3], s->std);
	histogram_text(line->bars, s);
	line->nan = (struct nonfinite){ s->nan, UINT64_MAX };
	line->inf = (struct nonfinite){ s->inf, UINT64_MAX };
	line->all_zeros = s->count && s->zeros == s->count;
}

static bool needs_position(const struct nonfinite *found)
{
	return found->count && found->first == UINT64_MAX;
}

static bool find_first(const double *values, size_t count, uint64_t position, void *arg)
{
	struct line *line = arg;

	for (size_t i = 0; i < count; i++) {
		struct nonfinite *found = isnan(values[i]) ? &line->nan : &line->inf;

		if (!isfinite(values[i]) && needs_position(found))
			found->first = position + i;
	}
	progress_add(0);
	return needs_position(&line->nan) || needs_position(&line->inf);
}

/* Complex numbers have no statistics, but --check must not pass them unseen. */
static void check_complex(struct job *job, size_t index)
{
	struct lt_tensor *t = job->model.tensors[index];
	struct lt_scan_opts opts = scan_opts(NULL, job->model.args);
	bool is_double = lt_tensor_dtype(t) == LT_C128, finite = true;
	struct lt_scan *scan;
	struct lt_error err;
	struct lt_span span;
	int ret = 0;

	check(lt_scan_start(&scan, &t, 1, &opts, &err), &err);
	while (finite && (ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0) {
		for (size_t i = 0; i < span.nbytes / (is_double ? 8 : 4); i++)
			finite &=
				isfinite(is_double ? ((const unaligned_double *)span.data)[i] :
						     ((const unaligned_float *)span.data)[i]) != 0;
	}
	lt_scan_free(scan);
	check(ret, &err);
	if (finite)
		return;
	job->nonfinite++;
	fail(&err, -EDOM, job->model.args->path, &(struct lt_str[]){ lt_tensor_name(t) }[0],
	     "a complex number is not finite");
	warn_about(&err);
}

static int record_stats(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
			void *arg)
{
	struct job *job = arg;
	struct lt_tensor *t = job->model.tensors[index];
	struct lt_error err;
	struct line line;

	fill_line(&line, stats);
	job->nonfinite += line.nan.count || line.inf.count;
	if (job->model.args->check && lt_dtype_kind(lt_tensor_dtype(t)) == LT_KIND_COMPLEX)
		check_complex(job, index);
	/* Only a tensor that has some is read again, and only as far as the first. */
	if ((line.nan.count || line.inf.count) &&
	    scan_doubles(t, job->model.args, find_first, &line, &err))
		failure = &err;
	if (failure && (is_real(lt_tensor_dtype(t)) || is_quantised(t))) {
		model_fail(&job->model, index, failure);
	} else if (job->lines) {
		job->lines[index] = line;
	} else {
		fputs(job->printed++ ? ",\n" : "{\"tensors\": [\n", stdout);
		put_json(stats_json(t, stats, &line));
	}
	return 0;
}

static const char *flags_of(const struct line *line)
{
	if (line->nan.count)
		return line->inf.count ? "NaN! Inf!" : "NaN!";
	if (line->inf.count)
		return "Inf!";
	return line->all_zeros ? "ALL ZEROS!" : NULL;
}

static void fill_row(struct cell *cells, size_t row, void *arg)
{
	const struct job *job = arg;
	const struct row *r = &job->rows[row];
	const struct line *line = &job->lines[r->index];

	cells[NAME].text = r->name;
	cells[DTYPE].text = lt_dtype_name(lt_tensor_dtype(r->tensor));
	cells[SHAPE].text = r->shape;
	for (int i = MIN; i < BARS; i++)
		cells[i].text = line->numbers[i - MIN];
	cells[BARS].text = line->bars;
	if (!flags_of(line))
		return;
	cells[FLAGS].text = flags_of(line);
	cells[NAME].style = cells[FLAGS].style = ALERT;
	/* If the flags' column was dropped, they replace the histogram, which matters less. */
	if (!job->columns[FLAGS].width)
		cells[BARS] = cells[FLAGS];
}

static void print_finding(const struct row *row, const char *text)
{
	bool wraps =
		output_columns() && text_width(row->name) + 2 + text_width(text) > output_columns();

	printf("%s:%s", row->name, wraps ? "\n  " : " ");
	print_styled(ALERT, text);
	putchar('\n');
}

static void print_nonfinite(const struct row *row, const struct nonfinite *found, const char *what)
{
	char *text = found->count ? nonfinite_text(row->tensor, found, what) : NULL;

	if (text)
		print_finding(row, text);
	free(text);
}

/* Returns whether any tensor is flagged. */
static bool print_heading(const struct job *job)
{
	static const char *const words[] = { "with NaN", "with Inf", "all zeros" };
	size_t counts[ARRAY_SIZE(words)] = { 0 };
	char alert[128] = "", *end = alert;

	for (const struct line *l = job->lines; l < job->lines + job->model.count; l++) {
		counts[0] += !!l->nan.count;
		counts[1] += !!l->inf.count;
		counts[2] += l->all_zeros;
	}
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (counts[i])
			end += sprintf(end, "%s%zu %s", *alert ? ", " : "", counts[i], words[i]);
	print_summary(&job->model, alert);
	return *alert;
}

/* An all-clear covers only the tensors that were examined, so the others are counted first. */
static void print_conclusion(const struct job *job, bool flagged)
{
	size_t examined = 0, others = model_readable(&job->model);

	for (size_t i = 0; i < job->model.count; i++)
		examined += job->lines[i].examined;
	others -= examined;
	if (others)
		printf("%zu tensor%s of complex numbers or BYTES %s not examined.\n", others,
		       plural(others), others == 1 ? "was" : "were");
	if (examined && !flagged && !job->model.failure_count)
		printf("%s NaN, no Inf, and no tensor of all zeros.\n",
		       others ? "Among the rest, no" : "No");
}

static void print_text(struct job *job)
{
	/* Rather than wrap every line, leave out what ls can tell. */
	struct column columns[COLUMNS] = {
		[NAME] = { .title = "name" },
		[DTYPE] = { .title = "dtype", .drop_order = 2 },
		[SHAPE] = { .title = "shape", .drop_order = 1 },
		[MIN] = { .title = "min", .right = true },
		[MAX] = { .title = "max", .right = true },
		[MEAN] = { .title = "mean", .right = true },
		[STD] = { .title = "std", .right = true },
		[BARS] = { .title = "histogram", .width = HISTOGRAM_CELLS },
		[FLAGS] = { .drop_order = 3 },
	};
	bool flagged = print_heading(job);
	size_t count;

	job->rows = rows_new(&job->model, &count);
	job->columns = columns;
	if (count) {
		putchar('\n');
		print_table(&(struct table){ columns, COLUMNS, NAME, count, fill_row, job });
		putchar('\n');
		print_conclusion(job, flagged);
	}
	/* The findings come last, where a long table does not scroll them away. */
	for (const struct row *r = job->rows; r < job->rows + count; r++) {
		print_nonfinite(r, &job->lines[r->index].nan, "NaN");
		print_nonfinite(r, &job->lines[r->index].inf, "Inf");
		if (job->lines[r->index].all_zeros)
			print_finding(r, "all zeros");
	}
	rows_free(job->rows, count);
	job->columns = NULL;
}

static void summarise(struct job *job, const struct args *args)
{
	struct lt_stats_opts opts = {
		.size = sizeof(opts),
		.context = args->context,
		.flags = LT_STATS_HISTOGRAM | (args->keep_cached ? LT_STATS_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_STATS_NO_VERIFY : 0),
		.progress = progress_callback,
	};
	size_t count = job->model.count;
	/* The model clears the entry of a tensor that fails, so the call needs its own list. */
	struct lt_tensor **tensors = new_array(count, sizeof(struct lt_tensor *));
	struct lt_error err;

	memcpy(tensors, job->model.tensors, count * sizeof(struct lt_tensor *));
	/* JSON is printed as it comes, and on a terminal that is progress enough. */
	if (!args->json || !is_terminal(fileno(stdout)))
		progress_begin("reading", 0);
	check(lt_tensors_stats(tensors, count, record_stats, job, &opts, &err), &err);
	progress_end();
	free(tensors);
}

int cmd_stats(const struct args *args)
{
	int status = survey_samples(args, true);
	struct job job = { 0 };

	if (status >= 0)
		return status;
	model_open(&job.model, args->path, args);
	if (!args->json)
		job.lines = new_array(job.model.count, sizeof(*job.lines));
	summarise(&job, args);

	if (job.lines) {
		print_text(&job);
	} else {
		printf("%s\n], \"unreadable\": ", job.printed ? "" : "{\"tensors\": [");
		put_json(failures_json(&job.model));
		printf("}\n");
	}
	free(job.lines);
	if (!args->check || !job.nonfinite)
		return model_close(&job.model);
	fflush(stdout);
	warn_at(args->path, "NaN or infinity in %zu tensor%s", job.nonfinite,
		plural(job.nonfinite));
	model_close(&job.model);
	return EXIT_REFUSED;
}
