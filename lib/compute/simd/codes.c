// SPDX-License-Identifier: MIT
/* The kernels for weights that are stored as small codes, with their scales apart. */
#include "compute/simd/floats.h"

typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
LT_STORED(stored_words, words);

/* Where in its word each of eight codes of four bits lies, twice over for the widest vectors. */
static const uint32_t in_order[] = { 0, 4, 8, 12, 16, 20, 24, 28, 0, 4, 8, 12, 16, 20, 24, 28 };
static const uint32_t awq_order[] = { 0, 16, 4, 20, 8, 24, 12, 28, 0, 16, 4, 20, 8, 24, 12, 28 };

/* The codes from number @i on, which is a multiple of WIDTH. */
LT_ELEMENT words nibbles(const char *in, size_t i, const uint32_t *order)
{
	words each = (words){ 0 } + lt_le32(in + i / 8 * 4);

#if VECTOR_BYTES == 64
	each = (words)_mm512_mask_set1_epi32((__m512i)each, 0xff00, (int)lt_le32(in + i / 2 + 4));
#endif
	return each >> *(const stored_words *)(order + (WIDTH < 8 ? i % 8 : 0)) & 15;
}

LT_ELEMENT floats from_e2m1(words code)
{
	ints size = (ints)code & 7;

	/* 0, and 0.5, and from there on each step is half of a power of two. */
	return (floats)((words)(((size > 0) & 0x3f000000) + ((size > 1) & size << 22)) |
			code >> 3 << 31);
}

void KERNEL(unpack_row)(void *out, const void *in, size_t n, unsigned int bits,
			enum lt_code_kind kind)
{
	const uint32_t *order = kind == LT_CODES_AWQ ? awq_order : in_order;
	stored_floats *to = out;

	if (kind == LT_CODES_E2M1) {
		for (size_t i = 0; i < n; i += WIDTH)
			*to++ = from_e2m1(nibbles(in, i, in_order));
	} else if (bits == 4) {
		for (size_t i = 0; i < n; i += WIDTH)
			*to++ = CONVERT_VECTOR((ints)nibbles(in, i, order), floats);
	} else if (bits == 8) {
		for (size_t i = 0; i < n; i += WIDTH)
			*to++ = load_bytes((const char *)in + i);
	} else {
		for (size_t i = 0, at = 0; i < n; i++, at += bits)
			((lt_f32 *)out)[i] = (float)(lt_le16((const char *)in + at / 8) >> at % 8 &
						     ((1U << bits) - 1));
	}
}

void KERNEL(unpack_across)(void *out, const void *low, const void *high, size_t n,
			   unsigned int bits, unsigned int shift)
{
	const lt_i32 *a = low, *b = high;
	uint32_t mask = (1U << bits) - 1;

	if (shift + bits <= 32) {
		LT_EACH(i, n)
			((lt_f32 *)out)[i] = (float)(int32_t)((uint32_t)a[i] >> shift & mask);
		return;
	}
	LT_EACH(i, n) {
		uint32_t both = (uint32_t)a[i] >> shift | (uint32_t)b[i] << (32 - shift);

		((lt_f32 *)out)[i] = (float)(int32_t)(both & mask);
	}
}

void KERNEL(adjust_scales)(float *scales, float *zeros, size_t n, float global, bool divide,
			   float offset)
{
	LT_EACH(i, n) {
		scales[i] = divide ? scales[i] / global : scales[i] * global;
		zeros[i] += offset;
	}
}

void KERNEL(rescale)(void *values, size_t n, const float *scales, const float *zeros, size_t group,
		     size_t skipped)
{
	lt_f32 *x = values;

	if (group == 1) {
		LT_EACH(i, n)
			x[i] = (x[i] - zeros[i]) * scales[i];
		return;
	}
	for (size_t i = 0, end = group - skipped; i < n; end += group) {
		float zero = *zeros++, scale = *scales++;

		for (end = lt_min(end, n); i + WIDTH <= end; i += WIDTH)
			*(stored_floats *)(x + i) = (*(stored_floats *)(x + i) - zero) * scale;
		for (; i < end; i++)
			x[i] = (x[i] - zero) * scale;
	}
}
