/* SPDX-License-Identifier: MIT */
/* A subset is a dataset with no fields of its own, which renumbers the samples of another. */
#ifndef LT_DATASET_SUBSET_H
#define LT_DATASET_SUBSET_H

#include "dataset/dataset.h"
#include "dataset/shuffle.h"

/* Its sample i is indices[i], or else shuffle(first + i), of @parent, which can be a subset too. */
struct lt_subset {
	struct lt_dataset *parent;
	struct lt_tensor *indices; /* I64, on the host; or NULL */
	uint64_t first, samples;
	struct lt_shuffle shuffle; /* none if its count is 0 */

	/* Of this and the subsets above it together. */
	bool scattered; /* neighbours here need not be neighbours in the files */
	uint64_t offset; /* if they are: the number of its first sample there */
	uint32_t crc; /* for a saved state */
};

/* As lt_dataset_subset(), for indices that work on @stream may still be writing. */
int lt_subset_new(struct lt_dataset **out, struct lt_dataset *parent, struct lt_tensor *indices,
		  void *stream, struct lt_error *err);
void lt_subset_free(struct lt_subset *subset);

/*
 * In split-volumes.c, for a @parent of crops: the @indices of each subset, which are the caller's
 * to drop whatever happens. It overwrites @ends. @key is that of a shuffle, or NULL.
 */
int lt_split_volumes(struct lt_tensor **indices, struct lt_dataset *parent, uint64_t *ends,
		     size_t count, const uint64_t *key, struct lt_error *err);

/* The dataset that has the fields: @set, unless that is a subset. */
static inline struct lt_dataset *lt_dataset_whole(struct lt_dataset *set)
{
	while (set->subset)
		set = set->subset->parent;
	return set;
}

/* Replaces each number of a sample by its number in the whole dataset. @subset can be NULL. */
void lt_subset_resolve(const struct lt_subset *subset, uint64_t *each, size_t count);

#endif
