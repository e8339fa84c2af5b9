/* SPDX-License-Identifier: MIT */
/* What the checks of two columns' file names share. Each of their shards has a path. */
#ifndef LT_DATASET_PAIRING_H
#define LT_DATASET_PAIRING_H

#include "dataset/column.h"

/* How much all of a column's paths have in common, at their start and at their end. */
struct lt_common_part {
	size_t start, end;
};

/* Of what @part gives for each. */
struct lt_common_part lt_common_part_of(const struct lt_column *c,
					struct lt_str (*part)(const char *path));

/* For two with equally many files. Fails with -EINVAL if each seems to lack one of the other's. */
int lt_pairing_check_gaps(const struct lt_column *a, const struct lt_column *b,
			  struct lt_error *err);

#endif
