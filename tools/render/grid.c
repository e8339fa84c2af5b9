// SPDX-License-Identifier: MIT
/* Laying values out in nested brackets, and choosing those that stand for a large tensor. */
#include "render/grid.h"

#include "model/cast.h"
#include "model/index.h"
#include "model/model.h"
#include "model/values.h"
#include "term/progress.h"
#include "term/terminal.h"
#include "util.h"

/* As in numpy: with more values than this, only each dimension's edges are shown. */
#define SHOWN_MAX 1000
#define EDGE 3
#define ROW_EDGE_MAX 8
/* For output that does not go to a terminal. */
#define DEFAULT_COLUMNS 100

struct axis {
	int64_t size;
	int64_t head, tail; /* how many are shown from each end; tail is head or 0 */
	int64_t at; /* among those that are shown */
};

struct grid {
	struct lt_context *context;
	struct axis *axes;
	int rank;
	bool json;
	int left, right; /* the widest text before a decimal point, and from it on */
	int columns, column;
	int pending_spaces; /* printed only if more follows on the line */
};

static bool is_packed(const struct lt_tensor *t)
{
	return lt_tensor_dtype(t) != LT_BYTES && !lt_tensor_itemsize(t);
}

static int64_t shown_size(const struct axis *axis)
{
	return axis->head + axis->tail;
}

static uint64_t shown_count(const struct grid *g)
{
	uint64_t count = 1;

	for (int d = 0; d < g->rank; d++)
		count *= (uint64_t)shown_size(&g->axes[d]);
	return count;
}

static void keep_edges(struct axis *axis, int64_t edge)
{
	if (axis->size > 2 * edge)
		axis->head = axis->tail = edge;
}

/* How many from each end of a row are likely to fit on a line, judged before they are read. */
static int64_t row_edge(const struct grid *g, const struct lt_tensor *t, enum lt_dtype dtype)
{
	uint64_t bits = dtype == LT_BYTES ? 8 * lt_tensor_itemsize(t) : dtype_bits(dtype);
	enum lt_dtype_kind kind = lt_dtype_kind(dtype);
	int64_t cell = (int64_t)(bits / 4) + (kind == LT_KIND_COMPLEX ? 12 :
					      kind == LT_KIND_FLOAT   ? 7 :
									5);
	int64_t edge = (g->columns - 2 * g->rank - (int)strlen("...")) / (2 * cell);

	/* Four elements of 4 or 6 bits are whole bytes. */
	if (is_packed(t) && !is_quantised(t))
		return 4;
	return edge < 2 ? 2 : edge > ROW_EDGE_MAX ? ROW_EDGE_MAX : edge;
}

static void choose_edges(struct grid *g, const struct lt_tensor *t, enum lt_dtype dtype)
{
	int last = g->rank - 1;

	for (int d = 0; d <= last; d++)
		keep_edges(&g->axes[d], d < last ? EDGE : row_edge(g, t, dtype));
	/* Many short dimensions can still multiply to any number. */
	for (int d = 0; d < last && shown_count(g) > SHOWN_MAX; d++)
		keep_edges(&g->axes[d], 1);
	for (int d = 0; d < last && shown_count(g) > SHOWN_MAX; d++)
		g->axes[d] = (struct axis){ .size = g->axes[d].size, .head = 1 };
}

/*
 * Views the head and the tail of dimension @dim as two windows on it. The dimension becomes two:
 * which window, and the place within it.
 */
static int view_edges(struct lt_tensor **out, const struct lt_tensor *t, int dim,
		      const struct axis *axis, struct lt_error *err)
{
	int ret, *order, rank = (int)lt_tensor_rank(t);
	struct lt_tensor *windows;

	if (!axis->tail)
		return lt_tensor_narrow(out, t, dim, 0, axis->head, err);
	ret = lt_tensor_windows(&windows, t, dim, axis->head, axis->size - axis->tail, err);
	if (ret)
		return ret;
	order = new_array((size_t)rank + 1, sizeof(*order));
	for (int d = 0; d <= rank; d++)
		order[d] = d <= dim ? d : d == dim + 1 ? rank : d - 1;
	ret = lt_tensor_permute(out, windows, order, (uint32_t)rank + 1, err);
	free(order);
	lt_tensor_unref(windows);
	return ret;
}

