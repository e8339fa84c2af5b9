/* SPDX-License-Identifier: MIT */
/* Datasets that are made of datasets: mixtures, subsets and splits. */
#ifndef LAZYTENSOR_MIX_H
#define LAZYTENSOR_MIX_H

#include <lazytensor/loader.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_mix_opts {
	size_t size;
	/* Each source's share of the samples, on any scale. Default: its number of samples. */
	const double *weights;
	uint64_t samples; /* in an epoch; default: the sum of the sources' */
	lt_progress_fn *progress; /* can stop the call; runs on the calling thread */
	void *progress_arg;
};

/**
 * Make a dataset whose loaders draw from @p sources in proportion to their weights. Each source
 * goes through epochs of its own. A little of each shard is read, to recognise it in a saved state.
 * The caller owns the mixture, which holds references to the sources. Safe from any thread.
 * @return 0, -EINVAL for bad weights or for sources whose batches cannot be joined, -ENOMEM, or an
 * error from reading.
 */
int lt_dataset_mix(struct lt_dataset **out, struct lt_dataset *const *sources, size_t count,
		   const struct lt_mix_opts *opts, struct lt_error *err);

/**
 * Make a dataset of the samples that @p indices name, or that a BOOL mask picks. They are copied.
 * The caller owns the subset, which holds a reference to @p dataset. Safe from any thread.
 * @return 0, -EINVAL, -ERANGE for an index that is no sample, -ENOMEM, or an error from reading.
 */
int lt_dataset_subset(struct lt_dataset **out, struct lt_dataset *dataset,
		      struct lt_tensor *indices, struct lt_error *err);

struct lt_split_opts {
	size_t size;
	uint64_t seed;
	enum lt_order order; /* LT_ORDER_SEQUENTIAL for runs of samples, or LT_ORDER_SHUFFLE */
	uint32_t reserved; /* 0 */
};

/**
 * Cut a dataset into @p count subsets, which keep the crops of a volume together. @p sizes are
 * fractions that add up to 1, or numbers of samples that add up to the dataset's. The caller owns
 * each of @p out, which holds a reference to @p dataset. Safe from any thread.
 * @return 0, -EINVAL or -ENOMEM.
 */
int lt_dataset_split(struct lt_dataset **out, struct lt_dataset *dataset, const double *sizes,
		     size_t count, const struct lt_split_opts *opts, struct lt_error *err);

/**
 * Replace each of a subset's @p indices by that sample's number in the whole dataset. Those of any
 * other dataset stay as they are. Safe from any thread.
 * @return 0, or -ERANGE for an index that is no sample, and then none has changed.
 */
int lt_dataset_resolve(const struct lt_dataset *dataset, int64_t *indices, size_t count,
		       struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
