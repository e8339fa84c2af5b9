// SPDX-License-Identifier: MIT
/* Rows that are in memory, and telling them from those that are not. */
#include "dataset/gather.h"

#include <lazytensor/loader.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/monitor.h"
#include "dataset/safe-copy.h"
#include "dataset/shuffle.h"
#include "io/sums/summed.h"

/*
 * Probing whether a row is cached costs more than copying it. So a column is in one of three
 * states:
 *
 *   probed    each read is probed, until @probes_needed in a row were cached
 *   assumed   reads are assumed to be cached, until a gather is slow
 *   counted   so they still are, but gathers count the thread's accesses to storage. A quick gather
 *             leads back to assumed, and an access to probed, with twice as many probes needed.
 *
 * A wrong guess only costs time, so builders share these states without a lock.
 */
#define PROBES_MIN 256
#define PROBES_MAX 16384
/* Lookups are too short to time, so they end the assumption by a probe of one in this many. */
#define LOOKUPS_A_PROBE 32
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
	lt_row_reader_destroy(&g->reader);
	lt_cold_destroy(&g->cold);
	lt_readahead_destroy(&g->readahead);
	free(g->reads.at);
	free(g->touched);
	free(g->table);
}

void lt_gather_begin(struct lt_gather *g)
{
	g->paused = lt_now() > g->checked + PAUSE_NS;
	g->bytes = g->cold.bytes = 0;
}

int lt_shard_check(struct lt_shard *s, struct lt_error *err)
{
	int ret = s->source ? lt_source_check(s->source, err) : 0;

	if (!ret && s->verified)
		ret = lt_summed_recheck(s->source, &s->writes_seen, s->verified, s->offset, s->end,
					err);
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor)) : 0;
}

/* The page tables of a mapping never shrink, so only what the cache could hold is mapped. */
static bool maps(const struct lt_gather *g, const struct lt_shard *s)
{
	return s->can_map && s->column->fits && !(g->flags & LT_LOADER_NO_MAP) &&
	       (g->flags & LT_LOADER_UNGUARDED || lt_safe_copy_is_quick());
}

unsigned int lt_shard_new_times(const struct lt_shard *s)
{
	return s->verified ? lt_source_base(s->source)->facts.new_times : 0;
}

static int touch(struct lt_gather *g, struct lt_shard *s, uint64_t now, struct lt_error *err)
{
	size_t slot = (uintptr_t)s * LT_GOLDEN >> g->table_shift;

	for (; g->table[slot]; slot = (slot + 1) & UINT64_MAX >> g->table_shift)
		if (g->table[slot] == s)
			return 0;
	g->table[slot] = s;
	g->touched[g->touched_count++] = &g->table[slot];
	g->new_times += lt_shard_new_times(s);
	if (!(g->flags & LT_LOADER_UNGUARDED) || (!s->memory && !maps(g, s)) ||
	    (!g->paused && now < s->checked + FRESH_NS))
		return 0;
	return lt_shard_check(s, err);
}

/* Without @probe, only blocks that have yet to be verified or unpacked are looked for. */
static bool is_indirect(const struct lt_gather *g, const struct lt_read *read, bool probe)
{
	const struct lt_shard *s = read->shard;

	if (s->memory)
		return false;
	/* A fetch would go around the cache, and read again what the run is bringing. */
	if (s->remote && g->readahead.remote_runs && s->file &&
	    !lt_source_cached(s->file, read->offset, read->length))
		return true;
	return lt_source_has_blocks(s->source) ? !lt_row_reader_is_ready(&g->reader, read) :
						 probe && !s->file;
}

/* Moves the reads that may have to wait for storage to g->cold. */
static int split_cold(struct lt_gather *g, struct lt_column *c, bool probe, struct lt_error *err)
{
	struct lt_read *kept = g->reads.at, *end = kept + g->reads.count;
	size_t misses = 0;

	for (struct lt_read *read = kept; read < end; read++) {
		struct lt_source *file = probe ? read->shard->file : NULL;
		enum lt_residency where;

		if (is_indirect(g, read, probe)) {
			read->advised = false;
			g->missed_remote |=
				read->shard->remote && g->readahead.remote_runs &&
				!lt_source_is_warm(read->shard->source, read->offset, read->length);
			lt_reads_push(&g->cold.indirect, read);
			continue;
		}
		where = file ? lt_source_residency(file, read->offset, read->length) : LT_CACHED;
		if (where != LT_CACHED) {
			misses += where >= LT_ARRIVING;
			read->keep_cached =
				lt_readahead_miss(&g->readahead, c, read) || where != LT_COLD;
			g->cold.bytes += read->length;
			lt_reads_push(&g->cold.direct, read);
		} else if (kept++ != read) {
			kept[-1] = *read;
		}
	}
	if (probe) {
		c->probes_left =
			misses ? c->probes_needed : c->probes_left - (int64_t)g->reads.count;
		lt_readahead_count(c, g->reads.count, misses);
	}
	g->reads.count = (size_t)(kept - g->reads.at);
	return g->cold.direct.out_of_memory || g->cold.indirect.out_of_memory ? lt_fail_nomem(err) :
										0;
}

