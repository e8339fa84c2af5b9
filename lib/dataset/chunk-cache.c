// SPDX-License-Identifier: MIT
/* Checksums and packed chunks under a dataset's rows. */
#include "dataset/chunk-cache.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"
#include "io/codec/planes.h"

/* However small the budget, a few neighbouring rows must not each unpack their chunk again. */
#define SLOTS_MIN 16

/* A chunk has one slot that it can be in. If all fit, none is ever unpacked twice. */
struct lt_chunk_cache {
	char *memory;
	uint64_t count;
	struct slot {
		pthread_mutex_t lock;
		_Atomic uint64_t holds; /* the chunk's number among all, plus one */
	} slots[];
};

int lt_guard_shard(struct lt_shard *s, uint64_t *packed_blocks, struct lt_error *err)
{
	uint64_t count;

	s->first_block = s->source->ops->block(s->source, s->offset).number;
	count = s->source->ops->block(s->source, s->end - 1).number + 1 - s->first_block;
	if (s->file)
		return (s->verified = calloc(lt_div_up(count, 8), 1)) ? 0 : lt_fail_nomem(err);
	s->first_slot = *packed_blocks;
	*packed_blocks += count;
	return 0;
}

int lt_chunk_cache_new(struct lt_chunk_cache **out, uint64_t blocks, uint64_t nbytes,
		       struct lt_error *err)
{
	uint64_t count = lt_min(blocks, lt_max(nbytes / LT_LTZ_CHUNK, SLOTS_MIN));
	struct lt_chunk_cache *cache = calloc(1, sizeof(*cache) + count * sizeof(*cache->slots));

	if (!cache || !(cache->memory = lt_pages_map(count * LT_LTZ_CHUNK))) {
		free(cache);
		return lt_fail_nomem(err);
	}
	for (cache->count = count; count--;)
		cache->slots[count].lock = LT_BUSY_MUTEX;
	*out = cache;
	return 0;
}

void lt_chunk_cache_free(struct lt_chunk_cache *cache)
{
	if (cache)
		lt_pages_unmap(cache->memory, cache->count * LT_LTZ_CHUNK);
	free(cache);
}

static bool is_ready(const struct lt_gather *g, const struct lt_shard *s, uint64_t block)
{
	const struct lt_chunk_cache *cache = g->set->chunks;

	block -= s->first_block;
	if (s->verified)
		return s->verified[block / 8] >> block % 8 & 1;
	block += s->first_slot;
	return cache->slots[block % cache->count].holds == block + 1;
}

static int verify(struct lt_gather *g, struct lt_shard *s, struct lt_block b, struct lt_error *err)
{
	int ret = lt_gather_bounce(g, b.size, err);

	if (ret || (ret = lt_source_read(s->source, g->bounce, b.size, b.offset, err)))
		return lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
	b.number -= s->first_block;
	s->verified[b.number / 8] |= (unsigned char)(1 << b.number % 8);
	return 0;
}

/* Advises on blocks that are not ready, or else verifies them. Returns 1 if any needed that. */
static int visit(struct lt_gather *g, bool advising, struct lt_error *err)
{
	bool unverified = false;

	for (struct lt_read *r = g->reads.at; r < g->reads.at + g->reads.count; r++) {
		struct lt_shard *s = r->shard;
		struct lt_block b = { .offset = r->offset };

		if (s->memory || !lt_source_has_blocks(s->source))
			continue;
		while (b.offset + b.size < r->offset + r->length) {
			int ret;

			b = s->source->ops->block(s->source, b.offset + b.size);
			if (is_ready(g, s, b.number))
				continue;
			unverified |= !!s->verified;
			if (advising)
				lt_source_advise(s->source, b.offset, b.size);
			else if (s->verified && (ret = verify(g, s, b, err)))
				return ret;
		}
	}
	return unverified;
}

/* Advice on all comes first, so that cold blocks arrive side by side. */
int lt_guard_reads(struct lt_gather *g, struct lt_error *err)
{
	int ret = visit(g, true, err) ? visit(g, false, err) : 0;

	return ret < 0 ? ret : 0;
}

int lt_guard_read(struct lt_chunk_cache *cache, const struct lt_read *read, char *buf,
		  struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	uint64_t at = read->offset, end = at + read->length;
	int ret = 0;

	if (!lt_source_has_blocks(s->source))
		return lt_source_read(s->source, buf, read->length, at, err);
	while (!ret && at < end) {
		struct lt_block b = s->source->ops->block(s->source, at);
		uint64_t number = s->first_slot + b.number - s->first_block;
		uint64_t length = lt_min(end, b.offset + b.size) - at;
		struct slot *slot = &cache->slots[number % cache->count];
		char *data = cache->memory + number % cache->count * LT_LTZ_CHUNK;

		lt_lock(&slot->lock);
		if (slot->holds != number + 1) {
			ret = lt_source_read(s->source, data, b.size, b.offset, err);
			slot->holds = ret ? 0 : number + 1;
		}
		if (!ret)
			buf = mempcpy(buf, data + (at - b.offset), length);
		lt_unlock(&slot->lock);
		at += length;
	}
	return ret;
}
