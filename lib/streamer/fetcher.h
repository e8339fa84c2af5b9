/* SPDX-License-Identifier: MIT */
/* Fetchers are threads that each read one group at a time, also while the caller computes. */
#ifndef LT_STREAMER_FETCHER_H
#define LT_STREAMER_FETCHER_H

#include "streamer/state.h"

int lt_fetchers_start(struct lt_streamer *s, struct lt_error *err);
/* Cancels what they are reading, and joins them. */
void lt_fetchers_stop(struct lt_streamer *s);

#endif
