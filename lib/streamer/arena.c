// SPDX-License-Identifier: MIT
/* Groups that are loaded into parts of one allocation, on any device. */
#include <lazytensor/load.h>
#include <stdlib.h>

#include "base/error.h"
#include "load/alignment.h"
#include "streamer/backing.h"
#include "streamer/results.h"
#include "tensor/view.h"

static uint64_t next_offset(const struct lt_streamer *s, const struct lt_member *m, uint64_t end)
{
	const struct lt_tensor *source = m->inputs->tensor;
	uint64_t word = source->dtype == LT_BYTES ? 8 : lt_dtypes[source->dtype].word, from;
	bool as_stored = source->contiguous && source->dtype == m->view->dtype &&
			 lt_tensor_file(source, &from);

	if (s->opts.flags & LT_STREAMER_ALIGNED)
		word = LT_HOST_ALIGN;
	return lt_aligned_offset(end, lt_device_is_host(s->opts.device), source->nbytes,
				 as_stored ? &from : NULL, word);
}

static int measure(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	uint64_t end = 0;

	for (struct lt_member *m = g->members; m < g->members + g->count; m++) {
		m->offset = next_offset(s, m, end);
		if (!lt_add_fits(&end, m->offset, m->view->nbytes))
			return lt_fail(err, -E2BIG, "%s: it is too large for any budget",
				       LT_LABEL(m->view));
	}
	g->size = lt_round_up(lt_max(end, 1), s->alignment);
	return 0;
}

static bool leaves_headroom(const struct lt_search *search, uint64_t offset)
{
	return lt_max(offset - search->start, search->end - offset - search->size) >=
	       search->headroom;
}

/* Chooses an end of a gap; that of the whole range if it can, to keep the rest in one piece. */
static bool try_gap(struct lt_search *search, uint64_t start, uint64_t end)
{
	uint64_t high = end - search->size;

	if (end <= start)
		return false;
	search->widest = lt_max(search->widest, end - start);
	if (end - start < search->size)
		return false;
	search->offset = end == search->end || !leaves_headroom(search, start) ? high : start;
	return leaves_headroom(search, search->offset);
}

static bool find(const struct lt_streamer *s, struct lt_search *search)
{
	struct lt_walk walk = lt_walk_start(s, search);
	uint64_t start = search->from;

	for (const struct lt_group_state *g; (g = lt_walk_next(&walk)) && g->offset < search->to;) {
		if (lt_room_priority(s, g) < search->min_priority)
			continue;
		if (try_gap(search, start, g->offset))
			return true;
		start = lt_max(start, g->offset + g->size);
	}
	return try_gap(search, start, search->to);
}

static int reclaim(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	int ret = g->fences ? lt_storage_await(g->fences, s->gpu, s->load_stream, err) : 0;

	return ret ? lt_fail_in(err, ret, "cannot wait for the work on %s", LT_GROUP_LABEL(s, g)) :
		     0;
}

/* Fills in an item for each input, which owns its destination. */
static int list_items(struct lt_load_item *item, struct lt_streamer *s, struct lt_group_state *g,
		      struct lt_error *err)
{
	int ret = 0;

	for (struct lt_member *m = g->members; m < g->members + g->count; m++) {
		/* Nothing else refers to a view while its group is absent, so it can move. */
		if (!m->view->storage)
			m->view->storage = lt_storage_ref(s->arena);
		m->view->offset = g->offset + m->offset;
		for (size_t i = 0; i < m->input_count && !ret; i++, item++) {
			item->source = m->inputs[i].tensor;
			item->dtype = m->view->dtype;
			ret = lt_member_box(&item->dest, m, i, err);
		}
	}
	return ret;
}

static int start(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	struct lt_load_item *items = calloc(g->input_count + 1, sizeof(*items));
	struct lt_load_opts opts = {
		.size = sizeof(opts),
		.context = s->opts.context,
		.device = s->opts.device,
		.stream = s->load_stream,
		.flags = (s->opts.flags & LT_STREAMER_KEEP_CACHED ? LT_LOAD_KEEP_CACHED : 0) |
			 (s->opts.flags & LT_STREAMER_NO_VERIFY ? LT_LOAD_NO_VERIFY : 0) |
			 (s->opts.flags & LT_STREAMER_SATURATE ? LT_LOAD_SATURATE : 0),
	};
	int ret;

	if (!items)
		return lt_fail_nomem(err);
	ret = list_items(items, s, g, err);
	if (!ret)
		ret = lt_load_start(&g->load, items, g->input_count, &opts, err);
	for (size_t i = 0; i < g->input_count; i++)
		lt_tensor_unref(items[i].dest);
	free(items);
	return ret;
}

static int finish(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	int ret;

	while ((ret = lt_load_wait(g->load, LT_PROGRESS_MS, err)) == -EAGAIN) {
		uint64_t before = progress.bytes_done;

		lt_load_progress(&progress, g->load, NULL);
		ret = lt_group_progress(s, g, progress.bytes_done - before, err);
		if (ret)
			break;
	}
	lt_load_free(g->load);
	return ret;
}

const struct lt_backing lt_arena_backing = {
	.measure = measure, .find = find, .reclaim = reclaim, .start = start, .finish = finish
};
