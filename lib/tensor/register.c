// SPDX-License-Identifier: MIT
/* Registers the pages of host tensors with CUDA, and makes pinned views of them. */
#include <lazytensor/share.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/mapping.h"
#include "tensor/tensor.h"

struct entry {
	struct lt_tensor *tensor, **out;
	char *start, *end;
};

/* A page can be registered only once, so tensors that share one share a registration. */
struct registration {
	struct lt_storage storage;
	struct lt_gpu *gpu;
	struct lt_fork_copy fork_copy;
	size_t count;
	struct lt_storage *held[];
};

/*
 * The caller's memory may share its first and last pages with malloc()'s own records, which a child
 * needs before it could be given a copy.
 */
static void keep_from_children(struct registration *r, bool own_pages)
{
	size_t page = lt_page_size(), head = (uintptr_t)r->storage.data % page;
	size_t skip = own_pages ? 0 : lt_round_up(head, page), end = head + r->storage.size;
	char *start = r->storage.data - head + skip;

	end = own_pages ? lt_round_up(end, page) : lt_round_down(end, page);
	if (end <= skip || !(own_pages || lt_pages_are_private(start, end - skip)))
		return;
	lt_fork_copy_add(&r->fork_copy, start, end - skip);
	madvise(start, end - skip, MADV_DONTFORK);
}

static void unregister(void *arg)
{
	struct registration *r = arg;

	if (lt_gpu_is_ours(r->gpu))
		r->gpu->ops->unpin(r->gpu, r->storage.data);
	if (r->fork_copy.start)
		madvise(r->fork_copy.start, r->fork_copy.size, MADV_DOFORK);
	lt_fork_copy_remove(&r->fork_copy);
	while (r->count--)
		lt_storage_unref(r->held[r->count]);
}

static int by_start(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return (x->start > y->start) - (x->start < y->start);
}

static uintptr_t page_of(const char *byte)
{
	return (uintptr_t)byte / lt_page_size();
}

static int make_view(const struct entry *e, struct lt_storage *whole, struct lt_error *err)
{
	const struct lt_storage *from = e->tensor->storage;
	struct lt_layout layout = lt_tensor_layout(e->tensor);
	struct lt_storage *part;
	int ret = lt_tensor_describe(e->out, &layout, lt_tensor_naming(e->tensor), err);

	if (ret)
		return ret;
	part = lt_storage_carve(whole, (uint64_t)(e->start - whole->data), e->tensor->span);
	if (!part)
		return lt_fail_nomem(err);
	/* All borrowed from @from, which the registration holds. */
	part->flags = from->flags;
	part->mapping = from->mapping;
	part->mapping_offset = from->mapping_offset + e->tensor->offset;
	part->checked = from->checked;
	(*e->out)->storage = part;
	return 0;
}

/*
 * Once the last tensor has gone, the caller may free its own memory, and may count on the end of a
 * context that it has made, which a mapping holds.
 */
static bool must_unregister_now(const struct lt_storage *root)
{
	return root->external ||
	       (root->mapping &&
		lt_context_or_default(root->mapping->source->ctx) != lt_context_or_default(NULL));
}

/* Returns 1, with the reason, if the driver refuses. */
static int register_group(const struct entry *group, size_t count, const char *end,
			  struct lt_device device, struct lt_gpu *gpu, struct lt_error *err)
{
	struct lt_storage *whole = lt_storage_new(sizeof(struct registration) - sizeof(*whole) +
						  count * sizeof(struct lt_storage *));
	struct registration *r;
	bool read_only = true, own_pages = true, at_once = false;
	int ret = 0;

	if (!whole)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++) {
		const struct lt_storage *storage = group[i].tensor->storage;

		read_only &= !(storage->flags & LT_TENSOR_WRITABLE);
		own_pages &= lt_storage_has_private_pages(lt_storage_root(storage));
		at_once |= must_unregister_now(lt_storage_root(storage));
	}
	whole->device = device;
	whole->data = group->start;
	whole->size = (uint64_t)(end - group->start);
	if (gpu->ops->pin(gpu, whole->data, whole->size, read_only, err)) {
		lt_storage_unref(whole);
		return 1;
	}
	r = container_of(whole, struct registration, storage);
	r->gpu = gpu;
	keep_from_children(r, own_pages);
	whole->deferred_by = at_once ? NULL : gpu;
	whole->release = unregister;
	whole->release_arg = r;
	for (; r->count < count && !ret; r->count++) {
		r->held[r->count] = lt_storage_ref(group[r->count].tensor->storage);
		ret = make_view(&group[r->count], whole, err);
	}
	lt_storage_unref(whole);
	return ret;
}

static int64_t register_all(struct entry *entries, size_t count, struct lt_device device,
			    struct lt_gpu *gpu, struct lt_error *err)
{
	int64_t refused = 0;

	/* These pages may still be registered for tensors that have been dropped. */
	for (int index = 0; index < LT_GPUS_MAX; index++)
		lt_deferred_flush(index);
	qsort(entries, count, sizeof(*entries), by_start);
	for (struct entry *next, *group = entries; group < entries + count; group = next) {
		const char *end = group->end;
		struct lt_error why;
		int ret;

		for (next = group + 1;
		     next < entries + count && page_of(next->start) <= page_of(end - 1); next++)
			end = next->end > end ? next->end : end;
		ret = register_group(group, (size_t)(next - group), end, device, gpu, &why);
		if (ret < 0 || (ret && !refused))
			lt_error_set(err, why.code, "%s cannot be registered: %s",
				     LT_LABEL(group->tensor), why.message);
		if (ret < 0)
			return ret;
		refused += ret * (next - group);
	}
	return refused;
}

static int64_t list_entries(struct entry *entries, struct lt_tensor **out,
			    struct lt_tensor *const *tensors, size_t count, struct lt_error *err)
{
	int64_t listed = 0;

	for (size_t i = 0; i < count; i++) {
		struct lt_tensor *t = tensors[i];
		void *data;
		int ret = t ? lt_tensor_data(&data, t, err) :
			      lt_fail(err, -EINVAL, "tensor %zu is NULL", i);

		if (ret)
			return ret;
		if (!lt_device_is_host(t->storage->device))
			return lt_fail(err, -EINVAL, "%s is on a GPU", LT_LABEL(t));
		if (t->span && t->storage->device.type == LT_DEVICE_CPU)
			entries[listed++] =
				(struct entry){ t, &out[i], data, (char *)data + t->span };
	}
	return listed;
}

int64_t lt_tensors_register(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count,
			    struct lt_device device, struct lt_error *err)
{
	struct entry *entries = calloc(count + 1, sizeof(*entries));
	struct lt_tensor **made = calloc(count + 1, sizeof(struct lt_tensor *));
	struct lt_device pinned = { LT_DEVICE_PINNED, device.index };
	struct lt_gpu *gpu = NULL;
	int64_t ret = entries && made ? lt_device_gpu(&gpu, device, err) : lt_fail_nomem(err);

	if (!ret && !gpu)
		ret = lt_fail(err, -EINVAL, "tensors are registered with a GPU, not the CPU");
	if (!ret)
		ret = list_entries(entries, made, tensors, count, err);
	if (ret > 0)
		ret = register_all(entries, (size_t)ret, pinned, gpu, err);
	for (size_t i = 0; made && i < count; i++) {
		if (ret < 0)
			lt_tensor_unref(made[i]);
		else
			out[i] = made[i] ? made[i] : lt_tensor_ref(tensors[i]);
	}
	free(entries);
	free(made);
	return ret;
}
