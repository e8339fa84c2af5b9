// SPDX-License-Identifier: MIT
/*
 * A load has a copy-on-write mapping of its own for each file, so that no other load sees what is
 * written to its results. An item with checksums still goes through the pipeline, which reads it
 * into a slot only to check it: a file that shrinks is then an error, and not a signal.
 */
#include "load/map.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/sums/summed.h"
#include "tensor/map.h"

/* An item that is to be mapped. */
struct candidate {
	struct lt_work_item *item;
	struct lt_source *file;
	struct lt_mapping *map; /* a reference */
};

static struct lt_source *file_to_map(const struct lt_work_item *item)
{
	const struct lt_tensor *t = item->source;

	if (item->tied || item->dest || item->device.type != LT_DEVICE_CPU || !item->nbytes ||
	    item->dtype != t->dtype || !t->contiguous || t->offset % lt_item_word(item))
		return NULL;
	return lt_tensor_mappable_file(t);
}

static int by_item(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return (a->item > b->item) - (a->item < b->item);
}

static int by_place(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->file != b->file)
		return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
	if (a->item->from != b->item->from)
		return a->item->from < b->item->from ? -1 : 1;
	return by_item(a, b);
}

static uint64_t end_of(const struct candidate *c)
{
	return c->item->from + c->item->nbytes;
}

/* Results share no bytes, so of items that overlap only the first is mapped. Sorts by place. */
static size_t choose(struct candidate *all, const struct lt_pipeline *p)
{
	size_t count = 0, kept = 0;

	for (struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		all[count] = (struct candidate){ .item = item, .file = file_to_map(item) };
		count += !!all[count].file;
	}
	qsort(all, count, sizeof(*all), by_place);
	for (size_t i = 0; i < count; i++)
		if (!kept || all[i].file != all[kept - 1].file ||
		    all[i].item->from >= end_of(&all[kept - 1]))
			all[kept++] = all[i];
	return kept;
}

/* Returns how many, from the first, are of its file. They are left to load if it is not mapped. */
static size_t map_file(struct candidate *first, size_t most)
{
	uint64_t start = lt_round_down(first->item->from, LT_HUGE_PAGE), end;
	struct lt_mapping *map = NULL;
	size_t count = 1;

	while (count < most && first[count].file == first->file)
		count++;
	end = lt_min(lt_round_up(end_of(&first[count - 1]), LT_HUGE_PAGE), first->file->size);
	/* Some file systems map nothing. A read reports any other cause, for each of the items. */
	lt_mapping_new(&map, first->file, start, end - start, LT_MAP_COPY_ON_WRITE, NULL);
	for (size_t i = 0; i < count; i++)
		first[i].map = lt_mapping_ref(map);
	lt_mapping_unref(map);
	return count;
}

static struct lt_map_range range_of(const struct candidate *c)
{
	return (struct lt_map_range){ c->map, c->item->from - c->map->base_offset,
				      c->item->nbytes };
}

/* Prefetching more than the memory holds would evict the first tensors before they are used. */
static int start_prefetch(struct lt_prefetch **out, const struct lt_pipeline *p,
			  const struct candidate *all, size_t count, struct lt_error *err)
{
	uint64_t left = p->flags & LT_LOAD_PIN ? UINT64_MAX : lt_memory_limit() / 4 * 3;
	struct lt_map_range *ranges = calloc(count, sizeof(*ranges)), *last = NULL;
	int ret;

	if (!ranges)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count && left; i++) {
		struct lt_map_range next;

		if (!all[i].map)
			continue;
		next = range_of(&all[i]);
		next.length = lt_min(next.length, left);
		left -= next.length;
		if (last && last->map == next.map &&
		    next.offset - (last->offset + last->length) <= LT_COPY_GAP)
			last->length = next.offset + next.length - last->offset;
		else
			*(last = last ? last + 1 : ranges) = next;
	}
	ret = lt_prefetch_ranges(out, p->ctx, ranges, last ? (size_t)(last - ranges) + 1 : 0, err);
	free(ranges);
	return ret;
}

static bool has_checksums(const struct lt_pipeline *p, const struct lt_work_item *item)
{
	return !(p->flags & LT_LOAD_NO_VERIFY) &&
	       (lt_source_summed(item->reader.source) || item->source->storage->crc.end);
}

static int place_on_mappings(struct lt_pipeline *p, const struct candidate *all, size_t count,
			     struct lt_error *err)
{
	struct lt_prefetch *prefetch = NULL;
	int ret = start_prefetch(&prefetch, p, all, count, err);

	for (const struct candidate *c = all; !ret && c < all + count; c++) {
		struct lt_map_range range;

		if (!c->map)
			continue;
		range = range_of(c);
		ret = lt_storage_carve_mapping(&c->item->storage, &range, prefetch,
					       p->flags & LT_LOAD_PIN, err);
		c->item->mapped = true;
		c->item->to_host = false;
		if (!has_checksums(p, c->item))
			c->item->route = LT_ROUTE_VIEW;
	}
	lt_prefetch_free(prefetch);
	return ret;
}

int lt_map_items(struct lt_pipeline *p, struct lt_error *err)
{
	struct candidate *all = calloc(p->count + 1, sizeof(*all));
	size_t count;
	int ret;

	if (!all)
		return lt_fail_nomem(err);
	count = choose(all, p);
	for (size_t i = 0; i < count;)
		i += map_file(all + i, count - i);
	qsort(all, count, sizeof(*all), by_item);
	ret = count ? place_on_mappings(p, all, count, err) : 0;
	for (size_t i = 0; i < count; i++)
		lt_mapping_unref(all[i].map);
	free(all);
	return ret;
}
