// SPDX-License-Identifier: MIT
/*
 * A heap caches allocations, because the driver allocates and frees slowly, and may wait for the
 * whole GPU to do so. An allocation is in one of three states, and its size is counted in one
 * total. All three totals count against the limit, and change only under heap->lock.
 *
 *   in use   stats.used_bytes    From lt_heap_alloc() to lt_heap_free(), which caches it unless
 *                                it was exported or the settings forbid that.
 *   cached   stats.cached_bytes  Reused once its fences have passed, or evicted, oldest first.
 *   freeing  freeing_bytes       From begin_free(), under the lock, to finish_free(), which waits
 *                                for the fences and the driver without it. That is deferred to
 *                                another thread if the caller must not wait.
 *
 * When memory runs out, an allocation evicts the cache, waits for all that is being freed, and
 * tries again, for as long as that frees anything. A function with "unlock" in its name is entered
 * with the lock held, and returns without it.
 */
#include "device/heap.h"

#include <stdlib.h>

#include "base/context.h"
#include "base/error.h"
#include "base/opts.h"
#include "device/copy-queue.h"

#define CACHE_BYTES (512 * MiB)
/* Bounds the search of the cache. */
#define CACHE_COUNT_MAX 1024

struct lt_heap {
	lt_refs refs; /* the context's, and one for each allocation that is in use or deferred */
	struct lt_device device;
	struct lt_gpu *gpu;

	pthread_mutex_t lock; /* guards the rest; never held over a call that can wait */
	struct lt_allocator_opts opts; /* with the defaults filled in */
	struct lt_allocator_stats stats;
	TAILQ_HEAD(allocations, lt_allocation) cache; /* the last to be freed is first */
	size_t cached;
	bool closed; /* its context has gone */
	uint64_t freeing_bytes; /* neither in use nor cached, and yet to be given back */
	size_t freeing, freed; /* how many callers' threads are freeing, and have ever freed */
	pthread_cond_t none_freeing;
};

struct heaps {
	_Atomic(struct lt_heap *) of[LT_DEVICE_SLOTS];
};

enum eviction {
	EVICT_IDLE, /* down to the cache's size, as far as that needs no wait */
	EVICT_EXCESS, /* down to the cache's size */
	EVICT_ALL,
};

static void heap_unref(struct lt_heap *heap)
{
	if (!lt_refs_put(&heap->refs))
		return;
	pthread_cond_destroy(&heap->none_freeing);
	pthread_mutex_destroy(&heap->lock);
	free(heap);
}

static bool is_from_driver(const struct lt_allocation *alloc)
{
	return alloc->put == lt_device_free;
}

static void uncache(struct lt_heap *heap, struct lt_allocation *alloc)
{
	TAILQ_REMOVE(&heap->cache, alloc, link);
	heap->cached--;
	heap->stats.cached_bytes -= alloc->size;
	heap->stats.used_bytes += alloc->size;
}

/* Needs the lock. The allocation is counted as in use. dispatch_free() must follow. */
static void begin_free(struct lt_heap *heap, struct lt_allocation *alloc, bool deferred)
{
	heap->stats.used_bytes -= alloc->size;
	heap->freeing_bytes += alloc->size;
	if (deferred)
		lt_refs_get(&heap->refs);
	else
		heap->freeing++;
}

static void finish_free(struct lt_allocation *alloc, bool deferred)
{
	struct lt_heap *heap = alloc->heap;

	lt_fences_drain(&alloc->fences);
	alloc->put(alloc->data, alloc->size, heap->device, alloc->arg);
	pthread_mutex_lock(&heap->lock);
	heap->freeing_bytes -= alloc->size;
	heap->freed += !deferred;
	if (!deferred && !--heap->freeing)
		pthread_cond_broadcast(&heap->none_freeing);
	pthread_mutex_unlock(&heap->lock);
	free(alloc);
}

static void run_deferred(struct lt_deferred *deferred)
{
	struct lt_allocation *alloc = container_of(deferred, struct lt_allocation, deferred);
	struct lt_heap *heap = alloc->heap;

	finish_free(alloc, true);
	heap_unref(heap);
}

static void dispatch_free(struct lt_allocation *alloc, bool deferred)
{
	if (deferred)
		lt_defer(alloc->heap->gpu, &alloc->deferred, run_deferred);
	else
		finish_free(alloc, false);
}

