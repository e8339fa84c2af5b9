// SPDX-License-Identifier: MIT
/* Checking that batches are alike, and joining them. */
#include "dataset/join.h"

#include "base/error.h"
#include "base/text.h"
#include "dataset/extras.h"
#include "dataset/stack.h"
#include "tensor/view.h"

size_t lt_join_find_field(const struct lt_dataset *set, const char *name)
{
	size_t i = 0;

	while (i < set->count && strcmp(set->fields[i].name, name) != 0)
		i++;
	return i;
}

static const char *form_of(const struct lt_field_state *f, const struct lt_batch_field *tensors)
{
	if (!tensors->lengths)
		return "of one shape";
	if (f->stack)
		return "stacked";
	if (f->packed)
		return "packed";
	return f->values.flags & LT_FIELD_PAD_LEFT ? "padded on the left" : "padded";
}

static int check_field(const struct lt_join_part *part, const struct lt_join_part *model,
		       struct lt_error *err)
{
	const struct lt_tensor *a = part->from->values, *b = model->from->values;
	const char *form = form_of(part->field, part->from), *detail = lt_elements_mismatch(a, b);
	/* The first dimension that every sample has the same size in. */
	uint32_t fixed = part->from->lengths && !part->field->packed ? 2 : 1;

	if (part->field->stack)
		fixed = a->rank;
	if (strcmp(form, form_of(model->field, model->from)) != 0)
		return lt_fail(err, -EINVAL, "its samples are %s, but in source 0 they are %s",
			       form, form_of(model->field, model->from));
	if (part->field->documents.extras != model->field->documents.extras)
		return lt_fail(
			err, -EINVAL,
			"it has other extras (positions, labels, mask, cu_seqlens) than in source 0");
	if (detail)
		return lt_fail(err, -EINVAL, "it is delivered as %s, but in source 0 as %s%s",
			       lt_dtype_name(a->dtype), lt_dtype_name(b->dtype),
			       *detail ? detail : "; give both fields one dtype to be cast to");
	if (a->rank != b->rank ||
	    memcmp(a->shape + fixed, b->shape + fixed, (a->rank - fixed) * sizeof(*a->shape)) != 0)
		return lt_fail(err, -EINVAL,
			       "a batch of one sample is %s, but in source 0 it is %s", LT_TYPE(a),
			       LT_TYPE(b));
	return 0;
}

static void select_field(struct lt_join_part *part, const char *name)
{
	size_t i = lt_join_find_field(part->set, name);

	part->field = &part->set->fields[i];
	part->from = &part->batch->fields[i];
	part->marks = part->scratch ? &part->scratch[i].marks : NULL;
	part->row = 0;
}

int lt_join_check(const struct lt_batch *batch, const struct lt_dataset *set,
		  const struct lt_batch *model_batch, const struct lt_dataset *model_set,
		  struct lt_error *err)
{
	struct lt_join_part part = { .set = set, .batch = batch };
	struct lt_join_part model = { .set = model_set, .batch = model_batch };

	for (size_t i = 0; i < set->count; i++)
		if (lt_join_find_field(model_set, set->fields[i].name) == model_set->count)
			return lt_fail(err, -EINVAL, "it has a field '%s', and source 0 has none",
				       LT_SHOW(lt_cstr(set->fields[i].name)));
	for (size_t i = 0; i < model_set->count; i++) {
		const char *name = model_set->fields[i].name;
		int ret;

		if (lt_join_find_field(set, name) == set->count)
			return lt_fail(err, -EINVAL, "it has no field '%s', and source 0 has one",
				       LT_SHOW(lt_cstr(name)));
		select_field(&part, name);
		select_field(&model, name);
		ret = check_field(&part, &model, err);
		if (ret)
			return lt_fail_in(err, ret, "field '%s'", LT_SHOW(lt_cstr(name)));
	}
	return 0;
}

static int describe_like(struct lt_tensor **out, const struct lt_tensor *like, const int64_t *shape,
			 struct lt_error *err)
{
	struct lt_layout layout = lt_tensor_layout(like);

	layout.shape = shape;
	layout.strides = NULL;
	return lt_tensor_describe(out, &layout, (struct lt_naming){ like->name, like->descr }, err);
}

/* How many of a part's first dimensions count its rows. */
static uint32_t leading(const struct lt_join_part *part)
{
	if (part->from->lengths)
		return part->field->packed ? 1 : 2;
	return part->field->documents.extras && part->field->window ? 2 : 1;
}

int lt_join_describe(struct lt_field_scratch *s, struct lt_join *join, size_t samples,
		     struct lt_error *err)
{
	const struct lt_join_part *first = join->parts;
	int64_t shape[LT_RANK_MAX] = { 0 };
	int ret;

