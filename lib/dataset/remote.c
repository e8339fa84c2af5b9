// SPDX-License-Identifier: MIT
/* Choosing how a loader reads remote shards, and reading them in runs. */
#include "dataset/remote.h"

#include <inttypes.h>
#include <stdio.h>

#include "io/cache-folder.h"
#include "io/cache.h"
#include "io/disk-cache.h"

/* Less than this is not worth a request. */
#define RUN_BYTES (1 * MiB)
#define AHEAD_BYTES (64 * MiB)
#define MEMORY_MAX (1 * GiB)

struct sizes {
	uint64_t total, sample; /* bytes in remote shards */
	uint64_t columns; /* that have any */
	uint64_t disk; /* what the disk cache holds without evicting; or 0 */
	uint64_t blocks; /* of the order, or 0 */
};

static const struct lt_column *column_at(const struct lt_dataset *set, size_t i)
{
	return i % 2 ? &set->fields[i / 2].offsets : &set->fields[i / 2].values;
}

static struct sizes sizes_of(const struct lt_dataset *set, const struct lt_sampler *sampler)
{
	struct sizes s = { .disk = UINT64_MAX, .blocks = lt_sampler_blocks(sampler) };

	for (size_t i = 0; i < 2 * set->count; i++) {
		const struct lt_column *c = column_at(set, i);

		if (!c->remote_bytes)
			continue;
		s.total += lt_min(c->remote_bytes, INT64_MAX / 4 - s.total);
		s.disk = lt_min(s.disk, c->disk_room);
		s.columns++;
	}
	s.sample = lt_div_up(s.total, lt_dataset_samples(set));
	return s;
}

/* What a cache has to hold: the blocks that are being mixed and the next, in whole @pages. */
static uint64_t bytes_in_use(const struct sizes *s, const struct lt_ordering *o, uint64_t page)
{
	uint64_t open = s->blocks ? 2 * o->ops->blocks_open(o) : 0;

	if (open >= s->blocks)
		return s->total;
	return lt_min(open * (s->total / s->blocks + s->columns * page), s->total);
}

static void set_storing_under(struct lt_source *source, bool stores)
{
	for (size_t i = 0; i < source->input_count; i++)
		set_storing_under(source->inputs[i], stores);
	if (!source->input_count)
		lt_cached_set_storing(source, stores);
}

static void set_storing(const struct lt_dataset *set, bool stores)
{
	for (size_t i = 0; i < 2 * set->count; i++) {
		const struct lt_column *c = column_at(set, i);

		for (size_t k = 0; k < c->count; k++)
			if (c->shards[k].remote)
				set_storing_under(c->shards[k].source, stores);
	}
}

/* A rank's batches are apart, and the other ranks' lie between them. */
static void plan_sequential(struct lt_remote_plan *plan, const struct sizes *s,
			    const struct lt_sampler *sampler)
{
	uint64_t skipped = (sampler->order.world - 1) * sampler->batch;

	if (lt_sampler_scatters(sampler) || skipped > RUN_BYTES / s->sample)
		return;
	plan->run = lt_div_up(RUN_BYTES, s->sample);
	plan->ahead = lt_min(AHEAD_BYTES, s->disk ? s->disk / 4 : AHEAD_BYTES) / s->sample;
}

static void warn(struct lt_remote_plan *plan, const struct sizes *s,
		 const struct lt_sampler *sampler, uint64_t room)
{
	const struct lt_ordering *o = &sampler->order;
	/* The blocks in use, with as much again for rounding. */
	uint64_t block_size = lt_max(room / 4 / o->mixed / s->sample, 1);
	char remedy[160] = "";

	if (!lt_sampler_scatters(sampler))
		snprintf(remedy, sizeof(remedy), "%s a block_size of at most %" PRIu64 "%s, or ",
			 s->blocks ? "choose" :
				     "shuffle in blocks (shuffle=\"blocks\", LT_ORDER_BLOCKS) with",
			 block_size, s->blocks ? " or fewer blocks_mixed" : "");
	snprintf(
		plan->warning, sizeof(plan->warning),
		"this shuffle costs a request for each row, as it draws on %" PRIu64
		" MiB of remote shards at a time, and no cache holds so much; %sset up a disk cache that does (LAZYTENSOR_CACHE_DIR and LAZYTENSOR_CACHE_SIZE)",
		lt_div_up(bytes_in_use(s, o, LT_CACHE_PAGE), MiB), remedy);
}

