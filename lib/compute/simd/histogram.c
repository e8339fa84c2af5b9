// SPDX-License-Identifier: MIT
/* The kernel that counts a run of elements into the bins of a histogram. */
#include "compute/simd/floats.h"

/* Counting into one array would make a run of like values wait on each other. */
#define COPIES 4
/* The values whose bins fill a vector. */
#define STEP (4 * WIDTH)

#if VECTOR_BYTES > 16

#if VECTOR_BYTES == 64
typedef __m512i vector;
typedef uint64_t top_bits;
#define INTRINSIC(name) _mm512_##name
#define FLOOR(v) _mm512_cvt_roundps_epi32(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define TOP_BITS _mm512_movepi8_mask
#define EACH_LANE _mm512_broadcast_i32x4
#else
typedef __m256i vector;
typedef uint32_t top_bits;
#define INTRINSIC(name) _mm256_##name
#define FLOOR(v) _mm256_cvtps_epi32(_mm256_floor_ps(v))
#define TOP_BITS (top_bits) _mm256_movemask_epi8
#define EACH_LANE _mm256_broadcastsi128_si256
#endif

/*
 * For cells that fit 31 bits, and a @scale of 1 or more, under which no value underflows. The bins
 * come in another order. Returns how many it has done.
 */
static size_t find_bins_by_vectors(uint8_t *bins, const lt_f32 *x, size_t n, float scale,
				   int32_t first)
{
	size_t done = 0;

	for (; done + STEP <= n; done += STEP) {
		vector v[4];

		UNROLLED(size_t i = 0; i < 4; i++) {
			floats scaled = *(const stored_floats *)(x + done + i * WIDTH) * scale;

			v[i] = (vector)((ints)FLOOR(scaled) - first);
		}
		*(stored_floats *)(bins + done) = (floats)INTRINSIC(packus_epi16)(
			INTRINSIC(packs_epi32)(v[0], v[1]), INTRINSIC(packs_epi32)(v[2], v[3]));
	}
	return done;
}

/*
 * Counting one value at a time takes a store for each. Here each bit of the bins' numbers has a
 * plane, with a bit for every value. The AND of the planes, some of them inverted, marks the values
 * of one bin, and the marks are counted a vector at a time.
 */
#define BITS 7
#define LOW_BITS 3
#define LOW_BINS (1U << LOW_BITS)
#define PLANE_VECTORS (LT_STATS_RUN / 8 / VECTOR_BYTES)

_Static_assert(1 << BITS == LT_STATS_BINS && PLANE_VECTORS % 8 == 0, "the planes' shape");

union plane {
	vector vectors[PLANE_VECTORS];
	top_bits words[LT_STATS_RUN / VECTOR_BYTES];
};

/* In each byte, how many bits are set, times @weight. */
LT_ELEMENT words count_bits(vector v, int weight)
{
	vector nibbles = INTRINSIC(set1_epi8)(15);
	vector table = EACH_LANE(
		_mm_mullo_epi16(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4),
				_mm_set1_epi16((short)weight)));

	return (words)INTRINSIC(shuffle_epi8)(table, v & nibbles) +
	       (words)INTRINSIC(shuffle_epi8)(table, INTRINSIC(srli_epi16)(v, 4) & nibbles);
}

/* Adds three bits in each place. Returns the low bit of their sum. */
LT_ELEMENT vector add_bits(vector *carry, vector a, vector b, vector c)
{
#if VECTOR_BYTES == 64
	*carry = _mm512_ternarylogic_epi32(a, b, c, 0xe8);
	return _mm512_ternarylogic_epi32(a, b, c, 0x96);
#else
	*carry = (a & b) | ((a ^ b) & c);
	return a ^ b ^ c;
#endif
}

/* The bits that are set in both, as a count in each 64-bit lane. No byte's count reaches 256. */
LT_ELEMENT vector count_common(const vector *a, const vector *b)
{
	words counts = { 0 };

	UNROLLED(size_t i = 0; i < PLANE_VECTORS; i += 8) {
		vector v[8], twos[3], ones, fours;

		UNROLLED(size_t k = 0; k < 8; k++)
			v[k] = a[i + k] & b[i + k];
		ones = add_bits(&twos[0], v[0], v[1], v[2]);
		ones = add_bits(&twos[1], ones, v[3], v[4]);
		ones = add_bits(&twos[2], ones, v[5], v[6]);
		twos[0] = add_bits(&fours, twos[0], twos[1], twos[2]);
		counts += count_bits(v[7], 1) + count_bits(ones, 1) + count_bits(twos[0], 2) +
			  count_bits(fours, 4);
	}
	return INTRINSIC(sad_epu8)((vector)counts, (vector){ 0 });
}

/* Marks the values whose bits in @count planes are those of @number. */
LT_ELEMENT void mark(vector *out, const union plane *planes, size_t count, size_t number)
{
	UNROLLED(size_t i = 0; i < PLANE_VECTORS; i++) {
		vector marks = ~(vector){ 0 };

		UNROLLED(size_t bit = 0; bit < count; bit++)
			marks &= planes[bit].vectors[i] ^ ((long long)(number >> bit & 1) - 1);
		out[i] = marks;
	}
}

