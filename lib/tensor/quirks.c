// SPDX-License-Identifier: MIT
/* From stored bytes to values: byte order, and PyTorch's lazy signs. */
#include "tensor/quirks.h"

#include <byteswap.h>

#include "base/util.h"

#define SWAP_EACH(bits)                                   \
	for (uint##bits##_t v; p < end; p += sizeof(v)) { \
		memcpy(&v, p, sizeof(v));                 \
		v = bswap_##bits(v);                      \
		memcpy(p, &v, sizeof(v));                 \
	}

#define VECTOR(bits) uint##bits##_t __attribute__((vector_size(16)))
#define SWAP_HALVES(v, bits) \
	(VECTOR(16))((VECTOR(bits))(v) << (bits) / 2 | (VECTOR(bits))(v) >> (bits) / 2)

/* By shifts, which the vectors of every processor have. Returns where it has stopped. */
static inline char *swap_vectors(char *p, const char *end, unsigned int word)
{
	for (VECTOR(16) v[4]; (size_t)(end - p) >= sizeof(v); p += sizeof(v)) {
#pragma GCC unroll 4
		for (size_t i = 0; i < ARRAY_SIZE(v); i++)
			memcpy(&v[i], p + i * sizeof(*v), sizeof(*v));
#pragma GCC unroll 4
		for (size_t i = 0; i < ARRAY_SIZE(v); i++) {
			v[i] = SWAP_HALVES(v[i], 16);
			v[i] = word >= 4 ? SWAP_HALVES(v[i], 32) : v[i];
			v[i] = word == 8 ? SWAP_HALVES(v[i], 64) : v[i];
			memcpy(p + i * sizeof(*v), &v[i], sizeof(*v));
		}
	}
	return p;
}

void lt_swap_bytes(void *data, size_t nbytes, unsigned int word)
{
	char *p = data, *end = p + nbytes;

	if (word == 2) {
		p = swap_vectors(p, end, 2);
		SWAP_EACH(16)
	} else if (word == 4) {
		p = swap_vectors(p, end, 4);
		SWAP_EACH(32)
	} else {
		p = swap_vectors(p, end, 8);
		SWAP_EACH(64)
	}
}

static void swap_scales(char *data, size_t nbytes, enum lt_dtype dtype)
{
	const struct lt_dtype_info *info = &lt_dtypes[dtype];
	size_t length = sizeof(uint16_t) * info->scales;

	for (size_t at = info->scales_at; at < nbytes; at += info->block_bytes) {
		lt_swap_bytes(data + at, length, 2);
		/* Their fifth bits are one word. */
		if (dtype == LT_Q5_0 || dtype == LT_Q5_1)
			lt_swap_bytes(data + at + length, 4, 4);
	}
}

/* Of every @step'th word, from the last of the first @step. */
static void flip_signs(uint8_t *data, size_t nbytes, size_t word, size_t step)
{
	size_t top = __BYTE_ORDER == __LITTLE_ENDIAN ? word - 1 : 0;

	for (size_t at = (step - 1) * word + top; at < nbytes; at += step * word)
		data[at] ^= 0x80;
}

void lt_quirks_undo(void *data, size_t nbytes, enum lt_dtype dtype, unsigned int quirks)
{
	if (quirks & LT_SWAPPED && lt_dtype_is_quantised(dtype))
		swap_scales(data, nbytes, dtype);
	else if (quirks & LT_SWAPPED)
		lt_swap_bytes(data, nbytes, lt_dtypes[dtype].word);
	if (quirks & LT_CONJUGATED)
		flip_signs(data, nbytes, lt_dtypes[dtype].word, 2);
	if (quirks & LT_NEGATED)
		flip_signs(data, nbytes, lt_dtypes[dtype].word, 1);
}

const char *lt_quirks_text(unsigned int quirks)
{
	return quirks & LT_SWAPPED    ? "in a foreign byte order" :
	       quirks & LT_CONJUGATED ? "as its conjugate" :
					"as its negative";
}
