// SPDX-License-Identifier: MIT
/*
 * The kernel that finds the moments of a run of elements. Sums are of differences from the first
 * value, so a large mean cancels nothing.
 */
#include "compute/simd/floats.h"

/* The sums that are kept apart. Fixed, so that every instruction set agrees. */
#define LANES 16
#define F64_LANES 8

static bool is_in_range(double range)
{
	return range == 0 || (range < LT_LARGE_DIFF && range > 1 / LT_LARGE_DIFF);
}

/* @t has all but its mean, and its squares are of the differences from @shift. */
static bool finish(struct lt_moments *t, double shift, double sum)
{
	double mean = sum / (double)t->finite;

	t->mean = shift + mean;
	t->squares -= sum * mean;
	return fabs(t->squares) < INFINITY && is_in_range(t->max - t->min);
}

struct tally {
	floats min, max;
	ints zeros, negative;
	stored_doubles sums[2 * LANES / WIDTH], squares[2 * LANES / WIDTH];
};

LT_ELEMENT void compare(struct tally *t, floats v)
{
#if VECTOR_BYTES == 64
	__m512i one = _mm512_set1_epi32(1), zeros = (__m512i)t->zeros, below = (__m512i)t->negative;

	t->min = _mm512_min_ps(t->min, v);
	t->max = _mm512_max_ps(t->max, v);
	t->zeros = (ints)_mm512_mask_add_epi32(
		zeros, _mm512_testn_epi32_mask((__m512i)v, _mm512_set1_epi32(INT32_MAX)), zeros,
		one);
	t->negative = (ints)_mm512_mask_add_epi32(
		below, _mm512_cmpgt_epu32_mask((__m512i)v, _mm512_set1_epi32(INT32_MIN)), below,
		one);
#else
#if VECTOR_BYTES == 32
	t->min = _mm256_min_ps(t->min, v);
	t->max = _mm256_max_ps(t->max, v);
#else
	t->min = (floats)(((ints)t->min & (t->min < v)) | ((ints)v & ~(t->min < v)));
	t->max = (floats)(((ints)t->max & (t->max > v)) | ((ints)v & ~(t->max > v)));
#endif
	t->zeros -= v == 0;
	t->negative -= v < 0;
#endif
}

LT_ELEMENT void join_comparisons(struct lt_moments *out, const struct tally *t)
{
#if VECTOR_BYTES == 64
	out->min = _mm512_reduce_min_ps(t->min);
	out->max = _mm512_reduce_max_ps(t->max);
	out->zeros = (uint64_t)_mm512_reduce_add_epi32((__m512i)t->zeros);
	out->negative = (uint64_t)_mm512_reduce_add_epi32((__m512i)t->negative);
#else
	out->min = out->max = t->min[0];
	UNROLLED(size_t i = 0; i < WIDTH; i++) {
		out->min = out->min < t->min[i] ? out->min : t->min[i];
		out->max = out->max > t->max[i] ? out->max : t->max[i];
		out->zeros += (uint64_t)t->zeros[i];
		out->negative += (uint64_t)t->negative[i];
	}
#endif
}

LT_ELEMENT void add_lanes(struct tally *t, const lt_f32 *x, double shift)
{
	UNROLLED(size_t i = 0; i < LANES; i += WIDTH)
		compare(t, *(const stored_floats *)(x + i));
	UNROLLED(size_t i = 0; i < 2 * LANES / WIDTH; i++) {
		doubles diff = load_doubles(x + i * WIDTH / 2) - shift;

		t->sums[i] += diff;
		t->squares[i] += diff * diff;
	}
}

static bool moments_f32(struct lt_moments *out, const lt_f32 *x, size_t n)
{
	float first = x[0], last[LANES];
	struct tally t = { .min = first - (floats){ 0 }, .max = first - (floats){ 0 } };
	size_t whole = lt_round_down(n, LANES), padding = whole < n ? whole + LANES - n : 0;

	/* Copies of the first value change nothing but two counts. */
	for (size_t i = 0; padding && i < LANES; i++)
		last[i] = whole + i < n ? x[whole + i] : first;
	for (size_t done = 0; done < whole; done += LANES) {
		prefetch_ahead(x + done, 1);
		add_lanes(&t, x + done, first);
	}
	if (padding)
		add_lanes(&t, last, first);
	*out = (struct lt_moments){ .finite = n,
				    .squares = add_up(t.squares, ARRAY_SIZE(t.squares)) };
	join_comparisons(out, &t);
	out->zeros -= first == 0 ? padding : 0;
	out->negative -= first < 0 ? padding : 0;
	return finish(out, first, add_up(t.sums, ARRAY_SIZE(t.sums)));
}

#define ACCUMULATE(start, count)                            \
	LT_EACH(j, count) {                                 \
		double v = x[(start) + j], diff = v - x[0]; \
                                                            \
		min[j] = min[j] < v ? min[j] : v;           \
		max[j] = max[j] > v ? max[j] : v;           \
		zeros[j] += v == 0;                         \
		negative[j] += v < 0;                       \
		sums[j] += diff;                            \
		squares[j] += diff * diff;                  \
	}

static bool moments_f64(struct lt_moments *t, const lt_f64 *x, size_t n)
{
	int64_t zeros[F64_LANES] = { 0 }, negative[F64_LANES] = { 0 };
	double sums[F64_LANES] = { 0 }, squares[F64_LANES] = { 0 }, sum = 0;
	double min[F64_LANES], max[F64_LANES];
	size_t done = 0;

	for (size_t j = 0; j < F64_LANES; j++)
		min[j] = max[j] = x[0];
	for (; done + F64_LANES <= n; done += F64_LANES) {
		prefetch_ahead(x + done, 1);
		ACCUMULATE(done, F64_LANES)
	}
	ACCUMULATE(done, n - done)

	*t = (struct lt_moments){ .finite = n, .min = x[0], .max = x[0] };
	for (size_t j = 0; j < F64_LANES; j++) {
		t->min = min[j] < t->min ? min[j] : t->min;
		t->max = max[j] > t->max ? max[j] : t->max;
		t->zeros += (uint64_t)zeros[j];
		t->negative += (uint64_t)negative[j];
		t->squares += squares[j];
		sum += sums[j];
	}
	return finish(t, x[0], sum);
}

bool KERNEL(moments)(struct lt_moments *out, const void *x, size_t n, enum lt_dtype work)
{
	return work == LT_F32 ? moments_f32(out, x, n) : moments_f64(out, x, n);
}
