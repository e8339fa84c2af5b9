// SPDX-License-Identifier: MIT
/* Where the library puts what it loads. */
#include "load/place.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/index.h"
#include "base/pages.h"
#include "load/alignment.h"

/* A tensor this large has a slab to itself, and a shared slab closes on reaching it. */
#define SLAB_SIZE (32 * MiB)
/* As much as a load can have in staging, so that no chunk that has been read has to wait. */
#define AHEAD (128 * MiB)

/* One allocation. GPU and pinned ones are made a little before their first tensors arrive. */
struct lt_slab {
	struct lt_slab *next;
	struct lt_device device;
	uint64_t start, size; /* as if all were laid end to end */
	bool from_malloc;
	pthread_mutex_t lock; /* guards the rest */
	size_t unplaced;
	struct lt_storage *storage;
};

struct tie_key {
	const struct lt_work_item *items, *item;
};

static bool same_tensor(const struct lt_tensor *a, const struct lt_tensor *b)
{
	return a && b ? a->dtype == b->dtype && lt_tensor_same_view(a, b) : a == b;
}

static bool same_copy(const void *opaque, size_t position)
{
	const struct tie_key *key = opaque;
	const struct lt_work_item *a = key->item, *b = &key->items[position];

	return a->dtype == b->dtype && same_tensor(a->source, b->source) &&
	       same_tensor(a->dest, b->dest) &&
	       (a->dest ? lt_tensor_is_writable(a->dest) :
			  lt_device_slot(a->device) == lt_device_slot(b->device));
}

int lt_place_tie(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_index seen;

	if (lt_index_init(&seen, p->count))
		return lt_fail_nomem(err);
	for (struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		const struct lt_tensor *t = item->source;
		uint64_t identity[] = { (uintptr_t)t->storage, t->offset, t->nbytes,
					item->dest ? (uintptr_t)lt_tensor_address(item->dest) : 0 };
		uint32_t hash = lt_hash(identity, sizeof(identity));
		struct lt_bucket *bucket;

		if (!t->nbytes || (!item->dest && p->flags & LT_LOAD_NO_TIES))
			continue;
		bucket = lt_index_find(&seen, hash, same_copy, &(struct tie_key){ p->items, item });
		if (bucket->number) {
			item->tied = true;
			p->items[bucket->number - 1].next_tied = item;
		}
		*bucket = (struct lt_bucket){ hash, (uint32_t)(item - p->items + 1) };
	}
	lt_index_destroy(&seen);
	return 0;
}

static uint64_t next_offset(const struct lt_slab *slab, const struct lt_work_item *item)
{
	const struct lt_work_item *first = item->part_count ? item->parts : item;
	bool as_stored = first->route == LT_ROUTE_EXTENT && !lt_item_casts_on_cpu(first) &&
			 lt_source_stored(first->reader.source);

	return lt_aligned_offset(slab->size, item->to_host, item->nbytes,
				 as_stored ? &first->from : NULL, lt_item_word(item));
}

/* A tail on small pages is slow to fault in, so round up where that wastes little. */
static int allocate(struct lt_pipeline *p, struct lt_slab *slab, struct lt_error *err)
{
	uint64_t size = lt_round_up(slab->size, LT_HUGE_PAGE);

	if (size - slab->size > slab->size / 32)
		size = slab->size;
	if (slab->storage || !slab->unplaced)
		return 0;
	if (slab->from_malloc)
		return lt_storage_malloc(&slab->storage, slab->size, err);
	return lt_storage_alloc(&slab->storage, p->ctx, slab->device, size, err);
}

/*
 * A load that fills no huge page would spend most of its time on page faults, where malloc() reuses
 * earlier results. Its tensors share a slab only if they have no whole page to give back.
 */
static bool uses_malloc(const struct lt_pipeline *p, const struct lt_work_item *item)
{
	return p->progress.bytes_total < LT_HUGE_PAGE && item->device.type == LT_DEVICE_CPU;
}

