// SPDX-License-Identifier: MIT
/* Checking an item, and choosing its route. */
#include "load/item.h"

#include <stdlib.h>

#include "base/error.h"
#include "compute/call.h"
#include "compute/range.h"
#include "io/mapping.h"
#include "load/gpu-binding.h"

/* Less than any chunk of a load, however it is set. */
#define LOAD_UNIT_MAX (256 * KiB)

int lt_item_type(struct lt_work_item *item, enum lt_dtype floats, struct lt_error *err)
{
	const struct lt_tensor *source = item->source, *dest = item->dest;
	int ret;

	if (!item->dtype && !dest)
		item->dtype = lt_tensor_dtype_as(source, floats);
	else if (!item->dtype)
		item->dtype = lt_dtype_is_float(dest->dtype) && lt_dtype_is_weight(source->dtype) ?
				      dest->dtype :
				      source->dtype;
	item->wire = item->dtype;
	ret = lt_check_cast(source, item->dtype, err);
	item->range_checked = !ret && lt_cast_range_init(&(struct lt_cast_range){ 0 },
							 source->dtype, item->dtype, false);
	if (!ret && !lt_shape_nbytes(&item->nbytes, item->dtype, source->itemsize, source->shape,
				     source->rank))
		return lt_fail(err, -EINVAL,
			       "as %s, %s is too large or is not a whole number of bytes",
			       lt_dtype_name(item->dtype), LT_TYPE(source));
	return ret;
}

static int check_dest(const struct lt_work_item *item, struct lt_error *err)
{
	const struct lt_tensor *source = item->source, *dest = item->dest;
	int ret = lt_tensor_check_dest(dest, err);

	if (ret)
		return ret;
	if (dest->dtype != item->dtype && lt_tensor_has_shape(dest, source->shape, source->rank))
		return lt_fail(
			err, -EINVAL,
			"it is %s, to be loaded as %s, and the destination is %s; the item's dtype asks for a cast",
			LT_TYPE(source), lt_dtype_name(item->dtype), LT_TYPE(dest));
	if (dest->nbytes != item->nbytes || !lt_tensor_has_shape(dest, source->shape, source->rank))
		return lt_fail(err, -EINVAL,
			       "it is %s of %" PRIu64
			       " bytes, and the destination is %s of %" PRIu64,
			       LT_TYPE(source), source->nbytes, LT_TYPE(dest), dest->nbytes);
	return 0;
}

/* A mapped tensor is read from its file, where a truncation is an error and not a signal. */
static int find_bytes(struct lt_work_item *item, bool verify, struct lt_error *err)
{
	const struct lt_tensor *t = item->source;
	struct lt_storage *storage = t->storage;
	struct lt_memory *memory;
	int ret;

	item->from = t->offset;
	if (storage->source) {
		struct lt_source *source = storage->source;

		item->reader.source = lt_source_ref(verify ? source : lt_source_unchecked(source));
		item->verify = verify && (source == source->serial || lt_is_whole_member(t));
		item->crc = item->verify && storage->crc.end ? &storage->crc : NULL;
	} else if (storage->mapping && storage->mapping->mode != LT_MAP_COPY_ON_WRITE) {
		struct lt_source *file = lt_tensor_file(t, &item->from);

		item->reader.source =
			lt_source_ref(verify && storage->checked ? storage->checked : file);
	} else {
		ret = lt_memory_new(&memory, NULL, "", storage->data, storage->size, err);
		if (ret)
			return ret;
		item->reader.source = &memory->source;
	}
	return 0;
}

static int make_tiler(struct lt_work_item *item, struct lt_error *err)
{
	struct lt_tiler *t = item->tiler = malloc(sizeof(*item->tiler));
	uint64_t unit = item->unit, shared;
	int ret = t ? lt_box_init(&t->box, item->source, item->dest, item->dtype, err) :
		      lt_fail_nomem(err);

	if (ret)
		return ret;
	shared = lt_min(unit & -unit, lt_dtypes[t->box.operands->dtype].block_bytes);
	t->grain = item->dtype == item->source->dtype ? unit / shared : lt_item_grain(item);
	item->order = LT_TILES_LOGICAL;
	return 0;
}