/* Frees the oldest allocations in the cache. */
static void evict_and_unlock(struct lt_heap *heap, enum eviction how)
{
	struct lt_allocation *next, *alloc = TAILQ_LAST(&heap->cache, allocations);
	struct allocations evicted = TAILQ_HEAD_INITIALIZER(evicted);

	for (; alloc; alloc = next) {
		if (how != EVICT_ALL && heap->cached <= CACHE_COUNT_MAX &&
		    heap->stats.cached_bytes <= heap->opts.cache_bytes)
			break;
		next = TAILQ_PREV(alloc, allocations, link);
		if (how == EVICT_IDLE && !lt_fences_passed(&alloc->fences, NULL))
			continue;
		uncache(heap, alloc);
		begin_free(heap, alloc, how == EVICT_IDLE && is_from_driver(alloc));
		TAILQ_INSERT_TAIL(&evicted, alloc, link);
	}
	pthread_mutex_unlock(&heap->lock);

	for (alloc = TAILQ_FIRST(&evicted); alloc; alloc = next) {
		next = TAILQ_NEXT(alloc, link);
		dispatch_free(alloc, how == EVICT_IDLE && is_from_driver(alloc));
	}
}

/* Needs the lock. It grows whenever memory has gone back. */
static uint64_t count_freed(const struct lt_heap *heap)
{
	return heap->freed + lt_deferred_done(heap->gpu->index);
}

/* Returns count_freed(), once what other threads were giving back has gone too. */
static uint64_t trim(struct lt_heap *heap)
{
	uint64_t freed;

	pthread_mutex_lock(&heap->lock);
	evict_and_unlock(heap, EVICT_ALL);
	lt_deferred_flush(heap->gpu->index);
	pthread_mutex_lock(&heap->lock);
	while (heap->freeing)
		pthread_cond_wait(&heap->none_freeing, &heap->lock);
	freed = count_freed(heap);
	pthread_mutex_unlock(&heap->lock);
	return freed;
}

/* Waits for the deferred frees if other threads still have over @most bytes to free. */
static void evict_unlock_and_wait(struct lt_heap *heap, enum eviction how, uint64_t most)
{
	bool waits = heap->freeing_bytes > most;

	evict_and_unlock(heap, how);
	if (waits)
		lt_deferred_flush(heap->gpu->index);
}

/* Needs the lock, once the heap is shared. */
static void configure(struct lt_heap *heap, const struct lt_allocator_opts *opts)
{
	heap->opts = *opts;
	heap->stats.limit_bytes = opts->limit_bytes;
	if (!opts->cache_bytes)
		heap->opts.cache_bytes = CACHE_BYTES;
	if (!opts->get) {
		heap->opts.put = lt_device_free;
		heap->opts.arg = NULL;
	}
}

static int make_heaps(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	*out = calloc(1, sizeof(struct heaps));
	return *out ? 0 : lt_fail_nomem(err);
}

static void free_heaps(void *part)
{
	struct heaps *heaps = part;

	for (size_t i = 0; i < LT_DEVICE_SLOTS; i++) {
		struct lt_heap *heap = heaps->of[i];

		if (!heap)
			continue;
		pthread_mutex_lock(&heap->lock);
		heap->closed = true;
		evict_unlock_and_wait(heap, EVICT_ALL, 0);
		heap_unref(heap);
	}
	free(heaps);
}

static int find_heap(struct lt_heap **out, struct lt_context *ctx, struct lt_device device,
		     struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_HEAPS, make_heaps, free_heaps, false };
	struct lt_heap *heap;
	struct heaps *heaps;
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, device, err);

	if (!ret && !gpu)
		ret = lt_fail(err, -EINVAL, "only GPU and pinned memory have an allocator");
	if (ret || (ret = lt_context_part((void **)&heaps, lt_context_or_default(ctx), &type, err)))
		return ret;
	*out = heaps->of[lt_device_slot(device)];
	if (*out)
		return 0;

	heap = calloc(1, sizeof(*heap));
	if (!heap)
		return lt_fail_nomem(err);
	atomic_init(&heap->refs, 1);
	heap->device = device;
	heap->gpu = gpu;
	pthread_mutex_init(&heap->lock, NULL);
	pthread_cond_init(&heap->none_freeing, NULL);
	TAILQ_INIT(&heap->cache);
	configure(heap, &(struct lt_allocator_opts){ 0 });
	if (atomic_compare_exchange_strong(&heaps->of[lt_device_slot(device)], out, heap))
		*out = heap;
	else
		heap_unref(heap);
	return 0;
}

