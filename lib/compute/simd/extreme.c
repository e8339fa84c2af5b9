// SPDX-License-Identifier: MIT
/* The least or greatest value in lines or columns of F32, F16 and BF16, and where a value is. */
#include "compute/simd/floats.h"

#define SIGN 0x80000000U
/* How many NaNs there are of each sign. */
#define NANS 0x007fffffU

/*
 * Keys are integers in the floats' order, moved down so that the negative NaNs wrap round to the
 * top. So any NaN wins, 0 is above -0, and the order of the comparisons makes no difference.
 */
LT_ELEMENT ints keys_of(floats v, uint32_t negate)
{
	words bits = (words)v ^ negate;

	return (ints)((bits ^ ((words)((ints)bits >> 31) & ~SIGN)) - NANS);
}

LT_ELEMENT float value_of(int32_t key, uint32_t negate)
{
	uint32_t moved = (uint32_t)key + NANS;

	return lt_bits_float(moved ^ (moved & SIGN ? ~SIGN : 0) ^ negate);
}

#if VECTOR_BYTES == 32
/* Keys take more steps with AVX2, so a line this long has only three candidates made into keys. */
#define LONG_LINE 256
/* Only the last step waits for @best. */
#define WITH_FOUR(op, best, v) op(best, op(op((v)[0], (v)[1]), op((v)[2], (v)[3])))

/* The bits of a lane's winner are its least or greatest as signed, or its greatest as unsigned. */
LT_ELEMENT ints best_of_long_line(const char *x, size_t n, uint32_t negate, enum lt_dtype dtype)
{
	__m256i low = (__m256i)load_floats(x, dtype), high = low, top = low;
	size_t size = element_size(dtype);

	for (size_t done = 0; done < n; done += 4 * WIDTH) {
		__m256i v[4];

		prefetch_ahead(x + done * size, 4 * WIDTH * size);
		UNROLLED(size_t i = 0; i < 4; i++)
			v[i] = (__m256i)load_floats(x + (done + i * WIDTH) * size, dtype);
		low = WITH_FOUR(_mm256_min_epi32, low, v);
		high = WITH_FOUR(_mm256_max_epi32, high, v);
		top = WITH_FOUR(_mm256_max_epu32, top, v);
	}
	return greater(greater(keys_of((floats)low, negate), keys_of((floats)high, negate)),
		       keys_of((floats)top, negate));
}
#endif

LT_ELEMENT float extreme(const char *x, size_t n, uint32_t negate, enum lt_dtype dtype)
{
	size_t size = element_size(dtype), done = 0;
	ints best, other;

	if (n < WIDTH) {
		ints used = lane_numbers() < (int32_t)n;

		best = (keys_of(load_first(x, n, dtype), negate) & used) | (~used & INT32_MIN);
		return value_of(greatest(best), negate);
	}
	/* The last vector overlaps the one before, which does no harm. */
	best = other = keys_of(load_floats(x + (n - WIDTH) * size, dtype), negate);
#if VECTOR_BYTES == 32
	if (n >= LONG_LINE) {
		done = lt_round_down(n, 4 * WIDTH);
		other = best_of_long_line(x, done, negate, dtype);
	}
#endif
	for (; done + 2 * WIDTH < n; done += 2 * WIDTH) {
		prefetch_ahead(x + done * size, 2 * WIDTH * size);
		best = greater(best, keys_of(load_floats(x + done * size, dtype), negate));
		other = greater(other,
				keys_of(load_floats(x + (done + WIDTH) * size, dtype), negate));
	}
	if (done + WIDTH < n)
		best = greater(best, keys_of(load_floats(x + done * size, dtype), negate));
	return value_of(greatest(greater(best, other)), negate);
}

LT_ELEMENT void extremes(union lt_value *totals, const char *x, size_t pitch, size_t lines,
			 size_t n, uint32_t negate, enum lt_dtype dtype)
{
	for (size_t i = 0; i < lines; i++)
		totals[i].f64 = extreme(x + i * pitch * element_size(dtype), n, negate, dtype);
}

