/* SPDX-License-Identifier: MIT */
/* A quirk is a way in which stored bytes differ from their values. Loads undo it as they read. */
#ifndef LT_TENSOR_QUIRKS_H
#define LT_TENSOR_QUIRKS_H

#include "tensor/dtype.h"

enum {
	LT_SWAPPED = 1 << 0, /* in the foreign byte order */
	LT_CONJUGATED = 1 << 1,
	LT_NEGATED = 1 << 2, /* only for complex numbers, and floats of 16 bits or more */
};

/* In place, on whole elements or blocks, which may be unaligned. */
void lt_quirks_undo(void *data, size_t nbytes, enum lt_dtype dtype, unsigned int quirks);

/* Reverses each @word bytes, of 2, 4 or 8, in place. The data may be unaligned. */
void lt_swap_bytes(void *data, size_t nbytes, unsigned int word);

/* Completes "it is stored ...". */
const char *lt_quirks_text(unsigned int quirks);

#endif
