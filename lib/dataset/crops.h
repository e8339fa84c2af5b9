/* SPDX-License-Identifier: MIT */
/*
 * Crops: boxes of one shape out of volumes of any size. In a column of crops each shard is a volume
 * and counts as one row, and @like has the shape of a crop. So a field with a row for each volume,
 * such as a label, is paired with it as with any other.
 */
#ifndef LT_DATASET_CROPS_H
#define LT_DATASET_CROPS_H

#include "dataset/read.h"

struct lt_builder;
struct lt_dataset;
struct lt_field_scratch;
struct lt_field_state;

/* A field's. The dimensions in which a crop is placed are its axes. */
struct lt_crop {
	struct lt_tensor *like; /* a view of a volume, [1, the crop's shape] */
	uint64_t per_volume; /* or 0 for as many as would tile it */
	uint32_t count;
	struct lt_crop_axis {
		uint32_t dim;
		uint64_t size;
		uint64_t stride; /* 0 in all, if origins are drawn at random */
	} axes[];
};

/* A dataset's, which all its fields share. */
struct lt_crops {
	const struct lt_field_state *model; /* the first field that has a crop */
	uint64_t samples;
	uint64_t firsts[]; /* each volume's first sample */
};

static inline bool lt_is_cropped(const struct lt_field *field)
{
	return field->crop || field->crop_rank || field->crop_stride || field->crops;
}

/* In crops.c. */

/* Sets up a field's crop and its values. They are destroyed even on failure. */
int lt_crop_init(struct lt_field_state *f, const struct lt_field *field,
		 struct lt_column_setup *setup, struct lt_error *err);
void lt_crop_free(struct lt_crop *crop);

/* In crop-origins.c. */

/* If a field has a crop: checks that the others suit it, and counts the samples. */
int lt_crops_init(struct lt_dataset *set, struct lt_error *err);
/* A step of a builder: gives the batch its origins, if its dataset has crops. */
int lt_crops_place(struct lt_builder *b);
/* For @count crops of a volume and @axes numbers each. */
int lt_origins_new(struct lt_tensor **out, size_t count, uint32_t axes, struct lt_error *err);

/* In crop-reads.c. */

/* Chooses how much of a crop one read of the volume brings. */
int lt_crop_plan_reads(struct lt_shard *volume, struct lt_error *err);
/* Adds the reads for any field of a batch that has origins. */
void lt_crops_add(struct lt_builder *b, const struct lt_field_scratch *s, char *to);

#endif
