/* SPDX-License-Identifier: MIT */
/*
 * A fold is one pass over one or two tensors, which combines a term for each element into one total
 * for each output. The public reductions are made of one or more folds.
 */
#ifndef LT_COMPUTE_FOLD_H
#define LT_COMPUTE_FOLD_H

#include "compute/call.h"

#define LT_FOLD(name, type) \
	((struct lt_fold){ .kind = LT_FOLD_##name, .work = (type), .divisor = 1, .root = 1 })

struct lt_folding {
	struct lt_call *call;
	const struct lt_tensor *x, *y;
	enum lt_dtype dtype; /* of the inputs, or the one that they are read as */
	uint32_t rank;
	uint64_t count; /* the elements behind each output */
	int64_t shape[LT_RANK_MAX]; /* that the inputs broadcast to */
	int64_t kept[LT_RANK_MAX]; /* the same, with 1 for each reduced dimension */
	bool reduced[LT_RANK_MAX];
};

/* @y may be NULL. So may @dims, for all of them. */
int lt_folding_init(struct lt_folding *r, struct lt_call *call, const struct lt_tensor *x,
		    const struct lt_tensor *y, const int *dims, uint32_t count);
/* @to has the shape r->kept, and the inputs broadcast to r->shape. */
int lt_fold_into(struct lt_folding *r, const struct lt_tensor *to, struct lt_fold fold,
		 const struct lt_tensor *x, const struct lt_tensor *y);
/* As lt_fold_into(), into a new tensor that lasts for the call. */
int lt_fold_temp(struct lt_folding *r, struct lt_tensor **out, enum lt_dtype dtype,
		 struct lt_fold fold, const struct lt_tensor *x, const struct lt_tensor *y);

#endif
