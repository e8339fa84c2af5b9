// SPDX-License-Identifier: MIT
/* Tables that fit the terminal. Rows are made twice, to measure and to print, and never kept. */
#include "term/table.h"

#include <stdarg.h>

#include "util.h"

#define GAP 2
/* With no terminal to fit, longer text pushes its row out of line. */
#define COLUMN_MAX 72
/* The column of names is narrowed no further than this. */
#define NAME_LEAST 16

struct printer {
	const struct table *table;
	struct column *names;
	bool narrowed; /* the names, to fit the terminal */
	char *heading; /* the start of a name, which the rows under it leave out */
};

void set_cell(struct cell *cell, const char *text, ...)
{
	va_list list;

	va_start(list, text);
	vsnprintf(cell->buf, sizeof(cell->buf), text, list);
	va_end(list);
	cell->text = cell->buf;
}

/* Fills @cells with a row, or with the titles if @row is SIZE_MAX. */
static void make_row(const struct table *t, size_t row, struct cell *cells)
{
	for (size_t i = 0; i < t->column_count; i++) {
		cells[i].text = row == SIZE_MAX ? t->columns[i].title : NULL;
		cells[i].style = row == SIZE_MAX ? BOLD : PLAIN;
	}
	if (row != SIZE_MAX)
		t->fill(cells, row, t->arg);
}

static void measure(const struct table *t, size_t row, struct cell *cells, int most)
{
	make_row(t, row, cells);
	for (size_t i = 0; i < t->column_count; i++) {
		struct column *c = &t->columns[i];
		int width = cells[i].text ? text_width(cells[i].text) : 0;

		width = width < most ? width : most;
		/* A title does not bring back a column that has nothing under it. */
		if (width > c->width && (row != SIZE_MAX || c->width))
			c->width = width;
	}
}

static int total_width(const struct table *t)
{
	int total = -GAP;

	for (size_t i = 0; i < t->column_count; i++)
		total += t->columns[i].width ? t->columns[i].width + GAP : 0;
	return total;
}

/* Drops columns, and then narrows the names, until the table is at most @columns wide. */
static void fit(struct printer *p, int columns)
{
	const struct table *t = p->table;
	int width;

	for (size_t order = 1; order <= t->column_count; order++)
		for (struct column *c = t->columns; c < t->columns + t->column_count; c++)
			if (c->drop_order == order && total_width(t) > columns)
				c->width = 0;
	width = p->names->width - (total_width(t) - columns);
	width = width < NAME_LEAST ? NAME_LEAST : width;
	p->narrowed = width < p->names->width;
	if (p->narrowed)
		p->names->width = width;
}

/* Where to cut @name, at @least or later: after a folder, after its layer's number, or at a dot. */
static const char *cut_name(const char *name, const char *least)
{
	const char *at = strchr(least - 1, '/');

	for (const char *part = name, *dot; !at && (dot = strchr(part, '.')); part = dot + 1)
		if (dot > part && dot >= least - 1 && part + strspn(part, "0123456789") == dot)
			at = dot;
	at = at ? at : strchr(least - 1, '.');
	return at && at[1] ? at + 1 : least;
}

/* Returns what is left of @name for its cell, after printing the rest as a heading if need be. */
static const char *split_name(struct printer *p, const char *name, int *indent)
{
	const char *tail = text_tail(name, p->names->width - GAP);
	size_t length = p->heading ? strlen(p->heading) : 0;

	*indent = GAP;
	if (length && !strncmp(name, p->heading, length) && name[length] && name + length >= tail)
		return name + length;
	free(p->heading);
	p->heading = NULL;
	if (text_width(name) <= p->names->width) {
		*indent = 0;
		return name;
	}
	tail = cut_name(name, tail);
	p->heading = must(strndup(name, (size_t)(tail - name)));
	print_path(p->heading, 0);
	putchar('\n');
	return tail;
}

static void print_row(struct printer *p, size_t row, struct cell *cells)
{
	const struct table *t = p->table;
	struct cell *name = &cells[t->names];
	int indent = 0, pending_spaces = 0; /* printed only if more follows on the line */

	make_row(t, row, cells);
	if (p->narrowed)
		name->text = split_name(p, name->text, &indent);
	for (size_t i = 0; i < t->column_count; i++) {
		const struct column *c = &t->columns[i];
		const char *text = cells[i].text ? cells[i].text : "";
		int before = i == t->names ? indent : 0,
		    padding = c->width - text_width(text) - before;

		if (!c->width)
			continue;
		padding = padding < 0 ? 0 : padding;
		pending_spaces += before + (c->right ? padding : 0);
		if (*text) {
			printf("%*s", pending_spaces, "");
			print_styled(cells[i].style, text);
			pending_spaces = 0;
		}
		pending_spaces += (c->right ? 0 : padding) + GAP;
	}
	putchar('\n');
}

void print_table(const struct table *t)
{
	struct printer p = { .table = t, .names = &t->columns[t->names] };
	struct cell *cells = new_array(t->column_count, sizeof(*cells));
	int columns = output_columns(), most = columns ? columns + 1 : COLUMN_MAX;

	for (size_t row = 0; row < t->row_count; row++)
		measure(t, row, cells, most);
	measure(t, SIZE_MAX, cells, most);
	if (columns)
		fit(&p, columns);
	if (p.names->title && t->row_count)
		print_row(&p, SIZE_MAX, cells);
	for (size_t row = 0; row < t->row_count; row++)
		print_row(&p, row, cells);
	free(p.heading);
	free(cells);
}
