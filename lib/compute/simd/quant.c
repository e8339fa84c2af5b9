// SPDX-License-Identifier: MIT
/* Runs of quantised blocks, to F32. */
#define LT_QUANT_VECTORS
#include "compute/element/quant.h"

#define SMALL_BLOCK 32
#define LARGE_BLOCK 256

/* Unrolled, so that the shifts and the places of the scales are constants. */
LT_ELEMENT void dequantise(char *restrict out, const uint8_t *restrict in, size_t n,
			   enum lt_dtype dtype)
{
	bool large = (dtype >= LT_Q2_K && dtype <= LT_Q6_K) || dtype == LT_IQ4_XS;
	size_t count = large ? LARGE_BLOCK : SMALL_BLOCK, size = lt_dtypes[dtype].block_bytes;

	for (; n; n -= count, in += size)
		UNROLLED(unsigned int i = 0; i < count; i += 16)
			UNROLLED(unsigned int k = 0; k < 16; k += WIDTH, out += VECTOR_BYTES)
				*(stored_floats *)out = lt_quant_value(dtype, in, i + k);
}

void KERNEL(dequantise)(void *restrict out, const void *restrict in, size_t n, enum lt_dtype dtype)
{
#define X(type)              \
	if (dtype == (type)) \
		dequantise(out, in, n, type);
	LT_QUANTS(X)
}
