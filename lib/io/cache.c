// SPDX-License-Identifier: MIT
/*
 * The cache is a ring of slots, each of which holds a page. A request takes the next few, so the
 * oldest pages are evicted. That suits a reader that brings the next data in while it uses the
 * last. Each file takes the next run of keys, one for each of its pages, and a hash table leads
 * from a key to its slot. So a closed file needs no clearing up.
 *
 * A slot is empty, arriving or filled. While it is arriving, its memory belongs to a request and it
 * cannot be reused. The monitor guards all else, and is woken when a request ends.
 */
#include "io/cache.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/pages.h"
#include "io/cancel.h"
#include "io/disk-cache.h"

#define PAGE LT_CACHE_PAGE
/* The ring is of segments. Memory is taken only as slots are filled. */
#define SEGMENT_SLOTS (LT_CACHE_SIZE / PAGE)
#define SEGMENTS 32
#define BUCKETS 8191
#define REQUEST_PAGES 16
#define START_MAX (4 * MiB)
#define AHEAD_TIMES 16
#define AHEAD_MAX (8 * MiB)

struct slot {
	uint64_t key; /* 0 if it is empty */
	LIST_ENTRY(slot) link;
	char *page;
	bool arriving;
	/* These are set in the first slot of a request. */
	struct cache *cache;
	LIST_ENTRY(slot) in_flight;
	struct lt_request request;
	struct iovec iov;
};

struct segment {
	char *memory;
	struct slot slots[SEGMENT_SLOTS];
};

struct cache {
	struct lt_monitor monitor;
	struct segment *segments[SEGMENTS]; /* each is made when it is first reached */
	uint64_t reserved; /* bytes that the ring has beyond its first segment */
	uint64_t next; /* the slot to be taken next */
	LIST_HEAD(, slot) in_flight, buckets[BUCKETS];
};

static int make_cache(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return lt_fail_nomem(err);
	lt_monitor_init(&cache->monitor);
	*out = cache;
	return 0;
}

static void empty(struct slot *slot)
{
	if (slot->key)
		LIST_REMOVE(slot, link);
	slot->key = 0;
}

/* Frees the segments from @first on, but for those that a request still fills. */
static void free_segments(struct cache *cache, size_t first)
{
	for (struct segment **s = cache->segments + first; s < cache->segments + SEGMENTS; s++) {
		bool busy = !*s;

		for (size_t i = 0; !busy && i < SEGMENT_SLOTS; i++)
			busy = (*s)->slots[i].arriving;
		if (busy)
			continue;
		for (size_t i = 0; i < SEGMENT_SLOTS; i++)
			empty(&(*s)->slots[i]);
		lt_pages_unmap((*s)->memory, LT_CACHE_SIZE);
		free(*s);
		*s = NULL;
	}
}

static void free_cache(void *part)
{
	struct cache *cache = part;

	free_segments(cache, 0);
	lt_monitor_destroy(&cache->monitor);
	free(cache);
}

/* Returns the context's cache, locked; or NULL if there is no memory for one. */
static struct cache *lock_cache_of(struct lt_context *ctx)
{
	static const struct lt_part_type type = { LT_PART_CACHE, make_cache, free_cache, false };
	struct cache *cache;

	if (lt_context_part((void **)&cache, ctx, &type, NULL))
		return NULL;
	lt_monitor_lock(&cache->monitor);
	return cache;
}

static struct cache *lock_cache(struct lt_source *file)
{
	static _Atomic uint64_t next_key = 1;
	struct cache *cache = lock_cache_of(file->ctx);

	if (cache && !file->cache_key)
		file->cache_key = atomic_fetch_add(&next_key, lt_div_up(file->size, PAGE));
	return cache;
}

static uint64_t slot_count(const struct cache *cache)
{
	return lt_min(SEGMENT_SLOTS + cache->reserved / PAGE, SEGMENTS * SEGMENT_SLOTS);
}

bool lt_cache_reserve(struct lt_context *ctx, int64_t nbytes)
{
	struct cache *cache = lock_cache_of(ctx);

	if (!cache)
		return false;
	cache->reserved += (uint64_t)nbytes;
	free_segments(cache, lt_div_up(slot_count(cache), SEGMENT_SLOTS));
	lt_monitor_unlock(&cache->monitor);
	return true;
}

/* The slot that has, or is about to have, the page at @offset; or NULL. */
static struct slot *find(struct cache *cache, const struct lt_source *file, uint64_t offset)
{
	uint64_t key = file->cache_key + offset / PAGE;
	struct slot *slot = LIST_FIRST(&cache->buckets[key % BUCKETS]);

