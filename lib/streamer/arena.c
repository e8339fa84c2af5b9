// SPDX-License-Identifier: MIT
/* Groups that are loaded into parts of one allocation, on any device. */
#include <lazytensor/load.h>
#include <stdlib.h>

#include "base/error.h"
#include "compute/call.h"
#include "streamer/streamer.h"
#include "tensor/view.h"

/* As a load places what it allocates. */
#define CONGRUENT_MIN (128 * KiB)
#define HOST_ALIGN 64
#define GPU_ALIGN 256

static uint64_t grain(const struct lt_streamer *s)
{
	return lt_device_is_host(s->opts.device) ? LT_DIRECT_ALIGN : GPU_ALIGN;
}

/* Where an address and a file offset agree within a block, direct reads land in place. */
static uint64_t next_offset(const struct lt_streamer *s, const struct lt_member *m, uint64_t end)
{
	const struct lt_tensor *source = m->source;
	uint64_t word = source->dtype == LT_BYTES ? 8 : lt_dtypes[source->dtype].word, from;

	if (!lt_device_is_host(s->opts.device))
		return lt_round_up(end, GPU_ALIGN);
	if (source->contiguous && source->nbytes >= CONGRUENT_MIN &&
	    source->dtype == m->shown->dtype && lt_tensor_file(source, &from) && from % word == 0)
		return end + (from - end) % LT_DIRECT_ALIGN;
	return lt_round_up(end, HOST_ALIGN);
}

static int measure(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err)
{
	uint64_t end = 0;

	for (struct lt_member *m = t->members; m < t->members + t->count; m++) {
		enum lt_dtype dtype = lt_tensor_dtype_as(m->source, s->opts.dtype);
		int ret = lt_check_cast(m->source, dtype, err);

		if (ret || (ret = lt_tensor_describe_copy(&m->shown, m->source, dtype, err)))
			return lt_fail_in(err, ret, "%s", LT_LABEL(m->source));
		m->offset = next_offset(s, m, end);
		if (!lt_add_fits(&end, m->offset, m->shown->nbytes))
			return lt_fail(err, -E2BIG, "%s: it is too large for any budget",
				       LT_LABEL(m->source));
	}
	t->size = lt_round_up(lt_max(end, 1), grain(s));
	return 0;
}

static bool leaves_elbow(const struct lt_search *search, uint64_t offset)
{
	return lt_max(offset - search->start, search->end - offset - search->size) >= search->elbow;
}

/* Takes one end of a gap; that of the whole range if it can, to keep what is left in one piece. */
static bool take_gap(struct lt_search *search, uint64_t start, uint64_t end)
{
	uint64_t high = end - search->size;

	if (end <= start)
		return false;
	search->widest = lt_max(search->widest, end - start);
	if (end - start < search->size)
		return false;
	search->offset = end == search->end || !leaves_elbow(search, start) ? high : start;
	return leaves_elbow(search, search->offset);
}

static bool find(const struct lt_streamer *s, struct lt_search *search)
{
	uint64_t start = search->start;
	const struct lt_tenant *t;

	TAILQ_FOREACH(t, &s->here, link) {
		if (t->offset >= search->end)
			break;
		if (t->worth < search->bar)
			continue;
		if (take_gap(search, start, t->offset))
			return true;
		start = lt_max(start, t->offset + t->size);
	}
	return take_gap(search, start, search->end);
}

static int clear(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err)
{
	int ret = t->fences ? lt_storage_await(t->fences, s->gpu, s->gate, err) : 0;

	return ret ? lt_fail_in(err, ret, "cannot wait for the work on %s", LT_TENANT(s, t)) : 0;
}

static int start(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err)
{
	struct lt_load_item *items = calloc(t->count + 1, sizeof(*items));
	struct lt_load_opts opts = {
		.size = sizeof(opts),
		.context = s->opts.context,
		.device = s->opts.device,
		.stream = s->gate,
		.flags = (s->opts.flags & LT_STREAMER_KEEP_CACHED ? LT_LOAD_KEEP_CACHED : 0) |
			 (s->opts.flags & LT_STREAMER_NO_VERIFY ? LT_LOAD_NO_VERIFY : 0) |
			 (s->opts.flags & LT_STREAMER_SATURATE ? LT_LOAD_SATURATE : 0),
	};
	int ret;

	if (!items)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < t->count; i++) {
		struct lt_member *m = &t->members[i];

		/* Nothing else refers to a shown tensor while its group is away, so it can move. */
		if (!m->shown->storage)
			m->shown->storage = lt_storage_ref(s->arena);
		m->shown->offset = t->offset + m->offset;
		items[i].source = m->source;
		items[i].dest = m->shown;
		items[i].dtype = m->shown->dtype;
	}
	ret = lt_load_start(&t->load, items, t->count, &opts, err);
	free(items);
	return ret;
}

static int finish(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	int ret;

	while ((ret = lt_load_wait(t->load, LT_CARRIER_POLL_MS, err)) == -EAGAIN) {
		uint64_t before = progress.bytes_done;

		lt_load_progress(&progress, t->load, NULL);
		ret = lt_carrier_report(s, t, progress.bytes_done - before, err);
		if (ret)
			break;
	}
	lt_load_free(t->load);
	return ret;
}

const struct lt_backing lt_arena_backing = { grain, measure, find, clear, start, finish };
