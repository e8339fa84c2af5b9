// SPDX-License-Identifier: MIT
/* Runs of quantised blocks, to F32. */
#define LT_QUANT_VECTORS
#include "compute/element/quant.h"

/* Every block is a multiple of this. */
#define GROUP 32

LT_ELEMENT void dequantise(char *restrict out, const uint8_t *restrict in, size_t n,
			   enum lt_dtype dtype)
{
	size_t groups = lt_dtypes[dtype].block_elems / GROUP, size = lt_dtypes[dtype].block_bytes;

	for (; n; n -= groups * GROUP, in += size)
		for (unsigned int j = 0; j < groups; j++)
			UNROLLED(unsigned int i = 0; i < GROUP; i += WIDTH, out += VECTOR_BYTES)
				*(stored_floats *)out =
					lt_quant_value(dtype, in, j % 8 * GROUP + i);
}

void KERNEL(dequantise)(void *restrict out, const void *restrict in, size_t n, enum lt_dtype dtype)
{
#define X(type)              \
	if (dtype == (type)) \
		dequantise(out, in, n, type);
	LT_QUANTS(X)
}
