/* SPDX-License-Identifier: MIT */
/* The tensors of two files, paired by name, and what comparing them has found. */
#ifndef DIFF_H
#define DIFF_H

#include "model/model.h"

enum status { SAME, CHANGED, ADDED, REMOVED, SHAPE, DTYPE, UNREADABLE };

/*
 * Sums over two tensors a and b, without the elements that are not finite in both alike. A long
 * double holds the square of any double, on the machines that the library runs on.
 */
struct products {
	long double aa, bb, ab;
	long double dd; /* of a - b; infinite if they differ where one is not finite */
};

/* How two tensors differ. The relative difference is a share of the value in the second. */
struct difference {
	uint64_t changed; /* elements that are beyond the tolerances */
	double max_abs, max_rel; /* NaN if only bytes were compared */
	struct products sums;
};

struct pair {
	struct lt_tensor *tensors[2]; /* the models' own; one may be NULL */
	size_t indices[2];
	char *name; /* escaped */
	enum status status;
	bool compared;
	struct difference difference;
};

struct side {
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

/* Adds @count elements to @d. Both dtypes are real or both complex, in whole bytes. */
void compare_runs(struct difference *d, const char *a, enum lt_dtype a_dtype, const char *b,
		  enum lt_dtype b_dtype, uint64_t count, const struct args *args);

void add_products(struct products *to, struct products more);
/* |a - b| / |b|, and the cosine of the angle between a and b, which is NaN if there is none. */
double relative_l2(const struct products *sums);
double cosine(const struct products *sums);

void print_diff(const struct diff *d, bool json);

#endif
