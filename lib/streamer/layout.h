/* SPDX-License-Identifier: MIT */
/* Dividing a streamer's budget between the groups that stay and the ring. */
#ifndef LT_STREAMER_LAYOUT_H
#define LT_STREAMER_LAYOUT_H

#include "streamer/state.h"

/* Checks that each group fits, and chooses those to keep. */
int lt_layout_groups(struct lt_streamer *s, struct lt_error *err);

#endif