static bool widens(const struct lt_work_item *item)
{
	return item->nbytes > item->source->nbytes;
}

/* Staged tiles are in the destination's order, where elements that share bytes may lie apart. */
static bool splits_blocks(const struct lt_work_item *item)
{
	return lt_dtype_is_packed(item->source->dtype) && item->dtype != item->source->dtype &&
	       item->tiler->box.dims->stride[1] != 1;
}

static int route_from_gpu(struct lt_work_item *item, bool plain, struct lt_error *err)
{
	/* A kernel reaches only its own GPU, so what needs one crosses by way of a slot. */
	bool leaves = item->to_host || lt_item_changes_gpu(item), gathers;
	int ret;

	item->route = item->device.type == LT_DEVICE_CPU || (leaves && !plain) ? LT_ROUTE_FROM_GPU :
										 LT_ROUTE_GPU_COPY;
	if (plain || !item->nbytes)
		return 0;
	ret = make_tiler(item, err);
	if (ret || (item->to_queue && (ret = lt_gpu_ready(item->to_queue->gpu, err))))
		return ret;
	/* Without kernels, the host can still cast and scatter what is one run on the GPU. */
	gathers = !item->to_host || !lt_iter_is_run(&item->tiler->box, 1);
	ret = lt_gpu_ready(item->from_queue->gpu, gathers ? err : NULL);
	if (splits_blocks(item))
		item->order = LT_TILES_BALANCED;
	else if (leaves && (ret || widens(item)))
		item->wire = item->source->dtype;
	return gathers ? ret : 0;
}

/* With a kernel to scatter them, tiles can reach a GPU in the order that reads best. */
static int route_tiles(struct lt_work_item *item, struct lt_pipeline *p, struct lt_error *err)
{
	bool to_gpu = !item->to_host && !p->consumer->reads_slots,
	     scattered = to_gpu && item->dest && !item->dest->contiguous;
	int ret = make_tiler(item, err);

	item->route = LT_ROUTE_TILE;
	item->reads_member = item->crc;
	if (ret || (scattered && (ret = lt_gpu_ready(item->to_queue->gpu, err))))
		return ret;
	/* Checksums are cheapest over whole stretches, which also supply a CRC's terms. */
	if ((item->crc || lt_source_summed(item->reader.source)) &&
	    !lt_dtype_is_packed(item->source->dtype) &&
	    lt_box_is_one_run(&item->tiler->box, item->crc ? 0 : LT_COPY_GAP / 2)) {
		item->one_run = true;
		item->reads_member = false;
		item->order = LT_TILES_AS_STORED;
		return 0;
	}
	if (splits_blocks(item))
		item->wire = item->dtype;
	else if (!item->to_host && !lt_box_is_transposed(&item->tiler->box))
		return 0;
	if (item->to_host || (to_gpu && !lt_gpu_ready(item->to_queue->gpu, NULL)))
		item->order = lt_source_wants_order(item->reader.source) ? LT_TILES_AS_STORED :
									   LT_TILES_BALANCED;
	else
		item->windowed = true;
	return 0;
}

/* A registered mapping is still its file, so any checksums are checked, and so is its time. */
static bool copies_directly(const struct lt_work_item *item, bool verify)
{
	const struct lt_storage *storage = item->source->storage;

	return storage->device.type == LT_DEVICE_PINNED && !(verify && storage->checked) &&
	       !(storage->mapping && lt_source_check(storage->mapping->source, NULL));
}

/* Only a scan's consumer cares whether a long string or record is cut. */
static uint64_t find_unit(const struct lt_work_item *item, bool scan)
{
	const struct lt_tensor *t = item->source;
	uint64_t unit = t->itemsize ? t->itemsize : lt_dtypes[t->dtype].block_bytes;

	if (item->dtype != t->dtype)
		return lt_dtype_bytes(t->dtype, lt_item_grain(item));
	return unit && unit <= (scan ? LT_CHUNK : LOAD_UNIT_MAX) ? unit : 1;
}