	for (struct lt_join_part *part = join->parts; part < join->parts + join->count; part++) {
		const struct lt_tensor *values;

		select_field(part, s->field->name);
		values = part->from->values;
		shape[0] += values->shape[0];
		for (uint32_t d = 1; d < values->rank; d++)
			shape[d] = (int64_t)lt_max((uint64_t)shape[d], (uint64_t)values->shape[d]);
	}
	ret = describe_like(&s->out->values, first->from->values, shape, err);
	if (!ret && first->field->documents.extras)
		ret = lt_extras_describe(s->out, first->field->documents.extras, leading(first),
					 &s->marks, err);
	if (ret || !first->from->lengths)
		return ret;
	shape[0] = (int64_t)samples;
	shape[1] = first->from->values->rank - 1; /* for the shapes of stacked samples */
	return describe_like(&s->out->lengths, first->from->lengths, shape, err);
}

/* A field of the result, while it is filled from its first row to its last. */
struct filling {
	char *data;
	uint64_t row, row_bytes;
	struct lt_marks *marks; /* NULL if it has no extras */
};

static void add_padding(struct filling *to, const struct lt_join_part *part, uint64_t rows)
{
	if (!rows)
		return;
	lt_field_pad(part->field, to->data + to->row * to->row_bytes, rows * to->row_bytes);
	if (to->marks)
		lt_mark(to->marks, to->row, LT_MARK_PADDING);
	to->row += rows;
}

static void add_rows(struct filling *to, const struct lt_join_part *part, uint64_t first,
		     uint64_t rows)
{
	if (rows && to->row_bytes)
		memcpy(to->data + to->row * to->row_bytes,
		       lt_tensor_address(part->from->values) + first * to->row_bytes,
		       rows * to->row_bytes);
	for (uint64_t row = first; to->marks && row < first + rows;
	     row = lt_marks_next(part->marks, row + 1))
		for (enum lt_mark kind = 0; kind < LT_MARK_KINDS; kind++)
			if (lt_is_marked(part->marks, row, kind))
				lt_mark(to->marks, to->row + row - first, kind);
	to->row += rows;
}

/* Adds the part's next sample, which has @used rows. Unless it is packed, it gets @room. */
static void add_sample(struct filling *to, struct lt_join_part *part, uint64_t used, uint64_t room)
{
	bool padded = part->from->lengths && !part->field->packed;
	bool left = padded && part->field->values.flags & LT_FIELD_PAD_LEFT;
	uint64_t had = padded ? (uint64_t)part->from->values->shape[1] : used;
	uint64_t spare = padded ? room - used : 0;

	add_padding(to, part, left ? spare : 0);
	add_rows(to, part, part->row + (left ? had - used : 0), used);
	add_padding(to, part, left ? 0 : spare);
	part->row += had;
}

/* They are made anew from the marks, as a sample may have more padding than it had in its part. */
static int write_extras(struct lt_field_scratch *s, const struct lt_join_part *first,
			struct lt_error *err)
{
	struct lt_tokens tokens = { &first->field->values.conversion, host_data(s, 0) };
	void *to[LT_EXTRAS];

	for (size_t i = 0; i < LT_EXTRAS; i++)
		to[i] = s->out->extras[i] ? host_data(s, s->out->extras[i]->offset) : NULL;
	return lt_extras_write(s->out, to, &s->marks, tokens, err);
}

int lt_join_copy(struct lt_field_scratch *s, struct lt_join *join, size_t samples,
		 struct lt_error *err)
{
	const struct lt_tensor *values = s->out->values;
	int64_t *lengths =
		s->out->lengths ? (int64_t *)host_data(s, s->out->lengths->offset) : NULL;
	struct filling to = { .data = host_data(s, 0) };
	uint64_t room;

	for (size_t i = 0; i < join->count; i++)
		select_field(&join->parts[i], s->field->name);
	if (lengths && join->parts->field->stack) {
		lt_stack_join(s, join, samples);
		return 0;
	}
	room = leading(join->parts) == 2 ? (uint64_t)values->shape[1] : 1;
	to.row_bytes = values->nbytes / lt_max((uint64_t)values->shape[0] * room, 1);
	to.marks = join->parts->field->documents.extras ? &s->marks : NULL;
	for (size_t k = 0; k < samples; k++) {
		struct lt_join_part *part = &join->parts[join->places[k].part];

		if (lengths)
			lengths[k] = ((const int64_t *)lt_tensor_address(
				part->from->lengths))[join->places[k].sample];
		add_sample(&to, part, lengths ? (uint64_t)lengths[k] : room, room);
	}
	return to.marks ? write_extras(s, join->parts, err) : 0;
}
