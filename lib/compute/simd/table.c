// SPDX-License-Identifier: MIT
/* One instruction set's row of kernels. */
#include "compute/simd/isa.h"

const struct lt_kernels KERNEL(kernels) = {
	.widen = KERNEL(widen),
	.narrow = KERNEL(narrow),
	.dequantise = KERNEL(dequantise),
	.promote = KERNEL(promote),
	.normalise = KERNEL(normalise),
	.map = KERNEL(map),
	.fold = KERNEL(fold),
	.join = KERNEL(join),
	.usual = KERNEL(usual),
	.cast_finite = KERNEL(cast_finite),
	.all_fit = KERNEL(all_fit),
	.sum = KERNEL(sum),
	.sum_lines = KERNEL(sum_lines),
	.tally = KERNEL(tally),
	.bin = KERNEL(bin),
	.move = KERNEL(move),
	.transpose = KERNEL(transpose),
	.gather = KERNEL(gather),
	.stream = KERNEL(stream),
	.drain = KERNEL(drain),
};
