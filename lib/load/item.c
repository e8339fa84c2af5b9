// SPDX-License-Identifier: MIT
/* Checking an item, and choosing its route. */
#include <stdlib.h>

#include "base/error.h"
#include "io/mapping.h"
#include "load/pipeline.h"

static bool same_type(const struct lt_tensor *a, const struct lt_tensor *b)
{
	return a->dtype == b->dtype && a->itemsize == b->itemsize && a->rank == b->rank &&
	       !memcmp(a->shape, b->shape, a->rank * sizeof(*a->shape));
}

static bool overlap(const struct lt_tensor *a, const struct lt_tensor *b)
{
	uintptr_t x = (uintptr_t)a->storage->data + a->offset,
		  y = (uintptr_t)b->storage->data + b->offset;

	return a->storage->data && b->storage->data && x < y + b->span && y < x + a->span;
}

static int check_dest(const struct lt_tensor *dest, const struct lt_tensor *source,
		      struct lt_error *err)
{
	if (!(dest->storage->flags & LT_TENSOR_WRITABLE))
		return lt_fail(err, -EINVAL, "the destination is %s",
			       dest->storage->source ? "lazy" : "read-only");
	if (!same_type(dest, source))
		return lt_fail(err, -EINVAL,
			       "it is %s of %" PRIu64
			       " bytes, and the destination is %s of %" PRIu64,
			       LT_TYPE(source), source->nbytes, LT_TYPE(dest), dest->nbytes);
	if (lt_tensor_may_self_overlap(dest))
		return lt_fail(err, -EINVAL, "the destination's elements overlap each other");
	if (overlap(dest, source))
		return lt_fail(err, -EINVAL, "the destination overlaps the source");
	return 0;
}

/* A mapped tensor is read from its file, where a truncation is an error and not a signal. */
static int find_bytes(struct lt_item *item, bool verify, struct lt_error *err)
{
	const struct lt_tensor *t = item->source;
	struct lt_storage *storage = t->storage;
	struct lt_mapping *map = storage->mapping;
	struct lt_memory *memory;
	int ret;

	item->from = t->offset;
	if (storage->source) {
		item->reader.source = lt_source_ref(storage->source);
		if (verify && storage->crc.end && t->nbytes == storage->crc.length)
			item->crc = &storage->crc;
	} else if (map && map->mode != LT_MAP_COPY_ON_WRITE) {
		item->reader.source = lt_source_ref(&map->disk->source);
		item->from += map->base_offset + map->lead + storage->mapping_offset;
	} else {
		ret = lt_memory_new(&memory, NULL, "", storage->data, storage->size, err);
		if (ret)
			return ret;
		item->reader.source = &memory->source;
	}
	return 0;
}

int lt_pipeline_use_gpu(struct lt_pipeline *p, struct lt_device device, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret;

	if (p->lane && p->lane->gpu->index != device.index)
		return lt_fail(
			err, -ENOTSUP,
			"it involves cuda:%d, and others cuda:%d; one request serves one GPU",
			device.index, p->lane->gpu->index);
	if (p->lane)
		return 0;
	ret = lt_device_gpu(&gpu, device, err);
	return ret ? ret : lt_lane_new(&p->lane, gpu, err);
}

int lt_item_prepare(struct lt_item *item, struct lt_pipeline *p, struct lt_device device,
		    struct lt_error *err)
{
	const struct lt_tensor *source = item->source, *dest = item->dest;
	struct lt_device from = source->storage->device, to = dest ? dest->storage->device : device;
	bool dense_dest = !dest || dest->contiguous, dense = dense_dest && source->contiguous;
	int ret = dest ? check_dest(dest, source, err) : 0;

	if (!ret && !lt_device_is_host(from))
		ret = lt_pipeline_use_gpu(p, from, err);
	if (!ret && !lt_device_is_host(to))
		ret = lt_pipeline_use_gpu(p, to, err);
	if (ret)
		return ret;
	if ((!dense && !lt_device_is_host(from)) || (!dense_dest && !lt_device_is_host(to)))
		return lt_fail(err, -ENOTSUP,
			       "a copy from a GPU, and a destination on one, must be contiguous");
	item->to_host = !p->scan && lt_device_is_host(to);
	if (dest && dest->storage->data)
		item->to = dest->storage->data + dest->offset;

	if (!lt_device_is_host(from)) {
		item->route = to.type == LT_DEVICE_CPU ? LT_ROUTE_GPU_FETCH : LT_ROUTE_GPU_COPY;
		return 0;
	}
	if (from.type == LT_DEVICE_PINNED && !lt_device_is_host(to) && dense) {
		item->route = LT_ROUTE_GPU_COPY;
		return 0;
	}
	ret = find_bytes(item, !(p->flags & LT_LOAD_NO_VERIFY), err);
	if (ret)
		return ret;
	if (dense) {
		item->route = lt_item_is_stream(item) ? LT_ROUTE_DECODE : LT_ROUTE_EXTENT;
		return 0;
	}
	item->route = LT_ROUTE_TILE;
	item->tiler = malloc(sizeof(*item->tiler));
	if (!item->tiler)
		return lt_fail_nomem(err);
	lt_box_init(&item->tiler->box, source, item->from, dest);
	return 0;
}

void lt_item_destroy(struct lt_item *item)
{
	lt_reader_close(&item->reader);
	lt_source_unref(item->reader.source);
	lt_storage_unref(item->storage);
	lt_tensor_unref(item->dest);
	lt_tensor_unref(item->source);
	free(item->tiler);
	free(item->why);
}

void lt_item_fail(struct lt_item *item, const struct lt_error *why)
{
	if (item->status)
		return;
	item->status = why->code;
	if (why->code != -ECANCELED)
		item->why = strdup(why->message);
}

int lt_item_error(const struct lt_item *item, struct lt_error *err)
{
	if (!err)
		return item->status;
	return lt_fail(err, item->status, "%s: %s", LT_LABEL(item->source),
		       item->why ? item->why : lt_strerror(item->status));
}
