// SPDX-License-Identifier: MIT
/* Rows that are in storage: many reads at once, in waves. */
#include <stdlib.h>

#include "base/error.h"
#include "dataset/gather.h"

#define WAVE_BYTES (8 * MiB)
/* The most that rounding at both ends of a read can add. */
#define SLACK ((uint64_t)2 * LT_DIRECT_ALIGN)

int lt_gather_defer(struct lt_gather *g, struct lt_column *c, const struct lt_read *read,
		    enum lt_residency where, struct lt_error *err)
{
	struct lt_read *cold = lt_reads_push(&g->cold);

	if (!cold)
		return lt_fail_nomem(err);
	*cold = *read;
	cold->buffered = lt_warmer_miss(&g->warmer, c, read) || where != LT_COLD;
	g->bytes_cold += read->length;
	return 0;
}

static void fetch_done(struct lt_fetch *fetch)
{
	struct lt_gather *g = container_of(fetch, struct lt_gather, fetch);

	g->landed(g);
}

/* Rows this close share a request. Random rows seldom are, so it is less than a load allows. */
static uint64_t merge_gap(const struct lt_read *read)
{
	return lt_max(read->shard->file->costs.gap / 4, LT_DIRECT_ALIGN);
}

/* Whether the read is in, or closely follows, the wave's last range. */
static bool runs_on(const struct lt_gather *g, const struct lt_read *read)
{
	size_t last = g->fetch.count - 1;
	const struct lt_fetch_range *range = &g->fetch.ranges[last];

	return g->wave->firsts[last]->shard == read->shard &&
	       read->offset >= range->request.offset && read->offset < range->end + merge_gap(read);
}

/* Returns 1 if the read has joined the wave, 0 if that is full, or an error. */
static int admit(struct lt_gather *g, struct lt_read *read, uint64_t *used, struct lt_error *err)
{
	struct lt_fetch *fetch = &g->fetch;
	struct lt_fetch_range *range = &fetch->ranges[fetch->count];
	uint64_t end = read->offset + read->length, start;
	int ret;

	if (fetch->count && runs_on(g, read)) {
		range--;
		if (*used + (end - lt_min(end, range->end)) + SLACK > g->bounce_size)
			return 0;
		*used -= lt_round_up(range->buffer.iov_len, LT_DIRECT_ALIGN);
		start = range->request.offset;
	} else {
		if (fetch->count == LT_WAVE ||
		    (*used && *used + read->length + SLACK > g->bounce_size))
			return 0;
		ret = lt_fetch_add(fetch, read->shard->file, read->buffered, err);
		if (ret <= 0)
			return ret;
		g->wave->firsts[fetch->count - 1] = read;
		start = lt_round_down(read->offset, range->request.align);
	}
	lt_fetch_place(range, g->bounce + *used, start, lt_max(range->end, end));
	read->from = g->bounce + *used + (read->offset - start);
	*used += lt_round_up(range->buffer.iov_len, LT_DIRECT_ALIGN);
	return 1;
}

/* For as many of the @left reads as a wave can take, and always for the first. */
static uint64_t room_for(const struct lt_read *reads, size_t left)
{
	uint64_t room = 0;

	for (size_t i = 0; i < lt_min(left, LT_WAVE); i++)
		room += lt_round_up(reads[i].length, merge_gap(&reads[i]));
	return lt_max(lt_min(room, WAVE_BYTES), reads->length) + SLACK;
}

int lt_wave_plan(struct lt_gather *g, struct lt_error *err)
{
	struct lt_read *read;
	uint64_t used = 0;
	int ret;

	if (g->cold_done == g->cold.count)
		return 0;
	read = &g->cold.at[g->cold_done];
	if (!g->wave && !(g->wave = calloc(1, sizeof(*g->wave))))
		return lt_fail_nomem(err);
	ret = lt_gather_bounce(g, room_for(read, g->cold.count - g->cold_done), err);
	if (ret)
		return ret;
	g->fetch = (struct lt_fetch){ .ranges = g->wave->ranges, .done = fetch_done };
	for (; g->cold_done < g->cold.count && (ret = admit(g, read, &used, err)) > 0; read++)
		g->cold_done++;
	if (ret >= 0)
		return 1;
	lt_fetch_clear(&g->fetch);
	return lt_fail_in(err, ret, "%s", LT_LABEL(read->shard->tensor));
}

int lt_wave_land(struct lt_gather *g, struct lt_error *err)
{
	struct lt_read *read = g->wave->firsts[0], *end = g->cold.at + g->cold_done;
	size_t failed;
	int ret = lt_fetch_finish(&g->fetch, &failed, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(g->wave->firsts[failed]->shard->tensor));
	while (!ret && read < end) {
		struct lt_reads column = { .at = read };

		for (; read < end && read->shard->column == column.at->shard->column; read++)
			column.count++;
		ret = lt_reads_put(&column, g->set->ctx, err);
	}
	return ret;
}
