/* SPDX-License-Identifier: MIT */
/*
 * A weight that is stored as codes and scales, as a source of its real values. They are F32, in the
 * order of the codes, and each is (code - zero point) * scale.
 */
#ifndef LT_COMPUTE_SCALED_SOURCE_H
#define LT_COMPUTE_SCALED_SOURCE_H

#include "compute/scaled/matrix.h"

enum lt_scaled_part {
	LT_PART_CODES,
	LT_PART_SCALES, /* one for each block of codes; the last blocks can be cut short */
	/* The rest are optional. */
	LT_PART_ZEROS, /* as many as there are scales */
	LT_PART_GLOBAL, /* one number for each matrix, which applies to all its scales */
	LT_PART_GROUPS, /* one row, which says which scales each row or column of codes has */
	LT_SCALED_PARTS,
};

struct lt_scaled {
	struct lt_stored_matrix parts[LT_SCALED_PARTS];
	uint64_t matrices; /* in the stack */
	uint64_t block_rows, block_columns;
	float zero_offset; /* is added to each zero point, or stands for them */
	bool global_divides; /* if not, it multiplies */
	bool groups_rows; /* if not, the groups are of columns */

	/* For lt_tensor_scaling(). */
	char scheme[64];
	struct lt_str stored_name;
	uint64_t stored_bytes;
};

/*
 * The parts must lie within their sources, which must have random access, and their sizes must
 * agree. The source copies @scaled, and takes its own references.
 */
int lt_scaled_source_new(struct lt_source **out, const struct lt_scaled *scaled,
			 struct lt_error *err);

#endif