/* The smallest allocation that wastes little, and that no stream but @queue's is using. */
static struct lt_allocation *reuse_cached(struct lt_heap *heap, size_t size,
					  const struct lt_queue *queue)
{
	struct lt_allocation *alloc, *best = NULL;

	TAILQ_FOREACH(alloc, &heap->cache, link) {
		if (alloc->size < size || alloc->size - size > size / 8 + 512 ||
		    (best && best->size <= alloc->size) || !lt_fences_passed(&alloc->fences, queue))
			continue;
		best = alloc;
		if (alloc->size == size)
			break;
	}
	if (best)
		uncache(heap, best);
	return best;
}

/* Counts memory as in use before it exists, so that two threads cannot pass the limit. */
static int reserve(struct lt_heap *heap, size_t size, struct lt_error *err)
{
	struct lt_allocator_stats *s = &heap->stats;

	if (s->limit_bytes &&
	    !lt_within(s->used_bytes + s->cached_bytes + heap->freeing_bytes, size, s->limit_bytes))
		return lt_fail(err, -ENOMEM,
			       "%" PRIu64 " are in use, and the allocator's limit is %" PRIu64,
			       s->used_bytes, s->limit_bytes);
	s->used_bytes += size;
	return 0;
}

static void count_allocation(struct lt_heap *heap, bool reused)
{
	struct lt_allocator_stats *s = &heap->stats;

	s->allocations++;
	s->reuses += reused;
	s->peak_bytes = lt_max(s->peak_bytes, s->used_bytes + s->cached_bytes);
	lt_refs_get(&heap->refs);
}

static int get_memory(struct lt_allocation *alloc, struct lt_error *err)
{
	struct lt_heap *heap = alloc->heap;
	struct lt_allocator_opts opts;
	int ret;

	pthread_mutex_lock(&heap->lock);
	opts = heap->opts;
	ret = reserve(heap, alloc->size, err);
	pthread_mutex_unlock(&heap->lock);
	if (ret)
		return ret;
	alloc->put = opts.put;
	alloc->arg = opts.arg;
	if (!opts.get)
		ret = lt_device_alloc(&alloc->data, heap->device, alloc->size, err);
	else if ((ret = opts.get(&alloc->data, alloc->size, heap->device, opts.arg)) ||
		 !alloc->data)
		ret = lt_fail_sys(err, ret < 0 ? ret : -ENOMEM, "the caller's allocator failed");

	pthread_mutex_lock(&heap->lock);
	if (ret)
		heap->stats.used_bytes -= alloc->size;
	else
		count_allocation(heap, false);
	pthread_mutex_unlock(&heap->lock);
	return ret;
}

static int allocate_and_unlock(struct lt_allocation **out, struct lt_heap *heap, size_t size,
			       struct lt_error *err)
{
	uint64_t freed = count_freed(heap);
	struct lt_allocation *alloc;
	int ret;

	/* Or a loop that allocates and drops could get any distance ahead of the GPU. */
	evict_unlock_and_wait(heap, EVICT_EXCESS, heap->opts.cache_bytes);
	alloc = malloc(sizeof(*alloc));
	if (!alloc)
		return lt_fail_nomem(err);
	*alloc = (struct lt_allocation){ .heap = heap, .size = size };
	for (uint64_t now;
	     (ret = get_memory(alloc, err)) == -ENOMEM && (now = trim(heap)) != freed;)
		freed = now;
	if (!ret) {
		*out = alloc;
		return 0;
	}
	free(alloc);
	return lt_fail_in(err, ret, "cannot allocate %zu bytes on %s:%d", size,
			  lt_device_name(heap->device), heap->device.index);
}

int lt_heap_alloc(struct lt_allocation **out, struct lt_context *ctx, struct lt_device device,
		  size_t size, const struct lt_queue *queue, struct lt_error *err)
{
	struct lt_allocation *alloc;
	struct lt_heap *heap;
	int ret = find_heap(&heap, ctx, device, err);

	if (ret)
		return ret;
	/* The host does not wait for a stream before it writes. */
	queue = lt_device_is_host(device) ? NULL : queue;
	pthread_mutex_lock(&heap->lock);
	alloc = reuse_cached(heap, size, queue);
	if (alloc) {
		count_allocation(heap, true);
		pthread_mutex_unlock(&heap->lock);
	} else if ((ret = allocate_and_unlock(&alloc, heap, size, err))) {
		return ret;
	}
	if (lt_device_is_host(device) && is_from_driver(alloc))
		lt_fork_copy_add(&alloc->fork_copy, alloc->data, alloc->size);

	ret = queue ? lt_fences_await(&alloc->fences, *queue, err) : 0;
	if (ret)
		lt_heap_free(alloc);
	else
		*out = alloc;
	return ret;
}

