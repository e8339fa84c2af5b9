// SPDX-License-Identifier: MIT
/* Makes tensors that view a mapped file, or a caller's buffer, in place. */
#include "tensor/map.h"

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/pages.h"
#include "io/sums/summed.h"
#include "tensor/origin.h"

struct view {
	struct lt_storage storage;
	struct lt_prefetch *prefetch;
	bool pinned;
	atomic_bool carved; /* its pages are no other view's */
	unsigned int generation; /* of the process that holds the pin */
};

static void release_view(void *arg)
{
	struct view *view = arg;
	struct lt_storage *storage = &view->storage;

	lt_origin_clear(storage);
	lt_prefetch_free(view->prefetch);
	if (view->pinned && view->generation == lt_generation())
		lt_mapping_unpin(storage->mapping, storage->mapping_offset, storage->size, NULL);
	if (view->carved)
		lt_pages_discard(storage->data, storage->size);
	lt_mapping_unref(storage->mapping);
	lt_source_unref(storage->checked);
}

static int new_view(struct lt_storage **out, const struct lt_map_range *range, struct lt_error *err)
{
	struct lt_mapping *map = range->map;
	struct lt_storage *storage;
	struct lt_pages pages;
	int ret = lt_mapping_pages(&pages, map, range->offset, range->length, err);

	if (ret)
		return ret;
	storage = lt_storage_new(sizeof(struct view) - sizeof(*storage));
	if (!storage)
		return lt_fail_nomem_in(err, lt_mapping_name(map));
	storage->flags = LT_TENSOR_MAPPED | (map->mode ? LT_TENSOR_WRITABLE : 0);
	storage->data = map->base ? map->base + pages.first_byte : NULL;
	storage->size = range->length;
	storage->mapping = lt_mapping_ref(map);
	storage->mapping_offset = range->offset;
	storage->release = release_view;
	storage->release_arg = container_of(storage, struct view, storage);
	*out = storage;
	return 0;
}

int lt_storage_carve_mapping(struct lt_storage **out, const struct lt_map_range *range,
			     struct lt_prefetch *prefetch, bool pin, struct lt_error *err)
{
	struct view *view;
	int ret = new_view(out, range, err);

	if (ret)
		return ret;
	view = container_of(*out, struct view, storage);
	view->carved = true;
	view->prefetch = lt_prefetch_ref(prefetch);
	if (pin)
		ret = lt_mapping_pin_on_fault(range->map, range->offset, range->length, err);
	view->pinned = pin && !ret;
	view->generation = lt_generation();
	return ret;
}

static int place_on_mapping(struct lt_tensor *t, struct lt_mapping *map, uint64_t offset,
			    uint64_t flags, struct lt_error *err)
{
	struct view *view;
	int ret = new_view(&t->storage, &(struct lt_map_range){ map, offset, t->span }, err);

	if (ret)
		return ret;
	view = container_of(t->storage, struct view, storage);
	/* mlock() alone would read the range at the pace of one thread. */
	if (flags & (LT_MAP_PREFETCH | LT_MAP_PIN))
		ret = lt_prefetch_start(&view->prefetch, map, offset, t->span, err);
	if (ret || !(flags & LT_MAP_PIN))
		return ret;
	ret = lt_prefetch_wait(view->prefetch, LT_FOREVER, err);
	lt_prefetch_free(view->prefetch);
	view->prefetch = NULL;
	if (!ret)
		ret = lt_mapping_pin(map, offset, t->span, err);
	view->pinned = !ret;
	view->generation = lt_generation();
	return ret;
}

static int place_on_file(struct lt_tensor *t, struct lt_source *file, uint64_t offset,
			 uint64_t flags, struct lt_error *err)
{
	uint64_t mode = flags & LT_MAP_MODES;
	struct lt_map_range range = { .offset = mode ? 0 : offset };
	int ret;

	if (mode == LT_MAP_COPY_ON_WRITE)
		ret = lt_mapping_private(&range, file, offset, t->span, err);
	else if (mode)
		ret = lt_mapping_new(&range.map, file, offset, t->span, mode, err);
	else
		ret = lt_mapping_shared(&range.map, file, err);
	if (ret)
		return ret;
	ret = place_on_mapping(t, range.map, range.offset, flags, err);
	if (!ret && mode == LT_MAP_COPY_ON_WRITE && range.map->size > t->span)
		container_of(t->storage, struct view, storage)->carved = true;
	lt_mapping_unref(range.map);
	return ret;
}

static void release_origin(void *storage)
{
	lt_origin_clear(storage);
}

static int place_on_memory(struct lt_tensor *t, struct lt_memory *memory, uint64_t offset,
			   struct lt_error *err)
{
	t->storage = lt_storage_new(0);
	if (!t->storage)
		return lt_fail_nomem_in(err, memory->source.name);
	t->storage->data = (char *)memory->data + offset;
	t->storage->size = t->span;
	t->storage->external = true;
	/* The origin keeps the buffer alive. */
	t->storage->release = release_origin;
	t->storage->release_arg = t->storage;
	return 0;
}

