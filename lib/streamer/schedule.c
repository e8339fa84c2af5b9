// SPDX-License-Identifier: MIT
/*
 * What to bring next, and what to evict for it. The wishes are served strictly in turn, and one
 * takes room only from groups that are needed later, so nothing is read ahead to be thrown away.
 */
#include "base/error.h"
#include "streamer/streamer.h"

struct wishes {
	struct lt_tenant **list;
	size_t count;
	size_t demands; /* the first so many, for which even kept groups make way */
};

static void wish(struct wishes *w, struct lt_tenant *t)
{
	if (!t || t->wish)
		return;
	w->list[w->count++] = t;
	t->wish = w->count;
}

static size_t turns_ahead(const struct lt_streamer *s)
{
	return s->order_count - (s->opts.flags & LT_STREAMER_ONCE ? s->cursor : 0);
}

static struct lt_tenant *turn(const struct lt_streamer *s, size_t ahead)
{
	return s->order[(s->cursor + ahead) % s->order_count];
}

/* The order as far as the window reaches, and always to one group that the ring is for. */
static void wish_for_order(struct lt_streamer *s, struct wishes *w)
{
	const struct lt_tenant *held;
	uint64_t taken = 0;
	bool first = true;

	TAILQ_FOREACH(held, &s->here, link)
		taken += held->loans && held->ordered && !held->kept ? held->size : 0;
	for (size_t i = 0; i < turns_ahead(s); i++) {
		struct lt_tenant *t = turn(s, i);

		if (!t->kept && !t->loans && t->distance == i) {
			taken += t->size;
			if (taken > s->window && !first)
				return;
			first = false;
		}
		wish(w, t);
	}
}

static struct wishes list_wishes(struct lt_streamer *s)
{
	struct lt_tenant *t, *end = s->tenants + s->count;
	struct wishes w = { .list = s->wishes };

	for (t = s->tenants; t < end; t++) {
		t->wish = 0;
		t->distance = s->order_count;
		if (t->waiters)
			wish(&w, t);
	}
	for (size_t i = turns_ahead(s); i--;)
		turn(s, i)->distance = i;
	wish(&w, s->asked);
	w.demands = w.count;
	TAILQ_FOREACH(t, &s->hints, hint_link)
		wish(&w, t);
	for (t = s->tenants; t < end; t++)
		if (t->resident && !t->ordered)
			wish(&w, t);
	wish_for_order(s, &w);
	return w;
}

/* Above all that nobody wishes for, and above later wishes. Number 0 is above them all. */
static uint64_t worth_of_wish(const struct lt_streamer *s, size_t number)
{
	return s->order_count + s->stats.acquires + 2 + (s->count - number);
}

/*
 * From the least: groups of the order that are out of the window, by their next turn; on-demand
 * groups, by their last use; wishes; and groups at home, by their next turn.
 */
static uint64_t worth(const struct lt_streamer *s, const struct lt_tenant *t)
{
	uint64_t nearness = s->order_count - t->distance;

	if (t->loans || t->resident)
		return LT_WORTH_HELD;
	if (t->waiters)
		return LT_WORTH_AWAITED;
	if (t->kept && (lt_is_mapped(s) || t->offset == t->home))
		return worth_of_wish(s, 0) + nearness;
	if (t->wish)
		return worth_of_wish(s, t->wish);
	return t->ordered ? nearness : s->order_count + 1 + t->used_at;
}

static void appraise(struct lt_streamer *s)
{
	struct lt_tenant *t;

	TAILQ_FOREACH(t, &s->here, link)
		t->worth = worth(s, t);
}

/* Lowers the bar as far as still leaves room. */
static bool find_cheapest(const struct lt_streamer *s, struct lt_search *search)
{
	uint64_t too_low = 0; /* all below this */

	if (!s->backing->find(s, search))
		return false;
	while (too_low < search->bar) {
		struct lt_search lower = *search;

		lower.bar = too_low ? too_low + (search->bar - too_low) / 2 : 0;
		if (s->backing->find(s, &lower))
			*search = lower;
		else
			too_low = lower.bar + 1;
	}
	return true;
}

static struct lt_search anywhere(const struct lt_streamer *s, const struct lt_tenant *t,
				 uint64_t bar)
{
	return (struct lt_search){
		.start = s->resident_end, .end = s->room, .size = t->size, .bar = bar
	};
}

