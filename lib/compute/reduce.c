// SPDX-License-Identifier: MIT
/* The public reductions. Each is one or more folds, with extra passes where F64 could overflow. */
#include <float.h>

#include "compute/fold.h"

/* Up to this power, no F32 value or integer leaves the range of F64. */
#define F32_POWER_MAX 6
/* A sum of powers within 2 to this power, either way, has lost nothing to that range. */
#define SAFE_EXPONENT 900
#define FLAGS (LT_COMPUTE_KEEP_DIMS | LT_COMPUTE_UNBIASED)

static const char *const names[] = {
	[LT_REDUCE_SUM] = "sum",
	[LT_REDUCE_PRODUCT] = "product",
	[LT_REDUCE_MEAN] = "mean",
	[LT_REDUCE_VARIANCE] = "variance",
	[LT_REDUCE_DEVIATION] = "deviation",
	[LT_REDUCE_MIN] = "min",
	[LT_REDUCE_MAX] = "max",
	[LT_REDUCE_ARGMIN] = "argmin",
	[LT_REDUCE_ARGMAX] = "argmax",
	[LT_REDUCE_DOT] = "dot",
	[LT_REDUCE_COSINE] = "cosine",
	[LT_REDUCE_DISTANCE] = "distance",
};

static int prepare(struct lt_folding *r, struct lt_call *call, const struct lt_tensor *x,
		   const struct lt_tensor *y, const int *dims, uint32_t count)
{
	int ret = lt_call_use_real(call, x);

	if (!ret && y)
		ret = lt_call_use_real(call, y);
	return ret ? ret : lt_folding_init(r, call, x, y, dims, count);
}

/* Makes the result, of @dtype unless the caller names one, and views it with the shape r->kept. */
static int make_result(struct lt_folding *r, struct lt_tensor **kept, enum lt_dtype dtype)
{
	struct lt_call *call = r->call;
	int64_t shape[LT_RANK_MAX];
	uint32_t rank = 0;
	int ret;

	dtype = LT_CALL_DTYPE(call, lt_dtype_is_packed(dtype) ? LT_F32 : dtype);
	if (lt_dtype_is_packed(dtype))
		return lt_fail(call->err, -ENOTSUP, "it cannot give %s, whose elements share bytes",
			       lt_dtype_name(dtype));
	for (uint32_t d = 0; d < r->rank; d++)
		if (!r->reduced[d] || call->opts.flags & LT_COMPUTE_KEEP_DIMS)
			shape[rank++] = r->kept[d];
	ret = lt_call_result(call, LT_DENSE(dtype, shape, rank));
	if (!ret)
		ret = lt_call_unalias(call, &r->x, false);
	if (!ret && r->y)
		ret = lt_call_unalias(call, &r->y, false);
	return ret ? ret : lt_call_reshape(call, kept, call->result, r->kept, r->rank);
}

/* What the inputs are read as: for floating-point arithmetic, and for exact comparisons. */
static enum lt_dtype real_work(const struct lt_folding *r)
{
	return lt_work_type(r->x->dtype) == LT_F32 &&
			       (!r->y || lt_work_type(r->y->dtype) == LT_F32) ?
		       LT_F32 :
		       LT_F64;
}

static enum lt_dtype exact_work(enum lt_dtype dtype)
{
	return lt_work_type(dtype) == LT_I32 ? LT_I64 : lt_work_type(dtype);
}

/* Whether the inputs' values can be too large or too small to be raised to the power @p in F64. */
static bool may_overflow(const struct lt_folding *r, double p)
{
	return r->count && (p > F32_POWER_MAX ||
			    (p > 1 && (r->x->dtype == LT_F64 || (r->y && r->y->dtype == LT_F64))));
}

/* Whether no power @p of these F64 magnitudes is near the ends of its range. A GPU is not asked. */
static bool are_in_range(const struct lt_folding *r, const struct lt_tensor *sizes, double p)
{
	double most = exp2(SAFE_EXPONENT / p);

	for (uint64_t i = 0; !r->call->queue.gpu && i < sizes->numel; i++) {
		double size = lt_get(LT_F64, lt_tensor_address(sizes), i).f64;

		if (size > most || size < 1 / most)
			return false;
	}
	return !r->call->queue.gpu;
}

