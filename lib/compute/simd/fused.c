// SPDX-License-Identifier: MIT
/* Fused kernels, which load, cast or compute, and store F32, F16 or BF16 with no buffer between. */
#include "compute/simd/floats.h"

LT_ELEMENT floats apply(enum lt_op op, const char *x, const char *y, enum lt_dtype dtype)
{
	floats a = load_floats(x, dtype), b = op ? load_floats(y, dtype) : a;

	return op == LT_OP_ADD ? a + b :
	       op == LT_OP_SUB ? a - b :
	       op == LT_OP_MUL ? a * b :
	       op == LT_OP_DIV ? a / b :
				 a;
}

LT_ELEMENT size_t map(char *out, const char *x, const char *y, size_t n, enum lt_op op,
		      enum lt_dtype to, enum lt_dtype from)
{
	size_t in = element_size(from), done = 0;

	for (; done + 2 * WIDTH <= n; done += 2 * WIDTH) {
		size_t at = done * in, next = at + WIDTH * in;

		__builtin_prefetch(x + at + PREFETCH_BYTES);
		if (op)
			__builtin_prefetch(y + at + PREFETCH_BYTES);
		store_floats(out + done * element_size(to), apply(op, x + at, y + at, from),
			     apply(op, x + next, y + next, from), to);
	}
	return done;
}

LT_ELEMENT size_t map_from(char *out, const char *x, const char *y, size_t n, enum lt_op op,
			   enum lt_dtype to, enum lt_dtype from)
{
	if (!op)
		return to == LT_F32 ? map(out, x, x, n, LT_OP_COPY, LT_F32, from) :
		       to == LT_F16 ? map(out, x, x, n, LT_OP_COPY, LT_F16, from) :
				      map(out, x, x, n, LT_OP_COPY, LT_BF16, from);
	return op == LT_OP_ADD ? map(out, x, y, n, LT_OP_ADD, from, from) :
	       op == LT_OP_SUB ? map(out, x, y, n, LT_OP_SUB, from, from) :
	       op == LT_OP_MUL ? map(out, x, y, n, LT_OP_MUL, from, from) :
				 map(out, x, y, n, LT_OP_DIV, from, from);
}

size_t KERNEL(fused)(void *out, const void *x, const void *y, size_t n, enum lt_op op,
		     enum lt_dtype to, enum lt_dtype from)
{
	if (from == LT_U8)
		return map_from(out, x, x, n, LT_OP_COPY, to, LT_U8);
	return FOR_DTYPE(from, map_from, out, x, y, n, op, to);
}