static bool find_room(const struct lt_streamer *s, const struct lt_tenant *t, bool demanded,
		      struct lt_search *search)
{
	uint64_t bar =
		demanded ? worth_of_wish(s, 0) + s->order_count + 1 : worth_of_wish(s, t->wish);

	if (t->resident) {
		*search = (struct lt_search){ .offset = t->home, .size = t->size };
		return true;
	}
	*search = anywhere(s, t, bar);
	search->start = t->kept ? t->home : s->ring_start;
	search->end = t->kept ? t->home + t->size : s->room;
	search->elbow = t->elbow;
	if (find_cheapest(s, search))
		return true;
	*search = anywhere(s, t, bar);
	return demanded && find_cheapest(s, search);
}

static bool in_the_way(const struct lt_streamer *s, const struct lt_search *search,
		       const struct lt_tenant *t)
{
	if (lt_is_mapped(s))
		return t->worth < search->bar;
	return t->offset < search->offset + search->size && search->offset < t->offset + t->size;
}

void lt_evict(struct lt_streamer *s, struct lt_tenant *t)
{
	TAILQ_REMOVE(&s->here, t, link);
	t->state = LT_GROUP_ABSENT;
	s->stats.bytes_used -= t->size;
	if (!t->leaving)
		SLIST_INSERT_HEAD(&s->leaving, t, leaving_link);
	t->leaving = true;
}

/* False, with nothing changed, until those in the way have arrived. */
static bool make_room(struct lt_streamer *s, const struct lt_search *search)
{
	struct lt_tenant *t, *next;

	TAILQ_FOREACH(t, &s->here, link)
		if (t->state == LT_GROUP_ARRIVING && in_the_way(s, search, t))
			return false;
	for (t = TAILQ_FIRST(&s->here); t; t = next) {
		next = TAILQ_NEXT(t, link);
		if (in_the_way(s, search, t))
			lt_evict(s, t);
	}
	return true;
}

static void move_in(struct lt_streamer *s, struct lt_tenant *t, uint64_t offset)
{
	struct lt_tenant *after = TAILQ_FIRST(&s->here);

	while (after && after->offset < offset)
		after = TAILQ_NEXT(after, link);
	if (after)
		TAILQ_INSERT_BEFORE(after, t, link);
	else
		TAILQ_INSERT_TAIL(&s->here, t, link);
	t->offset = offset;
	t->state = LT_GROUP_ARRIVING;
	t->used_at = s->stats.acquires;
	t->inbound = t->nbytes;
	s->inbound += t->nbytes;
	s->stats.bytes_used += t->size;
	s->stats.bytes_peak = lt_max(s->stats.bytes_peak, s->stats.bytes_used);
}

struct lt_tenant *lt_choose_next(struct lt_streamer *s)
{
	struct wishes w = list_wishes(s);
	struct lt_search search;
	size_t i = 0;

	while (i < w.count && w.list[i]->state != LT_GROUP_ABSENT)
		i++;
	if (i == w.count || (i >= w.demands && s->inbound > LT_INBOUND_MAX))
		return NULL;
	appraise(s);
	if (!find_room(s, w.list[i], i < w.demands, &search) || !make_room(s, &search))
		return NULL;
	move_in(s, w.list[i], search.offset);
	return w.list[i];
}

int lt_check_room(struct lt_streamer *s, const struct lt_tenant *t, struct lt_error *err)
{
	struct lt_search search = anywhere(s, t, LT_WORTH_HELD);
	uint64_t held = 0, referred = 0, left;
	const struct lt_tenant *other;

	appraise(s);
	if (t->resident || s->backing->find(s, &search))
		return 0;
	TAILQ_FOREACH(other, &s->here, link) {
		if (other->resident || !other->loans)
			continue;
		held += other->holds ? other->size : 0;
		referred += other->holds ? 0 : other->size;
	}
	left = s->room - s->resident_end - held - referred;
	lt_error_set(err, -ENOBUFS,
		     "%s needs %" PRIu64 " bytes, and %" PRIu64 " of the budget are left: %" PRIu64
		     " are resident, %" PRIu64 " acquired, and %" PRIu64
		     " released but still referenced",
		     LT_TENANT(s, t), t->size, left, s->resident_end, held, referred);
	if (err && left >= t->size)
		return lt_fail(err, -ENOBUFS,
			       "%s; those split what is left into pieces of at most %" PRIu64,
			       err->message, search.widest);
	return -ENOBUFS;
}