static int apply_into(struct lt_folding *r, const struct lt_tensor *to, enum lt_op op,
		      const struct lt_tensor *a, struct lt_arg b)
{
	return lt_call_apply(r->call, to, op, LT_F64, (struct lt_arg[]){ lt_arg_tensor(a), b });
}

static int apply(struct lt_folding *r, struct lt_tensor **out, enum lt_op op,
		 const struct lt_tensor *a, const struct lt_tensor *b)
{
	int ret = lt_call_temp(r->call, out, LT_DENSE(LT_F64, r->shape, r->rank));

	return ret ? ret : apply_into(r, *out, op, a, lt_arg_tensor(b));
}

/* The greatest magnitude behind each output, as something that values can be divided by. */
static int find_scales(struct lt_folding *r, struct lt_tensor **scales, const struct lt_tensor *x)
{
	int ret = lt_fold_temp(r, scales, LT_F64, LT_FOLD(MAX_ABS, LT_F64), x, NULL);

	return ret ? ret :
		     lt_call_apply(r->call, *scales, LT_OP_CLAMP, LT_F64,
				   (struct lt_arg[]){ lt_arg_tensor(*scales), lt_arg_real(DBL_MIN),
						      lt_arg_real(DBL_MAX) });
}

/* A root of a sum of powers, of @x or of @x less @y. If need be, they are scaled to 1 first. */
static int fold_powers(struct lt_folding *r, const struct lt_tensor *to, struct lt_fold fold,
		       const struct lt_tensor *x, const struct lt_tensor *y)
{
	struct lt_tensor *roots, *diffs, *scales, *scaled;
	int ret;

	if (!may_overflow(r, fold.root))
		return lt_fold_into(r, to, fold, x, y);
	if (!r->call->queue.gpu) {
		ret = lt_fold_temp(r, &roots, LT_F64, fold, x, y);
		if (ret || are_in_range(r, roots, fold.root))
			return ret ? ret : lt_call_copy(r->call, to, roots);
	}
	if (y && (ret = apply(r, &diffs, LT_OP_SUB, x, y)))
		return ret;
	fold.kind = y ? LT_FOLD_SQUARES : fold.kind;
	fold.work = LT_F64;
	ret = find_scales(r, &scales, y ? diffs : x);
	if (!ret)
		ret = apply(r, &scaled, LT_OP_DIV, y ? diffs : x, scales);
	if (!ret)
		ret = lt_fold_temp(r, &roots, LT_F64, fold, scaled, NULL);
	return ret ? ret : apply_into(r, to, LT_OP_MUL, roots, lt_arg_tensor(scales));
}

static int fold_real(struct lt_folding *r, struct lt_fold fold)
{
	struct lt_tensor *to;
	int ret = make_result(r, &to, lt_dtype_is_float(r->dtype) ? r->dtype : LT_F64);

	return ret ? ret : fold_powers(r, to, fold, r->x, r->y);
}

/* Sums, products and dot products of integers are exact, modulo 2^64. */
static int sum_or_product(struct lt_folding *r, struct lt_fold fold)
{
	struct lt_tensor *to;
	int ret;

	if (lt_dtype_is_float(r->x->dtype) || (r->y && lt_dtype_is_float(r->y->dtype)) ||
	    lt_dtype_is_float(r->call->opts.dtype))
		return fold_real(r, fold);
	fold.work = LT_U64;
	fold.total = lt_dtype_kind(r->dtype) == LT_KIND_UNSIGNED ? LT_U64 : LT_I64;
	ret = make_result(r, &to, fold.total);
	return ret ? ret : lt_fold_into(r, to, fold, r->x, r->y);
}

/* Two passes, so that a large mean cancels nothing. */
static int variance(struct lt_folding *r, double root)
{
	struct lt_fold mean = LT_FOLD(SUM, LT_F64), diffs = LT_FOLD(SQUARED_DIFFS, LT_F64);
	struct lt_tensor *to, *means;
	int ret;

	mean.divisor = (double)r->count;
	diffs.divisor =
		(double)(r->count - (r->count && r->call->opts.flags & LT_COMPUTE_UNBIASED));
	diffs.root = root;
	if ((ret = make_result(r, &to, lt_dtype_is_float(r->dtype) ? r->dtype : LT_F64)) ||
	    (ret = lt_fold_temp(r, &means, LT_F64, mean, r->x, NULL)))
		return ret;
	return fold_powers(r, to, diffs, r->x, means);
}

