// SPDX-License-Identifier: MIT
/* Finds the lazy tensor behind a mapped view, by its storage or by its address. */
#include "tensor/origin.h"

#include <search.h>

#include "base/error.h"
#include "base/fork.h"
#include "io/mapping.h"

/* A tree of the copy-on-write views, no two of which share an address, and its lock. */
static void *views;
static pthread_mutex_t views_lock = PTHREAD_MUTEX_INITIALIZER;

/* Ranges that overlap are equal. */
static int by_address(const void *left, const void *right)
{
	const struct lt_storage *a = left, *b = right;
	uintptr_t x = (uintptr_t)a->data, y = (uintptr_t)b->data;

	return (x >= y + b->size) - (y >= x + a->size);
}

static bool is_listed(const struct lt_storage *view)
{
	return view->size && view->mapping && view->mapping->mode == LT_MAP_COPY_ON_WRITE;
}

int lt_origin_set(struct lt_storage *view, const struct lt_tensor *lazy, struct lt_error *err)
{
	bool added = true;

	view->origin = lt_storage_ref(lazy->storage);
	view->origin_offset = lazy->offset;
	if (is_listed(view)) {
		lt_lock(&views_lock);
		added = tsearch(view, &views, by_address);
		lt_unlock(&views_lock);
	}
	return added ? 0 : lt_fail_nomem_in(err, lazy->storage->source->name);
}

void lt_origin_clear(struct lt_storage *view)
{
	if (view->origin && is_listed(view)) {
		lt_lock(&views_lock);
		tdelete(view, &views, by_address);
		lt_unlock(&views_lock);
	}
	lt_storage_unref(view->origin);
}

static struct lt_storage *find_by_address(const struct lt_tensor *t, uint64_t *offset)
{
	struct lt_storage key = { .data = lt_tensor_address(t), .size = 1 }, *origin = NULL;
	const struct lt_storage *const *node;

	lt_lock(&views_lock);
	node = tfind(&key, &views, by_address);
	if (node && lt_within((uint64_t)(key.data - (*node)->data), t->span, (*node)->size)) {
		origin = lt_storage_ref((*node)->origin);
		*offset = (*node)->origin_offset + (uint64_t)(key.data - (*node)->data);
	}
	lt_unlock(&views_lock);
	return origin;
}

struct lt_storage *lt_origin_find(const struct lt_tensor *t, uint64_t *offset)
{
	struct lt_storage *storage = t->storage;

	*offset = storage->origin_offset + t->offset;
	if (storage->source)
		return lt_storage_ref(storage);
	if (storage->origin)
		return lt_storage_ref(storage->origin);
	return lt_device_is_host(storage->device) ? find_by_address(t, offset) : NULL;
}
