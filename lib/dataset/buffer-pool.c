// SPDX-License-Identifier: MIT
/* Reusing batches' memory: pinning or faulting it in would cost more than filling it. */
#include "dataset/buffer-pool.h"

#include <lazytensor/tensor.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"

/* A shelf that keeps fewer is for a batch or two, which would leave most of a slab unused. */
#define SLAB_BUFFERS_MIN 8
#define SLAB_BUFFERS_MAX 32

struct lt_shelf {
	lt_refs refs; /* the owner's, and one for each loan */
	struct lt_context *ctx;
	struct lt_device device;
	bool fenced;
	void *stream;

	pthread_mutex_t lock; /* guards the rest */
	bool closed;
	struct lt_storage *slab; /* that new buffers are cut from, or NULL */
	uint64_t slab_used;
	size_t first, count, keep;
	struct lt_storage *spare[]; /* a ring; the oldest is the likeliest to be past its fences */
};

struct loan {
	struct lt_storage storage;
	struct lt_shelf *shelf;
};

struct lt_shelf *lt_shelf_new(struct lt_context *ctx, struct lt_device device, size_t keep,
			      void *const *stream)
{
	struct lt_shelf *shelf = calloc(1, sizeof(*shelf) + keep * sizeof(struct lt_storage *));

	if (!shelf)
		return NULL;
	atomic_init(&shelf->refs, 1);
	shelf->ctx = ctx;
	shelf->device = device;
	shelf->fenced = stream;
	shelf->stream = stream ? *stream : NULL;
	shelf->keep = keep;
	shelf->lock = LT_BUSY_MUTEX;
	return shelf;
}

static void shelf_unref(struct lt_shelf *shelf)
{
	if (!lt_refs_put(&shelf->refs))
		return;
	pthread_mutex_destroy(&shelf->lock);
	free(shelf);
}

static struct lt_storage *take_spare(struct lt_shelf *shelf, bool close)
{
	struct lt_storage *buffer = NULL;

	lt_lock(&shelf->lock);
	shelf->closed |= close;
	if (shelf->count) {
		buffer = shelf->spare[shelf->first];
		shelf->first = (shelf->first + 1) % shelf->keep;
		shelf->count--;
	}
	lt_unlock(&shelf->lock);
	return buffer;
}

void lt_shelf_free(struct lt_shelf *shelf)
{
	if (!shelf)
		return;
	for (struct lt_storage *buffer; (buffer = take_spare(shelf, true));)
		lt_storage_unref(buffer);
	lt_storage_unref(shelf->slab);
	shelf_unref(shelf);
}

static void take_back(void *arg)
{
	struct loan *loan = arg;
	struct lt_shelf *shelf = loan->shelf;
	struct lt_storage *buffer = loan->storage.lender;
	bool kept;

	if (shelf->fenced)
		lt_storage_hold(buffer, shelf->stream);
	lt_lock(&shelf->lock);
	kept = !shelf->closed && shelf->count < shelf->keep;
	if (kept)
		shelf->spare[(shelf->first + shelf->count++) % shelf->keep] = buffer;
	lt_unlock(&shelf->lock);
	if (!kept)
		lt_storage_unref(buffer);
	shelf_unref(shelf);
}

/* Needs the lock. */
static int carve(struct lt_storage **out, struct lt_shelf *shelf, uint64_t size,
		 struct lt_error *err)
{
	if (!shelf->slab || size > shelf->slab->size - shelf->slab_used) {
		struct lt_storage *slab;
		int ret = lt_storage_alloc(
			&slab, shelf->ctx, shelf->device,
			lt_round_up(lt_min(shelf->keep, SLAB_BUFFERS_MAX) * size, LT_HUGE_PAGE),
			err);

		if (ret)
			return ret;
		lt_storage_unref(shelf->slab);
		shelf->slab = slab;
		shelf->slab_used = 0;
	}
	*out = lt_storage_carve(shelf->slab, shelf->slab_used, size);
	shelf->slab_used += size;
	return *out ? 0 : lt_fail_nomem(err);
}

/* A guarded copy pins each page that it writes, so buffers that add up to huge pages share them. */
static int allocate(struct lt_storage **out, struct lt_shelf *shelf, uint64_t size,
		    struct lt_error *err)
{
	int ret;

	if (shelf->device.type != LT_DEVICE_CPU || shelf->keep < SLAB_BUFFERS_MIN ||
	    size >= LT_HUGE_PAGE || size < LT_HUGE_PAGE / lt_min(shelf->keep, SLAB_BUFFERS_MAX))
		return lt_storage_alloc(out, shelf->ctx, shelf->device, size, err);
	lt_lock(&shelf->lock);
	ret = carve(out, shelf, lt_round_up(size, lt_page_size()), err);
	lt_unlock(&shelf->lock);
	return ret;
}

int lt_shelf_lend(struct lt_storage **out, struct lt_shelf *shelf, uint64_t size,
		  struct lt_error *err)
{
	struct lt_storage *buffer = take_spare(shelf, false), *storage;
	bool outgrown = buffer && buffer->size < size;
	int ret;

	if (outgrown)
		lt_storage_unref(buffer);
	/* Where batches vary in size, some slack soon ends the growing. */
	if ((!buffer || outgrown) &&
	    (ret = allocate(&buffer, shelf, size + (outgrown ? size / 4 : 0), err)))
		return ret;
	storage = lt_storage_new(sizeof(struct loan) - sizeof(*storage));
	if (!storage) {
		lt_storage_unref(buffer);
		return lt_fail_nomem(err);
	}
	lt_refs_get(&shelf->refs);
	container_of(storage, struct loan, storage)->shelf = shelf;
	storage->flags = LT_TENSOR_WRITABLE;
	storage->device = shelf->device;
	storage->data = buffer->data;
	storage->size = size;
	storage->lender = buffer;
	storage->release = take_back;
	storage->release_arg = storage;
	*out = storage;
	return 0;
}
