// SPDX-License-Identifier: MIT
/* Heaps. The driver's own allocation and freeing are slow, and can wait for the whole GPU. */
#include "device/heap.h"

#include <stdlib.h>

#include "base/context.h"
#include "base/error.h"
#include "base/opts.h"
#include "device/copy-queue.h"

#define CACHE_BYTES (512 * MiB)
/* Bounds the search for a block. */
#define CACHE_BLOCKS 1024

struct lt_heap {
	lt_refs refs; /* the context's, and one for each block that is in use or deferred */
	struct lt_device device;
	struct lt_gpu *gpu;

	pthread_mutex_t lock; /* guards the rest; never held over a call that can wait */
	struct lt_allocator_opts opts; /* with the defaults filled in */
	struct lt_allocator_stats stats;
	TAILQ_HEAD(blocks, lt_heap_block) cache; /* the last to be freed is first */
	size_t cached;
	bool closed; /* its context has gone */
	uint64_t leaving_bytes; /* neither in use nor cached, and yet to be given back */
	size_t leaving, left; /* blocks that callers' threads are giving back, and ever have */
	pthread_cond_t none_leaving;
};

struct heaps {
	_Atomic(struct lt_heap *) of[LT_DEVICE_SLOTS];
};

enum shed {
	SHED_IDLE, /* down to the cache's size, as far as that needs no wait */
	SHED_EXCESS, /* down to the cache's size */
	SHED_ALL,
};

static void heap_unref(struct lt_heap *heap)
{
	if (!lt_refs_put(&heap->refs))
		return;
	pthread_cond_destroy(&heap->none_leaving);
	pthread_mutex_destroy(&heap->lock);
	free(heap);
}

static bool is_drivers(const struct lt_heap_block *block)
{
	return block->put == lt_device_free;
}

static void uncache(struct lt_heap *heap, struct lt_heap_block *block)
{
	TAILQ_REMOVE(&heap->cache, block, link);
	heap->cached--;
	heap->stats.cached_bytes -= block->size;
	heap->stats.used_bytes += block->size;
}

/* Needs the lock. The block is counted as in use. leave() must follow. */
static void start_leaving(struct lt_heap *heap, struct lt_heap_block *block, bool deferred)
{
	heap->stats.used_bytes -= block->size;
	heap->leaving_bytes += block->size;
	if (deferred)
		lt_refs_get(&heap->refs);
	else
		heap->leaving++;
}

static void give_back(struct lt_heap_block *block, bool deferred)
{
	struct lt_heap *heap = block->heap;

	lt_fences_drain(&block->fences);
	block->put(block->data, block->size, heap->device, block->arg);
	pthread_mutex_lock(&heap->lock);
	heap->leaving_bytes -= block->size;
	heap->left += !deferred;
	if (!deferred && !--heap->leaving)
		pthread_cond_broadcast(&heap->none_leaving);
	pthread_mutex_unlock(&heap->lock);
	free(block);
}

static void run_deferred(struct lt_deferred *deferred)
{
	struct lt_heap_block *block = container_of(deferred, struct lt_heap_block, deferred);
	struct lt_heap *heap = block->heap;

	give_back(block, true);
	heap_unref(heap);
}

static void leave(struct lt_heap_block *block, bool deferred)
{
	if (deferred)
		lt_defer(block->heap->gpu, &block->deferred, run_deferred);
	else
		give_back(block, false);
}

/* Gives back the oldest cached blocks. Takes over the lock. */
static void shed_and_unlock(struct lt_heap *heap, enum shed how)
{
	struct lt_heap_block *next, *block = TAILQ_LAST(&heap->cache, blocks);
	struct blocks gone = TAILQ_HEAD_INITIALIZER(gone);

	for (; block; block = next) {
		if (how != SHED_ALL && heap->cached <= CACHE_BLOCKS &&
		    heap->stats.cached_bytes <= heap->opts.cache_bytes)
			break;
		next = TAILQ_PREV(block, blocks, link);
		if (how == SHED_IDLE && !lt_fences_passed(&block->fences, NULL))
			continue;
		uncache(heap, block);
		start_leaving(heap, block, how == SHED_IDLE && is_drivers(block));
		TAILQ_INSERT_TAIL(&gone, block, link);
	}
	pthread_mutex_unlock(&heap->lock);

	for (block = TAILQ_FIRST(&gone); block; block = next) {
		next = TAILQ_NEXT(block, link);
		leave(block, how == SHED_IDLE && is_drivers(block));
	}
}