/* All the corners are one view, and so one load, and one pass over a compressed member. */
static int load_shown(struct lt_tensor **out, const struct grid *g, struct lt_tensor *t,
		      const struct args *args, struct lt_error *err)
{
	struct lt_load_opts opts = load_opts(args);
	struct lt_tensor *view = lt_tensor_ref(t);
	int ret = 0;

	/* From the inside, so that the dimensions still to come keep their numbers. */
	for (int d = g->rank - 1; !ret && d >= 0; d--) {
		struct lt_tensor *next = NULL;

		if (shown_size(&g->axes[d]) == g->axes[d].size)
			continue;
		ret = view_edges(&next, view, d, &g->axes[d], err);
		lt_tensor_unref(view);
		view = next;
	}
	opts.context = g->context;
	if (!ret)
		ret = lt_tensor_load(out, view, &opts, err);
	lt_tensor_unref(view);
	return ret;
}

/* Elements that share bytes cannot have windows across rows, so their edges are loaded as bytes. */
static int load_shown_packed(struct lt_tensor **out, struct grid *g, struct lt_tensor *t,
			     const struct args *args, struct lt_error *err)
{
	int64_t bits = (int64_t)dtype_bits(lt_tensor_dtype(t));
	struct axis *last = &g->axes[g->rank - 1], row = *last;
	struct lt_tensor *loaded = NULL, *bytes;
	int ret = lt_tensor_reinterpret(&bytes, t, LT_U8, err);

	if (ret)
		return ret;
	*last = (struct axis){ row.size * bits / 8, row.head * bits / 8, row.tail * bits / 8, 0 };
	ret = load_shown(&loaded, g, bytes, args, err);
	*last = row;
	if (!ret)
		ret = lt_tensor_reinterpret(out, loaded, lt_tensor_dtype(t), err);
	lt_tensor_unref(loaded);
	lt_tensor_unref(bytes);
	return ret;
}

/* Blocks can have no windows at all, so from @dim inwards each edge is loaded apart, as F32. */
static int load_shown_quantised(struct lt_tensor **out, const struct grid *g, struct lt_tensor *t,
				int dim, const struct args *args, struct lt_error *err)
{
	const struct axis *axis = &g->axes[dim];
	const struct index_range ranges[] = { { 0, axis->head, 1 },
					      { axis->size - axis->tail, axis->tail, 1 } };
	struct lt_tensor *edges[2] = { NULL };
	size_t count = axis->tail ? 2 : 1;
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		struct lt_tensor *rows = NULL;

		if (dim == g->rank - 1)
			ret = load_columns(&edges[i], t, ranges[i], args, err);
		else
			ret = lt_tensor_narrow(&rows, t, dim, ranges[i].start, ranges[i].length,
					       err);
		if (rows)
			ret = load_shown_quantised(&edges[i], g, rows, dim + 1, args, err);
		lt_tensor_unref(rows);
	}
	if (!ret)
		ret = lt_concat(out, edges, count, dim, NULL, err);
	lt_tensor_unref(edges[0]);
	lt_tensor_unref(edges[1]);
	return ret;
}

static int before_point(const char *text)
{
	size_t length = strcspn(text, ".");

	/* 1e-05 lines up as 1.0e-05 would. Hexadecimal has an e too, but never a sign after it. */
	if (strstr(text, "e-") || strstr(text, "e+"))
		length = strcspn(text, ".e");
	return (int)length;
}

static void measure(const char *text, void *arg)
{
	int left = before_point(text), right = (int)strlen(text) - left;
	struct grid *g = arg;

	g->left = left > g->left ? left : g->left;
	g->right = right > g->right ? right : g->right;
}

static void repeat(char c, int count)
{
	while (count-- > 0)
		putchar(c);
}

/* Starts the line for the next index of @dim, after one or two empty ones between matrices. */
static void break_line(const struct grid *g, int dim)
{
	fputs(g->json ? ",\n" : "\n", stdout);
	if (!g->json)
		repeat('\n', (dim < g->rank - 2) + (dim < g->rank - 3));
	repeat(' ', dim + 1);
}

