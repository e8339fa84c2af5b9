// SPDX-License-Identifier: MIT
/* The order of use, and questions about it that are answered without walking through it. */
#include "streamer/order.h"

#include <stdlib.h>

#include "base/error.h"

/* Gives each group its part of s->places, for which its place_count has been counted. */
static void list_places(struct lt_streamer *s)
{
	size_t *end = s->places;

	for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++) {
		g->ordered = g->place_count;
		g->places = end += g->place_count;
	}
	for (size_t i = s->order_count; i--;)
		*--s->order[i]->places = i;
}

int lt_order_copy(struct lt_streamer *s, struct lt_error *err)
{
	size_t count = s->opts.order ? s->opts.order_count : s->count, used = 0;

	s->order = calloc(lt_max(count, 1), sizeof(struct lt_group_state *));
	s->places = calloc(lt_max(count, 1), sizeof(*s->places));
	if (!s->order || !s->places)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++) {
		size_t group = s->opts.order ? s->opts.order[i] : i;

		if (group >= s->count)
			return lt_fail(err, -EINVAL,
				       "place %zu of the order is group %zu, and there are %zu", i,
				       group, s->count);
		if (!s->opts.order && s->groups[group].on_demand)
			continue;
		s->order[used++] = &s->groups[group];
		s->groups[group].place_count++;
	}
	s->order_count = used;
	list_places(s);
	return 0;
}

int lt_order_index(struct lt_streamer *s, struct lt_error *err)
{
	size_t count = s->order_count, distance = count;

	s->to_ring = calloc(lt_max(count, 1), sizeof(*s->to_ring));
	s->absent = calloc(count / 64 + 1, sizeof(*s->absent));
	if (!s->to_ring || !s->absent)
		return lt_fail_nomem(err);
	/* Twice round, since the first follows the last. */
	for (int round = 0; round < 2; round++) {
		for (size_t i = count; i--;) {
			distance = s->order[i]->kept ? lt_min(distance + 1, count) : 0;
			s->to_ring[i] = distance;
		}
	}
	for (size_t i = 0; i < s->kept_count; i++)
		lt_order_mark(s, s->kept[i], true);
	return 0;
}

size_t lt_order_next_place(const struct lt_group_state *g, size_t place)
{
	size_t low = 0, high = g->place_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (g->places[middle] < place)
			low = middle + 1;
		else
			high = middle;
	}
	return g->places[low == g->place_count ? 0 : low];
}

static size_t from_cursor(const struct lt_streamer *s, size_t place)
{
	if (place >= s->cursor)
		return place - s->cursor;
	return s->order_count - (s->opts.flags & LT_STREAMER_ONCE ? 0 : s->cursor - place);
}

size_t lt_order_distance(const struct lt_streamer *s, const struct lt_group_state *g)
{
	return g->ordered ? from_cursor(s, lt_order_next_place(g, s->cursor)) : s->order_count;
}

/* Kept groups are absent only until their first use, or after the caller has held too much. */
size_t lt_order_next_absent(const struct lt_streamer *s)
{
	size_t word = s->cursor / 64;
	uint64_t bits = s->absent[word] & UINT64_MAX << s->cursor % 64;

	if (!s->absent_count)
		return s->order_count;
	while (!bits) {
		word = word == s->order_count / 64 ? 0 : word + 1;
		bits = s->absent[word];
	}
	return from_cursor(s, word * 64 + (size_t)__builtin_ctzll(bits));
}

void lt_order_mark(struct lt_streamer *s, const struct lt_group_state *g, bool absent)
{
	for (const size_t *place = g->places; place < g->places + g->place_count; place++)
		s->absent[*place / 64] ^= 1ULL << *place % 64;
	if (absent)
		s->absent_count += g->place_count;
	else
		s->absent_count -= g->place_count;
}