static void plan_shuffled(struct lt_remote_plan *plan, const struct sizes *s,
			  const struct lt_dataset *set, const struct lt_sampler *sampler,
			  double share)
{
	const struct lt_ordering *o = &sampler->order;
	uint64_t on_disk = bytes_in_use(s, o, LT_CACHE_BLOCK);
	uint64_t together = s->blocks ? s->total / s->blocks : s->sample;
	/* A miss stores a whole block, which must be used now, or still be there when it is. */
	bool stores = s->total <= s->disk || (together >= LT_CACHE_BLOCK && on_disk <= s->disk);
	uint64_t room = lt_max(stores ? set->cache_bytes : lt_min(set->cache_bytes, MEMORY_MAX),
			       LT_CACHE_SIZE / 2);
	uint64_t used = stores ? on_disk : bytes_in_use(s, o, LT_CACHE_PAGE);

	room = (uint64_t)((double)room * share);
	set_storing(set, stores);
	/* The caller's indices may choose too few samples for reading all to pay. */
	if (!set->crops && (s->sample >= RUN_BYTES || o->samples < s->total / RUN_BYTES))
		return;
	if (used <= room) {
		plan->run = lt_div_up(RUN_BYTES, s->sample);
		plan->reserve = stores ? 0 : used;
	} else if (!stores) {
		warn(plan, s, sampler, room);
	}
}

void lt_remote_plan(struct lt_remote_plan *plan, const struct lt_dataset *set,
		    const struct lt_sampler *sampler, double share)
{
	struct sizes s = sizes_of(set, sampler);

	s.disk = (uint64_t)((double)lt_min(s.disk, INT64_MAX) * share);
	*plan = (struct lt_remote_plan){ 0 };
	/* A single step only looks samples up. */
	if (!s.total || sampler->order.samples <= sampler->batch)
		return;
	if (sampler->order.ops->draw || set->crops) {
		plan_shuffled(plan, &s, set, sampler, share);
	} else {
		set_storing(set, true);
		plan_sequential(plan, &s, sampler);
		plan->ahead = (uint64_t)((double)plan->ahead * share);
	}
}

static void read_samples(struct lt_readahead *r, uint64_t first, uint64_t end)
{
	end = lt_min(end, lt_dataset_samples(r->set));
	if (first < end)
		lt_readahead_remote(r, first, end - first);
}

void lt_remote_read_ahead(const struct lt_remote_plan *plan, const struct lt_sampler *sampler,
			  struct lt_point at, struct lt_readahead *r)
{
	uint64_t ahead = lt_sampler_offset(sampler) + plan->ahead;

	if (plan->ahead)
		read_samples(
			r, lt_round_down(at.position + ahead, plan->run),
			lt_round_down(lt_sampler_after(sampler, at).position + ahead, plan->run));
}

void lt_remote_read_around(const struct lt_remote_plan *plan, const struct lt_sampler *sampler,
			   const struct lt_batch *batch, struct lt_readahead *r)
{
	const struct lt_ordering *o = &sampler->order;
	struct lt_positions run = { 0 };

	for (size_t i = 0; i < batch->size; i++) {
		uint64_t sample = (uint64_t)batch->indices[i];

		if (sample - run.first < run.count)
			continue;
		if (r->blocks) {
			run = o->ops->block_of(o, sample - lt_sampler_offset(sampler));
			run.first += lt_sampler_offset(sampler);
		} else {
			run = (struct lt_positions){ lt_round_down(sample, plan->run),
						     lt_round_up(plan->ahead + 1, plan->run), 1 };
		}
		read_samples(r, run.first, run.first + run.count);
	}
}
