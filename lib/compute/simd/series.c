// SPDX-License-Identifier: MIT
/* The kernel that makes a run of a range or of random numbers, with a loop for each kind. */
#include "compute/element/series.h"
#include "compute/simd/isa.h"

/* So many numbers are drawn at a time, in a loop of their own that has only integers. */
#define DRAWS 128

/* Compilers do not find the instruction that multiplies the low halves of 64-bit lanes. */
#if VECTOR_BYTES == 64
typedef uint64_t lanes __attribute__((vector_size(64)));
#define MULTIPLY(x, by) (lanes) _mm512_mul_epu32((__m512i)(x), _mm512_set1_epi64(by))
#elif VECTOR_BYTES == 32
typedef uint64_t lanes __attribute__((vector_size(32)));
#define MULTIPLY(x, by) (lanes) _mm256_mul_epu32((__m256i)(x), _mm256_set1_epi64x(by))
#else
typedef uint64_t lanes;
#define MULTIPLY lt_multiply_low
#endif

#define LANES (sizeof(lanes) / 8)

union draws {
	uint64_t each[DRAWS];
	lanes vectors[DRAWS / LANES];
};

/* At least @count. */
static void draw(union draws *low, union draws *high, uint64_t key, uint64_t first, uint64_t step,
		 size_t count)
{
	lanes counter;

	for (size_t i = 0; i < LANES; i++)
		low->each[i] = first + i * step;
	counter = low->vectors[0];
	for (size_t i = 0; i * LANES < count; i++, counter += LANES * step)
		LT_PHILOX(lanes, low->vectors[i], high->vectors[i], key, counter, MULTIPLY);
}

void KERNEL(series)(union lt_value *out, const struct lt_series *series, uint64_t first,
		    uint64_t step, size_t n)
{
	const struct lt_series s = *series;
	union draws low, high;

	if (s.kind == LT_SERIES_RANGE) {
		for (size_t i = 0; i < n; i++)
			out[i] = lt_series_at(&s, first + i * step);
		return;
	}
	for (size_t count; n; n -= count, out += count, first += count * step) {
		count = lt_min(n, DRAWS);
		draw(&low, &high, s.seed, s.first + first, step, count);
		if (s.kind == LT_SERIES_NORMAL) {
			LT_EACH(i, count)
				out[i].f64 = lt_normal_of(&s, low.each[i], high.each[i]);
		} else if (s.work == LT_F64) {
			LT_EACH(i, count)
				out[i].f64 = lt_uniform_of(&s, low.each[i]);
		} else {
			LT_EACH(i, count)
				out[i].u64 = lt_integer_of(&s, low.each[i]);
		}
	}
}
