// SPDX-License-Identifier: MIT
/* Storage. */
#include "tensor/storage.h"

#include <lazytensor/tensor.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"

/* Host allocations below this come from the heap, and cost no page or mapping of their own. */
#define HEAP_MAX (64 * KiB)
#define HEAP_ALIGN 64

struct lt_fence {
	struct lt_fence *next;
	void *event, *stream;
};

struct carved {
	struct lt_storage storage;
	struct lt_storage *slab;
};

struct lt_storage *lt_storage_new(size_t extra)
{
	struct lt_storage *storage = calloc(1, sizeof(*storage) + extra);

	if (storage)
		atomic_init(&storage->refs, 1);
	return storage;
}

struct lt_storage *lt_storage_lazy(struct lt_source *source)
{
	struct lt_storage *storage = lt_storage_new(0);

	if (!storage)
		return NULL;
	storage->flags = LT_TENSOR_LAZY;
	storage->source = lt_source_ref(source);
	storage->size = source->size;
	return storage;
}

static void release_allocated(void *arg)
{
	struct lt_storage *storage = arg;

	lt_device_free(storage->device, storage->data, storage->size);
}

int lt_storage_alloc(struct lt_storage **out, struct lt_device device, uint64_t size,
		     struct lt_error *err)
{
	struct lt_storage *storage = lt_storage_new(0);
	void *data = NULL;
	int ret;

	if (!storage)
		return lt_fail_nomem(err);
	if (device.type == LT_DEVICE_CPU && size < HEAP_MAX) {
		data = aligned_alloc(HEAP_ALIGN, lt_round_up(size + 1, HEAP_ALIGN));
		ret = data ? lt_device_check(device, err) : lt_fail_nomem(err);
		storage->release = free;
		storage->release_arg = data;
	} else {
		size = lt_max(size, 1);
		ret = lt_device_alloc(&data, device, size, err);
		storage->release = ret ? NULL : release_allocated;
		storage->release_arg = storage;
	}
	storage->flags = LT_TENSOR_WRITABLE;
	storage->device = device;
	storage->data = data;
	storage->size = size;
	if (ret)
		lt_storage_unref(storage);
	else
		*out = storage;
	return ret;
}

static void release_carved(void *arg)
{
	struct carved *part = arg;

	/* With the last part, the whole slab is about to go. */
	if (part->slab->device.type == LT_DEVICE_CPU && part->slab->refs > 1)
		lt_pages_discard(part->storage.data, part->storage.size);
	lt_storage_unref(part->slab);
}

struct lt_storage *lt_storage_carve(struct lt_storage *slab, uint64_t offset, uint64_t size)
{
	struct lt_storage *storage = lt_storage_new(sizeof(struct carved) - sizeof(*storage));

	if (!storage)
		return NULL;
	container_of(storage, struct carved, storage)->slab = lt_storage_ref(slab);
	storage->flags = slab->flags;
	storage->device = slab->device;
	storage->data = slab->data + offset;
	storage->size = size;
	storage->release = release_carved;
	storage->release_arg = storage;
	return storage;
}

struct lt_storage *lt_storage_ref(struct lt_storage *storage)
{
	lt_refs_get(&storage->refs);
	return storage;
}

static void push_fence(struct lt_storage *storage, struct lt_fence *fence)
{
	fence->next = atomic_load(&storage->fences);
	while (!atomic_compare_exchange_weak(&storage->fences, &fence->next, fence))
		;
}

/*
 * Frees the fences that have passed, and takes out the one on *@stream to be moved forward. With
 * no @stream, waits for all. @gpu is NULL in a forked child.
 */
static struct lt_fence *reap_fences(struct lt_storage *storage, struct lt_gpu *gpu, void **stream)
{
	struct lt_fence *next, *taken = NULL, *fence = atomic_exchange(&storage->fences, NULL);

	for (; fence; fence = next) {
		next = fence->next;
		if (stream && !taken && fence->stream == *stream) {
			taken = fence;
			continue;
		}
		if (gpu && !stream) {
			/* If it fails twice, the context is dead and nothing more will run. */
			if (gpu->ops->event_sync(gpu, fence->event, NULL))
				gpu->ops->event_sync(gpu, fence->event, NULL);
		} else if (gpu && !gpu->ops->event_done(gpu, fence->event)) {
			push_fence(storage, fence);
			continue;
		}
		if (gpu)
			gpu->ops->event_free(gpu, fence->event);
		free(fence);
	}
	return taken;
}

int lt_storage_fence(struct lt_storage *storage, void *stream, struct lt_error *err)
{
	struct lt_fence *fence;
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, storage->device, err);

	if (ret)
		return ret;
	if (!gpu)
		return lt_fail(err, -EINVAL, "only GPU and pinned tensors are used by streams");
	if (storage->lender)
		storage = storage->lender;
	fence = reap_fences(storage, gpu, &stream);
	if (fence) {
		/* A handle can name another stream by now, so the old fence is waited for. */
		ret = gpu->ops->stream_wait(gpu, stream, fence->event, err);
	} else if (!(fence = calloc(1, sizeof(*fence)))) {
		return lt_fail_nomem(err);
	} else if ((ret = gpu->ops->event_new(gpu, &fence->event, err))) {
		free(fence);
		return ret;
	}
	fence->stream = stream;
	if (!ret)
		ret = gpu->ops->event_record(gpu, fence->event, stream, err);
	push_fence(storage, fence); /* if it was never recorded, it counts as passed */
	return ret;
}

int lt_storage_await(struct lt_storage *storage, struct lt_gpu *gpu, void *stream,
		     struct lt_error *err)
{
	int ret = 0;

	for (struct lt_fence *fence = storage->fences; fence && !ret; fence = fence->next)
		ret = gpu->ops->stream_wait(gpu, stream, fence->event, err);
	return ret;
}

void lt_storage_unref(struct lt_storage *storage)
{
	struct lt_gpu *gpu;

	if (!storage || !lt_refs_put(&storage->refs))
		return;
	if (storage->fences) {
		lt_device_gpu(&gpu, storage->device, NULL);
		reap_fences(storage, gpu, NULL);
	}
	if (storage->release)
		storage->release(storage->release_arg);
	lt_source_unref(storage->source);
	free(storage);
}
