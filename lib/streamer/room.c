// SPDX-License-Identifier: MIT
/*
 * Finding room for a group. It evicts only groups that are needed later than itself, so nothing is
 * read ahead to be thrown away.
 *
 * The work must not grow with the number of groups. Those at home are in nobody's way, unless the
 * caller holds more than the ring has room for. A ring of a few groups is searched whole. In one of
 * many, such as a cache of experts, a search looks only around a few gaps, and then around the few
 * groups that are next to be evicted.
 */
#include "streamer/room.h"

#include "base/error.h"
#include "streamer/backing.h"
#include "streamer/order.h"

/* The priority of a group that cannot be evicted; and of one that is about to be handed out. */
#define PRIORITY_HELD UINT64_MAX
#define PRIORITY_AWAITED (UINT64_MAX - 1)

/* The most loose groups that are searched whole; and the gaps, or groups, to try among more. */
#define FEW_GROUPS 16
#define CANDIDATES 8

static uint64_t end_of(const struct lt_group_state *g)
{
	return g ? g->offset + g->size : 0;
}

static struct lt_group_state *previous(const struct lt_group_state *g)
{
	return TAILQ_PREV(g, lt_group_list, link);
}

struct lt_walk lt_walk_start(const struct lt_streamer *s, const struct lt_search *search)
{
	return (struct lt_walk){
		.loose = search->before ? TAILQ_NEXT(search->before, link) : TAILQ_FIRST(&s->loose),
		.kept = s->kept,
		.kept_end = s->kept + (search->among_kept ? s->kept_count : 0),
	};
}

struct lt_group_state *lt_walk_next(struct lt_walk *walk)
{
	struct lt_group_state *g = walk->loose;

	while (walk->kept < walk->kept_end && !(*walk->kept)->at_home)
		walk->kept++;
	if (walk->kept < walk->kept_end && (!g || (*walk->kept)->offset < g->offset))
		return *walk->kept++;
	walk->loose = g ? TAILQ_NEXT(g, link) : NULL;
	return g;
}

/* Above all groups that are not wanted, and those later in the list. Number 0 is above all. */
static uint64_t priority_of_wanted(const struct lt_streamer *s, size_t number)
{
	return s->order_count + s->stats.acquires + 2 + (s->count - number);
}

/*
 * From the lowest: groups of the order that are out of the window, by their next use; on-demand
 * groups, by their last use; wanted groups; and groups at home, by their next use.
 */
uint64_t lt_room_priority(const struct lt_streamer *s, const struct lt_group_state *g)
{
	if (g->leases || g->resident)
		return PRIORITY_HELD;
	if (g->waiters)
		return PRIORITY_AWAITED;
	if (g->at_home)
		return priority_of_wanted(s, 0) + s->order_count - lt_order_distance(s, g);
	if (g->wanted)
		return priority_of_wanted(s, g->wanted);
	return g->ordered ? s->order_count - lt_order_distance(s, g) :
			    s->order_count + 1 + g->used_at;
}

static struct lt_search search_in(const struct lt_group_state *g, uint64_t start, uint64_t end,
				  uint64_t min_priority)
{
	return (struct lt_search){ .start = start,
				   .end = end,
				   .from = start,
				   .to = end,
				   .size = g->size,
				   .min_priority = min_priority };
}

