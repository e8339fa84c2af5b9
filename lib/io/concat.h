/* SPDX-License-Identifier: MIT */
/*
 * A concatenated source is ranges of its inputs, laid end to end. It takes 24 bytes for each range,
 * so there can be millions, and a reader that wants speed can go to the inputs itself.
 */
#ifndef LT_IO_CONCAT_H
#define LT_IO_CONCAT_H

#include "io/source.h"

struct lt_segment {
	uint64_t end; /* in the whole */
	uint64_t offset; /* of its start, in its input */
	size_t input;
};

/* Start it zeroed, and always destroy it. The first input gives the source its name. */
struct lt_concat_plan {
	struct lt_source **inputs;
	size_t input_count;
	struct lt_segment *segments; /* none is empty */
	size_t count;
	uint64_t size;
};

struct lt_concat {
	struct lt_source source;
	struct lt_concat_plan plan;
};

/* Takes its own reference. */
int lt_concat_add_input(struct lt_concat_plan *plan, struct lt_source *input, struct lt_error *err);
/* The range must lie within that input. */
int lt_concat_add(struct lt_concat_plan *plan, size_t input, uint64_t offset, uint64_t length,
		  struct lt_error *err);
void lt_concat_plan_destroy(struct lt_concat_plan *plan);

/* On success it has taken all that @plan had, which must be at least one input. */
int lt_concat_new(struct lt_source **out, struct lt_concat_plan *plan, struct lt_error *err);

/* NULL if @source is NULL or of another kind. */
const struct lt_concat_plan *lt_source_concat(const struct lt_source *source);

static inline uint64_t lt_segment_start(const struct lt_concat_plan *plan,
					const struct lt_segment *segment)
{
	return segment == plan->segments ? 0 : segment[-1].end;
}

/* The segment that has the byte at *@offset, which becomes an offset in the segment's input. */
static inline const struct lt_segment *lt_concat_find(const struct lt_concat_plan *plan,
						      uint64_t *offset)
{
	const struct lt_segment *found = plan->segments;

	for (size_t half, count = plan->count; (half = count / 2); count -= half)
		found += found[half - 1].end <= *offset ? half : 0;
	*offset = found->offset + (*offset - lt_segment_start(plan, found));
	return found;
}

#endif
