// SPDX-License-Identifier: MIT
/* Allocates storage on each device, and releases it once no stream can be using it. */
#include "tensor/storage.h"

#include <lazytensor/tensor.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/mapping.h"

#define CRC_STEP (256 * KiB)

/* Host allocations below this come from malloc(), and cost no page or mapping of their own. */
#define MALLOC_MAX (64 * KiB)
#define MALLOC_ALIGN 64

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

int lt_storage_check_crc(struct lt_storage *storage, struct lt_error *err)
{
	const struct lt_crc_range *crc = &storage->crc;
	uint64_t end = crc->offset + crc->length;
	uint32_t sum = 0;
	char *buf;
	int ret;

	if (!crc->end || storage->crc_matched)
		return 0;
	buf = malloc(CRC_STEP);
	ret = buf ? 0 : lt_fail_nomem(err);
	for (uint64_t n, at = crc->offset; !ret && at < end && !storage->crc_matched; at += n) {
		n = lt_min(end - at, CRC_STEP);
		ret = lt_source_read(storage->source, buf, n, at, err);
		sum ^= ret ? 0 : lt_crc_term(buf, n, crc->end - at - n);
	}
	free(buf);
	if (!ret && sum != crc->expected && !storage->crc_matched)
		ret = lt_crc_mismatch_stored(err);
	if (!ret)
		storage->crc_matched = true;
	return ret;
}

static void unmap(void *arg)
{
	struct lt_storage *storage = arg;

	lt_device_free(storage->data, storage->size, storage->device, NULL);
}

static void freed_with_storage(void *unused)
{
}

int lt_storage_malloc(struct lt_storage **out, size_t size, struct lt_error *err)
{
	size_t align = size < MALLOC_MAX ? MALLOC_ALIGN : LT_DIRECT_ALIGN;
	struct lt_storage *storage = malloc(sizeof(*storage) + align + size);
	char *after;

	if (!storage)
		return lt_fail_nomem(err);
	after = (char *)(storage + 1);
	*storage = (struct lt_storage){ .refs = 1,
					.flags = LT_TENSOR_WRITABLE,
					.data = after + -(uintptr_t)after % align,
					.size = size,
					.release = freed_with_storage };
	*out = storage;
	return 0;
}

static int allocate_host(struct lt_storage *storage, struct lt_error *err)
{
	void *data;
	int ret = lt_device_alloc(&data, storage->device, storage->size, err);

	if (ret)
		return ret;
	storage->data = data;
	storage->release = unmap;
	storage->release_arg = storage;
	return 0;
}

static int allocate(struct lt_storage **out, struct lt_context *ctx, struct lt_device device,
		    const struct lt_queue *queue, uint64_t size, struct lt_error *err)
{
	struct lt_storage *storage;
	int ret;

	if (device.type == LT_DEVICE_CPU && size < MALLOC_MAX)
		return (ret = lt_device_check(device, err)) ? ret :
							      lt_storage_malloc(out, size, err);
	storage = lt_storage_new(0);
	if (!storage)
		return lt_fail_nomem(err);
	storage->flags = LT_TENSOR_WRITABLE;
	storage->device = device;
	storage->size = size;
	if (device.type == LT_DEVICE_CPU) {
		ret = allocate_host(storage, err);
	} else if (!(ret = lt_heap_alloc(&storage->allocation, ctx, device, lt_max(size, 1), queue,
					 err))) {
		storage->data = storage->allocation->data;
		lt_fences_move(&storage->fences, &storage->allocation->fences);
	}
	if (ret)
		free(storage);
	else
		*out = storage;
	return ret;
}

int lt_storage_alloc(struct lt_storage **out, struct lt_context *ctx, struct lt_device device,
		     uint64_t size, struct lt_error *err)
{
	return allocate(out, ctx, device, NULL, size, err);
}

int lt_storage_alloc_on(struct lt_storage **out, struct lt_context *ctx, struct lt_queue queue,
			uint64_t size, struct lt_error *err)
{
	return allocate(out, ctx, (struct lt_device){ LT_DEVICE_CUDA, queue.gpu->index }, &queue,
			size, err);
}

int lt_storage_alloc_for(struct lt_storage **out, const struct lt_place_opts *place, uint64_t size,
			 struct lt_error *err)
{
	struct lt_queue queue = { .stream = place->stream };
	int ret;

