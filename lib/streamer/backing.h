/* SPDX-License-Identifier: MIT */
/* A backing is where groups live: in one allocation (arena.c), or in their files (mapped.c). */
#ifndef LT_STREAMER_BACKING_H
#define LT_STREAMER_BACKING_H

#include "streamer/room.h"

/* Short, so that the next group starts while this one still keeps the disk busy. */
#define LT_PROGRESS_MS 2

/* Only find() is called with the lock. */
struct lt_backing {
	/* Sets the group's size, and may replace its members' views. */
	int (*measure)(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err);
	/* Optional: runs once all groups are measured. */
	int (*index)(struct lt_streamer *s, struct lt_error *err);
	bool (*find)(const struct lt_streamer *s, struct lt_search *search);
	/* Makes the room that an evicted group had fit for others. */
	int (*reclaim)(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err);
	/* Optional: the part of reading a group that must happen before the next one is placed. */
	int (*start)(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err);
	/* The rest: calls lt_group_progress() every LT_PROGRESS_MS; leaves nothing in flight. */
	int (*finish)(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err);
	/* Optional: fails if the bytes of a group that is present can no longer be relied on. */
	int (*check)(const struct lt_group_state *g, struct lt_error *err);
};

extern const struct lt_backing lt_arena_backing, lt_mapped_backing;

#endif
