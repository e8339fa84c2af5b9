// SPDX-License-Identifier: MIT
/*
 * From crops to reads. A crop has thousands of short lines, and a read for each would cost more
 * than its bytes. So one read brings all the lines of a plane, unless whole pages lie between them.
 * The shard's walk is then over that plane.
 */
#include <stdlib.h>

#include "base/error.h"
#include "dataset/builder.h"

#define GAP_MAX (4 * KiB)
/* A gap this short costs less to copy than to skip. */
#define GAP_COPIED 128

/* Over a crop: operand 0 is the batch, and operand 1 the volume. */
static void walk_crop(struct lt_iter *it, const struct lt_shard *s)
{
	const struct lt_tensor *t = s->copy ? s->copy : s->tensor, *like = s->column->like;

	memset(it->operands, 0, sizeof(it->operands));
	it->rank = 0;
	for (uint32_t d = t->rank; d--;)
		if (like->shape[d + 1] > 1)
			it->dims[it->rank++] = (struct lt_dim){ (uint64_t)like->shape[d + 1],
								{ 0, (uint64_t)t->strides[d] } };
	if (!it->rank)
		it->dims[it->rank++] = (struct lt_dim){ 1, { 0, 1 } };
	lt_iter_pack(it, 0, 0, it->rank);
	lt_iter_merge(it, 0, it->rank);
}

/* How many of the walk's dimensions one read brings. Sets how many elements that spans. */
static uint32_t dims_in_read(uint64_t *span, const struct lt_iter *it, const struct lt_shard *s)
{
	uint32_t n = 0;

	for (*span = 1; n < lt_min(it->rank, 2); n++) {
		uint64_t stride = it->dims[n].stride[1];

		/* A walk cannot swap bytes. */
		if (s->swapped ? n || stride != 1 : stride > *span + GAP_MAX / s->tensor->itemsize)
			break;
		*span += (it->dims[n].size - 1) * stride;
	}
	return n;
}

int lt_crop_plan_reads(struct lt_shard *s, struct lt_error *err)
{
	uint64_t width = s->tensor->itemsize;
	struct lt_iter it;

	walk_crop(&it, s);
	it.rank = dims_in_read(&s->span, &it, s);
	s->span *= width;
	if (!it.rank || lt_iter_is_run(&it, 1))
		return 0;
	s->by_lines = it.dims->stride[1] == 1 &&
		      it.dims[1].stride[1] > it.dims->size + GAP_COPIED / width;
	s->walk = malloc(sizeof(it));
	if (!s->walk)
		return lt_fail_nomem(err);
	lt_iter_copy(s->walk, &it);
	return 0;
}

static void add_crop(struct lt_reads *reads, const struct lt_field_scratch *field,
		     const int64_t *origin, char *to)
{
	const struct lt_crop *crop = field->field->crop;
	const struct lt_conversion *c = field->conversion;
	struct lt_shard *s = &field->field->values.shards[*origin++];
	const struct lt_tensor *t = s->copy ? s->copy : s->tensor;
	uint64_t first = 0, unused, width = lt_dtype_bytes(c->to, 1);
	struct lt_cursor place;
	struct lt_iter it;
	uint32_t inner;

	for (uint32_t i = 0; i < crop->count; i++)
		first += (uint64_t)origin[i] * (uint64_t)t->strides[crop->axes[i].dim];
	walk_crop(&it, s);
	inner = dims_in_read(&unused, &it, s);
	lt_cursor_start(&place, &it);
	do {
		struct lt_read read = { .shard = s,
					.conversion = c,
					.offset = s->offset + (first + place.at[1]) * t->itemsize,
					.to = to + place.at[0] * width,
					.phase = c->scale && !c->uniform ? place.at[0] : 0 };

		lt_reads_append(reads, &read, s->span);
	} while (lt_cursor_step(&place, &it, inner, it.rank));
}

void lt_crops_add(struct lt_builder *b, const struct lt_field_scratch *s, char *to)
{
	for (size_t k = 0; k < b->batch->size; k++, to += s->conversion->row_bytes) {
		const int64_t *origin = lt_batch_origin(b->batch, k);

		if (s->field->crop)
			add_crop(&b->gather.reads, s, origin, to);
		else
			lt_reads_add(&b->gather.reads, &s->field->values, s->conversion,
				     (uint64_t)*origin, 1, to);
	}
}
