// SPDX-License-Identifier: MIT
/* The calls on a streamer's state that all its other parts use. */
#include "streamer/state.h"

#include <lazytensor/map.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "streamer/order.h"
#include "streamer/room.h"

void lt_streamer_wake(struct lt_streamer *s)
{
	const struct lt_group_state *g = s->timed_out;
	bool waits = g && (g->state == LT_GROUP_ARRIVING ||
			   (g->state == LT_GROUP_ABSENT && !lt_room_check(s, g, NULL)));

	s->reschedule = true;
	lt_monitor_set_ready(&s->monitor, !waits);
	lt_monitor_wake(&s->monitor);
}

void lt_group_set_state(struct lt_streamer *s, struct lt_group_state *g, enum lt_presence state)
{
	if (g->kept && (g->state == LT_GROUP_ABSENT) != (state == LT_GROUP_ABSENT))
		lt_order_mark(s, g, state == LT_GROUP_ABSENT);
	g->state = state;
}

void lt_streamer_unref(struct lt_streamer *s)
{
	if (!lt_refs_put(&s->refs))
		return;
	for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++) {
		lt_storage_unref(g->fences);
		for (size_t i = 0; i < g->count; i++)
			lt_tensor_unref(g->members[i].view);
		free(g->members);
		free(g->inputs);
		free(g->runs);
		free(g->message);
	}
	lt_storage_unref(s->arena);
	for (size_t i = 0; i < s->mapping_count; i++)
		lt_mapping_unref(s->mappings[i]);
	lt_monitor_destroy(&s->monitor);
	free(s->mappings);
	free(s->runs);
	free(s->wanted);
	free(s->kept);
	free(s->absent);
	free(s->to_ring);
	free(s->places);
	free(s->order);
	free(s->groups);
	free(s);
}

const char *lt_group_label(char *buf, size_t size, const struct lt_streamer *s,
			   const struct lt_group_state *g)
{
	if (g->count)
		snprintf(buf, size, "group %td (%s%s)", g - s->groups, LT_LABEL(g->inputs->tensor),
			 g->input_count > 1 ? ", ..." : "");
	else
		snprintf(buf, size, "group %td", g - s->groups);
	return buf;
}

int lt_group_progress(struct lt_streamer *s, struct lt_group_state *g, uint64_t arrived,
		      struct lt_error *err)
{
	bool closing;

	lt_monitor_lock(&s->monitor);
	arrived = lt_min(arrived, g->pending);
	g->pending -= arrived;
	s->pending -= arrived;
	if (arrived && s->pending <= LT_PENDING_MAX && s->pending + arrived > LT_PENDING_MAX)
		lt_streamer_wake(s);
	closing = s->closing;
	lt_monitor_unlock(&s->monitor);
	return closing ? lt_fail(err, -ECANCELED, "the streamer is being freed") : 0;
}
