// SPDX-License-Identifier: MIT
/*
 * What to read next and what to evict for it, and the fetchers that read it. state.h has the states
 * that they move a group through.
 *
 * After each event the wanted groups are listed anew, the most urgent first: those that callers
 * wait for, hints, resident groups, and then the order as far as the window reaches. Only the first
 * that is absent is ever placed. It evicts only groups that are needed later than itself, so
 * nothing is read ahead to be thrown away.
 */
#include "streamer/schedule.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "streamer/backing.h"

/* The priority of a group that cannot be evicted; and of one that is about to be handed out. */
#define PRIORITY_HELD UINT64_MAX
#define PRIORITY_AWAITED (UINT64_MAX - 1)

/* The functions from here to lt_schedule_check_room() need the lock. */

static void want(struct lt_streamer *s, struct lt_group_state *g)
{
	if (!g || g->wanted)
		return;
	s->wanted[s->wanted_count++] = g;
	g->wanted = s->wanted_count;
}

static size_t places_ahead(const struct lt_streamer *s)
{
	return s->order_count - (s->opts.flags & LT_STREAMER_ONCE ? s->cursor : 0);
}

static struct lt_group_state *upcoming(const struct lt_streamer *s, size_t ahead)
{
	return s->order[(s->cursor + ahead) % s->order_count];
}

/* The order as far as the window reaches, and always to one group that the ring is for. */
static void want_order(struct lt_streamer *s)
{
	const struct lt_group_state *held;
	uint64_t taken = 0;
	bool first = true;

	TAILQ_FOREACH(held, &s->placed, link)
		taken += held->leases && held->ordered && !held->kept ? held->size : 0;
	for (size_t i = 0; s->order_count && i < places_ahead(s); i++) {
		struct lt_group_state *g = upcoming(s, i);

		if (!g->kept && !g->leases && g->distance == i) {
			taken += g->size;
			if (taken > s->window && !first)
				return;
			first = false;
		}
		want(s, g);
	}
}

/* Returns how many of the first are being acquired, and so may evict even kept groups. */
static size_t list_wanted(struct lt_streamer *s)
{
	struct lt_group_state *g, *end = s->groups + s->count;
	size_t demands;

	s->wanted_count = 0;
	for (g = s->groups; g < end; g++) {
		g->wanted = 0;
		g->distance = s->order_count;
		if (g->waiters)
			want(s, g);
	}
	for (size_t i = places_ahead(s); i--;)
		upcoming(s, i)->distance = i;
	want(s, s->timed_out);
	demands = s->wanted_count;
	TAILQ_FOREACH(g, &s->hints, hint_link)
		want(s, g);
	for (g = s->groups; g < end; g++)
		if (g->resident && !g->ordered)
			want(s, g);
	want_order(s);
	return demands;
}

/* Above all groups that are not wanted, and those later in the list. Number 0 is above all. */
static uint64_t priority_of_wanted(const struct lt_streamer *s, size_t number)
{
	return s->order_count + s->stats.acquires + 2 + (s->count - number);
}

/*
 * From the lowest: groups of the order that are out of the window, by their next use; on-demand
 * groups, by their last use; wanted groups; and kept groups at their own offsets, by their next
 * use.
 */
static uint64_t priority_of(const struct lt_streamer *s, const struct lt_group_state *g)
{
	uint64_t nearness = s->order_count - g->distance;

	if (g->leases || g->resident)
		return PRIORITY_HELD;
	if (g->waiters)
		return PRIORITY_AWAITED;
	if (g->kept && (lt_is_mapped(s) || g->offset == g->kept_offset))
		return priority_of_wanted(s, 0) + nearness;
	if (g->wanted)
		return priority_of_wanted(s, g->wanted);
	return g->ordered ? nearness : s->order_count + 1 + g->used_at;
}

static void update_priorities(struct lt_streamer *s)
{
	struct lt_group_state *g;

	TAILQ_FOREACH(g, &s->placed, link)
		g->priority = priority_of(s, g);
}

/* Bisects for the lowest min_priority that still leaves room, so as to evict the least. */
static bool find_cheapest(const struct lt_streamer *s, struct lt_search *search)
{
	uint64_t too_low = 0; /* all below this */

	if (!s->backing->find(s, search))
		return false;
	while (too_low < search->min_priority) {
		struct lt_search lower = *search;

		lower.min_priority = too_low ? too_low + (search->min_priority - too_low) / 2 : 0;
		if (s->backing->find(s, &lower))
			*search = lower;
		else
			too_low = lower.min_priority + 1;
	}
	return true;
}

static struct lt_search search_anywhere(const struct lt_streamer *s, const struct lt_group_state *g,
					uint64_t min_priority)
{
	return (struct lt_search){ .start = s->resident_end,
				   .end = s->capacity,
				   .size = g->size,
				   .min_priority = min_priority };
}

