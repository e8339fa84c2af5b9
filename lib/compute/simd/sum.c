// SPDX-License-Identifier: MIT
/* Sums of F32, F16 and BF16, in one pass and with no buffer. */
#include "compute/simd/floats.h"

/* How many vectors the lanes take. */
#define PARTS (LT_LANES * sizeof(double) / VECTOR_BYTES)

LT_ELEMENT void widen(stored_doubles *out, floats v)
{
#if VECTOR_BYTES == 64
	out[0] = _mm512_cvtps_pd(_mm512_castps512_ps256(v));
	out[1] = _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1));
#elif VECTOR_BYTES == 32
	out[0] = _mm256_cvtps_pd(_mm256_castps256_ps128(v));
	out[1] = _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1));
#else
	out[0] = (doubles){ v[0], v[1] };
	out[1] = (doubles){ v[2], v[3] };
#endif
}

LT_ELEMENT void widen_into(stored_doubles *totals, floats v)
{
	stored_doubles wide[2];

	widen(wide, v);
	totals[0] += wide[0];
	totals[1] += wide[1];
}

LT_ELEMENT floats add_eight(const floats v[LT_SUM_ROWS])
{
	return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}

/* @n elements, up to a vector's worth, from each of @rows rows, which are 1 or LT_SUM_ROWS. */
LT_ELEMENT floats add_rows(const char *x, size_t pitch, size_t rows, size_t n, enum lt_dtype dtype)
{
	floats v[LT_SUM_ROWS];

	UNROLLED(size_t r = 0; r < rows; r++) {
		const char *row = x + r * pitch * element_size(dtype);

		v[r] = n == WIDTH ? load_floats(row, dtype) : load_first(row, n, dtype);
	}
	return rows == 1 ? v[0] : add_eight(v);
}

LT_ELEMENT void sum_rows(lt_f64 *totals, size_t wrap, const char *x, size_t pitch, size_t rows,
			 size_t n, enum lt_dtype dtype)
{
	size_t size = element_size(dtype), done = 0;

	for (; done + WIDTH <= n; done += WIDTH)
		widen_into((void *)(totals + (done & wrap)),
			   add_rows(x + done * size, pitch, rows, WIDTH, dtype));
	if (done < n)
		widen_into((void *)(totals + (done & wrap)),
			   add_rows(x + done * size, pitch, rows, n - done, dtype));
}

LT_ELEMENT void sum(lt_f64 *totals, size_t wrap, const char *x, size_t pitch, size_t rows, size_t n,
		    enum lt_dtype dtype)
{
	size_t size = element_size(dtype);

	for (; rows >= LT_SUM_ROWS; rows -= LT_SUM_ROWS, x += LT_SUM_ROWS * pitch * size)
		sum_rows(totals, wrap, x, pitch, LT_SUM_ROWS, n, dtype);
	for (; rows; rows--, x += pitch * size)
		sum_rows(totals, wrap, x, pitch, 1, n, dtype);
}

void KERNEL(sum)(union lt_value *totals, const void *x, size_t pitch, size_t rows, size_t n,
		 enum lt_dtype dtype, bool across)
{
	FOR_DTYPE(dtype, sum, &totals->f64, across ? LT_LANES - 1 : SIZE_MAX, x, pitch, rows, n);
}

/* Up to LT_SUM_ROWS rows of LT_LANES elements, the last of which may be short, as a row of F32. */
LT_ELEMENT void add_rest(floats *row, const char *x, size_t n, enum lt_dtype dtype)
{
	size_t size = element_size(dtype);

	UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
		row[i] = (floats){ 0 };
	for (; n >= LT_LANES; n -= LT_LANES, x += LT_LANES * size) {
		prefetch_ahead(x, LT_LANES * size);
		UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
			row[i] += load_floats(x + i * WIDTH * size, dtype);
	}
	UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
		if (n > i * WIDTH)
			row[i] += load_first(x + i * WIDTH * size, lt_min(n - i * WIDTH, WIDTH),
					     dtype);
}

/* LT_SUM_ROWS rows of LT_LANES. Two BF16 share a word, and part quickest into separate vectors. */
LT_ELEMENT void add_bf16_rows(stored_doubles *lanes, const char *x)
{
	UNROLLED(size_t i = 0; i < LT_LANES / 2 / WIDTH; i++) {
		floats low[LT_SUM_ROWS], high[LT_SUM_ROWS];

		UNROLLED(size_t r = 0; r < LT_SUM_ROWS; r++) {
			words both =
				(words)load_floats(x + r * LT_LANES * 2 + i * VECTOR_BYTES, LT_F32);

			low[r] = (floats)(both << 16);
			high[r] = (floats)(both & 0xffff0000);
		}
		widen_into(lanes + 2 * i, add_eight(low));
		widen_into(lanes + PARTS / 2 + 2 * i, add_eight(high));
	}
}

/* Every index of the lanes is a constant, which keeps them in registers. */
LT_ELEMENT double sum_line(const char *x, size_t n, enum lt_dtype dtype)
{
	size_t size = element_size(dtype), step = (size_t)LT_SUM_ROWS * LT_LANES;
	floats rest[LT_LANES / WIDTH];
	stored_doubles lanes[PARTS];

	UNROLLED(size_t i = 0; i < PARTS; i++)
		lanes[i] = (doubles){ 0 };
	for (; n > step; n -= step, x += step * size) {
		prefetch_ahead(x, step * size);
		if (dtype == LT_BF16) {
			add_bf16_rows(lanes, x);
			continue;
		}
		UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
			widen_into(lanes + 2 * i, add_rows(x + i * WIDTH * size, LT_LANES,
							   LT_SUM_ROWS, WIDTH, dtype));
	}
	add_rest(rest, x, n, dtype);
	UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
		widen_into(lanes + 2 * i, rest[i]);
	return add_up(lanes, PARTS);
}

/* Half the lanes hold a line this short, at no more than LT_SUM_ROWS values to a lane. */
#define SHORT_LINE ((size_t)LT_SUM_ROWS * LT_LANES / 2)

LT_ELEMENT double sum_short_line(const char *x, size_t n, enum lt_dtype dtype)
{
	floats rest[LT_LANES / WIDTH];
	stored_doubles lanes[PARTS / 2];

	add_rest(rest, x, n, dtype);
	UNROLLED(size_t i = 0; i < PARTS / 4; i++)
		widen(lanes + 2 * i, rest[i] + rest[PARTS / 4 + i]);
	return add_up(lanes, PARTS / 2);
}

LT_ELEMENT void sum_lines(union lt_value *totals, const char *x, size_t pitch, size_t lines,
			  size_t n, enum lt_dtype dtype)
{
	for (size_t i = 0; i < lines && n <= SHORT_LINE; i++)
		totals[i].f64 = sum_short_line(x + i * pitch * element_size(dtype), n, dtype);
	for (size_t i = 0; i < lines && n > SHORT_LINE; i++)
		totals[i].f64 = sum_line(x + i * pitch * element_size(dtype), n, dtype);
}

void KERNEL(sum_lines)(union lt_value *totals, const void *x, size_t pitch, size_t lines, size_t n,
		       enum lt_dtype dtype)
{
	FOR_DTYPE(dtype, sum_lines, totals, x, pitch, lines, n);
}