LT_ELEMENT uint64_t add_lanes(vector v)
{
#if VECTOR_BYTES == 64
	return (uint64_t)_mm512_reduce_add_epi64(v);
#else
	return (uint64_t)(v[0] + v[1] + v[2] + v[3]);
#endif
}

/* The four counts share a lane, so that lanes are added up less often. */
LT_ELEMENT void count_four(uint64_t *counts, const vector *high, vector (*low)[PLANE_VECTORS])
{
	vector four = { 0 };
	uint64_t packed;

	UNROLLED(int i = 0; i < 4; i++)
		four |= count_common(high, low[i]) << 16 * i;
	packed = add_lanes(four);
	UNROLLED(int i = 0; i < 4; i++)
		counts[i] += (uint16_t)(packed >> 16 * i);
}

/* Of LT_STATS_RUN values, which are in the bins from @least to @most. */
static void count_by_planes(uint64_t *counts, const uint8_t *bins, size_t least, size_t most)
{
	vector low[LOW_BINS][PLANE_VECTORS], high[PLANE_VECTORS];
	union plane planes[BITS];

	for (size_t i = 0; i < ARRAY_SIZE(planes->words); i++) {
		vector v = (vector) * (const stored_floats *)(bins + i * VECTOR_BYTES);

		UNROLLED(int bit = 0; bit < BITS; bit++)
			planes[bit].words[i] = TOP_BITS(INTRINSIC(slli_epi16)(v, 7 - bit));
	}
	UNROLLED(size_t i = 0; i < LOW_BINS; i++)
		mark(low[i], planes, LOW_BITS, i);
	for (size_t base = lt_round_down(least, LOW_BINS); base <= most; base += LOW_BINS) {
		mark(high, planes + LOW_BITS, BITS - LOW_BITS, base / LOW_BINS);
		for (size_t i = 0; i < LOW_BINS; i += 4)
			if (base + i + 3 >= least && base + i <= most)
				count_four(counts + base + i, high, low + i);
	}
}

#endif

/* In any order. */
static void find_bins(uint8_t *bins, const void *x, size_t n, enum lt_dtype work, double scale,
		      double first)
{
	float narrow = (float)scale, start = (float)first;
	const lt_f32 *narrow_x = x;

#if VECTOR_BYTES > 16
	if (work == LT_F32 && scale >= 1 && scale <= 0x1p100 && fabs(first) < 0x1p30) {
		size_t done = find_bins_by_vectors(bins, x, n, narrow, (int32_t)first);

		bins += done;
		narrow_x += done;
		n -= done;
	}
#endif
	/* Where nothing but a negative value's underflow is inexact, F32 is twice as fast. */
	if (work == LT_F32 && scale >= 0x1p-100 && scale <= 0x1p100 && start == first) {
		LT_EACH(i, n) {
			float v = narrow_x[i], cell = floor(v * narrow);

			bins[i] = (uint8_t)(int32_t)((((v < 0) & (cell == 0)) ? -1 : cell) - start);
		}
	} else if (work == LT_F32) {
		LT_EACH(i, n)
			bins[i] = (uint8_t)(int32_t)(lt_cell(narrow_x[i], scale) - first);
	} else {
		LT_EACH(i, n)
			bins[i] =
				(uint8_t)(int32_t)(lt_cell(((const lt_f64 *)x)[i], scale) - first);
	}
}

static void count_each(uint64_t *counts, const uint8_t *bins, size_t n, size_t least, size_t most)
{
	uint32_t copies[COPIES][LT_STATS_BINS] = { 0 };
	size_t i = 0;

	for (; i + COPIES <= n; i += COPIES)
		UNROLLED(size_t copy = 0; copy < COPIES; copy++)
			copies[copy][bins[i + copy]]++;
	for (; i < n; i++)
		copies[0][bins[i]]++;
	for (size_t bin = least; bin <= most; bin++)
		UNROLLED(size_t copy = 0; copy < COPIES; copy++)
			counts[bin] += copies[copy][bin];
}

void KERNEL(histogram)(uint64_t *counts, const void *x, const struct lt_moments *of,
		       enum lt_dtype work, double scale, double first)
{
	size_t least = (size_t)(lt_cell(of->min, scale) - first), n = of->finite;
	size_t most = (size_t)(lt_cell(of->max, scale) - first);
	uint8_t bins[LT_STATS_RUN] __attribute__((aligned(VECTOR_BYTES)));

	if (least == most) {
		counts[least] += n;
		return;
	}
	find_bins(bins, x, n, work, scale, first);
#if VECTOR_BYTES > 16
	if (n >= LT_STATS_RUN / 2) {
		memset(bins + n, (int)least, LT_STATS_RUN - n);
		count_by_planes(counts, bins, least, most);
		counts[least] -= LT_STATS_RUN - n;
		return;
	}
#endif
	count_each(counts, bins, n, least, most);
}
