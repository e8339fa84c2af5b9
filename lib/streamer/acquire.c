// SPDX-License-Identifier: MIT
/* Acquiring, releasing and hinting. */
#include "base/error.h"
#include "base/opts.h"
#include "streamer/streamer.h"

static int enter(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	if (group >= s->count)
		return lt_fail(err, -ERANGE, "there is no group %zu among the streamer's %zu",
			       group, s->count);
	return lt_monitor_enter(&s->monitor, err);
}

/* A group that comes out of turn, unannounced, says that the caller has skipped to it. */
static void skip_to(struct lt_streamer *s, const struct lt_tenant *t)
{
	if (!t->ordered || t->resident || t->hinted || t->holds)
		return;
	s->cursor %= s->order_count;
	while (s->order[s->cursor] != t)
		s->cursor = (s->cursor + 1) % s->order_count;
}

/* Resident groups can be passed over, as the caller may hold them throughout. */
static void step_past(struct lt_streamer *s, const struct lt_tenant *t)
{
	size_t at = s->cursor;

	while (at < s->order_count && s->order[at] != t && s->order[at]->resident)
		at++;
	if (at == s->order_count || s->order[at] != t)
		return;
	s->cursor = s->opts.flags & LT_STREAMER_ONCE ? at + 1 : (at + 1) % s->order_count;
}

static void drop_hint(struct lt_streamer *s, struct lt_tenant *t)
{
	if (t->hinted)
		TAILQ_REMOVE(&s->hints, t, hint_link);
	t->hinted = false;
}

/* Wrong guesses would otherwise hold their room for good. */
static void drop_stale_hints(struct lt_streamer *s, struct lt_tenant *acquired)
{
	uint64_t since = acquired->hinted ? acquired->hinted_at : 0;
	struct lt_tenant *t;

	drop_hint(s, acquired);
	while ((t = TAILQ_FIRST(&s->hints)) &&
	       (t->hinted_at < since || s->stats.acquires - t->hinted_at > s->count))
		drop_hint(s, t);
}

static void forget_failure(struct lt_tenant *t)
{
	if (t->state == LT_GROUP_FAILED && t->told)
		t->state = LT_GROUP_ABSENT;
}

/* Returns 0 if the group is present, and 1 if it is worth waiting for. */
static int look_for(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err)
{
	int ret;

	switch (t->state) {
	case LT_GROUP_PRESENT:
		return 0;
	case LT_GROUP_FAILED:
		t->told = true;
		return lt_fail(err, t->status, "group %td: %s", t - s->tenants,
			       t->why ? t->why : lt_strerror(t->status));
	case LT_GROUP_ABSENT:
		ret = lt_check_room(s, t, err);
		return ret ? ret : 1;
	default:
		return 1;
	}
}

static int await(struct lt_streamer *s, struct lt_tenant *t, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	uint64_t start = lt_now();
	int ret = look_for(s, t, err);

	if (ret <= 0)
		return ret;
	t->waiters++;
	lt_stir(s);
	while (ret > 0) {
		int late = lt_monitor_wait(&s->monitor, &deadline, NULL);

		ret = look_for(s, t, err);
		if (ret > 0 && late)
			ret = lt_fail(err, -EAGAIN, "%s has not arrived yet", LT_TENANT(s, t));
	}
	t->waiters--;
	s->stats.waits++;
	s->stats.wait_ns += lt_now() - start;
	return ret;
}

static int hold(struct lt_streamer *s, struct lt_tenant *t, struct lt_tensor **tensors,
		struct lt_error *err)
{
	int ret = t->holds ? 0 : lt_loan_new(s, t, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", LT_TENANT(s, t));
	for (size_t i = 0; i < t->count; i++)
		tensors[i] = t->loan->tensors[i];
	t->holds++;
	t->used_at = ++s->stats.acquires;
	step_past(s, t);
	drop_stale_hints(s, t);
	return 0;
}

int lt_streamer_acquire(struct lt_streamer *s, size_t group, int timeout_ms,
			struct lt_tensor **tensors, struct lt_error *err)
{
	struct lt_tenant *t;
	/* A mapped group that stays is never read again, and would show a change or raise SIGBUS.
	 */
	int ret = group < s->count ? lt_check_mapped_files(&s->tenants[group], err) : 0;

	if (ret)
		return lt_fail_in(err, ret, "group %zu", group);
	ret = enter(s, group, err);
	if (ret)
		return ret;
	t = &s->tenants[group];
	forget_failure(t);
	skip_to(s, t);
	ret = await(s, t, timeout_ms, err);
	if (!ret)
		ret = hold(s, t, tensors, err);
	s->asked = ret == -EAGAIN ? t : NULL;
	lt_stir(s);
	lt_monitor_unlock(&s->monitor);
	return ret;
}

int lt_streamer_release(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	struct lt_loan *loan = NULL;
	struct lt_tenant *t;
	int ret = enter(s, group, err);

	if (ret)
		return ret;
	t = &s->tenants[group];
	if (!t->holds)
		ret = lt_fail(err, -EINVAL, "%s is not held", LT_TENANT(s, t));
	else if (!--t->holds)
		loan = t->loan;
	lt_monitor_unlock(&s->monitor);
	if (loan)
		lt_loan_return(loan);
	return ret;
}

int lt_streamer_hint(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	struct lt_tenant *t;
	int ret = enter(s, group, err);

	if (ret)
		return ret;
	t = &s->tenants[group];
	forget_failure(t);
	drop_hint(s, t);
	TAILQ_INSERT_TAIL(&s->hints, t, hint_link);
	t->hinted = true;
	t->hinted_at = s->stats.acquires;
	lt_stir(s);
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
