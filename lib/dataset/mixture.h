/* SPDX-License-Identifier: MIT */
/*
 * A mixture is a dataset whose samples are those of other datasets, its sources. Its own fields
 * have only their names. It knows nothing of how a source is read: see parts.h.
 */
#ifndef LT_DATASET_MIXTURE_H
#define LT_DATASET_MIXTURE_H

#include <lazytensor/mix.h>

#include "dataset/batch.h"
#include "dataset/interleave.h"
#include "dataset/subset.h"

struct lt_mixture {
	uint64_t samples; /* in an epoch */
	struct lt_interleave *tree; /* which has the weights */
	uint32_t crop_axes; /* if all the sources have crops with as many; or 0 */
	size_t count;
	struct lt_mixed_source {
		struct lt_dataset *set; /* which can be a subset */
		uint64_t fingerprint;
		bool crowded; /* the other sources leave no room for it in the page cache */
	} sources[];
};

void lt_mixture_free(struct lt_mixture *mixture);

/* Puts "source N", and a shard that the user will know it by, before an error. Returns @code. */
int lt_fail_in_source(struct lt_error *err, int code, const struct lt_mixture *mixture, size_t i);

/*
 * In fingerprint.c: reads some samples of each source, to set its fingerprint and to check that
 * its batches can be joined with those of the others.
 */
int lt_mixture_examine(struct lt_mixture *mixture, const struct lt_mix_opts *opts,
		       struct lt_error *err);

#endif
