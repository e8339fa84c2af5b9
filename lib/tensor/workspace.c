// SPDX-License-Identifier: MIT
/* Tensors in the order of a stream, singly or as a stack of temporaries. */
#include <lazytensor/allocator.h>
#include <stdlib.h>

#include "base/context.h"
#include "base/error.h"
#include "base/opts.h"
#include "tensor/tensor.h"

struct lt_workspace {
	struct lt_place_opts opts;
	size_t top, count;
	/* Memory stays at its depth, so a loop allocates only in its first iteration. */
	struct level {
		struct lt_tensor *tensor;
		struct lt_storage *storage;
	} * levels;
};

int lt_place_opts_copy(struct lt_place_opts *opts, const struct lt_place_opts *user,
		       struct lt_error *err)
{
	int ret = lt_opts_copy(opts, sizeof(*opts), user, err);

	return ret ? ret : lt_stream_check(opts->stream, err);
}

int lt_tensor_alloc(struct lt_tensor **out, const struct lt_layout *layout,
		    const struct lt_place_opts *user, struct lt_error *err)
{
	struct lt_place_opts opts;
	struct lt_tensor *t;
	int ret = lt_place_opts_copy(&opts, user, err);

	if (ret || (ret = lt_tensor_describe_user(&t, layout, err)))
		return ret;
	return lt_tensor_return(out, t, lt_storage_alloc_for(&t->storage, &opts, t->span, err));
}

int lt_workspace_new(struct lt_workspace **out, const struct lt_place_opts *user,
		     struct lt_error *err)
{
	struct lt_place_opts opts;
	struct lt_workspace *w;
	int ret = lt_place_opts_copy(&opts, user, err);

	if (ret || (ret = lt_device_init(opts.device, err)))
		return ret;
	w = calloc(1, sizeof(*w));
	if (!w)
		return lt_fail_nomem(err);
	w->opts = opts;
	lt_context_ref(opts.context);
	*out = w;
	return 0;
}

void lt_workspace_free(struct lt_workspace *w)
{
	if (!w)
		return;
	lt_workspace_unwind(w, 0);
	for (size_t i = 0; i < w->count; i++)
		lt_storage_unref(w->levels[i].storage);
	lt_context_unref(w->opts.context);
	free(w->levels);
	free(w);
}

static int provide_storage(struct lt_workspace *w, struct level *level, uint64_t size,
			   struct lt_error *err)
{
	struct lt_storage *old = level->storage;
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, w->opts.device, err);

	if (ret)
		return ret;
	/* The host would write to pinned memory before the stream had done with it. */
	if (old && old->refs == 1 && old->size >= size && old->device.type != LT_DEVICE_PINNED &&
	    !(old->allocation && old->allocation->exported))
		return lt_storage_await(old, gpu, w->opts.stream, err);
	lt_storage_unref(old);
	level->storage = NULL;
	return lt_storage_alloc_for(&level->storage, &w->opts, size, err);
}

int lt_workspace_tensor(struct lt_tensor **out, struct lt_workspace *w,
			const struct lt_layout *layout, struct lt_error *err)
{
	struct lt_tensor *t;
	int ret;

	if (w->top == w->count) {
		struct level *levels = lt_grow(w->levels, w->count, sizeof(*levels));

		if (!levels)
			return lt_fail_nomem(err);
		w->levels = levels;
		levels[w->count++] = (struct level){ 0 };
	}
	ret = lt_tensor_describe_user(&t, layout, err);
	if (ret)
		return ret;
	ret = provide_storage(w, &w->levels[w->top], t->span, err);
	if (!ret) {
		t->storage = lt_storage_ref(w->levels[w->top].storage);
		w->levels[w->top++].tensor = t;
	}
	return lt_tensor_return(out, t, ret);
}

size_t lt_workspace_mark(const struct lt_workspace *w)
{
	return w->top;
}

void lt_workspace_unwind(struct lt_workspace *w, size_t mark)
{
	while (w->top > mark)
		lt_tensor_unref(w->levels[--w->top].tensor);
}
