// SPDX-License-Identifier: MIT
/* Rounds of checks for changes, each for the batches that have been built since the last began. */
#include "dataset/shared-checks.h"

#include "base/error.h"

#define WAIT_NS 20000000

int lt_shared_checks_init(struct lt_shared_checks *c, size_t shards, struct lt_error *err)
{
	c->next.shards = calloc(shards, sizeof(struct lt_shard *));
	c->running.shards = calloc(shards, sizeof(struct lt_shard *));
	c->is_listed = calloc(shards, sizeof(*c->is_listed));
	return c->next.shards && c->running.shards && c->is_listed ? 0 : lt_fail_nomem(err);
}

void lt_shared_checks_destroy(struct lt_shared_checks *c)
{
	free(c->next.shards);
	free(c->running.shards);
	free(c->is_listed);
}

static void take_next(struct lt_shared_checks *c)
{
	struct lt_shard **spare = c->running.shards;

	c->running = c->next;
	c->next = (struct lt_check_round){ .shards = spare };
	c->waiting = 0;
	for (size_t i = 0; i < c->running.count; i++)
		c->is_listed[c->running.shards[i]->number] = false;
}

void lt_shared_checks_reset(struct lt_shared_checks *c)
{
	take_next(c);
	c->failed = false;
	c->last_ns = 0;
}

uint64_t lt_shared_checks_add(struct lt_shared_checks *c, struct lt_gather *g)
{
	while (g->touched_count) {
		struct lt_shard **slot = g->touched[--g->touched_count], *s = *slot;
		unsigned int new_times = lt_shard_new_times(s);

		*slot = NULL;
		g->new_times -= new_times;
		if (c->is_listed[s->number])
			continue;
		c->is_listed[s->number] = true;
		c->next.shards[c->next.count++] = s;
		c->next.new_times += new_times;
	}
	c->failed |= g->new_times != 0;
	g->new_times = 0;
	c->waiting++;
	return c->started + 1;
}

bool lt_shared_checks_due(const struct lt_shared_checks *c, size_t enough)
{
	return c->waiting && !c->busy && !c->failed &&
	       (c->waiting >= enough || lt_now() > c->last_ns + WAIT_NS);
}

static bool passes(struct lt_check_round round)
{
	for (size_t i = 0; i < round.count; i++) {
		if (lt_shard_check(round.shards[i], NULL))
			return false;
		round.new_times -= lt_shard_new_times(round.shards[i]);
	}
	return !round.new_times;
}

void lt_shared_checks_run(struct lt_shared_checks *c, struct lt_monitor *monitor)
{
	bool passed;

	take_next(c);
	c->started++;
	c->busy = true;
	lt_monitor_unlock(monitor);
	passed = passes(c->running);
	lt_monitor_lock(monitor);
	c->busy = false;
	c->last_ns = lt_now();
	c->failed |= !passed;
	if (!c->failed)
		c->passed = c->started;
}
