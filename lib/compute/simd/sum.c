// SPDX-License-Identifier: MIT
/* Sums of F32, F16 and BF16, in one pass and with no buffer. */
#include "compute/simd/floats.h"

typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
LT_STORED(stored_doubles, doubles);

/* How many of those the lanes take. */
#define PARTS (LT_LANES * sizeof(double) / VECTOR_BYTES)

LT_ELEMENT void widen_into(stored_doubles *totals, floats v)
{
#if VECTOR_BYTES == 64
	totals[0] += _mm512_cvtps_pd(_mm512_castps512_ps256(v));
	totals[1] += _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1));
#elif VECTOR_BYTES == 32
	totals[0] += _mm256_cvtps_pd(_mm256_castps256_ps128(v));
	totals[1] += _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1));
#else
	totals[0] += (doubles){ v[0], v[1] };
	totals[1] += (doubles){ v[2], v[3] };
#endif
}

/* A vector from each of @rows rows, which are 1 or LT_SUM_ROWS. */
LT_ELEMENT floats add_rows(const char *x, size_t pitch, size_t rows, enum lt_dtype dtype)
{
	floats v[LT_SUM_ROWS];

	UNROLLED(size_t r = 0; r < rows; r++)
		v[r] = load_floats(x + r * pitch * element_size(dtype), dtype);
	return rows == 1 ? v[0] : ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}

LT_ELEMENT void sum(lt_f64 *totals, size_t wrap, const char *x, size_t pitch, size_t rows, size_t n,
		    enum lt_dtype dtype)
{
	size_t size = element_size(dtype);

	for (; rows >= LT_SUM_ROWS; rows -= LT_SUM_ROWS, x += LT_SUM_ROWS * pitch * size)
		for (size_t done = 0; done < n; done += WIDTH)
			widen_into((void *)(totals + (done & wrap)),
				   add_rows(x + done * size, pitch, LT_SUM_ROWS, dtype));
	for (; rows; rows--, x += pitch * size)
		for (size_t done = 0; done < n; done += WIDTH)
			widen_into((void *)(totals + (done & wrap)),
				   load_floats(x + done * size, dtype));
}

void KERNEL(sum)(union lt_value *totals, const void *x, size_t pitch, size_t rows, size_t n,
		 enum lt_dtype dtype, bool across)
{
	FOR_DTYPE(dtype, sum, &totals->f64, across ? LT_LANES - 1 : SIZE_MAX, x, pitch, rows, n);
}

/* Returns where the @rows rows of LT_LANES elements end. */
LT_ELEMENT const char *add_to_lanes(stored_doubles *lanes, const char *x, size_t rows,
				    enum lt_dtype dtype)
{
	UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
		widen_into(lanes + 2 * i,
			   add_rows(x + i * WIDTH * element_size(dtype), LT_LANES, rows, dtype));
	return x + rows * LT_LANES * element_size(dtype);
}

/* Every index of the lanes is a constant, which keeps them in registers. */
LT_ELEMENT double sum_line(const char *x, size_t n, enum lt_dtype dtype)
{
	stored_doubles lanes[PARTS];

	UNROLLED(size_t i = 0; i < PARTS; i++)
		lanes[i] = (doubles){ 0 };
	for (; n >= LT_SUM_ROWS * LT_LANES; n -= LT_SUM_ROWS * LT_LANES)
		x = add_to_lanes(lanes, x, LT_SUM_ROWS, dtype);
	for (; n >= LT_LANES; n -= LT_LANES)
		x = add_to_lanes(lanes, x, 1, dtype);
	if (n) {
		stored_floats padded[LT_LANES / WIDTH];

		UNROLLED(size_t i = 0; i < LT_LANES / WIDTH; i++)
			padded[i] = (floats){ 0 };
		add_to_lanes(lanes, memcpy(padded, x, n * element_size(dtype)), 1, dtype);
	}
	UNROLLED(size_t half = PARTS / 2; half; half /= 2)
		UNROLLED(size_t i = 0; i < half; i++)
			lanes[i] += lanes[half + i];
	UNROLLED(size_t half = WIDTH / 4; half; half /= 2)
		UNROLLED(size_t i = 0; i < half; i++)
			lanes[0][i] += lanes[0][half + i];
	return lanes[0][0];
}

void KERNEL(sum_lines)(union lt_value *totals, const void *x, size_t pitch, size_t lines, size_t n,
		       enum lt_dtype dtype)
{
	for (size_t i = 0; i < lines; i++)
		totals[i].f64 = FOR_DTYPE(dtype, sum_line,
					  (const char *)x + i * pitch * element_size(dtype), n);
}
