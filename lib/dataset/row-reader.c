// SPDX-License-Identifier: MIT
/* Reading rows from any source, one run at a time. */
#include "dataset/row-reader.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"

/* However small the budget, a few neighbouring rows must not each unpack their chunk again. */
#define SLOTS_MIN 16

/*
 * The unpacked chunks of a dataset's packed shards, for any thread. The cache is direct-mapped: a
 * chunk has one slot that it can be in, so if all fit, none is evicted.
 *
 * A slot is empty, being filled, or holds a chunk. Its lock guards that state and copies out of it.
 * fork() waits for the lock, so a chunk is read and unpacked without it, by the thread that marked
 * the slot as being filled. Whoever needs the slot meanwhile reads from the source instead of
 * waiting.
 */
struct lt_chunk_cache {
	char *memory;
	uint64_t count, chunk_size;
	struct slot {
		pthread_mutex_t lock;
		_Atomic uint64_t holds; /* the chunk's number among all, plus one; or 0 */
		unsigned int filling; /* the generation of the process that is, plus one; or 0 */
	} slots[];
};

int lt_chunk_cache_new(struct lt_chunk_cache **out, uint64_t chunks, uint64_t chunk_size,
		       uint64_t nbytes, struct lt_error *err)
{
	uint64_t count = lt_min(chunks, lt_max(nbytes / chunk_size, SLOTS_MIN));
	struct lt_chunk_cache *cache = calloc(1, sizeof(*cache) + count * sizeof(*cache->slots));

	if (!cache || !(cache->memory = lt_pages_map(count * chunk_size))) {
		free(cache);
		return lt_fail_nomem(err);
	}
	cache->chunk_size = chunk_size;
	for (cache->count = count; count--;)
		cache->slots[count].lock = LT_BUSY_MUTEX;
	*out = cache;
	return 0;
}

void lt_chunk_cache_free(struct lt_chunk_cache *cache)
{
	if (cache)
		lt_pages_unmap(cache->memory, cache->count * cache->chunk_size);
	free(cache);
}

/* Only a guess, as the chunk may go at any time. */
static bool has_chunk(const struct lt_chunk_cache *cache, const struct lt_shard *s, uint64_t block)
{
	uint64_t number = s->first_chunk + block - s->first_block;

	return cache->slots[number % cache->count].holds == number + 1;
}

static int read_in_chunk(struct lt_chunk_cache *cache, const struct lt_shard *s, struct lt_block b,
			 char *buf, uint64_t length, uint64_t offset, struct lt_error *err)
{
	uint64_t number = s->first_chunk + b.number - s->first_block;
	struct slot *slot = &cache->slots[number % cache->count];
	char *data = cache->memory + number % cache->count * cache->chunk_size;
	int ret = 0;

	lt_lock(&slot->lock);
	if (slot->holds != number + 1) {
		/* A mark from before a fork is of a thread that this process does not have. */
		if (slot->filling == lt_generation() + 1) {
			lt_unlock(&slot->lock);
			return lt_source_read(s->source, buf, length, offset, err);
		}
		slot->filling = lt_generation() + 1;
		slot->holds = 0;
		lt_unlock(&slot->lock);
		ret = lt_source_read(s->source, data, b.size, b.offset, err);
		lt_lock(&slot->lock);
		slot->filling = 0;
		slot->holds = ret ? 0 : number + 1;
	}
	if (!ret)
		memcpy(buf, data + (offset - b.offset), length);
	lt_unlock(&slot->lock);
	return ret;
}

static int read_chunks(struct lt_chunk_cache *cache, const struct lt_shard *s, char *buf,
		       uint64_t length, uint64_t offset, struct lt_error *err)
{
	int ret = 0;

	for (uint64_t n, done = 0; !ret && done < length; done += n) {
		struct lt_block b = s->source->ops->block(s->source, offset + done);

		n = lt_min(length - done, b.offset + b.size - (offset + done));
		ret = read_in_chunk(cache, s, b, buf + done, n, offset + done, err);
	}
	return ret;
}

int lt_row_reader_reserve(struct lt_row_reader *r, uint64_t size, struct lt_error *err)
{
	if (size <= r->bounce_size)
		return 0;
	lt_pages_unmap(r->bounce, r->bounce_size);
	size = lt_round_up(size, 256 * KiB);
	r->bounce = lt_pages_map(size);
	r->bounce_size = r->bounce ? size : 0;
	return r->bounce ? 0 : lt_fail_nomem(err);
}

void lt_row_reader_destroy(struct lt_row_reader *r)
{
	lt_pages_unmap(r->bounce, r->bounce_size);
}

/* Moves @b on to the read's next block that is not verified or unpacked. False if none is left. */
static bool next_unready(const struct lt_row_reader *r, const struct lt_read *read,
			 struct lt_block *b)
{
	const struct lt_shard *s = read->shard;

	while (b->offset + b->size < read->offset + read->length) {
		uint64_t bit;

		*b = s->source->ops->block(s->source, b->offset + b->size);
		bit = b->number - s->first_block;
		if (s->verified ? !(s->verified[bit / 8] >> bit % 8 & 1) :
				  !has_chunk(r->chunks, s, b->number))
			return true;
	}
	return false;
}

bool lt_row_reader_is_ready(const struct lt_row_reader *r, const struct lt_read *read)
{
	return !next_unready(r, read, &(struct lt_block){ .offset = read->offset });
}

static int verify(struct lt_row_reader *r, const struct lt_read *read, struct lt_error *err)
{
	const struct lt_shard *s = read->shard;

	for (struct lt_block b = { .offset = read->offset }; next_unready(r, read, &b);) {
		uint64_t bit = b.number - s->first_block;
		int ret = lt_row_reader_reserve(r, b.size, err);

		if (!ret)
			ret = lt_source_read(s->source, r->bounce, b.size, b.offset, err);
		if (ret)
			return ret;
		s->verified[bit / 8] |= (unsigned char)(1 << bit % 8);
	}
	return 0;
}

static int read_stored(struct lt_row_reader *r, const struct lt_read *read, char *buf,
		       struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	struct lt_source *source = s->file ? s->file : s->source;
	int ret;

	if (r->held.source != source)
		lt_reader_close(&r->held);
	r->held.source = source;
	if (lt_source_has_blocks(source))
		return read_chunks(r->chunks, s, buf, read->length, read->offset, err);
	ret = lt_reader_hold(&r->held, err);
	return ret ? ret : lt_reader_read(&r->held, buf, read->length, read->offset, err);
}

int lt_row_reader_read(struct lt_row_reader *r, const struct lt_read *read, struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	bool in_place = lt_read_is_verbatim(read);
	int ret = s->verified ? verify(r, read, err) : 0;

	if (!ret && !in_place)
		ret = lt_row_reader_reserve(r, read->length, err);
	if (!ret)
		ret = read_stored(r, read, in_place ? read->to : r->bounce, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
	return in_place ? 0 : lt_read_copy(read, r->bounce, err);
}
