// SPDX-License-Identifier: MIT
/* From a mixture's positions to those of its sources. */
#include "dataset/mixing.h"

#include <stdlib.h>

struct lt_mixing *lt_mixing_new(const struct lt_mixture *mixture, uint64_t seed)
{
	struct lt_mixing *m = calloc(1, sizeof(*m) + mixture->count * sizeof(*m->sources));

	if (!m)
		return NULL;
	m->mixture = mixture;
	m->seed = seed;
	for (size_t i = 0; i < mixture->count; i++)
		m->sources[i].number = (uint32_t)i;
	return m;
}

void lt_mixing_seek(struct lt_mixing *m, struct lt_point to)
{
	if (lt_mixing_turn(m, to) >= m->origin)
		return;
	m->origin = 0;
	for (size_t i = 0; i < m->mixture->count; i++)
		m->sources[i].base = 0;
}

struct lt_turn lt_mixing_at(const struct lt_mixing *m, struct lt_point at)
{
	struct lt_turn turn = lt_interleave_at(m->mixture->tree, lt_mixing_turn(m, at) - m->origin);

	turn.before += m->sources[turn.source].base;
	return turn;
}

void lt_mixing_taken(uint64_t *taken, const struct lt_mixing *m, struct lt_point at)
{
	lt_interleave_counts(taken, m->mixture->tree, lt_mixing_turn(m, at) - m->origin);
	for (size_t i = 0; i < m->mixture->count; i++)
		taken[i] += m->sources[i].base;
}