	while (slot && slot->key != key)
		slot = LIST_NEXT(slot, link);
	return slot;
}

static void arrived(struct lt_request *request, ssize_t result)
{
	struct slot *first = container_of(request, struct slot, request);
	struct cache *cache = first->cache;

	lt_monitor_lock(&cache->monitor);
	for (struct slot *slot = first + lt_div_up(first->iov.iov_len, PAGE); slot-- > first;) {
		slot->arriving = false;
		if (result < (ssize_t)first->iov.iov_len)
			empty(slot);
	}
	LIST_REMOVE(first, in_flight);
	lt_monitor_wake(&cache->monitor);
	lt_monitor_unlock(&cache->monitor);
}

/* The next slot of the ring that is not arriving; or NULL. */
static struct slot *next_slot(struct cache *cache)
{
	for (uint64_t left = slot_count(cache); left; left--, cache->next++) {
		struct segment **s;
		struct slot *slot;

		if (cache->next >= slot_count(cache))
			cache->next = 0;
		s = &cache->segments[cache->next / SEGMENT_SLOTS];
		if (!*s && (*s = calloc(1, sizeof(**s))))
			(*s)->memory = lt_pages_map(LT_CACHE_SIZE);
		if (!*s || !(*s)->memory) {
			free(*s);
			*s = NULL;
			cache->next = 0;
			return NULL;
		}
		slot = &(*s)->slots[cache->next % SEGMENT_SLOTS];
		slot->page = (*s)->memory + cache->next % SEGMENT_SLOTS * PAGE;
		if (!slot->arriving)
			return slot;
	}
	return NULL;
}

/* Takes slots for the missing pages from @offset on, and returns their request; or NULL. */
static struct lt_request *claim(struct cache *cache, struct lt_source *file, uint64_t offset,
				uint64_t end)
{
	struct slot *first = find(cache, file, offset) ? NULL : next_slot(cache), *slot = first;
	uint64_t most = lt_min(lt_div_up(end - offset, PAGE), REQUEST_PAGES), at = offset;

	if (!first)
		return NULL;
	most = lt_min(most, SEGMENT_SLOTS - cache->next % SEGMENT_SLOTS);
	for (; most-- && !slot->arriving && !find(cache, file, at); slot++, at += PAGE) {
		empty(slot);
		slot->key = file->cache_key + at / PAGE;
		slot->page = first->page + (at - offset);
		slot->arriving = true;
		LIST_INSERT_HEAD(&cache->buckets[slot->key % BUCKETS], slot, link);
		cache->next++;
	}
	first->cache = cache;
	first->iov = (struct iovec){ first->page, lt_min(at, file->size) - offset };
	first->request =
		(struct lt_request){ file, file->ctx, &first->iov, 1, offset, 1, .done = arrived };
	LIST_INSERT_HEAD(&cache->in_flight, first, in_flight);
	return &first->request;
}

void lt_cache_readahead(struct lt_source *file, uint64_t offset, uint64_t length)
{
	/* More than this would evict its own start before that was read. */
	uint64_t end = lt_min(offset + lt_min(length, LT_CACHE_SIZE / 4), file->size);
	struct cache *cache;

	if (lt_cached_is_storing(file)) {
		lt_cached_readahead(file, offset, length);
		return;
	}
	for (offset = lt_round_down(offset, PAGE); offset < end && (cache = lock_cache(file));) {
		struct lt_request *request = claim(cache, file, offset, end);

		offset += request ? request->iov->iov_len : PAGE;
		lt_monitor_unlock(&cache->monitor);
		if (request)
			lt_cached_submit(request);
	}
}

void lt_cache_fill(struct lt_source *file, const char *data, size_t len)
{
	uint64_t end = len < file->size ? lt_round_down(len, PAGE) : file->size;
	struct cache *cache;

	for (uint64_t offset = 0; offset < end && (cache = lock_cache(file));) {
		struct lt_request *request = claim(cache, file, offset, end);

		offset += request ? request->iov->iov_len : PAGE;
		lt_monitor_unlock(&cache->monitor);
		if (!request)
			continue;
		memcpy(request->iov->iov_base, data + request->offset, request->iov->iov_len);
		arrived(request, (ssize_t)request->iov->iov_len);
	}
}