/* Needs the lock. It grows whenever memory has gone back. */
static uint64_t count_left(const struct lt_heap *heap)
{
	return heap->left + lt_deferred_done(heap->gpu->index);
}

/* Returns count_left(), once what other threads were giving back has gone too. */
static uint64_t trim(struct lt_heap *heap)
{
	uint64_t left;

	pthread_mutex_lock(&heap->lock);
	shed_and_unlock(heap, SHED_ALL);
	lt_deferred_flush(heap->gpu->index);
	pthread_mutex_lock(&heap->lock);
	while (heap->leaving)
		pthread_cond_wait(&heap->none_leaving, &heap->lock);
	left = count_left(heap);
	pthread_mutex_unlock(&heap->lock);
	return left;
}

/* Sheds, and waits if more than @most bytes are leaving by other threads. Takes over the lock. */
static void settle_and_unlock(struct lt_heap *heap, enum shed how, uint64_t most)
{
	bool waits = heap->leaving_bytes > most;

	shed_and_unlock(heap, how);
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
		settle_and_unlock(heap, SHED_ALL, 0);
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
	pthread_cond_init(&heap->none_leaving, NULL);
	TAILQ_INIT(&heap->cache);
	configure(heap, &(struct lt_allocator_opts){ 0 });
	if (atomic_compare_exchange_strong(&heaps->of[lt_device_slot(device)], out, heap))
		*out = heap;
	else
		heap_unref(heap);
	return 0;
}

/* The smallest block that wastes little, and that no stream but @queue's is using. */
static struct lt_heap_block *take_cached(struct lt_heap *heap, size_t size,
					 const struct lt_queue *queue)
{
	struct lt_heap_block *block, *best = NULL;

	TAILQ_FOREACH(block, &heap->cache, link) {
		if (block->size < size || block->size - size > size / 8 + 512 ||
		    (best && best->size <= block->size) || !lt_fences_passed(&block->fences, queue))
			continue;
		best = block;
		if (block->size == size)
			break;
	}
	if (best)
		uncache(heap, best);
	return best;
}

/* Counts a block as in use before it exists, so that two threads cannot pass the limit. */
static int reserve(struct lt_heap *heap, size_t size, struct lt_error *err)
{
	struct lt_allocator_stats *s = &heap->stats;

	if (s->limit_bytes &&
	    !lt_within(s->used_bytes + s->cached_bytes + heap->leaving_bytes, size, s->limit_bytes))
		return lt_fail(err, -ENOMEM,
			       "%" PRIu64 " are in use, and the allocator's limit is %" PRIu64,
			       s->used_bytes, s->limit_bytes);
	s->used_bytes += size;
	return 0;
}

static void count(struct lt_heap *heap, bool reused)
{
	struct lt_allocator_stats *s = &heap->stats;

	s->allocations++;
	s->reuses += reused;
	s->peak_bytes = lt_max(s->peak_bytes, s->used_bytes + s->cached_bytes);
	lt_refs_get(&heap->refs);
}

static int fill(struct lt_heap_block *block, struct lt_error *err)
{
	struct lt_heap *heap = block->heap;
	struct lt_allocator_opts opts;
	int ret;

	pthread_mutex_lock(&heap->lock);
	opts = heap->opts;
	ret = reserve(heap, block->size, err);
	pthread_mutex_unlock(&heap->lock);
	if (ret)
		return ret;
	block->put = opts.put;
	block->arg = opts.arg;
	if (!opts.get)
		ret = lt_device_alloc(&block->data, heap->device, block->size, err);
	else if ((ret = opts.get(&block->data, block->size, heap->device, opts.arg)) ||
		 !block->data)
		ret = lt_fail_sys(err, ret < 0 ? ret : -ENOMEM, "the caller's allocator failed");

	pthread_mutex_lock(&heap->lock);
	if (ret)
		heap->stats.used_bytes -= block->size;
	else
		count(heap, false);
	pthread_mutex_unlock(&heap->lock);
	return ret;
}

/* Takes over the lock. */
static int take_fresh(struct lt_heap_block **out, struct lt_heap *heap, size_t size,
		      struct lt_error *err)
{
	uint64_t left = count_left(heap);
	struct lt_heap_block *block;
	int ret;