/* Makes the reads that take a system call, and leaves those that can be copied from an address. */
static int find_addresses(struct lt_gather *g, struct lt_error *err)
{
	struct lt_read *kept = g->reads.at, *end = kept + g->reads.count;
	const char *memory = NULL;
	const struct lt_shard *last = NULL;
	int ret = 0;

	for (struct lt_read *read = kept; !ret && read < end; read++) {
		if (read->shard != last)
			memory = maps(g, read->shard) ? lt_shard_mapped(read->shard) :
							read->shard->memory;
		last = read->shard;
		if (!memory) {
			ret = lt_row_reader_read(&g->reader, read, err);
			continue;
		}
		read->from = memory + read->offset;
		if (kept++ != read)
			kept[-1] = *read;
	}
	lt_reader_close(&g->reader.held);
	g->reads.count = (size_t)(kept - g->reads.at);
	return ret;
}

/* A read of the file says what is wrong with it, or else gets past the fault. */
static int copy_one_by_one(struct lt_gather *g, struct lt_error *err)
{
	int ret = 0;

	for (struct lt_read *r = g->reads.at; !ret && r < g->reads.at + g->reads.count; r++) {
		if (r->shard->file)
			ret = lt_row_reader_read(&g->reader, r, err);
		else
			ret = lt_reads_copy_safely(&(struct lt_reads){ .at = r, .count = 1 },
						   g->lender, err);
	}
	lt_reader_close(&g->reader.held);
	return ret;
}

static int deliver(struct lt_gather *g, struct lt_column *c, bool probe, uint64_t now,
		   struct lt_error *err)
{
	bool checks = !(g->flags & LT_LOADER_IMMUTABLE);
	int ret = 0;

	g->bytes += lt_reads_length(&g->reads);
	for (size_t i = 0; !ret && checks && i < g->reads.count; i++)
		if (!i || g->reads.at[i].shard != g->reads.at[i - 1].shard)
			ret = touch(g, g->reads.at[i].shard, now, err);
	if (!ret && (probe || c->has_blocks))
		ret = split_cold(g, c, probe, err);
	if (!ret)
		ret = find_addresses(g, err);
	if (ret)
		return ret;
	if (g->flags & LT_LOADER_UNGUARDED || (!c->files && !c->mapped))
		return lt_reads_copy(&g->reads, g->set->ctx, err);
	return lt_reads_copy_safely(&g->reads, g->lender, NULL) ? copy_one_by_one(g, err) : 0;
}

/* Rises whenever this thread has had to go to storage. */
static long storage_accesses(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_majflt + usage.ru_inblock;
}

static void start_probing(struct lt_column *c)
{
	if (!c->probes_needed)
		c->probes_left = c->probes_needed = PROBES_MIN;
}

bool lt_reads_seem_cached(const struct lt_reads *reads, struct lt_column *c)
{
	start_probing(c);
	if (c->probes_left <= 0 && ++c->lookups % LOOKUPS_A_PROBE)
		return true;
	for (const struct lt_read *r = reads->at; r < reads->at + reads->count; r++) {
		if (r->shard->file && !lt_source_cached(r->shard->file, r->offset, r->length)) {
			c->probes_left = c->probes_needed;
			return false;
		}
	}
	c->probes_left -= (int64_t)reads->count;
	lt_readahead_count(c, reads->count, 0);
	return true;
}

static int prepare(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	start_probing(c);
	if (!g->touched)
		g->touched = calloc(g->set->shards, sizeof(struct lt_shard **));
	if (!g->table) {
		/* It is at most half full. */
		g->table_shift = (unsigned int)__builtin_clzll(g->set->shards) - 1;
		g->table = calloc((UINT64_MAX >> g->table_shift) + 1, sizeof(struct lt_shard *));
	}
	return g->touched && g->table && !g->reads.out_of_memory ? 0 : lt_fail_nomem(err);
}

int lt_gather_column(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	int ret = prepare(g, c, err);
	bool probe = c->probes_left > 0 || c->always_probe;
	bool count_faults = !probe && c->count_faults;
	long accesses = count_faults ? storage_accesses() : 0;
	uint64_t start = lt_now();

	if (!ret && g->reads.count)
		ret = deliver(g, c, probe, start, err);
	g->reads.count = 0;
	g->reads.out_of_memory = false;

	if (count_faults && storage_accesses() != accesses)
		c->probes_left = c->probes_needed =
			(int64_t)lt_min(2 * (uint64_t)c->probes_needed, PROBES_MAX);
	if (!probe && c->count_faults != (lt_now() - start > QUICK_NS))
		c->count_faults = !c->count_faults;
	return ret;
}

int lt_gather_check(struct lt_gather *g, struct lt_error *err)
{
	uint64_t now = lt_now();
	int ret = 0;

	lt_cold_clear(&g->cold);
	if (g->shares_checks)
		return 0;
	while (g->touched_count) {
		struct lt_shard **slot = g->touched[--g->touched_count], *s = *slot;

		*slot = NULL;
		if (!ret)
			ret = lt_shard_check(s, err);
		if (!ret)
			atomic_store_explicit(&s->checked, now, memory_order_relaxed);
		g->new_times -= lt_shard_new_times(s);
	}
	/* Blocks that match their checksums now may not have done so while they were read. */
	if (!ret)
		ret = g->new_times != 0;
	g->new_times = 0;
	g->checked = lt_now();
	return ret;
}