static bool find_room(const struct lt_streamer *s, const struct lt_group_state *g, bool demanded,
		      struct lt_search *search)
{
	uint64_t min_priority = demanded ? priority_of_wanted(s, 0) + s->order_count + 1 :
					   priority_of_wanted(s, g->wanted);

	if (g->resident) {
		*search = (struct lt_search){ .offset = g->kept_offset, .size = g->size };
		return true;
	}
	*search = search_anywhere(s, g, min_priority);
	search->start = g->kept ? g->kept_offset : s->ring_start;
	search->end = g->kept ? g->kept_offset + g->size : s->capacity;
	search->headroom = g->headroom;
	if (find_cheapest(s, search))
		return true;
	*search = search_anywhere(s, g, min_priority);
	return demanded && find_cheapest(s, search);
}

static bool must_evict(const struct lt_streamer *s, const struct lt_search *search,
		       const struct lt_group_state *g)
{
	if (lt_is_mapped(s))
		return g->priority < search->min_priority;
	return g->offset < search->offset + search->size && search->offset < g->offset + g->size;
}

/* Takes a group out of its room. No other fetcher may be placing a group. */
static void evict(struct lt_streamer *s, struct lt_group_state *g)
{
	TAILQ_REMOVE(&s->placed, g, link);
	g->state = LT_GROUP_ABSENT;
	s->stats.bytes_used -= g->size;
	if (!g->evicted)
		SLIST_INSERT_HEAD(&s->evicted, g, evicted_link);
	g->evicted = true;
}

/* Returns false, with nothing changed, while a group that must go is still arriving. */
static bool evict_for(struct lt_streamer *s, const struct lt_search *search)
{
	struct lt_group_state *g, *next;

	TAILQ_FOREACH(g, &s->placed, link)
		if (g->state == LT_GROUP_ARRIVING && must_evict(s, search, g))
			return false;
	for (g = TAILQ_FIRST(&s->placed); g; g = next) {
		next = TAILQ_NEXT(g, link);
		if (must_evict(s, search, g))
			evict(s, g);
	}
	return true;
}

static void place(struct lt_streamer *s, struct lt_group_state *g, uint64_t offset)
{
	struct lt_group_state *after = TAILQ_FIRST(&s->placed);

	while (after && after->offset < offset)
		after = TAILQ_NEXT(after, link);
	if (after)
		TAILQ_INSERT_BEFORE(after, g, link);
	else
		TAILQ_INSERT_TAIL(&s->placed, g, link);
	g->offset = offset;
	g->state = LT_GROUP_ARRIVING;
	g->used_at = s->stats.acquires;
	g->pending = g->nbytes;
	s->pending += g->nbytes;
	s->stats.bytes_used += g->size;
	s->stats.bytes_peak = lt_max(s->stats.bytes_peak, s->stats.bytes_used);
}

/* Places the group to read next, or returns NULL. No fetcher may be placing another. */
static struct lt_group_state *place_next(struct lt_streamer *s)
{
	size_t i = 0, demands = list_wanted(s);
	struct lt_search search;

	while (i < s->wanted_count && s->wanted[i]->state != LT_GROUP_ABSENT)
		i++;
	if (i == s->wanted_count || (i >= demands && s->pending > LT_PENDING_MAX))
		return NULL;
	update_priorities(s);
	if (!find_room(s, s->wanted[i], i < demands, &search) || !evict_for(s, &search))
		return NULL;
	place(s, s->wanted[i], search.offset);
	return s->wanted[i];
}

int lt_schedule_check_room(struct lt_streamer *s, const struct lt_group_state *g,
			   struct lt_error *err)
{
	struct lt_search search = search_anywhere(s, g, PRIORITY_HELD);
	uint64_t held = 0, referred = 0, left;
	const struct lt_group_state *other;

	update_priorities(s);
	if (g->resident || s->backing->find(s, &search))
		return 0;
	TAILQ_FOREACH(other, &s->placed, link) {
		if (other->resident || !other->leases)
			continue;
		held += other->holds ? other->size : 0;
		referred += other->holds ? 0 : other->size;
	}
	left = s->capacity - s->resident_end - held - referred;
	lt_error_set(err, -ENOBUFS,
		     "%s needs %" PRIu64 " bytes, and %" PRIu64 " of the budget are left: %" PRIu64
		     " are resident, %" PRIu64 " acquired, and %" PRIu64
		     " released but still referenced",
		     LT_GROUP_LABEL(s, g), g->size, left, s->resident_end, held, referred);
	if (err && left >= g->size)
		return lt_fail(err, -ENOBUFS,
			       "%s; those split what is left into pieces of at most %" PRIu64,
			       err->message, search.widest);
	return -ENOBUFS;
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
		evict(s, g);
		free(g->message);
		g->message = strdup(failure->message);
		g->status = failure->code;
		g->reported = false;
	} else {
		s->stats.bytes_loaded += g->nbytes;
	}
	g->state = failure ? LT_GROUP_FAILED : LT_GROUP_PRESENT;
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
