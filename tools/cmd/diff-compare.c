// SPDX-License-Identifier: MIT
/* Comparing runs of elements, of any two dtypes. */
#include <math.h>

#include "cmd/diff.h"
#include "model/cast.h"
#include "model/values.h"
#include "util.h"

/* Whole bytes of every dtype. */
#define STEP 8192
/* Above this, a sum of squares in a double has lost nothing that matters to underflow. */
#define SMALLEST_SUM 1e-250

typedef double doubles __attribute__((vector_size(16)));
typedef int64_t masks __attribute__((vector_size(16)));

/* A complex number is two values. */
struct values {
	enum lt_dtype dtype;
	size_t vector_count;
	bool wide; /* its squares may be beyond the range of a double */
	union {
		double real[2 * STEP];
		doubles vectors[STEP];
		int64_t integer[STEP];
		uint64_t unsigned_integer[STEP];
	};
};

/* @count elements as real numbers. */
static struct lt_tensor *wrap_values(const char *data, enum lt_dtype dtype, size_t count)
{
	int64_t n = (int64_t)(is_real(dtype) ? count : 2 * count);
	struct lt_layout layout = { .size = sizeof(layout), .rank = 1, .shape = &n };
	struct lt_wrap_opts read_only = { .size = sizeof(read_only), .flags = LT_WRAP_READ_ONLY };
	struct lt_tensor *t;
	struct lt_error err;

	layout.dtype = dtype == LT_C64 ? LT_F32 : dtype == LT_C128 ? LT_F64 : dtype;
	check(lt_tensor_wrap(&t, (void *)data, lt_dtype_nbytes(dtype, count), &layout, &read_only,
			     &err),
	      &err);
	return t;
}

static void widen_values(struct values *out, const char *data, enum lt_dtype dtype, size_t count,
			 const struct args *args)
{
	struct lt_tensor *from = wrap_values(data, dtype, count), *to;
	struct lt_layout layout = { .size = sizeof(layout),
				    .rank = 1,
				    .shape = lt_tensor_shape(from) };
	size_t n = lt_tensor_numel(from);
	struct lt_error err;

	out->wide = lt_tensor_dtype(from) == LT_F64;
	layout.dtype = out->dtype = dtype_bits(dtype) == 64 ? widest_dtype(dtype) : LT_F64;
	check(lt_tensor_wrap(&to, out->real, sizeof(out->real), &layout, NULL, &err), &err);
	copy_values(to, from, args);
	lt_tensor_unref(from);
	lt_tensor_unref(to);
	out->vector_count = (n + 1) / 2;
	if (n % 2)
		out->real[n] = 0;
}

/* A long double holds every 64-bit integer, on the machines that the library runs on. */
static long double value_at(const struct values *v, size_t i)
{
	if (v->dtype == LT_F64)
		return v->real[i];
	return v->dtype == LT_I64 ? (long double)v->integer[i] :
				    (long double)v->unsigned_integer[i];
}

/* @size is that of the second value. @distance is infinite if just one is not finite. */
static inline void count_pair(struct difference *d, double distance, double size,
			      const struct args *args)
{
	d->changed += distance == INFINITY || distance > args->atol + args->rtol * size;
	d->max_abs = distance > d->max_abs ? distance : d->max_abs;
	if (distance == INFINITY || distance > d->max_rel * size)
		d->max_rel = distance == INFINITY ? distance : distance / size;
}

