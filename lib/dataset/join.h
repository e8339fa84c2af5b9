/* SPDX-License-Identifier: MIT */
/* Joining batches on the host into one, sample by sample. Only their layout matters. */
#ifndef LT_DATASET_JOIN_H
#define LT_DATASET_JOIN_H

#include "dataset/builder.h"

struct lt_join_part {
	const struct lt_dataset *set;
	const struct lt_batch *batch;
	const struct lt_field_scratch *scratch; /* of the builder that has made it */

	/* Of the field that is being joined. */
	const struct lt_field_state *field;
	const struct lt_batch_field *from;
	const struct lt_marks *marks;
	uint64_t row; /* where its next sample starts */
};

/* A part's samples are taken in their order. */
struct lt_place {
	uint32_t part, sample;
};

struct lt_join {
	struct lt_join_part *parts;
	size_t count;
	struct lt_place *places; /* one for each sample of the result */
};

/* The number of a field, or set->count if there is none. */
size_t lt_join_find_field(const struct lt_dataset *set, const char *name);

/* Fails unless the batches of @set, such as @batch, can be joined with those of @model_set. */
int lt_join_check(const struct lt_batch *batch, const struct lt_dataset *set,
		  const struct lt_batch *model, const struct lt_dataset *model_set,
		  struct lt_error *err);

/* Describes the tensors of a field of @samples samples, and then fills them in. */
int lt_join_describe(struct lt_field_scratch *s, struct lt_join *join, size_t samples,
		     struct lt_error *err);
int lt_join_copy(struct lt_field_scratch *s, struct lt_join *join, size_t samples,
		 struct lt_error *err);

#endif
