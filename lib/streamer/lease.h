/* SPDX-License-Identifier: MIT */
/*
 * A lease is the tensors that a group's holders are given, from a first acquire to the last
 * release. It lasts until the last view of them has gone, and keeps the group from being evicted
 * until then.
 */
#ifndef LT_STREAMER_LEASE_H
#define LT_STREAMER_LEASE_H

#include "streamer/state.h"

struct lt_lease {
	lt_refs refs; /* the holders', and one for each tensor's storage */
	struct lt_streamer *streamer;
	struct lt_group_state *group;
	struct lt_tensor *tensors[];
};

/* Sets g->lease. Needs the lock. */
int lt_lease_new(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err);
/* Drops the holders' references. It may take the lock. */
void lt_lease_end(struct lt_lease *lease);

#endif
