// SPDX-License-Identifier: MIT
/* The kernels that find the moments of a run of elements, and the histogram's bin for each. */
#include "compute/simd/isa.h"

#define LANES 8

#define ACCUMULATE(start, count)                  \
	LT_EACH(j, count) {                       \
		T v = x[(start) + j];             \
		double diff = (double)v - shift;  \
                                                  \
		min[j] = min[j] < v ? min[j] : v; \
		max[j] = max[j] > v ? max[j] : v; \
		zeros[j] += v == 0;               \
		negative[j] += v < 0;             \
		sum[j] += diff;                   \
		squares[j] += diff * diff;        \
	}

static bool is_in_range(double range)
{
	return range == 0 || (range < LT_LARGE_DIFF && range > 1 / LT_LARGE_DIFF);
}

/* Sums are of differences from the first value, so a large mean cancels nothing. */
#define DEFINE_MOMENTS(field, counter)                                                      \
	static bool moments_##field(struct lt_moments *t, const lt_##field *x, size_t n)    \
	{                                                                                   \
		typedef LT_FIELD_TYPE(field) T;                                             \
		counter zeros[LANES] = { 0 }, negative[LANES] = { 0 };                      \
		double sum[LANES] = { 0 }, squares[LANES] = { 0 }, shift = x[0], total = 0; \
		T min[LANES], max[LANES];                                                   \
		size_t done = 0;                                                            \
                                                                                            \
		for (size_t j = 0; j < LANES; j++)                                          \
			min[j] = max[j] = x[0];                                             \
		for (; done + LANES <= n; done += LANES) {                                  \
			__builtin_prefetch((const char *)(x + done) + PREFETCH_BYTES);      \
			ACCUMULATE(done, LANES)                                             \
		}                                                                           \
		ACCUMULATE(done, n - done)                                                  \
                                                                                            \
		*t = (struct lt_moments){ .finite = n, .min = shift, .max = shift };        \
		for (size_t j = 0; j < LANES; j++) {                                        \
			t->min = min[j] < t->min ? min[j] : t->min;                         \
			t->max = max[j] > t->max ? max[j] : t->max;                         \
			t->zeros += (uint64_t)zeros[j];                                     \
			t->negative += (uint64_t)negative[j];                               \
			t->squares += squares[j];                                           \
			total += sum[j];                                                    \
		}                                                                           \
		t->mean = shift + total / (double)n;                                        \
		t->squares -= total * (total / (double)n);                                  \
		return fabs(t->squares) < INFINITY && is_in_range(t->max - t->min);         \
	}

DEFINE_MOMENTS(f32, int32_t)
DEFINE_MOMENTS(f64, int64_t)

bool KERNEL(moments)(struct lt_moments *out, const void *x, size_t n, enum lt_dtype work)
{
	return work == LT_F32 ? moments_f32(out, x, n) : moments_f64(out, x, n);
}

void KERNEL(bin)(uint8_t *out, const void *x, size_t n, enum lt_dtype work, double scale,
		 double first)
{
	float narrow = (float)scale, start = (float)first;

	/* Where nothing but a negative value's underflow is inexact, F32 is twice as fast. */
	if (work == LT_F32 && scale >= 0x1p-100 && scale <= 0x1p100 && start == first) {
		LT_EACH(i, n) {
			float v = ((const lt_f32 *)x)[i], cell = floor(v * narrow);

			out[i] = (uint8_t)(int32_t)((((v < 0) & (cell == 0)) ? -1 : cell) - start);
		}
	} else if (work == LT_F32) {
		LT_EACH(i, n)
			out[i] = (uint8_t)(int32_t)(lt_cell(((const lt_f32 *)x)[i], scale) - first);
	} else {
		LT_EACH(i, n)
			out[i] = (uint8_t)(int32_t)(lt_cell(((const lt_f64 *)x)[i], scale) - first);
	}
}