static int min_or_max(struct lt_folding *r, bool least, bool index)
{
	enum lt_dtype work = exact_work(r->dtype);
	struct lt_fold fold = least ? LT_FOLD(MIN, work) : LT_FOLD(MAX, work);
	struct lt_tensor *to, *values;
	int ret;

	if (!r->count)
		return lt_fail(r->call->err, -EINVAL, "%s has no elements along those dimensions",
			       LT_TYPE(r->x));
	if (index && r->call->opts.dtype && r->call->opts.dtype != LT_I64)
		return lt_fail(r->call->err, -ENOTSUP, "it gives I64, not %s",
			       lt_dtype_name(r->call->opts.dtype));
	ret = make_result(r, &to, index ? LT_I64 : r->dtype);
	if (ret || !index)
		return ret ? ret : lt_fold_into(r, to, fold, r->x, NULL);
	ret = lt_fold_temp(r, &values, work, fold, r->x, NULL);
	return ret ? ret : lt_fold_into(r, to, LT_FOLD(FIND, work), r->x, values);
}

/* A cosine does not depend on the scale of either side. */
static int rescale_if_extreme(struct lt_folding *r, const struct lt_tensor **x)
{
	struct lt_tensor *scales, *scaled;
	int ret;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a cosine has both its inputs */
	if ((*x)->dtype != LT_F64 || !r->count)
		return 0;
	if ((ret = find_scales(r, &scales, *x)) || are_in_range(r, scales, 2) ||
	    (ret = apply(r, &scaled, LT_OP_DIV, *x, scales)))
		return ret;
	*x = scaled;
	return 0;
}

/* Beside a vector of zeros it is 0, as each norm is held above the least that has a square. */
static int cosine(struct lt_folding *r)
{
	struct lt_fold norm = LT_FOLD(SQUARES, real_work(r));
	struct lt_tensor *to, *dot, *length;
	int ret;

	norm.root = 2;
	ret = make_result(r, &to, lt_dtype_is_float(r->dtype) ? r->dtype : LT_F64);
	for (int i = 0; i < 2 && !ret; i++)
		ret = rescale_if_extreme(r, i ? &r->y : &r->x);
	if (!ret)
		ret = lt_fold_temp(r, &dot, LT_F64, LT_FOLD(DOT, norm.work), r->x, r->y);
	for (int i = 0; i < 2 && !ret; i++) {
		ret = lt_fold_temp(r, &length, LT_F64, norm, i ? r->y : r->x, NULL);
		if (!ret)
			ret = apply_into(r, length, LT_OP_MAX, length, lt_arg_real(0x1p-537));
		if (!ret)
			ret = apply_into(r, i ? to : dot, LT_OP_DIV, dot, lt_arg_tensor(length));
	}
	return ret;
}

static int reduce(struct lt_folding *r, enum lt_reduction op)
{
	struct lt_fold fold = LT_FOLD(SUM, r->call->opts.dtype == LT_F64 ? LT_F64 : real_work(r));

	switch (op) {
	case LT_REDUCE_SUM:
		return sum_or_product(r, fold);
	case LT_REDUCE_PRODUCT:
		return sum_or_product(r, LT_FOLD(PRODUCT, fold.work));
	case LT_REDUCE_DOT:
		return sum_or_product(r, LT_FOLD(DOT, fold.work));
	case LT_REDUCE_MEAN:
		fold.divisor = (double)r->count;
		return fold_real(r, fold);
	case LT_REDUCE_VARIANCE:
	case LT_REDUCE_DEVIATION:
		return variance(r, op == LT_REDUCE_VARIANCE ? 1 : 2);
	case LT_REDUCE_COSINE:
		return cosine(r);
	case LT_REDUCE_DISTANCE:
		fold.kind = LT_FOLD_SQUARED_DIFFS;
		fold.root = 2;
		return fold_real(r, fold);
	default:
		return min_or_max(r, op == LT_REDUCE_MIN || op == LT_REDUCE_ARGMIN,
				  op >= LT_REDUCE_ARGMIN);
	}
}

