// SPDX-License-Identifier: MIT
/* The kernel that applies an op to runs of elements, with a loop for each op and working type. */
#include "compute/simd/isa.h"

/* NOLINTBEGIN(bugprone-branch-clone, misc-redundant-expression): one row can be like another */
LT_REAL_WORK(LT_DEFINE_MAP, LT_REAL_OPS)
LT_INTEGER_WORK(LT_DEFINE_MAP, LT_INTEGER_OPS)
/* NOLINTEND(bugprone-branch-clone, misc-redundant-expression) */

#define CASE(work, field, ...)                                   \
	case work:                                               \
		lt_map_##field(op, out, in[0], in[1], in[2], n); \
		break;

void KERNEL(map)(void *out, const void *const in[3], size_t n, enum lt_op op, enum lt_dtype work)
{
	switch (work) {
		LT_REAL_WORK(CASE, 0)
		LT_INTEGER_WORK(CASE, 0)
	default:
		break;
	}
}
