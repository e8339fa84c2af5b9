/* SPDX-License-Identifier: MIT */
/* Which groups are in memory: those that stay are chosen once, and the others after each event. */
#ifndef LT_STREAMER_SCHEDULE_H
#define LT_STREAMER_SCHEDULE_H

#include "streamer/state.h"

/* Checks that each group fits, and divides the budget between those that stay and the ring. */
int lt_layout_groups(struct lt_streamer *s, struct lt_error *err);

/* Fetchers are threads that each read one group at a time, also while the caller computes. */
int lt_fetchers_start(struct lt_streamer *s, struct lt_error *err);
/* Cancels what they are reading, and joins them. */
void lt_fetchers_stop(struct lt_streamer *s);

#endif
