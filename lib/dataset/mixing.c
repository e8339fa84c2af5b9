// SPDX-License-Identifier: MIT
/* From a mixture's positions to those of its sources. */
#include "dataset/mixing.h"

#include <stdlib.h>

#include "base/error.h"

struct lt_mixing *lt_mixing_new(const struct lt_mixture *mixture, uint64_t seed)
{
	struct lt_mixing *m = calloc(1, sizeof(*m) + mixture->count * sizeof(*m->sources));

	if (!m || !(m->turns = lt_turns_new(mixture->interleave))) {
		free(m);
		return NULL;
	}
	m->mixture = mixture;
	m->seed = seed;
	for (size_t i = 0; i < mixture->count; i++)
		m->sources[i].number = (uint32_t)i;
	return m;
}

void lt_mixing_free(struct lt_mixing *m)
{
	if (m)
		lt_turns_free(m->turns);
	free(m);
}

void lt_mixing_seek(struct lt_mixing *m, struct lt_point to)
{
	if (lt_mixing_turn(m, to) >= m->origin)
		return;
	m->origin = 0;
	for (size_t i = 0; i < m->mixture->count; i++)
		m->sources[i].base = 0;
}

int lt_mixing_draw(struct lt_turn *turns, const struct lt_mixing *m, uint64_t epoch,
		   struct lt_batch *batch, struct lt_error *err)
{
	uint64_t first = lt_mixing_turn(m, (struct lt_point){ epoch, 0 }) - m->origin;

	batch->sources = malloc(batch->size * sizeof(*batch->sources));
	if (!batch->sources)
		return lt_fail_nomem(err);
	for (size_t k = 0; k < batch->size; k++)
		turns[k].before = first + (uint64_t)batch->indices[k];
	lt_turns_each(m->turns, turns, batch->size);
	for (size_t k = 0; k < batch->size; k++) {
		batch->sources[k] = (int64_t)turns[k].source;
		turns[k].before += m->sources[turns[k].source].base;
	}
	return 0;
}

void lt_mixing_taken(uint64_t *taken, const struct lt_mixing *m, struct lt_point at)
{
	lt_turns_counts(taken, m->turns, lt_mixing_turn(m, at) - m->origin);
	for (size_t i = 0; i < m->mixture->count; i++)
		taken[i] += m->sources[i].base;
}
