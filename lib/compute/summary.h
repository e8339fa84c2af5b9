/* SPDX-License-Identifier: MIT */
/* Summaries: statistics of any part of a tensor, which merge into those of the whole. */
#ifndef LT_COMPUTE_SUMMARY_H
#define LT_COMPUTE_SUMMARY_H

#include <lazytensor/stats.h>

#include "compute/call.h"

/* All zeros is empty. The grid of bins follows from the least and greatest values alone. */
struct lt_summary {
	struct lt_moments moments;
	int exponent; /* of the bins' width */
	int64_t first; /* the first bin's start, in widths */
	uint64_t bins[LT_STATS_BINS];
};

/* Adds the values of operand 1, on this thread. */
void lt_summary_add(struct lt_summary *summary, const struct lt_kernels *kernels,
		    const struct lt_iter *it, bool histogram);
void lt_summary_merge(struct lt_summary *into, const struct lt_summary *part);
/* Of a resident tensor, wherever it is. */
int lt_summary_of(struct lt_summary *out, struct lt_call *call, const struct lt_tensor *t,
		  bool histogram);
void lt_summary_report(struct lt_stats *out, const struct lt_summary *summary, bool histogram);

#endif
