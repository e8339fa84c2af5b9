/* SPDX-License-Identifier: MIT */
/* The kernels behind a tensor's statistics: one pass for the moments, and one for the bins. */
#ifndef LT_COMPUTE_GPU_KERNELS_STATS_H
#define LT_COMPUTE_GPU_KERNELS_STATS_H

#include <lazytensor/stats.h>

#include "compute/element/moments.h"
#include "compute/gpu/kernels/place.h"

#ifdef __CUDACC__
#define LT_COUNT_ONE(counter) atomicAdd((unsigned long long *)(counter), 1ULL)
#else
#define LT_COUNT_ONE(counter) (++*(counter))
#endif

/* Operand 0 is a struct lt_moments for each thread. */
LT_ELEMENT void lt_kernel_moments(const struct lt_launch *l, uint64_t thread)
{
	struct lt_moments moments = { 0 };

	for (uint64_t i = thread; i < l->count; i += l->threads)
		lt_moments_add(&moments,
			       lt_read(&l->it.operands[1], lt_locate(&l->it, i).at[1], LT_F64).f64);
	((struct lt_moments *)l->it.operands->data)[thread] = moments;
}

/* Operand 0 is l->group histograms, so that few threads contend for a bin. */
LT_ELEMENT void lt_kernel_bins(const struct lt_launch *l, uint64_t thread)
{
	uint64_t *bins = (uint64_t *)l->it.operands->data + thread % l->group * LT_STATS_BINS;

	for (uint64_t i = thread; i < l->count; i += l->threads) {
		double x = lt_read(&l->it.operands[1], lt_locate(&l->it, i).at[1], LT_F64).f64;

		if (fabs(x) < INFINITY)
			LT_COUNT_ONE(&bins[(int)(lt_cell(x, l->scale) - l->first_cell)]);
	}
}

#endif