bool lt_cache_serves(const struct lt_source *source)
{
	for (size_t i = 0; i < source->input_count; i++)
		if (lt_cache_serves(source->inputs[i]))
			return true;
	return source->ops->readv == lt_cache_readv;
}

void lt_cache_sequential(struct lt_source *source, uint64_t start, uint64_t at, uint64_t end)
{
	uint64_t ahead = AHEAD_TIMES * lt_min(at - start, AHEAD_MAX / AHEAD_TIMES);

	/* The limit moves in steps of a whole request. */
	end = lt_min(end, lt_round_down(at + ahead, REQUEST_PAGES * PAGE));
	if (at < end && lt_cache_serves(source))
		lt_source_advise(source, at, end - at);
}

static enum lt_residency own_residency(struct lt_source *file, uint64_t offset, uint64_t length)
{
	enum lt_residency worst = LT_CACHED;
	struct cache *cache = lock_cache(file);

	if (!cache)
		return LT_COLD;
	for (uint64_t at = lt_round_down(offset, PAGE); worst < LT_COLD && at < offset + length;
	     at += PAGE) {
		const struct slot *slot = find(cache, file, at);

		if (!slot || slot->arriving)
			worst = slot ? LT_ARRIVING : LT_COLD;
	}
	lt_monitor_unlock(&cache->monitor);
	return worst;
}

enum lt_residency lt_cache_residency(struct lt_source *file, uint64_t offset, uint64_t length)
{
	return (lt_cached_is_storing(file) ? lt_cached_residency : own_residency)(file, offset,
										  length);
}

/* Copies up to the first page that is not there after a short wait. Returns how much that is. */
static size_t copy_out(struct lt_source *file, char *out, size_t len, uint64_t offset)
{
	struct lt_deadline deadline = lt_deadline_in(LT_CANCEL_POLL_MS);
	struct cache *cache = lock_cache(file);
	const struct slot *slot;
	size_t done = 0;

	if (!cache)
		return 0;
	while (done < len && (slot = find(cache, file, offset + done))) {
		size_t lead = (offset + done) % PAGE, step = lt_min(len - done, PAGE - lead);

		if (!slot->arriving) {
			memcpy(out + done, slot->page + lead, step);
			done += step;
		} else if (lt_monitor_wait(&cache->monitor, &deadline, NULL)) {
			break;
		}
	}
	lt_monitor_unlock(&cache->monitor);
	return done;
}

static int read_through(struct lt_source *file, char *out, size_t len, uint64_t offset,
			unsigned int failures, struct lt_error *err)
{
	size_t done = 0;

	for (;;) {
		int ret;

		done += copy_out(file, out + done, len - done, offset + done);
		if (done == len)
			return 0;
		/* The page was evicted, or its request failed and the file will say why. */
		if (own_residency(file, offset + done, 1) == LT_COLD)
			return file->failures != failures ?
				       file->ops->explain(file, 0, err) :
				       lt_cached_read(file, out + done, len - done, offset + done,
						      err);
		ret = lt_cancel_check(err);
		if (ret)
			return ret;
	}
}

int lt_cache_readv(struct lt_source *file, struct iovec *iov, int count, uint64_t offset,
		   struct lt_error *err)
{
	bool on_disk = lt_cached_is_storing(file);
	unsigned int failures = file->failures;
	uint64_t length = 0;
	int ret = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	/* What the open has brought, which is usually all of a header, needs no block. */
	if (on_disk && offset < START_MAX && own_residency(file, offset, length) == LT_CACHED)
		on_disk = false;
	else
		lt_cache_readahead(file, offset, length);
	for (; !ret && count--; offset += iov++->iov_len)
		ret = on_disk ? lt_cached_read(file, iov->iov_base, iov->iov_len, offset, err) :
				read_through(file, iov->iov_base, iov->iov_len, offset, failures,
					     err);
	return ret;
}

static bool has_request(const struct cache *cache, const struct lt_source *file)
{
	const struct slot *slot = LIST_FIRST(&cache->in_flight);

	while (slot && slot->request.file != file)
		slot = LIST_NEXT(slot, in_flight);
	return slot;
}

void lt_cache_drain(struct lt_source *file)
{
	struct cache *cache;

	if (!file->cache_key)
		return;
	if (file->ops->abort)
		file->ops->abort(file);
	cache = lock_cache(file);
	if (!cache)
		return;
	while (has_request(cache, file))
		lt_monitor_wait(&cache->monitor, NULL, NULL);
	lt_monitor_unlock(&cache->monitor);
}