static struct lt_search search_anywhere(const struct lt_streamer *s, const struct lt_group_state *g,
					uint64_t min_priority)
{
	struct lt_search search = search_in(g, s->resident_end, s->capacity, min_priority);

	search.among_kept = true;
	return search;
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

/* The part of a search in which its group would touch @anchor, and the gaps next to that. */
static struct lt_search search_around(struct lt_search search, const struct lt_group_state *anchor,
				      uint64_t min_priority)
{
	const struct lt_group_state *after = anchor;

	search.before = previous(anchor);
	while (search.before && end_of(search.before) + search.size > anchor->offset)
		search.before = previous(search.before);
	while (after && after->offset < end_of(anchor) + search.size)
		after = TAILQ_NEXT(after, link);
	search.from = lt_max(search.start, end_of(search.before));
	search.to = after ? after->offset : search.end;
	search.min_priority = min_priority;
	return search;
}

static bool find_gap(struct lt_streamer *s, struct lt_search *search)
{
	struct lt_group_state *g = TAILQ_LAST(&s->loose, lt_group_list);

	/* The room after the last group is no group's gap, so that comes first. */
	for (int i = 0; g && i <= CANDIDATES; i++, g = TAILQ_FIRST(&s->gaps)) {
		struct lt_search near = search_around(*search, g, 0);

		if (s->backing->find(s, &near)) {
			*search = near;
			return true;
		}
		if (i) {
			TAILQ_REMOVE(&s->gaps, g, gap_link);
			TAILQ_INSERT_TAIL(&s->gaps, g, gap_link);
		}
	}
	return false;
}

/* The first idle group from @g on that nothing has been said to need. */
static struct lt_group_state *next_unwanted(struct lt_group_state *g)
{
	while (g && (g->wanted || g->state == LT_GROUP_ARRIVING))
		g = TAILQ_NEXT(g, idle_link);
	return g;
}

static bool find_near_idle(const struct lt_streamer *s, struct lt_search *search)
{
	struct lt_group_state *g = next_unwanted(TAILQ_FIRST(&s->idle));
	uint64_t limit = priority_of_wanted(s, s->count);
	bool found = false;

	for (int i = 0; g && i < CANDIDATES; i++, g = next_unwanted(TAILQ_NEXT(g, idle_link))) {
		struct lt_search near = search_around(*search, g, lt_room_priority(s, g) + 1);
		bool alone = s->backing->find(s, &near);

		near.min_priority = alone ? near.min_priority : limit;
		if (!alone && !find_cheapest(s, &near))
			continue;
		*search = near;
		if (alone)
			return true;
		found = true;
		limit = near.min_priority - (near.min_priority != 0);
	}
	return found;
}

/* Mapped groups need no room in one piece, so any idle ones can make way. */
static bool evict_idle(struct lt_streamer *s, struct lt_search *search)
{
	while (lt_room_free(s) < search->size) {
		struct lt_group_state *g = next_unwanted(TAILQ_FIRST(&s->idle));

		if (!g)
			return false;
		lt_room_evict(s, g);
	}
	search->min_priority = 0;
	return true;
}

static bool find_among_many(struct lt_streamer *s, const struct lt_group_state *g,
			    struct lt_search *search)
{
	if (lt_is_mapped(s))
		return evict_idle(s, search);
	return !g->kept && (find_gap(s, search) || find_near_idle(s, search));
}

static bool find_room(struct lt_streamer *s, const struct lt_group_state *g, bool demanded,
		      struct lt_search *search)
{
	uint64_t min_priority = demanded ? priority_of_wanted(s, 0) + s->order_count + 1 :
					   priority_of_wanted(s, g->wanted);

	if (g->resident) {
		*search = (struct lt_search){ .offset = g->kept_offset, .size = g->size };
		return true;
	}
	*search = g->kept ? search_in(g, g->kept_offset, g->kept_offset + g->size, min_priority) :
			    search_in(g, s->ring_start, s->capacity, min_priority);
	search->headroom = g->headroom;
	if ((s->loose_count > FEW_GROUPS && find_among_many(s, g, search)) ||
	    find_cheapest(s, search))
		return true;
	*search = search_anywhere(s, g, min_priority);
	return demanded && find_cheapest(s, search);
}

/* Keeps s->gaps true of a loose group. A gap that has room for @size again is tried first. */
static void note_gap(struct lt_streamer *s, struct lt_group_state *g, uint64_t size)
{
	uint64_t start;

	if (!g)
		return;
	if (g->has_gap)
		TAILQ_REMOVE(&s->gaps, g, gap_link);
	start = lt_max(s->ring_start, end_of(previous(g)));
	g->has_gap = g->placed && g->offset > start;
	if (g->has_gap && g->offset - start >= size)
		TAILQ_INSERT_HEAD(&s->gaps, g, gap_link);
	else if (g->has_gap)
		TAILQ_INSERT_TAIL(&s->gaps, g, gap_link);
}

static void remove_loose(struct lt_streamer *s, struct lt_group_state *g)
{
	struct lt_group_state *next = TAILQ_NEXT(g, link);

	note_gap(s, g, 0);
	TAILQ_REMOVE(&s->loose, g, link);
	TAILQ_REMOVE(&s->idle, g, idle_link);
	note_gap(s, next, 0);
	s->loose_count--;
	s->loose_bytes -= g->size;
}

static void add_loose(struct lt_streamer *s, struct lt_group_state *g,
		      const struct lt_search *search)
{
	struct lt_group_state *next = lt_walk_start(s, search).loose;

	while (next && next->offset < g->offset)
		next = TAILQ_NEXT(next, link);
	if (next)
		TAILQ_INSERT_BEFORE(next, g, link);
	else
		TAILQ_INSERT_TAIL(&s->loose, g, link);
	TAILQ_INSERT_TAIL(&s->idle, g, idle_link);
	note_gap(s, g, g->size);
	note_gap(s, next, g->size);
	s->loose_count++;
	s->loose_bytes += g->size;
}

void lt_room_evict(struct lt_streamer *s, struct lt_group_state *g)
{
	g->placed = false;
	if (!g->at_home)
		remove_loose(s, g);
	else if (!g->resident)
		s->home_bytes -= g->size;
	g->at_home = false;
	lt_group_set_state(s, g, LT_GROUP_ABSENT);
	s->stats.bytes_used -= g->size;
	if (!g->evicted)
		SLIST_INSERT_HEAD(&s->evicted, g, evicted_link);
	g->evicted = true;
}

/* The next group that has to go for what a search has found, or NULL. */
static struct lt_group_state *next_in_way(const struct lt_streamer *s, struct lt_walk *walk,
					  const struct lt_search *search)
{
	for (struct lt_group_state *g; search->min_priority && (g = lt_walk_next(walk));) {
		if (lt_is_mapped(s) ? lt_room_priority(s, g) < search->min_priority :
				      end_of(g) > search->offset)
			return lt_is_mapped(s) || g->offset < search->offset + search->size ? g :
											      NULL;
	}
	return NULL;
}

/* Returns false, with nothing changed, while a group that must go is still arriving. */
static bool evict_for(struct lt_streamer *s, const struct lt_search *search)
{
	struct lt_walk walk = lt_walk_start(s, search), again = walk;
	struct lt_group_state *g;

	while ((g = next_in_way(s, &walk, search)))
		if (g->state == LT_GROUP_ARRIVING)
			return false;
	while ((g = next_in_way(s, &again, search)))
		lt_room_evict(s, g);
	return true;
}

bool lt_room_place(struct lt_streamer *s, struct lt_group_state *g, bool demanded)
{
	struct lt_search search;

	if (!find_room(s, g, demanded, &search) || !evict_for(s, &search))
		return false;
	g->offset = search.offset;
	g->placed = true;
	g->at_home = g->kept && (lt_is_mapped(s) || g->offset == g->kept_offset);
	if (!g->at_home)
		add_loose(s, g, &search);
	else if (!g->resident)
		s->home_bytes += g->size;
	lt_group_set_state(s, g, LT_GROUP_ARRIVING);
	g->used_at = s->stats.acquires;
	g->pending = g->nbytes;
	s->pending += g->nbytes;
	s->stats.bytes_used += g->size;
	s->stats.bytes_peak = lt_max(s->stats.bytes_peak, s->stats.bytes_used);
	return true;
}

void lt_room_begin_lease(struct lt_streamer *s, struct lt_group_state *g)
{
	if (g->leases++ || g->at_home)
		return;
	TAILQ_REMOVE(&s->idle, g, idle_link);
	s->leased_count++;
	s->leased_bytes += g->size;
	s->leased_ordered_bytes += g->ordered && !g->kept ? g->size : 0;
	s->displaced_leases += g->offset < s->ring_start && !lt_is_mapped(s);
}

void lt_room_end_lease(struct lt_streamer *s, struct lt_group_state *g)
{
	if (--g->leases || g->at_home)
		return;
	/* Of the order, the group that was used last is needed last. */
	if (g->ordered)
		TAILQ_INSERT_HEAD(&s->idle, g, idle_link);
	else
		TAILQ_INSERT_TAIL(&s->idle, g, idle_link);
	s->leased_count--;
	s->leased_bytes -= g->size;
	s->leased_ordered_bytes -= g->ordered && !g->kept ? g->size : 0;
	s->displaced_leases -= g->offset < s->ring_start && !lt_is_mapped(s);
}

/* Whether a group's own room or the ring has space for it, which takes no look at the kept ones. */
static bool has_room_nearby(const struct lt_streamer *s, const struct lt_group_state *g)
{
	struct lt_search search = search_in(g, s->ring_start, s->capacity, PRIORITY_HELD);
	uint64_t ring = s->capacity - s->ring_start;

	/* The leased groups cut the ring into at most one piece more than their number. */
	if (s->leased_bytes <= ring && (ring - s->leased_bytes) / (s->leased_count + 1) >= g->size)
		return true;
	if (g->kept && (lt_is_mapped(s) ? s->leased_bytes <= ring : !s->displaced_leases))
		return true;
	return s->backing->find(s, &search);
}

int lt_room_check(const struct lt_streamer *s, const struct lt_group_state *g, struct lt_error *err)
{
	struct lt_search search = search_anywhere(s, g, PRIORITY_HELD);
	struct lt_walk walk = lt_walk_start(s, &search);
	uint64_t held = 0, referred = 0, left;

	if (g->resident || has_room_nearby(s, g) || s->backing->find(s, &search))
		return 0;
	if (!err)
		return -ENOBUFS;
	for (const struct lt_group_state *other; (other = lt_walk_next(&walk));) {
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
	if (left >= g->size)
		return lt_fail(err, -ENOBUFS,
			       "%s; those split what is left into pieces of at most %" PRIu64,
			       err->message, search.widest);
	return -ENOBUFS;
}
