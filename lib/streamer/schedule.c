// SPDX-License-Identifier: MIT
/*
 * What to read next, and the fetchers that read it. state.h has the states that they move a group
 * through.
 *
 * After each event the wanted groups are listed anew, the most urgent first: those that callers
 * wait for, hints, resident groups, and then the order as far as the window reaches. Only the first
 * that is absent is ever placed, so of the kept groups only the next that is absent is listed.
 */
#include "streamer/schedule.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "streamer/backing.h"
#include "streamer/order.h"

/* Groups of the ring that are read ahead, however small they are. It bounds each event's work. */
#define AHEAD_MAX 64

/* The functions from here to place_next() need the lock. */

static void want(struct lt_streamer *s, struct lt_group_state *g)
{
	if (!g || g->wanted)
		return;
	s->wanted[s->wanted_count++] = g;
	g->wanted = s->wanted_count;
}

/* The order as far as the window reaches, and always to one group that the ring is for. */
static void want_order(struct lt_streamer *s)
{
	size_t end = lt_order_places_left(s), kept = lt_order_next_absent(s), seen = 0;
	uint64_t taken = s->leased_ordered_bytes;
	bool first = true;

	for (size_t i = lt_order_next_in_ring(s, 0); i < end; i = lt_order_next_in_ring(s, i + 1)) {
		struct lt_group_state *g = lt_order_ahead(s, i);

		if (kept < i)
			want(s, lt_order_ahead(s, kept));
		if (seen++ == AHEAD_MAX)
			return;
		if (!g->leases && lt_order_distance(s, g) == i) {
			taken += g->size;
			if (taken > s->window && !first)
				return;
			first = false;
		}
		want(s, g);
	}
	if (kept < end)
		want(s, lt_order_ahead(s, kept));
}

/* The next of those that the order does not bring in. */
static void want_resident(struct lt_streamer *s)
{
	for (; s->next_resident < s->kept_count; s->next_resident++) {
		struct lt_group_state *g = s->kept[s->next_resident];

		if (g->resident && !g->ordered && g->state == LT_GROUP_ABSENT) {
			want(s, g);
			return;
		}
	}
}

/* Returns how many of the first are being acquired, and so may evict even kept groups. */
static size_t list_wanted(struct lt_streamer *s)
{
	struct lt_group_state *g;
	size_t demands;

	while (s->wanted_count)
		s->wanted[--s->wanted_count]->wanted = 0;
	TAILQ_FOREACH(g, &s->awaited, wait_link)
		want(s, g);
	want(s, s->timed_out);
	demands = s->wanted_count;
	TAILQ_FOREACH(g, &s->hints, hint_link)
		want(s, g);
	want_resident(s);
	if (s->order_count)
		want_order(s);
	return demands;
}

/* Places the group to read next, or returns NULL. No fetcher may be placing another. */
static struct lt_group_state *place_next(struct lt_streamer *s)
{
	size_t i = 0, demands = list_wanted(s);

	while (i < s->wanted_count && s->wanted[i]->state != LT_GROUP_ABSENT)
		i++;
	if (i == s->wanted_count || (i >= demands && s->pending > LT_PENDING_MAX))
		return NULL;
	return lt_room_place(s, s->wanted[i], i < demands) ? s->wanted[i] : NULL;
}

/* Waits for a group to read, and sets s->placing. Returns NULL when the streamer closes. */
static struct lt_group_state *next_group(struct lt_streamer *s)
{
	struct lt_group_state *g = NULL;

	lt_monitor_lock(&s->monitor);
	while (!s->closing) {
		if (s->reschedule && !s->placing) {
			g = place_next(s);
			s->reschedule = s->placing = g;
			if (g)
				break;
		}
		lt_monitor_wait(&s->monitor, NULL, NULL);
	}
	lt_monitor_unlock(&s->monitor);
	return g;
}

/* One that cannot be reclaimed stays on the list, so that no group is ever written over it. */
static int reclaim_evicted(struct lt_streamer *s, struct lt_error *err)
{
	for (struct lt_group_state *g; (g = SLIST_FIRST(&s->evicted));) {
		int ret = s->backing->reclaim(s, g, err);

		if (ret)
			return ret;
		SLIST_REMOVE_HEAD(&s->evicted, evicted_link);
		g->evicted = false;
	}
	return 0;
}

static void complete(struct lt_streamer *s, struct lt_group_state *g,
		     const struct lt_error *failure)
{
	lt_monitor_lock(&s->monitor);
	/* Evicting it changes the lists that a fetcher which is placing a group uses. */
	while (failure && s->placing)
		lt_monitor_wait(&s->monitor, NULL, NULL);
	s->pending -= g->pending;
	if (failure) {
		lt_room_evict(s, g);
		free(g->message);
		g->message = strdup(failure->message);
		g->status = failure->code;
		g->reported = false;
	} else {
		s->stats.bytes_loaded += g->nbytes;
	}
	lt_group_set_state(s, g, failure ? LT_GROUP_FAILED : LT_GROUP_PRESENT);
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
}

static void *run_fetcher(void *arg)
{
	struct lt_streamer *s = arg;
	struct lt_error err;

	for (struct lt_group_state *g; (g = next_group(s));) {
		int ret = reclaim_evicted(s, &err);

		if (!ret && s->backing->start)
			ret = s->backing->start(s, g, &err);

		lt_monitor_lock(&s->monitor);
		s->placing = false;
		lt_streamer_wake(s);
		lt_monitor_unlock(&s->monitor);

		if (!ret)
			ret = s->backing->finish(s, g, &err);
		complete(s, g, ret ? &err : NULL);
	}
	return NULL;
}

int lt_fetchers_start(struct lt_streamer *s, struct lt_error *err)
{
	for (; s->fetcher_count < lt_min(LT_FETCHERS, s->count); s->fetcher_count++) {
		int ret = lt_thread_start(&s->fetchers[s->fetcher_count], "lt-streamer",
					  run_fetcher, s, err);

		if (ret)
			return ret;
	}
	return 0;
}

void lt_fetchers_stop(struct lt_streamer *s)
{
	lt_monitor_lock(&s->monitor);
	s->closing = true;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
	while (s->fetcher_count)
		pthread_join(s->fetchers[--s->fetcher_count], NULL);
}
