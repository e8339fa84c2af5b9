/* SPDX-License-Identifier: MIT */
/* The order of use, and questions about it that are answered without walking through it. */
#ifndef LT_STREAMER_ORDER_H
#define LT_STREAMER_ORDER_H

#include "streamer/state.h"

/* From the options, before the layout. */
int lt_order_copy(struct lt_streamer *s, struct lt_error *err);
/* After the layout, which has said which groups are kept. */
int lt_order_index(struct lt_streamer *s, struct lt_error *err);

/* The first place of an ordered group from @place on, going round the end. */
size_t lt_order_next_place(const struct lt_group_state *g, size_t place);

/*
 * The rest need the lock. They count places from the cursor, and give lt_order_places_left() or
 * more where there is no such place.
 */

static inline size_t lt_order_places_left(const struct lt_streamer *s)
{
	return s->order_count - (s->opts.flags & LT_STREAMER_ONCE ? s->cursor : 0);
}

static inline struct lt_group_state *lt_order_ahead(const struct lt_streamer *s, size_t ahead)
{
	return s->order[(s->cursor + ahead) % s->order_count];
}

/* The first from @ahead on whose group is not kept. */
static inline size_t lt_order_next_in_ring(const struct lt_streamer *s, size_t ahead)
{
	return ahead + s->to_ring[(s->cursor + ahead) % s->order_count];
}

/* The first whose group is kept and absent. */
size_t lt_order_next_absent(const struct lt_streamer *s);
/* The first whose group is @g, or the length of the order. */
size_t lt_order_distance(const struct lt_streamer *s, const struct lt_group_state *g);

/* Notes that a kept group has become absent, or has ceased to be. */
void lt_order_mark(struct lt_streamer *s, const struct lt_group_state *g, bool absent);

#endif