	/* Or a loop that allocates and drops could get any distance ahead of the GPU. */
	settle_and_unlock(heap, SHED_EXCESS, heap->opts.cache_bytes);
	block = malloc(sizeof(*block));
	if (!block)
		return lt_fail_nomem(err);
	*block = (struct lt_heap_block){ .heap = heap, .size = size };
	for (uint64_t now; (ret = fill(block, err)) == -ENOMEM && (now = trim(heap)) != left;)
		left = now;
	if (!ret) {
		*out = block;
		return 0;
	}
	free(block);
	return lt_fail_in(err, ret, "cannot allocate %zu bytes on %s:%d", size,
			  lt_device_name(heap->device), heap->device.index);
}

int lt_heap_alloc(struct lt_heap_block **out, struct lt_context *ctx, struct lt_device device,
		  size_t size, const struct lt_queue *queue, struct lt_error *err)
{
	struct lt_heap_block *block;
	struct lt_heap *heap;
	int ret = find_heap(&heap, ctx, device, err);

	if (ret)
		return ret;
	/* The host does not wait for a stream before it writes. */
	queue = lt_device_is_host(device) ? NULL : queue;
	pthread_mutex_lock(&heap->lock);
	block = take_cached(heap, size, queue);
	if (block) {
		count(heap, true);
		pthread_mutex_unlock(&heap->lock);
	} else if ((ret = take_fresh(&block, heap, size, err))) {
		return ret;
	}
	if (lt_device_is_host(device) && is_drivers(block))
		lt_fork_copy_add(&block->fork_copy, block->data, block->size);

	ret = queue ? lt_fences_await(&block->fences, *queue, err) : 0;
	if (ret)
		lt_heap_free(block);
	else
		*out = block;
	return ret;
}

/* Takes over the lock. */
static void cache_and_unlock(struct lt_heap *heap, struct lt_heap_block *block)
{
	/* One that can never stay goes first, and takes no others with it. */
	if (block->size > heap->opts.cache_bytes)
		TAILQ_INSERT_TAIL(&heap->cache, block, link);
	else
		TAILQ_INSERT_HEAD(&heap->cache, block, link);
	heap->cached++;
	heap->stats.used_bytes -= block->size;
	heap->stats.cached_bytes += block->size;
	shed_and_unlock(heap, SHED_IDLE);
}

static void release(struct lt_heap *heap, struct lt_heap_block *block)
{
	const struct lt_allocator_opts *opts = &heap->opts;
	bool no_cache, deferred;

	pthread_mutex_lock(&heap->lock);
	no_cache = opts->flags & LT_ALLOCATOR_NO_CACHE;
	if (!block->exposed && !no_cache && !heap->closed && block->put == opts->put &&
	    block->arg == opts->arg) {
		cache_and_unlock(heap, block);
		return;
	}
	/* With its context gone, the caller would have no way to wait for a deferred put. */
	deferred = is_drivers(block) || (block->exposed && !heap->closed);
	start_leaving(heap, block, deferred);
	pthread_mutex_unlock(&heap->lock);
	if (no_cache && !block->exposed)
		lt_fences_drain(&block->fences);
	leave(block, deferred);
}

void lt_heap_free(struct lt_heap_block *block)
{
	struct lt_heap *heap = block->heap;

	/* In a forked child the lock may be held for good, and the caller's allocator is CUDA's. */
	if (!lt_gpu_is_ours(heap->gpu)) {
		lt_fences_drain(&block->fences);
		if (is_drivers(block))
			lt_device_free(block->data, block->size, heap->device, NULL);
		free(block);
		return;
	}
	lt_fork_copy_remove(&block->fork_copy);
	release(heap, block);
	heap_unref(heap);
}

static int resolve_limit(struct lt_allocator_opts *opts, const struct lt_heap *heap,
			 struct lt_error *err)
{
	struct lt_device_info info = { .total_bytes = lt_memory_limit() };
	int ret = 0;

	if (opts->limit_fraction == 0)
		return 0;
	if (opts->limit_bytes || !(opts->limit_fraction > 0 && opts->limit_fraction <= 1))
		return lt_fail(err, -EINVAL,
			       "a limit is either bytes, or a fraction above 0 and up to 1");
	if (!lt_device_is_host(heap->device))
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
	settle_and_unlock(heap, SHED_ALL, 0);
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
