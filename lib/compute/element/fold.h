/* SPDX-License-Identifier: MIT */
/* Reductions. Each is a term for every element, and a way to combine terms. */
#ifndef LT_COMPUTE_ELEMENT_FOLD_H
#define LT_COMPUTE_ELEMENT_FOLD_H

#include "compute/element/cast.h"
#include "compute/element/map.h"

#define LT_PLUS(a, b) ((a) + (b))
#define LT_TIMES(a, b) ((a) * (b))

/* clang-format off */

/*
 * X(fold, combiner, term, ...). The term is in x, y, the element's index i, and a struct lt_fold f.
 * Floats accumulate as F64. Integers accumulate as I64 or U64, and only as U64 where they can wrap.
 */
#define LT_ORDER_FOLDS(X, ...)                                                         \
	X(LT_FOLD_MIN, MIN, x, __VA_ARGS__)                                            \
	X(LT_FOLD_MAX, MAX, x, __VA_ARGS__)                                            \
	X(LT_FOLD_FIND, MIN, ((x == y) | (x != x)) ? i : (A)INT64_MAX, __VA_ARGS__)

#define LT_INTEGER_FOLDS(X, ...)                                                       \
	LT_ORDER_FOLDS(X, __VA_ARGS__)                                                 \
	X(LT_FOLD_SUM, SUM, x, __VA_ARGS__)                                            \
	X(LT_FOLD_PRODUCT, PRODUCT, x, __VA_ARGS__)                                    \
	X(LT_FOLD_DOT, SUM, x * y, __VA_ARGS__)

#define LT_REAL_FOLDS(X, ...)                                                          \
	LT_INTEGER_FOLDS(X, __VA_ARGS__)                                               \
	X(LT_FOLD_NONZERO, SUM, x != 0 ? 1.0 : 0.0, __VA_ARGS__)                       \
	X(LT_FOLD_ABS, SUM, fabs(x), __VA_ARGS__)                                      \
	X(LT_FOLD_SQUARES, SUM, x * x, __VA_ARGS__)                                    \
	X(LT_FOLD_POWERS, SUM, pow(fabs(x), f->p), __VA_ARGS__)                        \
	X(LT_FOLD_MAX_ABS, MAX, fabs(x), __VA_ARGS__)                                  \
	X(LT_FOLD_SQUARED_DIFFS, SUM, (x - y) * (x - y), __VA_ARGS__)                  \
	X(LT_FOLD_NOT_CLOSE, SUM, lt_close(f, x, y) ? 0.0 : 1.0, __VA_ARGS__)

/* X(working type, its field, accumulator's field, rows) */
#define LT_FOLD_TYPES(X)                   \
	X(LT_F32, f32, f64, LT_REAL_FOLDS) \
	X(LT_F64, f64, f64, LT_REAL_FOLDS) \
	X(LT_I64, i64, i64, LT_ORDER_FOLDS) \
	X(LT_U64, u64, u64, LT_INTEGER_FOLDS)

/* clang-format on */

#define LT_COMBINE_SUM LT_PLUS
#define LT_COMBINE_PRODUCT LT_TIMES
#define LT_COMBINE_MIN LT_LEAST
#define LT_COMBINE_MAX LT_MOST

enum lt_fold_kind {
#define X(fold, ...) fold,
	LT_REAL_FOLDS(X, 0)
#undef X
};

struct lt_fold {
	enum lt_fold_kind kind;
	enum lt_dtype work; /* that x and y are read as */
	enum lt_dtype total; /* the working type that the accumulator's bits are taken for */
	uint32_t reduced; /* how many of the iterator's first dimensions */
	double p; /* the power, or the relative tolerance */
	double atol;
	bool equal_nan;
	/* A total of floats is divided, and then has this root taken. */
	double divisor, root;
};

LT_ELEMENT bool lt_close(const struct lt_fold *f, double x, double y)
{
	double diff = fabs(x - y);

	return (x == y) | ((diff <= f->atol + f->p * fabs(y)) & (diff < INFINITY)) |
	       ((x != x) & (y != y) & f->equal_nan);
}

/* The fold that combines partial results. */
LT_SHARED enum lt_fold_kind lt_fold_combiner(enum lt_fold_kind kind)
{
	switch (kind) {
#define X(fold, combiner, ...) \
	case fold:             \
		return LT_FOLD_##combiner;
		LT_REAL_FOLDS(X, 0) /* NOLINT(bugprone-branch-clone) */
#undef X
	}
	return kind;
}

LT_SHARED enum lt_dtype lt_fold_accumulator(const struct lt_fold *f)
{
	return f->work == LT_F32 ? LT_F64 : f->work;
}

/* What takes @f's accumulators, and finishes as it would. */
LT_SHARED struct lt_fold lt_fold_joining(const struct lt_fold *f)
{
	struct lt_fold join = *f;

	join.kind = lt_fold_combiner(f->kind);
	join.work = lt_fold_accumulator(f);
	return join;
}

LT_SHARED union lt_value lt_fold_identity(const struct lt_fold *f)
{
	enum lt_fold_kind by = lt_fold_combiner(f->kind);
	union lt_value v;

	if (f->work == LT_I64)
		v.i64 = by == LT_FOLD_MIN ? INT64_MAX : INT64_MIN;
	else if (f->work == LT_U64)
		v.u64 = by == LT_FOLD_MIN ? UINT64_MAX : by == LT_FOLD_PRODUCT;
	else if (by == LT_FOLD_MIN || f->kind == LT_FOLD_MAX)
		v.f64 = by == LT_FOLD_MIN ? INFINITY : -INFINITY;
	else
		v.f64 = by == LT_FOLD_PRODUCT;
	return v;
}

LT_ELEMENT union lt_value lt_fold_finish(const struct lt_fold *f, union lt_value v)
{
	if (f->total != LT_F64)
		return v;
	v.f64 /= f->divisor;
	if (f->root != 1)
		v.f64 = f->root == 2 ? sqrt(v.f64) : pow(v.f64, 1 / f->root);
	return v;
}

#endif