void KERNEL(extremes)(union lt_value *totals, const void *x, size_t pitch, size_t lines, size_t n,
		      enum lt_dtype dtype, bool least)
{
	if (least)
		FOR_DTYPE(dtype, extremes, totals, x, pitch, lines, n, SIGN);
	else
		FOR_DTYPE(dtype, extremes, totals, x, pitch, lines, n, 0);
}

/* So many rows are read side by side, which keeps more misses in flight. */
#define ABREAST 8

LT_ELEMENT void compare_rows(ints *keys, const char *x, size_t pitch, size_t rows, size_t n,
			     uint32_t negate, enum lt_dtype dtype)
{
	size_t size = element_size(dtype), done = 0;

	for (; done + WIDTH <= n; done += WIDTH, keys++)
		UNROLLED(size_t r = 0; r < rows; r++)
			*keys = greater(
				*keys,
				keys_of(load_floats(x + (r * pitch + done) * size, dtype), negate));
	for (size_t r = 0; done < n && r < rows; r++)
		*keys = greater(*keys,
				keys_of(load_first(x + (r * pitch + done) * size, n - done, dtype),
					negate));
}

LT_ELEMENT void column_extremes(union lt_value *totals, const char *x, size_t pitch, size_t rows,
				size_t n, uint32_t negate, enum lt_dtype dtype)
{
	union {
		ints vectors[LT_RUN / WIDTH];
		int32_t each[LT_RUN];
	} keys;
	size_t row_bytes = pitch * element_size(dtype);

	for (size_t i = 0; i * WIDTH < n; i++)
		keys.vectors[i] = (ints){ 0 } + INT32_MIN;
	for (; rows >= ABREAST; rows -= ABREAST, x += ABREAST * row_bytes)
		compare_rows(keys.vectors, x, pitch, ABREAST, n, negate, dtype);
	for (; rows; rows--, x += row_bytes)
		compare_rows(keys.vectors, x, pitch, 1, n, negate, dtype);
	LT_EACH(i, n) {
		double had = totals[i].f64, value = value_of(keys.each[i], negate);

		totals[i].f64 = negate ? LT_LEAST(had, value) : LT_MOST(had, value);
	}
}

void KERNEL(column_extremes)(union lt_value *totals, const void *x, size_t pitch, size_t rows,
			     size_t n, enum lt_dtype dtype, bool least)
{
	if (least)
		FOR_DTYPE(dtype, column_extremes, totals, x, pitch, rows, n, SIGN);
	else
		FOR_DTYPE(dtype, column_extremes, totals, x, pitch, rows, n, 0);
}

/* A bit for each lane that is @value or NaN. */
LT_ELEMENT uint32_t matches(floats v, float value)
{
#if VECTOR_BYTES == 64
	return _mm512_cmp_ps_mask(v, _mm512_set1_ps(value), _CMP_EQ_OQ) |
	       _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
#else
	ints found = (v == value) | (v != v); /* NOLINT(misc-redundant-expression) */

#if VECTOR_BYTES == 32
	return (uint32_t)_mm256_movemask_ps((__m256)found);
#else
	return (uint32_t)((found[0] & 1) | (found[1] & 2) | (found[2] & 4) | (found[3] & 8));
#endif
#endif
}

LT_ELEMENT size_t find(const char *x, size_t n, float value, enum lt_dtype dtype)
{
	size_t size = element_size(dtype), done = 0;
	uint32_t found;

	for (; done + WIDTH <= n; done += WIDTH) {
		prefetch_ahead(x + done * size, 1);
		found = matches(load_floats(x + done * size, dtype), value);
		if (found)
			return done + (size_t)__builtin_ctz(found);
	}
	found = matches(load_first(x + done * size, n - done, dtype), value);
	return done + (size_t)__builtin_ctz(found | 1U << (n - done));
}

size_t KERNEL(find)(const void *x, size_t n, float value, enum lt_dtype dtype)
{
	return FOR_DTYPE(dtype, find, x, n, value);
}
