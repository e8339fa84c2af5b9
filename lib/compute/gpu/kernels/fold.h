/* SPDX-License-Identifier: MIT */
/* Any fold, of any dtypes, with any strides. */
#ifndef LT_COMPUTE_GPU_KERNELS_FOLD_H
#define LT_COMPUTE_GPU_KERNELS_FOLD_H

#include "compute/element/fold.h"
#include "compute/gpu/kernels/place.h"

/* A thread of a fold takes every l->group'th element of one output's l->count. */
struct lt_share {
	struct lt_place place;
	uint64_t part;
};

/* Each step of the iterator stands for @width outputs. */
LT_ELEMENT struct lt_share lt_share_of(const struct lt_launch *l, uint64_t thread, size_t width)
{
	uint64_t outputs = l->threads / l->group;
	struct lt_share share;

	share.part = l->across ? thread % l->group : thread / outputs;
	share.place = lt_advance(lt_origin(&l->it), &l->it, l->fold.reduced, l->it.rank,
				 l->across ? thread / l->group : thread % outputs);
	share.place.at[0] += share.part * outputs * width;
	return share;
}

#define LT_FOLD_CASE(fold, combiner, term, total)                \
	case fold: {                                             \
		A t = (term);                                    \
		sum.total = LT_COMBINE_##combiner(sum.total, t); \
		break;                                           \
	}

#define LT_FOLD_STEP(type, field, total, rows)                                      \
	if (f->work == (type)) {                                                    \
		typedef LT_FIELD_TYPE(total) A;                                     \
		__attribute__((unused)) A x = u.field, y = v.field, i = (A)p.at[3]; \
		switch (f->kind) {                                                  \
			rows(LT_FOLD_CASE, total) default : break;                  \
		}                                                                   \
	}

LT_ELEMENT void lt_kernel_fold(const struct lt_launch *l, uint64_t thread)
{
	const struct lt_operand *operands = l->it.operands;
	const struct lt_fold *f = &l->fold;
	struct lt_share share = lt_share_of(l, thread, 1);
	union lt_value sum = lt_fold_identity(f);

	for (uint64_t n = share.part; n < l->count; n += l->group) {
		struct lt_place p = lt_advance(share.place, &l->it, 0, f->reduced, n);
		union lt_value u = lt_read(&operands[1], p.at[1], f->work),
			       v = lt_read(&operands[2], p.at[2], f->work);

		LT_FOLD_TYPES(LT_FOLD_STEP) /* NOLINT(misc-redundant-expression) */
	}
	lt_put(operands->dtype, operands->data, share.place.at[0], lt_fold_finish(f, sum),
	       f->total);
}

#endif