static inline double distance_of(double a, double b)
{
	if (a == b || (isnan(a) && isnan(b)))
		return 0;
	return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

/* One part of a complex number that is not finite must not hide a change in the other. */
static inline double finite_part(double x)
{
	return isfinite(x) ? x : 0;
}

void add_products(struct products *to, struct products more)
{
	*to = (struct products){ to->aa + more.aa, to->bb + more.bb, to->ab + more.ab,
				 to->dd + more.dd };
}

/* For any values, one at a time. */
static struct products long_products(const struct values *a, const struct values *b, size_t count)
{
	struct products sums = { 0 };

	for (size_t i = 0; i < count; i++) {
		long double x = value_at(a, i), y = value_at(b, i);

		if (isfinite(x) && isfinite(y))
			add_products(&sums,
				     (struct products){ x * x, y * y, x * y, (x - y) * (x - y) });
		else if (x != y && !(isnan(x) && isnan(y)))
			sums.dd = INFINITY;
	}
	return sums;
}

/* Whether a sum of the squares of some doubles is right. If so, they were all finite. */
static bool is_sound(double sum, bool may_underflow)
{
	return isfinite(sum) && (sum > SMALLEST_SUM || !may_underflow);
}

static inline double total(doubles v)
{
	return v[0] + v[1];
}

/* For a run that both tensors have alike. Returns as add_short_products(). */
static bool add_equal_products(struct products *sums, const char *data, enum lt_dtype dtype,
			       size_t count, const struct args *args)
{
	struct lt_compute_opts opts = { .size = sizeof(opts),
					.context = args->context,
					.dtype = LT_F64 };
	struct lt_layout scalar = { .size = sizeof(scalar), .dtype = LT_F64 };
	struct lt_tensor *t = wrap_values(data, dtype, count);
	struct lt_error err;
	double sum;
	bool sound;

	check(lt_tensor_wrap(&opts.dest, &sum, sizeof(sum), &scalar, NULL, &err), &err);
	check(lt_reduce_pair(NULL, LT_REDUCE_DOT, t, t, NULL, 0, &opts, &err), &err);
	sound = is_sound(sum, lt_tensor_dtype(t) == LT_F64);
	if (sound)
		add_products(sums, (struct products){ sum, sum, sum, 0 });
	lt_tensor_unref(opts.dest);
	lt_tensor_unref(t);
	return sound;
}

/* For two runs of doubles. Returns false, with nothing added, if they need long_products(). */
static bool add_short_products(struct products *sums, const struct values *a,
			       const struct values *b)
{
	doubles aa = { 0 }, bb = { 0 }, ab = { 0 }, dd = { 0 };

	for (size_t i = 0; i < a->vector_count; i++) {
		doubles x = a->vectors[i], y = b->vectors[i];

		aa += x * x;
		bb += y * y;
		ab += x * y;
		dd += (x - y) * (x - y);
	}
	if (!is_sound(total(aa), a->wide) || !is_sound(total(bb), b->wide) ||
	    !is_sound(total(dd), a->wide || b->wide))
		return false;
	add_products(sums, (struct products){ total(aa), total(bb), total(ab), total(dd) });
	return true;
}

static inline doubles magnitude(doubles v)
{
	return (doubles)((masks)v & INT64_MAX);
}

/* As count_pair() for each, where all are finite and real. Few pairs set a new maximum. */
static void count_finite(struct difference *d, const struct values *a, const struct values *b,
			 const struct args *args)
{
	double atol = args->atol, rtol = args->rtol, max_abs = d->max_abs, max_rel = d->max_rel;
	masks changed = { 0 }, larger = { 0 };

	for (size_t i = 0; i < a->vector_count; i++) {
		doubles distance = magnitude(a->vectors[i] - b->vectors[i]);
		doubles size = magnitude(b->vectors[i]);

		changed -= distance > atol + rtol * size;
		larger -= distance > max_abs;
		larger -= distance > max_rel * size;
	}
	if (!larger[0] && !larger[1])
		d->changed += (uint64_t)(changed[0] + changed[1]);
	else
		for (size_t i = 0; i < 2 * a->vector_count; i++)
			count_pair(d, fabs(a->real[i] - b->real[i]), fabs(b->real[i]), args);
}

static void compare_values(struct difference *d, const struct values *a, const struct values *b,
			   size_t count, bool is_complex, const struct args *args)
{
	bool are_doubles = a->dtype == LT_F64 && b->dtype == LT_F64;

	if (!are_doubles || !add_short_products(&d->sums, a, b)) {
		add_products(&d->sums, long_products(a, b, count << is_complex));
	} else if (!is_complex) {
		count_finite(d, a, b, args);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		const double *x = a->real + 2 * i, *y = b->real + 2 * i;

		if (is_complex)
			count_pair(d, hypot(distance_of(x[0], y[0]), distance_of(x[1], y[1])),
				   hypot(finite_part(y[0]), finite_part(y[1])), args);
		else if (are_doubles)
			count_pair(d, distance_of(a->real[i], b->real[i]), fabs(b->real[i]), args);
		else
			count_pair(d,
				   fmin((double)fabsl(value_at(a, i) - value_at(b, i)), INFINITY),
				   (double)fabsl(value_at(b, i)), args);
	}
}

static void compare_steps(struct difference *d, const char *a, enum lt_dtype a_dtype, const char *b,
			  enum lt_dtype b_dtype, uint64_t count, const struct args *args)
{
	static struct values x, y;

	for (size_t n; count; count -= n) {
		n = count < STEP ? count : STEP;
		widen_values(&x, a, a_dtype, n, args);
		widen_values(&y, b, b_dtype, n, args);
		compare_values(d, &x, &y, n, !is_real(a_dtype), args);
		a += lt_dtype_nbytes(a_dtype, n);
		b += lt_dtype_nbytes(b_dtype, n);
	}
}

/* How many elements are equal from the start, in whole steps or to the end. */
static uint64_t count_equal(const char *a, const char *b, enum lt_dtype dtype, uint64_t count)
{
	uint64_t done = 0;

	for (size_t n; done < count; done += n) {
		uint64_t at = lt_dtype_nbytes(dtype, done);

		n = count - done < STEP ? count - done : STEP;
		if (memcmp(a + at, b + at, lt_dtype_nbytes(dtype, n)) != 0)
			break;
	}
	return done;
}

void compare_runs(struct difference *d, const char *a, enum lt_dtype a_dtype, const char *b,
		  enum lt_dtype b_dtype, uint64_t count, const struct args *args)
{
	for (uint64_t n; count; count -= n) {
		uint64_t equal = a_dtype == b_dtype ? count_equal(a, b, a_dtype, count) : 0;

		n = equal ? equal : count < STEP ? count : STEP;
		if (!equal || !add_equal_products(&d->sums, a, a_dtype, n, args))
			compare_steps(d, a, a_dtype, b, b_dtype, n, args);
		a += lt_dtype_nbytes(a_dtype, n);
		b += lt_dtype_nbytes(b_dtype, n);
	}
}

double relative_l2(const struct products *sums)
{
	return sums->dd == 0 ? 0 : (double)(sqrtl(sums->dd) / sqrtl(sums->bb));
}

double cosine(const struct products *sums)
{
	if (sums->dd == 0)
		return 1;
	if (isinf(sums->dd) || sums->aa == 0 || sums->bb == 0)
		return NAN;
	return fmax(-1, fmin(1, (double)(sums->ab / sqrtl(sums->aa) / sqrtl(sums->bb))));
}