int lt_item_prepare(struct lt_work_item *item, struct lt_pipeline *p, struct lt_error *err)
{
	const struct lt_tensor *dest = item->dest;
	struct lt_device from = item->source->storage->device;
	int ret = dest ? check_dest(item, err) : 0;

	if (dest)
		item->device = dest->storage->device;
	if (!ret && !lt_device_is_host(from))
		ret = lt_bind_gpu(&item->from_queue, p, from, err);
	if (!ret && !lt_device_is_host(item->device))
		ret = lt_bind_gpu(&item->to_queue, p, item->device, err);
	if (ret)
		return ret;
	item->to = dest ? lt_tensor_address(dest) : NULL;
	return lt_item_route(item, p, err);
}

int lt_item_route(struct lt_work_item *item, struct lt_pipeline *p, struct lt_error *err)
{
	const struct lt_tensor *source = item->source, *dest = item->dest;
	bool dense = source->contiguous && (!dest || dest->contiguous);
	bool plain = dense && item->dtype == source->dtype,
	     verify = !(p->flags & LT_LOAD_NO_VERIFY);
	int ret;

	item->unit = find_unit(item, p->consumer->reads_slots);
	item->to_host = !p->consumer->reads_slots && !item->to_queue;
	if (item->from_queue)
		return route_from_gpu(item, plain, err);
	if (item->to_queue && plain && copies_directly(item, verify)) {
		item->route = LT_ROUTE_GPU_COPY;
		return 0;
	}
	/* The narrower dtype crosses the bus, if the GPU can do the rest. */
	if (item->to_queue && widens(item) && !lt_gpu_ready(item->to_queue->gpu, NULL))
		item->wire = source->dtype;
	ret = find_bytes(item, verify, err);
	item->route = lt_item_is_stream(item) ? LT_ROUTE_DECODE : LT_ROUTE_EXTENT;
	return ret || dense ? ret : route_tiles(item, p, err);
}

void lt_item_destroy(struct lt_work_item *item)
{
	for (size_t i = 0; i < item->part_count; i++)
		lt_item_destroy(&item->parts[i]);
	free(item->parts);
	lt_reader_close(&item->reader);
	lt_source_unref(item->reader.source);
	lt_storage_unref(item->storage);
	lt_tensor_unref(item->dest);
	lt_tensor_unref(item->source);
	free(item->tiler);
	free(item->why);
}

int lt_item_result(struct lt_tensor **out, const struct lt_work_item *item, struct lt_error *err)
{
	int ret;

	if (item->dest) {
		*out = lt_tensor_ref(item->dest);
		return 0;
	}
	ret = lt_tensor_describe_copy(out, item->source, item->dtype, err);
	if (!ret)
		(*out)->storage = lt_storage_ref(item->storage);
	return ret;
}

void lt_item_fail(struct lt_work_item *item, const struct lt_error *why)
{
	if (item->status)
		return;
	item->status = why->code;
	if (why->code != -ECANCELED)
		item->why = strdup(why->message);
}

void lt_item_fail_with(struct lt_work_item *item, const struct lt_work_item *other)
{
	const char *cause = other->why ? other->why : lt_strerror(other->status);
	struct lt_error why;

	/* Any other cause is the file's, and so this item's too. */
	if (other->status == -ERANGE)
		lt_error_set(&why, other->status, "it shares a checksum with %s: %s",
			     LT_LABEL(other->source), cause);
	else
		lt_error_set(&why, other->status, "%s", cause);
	lt_item_fail(item, &why);
}

int lt_item_error(const struct lt_work_item *item, struct lt_error *err)
{
	if (!err)
		return item->status;
	return lt_fail(err, item->status, "%s: %s", LT_LABEL(item->source),
		       item->why ? item->why : lt_strerror(item->status));
}
