// SPDX-License-Identifier: MIT
/* Decoders between reads. */
#include "io/idle-decoders.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"

struct lt_spares {
	pthread_mutex_t lock;
	TAILQ_HEAD(, lt_spare) list; /* the least recently used first */
	unsigned int count, limit;
};

static int make_spares(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_spares *spares = calloc(1, sizeof(*spares));

	if (!spares)
		return lt_fail_nomem(err);
	spares->lock = LT_BUSY_MUTEX;
	TAILQ_INIT(&spares->list);
	spares->limit = 2 * opts->threads + 2;
	*out = spares;
	return 0;
}

int lt_spares_join(struct lt_source *source, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_SPARES, make_spares, free, true };

	return lt_context_part((void **)&source->spares, source->ctx, &type, err);
}

/* Also unlocks. */
static struct lt_spare *withdraw(struct lt_spares *spares, struct lt_spare *spare)
{
	if (spare) {
		TAILQ_REMOVE(&spares->list, spare, link);
		spares->count--;
	}
	lt_unlock(&spares->lock);
	return spare;
}

void lt_spares_drop(struct lt_source *source)
{
	struct lt_spare *spare;

	do {
		lt_lock(&source->spares->lock);
		TAILQ_FOREACH(spare, &source->spares->list, link)
			if (spare->source == source)
				break;
		if (withdraw(source->spares, spare))
			spare->free(spare);
	} while (spare);
}

struct lt_spare *lt_spare_take(struct lt_source *source, uint64_t offset)
{
	struct lt_spare *spare, *best = NULL;

	lt_lock(&source->spares->lock);
	TAILQ_FOREACH(spare, &source->spares->list, link)
		if (spare->source == source && spare->from <= offset && offset < spare->to &&
		    (!best || spare->from > best->from))
			best = spare;
	return withdraw(source->spares, best);
}

struct lt_spare *lt_spare_reuse(struct lt_source *source, void (*kind)(struct lt_spare *spare))
{
	struct lt_spares *spares = source->spares;
	struct lt_spare *spare, *best = NULL;

	lt_lock(&spares->lock);
	TAILQ_FOREACH(spare, &spares->list, link)
		if (spare->free == kind &&
		    (spare->from == spare->to || (!best && spares->count == spares->limit)))
			best = spare;
	return withdraw(spares, best);
}

void lt_spare_put(struct lt_source *source, struct lt_spare *spare)
{
	struct lt_spares *spares = source->spares;

	spare->source = source;
	lt_lock(&spares->lock);
	TAILQ_INSERT_TAIL(&spares->list, spare, link);
	spare = withdraw(spares,
			 ++spares->count > spares->limit ? TAILQ_FIRST(&spares->list) : NULL);
	if (spare)
		spare->free(spare);
}
