/* SPDX-License-Identifier: MIT */
/* Stored ZIP members under a dataset. Each has one CRC-32, which no single row can be held to. */
#ifndef LT_DATASET_CRCS_H
#define LT_DATASET_CRCS_H

#include "tensor/tensor.h"

struct lt_dataset;

/* Reading 1 / this of something at random costs about as much as reading it all in sequence. */
#define LT_SHARE_WORTH_CHECKING 16

/* Safe from any thread. */
struct lt_crcs {
	struct lt_tensor **tensors; /* the bytes of each, under the name of a shard */
	atomic_bool *passed;
	size_t count;
	bool keep_cached;
	_Atomic uint64_t looked_up; /* samples, by loaders of a single step */
	_Atomic(struct lt_error *) damage; /* the first that was found */
};

/* Those that are worth checking. The struct starts zeroed, and is destroyed even on failure. */
int lt_crcs_find(struct lt_dataset *set, struct lt_error *err);
void lt_crcs_destroy(struct lt_crcs *crcs);

bool lt_crcs_passed(const struct lt_crcs *crcs);
/* Reads those that have not passed yet, which takes long, or until *@cancelled. */
int lt_crcs_check(struct lt_dataset *set, const atomic_bool *cancelled, struct lt_error *err);

#endif