static void cache_and_unlock(struct lt_heap *heap, struct lt_allocation *alloc)
{
	/* One that can never stay goes first, and takes no others with it. */
	if (alloc->size > heap->opts.cache_bytes)
		TAILQ_INSERT_TAIL(&heap->cache, alloc, link);
	else
		TAILQ_INSERT_HEAD(&heap->cache, alloc, link);
	heap->cached++;
	heap->stats.used_bytes -= alloc->size;
	heap->stats.cached_bytes += alloc->size;
	evict_and_unlock(heap, EVICT_IDLE);
}

static void release(struct lt_heap *heap, struct lt_allocation *alloc)
{
	const struct lt_allocator_opts *opts = &heap->opts;
	bool no_cache, deferred;

	pthread_mutex_lock(&heap->lock);
	no_cache = opts->flags & LT_ALLOCATOR_NO_CACHE;
	if (!alloc->exported && !no_cache && !heap->closed && alloc->put == opts->put &&
	    alloc->arg == opts->arg) {
		cache_and_unlock(heap, alloc);
		return;
	}
	/* With its context gone, the caller would have no way to wait for a deferred put. */
	deferred = is_from_driver(alloc) || (alloc->exported && !heap->closed);
	begin_free(heap, alloc, deferred);
	pthread_mutex_unlock(&heap->lock);
	if (no_cache && !alloc->exported)
		lt_fences_drain(&alloc->fences);
	dispatch_free(alloc, deferred);
}

void lt_heap_free(struct lt_allocation *alloc)
{
	struct lt_heap *heap = alloc->heap;

	/* In a forked child the lock may be held for good, and the caller's allocator is CUDA's. */
	if (!lt_gpu_is_ours(heap->gpu)) {
		lt_fences_drain(&alloc->fences);
		if (is_from_driver(alloc))
			lt_device_free(alloc->data, alloc->size, heap->device, NULL);
		free(alloc);
		return;
	}
	lt_fork_copy_remove(&alloc->fork_copy);
	release(heap, alloc);
	heap_unref(heap);
}

static int resolve_limit(struct lt_allocator_opts *opts, const struct lt_heap *heap,
			 struct lt_error *err)
{
	struct lt_device_info info = { 0 };
	int ret = 0;

	if (opts->limit_fraction == 0)
		return 0;
	if (opts->limit_bytes || !(opts->limit_fraction > 0 && opts->limit_fraction <= 1))
		return lt_fail(err, -EINVAL,
			       "a limit is either bytes, or a fraction above 0 and up to 1");
	if (lt_device_is_host(heap->device))
		info.total_bytes = lt_memory_limit();
	else
		ret = heap->gpu->ops->describe(heap->gpu, &info, err);
	opts->limit_bytes = lt_max((uint64_t)(opts->limit_fraction * (double)info.total_bytes), 1);
	return ret;
}

int lt_allocator_configure(struct lt_context *ctx, struct lt_device device,
			   const struct lt_allocator_opts *user, struct lt_error *err)
{
	struct lt_allocator_opts opts;
	struct lt_heap *heap;
	int ret;

	if ((ret = lt_opts_copy(&opts, sizeof(opts), user, err)) ||
	    (ret = lt_flags_check(opts.flags, LT_ALLOCATOR_NO_CACHE, err)))
		return ret;
	if (!opts.get != !opts.put)
		return lt_fail(err, -EINVAL, "an allocator needs both get and put");
	if ((ret = find_heap(&heap, ctx, device, err)) || (ret = resolve_limit(&opts, heap, err)))
		return ret;
	pthread_mutex_lock(&heap->lock);
	configure(heap, &opts);
	evict_unlock_and_wait(heap, EVICT_ALL, 0);
	return 0;
}

int lt_allocator_trim(struct lt_context *ctx, struct lt_device device, struct lt_error *err)
{
	struct lt_heap *heap;
	int ret = find_heap(&heap, ctx, device, err);

	if (ret)
		return ret;
	trim(heap);
	return lt_copy_queues_trim(lt_context_or_default(ctx), heap->gpu, err);
}

int lt_allocator_query(struct lt_allocator_stats *stats, struct lt_context *ctx,
		       struct lt_device device, struct lt_error *err)
{
	struct lt_allocator_stats now;
	struct lt_heap *heap;
	int ret = find_heap(&heap, ctx, device, err);

	if (ret)
		return ret;
	pthread_mutex_lock(&heap->lock);
	now = heap->stats;
	pthread_mutex_unlock(&heap->lock);
	return lt_opts_return(stats, &now, sizeof(now), err);
}
