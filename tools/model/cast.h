/* SPDX-License-Identifier: MIT */
/* Kinds of dtype, and what --as makes of a tensor. */
#ifndef CAST_H
#define CAST_H

#include "args.h"

bool is_real(enum lt_dtype dtype);
/* Whether only its bytes can be read, and not its values. */
bool is_opaque(enum lt_dtype dtype);
bool is_quantised(const struct lt_tensor *t);
/* The bits of an element, of any dtype but BYTES. */
uint64_t dtype_bits(enum lt_dtype dtype);
/* Whichever of I64, U64 and F64 holds every value of @dtype. */
enum lt_dtype widest_dtype(enum lt_dtype dtype);
/* The size of @t after a whole-file cast to @as, which may be LT_DTYPE_NONE. */
uint64_t cast_nbytes(const struct lt_tensor *t, enum lt_dtype as);
/* Fails if --as cannot be applied to @t. */
int cast_check(const struct lt_tensor *t, const struct args *args, struct lt_error *err);

#endif
