/* SPDX-License-Identifier: MIT */
/*
 * A division says which rank reads what. The results of a collective load, less the tied and the
 * empty ones, are thought of as segments of one line of bytes, and each rank reads a range of it.
 */
#ifndef LT_COMM_DIVISION_H
#define LT_COMM_DIVISION_H

#include <lazytensor/load.h>

#include "load/item.h"

struct lt_segment {
	const struct lt_work_item *item; /* which has a contiguous dest */
	uint64_t start, end; /* on the line */
	/* It can be cut every @step elements, or rows if its source is strided; 0 for nowhere. */
	uint64_t step;
	uint64_t unit, source_unit; /* the bytes between two such places */
};

struct lt_division {
	struct lt_segment *segments;
	size_t count;
	uint64_t *starts; /* of each rank's range, and then the end of the line */
	uint64_t longest;
	uint64_t digest; /* the same where the items and their division are */
};

/* Destroy it even if this fails. */
int lt_division_init(struct lt_division *d, const struct lt_work_item *items, size_t count,
		     int world, bool verify, struct lt_error *err);
void lt_division_destroy(struct lt_division *d);

/* The segment that has byte @at of the line. */
const struct lt_segment *lt_division_find(const struct lt_division *d, uint64_t at);

/* An item that loads [@start, @end) of the line. Drop its tensors even if this fails. */
int lt_segment_cut(struct lt_load_item *out, const struct lt_segment *segment, uint64_t start,
		   uint64_t end, struct lt_error *err);

#endif
