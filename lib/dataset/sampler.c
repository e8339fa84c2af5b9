// SPDX-License-Identifier: MIT
/* Steps, an epoch's tail and the caller's indices, which are the same for every order. */
#include "dataset/sampler.h"

#include "base/util.h"

/* With the caller's indices, neighbours in the order need not be neighbours in a file. */
uint64_t lt_sampler_blocks(const struct lt_sampler *s)
{
	return s->order.ops->blocks && !s->indices ? s->order.ops->blocks(&s->order) : 0;
}

static uint64_t step_size(const struct lt_sampler *s, struct lt_point at)
{
	uint64_t left = s->order.samples - at.position, step = s->batch * s->order.world;

	/* If the last step would leave a rank empty, this one gives it half of its samples. */
	if (s->tail == LT_TAIL_KEEP && left > step && left - step < s->order.world)
		return (s->batch - s->batch / 2) * s->order.world;
	return lt_min(step, left);
}

bool lt_sampler_fills_all(const struct lt_sampler *s)
{
	return s->tail != LT_TAIL_KEEP || (s->batch == 1 ? !(s->order.samples % s->order.world) :
							   s->order.samples >= s->order.world);
}

uint64_t lt_sampler_steps_left(const struct lt_sampler *s, struct lt_point at)
{
	uint64_t left = s->order.samples - at.position, step = s->batch * s->order.world;

	return left / step + (s->tail != LT_TAIL_DROP && left % step);
}

struct lt_point lt_sampler_after(const struct lt_sampler *s, struct lt_point at)
{
	at.position += step_size(s, at);
	return at;
}

static struct lt_positions share_of(const struct lt_sampler *s, struct lt_point at)
{
	return s->order.ops->share(&s->order, at.position, step_size(s, at));
}

struct lt_batch *lt_sampler_draw(const struct lt_sampler *s, struct lt_point at, size_t fields)
{
	const struct lt_ordering *o = &s->order;
	struct lt_positions share = share_of(s, at);
	size_t padding = s->tail == LT_TAIL_PAD ? s->batch - share.count : !share.count;
	size_t size = share.count + padding;
	struct lt_batch *batch = lt_batch_new(fields, size, padding);
	int64_t *out;

	if (!batch)
		return NULL;
	out = batch->indices;
	for (size_t i = 0; i < share.count; i++)
		out[i] = (int64_t)(share.first + i * share.stride);
	for (size_t i = 0; i < padding; i++)
		out[share.count + i] = (int64_t)((o->rank + i * o->world) % o->samples);
	if (o->ops->draw)
		o->ops->draw(o, at.epoch, (uint64_t *)out, size);
	for (size_t i = 0; s->indices && i < size; i++)
		out[i] = s->indices[out[i]];
	return batch;
}

void lt_sampler_read_ahead(const struct lt_sampler *s, struct lt_point at, lt_read_ahead_fn *fn,
			   void *arg)
{
	if (s->order.ops->read_ahead && !s->indices)
		s->order.ops->read_ahead(&s->order, at.epoch, share_of(s, at), fn, arg);
}
