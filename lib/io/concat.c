// SPDX-License-Identifier: MIT
/* Ranges of other sources, laid end to end. */
#include "io/concat.h"

#include "base/error.h"

int lt_concat_add_input(struct lt_concat_plan *plan, struct lt_source *input, struct lt_error *err)
{
	struct lt_source **inputs =
		lt_grow(plan->inputs, plan->input_count, sizeof(struct lt_source *));

	if (!inputs)
		return lt_fail_nomem(err);
	plan->inputs = inputs;
	inputs[plan->input_count++] = lt_source_ref(input);
	return 0;
}

int lt_concat_add(struct lt_concat_plan *plan, size_t input, uint64_t offset, uint64_t length,
		  struct lt_error *err)
{
	struct lt_segment *last = plan->count ? &plan->segments[plan->count - 1] : NULL, *grown;

	if (!length)
		return 0;
	if (!lt_add_fits(&plan->size, plan->size, length))
		return lt_fail(err, -E2BIG, "its parts have more than 2^63 bytes in all");
	if (last && last->input == input &&
	    last->offset + (last->end - lt_segment_start(plan, last)) == offset) {
		last->end = plan->size;
		return 0;
	}
	grown = lt_grow(plan->segments, plan->count, sizeof(*grown));
	if (!grown)
		return lt_fail_nomem(err);
	plan->segments = grown;
	grown[plan->count++] = (struct lt_segment){ plan->size, offset, input };
	return 0;
}

void lt_concat_plan_destroy(struct lt_concat_plan *plan)
{
	for (size_t i = 0; i < plan->input_count; i++)
		lt_source_unref(plan->inputs[i]);
	free(plan->inputs);
	free(plan->segments);
}

static size_t concat_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			   struct lt_range ranges[LT_NEEDS_MAX])
{
	const struct lt_concat_plan *plan = lt_source_concat(source);
	uint64_t at = offset;
	const struct lt_segment *segment = lt_concat_find(plan, &at);

	*length = lt_min(*length, segment->end - offset);
	ranges[0] = (struct lt_range){ plan->inputs[segment->input], at, *length };
	return 1;
}

static int concat_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
			struct lt_error *err)
{
	struct lt_range r[LT_NEEDS_MAX];

	for (; count--; offset += iov++->iov_len) {
		for (uint64_t length, done = 0; done < iov->iov_len; done += length) {
			int ret;

			length = iov->iov_len - done;
			concat_needs(source, offset + done, &length, r);
			ret = lt_source_read(r->source, (char *)iov->iov_base + done, length,
					     r->offset, err);
			if (ret && r->source != source->parent)
				lt_fail_in(err, ret, "%s", r->source->name);
			if (ret)
				return ret;
		}
	}
	return 0;
}

static void concat_free(struct lt_source *source)
{
	struct lt_concat *c = container_of(source, struct lt_concat, source);

	lt_concat_plan_destroy(&c->plan);
	free(c);
}

static const struct lt_source_ops concat_ops = {
	.readv = concat_readv,
	.needs = concat_needs,
	.free = concat_free,
};

const struct lt_concat_plan *lt_source_concat(const struct lt_source *source)
{
	return source && source->ops == &concat_ops ?
		       &container_of(source, struct lt_concat, source)->plan :
		       NULL;
}

int lt_concat_new(struct lt_source **out, struct lt_concat_plan *plan, struct lt_error *err)
{
	struct lt_concat *c = calloc(1, sizeof(*c));
	int ret = c ? lt_source_derive(&c->source, &concat_ops, plan->inputs, plan->input_count,
				       plan->size, err) :
		      lt_fail_nomem(err);

	if (ret) {
		free(c);
		return ret;
	}
	c->plan = *plan;
	*plan = (struct lt_concat_plan){ 0 };
	*out = &c->source;
	return 0;
}
