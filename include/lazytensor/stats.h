/* SPDX-License-Identifier: MIT */
/* Summary statistics in one pass, over tensors that are lazy, on the host or on a GPU. */
#ifndef LAZYTENSOR_STATS_H
#define LAZYTENSOR_STATS_H

#include <lazytensor/context.h>
#include <lazytensor/load.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LT_STATS_BINS 128

struct lt_stats {
	size_t size;
	uint64_t count; /* nan + inf + zeros + negative + positive */
	uint64_t nan, inf;
	/* The rest are over finite values. With none, min, max, mean and std are NaN. */
	uint64_t zeros, negative, positive;
	double min, max, mean;
	double std; /* of the population */
	/* Bin i counts values from bin_start + i * bin_width, a power of two, up to the next. */
	double bin_start, bin_width;
	uint64_t bins[LT_STATS_BINS];
};

enum {
	LT_STATS_KEEP_CACHED = 1 << 0, /* as LT_LOAD_KEEP_CACHED */
	LT_STATS_NO_VERIFY = 1 << 1, /* as LT_LOAD_NO_VERIFY */
	LT_STATS_HISTOGRAM = 1 << 2, /* fill in the bins, which are otherwise 0 */
};

struct lt_stats_opts {
	size_t size;
	struct lt_context *context; /* default for lazy tensors: that of the first */
	void *stream; /* the CUstream that GPU tensors are read on, and that the call waits for */
	uint64_t flags; /* LT_STATS_* */
	lt_progress_fn *progress; /* in the tensors' bytes; runs on the calling thread */
	void *progress_arg;
};

/**
 * Summarise a tensor's values in @p out, whose size the caller has set. A lazy tensor is read in
 * bounded memory.
 * @return 0, -ENOTSUP for a dtype that cannot be cast to F32, or an error as for a scan.
 */
int lt_tensor_stats(struct lt_stats *out, struct lt_tensor *tensor,
		    const struct lt_stats_opts *opts, struct lt_error *err);

/** Receives either @p stats or the @p failure of tensor @p index. Return anything but 0 to stop. */
typedef int lt_stats_fn(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
			void *arg);

/**
 * Summarise many tensors, reading ahead. Calls @p fn for each in order, on this thread.
 * @return 0, what @p fn returned, or an error that concerns no one tensor.
 */
int lt_tensors_stats(struct lt_tensor *const *tensors, size_t count, lt_stats_fn *fn, void *arg,
		     const struct lt_stats_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
