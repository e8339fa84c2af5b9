// SPDX-License-Identifier: MIT
/* Numbers, and filling tensors with them: one value, a range, or random ones. */
#include "compute/call.h"
#include "compute/element/series.h"
#include "compute/range.h"

struct lt_arg lt_arg_tensor(const struct lt_tensor *tensor)
{
	return (struct lt_arg){ .tensor = tensor };
}

struct lt_arg lt_arg_real(double value)
{
	return (struct lt_arg){ .dtype = LT_F64, .real = value };
}

struct lt_arg lt_arg_integer(int64_t value)
{
	return (struct lt_arg){ .dtype = LT_I64, .integer = value };
}

static int check_number(struct lt_arg arg, struct lt_error *err)
{
	if (arg.tensor || (arg.dtype != LT_F64 && arg.dtype != LT_I64 && arg.dtype != LT_U64))
		return lt_fail(err, -EINVAL, "an argument is %s",
			       arg.tensor ? "a tensor, where a number is needed" :
					    "neither a tensor nor a number");
	return 0;
}

static union lt_value value_of(struct lt_arg arg)
{
	return arg.dtype == LT_F64 ? (union lt_value){ .f64 = arg.real } :
				     (union lt_value){ .i64 = arg.integer };
}

/* Exact, if it is a whole number that some dtype holds or is just past; otherwise false. */
static bool whole_number(__int128 *out, struct lt_arg arg)
{
	if (arg.dtype == LT_F64 && !(arg.real == trunc(arg.real) && fabs(arg.real) <= 0x1p64))
		return false;
	*out = arg.dtype == LT_F64 ? (__int128)arg.real :
	       arg.dtype == LT_I64 ? (__int128)arg.integer :
				     (uint64_t)arg.integer;
	return true;
}

static int not_held(struct lt_arg arg, enum lt_dtype dtype, struct lt_error *err)
{
	return lt_fail(err, -ERANGE, "%.17g is not a value of %s",
		       lt_convert(value_of(arg), arg.dtype, LT_F64).f64, lt_dtype_name(dtype));
}

int lt_number(struct lt_operand *out, struct lt_arg arg, enum lt_dtype dtype, struct lt_error *err)
{
	int ret = check_number(arg, err);
	__int128 n;

	if (ret)
		return ret;
	if (!lt_dtype_is_float(dtype) && !(whole_number(&n, arg) && lt_dtype_holds(dtype, n)))
		return not_held(arg, dtype, err);
	*out = (struct lt_operand){ .dtype = lt_work_type(dtype) };
	out->number = lt_convert(value_of(arg), arg.dtype, out->dtype);
	return 0;
}

union lt_value lt_number_stored(struct lt_arg arg, enum lt_dtype dtype)
{
	return lt_round_to(dtype, value_of(arg), arg.dtype);
}

int lt_call_fill(struct lt_call *call, const struct lt_tensor *to, struct lt_arg value)
{
	struct lt_operand number;
	struct lt_iter it;
	int ret = lt_number(&number, value, to->dtype, call->err);

	if (ret || !to->nbytes)
		return ret;
	/* Rounded once, here, so that no later step rounds at all. */
	number.number = lt_number_stored(value, to->dtype);
	lt_iter_init(&it, to->shape, to->rank, (const struct lt_tensor *[LT_OPERANDS]){ to });
	lt_iter_order(&it, 0);
	it.operands[1] = number;
	return lt_call_map(call, &it, LT_OP_COPY, LT_DTYPE_NONE);
}

int lt_fill(struct lt_tensor *dest, struct lt_arg value, const struct lt_compute_opts *opts,
	    struct lt_error *err)
{
	struct lt_call call;
	int ret;

	if (!(ret = lt_call_begin_on(&call, "fill", dest, opts, err)) &&
	    !(ret = lt_call_use_real(&call, dest)))
		ret = lt_call_fill(&call, dest, value);
	return lt_call_end(&call, NULL, ret);
}

int lt_full(struct lt_tensor **out, const struct lt_layout *layout, struct lt_device device,
	    struct lt_arg value, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_tensor *t;
	int ret = lt_tensor_new(&t, layout, device, err);

	return ret ? ret : lt_tensor_return(out, t, lt_fill(t, value, opts, err));
}

static int run_series(struct lt_call *call, const struct lt_series *series)
{
	const struct lt_tensor *to = call->result;
	struct lt_iter it;

	if (!to->nbytes)
		return 0;
	lt_iter_init(&it, to->shape, to->rank, (const struct lt_tensor *[LT_OPERANDS]){ to });
	lt_iter_pack(&it, 1, 0, it.rank);
	lt_iter_order(&it, 0);
	if (call->queue.gpu)
		return lt_gpu_series(call->queue, &it, series, call->err);
	lt_cpu_series(&call->cpu, &it, series);
	return 0;
}

