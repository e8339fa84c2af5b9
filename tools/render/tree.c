// SPDX-License-Identifier: MIT
/* Tensors as a tree, cut at the dots and slashes of their names, with like layers folded. */
#include <ctype.h>
#include <inttypes.h>

#include "render/listing.h"
#include "term/output.h"
#include "term/table.h"
#include "util.h"

/* Fewer tensors than this read better with their whole names, and without a line of their own. */
#define BRANCH_LEAST 3
#define DEPTH_MAX 16
#define DIGITS_MAX 9

/* Neighbouring rows whose names agree up to the end of one part. */
struct group {
	const struct row *first;
	size_t count;
	size_t end; /* of that part, which is at a separator or at the end of the name */
	size_t repeats; /* how many such groups it stands for, itself included */
};

struct line {
	char *label;
	struct group group;
	int depth;
	uint32_t open; /* bit d: the ancestor at depth d, or this, has a sibling to come */
};

struct tree {
	struct line *lines;
	size_t count;
	bool fold;
	uint64_t levels; /* how many are shown; 0 for all */
	char *text; /* the label of the row that is being printed, with its guides */
};

/* The group that starts at @first, by the part of its name that starts at @at. */
static struct group group_at(const struct row *first, const struct row *limit, size_t at)
{
	struct group g = { first, 1, at + strcspn(first->name + at, "./"), 1 };

	while (first->name[g.end] && first + g.count < limit &&
	       !strncmp(first[g.count].name + at, first->name + at, g.end - at + 1))
		g.count++;
	return g;
}

/* Where the number that ends the group's part starts. Without one, that is its end. */
static size_t number_at(const struct group *g)
{
	size_t start = g->end;

	while (start && isdigit((unsigned char)g->first->name[start - 1]))
		start--;
	return g->end - start > DIGITS_MAX ? g->end : start;
}

static bool have_same_tensors(const struct group *a, const struct group *b)
{
	if (a->count != b->count)
		return false;
	for (const struct row *x = a->first, *y = b->first; x < a->first + a->count; x++, y++)
		if (strcmp(x->name + a->end, y->name + b->end) != 0 ||
		    strcmp(x->shape, y->shape) != 0 ||
		    strcmp(x->scheme ? x->scheme : "", y->scheme ? y->scheme : "") != 0 ||
		    lt_tensor_dtype(x->tensor) != lt_tensor_dtype(y->tensor) ||
		    lt_tensor_nbytes(x->tensor) != lt_tensor_nbytes(y->tensor))
			return false;
	return true;
}

/* Counts the next groups as repeats of @g, while their numbers go up and all else is the same. */
static void fold(struct group *g, const struct row *limit, size_t at)
{
	size_t start = number_at(g);
	unsigned long number = strtoul(g->first->name + start, NULL, 10);

	while (start < g->end && g->first + g->repeats * g->count < limit) {
		struct group next = group_at(g->first + g->repeats * g->count, limit, at);
		char digits[24];
		int length = sprintf(digits, "%0*lu", (int)(g->end - start), number + g->repeats);

		if (next.end != start + (size_t)length ||
		    strncmp(next.first->name + at, g->first->name + at, start - at) != 0 ||
		    strncmp(next.first->name + start, digits, (size_t)length) != 0 ||
		    !have_same_tensors(g, &next))
			break;
		g->repeats++;
	}
	if (g->repeats < BRANCH_LEAST && g->count < BRANCH_LEAST)
		g->repeats = 1;
}

static struct group next_group(const struct tree *t, const struct row *first,
			       const struct row *limit, size_t at)
{
	struct group g = group_at(first, limit, at);

	if (t->fold)
		fold(&g, limit, at);
	return g;
}

/* A fold is written as the shell would expand it: h.{0..11}. */
static void add_line(struct tree *t, const struct group *g, size_t shown, int depth)
{
	const char *name = g->first->name, *rest = g->count == 1 ? name + g->end : "";
	const char *last = g->first[(g->repeats - 1) * g->count].name;
	size_t start = number_at(g);
	struct line *line = &t->lines[t->count++];

	*line = (struct line){ .group = *g, .depth = depth };
	if (g->repeats == 1)
		line->label = format("%.*s%s", (int)(g->end - shown), name + shown, rest);
	else
		line->label = format("%.*s{%.*s..%.*s}%s", (int)(start - shown), name + shown,
				     (int)(g->end - start), name + start,
				     (int)strcspn(last + start, "./"), last + start, rest);
}

