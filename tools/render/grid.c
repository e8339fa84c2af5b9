// SPDX-License-Identifier: MIT
/* Laying values out in nested brackets, and choosing those that stand for a large tensor. */
#include "render/grid.h"

#include "model/cast.h"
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
	const struct args *args;
	struct axis *axes;
	int rank;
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
static struct lt_tensor *view_edges(const struct lt_tensor *t, int dim, const struct axis *axis)
{
	int *order, rank = (int)lt_tensor_rank(t);
	struct lt_tensor *windows, *view;
	struct lt_error err;

	if (!axis->tail)
		return slice(t, dim, (struct index_range){ 0, axis->head, 1 });
	check(lt_tensor_windows(&windows, t, dim, axis->head, axis->size - axis->tail, &err), &err);
	order = new_array((size_t)rank + 1, sizeof(*order));
	for (int d = 0; d <= rank; d++)
		order[d] = d <= dim ? d : d - 1;
	order[dim + 1] = rank;
	check(lt_tensor_permute(&view, windows, order, (uint32_t)rank + 1, &err), &err);
	free(order);
	lt_tensor_unref(windows);
	return view;
}

/* All the corners are one view, and so one load, and one pass over a compressed member. */
static struct lt_tensor *load_shown(const struct grid *g, struct lt_tensor *t)
{
	struct lt_load_opts opts = load_opts(g->args);
	struct lt_tensor *next, *loaded, *view = lt_tensor_ref(t);
	struct lt_error err;

	/* From the inside, so that the dimensions still to come keep their numbers. */
	for (int d = g->rank - 1; d >= 0; d--) {
		if (shown_size(&g->axes[d]) == g->axes[d].size)
			continue;
		next = view_edges(view, d, &g->axes[d]);
		lt_tensor_unref(view);
		view = next;
	}
	check(lt_tensor_load(&loaded, view, &opts, &err), &err);
	lt_tensor_unref(view);
	return loaded;
}

/* Elements that share bytes cannot have windows across rows, so their edges are loaded as bytes. */
static struct lt_tensor *load_shown_packed(struct grid *g, struct lt_tensor *t)
{
	int64_t bits = (int64_t)dtype_bits(lt_tensor_dtype(t));
	struct axis *last = &g->axes[g->rank - 1], row = *last;
	struct lt_tensor *bytes, *loaded, *edges;
	struct lt_error err;

	check(lt_tensor_reinterpret(&bytes, t, LT_U8, &err), &err);
	*last = (struct axis){ row.size * bits / 8, row.head * bits / 8, row.tail * bits / 8, 0 };
	loaded = load_shown(g, bytes);
	*last = row;
	check(lt_tensor_reinterpret(&edges, loaded, lt_tensor_dtype(t), &err), &err);
	lt_tensor_unref(loaded);
	lt_tensor_unref(bytes);
	return edges;
}

/* Blocks can have no windows at all, so from @dim inwards each edge is loaded apart, as F32. */
static struct lt_tensor *load_shown_quantised(const struct grid *g, struct lt_tensor *t, int dim)
{
	const struct axis *axis = &g->axes[dim];
	const struct index_range ranges[] = { { 0, axis->head, 1 },
					      { axis->size - axis->tail, axis->tail, 1 } };
	struct lt_tensor *joined, *edges[2] = { NULL };
	size_t count = axis->tail ? 2 : 1;
	struct lt_error err;

	for (size_t i = 0; i < count; i++) {
		struct lt_tensor *rows = dim < g->rank - 1 ? slice(t, dim, ranges[i]) : NULL;

		edges[i] = rows ? load_shown_quantised(g, rows, dim + 1) :
				  load_columns(t, ranges[i], g->args);
		lt_tensor_unref(rows);
	}
	check(lt_concat(&joined, edges, count, dim, NULL, &err), &err);
	lt_tensor_unref(edges[0]);
	lt_tensor_unref(edges[1]);
	return joined;
}

static struct lt_tensor *load_edges(struct grid *g, struct lt_tensor *t)
{
	choose_edges(g, t, g->args->as ? g->args->as : lt_tensor_dtype(t));
	if (is_quantised(t))
		return load_shown_quantised(g, t, 0);
	return is_packed(t) ? load_shown_packed(g, t) : load_shown(g, t);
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
	fputs(g->args->json ? ",\n" : "\n", stdout);
	if (!g->args->json)
		repeat('\n', (dim < g->rank - 2) + (dim < g->rank - 3));
	repeat(' ', dim + 1);
}

/* Moves on within a row, to a new line if @width and the closing brackets would not fit. */
static void start_next_value(struct grid *g, int width)
{
	if (g->args->json) {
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

	if (!g->args->json) {
		repeat(' ', g->left - before_point(text));
		g->pending_spaces = g->right - ((int)strlen(text) - before_point(text));
	}
	fputs(text, stdout);
	advance(g);
}

/* The first pass finds the columns' width, and any damage before a value is printed. */
static void print_values(struct grid *g, struct lt_tensor *t, const char *heading)
{
	progress_begin("reading", lt_tensor_nbytes(t));
	format_values(t, g->args, g->args->json ? NULL : measure, g);
	progress_end();
	fputs(heading, stdout);
	if (!lt_tensor_numel(t)) {
		fputs("[]", stdout);
		return;
	}
	repeat('[', g->rank);
	g->column = g->rank + g->left + g->right;
	if (!is_terminal(fileno(stdout)))
		progress_begin("printing", lt_tensor_nbytes(t));
	format_values(t, g->args, print_value, g);
	progress_end();
}

bool is_elided(const struct lt_tensor *t, const struct args *args)
{
	return !args->all && !args->json && !args->heat && lt_tensor_numel(t) > SHOWN_MAX;
}

void print_grid(struct lt_tensor *t, const struct args *args, const char *heading)
{
	struct grid g = {
		.args = args,
		.axes = new_array(lt_tensor_rank(t), sizeof(*g.axes)),
		.rank = (int)lt_tensor_rank(t),
		.columns = output_columns() ? output_columns() : DEFAULT_COLUMNS,
	};
	struct lt_tensor *shown;

	for (int d = 0; d < g.rank; d++)
		g.axes[d].size = g.axes[d].head = lt_tensor_shape(t)[d];
	shown = is_elided(t, args) ? load_edges(&g, t) : lt_tensor_ref(t);
	print_values(&g, shown, heading);
	lt_tensor_unref(shown);
	free(g.axes);
}
