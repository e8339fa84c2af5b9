// SPDX-License-Identifier: MIT
/* Works out which values of one dtype fit another, and words the error for one that does not. */
#include "compute/range.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "tensor/dtype.h"

#define REMEDY "; use a dtype that holds it, or ask to saturate"

static const struct float_range {
	double largest;
	double overflow; /* the least magnitude that rounds to more */
	bool has_inf, has_nan;
} floats[LT_DTYPE_COUNT] = {
	[LT_F64] = { DBL_MAX, INFINITY, true, true },
	[LT_F32] = { FLT_MAX, 0x1.ffffffp127, true, true },
	[LT_BF16] = { 0x1.fep127, 0x1.ffp127, true, true },
	[LT_F16] = { 65504, 65520, true, true },
	[LT_F8_E5M2] = { 57344, 61440, true, true },
	/* 464 ties to even, and so down. */
	[LT_F8_E4M3] = { 448, 0x1.d000000000001p8, false, true },
	[LT_F8_E4M3FNUZ] = { 240, 248, false, true },
	[LT_F8_E5M2FNUZ] = { 57344, 61440, false, true },
	[LT_F8_E8M0] = { 0x1p127, 0x1.8p127, false, true },
	[LT_F6_E2M3] = { 7.5, 7.75, false, false },
	[LT_F6_E3M2] = { 28, 30, false, false },
	[LT_F4] = { 6, 7, false, false },
};

static const struct integer_range {
	int64_t least;
	uint64_t most;
} integers[LT_DTYPE_COUNT] = {
#define X(dtype, stored, field, least, most, ...) [dtype] = { least, most },
	LT_INTEGERS(X, 0)
#undef X
		[LT_BOOL] = { 0, 1 },
};

static const struct float_range *float_range(enum lt_dtype dtype)
{
	return &floats[lt_dtype_is_quantised(dtype) ? LT_F32 : dtype];
}

static bool is_integer(enum lt_dtype dtype)
{
	return integers[dtype].most;
}

double lt_dtype_largest(enum lt_dtype dtype)
{
	if (is_integer(dtype))
		return fmax((double)integers[dtype].most, -(double)integers[dtype].least);
	return float_range(dtype)->largest;
}

bool lt_dtype_holds(enum lt_dtype dtype, __int128 n)
{
	return n >= integers[dtype].least && n <= integers[dtype].most;
}

static bool always_fits(enum lt_dtype from, enum lt_dtype to)
{
	const struct float_range *source = float_range(from), *target = float_range(to);

	if (from == to || to == LT_BOOL)
		return true;
	/* Their scales are F16, or powers of two with few enough bits beside them. */
	if (lt_dtype_is_quantised(from) && from != LT_Q8_K && to == LT_BF16)
		return true;
	if (is_integer(to))
		return is_integer(from) && integers[from].least >= integers[to].least &&
		       integers[from].most <= integers[to].most;
	return to != LT_F8_E8M0 && lt_dtype_largest(from) < target->overflow &&
	       source->has_inf <= target->has_inf && source->has_nan <= target->has_nan;
}

/* The greatest value of a real working type that is below @limit. */
static double below(double limit, enum lt_dtype work)
{
	float near = limit > FLT_MAX ? FLT_MAX : (float)limit;

	if (work == LT_F64)
		return nextafter(limit, 0);
	return near < limit ? near : nextafterf(near, 0);
}

static union lt_value real_value(double x, enum lt_dtype work)
{
	return work == LT_F32 ? (union lt_value){ .f32 = (float)x } : (union lt_value){ .f64 = x };
}

static void bound_reals(struct lt_cast_range *r, enum lt_dtype from, enum lt_dtype to)
{
	/* For the integers of 64 bits, the conversion has rounded up to the next already. */
	double most =
		below(r->whole ? (double)integers[to].most + 1 : floats[to].overflow, r->work);
	double least = r->whole ? (double)integers[to].least : -most;

	if (to == LT_F8_E8M0)
		least = r->work == LT_F32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
	else if (!r->whole && (lt_dtype_is_common_float(from) || from == LT_F64))
		r->mask = real_value(-floats[from].largest, r->work);
	r->least = real_value(least, r->work);
	r->most = real_value(most, r->work);
}

static void bound_integers(struct lt_cast_range *r, enum lt_dtype from, enum lt_dtype to)
{
	struct integer_range own = integers[from], target = integers[to];

	if (!r->whole) {
		target.most = floats[to].overflow < 0x1p63 ?
				      (uint64_t)ceil(floats[to].overflow) - 1 :
				      UINT64_MAX;
		target.least = to == LT_F8_E8M0 ? 1 : -(int64_t)target.most;
	}
	own.least = target.least > own.least ? target.least : own.least;
	own.most = target.most < own.most ? target.most : own.most;
	if (r->work == LT_I32) {
		r->least.i32 = (int32_t)own.least;
		r->most.i32 = (int32_t)own.most;
	} else {
		r->least.i64 = own.least;
		r->most.u64 = own.most;
	}
}

bool lt_cast_range_init(struct lt_cast_range *r, enum lt_dtype from, enum lt_dtype to,
			bool saturate)
{
	if (always_fits(from, to))
		return false;
	*r = (struct lt_cast_range){
		.work = lt_work_type(from),
		.whole = is_integer(to),
		.takes_inf = floats[to].has_inf,
		.takes_nan = floats[to].has_nan,
		.saturates = saturate,
	};
	/* The ends of a float's range need not be whole numbers. */
	if (is_integer(from) && !r->whole && saturate)
		r->work = LT_F64;
	if (is_integer(r->work))
		bound_integers(r, from, to);
	else
		bound_reals(r, from, to);
	return true;
}

/* In the fewest digits from six up that read back as it. */
static void show_real(char *text, size_t size, double x, enum lt_dtype work)
{
	for (int digits = 6; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, size, "%.*g", digits, x);
		if (work == LT_F32 ? strtof(text, NULL) == x : strtod(text, NULL) == x)
			return;
	}
}

int lt_cast_fail(const struct lt_cast_fault *fault, const struct lt_cast_range *r, enum lt_dtype to,
		 struct lt_error *err)
{
	const char *name = lt_dtype_name(to);
	union lt_value v = fault->value;
	char text[32];
	double x = 0;

	if (r->work == LT_U64)
		snprintf(text, sizeof(text), "%" PRIu64, v.u64);
	else if (r->work == LT_I64 || r->work == LT_I32)
		snprintf(text, sizeof(text), "%" PRId64, r->work == LT_I32 ? v.i32 : v.i64);
	else
		show_real(text, sizeof(text), x = r->work == LT_F32 ? v.f32 : v.f64, r->work);

	if (!isfinite(x))
		return lt_fail(err, -ERANGE, "it has the value %s, and %s has no such value" REMEDY,
			       text, name);
	if (r->whole && x != trunc(x))
		return lt_fail(err, -ERANGE,
			       "its value %s is not a whole number, and so not one of %s" REMEDY,
			       text, name);
	if (r->whole)
		return lt_fail(err, -ERANGE,
			       "its value %s does not fit %s, which goes from %" PRId64
			       " to %" PRIu64 REMEDY,
			       text, name, integers[to].least, integers[to].most);
	return lt_fail(err, -ERANGE, "its value %s does not fit %s, which %sgoes up to %g" REMEDY,
		       text, name, to == LT_F8_E8M0 ? "is positive and " : "", floats[to].largest);
}
