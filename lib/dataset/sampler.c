// SPDX-License-Identifier: MIT
/* Steps, an epoch's tail and the caller's indices, which are the same for every order. */
#include "dataset/sampler.h"

#include "base/util.h"

uint64_t lt_sampler_blocks(const struct lt_sampler *s)
{
	return s->order.ops->blocks && !lt_sampler_scatters(s) ? s->order.ops->blocks(&s->order) :
								 0;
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

uint64_t lt_sampler_step(const struct lt_sampler *s, struct lt_point at)
{
	return (at.epoch + 1) * lt_sampler_steps_left(s, (struct lt_point){ 0 }) -
	       lt_sampler_steps_left(s, at);
}

struct lt_point lt_sampler_start_of(const struct lt_sampler *s, uint64_t step)
{
	uint64_t steps = lt_sampler_steps_left(s, (struct lt_point){ 0 });
	struct lt_point at = { step / steps, 0 };

	if (!(step % steps))
		return at;
	/* The step before may be one that gives the last some of its samples. */
	at.position = (step % steps - 1) * s->batch * s->order.world;
	return lt_sampler_after(s, at);
}

struct lt_positions lt_sampler_share(const struct lt_sampler *s, struct lt_point at)
{
	return s->order.ops->share(&s->order, at.position, step_size(s, at));
}

struct lt_batch *lt_sampler_draw(const struct lt_sampler *s, uint64_t epoch,
				 struct lt_positions share, size_t fields)
{
	const struct lt_ordering *o = &s->order;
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
		o->ops->draw(o, epoch, (uint64_t *)out, size);
	lt_subset_resolve(s->subset, (uint64_t *)out, size);
	return batch;
}

struct shifted {
	lt_read_ahead_fn *fn;
	void *arg;
	uint64_t offset;
};

static void read_shifted(void *arg, uint64_t first, uint64_t count)
{
	const struct shifted *s = arg;

	s->fn(s->arg, s->offset + first, count);
}

void lt_sampler_read_ahead(const struct lt_sampler *s, uint64_t epoch, struct lt_positions share,
			   lt_read_ahead_fn *fn, void *arg)
{
	if (s->order.ops->read_ahead && !lt_sampler_scatters(s))
		s->order.ops->read_ahead(&s->order, epoch, share, read_shifted,
					 &(struct shifted){ fn, arg, lt_sampler_offset(s) });
}
