// SPDX-License-Identifier: MIT
/* Putting samples of any sizes side by side, each padded at the end of every dimension. */
#include <lazytensor/view.h>

#include "base/error.h"
#include "base/text.h"
#include "dataset/join.h"
#include "dataset/stack.h"

int lt_stack_describe(struct lt_builder *b, struct lt_field_scratch *s)
{
	const struct lt_tensor *like = s->field->values.like;
	struct lt_layout layout = lt_tensor_dense_layout(like, s->field->values.conversion.to);
	struct lt_naming naming = { lt_cstr(s->field->name), like->descr };
	int64_t shape[LT_RANK_MAX] = { (int64_t)b->batch->size };
	int ret;

	for (size_t k = 0; k < b->batch->size; k++) {
		const struct lt_tensor *t = lt_stack_reads_get(b, s, k);

		for (uint32_t d = 0; d < t->rank; d++)
			shape[d + 1] =
				(int64_t)lt_max((uint64_t)shape[d + 1], (uint64_t)t->shape[d]);
	}
	layout.shape = shape;
	ret = lt_tensor_describe(&s->out->values, &layout, naming, &b->error);
	if (ret || like->rank == 1)
		return ret;
	shape[1] = like->rank - 1;
	layout = (struct lt_layout){ .dtype = LT_I64, .rank = 2, .shape = shape };
	return lt_tensor_describe(&s->out->lengths, &layout, naming, &b->error);
}

/* One sample, in C order, on its way into the room that the batch has for it. */
struct placing {
	const struct lt_field_state *field;
	const struct lt_conversion *conversion;
	const char *from;
	uint64_t itemsize, done; /* its elements that have been placed */
	const int64_t *shape, *room;
	uint32_t rank;
	uint32_t inner; /* the dimensions after this one need no padding */
	struct lt_error *err;
};

/* Fills the @nbytes at @to, which are the room for dimension @d and those after it. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each dimension */
static int place_from(struct placing *p, uint32_t d, char *to, uint64_t nbytes)
{
	uint64_t size = p->rank ? (uint64_t)p->shape[d] : 1;
	uint64_t step = p->rank ? nbytes / (uint64_t)p->room[d] : nbytes, count = size;
	int ret = 0;

	for (uint64_t i = 0; !ret && d < p->inner && i < size; i++)
		ret = place_from(p, d + 1, to + i * step, step);
	if (d == p->inner && size) {
		while (++d < p->rank)
			count *= (uint64_t)p->shape[d];
		ret = lt_conversion_copy(p->conversion, to, p->from + p->done * p->itemsize,
					 count * p->itemsize, p->done, false, p->err);
		p->done += count;
	}
	lt_field_pad(p->field, to + size * step, nbytes - size * step);
	return ret;
}

/* As sample @k of the field's batch. */
static int place(struct placing *p, struct lt_field_scratch *s, size_t k)
{
	const struct lt_tensor *values = s->out->values;
	uint64_t nbytes = values->nbytes / (uint64_t)values->shape[0];

	p->room = values->shape + 1;
	p->rank = values->rank - 1;
	for (uint32_t d = 0; d < p->rank; d++)
		p->inner = p->shape[d] == p->room[d] ? p->inner : d;
	return nbytes ? place_from(p, 0, host_data(s, k * nbytes), nbytes) : 0;
}

/* A scale or shift that is a tensor has been broadcast to the first sample, and fits no other. */
static int init_own_conversion(struct lt_conversion *c, const struct lt_field_state *f,
			       const struct lt_tensor *t, struct lt_context *ctx,
			       struct lt_error *err)
{
	struct lt_tensor *row;
	int ret = lt_tensor_unsqueeze(&row, t, 0, err);

	if (ret)
		return ret;
	ret = lt_conversion_init(c, row, &f->stack->conversion, ctx, err);
	lt_tensor_unref(row);
	return ret;
}

static int place_sample(struct lt_builder *b, struct lt_field_scratch *s, size_t k)
{
	const struct lt_field_state *f = s->field;
	const struct lt_tensor *t = lt_stack_reads_get(b, s, k);
	struct lt_conversion own = { 0 };
	struct placing p = { .field = f,
			     .conversion = &f->values.conversion,
			     .from = lt_tensor_address(t),
			     .itemsize = t->itemsize,
			     .shape = t->shape,
			     .err = &b->error };
	int ret = 0;

	if (p.conversion->scale && !p.conversion->uniform && t->numel &&
	    !lt_tensor_has_shape(t, f->stack->first->shape, t->rank)) {
		ret = init_own_conversion(&own, f, t, b->config->set->ctx, &b->error);
		p.conversion = &own;
	}
	if (!ret)
		ret = place(&p, s, k);
	lt_conversion_destroy(&own);
	if (s->out->lengths)
		memcpy(host_data(s, s->out->lengths->offset + k * t->rank * sizeof(*t->shape)),
		       t->shape, t->rank * sizeof(*t->shape));
	return ret;
}

int lt_stack_place(struct lt_builder *b, struct lt_field_scratch *s)
{
	for (size_t k = 0; k < b->batch->size; k++) {
		int ret = place_sample(b, s, k);
		const char *path;

		if (!ret)
			continue;
		path = lt_column_path(&s->field->values, (size_t)b->batch->indices[k]);
		return lt_fail_in(&b->error, ret, "field '%s', sample %" PRId64 "%s%s",
				  LT_SHOW(lt_cstr(s->field->name)), b->batch->indices[k],
				  path ? ": " : "", path ? path : "");
	}
	return 0;
}

/* A sample keeps the padding that it had in its part, and gets more. */
void lt_stack_join(struct lt_field_scratch *s, const struct lt_join *join, size_t samples)
{
	static const struct lt_conversion none = { .plain = true };
	uint64_t shape_bytes = s->out->lengths->nbytes / samples;

	for (size_t k = 0; k < samples; k++) {
		const struct lt_join_part *part = &join->parts[join->places[k].part];
		const struct lt_tensor *values = part->from->values;
		uint64_t at = join->places[k].sample;

		place(&(struct placing){ .field = part->field,
					 .conversion = &none,
					 .from = lt_tensor_address(values),
					 .itemsize = values->itemsize,
					 .done = at * (values->numel / (uint64_t)values->shape[0]),
					 .shape = values->shape + 1 },
		      s, k);
		memcpy(host_data(s, s->out->lengths->offset + k * shape_bytes),
		       lt_tensor_address(part->from->lengths) + at * shape_bytes, shape_bytes);
	}
}