int lt_place_lay_out(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_slab *open[LT_DEVICE_SLOTS] = { 0 }, **tail = &p->slabs;
	uint64_t start = 0;

	for (struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		bool from_malloc = uses_malloc(p, item);
		bool alone = item->nbytes >= (from_malloc ? lt_page_size() : SLAB_SIZE);
		struct lt_slab **shared, *slab;

		if (item->dest || item->tied || item->mapped)
			continue;
		shared = &open[lt_device_slot(item->device)];
		slab = alone ? NULL : *shared;
		if (!slab || slab->size >= SLAB_SIZE) {
			slab = malloc(sizeof(*slab));
			if (!slab)
				return lt_fail_nomem(err);
			*slab = (struct lt_slab){ .device = item->device,
						  .from_malloc = from_malloc };
			pthread_mutex_init(&slab->lock, NULL);
			*tail = slab;
			tail = &slab->next;
			*shared = alone ? *shared : slab;
		}
		item->slab = slab;
		item->slab_offset = next_offset(slab, item);
		slab->size = item->slab_offset + item->nbytes;
		slab->unplaced++;
		for (size_t i = 0; i < item->part_count; i++) {
			item->parts[i].slab = slab;
			item->parts[i].slab_offset =
				item->slab_offset + item->parts[i].whole_offset;
		}
	}
	/*
	 * Host slabs cost nothing until touched, and mapping one later would wait for, and hold up,
	 * every worker's page faults. One that fails here is tried again, and fails its items.
	 */
	for (struct lt_slab *slab = p->slabs; slab; slab = slab->next) {
		slab->start = start;
		start += slab->size;
		if (slab->device.type == LT_DEVICE_CPU)
			allocate(p, slab, NULL);
	}
	p->unallocated = p->slabs;
	return 0;
}

/* The other workers read meanwhile. A failure is left for the slab's items to meet again. */
void lt_place_ahead(struct lt_pipeline *p, const struct lt_work_item *item)
{
	struct lt_slab *slab;
	uint64_t end;

	if (!item->slab || item->slab->device.type == LT_DEVICE_CPU ||
	    atomic_exchange(&p->allocating, true))
		return;
	end = item->slab->start + item->slab->size + AHEAD;
	for (slab = p->unallocated; slab && slab->start < end && !p->cancelled; slab = slab->next) {
		pthread_mutex_lock(&slab->lock);
		allocate(p, slab, NULL);
		pthread_mutex_unlock(&slab->lock);
	}
	p->unallocated = slab;
	p->allocating = false;
}

static int carve(struct lt_pipeline *p, struct lt_work_item *item, struct lt_error *err)
{
	struct lt_slab *slab = item->slab;
	int ret = allocate(p, slab, err);

	if (ret)
		return ret;
	item->storage = lt_storage_carve(slab->storage, item->slab_offset, item->nbytes);
	if (!item->storage)
		return lt_fail_nomem(err);
	item->to = item->storage->data;
	for (size_t i = 0; i < item->part_count; i++)
		item->parts[i].to = item->to + item->parts[i].whole_offset;
	/* From here on, the slab lives only as long as its tensors. */
	if (!--slab->unplaced) {
		lt_storage_unref(slab->storage);
		slab->storage = NULL;
	}
	return 0;
}

int lt_place_item(struct lt_pipeline *p, struct lt_work_item *item, struct lt_error *err)
{
	int ret;

	if (!item->slab || item->to)
		return 0;
	pthread_mutex_lock(&item->slab->lock);
	ret = item->to ? 0 : carve(p, item->whole ? item->whole : item, err);
	pthread_mutex_unlock(&item->slab->lock);
	return ret;
}

void lt_place_destroy(struct lt_pipeline *p)
{
	for (struct lt_slab *next, *slab = p->slabs; slab; slab = next) {
		next = slab->next;
		lt_storage_unref(slab->storage);
		pthread_mutex_destroy(&slab->lock);
		free(slab);
	}
}
