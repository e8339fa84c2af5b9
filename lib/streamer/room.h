/* SPDX-License-Identifier: MIT */
/* Finding room for a group, and choosing what to evict for it. All of this needs the lock. */
#ifndef LT_STREAMER_ROOM_H
#define LT_STREAMER_ROOM_H

#include "streamer/state.h"

/* A search for room, in which groups below @min_priority count as evicted. */
struct lt_search {
	uint64_t start, end, size, headroom, min_priority;
	uint64_t from, to; /* the part between @start and @end that is looked at */
	struct lt_group_state *before; /* a loose group that ends by @from, or NULL */
	bool among_kept; /* groups that are at home may be in the way, and may be evicted */
	uint64_t offset; /* what was found */
	uint64_t widest; /* if nothing was: the most that there is room for */
};

/* Through the groups that may be in a search's way, by their offsets. */
struct lt_walk {
	struct lt_group_state *loose, **kept, **kept_end;
};

struct lt_walk lt_walk_start(const struct lt_streamer *s, const struct lt_search *search);
/* NULL after the last. The group that it gives may be evicted before the next call. */
struct lt_group_state *lt_walk_next(struct lt_walk *walk);

/* Of a placed group. The lowest is evicted first. */
uint64_t lt_room_priority(const struct lt_streamer *s, const struct lt_group_state *g);

/* How much of the budget is neither in use nor set aside for resident groups. */
static inline uint64_t lt_room_free(const struct lt_streamer *s)
{
	return s->capacity - s->resident_end - s->home_bytes - s->loose_bytes;
}

/* Fails with -ENOBUFS if what is held leaves an absent group no room. */
int lt_room_check(const struct lt_streamer *s, const struct lt_group_state *g,
		  struct lt_error *err);

/* While a fetcher is placing a group, no other may call these two. */

/* Makes a wanted group arriving, if there is room. One that is @demanded may evict kept ones. */
bool lt_room_place(struct lt_streamer *s, struct lt_group_state *g, bool demanded);
void lt_room_evict(struct lt_streamer *s, struct lt_group_state *g);

/* These count a present group's leases. */
void lt_room_begin_lease(struct lt_streamer *s, struct lt_group_state *g);
void lt_room_end_lease(struct lt_streamer *s, struct lt_group_state *g);

#endif
