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

/* False if the op has no shorter form. */
static bool map_near(lt_f32 *out, const lt_f32 *x, size_t n, enum lt_op op)
{
#define NEAR(name, limit, expression)                                         \
	case name:                                                            \
		for (size_t count; n; n -= count, x += count, out += count) { \
			count = lt_min(n, STEP);                              \
			prefetch_ahead(x, STEP * sizeof(float));              \
			if (!are_below(x, count, limit)) {                    \
				lt_map_f32(name, out, x, x, x, count);        \
				continue;                                     \
			}                                                     \
			LT_EACH(i, count) {                                   \
				float a = x[i];                               \
				out[i] = (expression);                        \
			}                                                     \
		}                                                             \
		return true;
	switch (op) {
		LT_NEAR_OPS(NEAR)
	default:
		return false;
	}
}

void KERNEL(map)(void *out, const void *const in[3], size_t n, enum lt_op op, enum lt_dtype work)
{
	if (work == LT_F32 && map_near(out, in[0], n, op))
		return;
	switch (work) {
		LT_REAL_WORK(CASE, 0)
		LT_INTEGER_WORK(CASE, 0)
	default:
		break;
	}
}
