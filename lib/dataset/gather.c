// SPDX-License-Identifier: MIT
/* Rows that are in memory, and telling them from those that are not. */
#include "dataset/gather.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/pages.h"
#include "dataset/chunk-cache.h"
#include "dataset/safe-copy.h"
#include "io/sums/summed.h"

/*
 * Asking whether a row is cached costs more than copying it. So a column is trusted to be cached
 * once this many reads in a row were, and until gathering it is seen to wait for storage. Each time
 * that happens, trust takes twice as long to earn.
 */
#define PATIENCE_MIN 256
#define PATIENCE_MAX 16384
/* A gather that is quicker than this has waited for no disk. */
#define QUICK_NS 50000
/*
 * Even for unguarded copies, a file that has shrunk between batches is an error and not a signal:
 * it is checked before its mapping is touched. That buys nothing if batch follows batch, and the
 * file was in the last few.
 */
#define PAUSE_NS 20000
#define FRESH_NS 1000000

void lt_gather_destroy(struct lt_gather *g)
{
	lt_pages_unmap(g->bounce, g->bounce_size);
	lt_warmer_destroy(&g->warmer);
	free(g->reads.at);
	free(g->cold.at);
	free(g->touched);
	free(g->is_touched);
	free(g->wave);
}

void lt_gather_begin(struct lt_gather *g)
{
	g->paused = lt_now() > g->checked + PAUSE_NS;
	g->bytes_cached = g->bytes_cold = 0;
}

int lt_gather_bounce(struct lt_gather *g, uint64_t size, struct lt_error *err)
{
	if (size <= g->bounce_size)
		return 0;
	lt_pages_unmap(g->bounce, g->bounce_size);
	size = lt_round_up(size, 256 * KiB);
	g->bounce = lt_pages_map(size);
	g->bounce_size = g->bounce ? size : 0;
	return g->bounce ? 0 : lt_fail_nomem(err);
}

static int check_shard(struct lt_shard *s, struct lt_error *err)
{
	int ret = s->source ? lt_source_check(s->source, err) : 0;

	if (!ret && s->verified)
		ret = lt_summed_recheck(s->source, &s->doubts, s->verified, s->offset, s->end, err);
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor)) : 0;
}

/* The page tables of a mapping never shrink, so only what the cache could hold is mapped. */
static bool maps(const struct lt_gather *g, const struct lt_shard *s)
{
	return s->file && s->column->fits && !g->no_map && lt_source_can_map(s->file) &&
	       (g->unguarded || lt_safe_copy_is_quick());
}

static int touch(struct lt_gather *g, struct lt_shard *s, uint64_t now, struct lt_error *err)
{
	g->is_touched[s->number] = true;
	g->touched[g->touched_count++] = s;
	if (!g->unguarded || (!s->memory && !maps(g, s)) ||
	    (!g->paused && now < s->checked + FRESH_NS))
		return 0;
	return check_shard(s, err);
}

static int read_file(struct lt_gather *g, const struct lt_read *read, char *buf,
		     struct lt_error *err)
{
	int ret;

	if (g->held.source != read->shard->file)
		lt_reader_close(&g->held);
	g->held.source = read->shard->file;
	ret = lt_reader_hold(&g->held, err);
	return ret ? ret : lt_reader_read(&g->held, buf, read->length, read->offset, err);
}

