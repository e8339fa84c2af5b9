// SPDX-License-Identifier: MIT
/* The kernel that applies an op to runs of elements, with a loop for each op and working type. */
#include "compute/simd/floats.h"

/* NOLINTBEGIN(bugprone-branch-clone, misc-redundant-expression): one row can be like another */
LT_REAL_WORK(LT_DEFINE_MAP, LT_REAL_OPS)
LT_INTEGER_WORK(LT_DEFINE_MAP, LT_INTEGER_OPS)
/* NOLINTEND(bugprone-branch-clone, misc-redundant-expression) */

#define CASE(work, field, ...)                                   \
	case work:                                               \
		lt_map_##field(op, out, in[0], in[1], in[2], n); \
		break;

/* Few enough that the next ones arrive from memory while these are worked on. */
#define STEP 256

static bool are_below(const lt_f32 *x, size_t n, float limit)
{
	ints most =
		(ints)load_first((const char *)(x + n - n % WIDTH), n % WIDTH, LT_F32) & INT32_MAX;

	for (size_t i = 0; i + WIDTH <= n; i += WIDTH)
		most = greater(most, (ints)load_floats((const char *)(x + i), LT_F32) & INT32_MAX);
	return (uint32_t)greatest(most) < lt_float_bits(limit);
}

/* False if the op has no shorter form for these values. */
static bool map_near(lt_f32 *out, const lt_f32 *x, size_t n, enum lt_op op)
{
#define NEAR(name, limit, expression)                 \
	if (op == (name) && are_below(x, n, limit)) { \
		LT_EACH(i, n) {                       \
			float a = x[i];               \
			out[i] = (expression);        \
		}                                     \
		return true;                          \
	}
	LT_NEAR_OPS(NEAR)
	return false;
}

static void map_f32(lt_f32 *out, const lt_f32 *x, const lt_f32 *y, const lt_f32 *z, size_t n,
		    enum lt_op op)
{
	for (size_t count, at = 0; at < n; at += count) {
		count = lt_min(n - at, STEP);
		prefetch_ahead(x + at, STEP * sizeof(float));
		if (!map_near(out + at, x + at, count, op))
			lt_map_f32(op, out + at, x + at, y + at, z + at, count);
	}
}

void KERNEL(map)(void *out, const void *const in[3], size_t n, enum lt_op op, enum lt_dtype work)
{
	switch (work) {
	case LT_F32:
		map_f32(out, in[0], in[1], in[2], n, op);
		break;
		CASE(LT_F64, f64, 0)
		LT_INTEGER_WORK(CASE, 0)
	default:
		break;
	}
}