int lt_reduce(struct lt_tensor **out, enum lt_reduction op, const struct lt_tensor *x,
	      const int *dims, uint32_t count, const struct lt_compute_opts *opts,
	      struct lt_error *err)
{
	struct lt_call call;
	struct lt_folding r;
	int ret;

	if (!op || op >= LT_REDUCE_DOT)
		return lt_fail(err, -EINVAL, "there is no reduction number %u of one tensor", op);
	if (!(ret = lt_call_begin(&call, names[op], opts, FLAGS, err)) &&
	    !(ret = prepare(&r, &call, x, NULL, dims, count)))
		ret = reduce(&r, op);
	return lt_call_end(&call, out, ret);
}

int lt_reduce_pair(struct lt_tensor **out, enum lt_reduction op, const struct lt_tensor *a,
		   const struct lt_tensor *b, const int *dims, uint32_t count,
		   const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	struct lt_folding r;
	int ret;

	if (op < LT_REDUCE_DOT || op >= ARRAY_SIZE(names) || !b)
		return lt_fail(err, -EINVAL, "there is no reduction number %u of %s", op,
			       b ? "two tensors" : "one tensor");
	ret = lt_call_begin(&call, names[op], opts, LT_COMPUTE_KEEP_DIMS, err);
	if (!ret)
		ret = prepare(&r, &call, a, b, dims, count);
	if (!ret)
		ret = lt_call_common_dtype(&call, &r.dtype, a, b);
	if (ret)
		return lt_call_end(&call, out, ret);
	/* All are symmetric, and a fold follows the layout of its first input. */
	if (a->numel < b->numel) {
		r.x = b;
		r.y = a;
	}
	return lt_call_end(&call, out, reduce(&r, op));
}

int lt_norm(struct lt_tensor **out, const struct lt_tensor *x, double p, const int *dims,
	    uint32_t count, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	struct lt_folding r;
	struct lt_fold fold;
	int ret;

	if ((ret = lt_call_begin(&call, "norm", opts, LT_COMPUTE_KEEP_DIMS, err)) ||
	    (ret = prepare(&r, &call, x, NULL, dims, count)))
		return lt_call_end(&call, out, ret);
	if (!(p >= 0))
		return lt_call_end(&call, out,
				   lt_fail(err, -EINVAL, "p is %g, and must be 0 or more", p));
	fold = LT_FOLD(POWERS, real_work(&r));
	fold.kind = p == 0   ? LT_FOLD_NONZERO :
		    p == 1   ? LT_FOLD_ABS :
		    p == 2   ? LT_FOLD_SQUARES :
		    isinf(p) ? LT_FOLD_MAX_ABS :
			       LT_FOLD_POWERS;
	fold.p = p;
	fold.root = p == 0 || isinf(p) ? 1 : p;
	return lt_call_end(&call, out, fold_real(&r, fold));
}

int lt_allclose(const struct lt_tensor *a, const struct lt_tensor *b, double rtol, double atol,
		const struct lt_compute_opts *opts, struct lt_error *err)
{
	union lt_value not_close = { 0 };
	struct lt_tensor *count;
	struct lt_call call;
	struct lt_folding r;
	struct lt_fold fold;
	int ret = lt_call_begin(&call, "allclose", opts, LT_COMPUTE_EQUAL_NAN, err);

	if (!ret && !(b && rtol >= 0 && atol >= 0))
		ret = lt_fail(err, -EINVAL, "it needs two tensors, and tolerances of 0 or more");
	if (ret || (ret = prepare(&r, &call, a, b, NULL, 0)))
		return lt_call_end(&call, NULL, ret);
	fold = LT_FOLD(NOT_CLOSE, real_work(&r));
	fold.p = rtol;
	fold.atol = atol;
	fold.equal_nan = call.opts.flags & LT_COMPUTE_EQUAL_NAN;
	ret = lt_fold_temp(&r, &count, LT_F64, fold, a, b);
	ret = lt_call_end(&call, NULL, ret ? ret : lt_call_read(&call, &not_close, count, LT_F64));
	return ret ? ret : not_close.f64 == 0;
}
