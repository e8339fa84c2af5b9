// SPDX-License-Identifier: MIT
/* Reading rows from storage, many at once. */
#include "dataset/cold.h"

#include <stdlib.h>

#include "base/error.h"

/* The most requests in a round's fetch; and the most bytes in that, and in its advice. */
#define RANGES_MAX 256
#define ROUND_BYTES (8 * MiB)
/* The most that rounding at both ends of a read can add. */
#define SLACK ((uint64_t)2 * LT_DIRECT_ALIGN)

void lt_cold_destroy(struct lt_cold *c)
{
	free(c->direct.at);
	free(c->indirect.at);
	free(c->fetch.ranges);
}

void lt_cold_clear(struct lt_cold *c)
{
	c->direct.count = c->indirect.count = c->planned = 0;
	c->direct.out_of_memory = c->indirect.out_of_memory = false;
	c->last_advised = NULL;
}

/* Rows this close share a request. Random rows seldom are, so it is less than a load allows. */
static uint64_t merge_gap(const struct lt_read *read)
{
	return lt_max(read->shard->file->costs.gap / 4, LT_DIRECT_ALIGN);
}

/* Whether the read is in, or closely follows, the last range, which has the read before it. */
static bool extends_last_range(const struct lt_fetch *fetch, const struct lt_read *read)
{
	const struct lt_fetch_range *range = &fetch->ranges[fetch->count - 1];

	return read[-1].shard == read->shard && read->offset >= range->request.offset &&
	       read->offset < range->end + merge_gap(read);
}

/* Returns 1 if the read has joined the fetch, 0 if that is full, or an error. */
static int add_to_fetch(struct lt_cold *c, struct lt_read *read, uint64_t *used,
			struct lt_error *err)
{
	struct lt_fetch *fetch = &c->fetch;
	struct lt_fetch_range *range = &fetch->ranges[fetch->count];
	uint64_t end = read->offset + read->length, start;
	int ret;

	if (fetch->count && extends_last_range(fetch, read)) {
		range--;
		if (*used + (end - lt_min(end, range->end)) + SLACK > c->reader->bounce_size)
			return 0;
		*used -= lt_round_up(range->buffer.iov_len, LT_DIRECT_ALIGN);
		start = range->request.offset;
	} else {
		if (fetch->count == RANGES_MAX ||
		    (*used && *used + read->length + SLACK > c->reader->bounce_size))
			return 0;
		ret = lt_fetch_add(fetch, read->shard->file, read->keep_cached, err);
		if (ret <= 0)
			return ret;
		start = lt_round_down(read->offset, range->request.align);
	}
	lt_fetch_place(range, c->reader->bounce + *used, start, lt_max(range->end, end));
	read->from = c->reader->bounce + *used + (read->offset - start);
	*used += lt_round_up(range->buffer.iov_len, LT_DIRECT_ALIGN);
	return 1;
}

/* For as many of the @left reads as a fetch can take, and always for the first. */
static uint64_t room_for(const struct lt_read *reads, size_t left)
{
	uint64_t room = 0;

	for (size_t i = 0; i < lt_min(left, RANGES_MAX); i++)
		room += lt_round_up(reads[i].length, merge_gap(&reads[i]));
	return lt_max(lt_min(room, ROUND_BYTES), reads->length) + SLACK;
}

static int plan_fetch(struct lt_cold *c, struct lt_error *err)
{
	struct lt_read *read = &c->direct.at[c->planned];
	uint64_t used = 0;
	int ret =
		lt_row_reader_reserve(c->reader, room_for(read, c->direct.count - c->planned), err);

	if (ret)
		return ret;
	if (!c->fetch.ranges)
		c->fetch.ranges = calloc(RANGES_MAX, sizeof(*c->fetch.ranges));
	if (!c->fetch.ranges)
		return lt_fail_nomem(err);
	c->first = read;
	for (; c->planned < c->direct.count && (ret = add_to_fetch(c, read, &used, err)) > 0;
	     read++)
		c->planned++;
	if (ret >= 0)
		return 1;
	lt_fetch_clear(&c->fetch);
	return lt_fail_in(err, ret, "%s", LT_LABEL(read->shard->tensor));
}

/* Starts caching what a read needs. Returns about how many bytes that is, or 0 if it is cached. */
static uint64_t advise(struct lt_cold *c, struct lt_read *read)
{
	struct lt_source *source = read->shard->source;

	if (!lt_source_advise(source, read->offset, read->length))
		return 0;
	c->bytes += read->advised ? 0 : read->length;
	read->advised = true;
	return read->length + (lt_source_has_blocks(source) ?
				       source->ops->block(source, read->offset).size :
				       lt_source_costs(source)->gap);
}

/*
 * Waits for the last read that was advised, by when most before it have arrived too. Then makes
 * those that are cached, and advises on the others. So what a small cache has evicted again is
 * requested together, and not waited for row by row.
 */
static int read_indirect(struct lt_cold *c, struct lt_error *err)
{
	uint64_t advised = 0;
	size_t kept = 0;
	int ret = 0;

	if (c->last_advised) {
		ret = lt_row_reader_read(c->reader, c->last_advised, err);
		*c->last_advised = c->indirect.at[--c->indirect.count];
		c->last_advised = NULL;
	}
	for (size_t i = 0; !ret && i < c->indirect.count; i++) {
		struct lt_read *read = &c->indirect.at[i];
		uint64_t cold = advised < ROUND_BYTES ? advise(c, read) : 0;

		advised += cold;
		if (cold)
			c->last_advised = &c->indirect.at[kept];
		if (cold || advised >= ROUND_BYTES)
			c->indirect.at[kept++] = *read;
		else
			ret = lt_row_reader_read(c->reader, read, err);
	}
	c->indirect.count = kept;
	lt_reader_close(&c->reader->held);
	return ret;
}

int lt_cold_plan(struct lt_cold *c, struct lt_error *err)
{
	int ret = c->indirect.count ? read_indirect(c, err) : 0;

	if (ret)
		return ret;
	return c->planned < c->direct.count ? plan_fetch(c, err) : !!c->indirect.count;
}

/* A round with no fetch ends at once. It has let other batches start their reads meanwhile. */
void lt_cold_start(struct lt_cold *c)
{
	if (c->fetch.count)
		lt_fetch_start(&c->fetch);
	else
		c->fetch.done(&c->fetch);
}

int lt_cold_finish(struct lt_cold *c, struct lt_error *err)
{
	struct lt_read *read = c->first, *end;
	size_t failed;
	int ret;

	if (!c->fetch.count)
		return 0;
	end = c->direct.at + c->planned;
	ret = lt_fetch_finish(&c->fetch, &failed, err);
	if (ret) {
		/* The ranges' buffers rise, so this finds the first read of the one that failed. */
		while (read->from < (char *)c->fetch.ranges[failed].buffer.iov_base)
			read++;
		return lt_fail_in(err, ret, "%s", LT_LABEL(read->shard->tensor));
	}
	while (!ret && read < end) {
		struct lt_reads column = { .at = read };

		for (; read < end && read->shard->column == column.at->shard->column; read++)
			column.count++;
		ret = lt_reads_copy(&column, c->fetch.ctx, err);
	}
	return ret;
}
