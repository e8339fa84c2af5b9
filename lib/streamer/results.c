// SPDX-License-Identifier: MIT
/* What a group's tensors arrive as: each one result, or several as the boxes of a larger one. */
#include "streamer/results.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "compute/call.h"
#include "tensor/view.h"

static uint64_t corner(const struct lt_group_part *part, uint32_t dim)
{
	return part->start ? (uint64_t)part->start[dim] : 0;
}

/* Grows a shape to take in a part's box. */
static int take_in(int64_t *shape, uint32_t rank, const struct lt_tensor *t,
		   const struct lt_group_part *part, struct lt_error *err)
{
	if (t->rank != rank)
		return lt_fail(err, -EINVAL, "it has %u dimensions, and its result has %u", t->rank,
			       rank);
	for (uint32_t i = 0; i < rank; i++) {
		if (corner(part, i) > (uint64_t)(INT64_MAX - t->shape[i]))
			return lt_fail(err, -EINVAL,
				       "it cannot start at %" PRId64 " in dimension %u",
				       (int64_t)corner(part, i), i);
		shape[i] = (int64_t)lt_max((uint64_t)shape[i],
					   corner(part, i) + (uint64_t)t->shape[i]);
	}
	return 0;
}

static int by_corner(const void *a, const void *b)
{
	const struct lt_input *x = a, *y = b;

	return (x->skip > y->skip) - (x->skip < y->skip);
}

/* Loads refuse boxes that overlap, but take the same item twice as one. */
static int check_corners(struct lt_member *m, struct lt_error *err)
{
	const struct lt_input *last = NULL;

	qsort(m->inputs, m->input_count, sizeof(*m->inputs), by_corner);
	for (const struct lt_input *in = m->inputs; in < m->inputs + m->input_count; in++) {
		if (!in->tensor->nbytes)
			continue;
		if (last && last->skip == in->skip)
			return lt_fail(err, -EINVAL, "two of its parts have the same start");
		last = in;
	}
	return 0;
}

/* As no boxes may overlap, those with as many elements as the result leave no hole. */
static int describe_joined(struct lt_member *m, const struct lt_group_part *parts,
			   enum lt_dtype dtype, struct lt_error *err)
{
	const struct lt_tensor *first = m->inputs->tensor;
	int64_t shape[LT_RANK_MAX] = { 0 };
	struct lt_layout layout = { sizeof(layout), dtype, first->rank, shape, NULL, 0 };
	uint64_t filled = 0;
	int ret;

	if (lt_dtype_block(dtype) != 1 || dtype == LT_BYTES)
		return lt_fail(err, -ENOTSUP, "a result of %s cannot be made of parts",
			       lt_dtype_name(dtype));
	for (size_t i = 0; i < m->input_count; i++) {
		ret = take_in(shape, first->rank, m->inputs[i].tensor, &parts[i], err);
		if (ret)
			return lt_fail_in(err, ret, "its part %zu", i);
		if (!lt_add_fits(&filled, filled, lt_tensor_numel(m->inputs[i].tensor)))
			filled = INT64_MAX;
	}
	ret = lt_tensor_describe(&m->view, &layout, lt_tensor_naming(first), err);
	if (ret)
		return ret;
	if (filled != lt_tensor_numel(m->view))
		return lt_fail(err, -EINVAL, "its %zu parts have %" PRIu64 " elements, and span %s",
			       m->input_count, filled, LT_TYPE(m->view));
	for (size_t i = 0; i < m->input_count; i++) {
		for (uint32_t d = 0; d < first->rank && lt_tensor_numel(m->inputs[i].tensor); d++)
			m->inputs[i].skip += corner(&parts[i], d) * (uint64_t)m->view->strides[d];
	}
	return check_corners(m, err);
}

static int describe(struct lt_member *m, const struct lt_group_part *parts, enum lt_dtype floats,
		    struct lt_error *err)
{
	const struct lt_tensor *first = m->inputs->tensor;
	enum lt_dtype dtype =
		parts && parts->dtype ? parts->dtype : lt_tensor_dtype_as(first, floats);
	int ret;

	if (!lt_dtype_name(dtype))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", dtype);
	for (size_t i = 0; i < m->input_count; i++) {
		ret = lt_check_cast(m->inputs[i].tensor, dtype, err);
		if (ret)
			return lt_fail_in(err, ret, "%s", LT_LABEL(m->inputs[i].tensor));
	}
	ret = parts && m->input_count > 1 ? describe_joined(m, parts, dtype, err) :
					    lt_tensor_describe_copy(&m->view, first, dtype, err);
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(first)) : 0;
}

int lt_describe_results(struct lt_group_state *g, const struct lt_group *group,
			const struct lt_group_part *parts, enum lt_dtype floats,
			struct lt_error *err)
{
	size_t count = 0;
	int ret = 0;

	g->members = calloc(lt_max(group->count, 1), sizeof(*g->members));
	g->inputs = calloc(lt_max(group->count, 1), sizeof(*g->inputs));
	if (!g->members || !g->inputs)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < group->count; i++) {
		if (!group->tensors || !group->tensors[i])
			return lt_fail(err, -EINVAL, "its tensor %zu is NULL", i);
		if (parts && parts[i].reserved)
			return lt_fail_reserved(err);
		if (!parts || !parts[i].start)
			g->members[count++].inputs = &g->inputs[i];
		else if (!i)
			return lt_fail(err, -EINVAL,
				       "its first part has a start, and so no result");
		g->members[count - 1].input_count++;
		g->inputs[g->input_count++].tensor = lt_tensor_ref(group->tensors[i]);
	}
	g->count = count;
	for (size_t i = 0; i < count && !ret; i++) {
		ret = describe(&g->members[i], parts, floats, err);
		if (parts)
			parts += g->members[i].input_count;
	}
	return ret;
}

int lt_member_box(struct lt_tensor **out, const struct lt_member *m, size_t input,
		  struct lt_error *err)
{
	const struct lt_input *in = &m->inputs[input];
	struct lt_view box;

	if (m->input_count == 1) {
		*out = lt_tensor_ref(m->view);
		return 0;
	}
	lt_view_start(&box, m->view);
	memcpy(box.shape, in->tensor->shape, box.rank * sizeof(*box.shape));
	box.skip = in->skip;
	return lt_view_finish(out, &box, 0, err);
}
