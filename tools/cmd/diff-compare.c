// SPDX-License-Identifier: MIT
/* Comparing runs of elements, of any two dtypes. */
#include <math.h>

#include "cmd/diff.h"
#include "model/cast.h"
#include "model/values.h"
#include "util.h"

/* Whole bytes of every dtype. */
#define STEP 8192

/* A complex number is two values. */
struct values {
	enum lt_dtype dtype;
	union {
		double real[2 * STEP];
		int64_t integer[STEP];
		uint64_t unsigned_integer[STEP];
	};
};

static void widen_values(struct values *out, const char *data, enum lt_dtype dtype, size_t count,
			 const struct args *args)
{
	int64_t n = (int64_t)(is_real(dtype) ? count : 2 * count);
	struct lt_layout layout = { .size = sizeof(layout), .rank = 1, .shape = &n };
	struct lt_wrap_opts read_only = { .size = sizeof(read_only), .flags = LT_WRAP_READ_ONLY };
	struct lt_tensor *from, *to;
	struct lt_error err;

	layout.dtype = dtype == LT_C64 ? LT_F32 : dtype == LT_C128 ? LT_F64 : dtype;
	check(lt_tensor_wrap(&from, (void *)data, lt_dtype_nbytes(dtype, count), &layout,
			     &read_only, &err),
	      &err);
	layout.dtype = out->dtype = widest_dtype(dtype);
	check(lt_tensor_wrap(&to, out->real, sizeof(out->real), &layout, NULL, &err), &err);
	copy_values(to, from, args);
	lt_tensor_unref(from);
	lt_tensor_unref(to);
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

static void compare_values(struct difference *d, const struct values *a, const struct values *b,
			   size_t count, bool is_complex, const struct args *args)
{
	for (size_t i = 0; i < count; i++) {
		const double *x = a->real + 2 * i, *y = b->real + 2 * i;

		if (is_complex)
			count_pair(d, hypot(distance_of(x[0], y[0]), distance_of(x[1], y[1])),
				   hypot(finite_part(y[0]), finite_part(y[1])), args);
		else if (a->dtype == LT_F64 && b->dtype == LT_F64)
			count_pair(d, distance_of(a->real[i], b->real[i]), fabs(b->real[i]), args);
		else
			count_pair(d,
				   fmin((double)fabsl(value_at(a, i) - value_at(b, i)), INFINITY),
				   (double)fabsl(value_at(b, i)), args);
	}
}

void compare_runs(struct difference *d, const char *a, enum lt_dtype a_dtype, const char *b,
		  enum lt_dtype b_dtype, uint64_t count, const struct args *args)
{
	static struct values x, y;

	for (size_t n; count; count -= n) {
		n = count < STEP ? count : STEP;
		if (a_dtype != b_dtype || memcmp(a, b, lt_dtype_nbytes(a_dtype, n)) != 0) {
			widen_values(&x, a, a_dtype, n, args);
			widen_values(&y, b, b_dtype, n, args);
			compare_values(d, &x, &y, n, !is_real(a_dtype), args);
		}
		a += lt_dtype_nbytes(a_dtype, n);
		b += lt_dtype_nbytes(b_dtype, n);
	}
}
