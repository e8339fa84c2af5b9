/* SPDX-License-Identifier: MIT */
/* What a group's tensors arrive as: each one result, or several as the boxes of a larger one. */
#ifndef LT_STREAMER_RESULTS_H
#define LT_STREAMER_RESULTS_H

#include "streamer/state.h"

/* Sets the group's inputs, and its members with views that have no storage. @parts may be NULL. */
int lt_describe_results(struct lt_group_state *g, const struct lt_group *group,
			const struct lt_group_part *parts, enum lt_dtype floats,
			struct lt_error *err);

/* The part of a member's view that one of its inputs fills. The caller owns it. */
int lt_member_box(struct lt_tensor **out, const struct lt_member *m, size_t input,
		  struct lt_error *err);

#endif