	if ((ret = lt_device_gpu(&queue.gpu, place->device, err)) ||
	    (ret = allocate(out, place->context, place->device, &queue, size, err)))
		return ret;
	(*out)->drop_fence = queue;
	return 0;
}

const struct lt_storage *lt_storage_root(const struct lt_storage *storage)
{
	while (storage->lender || storage->slab)
		storage = storage->lender ? storage->lender : storage->slab;
	return storage;
}

bool lt_storage_has_private_pages(const struct lt_storage *root)
{
	return root->mapping ? root->mapping->mode == LT_MAP_COPY_ON_WRITE : root->release == unmap;
}

/* The flag goes where the memory is reused from: to lent storage, or else the whole slab. */
void lt_storage_mark_exported(struct lt_storage *storage)
{
	struct lt_allocation *alloc = lt_storage_root(storage)->allocation;

	if (alloc)
		alloc->exported = true;
	while (!storage->lender && storage->slab)
		storage = storage->slab;
	/* When the caller's own memory is reused is the caller's to order. */
	storage->exported = !storage->external;
}

struct lt_storage *lt_storage_carve(struct lt_storage *slab, uint64_t offset, uint64_t size)
{
	struct lt_storage *storage = lt_storage_new(0);

	if (!storage)
		return NULL;
	storage->slab = lt_storage_ref(slab);
	storage->flags = slab->flags;
	storage->device = slab->device;
	storage->data = slab->data + offset;
	storage->size = size;
	return storage;
}

struct lt_storage *lt_storage_ref(struct lt_storage *storage)
{
	lt_refs_get(&storage->refs);
	return storage;
}

int lt_storage_fence(struct lt_storage *storage, void *stream, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, storage->device, err);

	if (ret)
		return ret;
	if (!gpu)
		return lt_fail(err, -EINVAL, "only GPU and pinned tensors are used by streams");
	if (storage->lender)
		storage = storage->lender;
	return lt_fences_add(&storage->fences, (struct lt_queue){ gpu, stream }, err);
}

/* In a forked child, nothing is queued. */
void lt_storage_hold(struct lt_storage *storage, void *stream)
{
	struct lt_gpu *gpu;

	if (lt_storage_fence(storage, stream, NULL) && !lt_device_gpu(&gpu, storage->device, NULL))
		gpu->ops->stream_sync(gpu, stream, NULL);
}

int lt_storage_await(struct lt_storage *storage, struct lt_gpu *gpu, void *stream,
		     struct lt_error *err)
{
	return lt_fences_await(&storage->fences, (struct lt_queue){ gpu, stream }, err);
}

static void return_to_slab(struct lt_storage *part)
{
	struct lt_storage *slab = part->slab;

	/* With the last part, the whole slab is about to go. */
	if (slab->device.type == LT_DEVICE_CPU && slab->refs > 1)
		lt_pages_discard(part->data, part->size);
	lt_fences_move(&slab->fences, &part->fences);
	lt_storage_unref(slab);
}

static void destroy(struct lt_storage *storage)
{
	if (storage->allocation) {
		lt_fences_move(&storage->allocation->fences, &storage->fences);
		lt_heap_free(storage->allocation);
	} else if (storage->slab) {
		return_to_slab(storage);
	} else {
		lt_fences_drain(&storage->fences);
		if (storage->release)
			storage->release(storage->release_arg);
	}
	lt_tensor_unref(storage->list_offsets);
	lt_source_unref(storage->source);
	free(storage);
}

static void destroy_deferred(struct lt_deferred *deferred)
{
	destroy(container_of(deferred, struct lt_storage, deferred));
}

void lt_storage_unref(struct lt_storage *storage)
{
	if (!storage || !lt_refs_put(&storage->refs))
		return;
	if (storage->drop_fence.gpu)
		lt_storage_hold(storage, storage->drop_fence.stream);
	if (storage->exported)
		lt_fences_add_all(storage->lender ? &storage->lender->fences : &storage->fences);
	if (storage->deferred_by && lt_gpu_is_ours(storage->deferred_by))
		lt_defer(storage->deferred_by, &storage->deferred, destroy_deferred);
	else
		destroy(storage);
}
