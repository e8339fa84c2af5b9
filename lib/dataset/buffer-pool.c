// SPDX-License-Identifier: MIT
/* Reusing batches' memory: pinning or faulting it in would cost more than filling it. */
#include "dataset/buffer-pool.h"

#include <lazytensor/tensor.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"

/* A pool that keeps fewer is for a batch or two, which would leave most of a slab unused. */
#define SLAB_BUFFERS_MIN 8
#define SLAB_BUFFERS_MAX 32

struct lt_buffer_pool {
	lt_refs refs; /* the owner's, and one for each buffer in use */
	struct lt_context *ctx;
	struct lt_device device;
	bool fenced;
	void *stream;

	/* Guards the rest. A forked child goes on using the pool, so it is taken by lt_lock(). */
	pthread_mutex_t lock;
	bool closed;
	struct lt_storage *slab; /* that new buffers are cut from, or NULL */
	uint64_t slab_used;
	size_t first, count, keep;
	struct lt_storage *idle[]; /* a ring; the oldest is the likeliest to be past its fences */
};

/* One use of a buffer, which is its lender. Releasing it puts the buffer back. */
struct lease {
	struct lt_storage storage;
	struct lt_buffer_pool *pool;
};

struct lt_buffer_pool *lt_buffer_pool_new(struct lt_context *ctx, struct lt_device device,
					  size_t keep, void *const *stream)
{
	struct lt_buffer_pool *pool = calloc(1, sizeof(*pool) + keep * sizeof(struct lt_storage *));

	if (!pool)
		return NULL;
	atomic_init(&pool->refs, 1);
	pool->ctx = ctx;
	pool->device = device;
	pool->fenced = stream;
	pool->stream = stream ? *stream : NULL;
	pool->keep = keep;
	pool->lock = LT_BUSY_MUTEX;
	return pool;
}

static void pool_unref(struct lt_buffer_pool *pool)
{
	if (!lt_refs_put(&pool->refs))
		return;
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

static struct lt_storage *pop_idle(struct lt_buffer_pool *pool, bool close)
{
	struct lt_storage *buffer = NULL;

	lt_lock(&pool->lock);
	pool->closed |= close;
	if (pool->count) {
		buffer = pool->idle[pool->first];
		pool->first = (pool->first + 1) % pool->keep;
		pool->count--;
	}
	lt_unlock(&pool->lock);
	return buffer;
}

void lt_buffer_pool_free(struct lt_buffer_pool *pool)
{
	if (!pool)
		return;
	for (struct lt_storage *buffer; (buffer = pop_idle(pool, true));)
		lt_storage_unref(buffer);
	lt_storage_unref(pool->slab);
	pool_unref(pool);
}

static void end_lease(void *arg)
{
	struct lease *lease = arg;
	struct lt_buffer_pool *pool = lease->pool;
	struct lt_storage *buffer = lease->storage.lender;
	bool kept;

	if (pool->fenced)
		lt_storage_hold(buffer, pool->stream);
	lt_lock(&pool->lock);
	kept = !pool->closed && pool->count < pool->keep;
	if (kept)
		pool->idle[(pool->first + pool->count++) % pool->keep] = buffer;
	lt_unlock(&pool->lock);
	if (!kept)
		lt_storage_unref(buffer);
	pool_unref(pool);
}

/* Needs the lock. */
static int cut_from_slab(struct lt_storage **out, struct lt_buffer_pool *pool, uint64_t size,
			 struct lt_error *err)
{
	if (!pool->slab || size > pool->slab->size - pool->slab_used) {
		struct lt_storage *slab;
		int ret = lt_storage_alloc(
			&slab, pool->ctx, pool->device,
			lt_round_up(lt_min(pool->keep, SLAB_BUFFERS_MAX) * size, LT_HUGE_PAGE),
			err);

		if (ret)
			return ret;
		lt_storage_unref(pool->slab);
		pool->slab = slab;
		pool->slab_used = 0;
	}
	*out = lt_storage_carve(pool->slab, pool->slab_used, size);
	pool->slab_used += size;
	return *out ? 0 : lt_fail_nomem(err);
}

/* A safe copy pins each page that it writes, so buffers that add up to huge pages share them. */
static int allocate(struct lt_storage **out, struct lt_buffer_pool *pool, uint64_t size,
		    struct lt_error *err)
{
	int ret;

	if (pool->device.type != LT_DEVICE_CPU || pool->keep < SLAB_BUFFERS_MIN ||
	    size >= LT_HUGE_PAGE || size < LT_HUGE_PAGE / lt_min(pool->keep, SLAB_BUFFERS_MAX))
		return lt_storage_alloc(out, pool->ctx, pool->device, size, err);
	lt_lock(&pool->lock);
	ret = cut_from_slab(out, pool, lt_round_up(size, lt_page_size()), err);
	lt_unlock(&pool->lock);
	return ret;
}

int lt_buffer_pool_get(struct lt_storage **out, struct lt_buffer_pool *pool, uint64_t size,
		       struct lt_error *err)
{
	struct lt_storage *buffer = pop_idle(pool, false), *storage;
	bool outgrown = buffer && buffer->size < size;
	int ret;

	if (outgrown)
		lt_storage_unref(buffer);
	/* Where batches vary in size, some slack soon ends the growing. */
	if ((!buffer || outgrown) &&
	    (ret = allocate(&buffer, pool, size + (outgrown ? size / 4 : 0), err)))
		return ret;
	storage = lt_storage_new(sizeof(struct lease) - sizeof(*storage));
	if (!storage) {
		lt_storage_unref(buffer);
		return lt_fail_nomem(err);
	}
	lt_refs_get(&pool->refs);
	container_of(storage, struct lease, storage)->pool = pool;
	storage->flags = LT_TENSOR_WRITABLE;
	storage->device = pool->device;
	storage->data = buffer->data;
	storage->size = size;
	storage->lender = buffer;
	storage->release = end_lease;
	storage->release_arg = storage;
	*out = storage;
	return 0;
}
