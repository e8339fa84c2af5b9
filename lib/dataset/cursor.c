// SPDX-License-Identifier: MIT
/* Moving a loader's cursor, saving it and restoring it. */
#include <stdlib.h>

#include "base/error.h"
#include "dataset/loader.h"
#include "dataset/state.h"

static int move_cursor(struct lt_loader *loader, struct lt_point to, uint64_t seed,
		       struct lt_error *err)
{
	struct lt_sampler *s = &loader->config.sampler;
	struct lt_point at = loader->queue->cursor;
	struct lt_batch *none;
	int ret = lt_loader_renew(loader, err);

	if (ret || (seed == s->order.seed && to.epoch == at.epoch && to.position == at.position))
		return ret;
	/* From one epoch's end to the next one's start, what has been prepared still holds. */
	if (seed == s->order.seed && to.epoch == at.epoch + 1 && !to.position &&
	    !lt_sampler_steps_left(s, at))
		return lt_batch_queue_next(loader->queue, 0, &none, err);
	lt_batch_queue_stop(loader->queue);
	s->order.seed = seed;
	if (loader->config.mixing)
		lt_mixing_seek(loader->config.mixing, to);
	lt_batch_queue_start(loader->queue, to);
	return 0;
}

int lt_loader_seek(struct lt_loader *loader, uint64_t epoch, uint64_t position,
		   struct lt_error *err)
{
	const struct lt_sampler *s = &loader->config.sampler;

	if (position > s->order.samples)
		return lt_fail(err, -ERANGE,
			       "position %" PRIu64 " is past the epoch's %" PRIu64 " samples",
			       position, s->order.samples);
	return move_cursor(loader, (struct lt_point){ epoch, position }, s->order.seed, err);
}

int lt_loader_seek_step(struct lt_loader *loader, uint64_t step, struct lt_error *err)
{
	const struct lt_sampler *s = &loader->config.sampler;

	return move_cursor(loader, lt_sampler_start_of(s, step), s->order.seed, err);
}

static size_t write_state(const struct lt_loader *loader, void *state, size_t size)
{
	const struct lt_loader_config *c = &loader->config;

	if (!c->mixing)
		return lt_state_write(state, lt_state_head_of(&c->sampler, loader->queue->cursor));
	return lt_mixing_state_write(state, size, c->mixing, &c->sources->sampler,
				     loader->queue->cursor, lt_loader_taken(loader));
}

size_t lt_loader_save(const struct lt_loader *loader, uint8_t state[LT_LOADER_STATE_MAX])
{
	return write_state(loader, state, LT_LOADER_STATE_MAX);
}

size_t lt_loader_state(const struct lt_loader *loader, void *state, size_t size)
{
	size_t needed = loader->config.mixing ? lt_mixing_state_size(loader->config.mixing) :
						sizeof(struct lt_state_head);

	return size < needed ? needed : write_state(loader, state, size);
}

static int restore_mixture(struct lt_loader *loader, struct lt_point at,
			   const struct lt_state_head *head, const void *state, size_t nbytes,
			   struct lt_error *err)
{
	struct lt_mixing *mixing = lt_mixing_new(loader->config.set->mixture, le64toh(head->seed));
	int ret = mixing ? lt_loader_renew(loader, err) : lt_fail_nomem(err);

	if (!ret)
		ret = lt_mixing_state_read(mixing, &at, &loader->config.sources->sampler, head,
					   state, nbytes, err);
	if (ret) {
		lt_mixing_free(mixing);
		return ret;
	}
	lt_batch_queue_stop(loader->queue);
	lt_loader_set_mixing(loader, mixing);
	lt_batch_queue_start(loader->queue, at);
	return 0;
}

int lt_loader_restore(struct lt_loader *loader, const void *state, size_t nbytes,
		      struct lt_error *err)
{
	struct lt_state_head head;
	struct lt_point at;
	int ret = lt_state_parse(&head, state, nbytes, err);

	if (ret)
		return ret;
	at = (struct lt_point){ le64toh(head.epoch), le64toh(head.position) };
	if (loader->config.mixing)
		return restore_mixture(loader, at, &head, state, nbytes, err);
	ret = lt_state_check(&head, &loader->config.sampler, err);
	return ret ? ret : move_cursor(loader, at, le64toh(head.seed), err);
}
