/* SPDX-License-Identifier: MIT */
/* The tensors of two files, paired by name, and what comparing them has found. */
#ifndef DIFF_H
#define DIFF_H

#include "tool.h"

enum status { SAME, CHANGED, ADDED, REMOVED, SHAPE, DTYPE, UNREADABLE };

struct pair {
	struct lt_tensor *tensors[2]; /* counted; one may be NULL */
	size_t indices[2];
	char *name; /* escaped */
	enum status status;
	bool compared;
	struct difference difference;
};

struct side {
	struct args args;
	struct model model;
	struct lt_scan *scan;
	struct lt_span span; /* the part of the last span that is not yet compared */
	uint64_t unit; /* the bytes of a step of the comparison */
	bool failed;
};

struct diff {
	struct side sides[2];
	struct pair *pairs;
	size_t count;
	size_t unpaired; /* names that have no pair, as neither side has a tensor for them */
};

static inline struct lt_tensor *any_tensor(const struct pair *p)
{
	return p->tensors[0] ? p->tensors[0] : p->tensors[1];
}

/* diff-report.c */
void print_diff(const struct diff *d, bool json);

#endif
