// SPDX-License-Identifier: MIT
/* Runs of quantised blocks, to F32. */
#define LT_QUANT_VECTORS
#include "compute/element/quant.h"

#define PART 32

/* As in lt_dtypes, but a constant. */
LT_ELEMENT unsigned int block_elements(enum lt_dtype dtype)
{
	if (dtype <= LT_Q8_0 || dtype == LT_IQ4_NL || dtype == LT_MXFP4)
		return 32;
	return dtype == LT_NVFP4 ? 64 : 256;
}

/* Unrolled, so that the shifts and the places of the scales are constants. */
LT_ELEMENT void dequantise(char *restrict out, const uint8_t *restrict in, size_t n,
			   enum lt_dtype dtype)
{
	size_t count = block_elements(dtype), size = lt_dtypes[dtype].block_bytes;

	for (; n; n -= count, in += size)
		UNROLLED(unsigned int i = 0; i < count; i += 16)
			UNROLLED(unsigned int k = 0; k < 16; k += WIDTH, out += VECTOR_BYTES)
				*(stored_floats *)out = lt_quant_value(dtype, in, i + k);
}

/* The parts of these blocks are alike, so unrolling one is as fast, in an eighth of the code. */
LT_ELEMENT void dequantise_lattice(char *restrict out, const uint8_t *restrict in, size_t n,
				   enum lt_dtype dtype)
{
	size_t count = block_elements(dtype), size = lt_dtypes[dtype].block_bytes;

	for (; n; n -= count, in += size) {
		float unit = lt_lattice_unit(dtype, in);

		for (unsigned int j = 0; j < count / PART; j++)
			UNROLLED(unsigned int i = 0; i < PART; i += WIDTH, out += VECTOR_BYTES)
				*(stored_floats *)out = lt_lattice_value(dtype, in, unit, j, i);
	}
}

void KERNEL(dequantise)(void *restrict out, const void *restrict in, size_t n, enum lt_dtype dtype)
{
#define X(type)              \
	if (dtype == (type)) \
		dequantise(out, in, n, type);
	LT_QUANTS(X)
#undef X
#define X(type)              \
	if (dtype == (type)) \
		dequantise_lattice(out, in, n, type);
	LT_LATTICES(X)
}