/* Every value lies between @a and @last, so those two are checked. */
static int set_integers(struct lt_series *s, struct lt_arg a, struct lt_arg b,
			const struct lt_tensor *to, struct lt_error *err)
{
	__int128 x, y, last;

	if (!whole_number(&x, a) || !lt_dtype_holds(to->dtype, x))
		return not_held(a, to->dtype, err);
	if (!whole_number(&y, b))
		return not_held(b, to->dtype, err);
	last = s->kind == LT_SERIES_RANGE ? x + y * (lt_max(to->numel, 1) - 1) : y - 1;
	if (s->kind == LT_SERIES_UNIFORM && y <= x)
		return lt_fail(err, -EINVAL, "the low bound must be below the high one");
	if (!lt_dtype_holds(to->dtype, last))
		return lt_fail(err, -ERANGE, "its values would reach %.17g, which is not one of %s",
			       (double)last, lt_dtype_name(to->dtype));
	s->work = LT_I64;
	s->a.u64 = (uint64_t)x;
	s->b.u64 = (uint64_t)y;
	return 0;
}

/* The least number within the series' bounds that is stored as at least @bound, by bisection. */
static double first_to_reach(const struct lt_series *s, enum lt_dtype dtype, double bound)
{
	double below = s->a.f64, above = s->b.f64;

	for (double x = below;;) {
		double stored = lt_as_stored(dtype, x);

		/* NaN stands for what is past either end of the dtype's range. */
		if (isnan(stored) ? x > 0 : stored >= bound)
			above = x;
		else
			below = x;
		x = below + (above - below) / 2;
		if (x == below || x == above)
			return above;
	}
}

/* The dtype may lack the low bound, and round what is under the high one up to it. */
static int set_least(struct lt_series *s, enum lt_dtype dtype, struct lt_error *err)
{
	double low = s->a.f64;

	s->least = lt_as_stored(dtype, first_to_reach(s, dtype, low));
	s->limit = first_to_reach(s, dtype, s->b.f64);
	if (s->least >= low && s->least < s->b.f64)
		return 0;
	return lt_fail(err, -ERANGE, "%s has no value from %.17g up to %.17g", lt_dtype_name(dtype),
		       low, s->b.f64);
}

static int set_reals(struct lt_series *s, struct lt_arg a, struct lt_arg b,
		     const struct lt_tensor *to, struct lt_error *err)
{
	s->work = LT_F64;
	s->a = lt_convert(value_of(a), a.dtype, LT_F64);
	s->b = lt_convert(value_of(b), b.dtype, LT_F64);
	if (!lt_dtype_is_float(to->dtype))
		return lt_fail(err, -ENOTSUP, "it gives floating-point numbers, not %s",
			       LT_TYPE(to));
	if (!isfinite(s->a.f64) || !isfinite(s->b.f64))
		return lt_fail(err, -EINVAL, "%g and %g must be finite", s->a.f64, s->b.f64);
	if (s->kind == LT_SERIES_UNIFORM && isinf(s->b.f64 - s->a.f64))
		return lt_fail(err, -EINVAL, "the difference of %g and %g must be finite", s->a.f64,
			       s->b.f64);
	if (s->kind == LT_SERIES_UNIFORM && s->a.f64 >= s->b.f64)
		return lt_fail(err, -EINVAL, "the low bound must be below the high one");
	if (s->kind == LT_SERIES_NORMAL && s->b.f64 < 0)
		return lt_fail(err, -EINVAL, "the deviation is negative");
	return s->kind == LT_SERIES_UNIFORM ? set_least(s, to->dtype, err) : 0;
}

static int fill_series(const char *name, struct lt_series series, struct lt_tensor *dest,
		       struct lt_arg a, struct lt_arg b, const struct lt_compute_opts *opts,
		       struct lt_error *err)
{
	struct lt_call call;
	int ret = lt_call_begin_on(&call, name, dest, opts, err);

	if (!ret)
		ret = lt_call_use_real(&call, dest);
	if (!ret && (check_number(a, err) || check_number(b, err)))
		ret = -EINVAL;
	if (ret)
		return lt_call_end(&call, NULL, ret);
	if (lt_dtype_is_float(dest->dtype) || series.kind == LT_SERIES_NORMAL)
		ret = set_reals(&series, a, b, dest, err);
	else
		ret = set_integers(&series, a, b, dest, err);
	return lt_call_end(&call, NULL, ret ? ret : run_series(&call, &series));
}

int lt_fill_range(struct lt_tensor *dest, struct lt_arg start, struct lt_arg step,
		  const struct lt_compute_opts *opts, struct lt_error *err)
{
	return fill_series("range", (struct lt_series){ .kind = LT_SERIES_RANGE }, dest, start,
			   step, opts, err);
}

int lt_fill_uniform(struct lt_tensor *dest, struct lt_arg low, struct lt_arg high, uint64_t seed,
		    uint64_t first, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_series series = { .kind = LT_SERIES_UNIFORM, .seed = seed, .first = first };

	return fill_series("uniform", series, dest, low, high, opts, err);
}

int lt_fill_normal(struct lt_tensor *dest, double mean, double deviation, uint64_t seed,
		   uint64_t first, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_series series = { .kind = LT_SERIES_NORMAL, .seed = seed, .first = first };

	return fill_series("normal", series, dest, lt_arg_real(mean), lt_arg_real(deviation), opts,
			   err);
}
