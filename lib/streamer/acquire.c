// SPDX-License-Identifier: MIT
/* Acquiring, releasing and hinting. */
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "streamer/backing.h"
#include "streamer/order.h"

/*
 * A lease is the tensors that a group's holders are given, from a first acquire to the last
 * release. They have storage of their own, so the lease lasts until the last view of them has gone,
 * and keeps the group from being evicted until then.
 */
struct lt_lease {
	lt_refs refs; /* the holders', and one for each tensor's storage */
	struct lt_streamer *streamer;
	struct lt_group_state *group;
	struct lt_tensor *tensors[];
};

static void lease_unref(void *arg)
{
	struct lt_lease *lease = arg;
	struct lt_streamer *s = lease->streamer;
	struct lt_group_state *g = lease->group;

	if (!lt_refs_put(&lease->refs))
		return;
	if (g->fences)
		lt_storage_hold(g->fences, s->opts.stream);
	if (!lt_monitor_enter(&s->monitor, NULL)) {
		lt_room_end_lease(s, g);
		lt_streamer_wake(s);
		lt_monitor_unlock(&s->monitor);
	}
	lt_streamer_unref(s);
	free(lease);
}

/* Read-only, since what was written would last only until the group is evicted. */
static int lease_tensor(struct lt_tensor **out, struct lt_lease *lease,
			const struct lt_tensor *view, struct lt_error *err)
{
	const struct lt_storage *under = view->storage;
	struct lt_layout layout = lt_tensor_layout(view);
	struct lt_storage *storage;
	int ret = lt_tensor_describe(out, &layout, lt_tensor_naming(view), err);

	if (ret)
		return ret;
	storage = (*out)->storage = lt_storage_new(0);
	if (!storage)
		return lt_fail_nomem(err);
	storage->flags = under->flags & LT_TENSOR_MAPPED;
	storage->device = under->device;
	storage->data = lt_tensor_address(view);
	storage->size = view->span;
	storage->mapping = under->mapping;
	storage->mapping_offset = under->mapping_offset;
	storage->checked = under->checked;
	storage->origin = under->origin;
	storage->origin_offset = under->origin_offset;
	storage->lender = lease->group->fences;
	storage->release = lease_unref;
	storage->release_arg = lease;
	lt_refs_get(&lease->refs);
	return 0;
}

static void drop_tensors(struct lt_lease *lease)
{
	for (size_t i = 0; i < lease->group->count; i++)
		lt_tensor_unref(lease->tensors[i]);
}

/* Sets g->lease. Needs the lock. */
static int lease_new(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	struct lt_lease *lease = calloc(1, sizeof(*lease) + g->count * sizeof(struct lt_tensor *));
	int ret = 0;

	if (!lease)
		return lt_fail_nomem(err);
	atomic_init(&lease->refs, 1);
	lease->streamer = s;
	lease->group = g;
	for (size_t i = 0; i < g->count && !ret; i++)
		ret = lease_tensor(&lease->tensors[i], lease, g->members[i].view, err);
	if (ret) {
		drop_tensors(lease);
		free(lease);
		return ret;
	}
	lt_refs_get(&s->refs);
	lt_room_begin_lease(s, g);
	g->lease = lease;
	return 0;
}

/* Drops the holders' references. It may take the lock. */
static void lease_end(struct lt_lease *lease)
{
	drop_tensors(lease);
	lease_unref(lease);
}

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
	s->cursor = lt_order_next_place(g, s->cursor);
}

/* Resident groups can be passed over, as the caller may hold them throughout. */
static void step_past(struct lt_streamer *s, const struct lt_group_state *g)
{
	size_t at = s->cursor;

	if (!g->ordered)
		return;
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

static void forget_failure(struct lt_streamer *s, struct lt_group_state *g)
{
	if (g->state == LT_GROUP_FAILED && g->reported)
		lt_group_set_state(s, g, LT_GROUP_ABSENT);
}

/* Returns 0 if the group is present, and 1 if it is worth waiting for. */
static int poll_group(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	if (g->state == LT_GROUP_FAILED) {
		g->reported = true;
		return lt_fail(err, g->status, "group %td: %s", g - s->groups,
			       g->message ? g->message : lt_strerror(g->status));
	}
	if (g->state == LT_GROUP_ABSENT && lt_room_check(s, g, err))
		return -ENOBUFS;
	return g->state != LT_GROUP_PRESENT;
}

static int await(struct lt_streamer *s, struct lt_group_state *g, int timeout_ms,
		 struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	uint64_t start = lt_now();
	int ret = poll_group(s, g, err);

	if (ret <= 0)
		return ret;
	if (!g->waiters++)
		TAILQ_INSERT_TAIL(&s->awaited, g, wait_link);
	lt_streamer_wake(s);
	while (ret > 0) {
		int late = lt_monitor_wait(&s->monitor, &deadline, NULL);

		ret = poll_group(s, g, err);
		if (ret > 0 && late)
			ret = lt_fail(err, -EAGAIN, "%s has not arrived yet", LT_GROUP_LABEL(s, g));
	}
	if (!--g->waiters)
		TAILQ_REMOVE(&s->awaited, g, wait_link);
	s->stats.waits++;
	s->stats.wait_ns += lt_now() - start;
	return ret;
}

static int hold(struct lt_streamer *s, struct lt_group_state *g, struct lt_tensor **tensors,
		struct lt_error *err)
{
	int ret = g->holds ? 0 : lease_new(s, g, err);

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
	int ret = 0;

	if (group < s->count && s->backing->check)
		ret = s->backing->check(&s->groups[group], err);
	if (ret)
		return lt_fail_in(err, ret, "group %zu", group);
	ret = lock_for(s, group, err);
	if (ret)
		return ret;
	g = &s->groups[group];
	forget_failure(s, g);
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
		lease_end(lease);
	return ret;
}

int lt_streamer_hint(struct lt_streamer *s, size_t group, struct lt_error *err)
{
	struct lt_group_state *g;
	int ret = lock_for(s, group, err);

	if (ret)
		return ret;
	g = &s->groups[group];
	forget_failure(s, g);
	drop_hint(s, g);
	TAILQ_INSERT_TAIL(&s->hints, g, hint_link);
	g->hinted = true;
	g->hinted_at = s->stats.acquires;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
	return 0;
}

int lt_streamer_fd(struct lt_streamer *s, struct lt_error *err)
{
	return lt_monitor_fd(&s->monitor, err);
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
