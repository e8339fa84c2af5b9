/* SPDX-License-Identifier: MIT */
/* The dtype table. */
#ifndef LT_TENSOR_DTYPE_H
#define LT_TENSOR_DTYPE_H

#include <lazytensor/dtype.h>

#define LT_DTYPE_COUNT (LT_BYTES + 1)

struct lt_dtype_info {
	const char *name;
	uint16_t block_elems, block_bytes; /* for LT_BYTES, block_bytes is the tensor's itemsize */
	uint8_t word; /* the unit of alignment and of byte swapping */
};

extern const struct lt_dtype_info lt_dtypes[LT_DTYPE_COUNT];

/* Reverses each @word bytes, of 2, 4 or 8, in place. @data may be unaligned. */
void lt_swap_bytes(void *data, size_t nbytes, unsigned int word);

#endif
