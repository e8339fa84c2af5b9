// SPDX-License-Identifier: MIT
/*
 * Choosing the groups that stay. Reading ahead as far as there is room would turn the whole budget
 * into a ring, and read everything on every pass; evicting the last used would bunch the reads
 * together. So the ring is only as large as overlap needs, and the rest goes to groups that are
 * spread evenly through the order.
 */
#include <stdlib.h>

#include "base/error.h"
#include "streamer/schedule.h"

/* Of the largest group in the ring: one in use, one arriving, and one to even out their pace. */
#define RING_GROUPS 3
#define RING_GROUPS_MIN 2
/* By default the ring has room for so many on-demand groups too: the experts of one token. */
#define DEMAND_GROUPS 8

struct sizes {
	uint64_t total, largest;
};

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
	return lt_add_fits(&a, a, b) ? a : INT64_MAX;
}

static struct sizes not_kept(const struct lt_streamer *s, bool ordered)
{
	struct sizes e = { 0 };

	for (const struct lt_group_state *g = s->groups; g < s->groups + s->count; g++) {
		if (g->kept || g->ordered != ordered)
			continue;
		e.total = saturating_sum(e.total, g->size);
		e.largest = lt_max(e.largest, g->size);
	}
	return e;
}

static void keep(struct lt_streamer *s, struct lt_group_state *g)
{
	if (g->kept)
		return;
	g->kept = true;
	s->kept[s->kept_count++] = g;
	g->kept_offset = s->ring_start;
	s->ring_start = saturating_sum(s->ring_start, g->size);
}

static int check_fit(const struct lt_streamer *s, struct lt_error *err)
{
	const struct lt_group_state *worst = NULL;

	if (s->resident_end > s->capacity)
		return lt_fail(err, -E2BIG,
			       "the resident groups need %" PRIu64
			       " bytes, and the budget is %" PRIu64,
			       s->resident_end, s->opts.budget);
	for (const struct lt_group_state *g = s->groups; g < s->groups + s->count; g++)
		if (!g->resident && (!worst || g->size > worst->size))
			worst = g;
	if (!worst || worst->size <= s->capacity - s->resident_end)
		return 0;
	if (!s->resident_end)
		return lt_fail(err, -E2BIG,
			       "%s needs %" PRIu64 " bytes, and the budget is %" PRIu64,
			       LT_GROUP_LABEL(s, worst), worst->size, s->opts.budget);
	return lt_fail(err, -E2BIG,
		       "%s needs %" PRIu64 " bytes beside the resident groups' %" PRIu64
		       ", and the budget is %" PRIu64,
		       LT_GROUP_LABEL(s, worst), worst->size, s->resident_end, s->opts.budget);
}

static int larger_first(const void *a, const void *b)
{
	const struct lt_group_state *x = *(struct lt_group_state *const *)a;
	const struct lt_group_state *y = *(struct lt_group_state *const *)b;

	return x->size != y->size ? (x->size < y->size) - (x->size > y->size) : (x > y) - (x < y);
}

/*
 * A group that is far larger than the rest, such as an embedding, costs less to keep than to make
 * the ring large enough for. False if no ring of @depth groups fits below @end.
 */
static bool keep_outliers(struct lt_streamer *s, uint64_t end, unsigned int depth)
{
	struct lt_group_state **sorted = s->wanted;
	uint64_t start = s->ring_start, best = UINT64_MAX;
	size_t count = 0, outliers = 0;

	for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++)
		if (g->ordered && !g->kept)
			sorted[count++] = g;
	qsort(sorted, count, sizeof(struct lt_group_state *), larger_first);
	for (size_t i = 0; i < count && start <= end; start += sorted[i++]->size) {
		if (sorted[i]->size > (end - start) / depth ||
		    start + depth * sorted[i]->size >= best)
			continue;
		best = start + depth * sorted[i]->size;
		outliers = i;
	}
	for (size_t i = 0; i < outliers; i++)
		keep(s, sorted[i]);
	return best != UINT64_MAX;
}

/* Fills the room below @end: first in proportion along the order, and then with whatever fits. */
static void keep_evenly(struct lt_streamer *s, uint64_t end)
{
	uint64_t start = s->ring_start, passed = 0, total = 0;

	for (size_t i = 0; i < s->order_count; i++)
		total = saturating_sum(total, s->order[i]->kept ? 0 : s->order[i]->size);
	for (size_t i = 0; i < s->order_count && total; i++) {
		struct lt_group_state *g = s->order[i];
		double due;

		passed = saturating_sum(passed, g->kept ? 0 : g->size);
		due = (double)(end - start) * (double)passed / (double)total;
		/* A group is kept once half of it is due, which centres each in its stretch. */
		if (g->size <= end - s->ring_start &&
		    (double)(s->ring_start - start) + (double)g->size / 2 <= due)
			keep(s, g);
	}
	for (size_t i = 0; i < s->order_count; i++)
		if (s->order[i]->size <= end - s->ring_start)
			keep(s, s->order[i]);
}

/* Chooses which groups of the order to keep. They and their ring have the room below @end. */
static void keep_what_fits(struct lt_streamer *s, uint64_t end)
{
	if (not_kept(s, true).total <= end - s->ring_start) {
		for (size_t i = 0; i < s->order_count; i++)
			keep(s, s->order[i]);
		return;
	}
	for (unsigned int depth = RING_GROUPS; depth >= RING_GROUPS_MIN; depth--) {
		if (keep_outliers(s, end, depth)) {
			keep_evenly(s, end - depth * not_kept(s, true).largest);
			return;
		}
	}
}

/* A group in the middle of the ring could leave too little on either side for the next. */
static void set_headroom(struct lt_streamer *s, uint64_t on_demand)
{
	uint64_t ring = s->capacity - s->ring_start, next = 0;

	for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++)
		if (!g->kept && on_demand <= ring - g->size)
			g->headroom = on_demand;
	/* Twice round, since the first follows the last. */
	for (size_t i = 2 * s->order_count; i--;) {
		struct lt_group_state *g = s->order[i % s->order_count];

		if (g->kept)
			continue;
		if (next <= ring - g->size)
			g->headroom = lt_max(g->headroom, next);
		next = g->size;
	}
}

static void divide_capacity(struct lt_streamer *s)
{
	struct sizes demand = not_kept(s, false);
	size_t count = s->opts.demand_groups ? s->opts.demand_groups : DEMAND_GROUPS;
	uint64_t reserve = lt_min(demand.total, (s->capacity - s->ring_start) / 2);

	if (reserve / count >= demand.largest)
		reserve = count * demand.largest;
	reserve = lt_max(reserve, demand.largest);
	if (!(s->opts.flags & LT_STREAMER_ONCE))
		keep_what_fits(s, s->capacity - reserve);
	s->window = s->capacity - s->ring_start - reserve;
	set_headroom(s, demand.largest);
}

int lt_layout_groups(struct lt_streamer *s, struct lt_error *err)
{
	int ret;

	for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++)
		if (g->resident)
			keep(s, g);
	s->resident_end = s->ring_start;
	s->capacity = lt_round_down(lt_min(s->opts.budget, INT64_MAX), s->alignment);
	ret = check_fit(s, err);
	if (ret)
		return ret;
	if (not_kept(s, true).total + not_kept(s, false).total > s->capacity - s->ring_start) {
		divide_capacity(s);
	} else {
		for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++)
			keep(s, g);
		s->capacity = s->ring_start;
	}
	s->stats.bytes_kept = s->ring_start;
	return 0;
}
