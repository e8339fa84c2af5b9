// SPDX-License-Identifier: MIT
/* Fused kernels, which cast, compute or compare F32, F16 or BF16 with no buffer between. */
#include "compute/simd/floats.h"

/* clang-format off */
#define ARITHMETIC(X) X(LT_OP_ADD, +) X(LT_OP_SUB, -) X(LT_OP_MUL, *) X(LT_OP_DIV, /)
#define COMPARISONS(X) \
	X(LT_OP_EQ, ==) X(LT_OP_NE, !=) X(LT_OP_LT, <) X(LT_OP_LE, <=) X(LT_OP_GT, >) X(LT_OP_GE, >=)
/* clang-format on */

/* A comparison gives a mask. */
LT_ELEMENT floats apply(enum lt_op op, floats a, floats b)
{
#define APPLY(name, sign) \
	if (op == (name)) \
		return (floats)(a sign b);
	ARITHMETIC(APPLY)
	COMPARISONS(APPLY)
	return a;
}

LT_ELEMENT void map_row(char *out, const char *x, const char *y, size_t n, enum lt_op op,
			bool number, enum lt_dtype to, enum lt_dtype from)
{
	size_t in = element_size(from), size = element_size(to), done = 0;
	/* Subtracting 0 keeps the sign of a zero, as adding it would not. */
	floats v[2], b = (number ? *(const lt_f32 *)y : 0) - (floats){ 0 };
	bool has_vectors = op && !number;

	for (; done + 2 * WIDTH <= n; done += 2 * WIDTH) {
		prefetch_ahead(x + done * in, 2 * WIDTH * in);
		if (has_vectors)
			prefetch_ahead(y + done * in, 2 * WIDTH * in);
		UNROLLED(size_t k = 0; k < 2; k++) {
			size_t at = (done + k * WIDTH) * in;

			v[k] = apply(op, load_floats(x + at, from),
				     has_vectors ? load_floats(y + at, from) : b);
		}
		store_floats(out + done * size, v[0], v[1], to);
	}
	for (size_t count; done < n; done += count) {
		count = lt_min(n - done, WIDTH);
		store_first(out + done * size,
			    apply(op, load_first(x + done * in, count, from),
				  has_vectors ? load_first(y + done * in, count, from) : b),
			    count, to);
	}
}

LT_ELEMENT void map(const struct lt_fused *given, enum lt_op op, bool number, enum lt_dtype to,
		    enum lt_dtype from)
{
	const struct lt_fused f = *given; /* that no store can change */

	for (size_t r = 0; r < f.rows; r++)
		map_row(f.out + r * f.out_pitch, f.x + r * f.x_pitch,
			op ? f.y + r * f.y_pitch : NULL, f.n, op, number, to, from);
}

LT_ELEMENT void cast_to(const struct lt_fused *f, enum lt_dtype from, enum lt_dtype to)
{
	map(f, LT_OP_COPY, false, to, from);
}

LT_ELEMENT void cast_from(const struct lt_fused *f, enum lt_dtype from)
{
	FOR_DTYPE(f->to, cast_to, f, from);
}

LT_ELEMENT void compute(const struct lt_fused *f, bool number, enum lt_dtype dtype)
{
#define COMPUTE(name, sign)  \
	if (f->op == (name)) \
		map(f, name, number, dtype, dtype);
#define COMPARE(name, sign)  \
	if (f->op == (name)) \
		map(f, name, number, LT_BOOL, dtype);
	ARITHMETIC(COMPUTE)
	COMPARISONS(COMPARE)
}

void KERNEL(fused)(const struct lt_fused *f)
{
	if (f->from == LT_U8)
		cast_from(f, LT_U8);
	else if (!f->op)
		FOR_DTYPE(f->from, cast_from, f);
	else if (f->y_is_number)
		FOR_DTYPE(f->from, compute, f, true);
	else
		FOR_DTYPE(f->from, compute, f, false);
}
