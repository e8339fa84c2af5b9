// SPDX-License-Identifier: MIT
/* Acquiring, releasing and hinting. */
#include "base/error.h"
#include "base/opts.h"
#include "streamer/backing.h"
#include "streamer/lease.h"
#include "streamer/schedule.h"

static int lock_for(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	if (group >= s->count)
		return lt_fail(err, -ERANGE, "there is no group %zu among the streamer's %zu",
			       group, s->count);
	return lt_monitor_enter(&s->monitor, err);
}

/* A group that comes out of turn, unannounced, says that the caller has skipped to it. */
static void skip_to(struct lt_streamer *s, const struct lt_group_state *g)
{
	if (!g->ordered || g->resident || g->hinted || g->holds)
		return;
	s->cursor %= s->order_count;
	while (s->order[s->cursor] != g)
		s->cursor = (s->cursor + 1) % s->order_count;
}

/* Resident groups can be passed over, as the caller may hold them throughout. */
static void step_past(struct lt_streamer *s, const struct lt_group_state *g)
{
	size_t at = s->cursor;

	while (at < s->order_count && s->order[at] != g && s->order[at]->resident)
		at++;
	if (at == s->order_count || s->order[at] != g)
		return;
	s->cursor = s->opts.flags & LT_STREAMER_ONCE ? at + 1 : (at + 1) % s->order_count;
}

static void drop_hint(struct lt_streamer *s, struct lt_group_state *g)
{
	if (g->hinted)
		TAILQ_REMOVE(&s->hints, g, hint_link);
	g->hinted = false;
}

/* Wrong guesses would otherwise hold their room for good. */
static void drop_stale_hints(struct lt_streamer *s, struct lt_group_state *acquired)
{
	uint64_t since = acquired->hinted ? acquired->hinted_at : 0;
	struct lt_group_state *g;

	drop_hint(s, acquired);
	while ((g = TAILQ_FIRST(&s->hints)) &&
	       (g->hinted_at < since || s->stats.acquires - g->hinted_at > s->count))
		drop_hint(s, g);
}

static void forget_failure(struct lt_group_state *g)
{
	if (g->state == LT_GROUP_FAILED && g->reported)
		g->state = LT_GROUP_ABSENT;
}

/* Returns 0 if the group is present, and 1 if it is worth waiting for. */
static int poll_group(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	int ret;

	switch (g->state) {
	case LT_GROUP_PRESENT:
		return 0;
	case LT_GROUP_FAILED:
		g->reported = true;
		return lt_fail(err, g->status, "group %td: %s", g - s->groups,
			       g->message ? g->message : lt_strerror(g->status));
	case LT_GROUP_ABSENT:
		ret = lt_schedule_check_room(s, g, err);
		return ret ? ret : 1;
	default:
		return 1;
	}
}

static int await(struct lt_streamer *s, struct lt_group_state *g, int timeout_ms,
		 struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	uint64_t start = lt_now();
	int ret = poll_group(s, g, err);

	if (ret <= 0)
		return ret;
	g->waiters++;
	lt_streamer_wake(s);
	while (ret > 0) {
		int late = lt_monitor_wait(&s->monitor, &deadline, NULL);

		ret = poll_group(s, g, err);
		if (ret > 0 && late)
			ret = lt_fail(err, -EAGAIN, "%s has not arrived yet", LT_GROUP_LABEL(s, g));
	}
	g->waiters--;
	s->stats.waits++;
	s->stats.wait_ns += lt_now() - start;
	return ret;
}

static int hold(struct lt_streamer *s, struct lt_group_state *g, struct lt_tensor **tensors,
		struct lt_error *err)
{
	int ret = g->holds ? 0 : lt_lease_new(s, g, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", LT_GROUP_LABEL(s, g));
	for (size_t i = 0; i < g->count; i++)
		tensors[i] = g->lease->tensors[i];
	g->holds++;
	g->used_at = ++s->stats.acquires;
	step_past(s, g);
	drop_stale_hints(s, g);
	return 0;
}

int lt_streamer_acquire(struct lt_streamer *s, size_t group, int timeout_ms,
			struct lt_tensor **tensors, struct lt_error *err)
{
	struct lt_group_state *g;
	int ret = group < s->count && s->backing->check ?
			  s->backing->check(&s->groups[group], err) :
			  0;

	if (ret)
		return lt_fail_in(err, ret, "group %zu", group);
	ret = lock_for(s, group, err);
	if (ret)
		return ret;
	g = &s->groups[group];
	forget_failure(g);
	skip_to(s, g);
	ret = await(s, g, timeout_ms, err);
	if (!ret)
		ret = hold(s, g, tensors, err);
	s->timed_out = ret == -EAGAIN ? g : NULL;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
	return ret;
}

int lt_streamer_release(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	struct lt_lease *lease = NULL;
	struct lt_group_state *g;
	int ret = lock_for(s, group, err);

	if (ret)
		return ret;
	g = &s->groups[group];
	if (!g->holds)
		ret = lt_fail(err, -EINVAL, "%s is not held", LT_GROUP_LABEL(s, g));
	else if (!--g->holds)
		lease = g->lease;
	lt_monitor_unlock(&s->monitor);
	if (lease)
		lt_lease_end(lease);
	return ret;
}

int lt_streamer_hint(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	struct lt_group_state *g;
	int ret = lock_for(s, group, err);

	if (ret)
		return ret;
	g = &s->groups[group];
	forget_failure(g);
	drop_hint(s, g);
	TAILQ_INSERT_TAIL(&s->hints, g, hint_link);
	g->hinted = true;
	g->hinted_at = s->stats.acquires;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
	return 0;
}

int lt_streamer_query(struct lt_streamer_stats *stats, struct lt_streamer *s, struct lt_error *err)
{
	struct lt_streamer_stats now;
	int ret = lt_monitor_enter(&s->monitor, err);

	if (ret)
		return ret;
	now = s->stats;
	lt_monitor_unlock(&s->monitor);
	return lt_opts_return(stats, &now, sizeof(now), err);
}
