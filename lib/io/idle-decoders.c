// SPDX-License-Identifier: MIT
/*
 * One short list for each context. Its lock guards the list and the count, and nothing else: a
 * decoder is removed before it is used or freed, and then belongs to one thread.
 */
#include "io/idle-decoders.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"

struct lt_idle_list {
	pthread_mutex_t lock;
	TAILQ_HEAD(, lt_idle_decoder) list; /* the least recently used first */
	unsigned int count, limit;
};

static int make_list(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_idle_list *idle = calloc(1, sizeof(*idle));

	if (!idle)
		return lt_fail_nomem(err);
	idle->lock = LT_BUSY_MUTEX;
	TAILQ_INIT(&idle->list);
	idle->limit = 2 * opts->threads + 2;
	*out = idle;
	return 0;
}

int lt_idle_join(struct lt_source *source, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_IDLE_DECODERS, make_list, free, true };

	return lt_context_part((void **)&source->idle, source->ctx, &type, err);
}

static struct lt_idle_decoder *remove_and_unlock(struct lt_idle_list *idle,
						 struct lt_idle_decoder *decoder)
{
	if (decoder) {
		TAILQ_REMOVE(&idle->list, decoder, link);
		idle->count--;
	}
	lt_unlock(&idle->lock);
	return decoder;
}

void lt_idle_drop(struct lt_source *source)
{
	struct lt_idle_decoder *decoder;

	do {
		lt_lock(&source->idle->lock);
		TAILQ_FOREACH(decoder, &source->idle->list, link)
			if (decoder->source == source)
				break;
		if (remove_and_unlock(source->idle, decoder))
			decoder->free(decoder);
	} while (decoder);
}

struct lt_idle_decoder *lt_idle_find(struct lt_source *source, uint64_t offset)
{
	struct lt_idle_decoder *decoder, *best = NULL;

	lt_lock(&source->idle->lock);
	TAILQ_FOREACH(decoder, &source->idle->list, link)
		if (decoder->source == source && decoder->from <= offset && offset < decoder->to &&
		    (!best || decoder->from > best->from))
			best = decoder;
	return remove_and_unlock(source->idle, best);
}

struct lt_idle_decoder *lt_idle_recycle(struct lt_source *source,
					void (*kind)(struct lt_idle_decoder *decoder))
{
	struct lt_idle_list *idle = source->idle;
	struct lt_idle_decoder *decoder, *best = NULL;

	lt_lock(&idle->lock);
	TAILQ_FOREACH(decoder, &idle->list, link)
		if (decoder->free == kind &&
		    (decoder->from == decoder->to || (!best && idle->count == idle->limit)))
			best = decoder;
	return remove_and_unlock(idle, best);
}

void lt_idle_put(struct lt_source *source, struct lt_idle_decoder *decoder)
{
	struct lt_idle_list *idle = source->idle;

	decoder->source = source;
	lt_lock(&idle->lock);
	TAILQ_INSERT_TAIL(&idle->list, decoder, link);
	decoder = remove_and_unlock(idle,
				    ++idle->count > idle->limit ? TAILQ_FIRST(&idle->list) : NULL);
	if (decoder)
		decoder->free(decoder);
}