struct lt_source *lt_tensor_mappable_file(const struct lt_tensor *t)
{
	struct lt_source *file = t->storage->source ? lt_source_stored(t->storage->source) : NULL;

	return file && lt_source_can_map(file) && !t->quirks ? file : NULL;
}

/* A mapping starts at a page, so the address is as aligned as the offset in the file. */
static int check_aligned(const struct lt_tensor *t, struct lt_source *source, struct lt_error *err)
{
	const struct lt_memory *memory = lt_source_memory(source);
	unsigned int alignment = lt_dtype_alignment(t->dtype, t->itemsize);

	if (t->nbytes && ((memory ? (uintptr_t)memory->data : 0) + t->offset) % alignment)
		return lt_fail(err, -ENOTSUP,
			       "it is not aligned to the %u bytes that %s needs; load it instead",
			       alignment, lt_dtype_name(t->dtype));
	return 0;
}

static int check_mappable(const struct lt_tensor *t, uint64_t flags, struct lt_error *err)
{
	struct lt_source *source = t->storage->source;

	if (!source)
		return lt_fail(err, -EINVAL, "it is resident already");
	if (flags & LT_MAP_SHARED_WRITE && lt_source_summed(source) &&
	    !lt_source_stale_sums(source))
		return lt_fail(
			err, -ENOTSUP,
			"writing to it would break its checksums; open it with LT_FILE_NO_VERIFY, and sum it again afterwards");
	source = lt_source_unchecked(source);
	if (lt_source_wants_order(source))
		return lt_fail(err, -ENOTSUP, "it is compressed; load it instead");
	if (lt_source_is_file(source) && !lt_source_can_map(source))
		return lt_fail(err, -ENOTSUP, "it is not in a local file; load it instead");
	if (!lt_source_is_file(source) && !lt_source_memory(source))
		return lt_fail(err, -ENOTSUP, "it is computed, not stored; load it instead");
	if (t->quirks)
		return lt_fail(err, -ENOTSUP, "it is stored %s; load it instead",
			       lt_quirks_text(t->quirks));
	if (flags & LT_MAP_SHARED_WRITE && t->storage->crc.end)
		return lt_fail(err, -ENOTSUP, "writing to it would break the archive's checksum");
	if (flags & LT_MAP_ALIGNED && check_aligned(t, source, err))
		return -ENOTSUP;
	if (flags & (LT_MAP_MODES | LT_MAP_PIN) && lt_source_memory(source))
		return lt_fail(
			err, -ENOTSUP,
			"a view of the caller's buffer is read-only, and the caller's to pin");
	return lt_source_check(source, err);
}

int lt_tensor_map(struct lt_tensor **out, const struct lt_tensor *tensor, uint64_t flags,
		  struct lt_error *err)
{
	struct lt_source *source = tensor->storage->source;
	struct lt_layout layout = lt_tensor_layout(tensor);
	struct lt_tensor *t;
	int ret = lt_flags_check(flags,
				 LT_MAP_MODES | LT_MAP_PREFETCH | LT_MAP_PIN | LT_MAP_ALIGNED, err);

	if (!ret)
		ret = check_mappable(tensor, flags, err);
	if (!ret)
		ret = lt_tensor_describe(&t, &layout, lt_tensor_naming(tensor), err);
	if (ret)
		return lt_fail_in(err, ret, "%s cannot be mapped", LT_LABEL(tensor));

	if (lt_source_stored(source))
		ret = place_on_file(t, lt_source_stored(source), tensor->offset, flags, err);
	else
		ret = place_on_memory(t, lt_source_memory(source), tensor->offset, err);
	if (!ret)
		ret = lt_origin_set(t->storage, tensor, err);
	if (!ret && lt_source_summed(source))
		t->storage->checked = lt_source_ref(source);
	return lt_tensor_return(out, t, ret);
}

int lt_mapping_tensor(struct lt_tensor **out, struct lt_mapping *map, uint64_t offset,
		      const struct lt_layout *layout, struct lt_error *err)
{
	struct lt_tensor *t;
	int ret = lt_tensor_describe_user(&t, layout, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", lt_mapping_name(map));
	return lt_tensor_return(out, t, place_on_mapping(t, map, offset, 0, err));
}

struct lt_mapping *lt_tensor_mapping(const struct lt_tensor *tensor, uint64_t *offset,
				     uint64_t *length)
{
	/* Through the mapping, the caller can keep what was written after the view has gone. */
	if (tensor->storage->release == release_view)
		container_of(tensor->storage, struct view, storage)->carved = false;
	if (offset)
		*offset = tensor->storage->mapping_offset + tensor->offset;
	if (length)
		*length = tensor->span;
	return tensor->storage->mapping;
}
