/* SPDX-License-Identifier: MIT */
/* Tables that fit the terminal. */
#ifndef TABLE_H
#define TABLE_H

#include <stddef.h>

#include "term/terminal.h"

struct column {
	const char *title;
	size_t drop_order; /* in a table that is too wide, 1 is dropped first, and 0 never */
	int width; /* 0 if it is empty or dropped */
	bool right; /* its alignment */
};

struct cell {
	const char *text; /* escaped, or NULL */
	enum style style;
	char buf[64];
};

struct table {
	struct column *columns;
	size_t column_count;
	size_t names; /* the column that can be narrowed; titles are printed only if it has one */
	size_t row_count;
	void (*fill)(struct cell *cells, size_t row, void *arg); /* called twice for each row */
	void *arg;
};

__attribute__((format(printf, 2, 3))) void set_cell(struct cell *cell, const char *text, ...);
void print_table(const struct table *table);

#endif
