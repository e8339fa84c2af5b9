// SPDX-License-Identifier: MIT
/* Reusing batches' memory: pinning or faulting it in would cost more than filling it. */
#include "dataset/shelf.h"

#include <lazytensor/tensor.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"

struct lt_shelf {
	lt_refs refs; /* the owner's, and one for each loan */
	struct lt_context *ctx;
	struct lt_device device;
	bool fenced;
	void *stream;

	pthread_mutex_t lock; /* guards the rest */
	bool closed;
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
	    (ret = lt_storage_alloc(&buffer, shelf->ctx, shelf->device,
				    size + (outgrown ? size / 4 : 0), err)))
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