/* Moves on within a row, to a new line if @width and the closing brackets would not fit. */
static void start_next_value(struct grid *g, int width)
{
	if (g->json) {
		fputs(", ", stdout);
	} else if (g->column + 1 + width + g->rank > g->columns) {
		break_line(g, g->rank - 1);
		g->column = g->rank + width;
	} else {
		repeat(' ', g->pending_spaces + 1);
		g->column += 1 + width;
	}
	g->pending_spaces = 0;
}

static bool gap_follows(const struct axis *axis)
{
	return axis->at + 1 == axis->head && shown_size(axis) < axis->size;
}

/* Prints all that lies between one value and the next, or the end. */
static void advance(struct grid *g)
{
	int d, last = g->rank - 1;

	for (d = last; d >= 0; d--) {
		struct axis *axis = &g->axes[d];

		if (gap_follows(axis)) {
			if (d == last)
				start_next_value(g, (int)strlen("..."));
			else
				break_line(g, d);
			fputs("...", stdout);
		}
		if (++axis->at < shown_size(axis))
			break;
		axis->at = 0;
		repeat(' ', g->pending_spaces);
		g->pending_spaces = 0;
		putchar(']');
	}
	if (d < 0)
		return;
	if (d == last) {
		start_next_value(g, g->left + g->right);
		return;
	}
	break_line(g, d);
	repeat('[', last - d);
	g->column = g->rank + g->left + g->right;
}

static void print_value(const char *text, void *arg)
{
	struct grid *g = arg;

	if (!g->json) {
		repeat(' ', g->left - before_point(text));
		g->pending_spaces = g->right - ((int)strlen(text) - before_point(text));
	}
	fputs(text, stdout);
	advance(g);
}

/* The first pass finds the columns' width, and any damage before a value is printed. */
static int print_values(struct grid *g, struct lt_tensor *t, const struct args *args,
			const char *heading, struct lt_error *err)
{
	int ret;

	progress_begin("reading", lt_tensor_nbytes(t));
	ret = format_values(g->context, t, args, g->json ? NULL : measure, g, err);
	progress_end();
	if (ret)
		return ret;
	fputs(heading, stdout);
	if (!lt_tensor_numel(t)) {
		fputs("[]", stdout);
		return 0;
	}
	repeat('[', g->rank);
	g->column = g->rank + g->left + g->right;
	if (!is_terminal(fileno(stdout)))
		progress_begin("printing", lt_tensor_nbytes(t));
	ret = format_values(g->context, t, args, print_value, g, err);
	progress_end();
	return ret;
}

bool is_elided(const struct lt_tensor *t, const struct args *args)
{
	return !args->all && !args->json && !args->heat && lt_tensor_numel(t) > SHOWN_MAX;
}

int print_grid(struct lt_context *context, struct lt_tensor *t, const struct args *args,
	       const char *heading, struct lt_error *err)
{
	struct grid g = {
		.context = context,
		.axes = new_array(lt_tensor_rank(t), sizeof(*g.axes)),
		.rank = (int)lt_tensor_rank(t),
		.json = args->json,
		.columns = output_columns() ? output_columns() : DEFAULT_COLUMNS,
	};
	struct lt_tensor *edges = NULL;
	int ret = 0;

	for (int d = 0; d < g.rank; d++)
		g.axes[d].size = g.axes[d].head = lt_tensor_shape(t)[d];
	if (is_elided(t, args)) {
		choose_edges(&g, t, args->as ? args->as : lt_tensor_dtype(t));
		if (is_quantised(t))
			ret = load_shown_quantised(&edges, &g, t, 0, args, err);
		else if (is_packed(t))
			ret = load_shown_packed(&edges, &g, t, args, err);
		else
			ret = load_shown(&edges, &g, t, args, err);
	}
	if (!ret)
		ret = print_values(&g, edges ? edges : t, args, heading, err);
	lt_tensor_unref(edges);
	free(g.axes);
	return ret;
}