/* The names agree up to @at, and the lines above have shown them up to @shown. */
static void add_rows(struct tree *t, const struct row *first, const struct row *limit, size_t shown,
		     size_t at, int depth)
{
	while (first < limit) {
		struct group g = next_group(t, first, limit, at);
		const struct row *end = first + g.count * g.repeats;

		/* An only child shares its parent's line. */
		while (g.count > 1 && g.repeats == 1) {
			struct group child = next_group(t, first, end, g.end + 1);

			if (child.count * child.repeats < g.count)
				break;
			g = child;
		}
		if ((g.repeats == 1 && g.count < BRANCH_LEAST) || depth == DEPTH_MAX) {
			for (; first < end; first++)
				add_line(t, &(struct group){ first, 1, shown, 1 }, shown, depth);
			continue;
		}
		add_line(t, &g, shown, depth);
		if (g.count > 1 && (uint64_t)depth + 1 != t->levels)
			add_rows(t, first, first + g.count, g.end + 1, g.end + 1, depth + 1);
		first = end;
	}
}

static void find_siblings(struct tree *t)
{
	uint32_t below = 0; /* the depths at which a later line has the same parent */

	for (struct line *l = t->lines + t->count; l-- > t->lines;) {
		l->open = below & ((2U << l->depth) - 1);
		below = l->open | 1U << l->depth;
	}
}

enum { NAME, DTYPE, SHAPE, SIZE, SCHEME, COLUMNS };

static void fill_line(struct cell *cells, size_t row, void *arg)
{
	struct tree *t = arg;
	const struct line *l = &t->lines[row];
	const struct group *g = &l->group;
	char guides[DEPTH_MAX * sizeof("├─ ")] = "", *end = guides;
	enum lt_dtype dtype = lt_tensor_dtype(g->first->tensor);
	uint64_t nbytes = 0;

	for (int d = 1; d < l->depth; d++)
		end = stpcpy(end, l->open >> d & 1 ? "│  " : "   ");
	if (l->depth)
		stpcpy(end, l->open >> l->depth & 1 ? "├─ " : "└─ ");
	free(t->text);
	cells[NAME].text = t->text = format("%s%s", guides, l->label);

	for (const struct row *r = g->first; r < g->first + g->count; r++) {
		nbytes += lt_tensor_nbytes(r->tensor);
		dtype = dtype == lt_tensor_dtype(r->tensor) ? dtype : LT_DTYPE_NONE;
	}
	set_cell(&cells[SIZE], "%s", HUMAN(nbytes * g->repeats));
	if (g->count == 1) {
		cells[DTYPE].text = lt_dtype_name(dtype);
		cells[SHAPE].text = g->first->shape;
		cells[SCHEME].text = g->first->scheme;
		return;
	}
	if (g->repeats > 1)
		set_cell(&cells[SHAPE], "%zu × %s", g->repeats, HUMAN(nbytes));
	else
		set_cell(&cells[SHAPE], "%zu tensors", g->count);
	cells[SHAPE].style = cells[SIZE].style = BOLD;
	cells[NAME].style = BOLD;
}

void print_tree(const struct row *rows, size_t count, const struct args *args)
{
	/* Every branch has two children or more, but for a fold, which has saved their lines. */
	struct tree t = { .lines = new_array(2 * count, sizeof(*t.lines)),
			  .fold = !args->all,
			  .levels = args->depth };
	struct column columns[COLUMNS] = {
		[SIZE] = { .right = true }, [SCHEME] = { .drop_order = 1 }
	};

	add_rows(&t, rows, rows + count, 0, 0, 0);
	find_siblings(&t);
	print_table(&(struct table){ columns, COLUMNS, NAME, t.count, fill_line, &t });
	for (size_t i = 0; i < t.count; i++)
		free(t.lines[i].label);
	free(t.lines);
	free(t.text);
}
