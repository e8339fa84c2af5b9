// SPDX-License-Identifier: MIT
/*
 * The cache is direct-mapped. Each file takes the next run of keys, one for each of its pages, and
 * a page can only be in the slot that its key gives. So files that fit together never evict each
 * other, neighbouring pages can share a request, and a closed file needs no clearing up.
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

#define PAGE (64 * KiB)
/* Holds the chunks that a load has in flight. Memory is taken only as slots are filled. */
#define SLOTS 2048
#define REQUEST_PAGES 16
#define AHEAD_TIMES 16
#define AHEAD_MAX (8 * MiB)

struct cache {
	struct lt_monitor monitor;
	char *memory;
	struct slot {
		uint64_t key; /* 0 if it is empty */
		bool arriving;
		/* These are set in the first slot of a request. */
		struct cache *cache;
		struct lt_request request;
		struct iovec iov;
	} slots[SLOTS];
};

static int make_cache(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct cache *cache = calloc(1, sizeof(*cache));

	if (!cache || !(cache->memory = lt_pages_map(SLOTS * PAGE))) {
		free(cache);
		return lt_fail_nomem(err);
	}
	lt_monitor_init(&cache->monitor);
	*out = cache;
	return 0;
}

static void free_cache(void *part)
{
	struct cache *cache = part;

	lt_pages_unmap(cache->memory, SLOTS * PAGE);
	lt_monitor_destroy(&cache->monitor);
	free(cache);
}

/* Returns the file's cache, locked; or NULL if there is no memory for one. */
static struct cache *lock_cache(struct lt_source *file)
{
	static const struct lt_part_type type = { LT_PART_CACHE, make_cache, free_cache, false };
	static _Atomic uint64_t next_key = 1;
	struct cache *cache;

	if (lt_context_part((void **)&cache, file->ctx, &type, NULL))
		return NULL;
	lt_monitor_lock(&cache->monitor);
	if (!file->cache_key)
		file->cache_key = atomic_fetch_add(&next_key, lt_div_up(file->size, PAGE));
	return cache;
}

/* The slot that has, or is about to have, the page at @offset; or NULL. */
static struct slot *find(struct cache *cache, const struct lt_source *file, uint64_t offset)
{
	uint64_t key = file->cache_key + offset / PAGE;

	return cache->slots[key % SLOTS].key == key ? &cache->slots[key % SLOTS] : NULL;
}

static void arrived(struct lt_request *request, ssize_t result)
{
	struct slot *first = container_of(request, struct slot, request);
	struct cache *cache = first->cache;

	lt_monitor_lock(&cache->monitor);
	for (struct slot *slot = first + lt_div_up(first->iov.iov_len, PAGE); slot-- > first;) {
		slot->arriving = false;
		if (result < (ssize_t)first->iov.iov_len)
			slot->key = 0;
	}
	request->file = NULL;
	lt_monitor_wake(&cache->monitor);
	lt_monitor_unlock(&cache->monitor);
}

/* Takes the slots of the missing pages from @offset on, and returns their request; or NULL. */
static struct lt_request *claim(struct cache *cache, struct lt_source *file, uint64_t offset,
				uint64_t end)
{
	uint64_t key = file->cache_key + offset / PAGE, index = key % SLOTS, pages = 0;
	uint64_t most = lt_min(lt_min(lt_div_up(end - offset, PAGE), REQUEST_PAGES), SLOTS - index);
	struct slot *first = &cache->slots[index];

	for (; pages < most && !first[pages].arriving && first[pages].key != key + pages; pages++) {
		first[pages].key = key + pages;
		first[pages].arriving = true;
	}
	if (!pages)
		return NULL;
	first->cache = cache;
	first->iov.iov_base = cache->memory + index * PAGE;
	first->iov.iov_len = lt_min(pages * PAGE, file->size - offset);
	first->request =
		(struct lt_request){ file, file->ctx, &first->iov, 1, offset, 1, .done = arrived };
	return &first->request;
}

void lt_cache_readahead(struct lt_source *file, uint64_t offset, uint64_t length)
{
	/* More than this would evict its own start before that was read. */
	uint64_t end = lt_min(offset + lt_min(length, SLOTS * PAGE / 4), file->size);
	struct cache *cache;

	for (offset = lt_round_down(offset, PAGE); offset < end && (cache = lock_cache(file));) {
		struct lt_request *request = claim(cache, file, offset, end);

		offset += request ? request->iov->iov_len : PAGE;
		lt_monitor_unlock(&cache->monitor);
		if (request)
			file->ops->submit(request);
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

enum lt_residency lt_cache_residency(struct lt_source *file, uint64_t offset, uint64_t length)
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
		const char *page = cache->memory + (size_t)(slot - cache->slots) * PAGE;

		if (!slot->arriving) {
			memcpy(out + done, page + lead, step);
			done += step;
		} else if (lt_monitor_wait(&cache->monitor, &deadline, NULL)) {
			break;
		}
	}
	lt_monitor_unlock(&cache->monitor);
	return done;
}

static int read_through(struct lt_source *file, char *out, size_t len, uint64_t offset,
			struct lt_error *err)
{
	size_t done = 0;

	for (;;) {
		int ret;

		done += copy_out(file, out + done, len - done, offset + done);
		if (done == len)
			return 0;
		/* The page was evicted, or its request failed and a plain read will say why. */
		if (lt_cache_residency(file, offset + done, 1) == LT_COLD)
			return file->ops->read(file, out + done, len - done, offset + done, err);
		ret = lt_cancel_check(err);
		if (ret)
			return ret;
	}
}

int lt_cache_readv(struct lt_source *file, struct iovec *iov, int count, uint64_t offset,
		   struct lt_error *err)
{
	uint64_t length = 0;
	int ret = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	lt_cache_readahead(file, offset, length);
	for (; !ret && count--; offset += iov++->iov_len)
		ret = read_through(file, iov->iov_base, iov->iov_len, offset, err);
	return ret;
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
	for (const struct slot *slot = cache->slots; slot < cache->slots + SLOTS; slot++)
		while (slot->request.file == file)
			lt_monitor_wait(&cache->monitor, NULL, NULL);
	lt_monitor_unlock(&cache->monitor);
}
