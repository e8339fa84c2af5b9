/* SPDX-License-Identifier: MIT */
/* The one argument of every GPU kernel. */
#ifndef LT_COMPUTE_GPU_LAUNCH_H
#define LT_COMPUTE_GPU_LAUNCH_H

#include "compute/element/fold.h"
#include "compute/element/series.h"
#include "compute/iter.h"

#define LT_KERNELS(X) \
	X(units) X(map) X(packs) X(quants) X(quant_packs) X(series) X(fold) X(sum) X(tally) X(bins)

enum lt_kernel {
#define X(name) LT_KERNEL_##name,
	LT_KERNELS(X)
#undef X
};

/* What one thread takes: units in a copy, and elements in a pack. */
#define LT_UNITS_EACH 4
#define LT_PACK 8

struct lt_launch {
	uint64_t threads;
	uint64_t count; /* of the elements; for a fold, of one output's */
	uint64_t group;
	uint32_t block_shift,
		block_bytes; /* of a quantised operand 1; its elements are 1 << shift */
	enum lt_op op;
	enum lt_dtype work;
	bool affine; /* a map of LT_OP_ADD adds operand 3 to the product of operands 1 and 2 */
	bool across; /* a fold's neighbouring threads share an output */
	struct lt_fold fold;
	struct lt_series series;
	double scale, first_cell;
	struct lt_iter it;
};

#endif