static int read_now(struct lt_gather *g, const struct lt_read *read, struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	bool in_place = read->conversion->plain && !s->swapped && !s->walk;
	int ret = in_place ? 0 : lt_gather_bounce(g, read->length, err);
	char *buf = in_place ? read->to : g->bounce;

	if (!ret)
		ret = s->file ? read_file(g, read, buf, err) :
				lt_guard_read(g->set->chunks, read, buf, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
	g->bytes_cached += read->length;
	return in_place ? 0 : lt_read_put(read, buf, err);
}

/* Sets aside the reads that are not cached, and learns from how many those are. */
static int sift(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	struct lt_read *kept = g->reads.at, *end = kept + g->reads.count;
	size_t misses = 0;
	int ret = 0;

	for (struct lt_read *read = kept; !ret && read < end; read++) {
		struct lt_source *source = read->shard->source;
		struct lt_source *file = read->shard->file;
		enum lt_residency where =
			file ? lt_source_residency(file, read->offset, read->length) : LT_CACHED;

		if (source && !read->shard->memory && !lt_source_has_blocks(source) && !file)
			lt_source_advise(source, read->offset, read->length);
		misses += where >= LT_ARRIVING;
		if (where == LT_CACHED)
			*kept++ = *read;
		else
			ret = lt_gather_defer(g, c, read, where, err);
	}
	if (misses)
		c->doubt = c->patience;
	else
		c->doubt -= (int64_t)g->reads.count;
	lt_warmer_learn(c, g->reads.count, misses);
	g->reads.count = (size_t)(kept - g->reads.at);
	return ret;
}

/* Makes the reads that take a system call, and leaves those that can be copied from an address. */
static int find_addresses(struct lt_gather *g, struct lt_error *err)
{
	struct lt_read *kept = g->reads.at, *end = kept + g->reads.count;
	const char *memory = NULL;
	size_t last = SIZE_MAX;
	int ret = 0;

	for (struct lt_read *read = kept; !ret && read < end; read++) {
		if (read->shard->number != last)
			memory = maps(g, read->shard) ? lt_shard_mapped(read->shard) :
							read->shard->memory;
		last = read->shard->number;
		if (!memory) {
			ret = read_now(g, read, err);
			continue;
		}
		read->from = memory + read->offset;
		if (kept++ != read)
			kept[-1] = *read;
	}
	lt_reader_close(&g->held);
	g->reads.count = (size_t)(kept - g->reads.at);
	return ret;
}

/* A read of the file says what is wrong with it, or else gets past the fault. */
static int put_one_by_one(struct lt_gather *g, struct lt_error *err)
{
	int ret = 0;

	for (struct lt_read *r = g->reads.at; !ret && r < g->reads.at + g->reads.count; r++) {
		if (r->shard->file)
			ret = read_now(g, r, err);
		else if (!(ret = lt_reads_put_safely(&(struct lt_reads){ .at = r, .count = 1 },
						     g->set, err)))
			g->bytes_cached += r->length;
	}
	lt_reader_close(&g->held);
	return ret;
}

static int deliver(struct lt_gather *g, struct lt_column *c, bool trusted, uint64_t now,
		   struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < g->reads.count; i++)
		if (!g->unchecked && !g->is_touched[g->reads.at[i].shard->number])
			ret = touch(g, g->reads.at[i].shard, now, err);
	if (!ret && c->guarded)
		ret = lt_guard_reads(g, err);
	if (ret || (!trusted && (ret = sift(g, c, err))) || (ret = find_addresses(g, err)))
		return ret;
	if (g->unguarded || (!c->files && !c->mapped))
		ret = lt_reads_put(&g->reads, g->set->ctx, err);
	else if (lt_reads_put_safely(&g->reads, g->set, NULL))
		return put_one_by_one(g, err);
	g->bytes_cached += lt_reads_length(&g->reads);
	return ret;
}

/* Rises whenever this thread has had to go to storage. */
static long storage_trips(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_majflt + usage.ru_inblock;
}

static int prepare(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	if (!c->patience)
		c->doubt = c->patience = PATIENCE_MIN;
	if (!g->touched)
		g->touched = calloc(g->set->shards, sizeof(struct lt_shard *));
	if (!g->is_touched)
		g->is_touched = calloc(g->set->shards, sizeof(*g->is_touched));
	return g->touched && g->is_touched && !g->reads.starved ? 0 : lt_fail_nomem(err);
}

int lt_gather_column(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	int ret = prepare(g, c, err);
	bool trusted = c->doubt <= 0, watched = trusted && c->watched;
	long trips = watched ? storage_trips() : 0;
	uint64_t start = lt_now();

	if (!ret && g->reads.count)
		ret = deliver(g, c, trusted, start, err);
	g->reads.count = 0;
	g->reads.starved = false;

	if (watched && storage_trips() != trips)
		c->doubt = c->patience = (int64_t)lt_min(2 * (uint64_t)c->patience, PATIENCE_MAX);
	if (trusted && c->watched != (lt_now() - start > QUICK_NS))
		c->watched = !c->watched;
	return ret;
}

int lt_gather_check(struct lt_gather *g, struct lt_error *err)
{
	uint64_t now = lt_now();
	int ret = 0;

	while (g->touched_count) {
		struct lt_shard *s = g->touched[--g->touched_count];

		g->is_touched[s->number] = false;
		if (!ret && !(ret = check_shard(s, err)))
			atomic_store_explicit(&s->checked, now, memory_order_relaxed);
	}
	g->checked = lt_now();
	g->cold.count = g->cold_done = 0;
	return ret;
}
