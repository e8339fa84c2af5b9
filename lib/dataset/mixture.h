/* SPDX-License-Identifier: MIT */
/*
 * A mixture is a dataset whose samples are those of other datasets, its sources. Its own fields
 * have only their names. parts.h and mixed-rows.c say how its sources are read.
 */
#ifndef LT_DATASET_MIXTURE_H
#define LT_DATASET_MIXTURE_H

#include <lazytensor/mix.h>

#include "dataset/batch.h"
#include "dataset/interleave.h"
#include "dataset/subset.h"

/* The second says something only if the first is the same. */
struct lt_shard_hashes {
	uint32_t cuts, probes;
};

struct lt_mixture {
	uint64_t samples; /* in an epoch */
	struct lt_interleave *interleave; /* which has the weights */
	/* For mixed-rows.c: each source's fields, in the mixture's order; or NULL. */
	const struct lt_field_state **row_fields;
	uint32_t crop_axes; /* if all the sources have crops with as many; or 0 */
	size_t count;
	struct lt_mixed_source {
		struct lt_dataset *set; /* which can be a subset */
		uint64_t fingerprint;
		struct lt_shard_hashes shards;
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
/* In shard-hashes.c, for a dataset that has fields. */
int lt_shards_hash(struct lt_shard_hashes *out, const struct lt_dataset *set, struct lt_error *err);
/* In mixed-rows.c: sets the mixture's row_fields, if its sources allow. */
int lt_mixed_rows_init(struct lt_dataset *set, struct lt_error *err);

#endif
