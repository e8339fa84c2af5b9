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

/* So much of a file is judged at once to be cached or not. */
#define STRETCH (32 * MiB)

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

/* Ranges to prefetch, in order. */
struct wanted {
	struct lt_map_range *ranges;
	size_t count;
	uint64_t left; /* of the bytes that may be added */
	bool cached_too;
};

/*
 * Mapping pages that are cached costs as much in the background as it does on first use, and takes
 * a CPU from the caller. So a range is cut into stretches, and those that are cached are left out.
 */
static void want(struct wanted *w, struct lt_map_range range)
{
	uint64_t end = range.offset + lt_min(range.length, w->left);

	w->left -= end - range.offset;
	for (; range.offset < end; range.offset += range.length) {
		range.length = lt_min(end - range.offset, STRETCH - range.offset % STRETCH);
		if (w->cached_too ||
		    lt_source_residency(range.map->source, range.map->base_offset + range.offset,
					range.length) != LT_CACHED)
			w->ranges[w->count++] = range;
	}
}

/* Prefetching more than the memory holds would evict the first tensors before they are used. */
static int start_prefetch(struct lt_prefetch **out, const struct lt_pipeline *p,
			  const struct candidate *all, size_t count, struct lt_error *err)
{
	struct wanted w = { .cached_too = p->flags & LT_LOAD_PIN, .left = UINT64_MAX };
	struct lt_map_range run = { 0 };
	int ret;

	/* Asking the kernel would take longer than the rest of a small load. */
	if (!w.cached_too && p->progress.bytes_total > STRETCH)
		w.left = lt_memory_available() / 4 * 3;
	/* The gaps within runs add less than a stretch for each item. */
	w.ranges = calloc(3 * count + p->progress.bytes_total / STRETCH, sizeof(*w.ranges));
	if (!w.ranges)
		return lt_fail_nomem(err);
	for (const struct candidate *c = all; c < all + count; c++) {
		struct lt_map_range next;

		if (!c->map)
			continue;
		next = range_of(c);
		if (next.map == run.map && next.offset - (run.offset + run.length) <= LT_COPY_GAP) {
			run.length = next.offset + next.length - run.offset;
		} else {
			want(&w, run);
			run = next;
		}
	}
	want(&w, run);
	ret = lt_prefetch_ranges(out, p->ctx, w.ranges, w.count, err);
	free(w.ranges);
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
