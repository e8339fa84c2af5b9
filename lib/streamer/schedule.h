/* SPDX-License-Identifier: MIT */
/* Which group to read next, and which to evict for it. These calls need the streamer's lock. */
#ifndef LT_STREAMER_SCHEDULE_H
#define LT_STREAMER_SCHEDULE_H

#include "streamer/state.h"

/* Places the group to read next, or returns NULL. No fetcher may be placing another. */
struct lt_group_state *lt_schedule_next(struct lt_streamer *s);
/* Takes a group out of its room. No other fetcher may be placing a group. */
void lt_schedule_evict(struct lt_streamer *s, struct lt_group_state *g);
/* Fails with the reason if what is held leaves an absent group no room. */
int lt_schedule_check_room(struct lt_streamer *s, const struct lt_group_state *g,
			   struct lt_error *err);

#endif
