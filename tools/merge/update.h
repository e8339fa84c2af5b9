/* SPDX-License-Identifier: MIT */
/* Applying a LoRA to a weight, block by block. */
#ifndef MERGE_UPDATE_H
#define MERGE_UPDATE_H

#include "merge/plan.h"

/* Whole rows of a matrix, or a part of one row. The values are in C order. */
struct block {
	float *values;
	uint64_t row, rows, column, columns;
};

/* The parts of an update's factors that are in memory. Unless they are large, that is all. */
struct factors {
	const struct update *update;
	const struct args *args;
	struct panel {
		float *values;
		uint64_t first,
			size; /* of its rows or columns; @first is UINT64_MAX at the start */
	} left, right;
};

/* Each of the two panels has at most about @nbytes. factors_destroy() follows in any case. */
int factors_init(struct factors *f, const struct update *update, size_t nbytes,
		 const struct args *args, struct lt_error *err);
int factors_add(struct factors *f, const struct block *b, struct lt_error *err);
void factors_destroy(struct factors *f);

/* DoRA scales each output of the updated weight to a norm of its own. */
struct norms {
	float *magnitudes;
	double *squares; /* the sums so far */
	bool of_columns;
};

/* norms_destroy() follows in any case. */
int norms_init(struct norms *n, const struct update *update, const struct args *args,
	       struct lt_error *err);
void norms_add(struct norms *n, const struct block *b);
/* Needs all the values of the block's outputs to have been added. */
void norms_apply(const struct norms *n, const struct block *b);
void norms_destroy(struct norms *n);

#endif
