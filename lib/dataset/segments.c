// SPDX-License-Identifier: MIT
/*
 * A shard whose source is concatenated, as a column of Arrow is. Its rows are read straight from
 * the inputs, each of which gets a shard of its own that is in no column's list. So a file is
 * mapped and checked once, however many record batches it has.
 */
#include "base/error.h"
#include "dataset/column.h"

/* Sums what the shard has in each input. False if one of its rows lies in two segments. */
static bool measure(uint64_t *bytes, const struct lt_shard *s, const struct lt_concat_plan *plan)
{
	uint64_t unused = s->offset;

	for (const struct lt_segment *seg = lt_concat_find(plan, &unused);; seg++) {
		uint64_t cut = (seg->end - s->offset) % s->pitch;

		bytes[seg->input] +=
			lt_min(seg->end, s->end) - lt_max(lt_segment_start(plan, seg), s->offset);
		if (seg->end >= s->end)
			return true;
		if (cut && cut < s->span)
			return false;
	}
}

/* Its tensor has the name and the rows of the whole, but spans all of the input. */
static int init_input(struct lt_column *c, struct lt_shard *part, const struct lt_tensor *whole,
		      struct lt_source *input, uint64_t bytes, struct lt_column_setup *setup,
		      struct lt_error *err)
{
	uint64_t file_bytes = c->file_bytes, remote_bytes = c->remote_bytes;
	struct lt_layout layout = lt_tensor_layout(whole);
	int ret = lt_tensor_describe(&part->tensor, &layout, lt_tensor_naming(whole), err);

	if (ret)
		return ret;
	part->tensor->span = input->size;
	part->tensor->storage = lt_storage_lazy(input);
	ret = part->tensor->storage ? lt_shard_init(c, part, setup, err) : lt_fail_nomem(err);
	/* The rest of the file is other columns'. The whole has been counted if it is remote. */
	c->file_bytes = file_bytes + (part->file ? lt_min(bytes, INT64_MAX - file_bytes) : 0);
	c->remote_bytes = remote_bytes || !part->remote ? remote_bytes : bytes;
	return ret;
}

int lt_segments_init(struct lt_column *c, struct lt_shard *s, struct lt_column_setup *setup,
		     struct lt_error *err)
{
	const struct lt_concat_plan *plan = s->memory ? NULL : lt_source_concat(s->source);
	uint64_t *bytes;
	int ret = 0;

	if (!plan || !s->pitch)
		return 0;
	bytes = calloc(plan->input_count, sizeof(*bytes));
	if (!bytes)
		return lt_fail_nomem(err);
	if (measure(bytes, s, plan)) {
		s->inputs = calloc(plan->input_count, sizeof(*s->inputs));
		s->segments = s->inputs ? plan : NULL;
		ret = s->inputs ? 0 : lt_fail_nomem(err);
	}
	for (size_t i = 0; !ret && s->segments && i < plan->input_count; i++)
		if (bytes[i])
			ret = init_input(c, &s->inputs[i], s->tensor, plan->inputs[i], bytes[i],
					 setup, err);
	free(bytes);
	return ret;
}
