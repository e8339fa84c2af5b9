// SPDX-License-Identifier: MIT
/* Loaders: their options, their cursor, and carrying on after a fork. */
#include <lazytensor/load.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/text.h"
#include "dataset/batch-queue.h"
#include "dataset/state.h"

#define BLOCK_SIZE 1024
#define BLOCKS_MIXED 64
#define AHEAD_BYTES (8 * MiB)
#define AHEAD_MIN 4
#define AHEAD_MAX 32
#define DEPTH_MAX 65536
/*
 * How many batches a consumer can let go of at once, with all their memory used again. Freeing a
 * GPU's would wait for it, and accumulating gradients can hold dozens.
 */
#define HELD 4
#define HELD_BY_STREAM 64

struct lt_loader {
	struct lt_recipe recipe;
	struct lt_tensor *indices;
	struct lt_feed *feed;
};

static int check_opts(const struct lt_loader_opts *o, struct lt_error *err)
{
	const struct lt_order_ops *order = lt_order_find(o->order);

	if (!o->batch_size || o->batch_size > INT32_MAX)
		return lt_fail(err, -EINVAL, "batch_size must be from 1 to 2^31 - 1");
	if (!order)
		return lt_fail(err, -EINVAL, "there is no order number %u", o->order);
	if (o->tail > LT_TAIL_PAD)
		return lt_fail(err, -EINVAL, "there is no tail number %u", o->tail);
	if (o->rank >= lt_max(o->world, 1))
		return lt_fail(err, -EINVAL, "there is no rank %" PRIu32 " in a world of %" PRIu64,
			       o->rank, lt_max(o->world, 1));
	if (o->depth > DEPTH_MAX)
		return lt_fail(err, -EINVAL, "depth can be at most %d", DEPTH_MAX);
	if ((o->block_size || o->blocks_mixed) && !order->blocks)
		return lt_fail(err, -EINVAL, "block_size and blocks_mixed need LT_ORDER_BLOCKS");
	if (o->stream && o->device.type == LT_DEVICE_CPU)
		return lt_fail(err, -EINVAL, "a stream needs a GPU or pinned device");
	if (o->flags & LT_LOADER_NO_MAP && o->flags & LT_LOADER_UNGUARDED)
		return lt_fail(err, -EINVAL,
			       "an unguarded copy needs a mapping, and none is allowed");
	return lt_flags_check(o->flags,
			      LT_LOADER_NO_MAP | LT_LOADER_IMMUTABLE | LT_LOADER_UNGUARDED, err);
}

/* Replaces a mask with the numbers of the samples that it picks. */
static int expand_mask(struct lt_tensor **indices, struct lt_error *err)
{
	struct lt_tensor *mask = *indices;
	const char *picked = lt_tensor_address(mask);
	int64_t count = 0, *to;
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &count
	};
	int ret;

	for (uint64_t i = 0; i < mask->numel; i++)
		count += !!picked[i];
	ret = lt_tensor_new(indices, &layout, (struct lt_device){ 0 }, err);
	if (ret)
		return ret;
	to = (int64_t *)lt_tensor_address(*indices);
	for (uint64_t i = 0; i < mask->numel; i++)
		if (picked[i])
			*to++ = (int64_t)i;
	lt_tensor_unref(mask);
	return 0;
}

static int copy_indices(struct lt_loader *loader, const struct lt_loader_opts *o,
			struct lt_error *err)
{
	struct lt_sampler *s = &loader->recipe.sampler;
	bool is_mask = o->indices->dtype == LT_BOOL;
	struct lt_load_opts load = { .size = sizeof(load),
				     .context = loader->recipe.set->ctx,
				     .stream = o->stream,
				     .dtype = is_mask ? LT_BOOL : LT_I64 };
	enum lt_dtype_kind kind = lt_dtype_kind(o->indices->dtype);
	int ret;

	if (o->indices->rank != 1 ||
	    (!is_mask && kind != LT_KIND_SIGNED && kind != LT_KIND_UNSIGNED))
		return lt_fail(err, -EINVAL,
			       "%s is %s, but indices are a vector of integers, or a mask",
			       LT_LABEL(o->indices), LT_TYPE(o->indices));
	if (is_mask && o->indices->numel != s->order.samples)
		return lt_fail(err, -EINVAL,
			       "%s is %s, but a mask has an element for each of the %" PRIu64
			       " samples",
			       LT_LABEL(o->indices), LT_TYPE(o->indices), s->order.samples);
	if ((ret = lt_tensor_load(&loader->indices, o->indices, &load, err)) ||
	    (is_mask && (ret = expand_mask(&loader->indices, err))))
		return ret;
	s->indices = (const int64_t *)lt_tensor_address(loader->indices);
	for (uint64_t i = 0; i < loader->indices->numel; i++)
		if ((uint64_t)s->indices[i] >= s->order.samples)
			return lt_fail(err, -ERANGE,
				       "%s: index %" PRId64 ", at %" PRIu64
				       ", is not among the %" PRIu64 " samples",
				       LT_LABEL(o->indices), s->indices[i], i, s->order.samples);
	s->order.samples = loader->indices->numel;
	s->indices_crc = s->order.samples ? lt_crc32(0, s->indices, loader->indices->nbytes) : 0;
	return 0;
}

static int init_sampler(struct lt_loader *loader, const struct lt_loader_opts *o,
			struct lt_error *err)
{
	struct lt_sampler *s = &loader->recipe.sampler;
	int ret;

	*s = (struct lt_sampler){
		.order = {
			.ops = lt_order_find(o->order),
			.number = o->order,
			.seed = o->seed,
			.samples = lt_dataset_samples(loader->recipe.set),
			.rank = o->rank,
			.world = o->world,
			.block_size = o->block_size ? o->block_size : BLOCK_SIZE,
			.mixed = o->blocks_mixed ? o->blocks_mixed : BLOCKS_MIXED,
		},
		.tail = o->tail,
		.batch = o->batch_size,
	};
	ret = o->indices ? copy_indices(loader, o, err) : 0;
	if (!ret && !lt_sampler_steps_left(s, (struct lt_point){ 0 }))
		return lt_fail(err, -EINVAL,
			       "an epoch would have no batch: there are %" PRIu64
			       " samples, and a step takes %" PRIu64,
			       s->order.samples, s->batch * s->order.world);
	if (!ret && !lt_sampler_fills_all(s))
		return lt_fail(
			err, -EINVAL,
			"%" PRIu64 " samples in batches of %" PRIu64
			" would leave some of the %" PRIu64
			" ranks an empty batch; choose the tail \"pad\" (LT_TAIL_PAD) to fill it with a repeat, or \"drop\" (LT_TAIL_DROP) to leave a short step out",
			s->order.samples, s->batch, s->order.world);
	return ret;
}

static int init_shelves(struct lt_recipe *r, void *stream, struct lt_error *err)
{
	struct lt_device pinned = { LT_DEVICE_PINNED, r->device.index };
	bool on_gpu = r->device.type == LT_DEVICE_CUDA;

	r->shelves = calloc(r->set->count, sizeof(*r->shelves));
	if (!r->shelves)
		return lt_fail_nomem(err);
	for (struct lt_field_shelves *s = r->shelves; s < r->shelves + r->set->count; s++) {
		s->delivered = r->device.type == LT_DEVICE_CPU ?
				       lt_shelf_new(r->set->ctx, r->device, r->depth + HELD, NULL) :
				       lt_shelf_new(r->set->ctx, r->device,
						    r->depth + HELD_BY_STREAM, &stream);
		s->staged = on_gpu ? lt_shelf_new(r->set->ctx, pinned, r->depth, NULL) : NULL;
		if (!s->delivered || (on_gpu && !s->staged))
			return lt_fail_nomem(err);
	}
	return 0;
}

static int init_widenings(struct lt_recipe *r, struct lt_error *err)
{
	r->widenings = calloc(r->set->count, sizeof(*r->widenings));
	if (!r->widenings)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < r->set->count; i++) {
		const struct lt_feature *f = &r->set->features[i];
		int ret = lt_widening_init(&r->widenings[i], f, r->set->ctx, r->device, err);

		if (ret)
			return lt_fail_in(err, ret, "field '%s'", LT_SHOW(lt_cstr(f->name)));
	}
	return 0;
}

int lt_loader_new(struct lt_loader **out, struct lt_dataset *set, const struct lt_loader_opts *user,
		  struct lt_error *err)
{
	struct lt_loader_opts opts;
	struct lt_loader *loader;
	uint64_t ahead;
	int ret;

	if ((ret = lt_opts_copy(&opts, sizeof(opts), user, err)) ||
	    (ret = check_opts(&opts, err)) || (ret = lt_stream_check(opts.stream, err)))
		return ret;
	if (!opts.world && (ret = lt_launcher_rank(&opts.rank, &opts.world, err)))
		return ret;
	if (opts.flags & LT_LOADER_NO_MAP && set->mapped)
		return lt_fail(err, -EINVAL,
			       "%s is mapped, but LT_LOADER_NO_MAP is set; give the lazy tensor",
			       LT_LABEL(set->mapped));
	loader = calloc(1, sizeof(*loader));
	if (!loader)
		return lt_fail_nomem(err);
	ahead = AHEAD_BYTES / set->sample_bytes / opts.batch_size;
	loader->recipe = (struct lt_recipe){
		.set = lt_dataset_ref(set),
		.device = opts.device,
		.flags = opts.flags,
		.depth = opts.depth ? opts.depth : lt_min(lt_max(ahead, AHEAD_MIN), AHEAD_MAX),
	};
	if ((ret = init_sampler(loader, &opts, err)) ||
	    (ret = init_shelves(&loader->recipe, opts.stream, err)) ||
	    (ret = init_widenings(&loader->recipe, err)) ||
	    (ret = lt_feed_new(&loader->feed, &loader->recipe, err))) {
		lt_loader_free(loader);
		return ret;
	}
	lt_feed_start(loader->feed, (struct lt_point){ 0 });
	*out = loader;
	return 0;
}

static bool inherited(const struct lt_feed *feed)
{
	return feed->monitor.generation != lt_generation();
}

void lt_loader_free(struct lt_loader *loader)
{
	if (!loader)
		return;
	if (loader->feed && !inherited(loader->feed))
		lt_feed_free(loader->feed);
	for (size_t i = 0; loader->recipe.shelves && i < loader->recipe.set->count; i++) {
		lt_shelf_free(loader->recipe.shelves[i].delivered);
		lt_shelf_free(loader->recipe.shelves[i].staged);
	}
	for (size_t i = 0; loader->recipe.widenings && i < loader->recipe.set->count; i++)
		lt_widening_destroy(&loader->recipe.widenings[i]);
	free(loader->recipe.widenings);
	free(loader->recipe.shelves);
	lt_tensor_unref(loader->indices);
	lt_dataset_unref(loader->recipe.set);
	free(loader);
}

/* In a forked child, the parent's feed is frozen in mid-step. Only its cursor can be trusted. */
static int own_feed(struct lt_loader *loader, struct lt_error *err)
{
	const struct lt_feed *old = loader->feed;
	int ret;

	if (!inherited(old))
		return 0;
	ret = lt_feed_new(&loader->feed, &loader->recipe, err);
	if (ret)
		return ret;
	loader->feed->status = old->status;
	lt_feed_start(loader->feed, old->cursor);
	return 0;
}

int lt_loader_next(struct lt_loader *loader, int timeout_ms, struct lt_batch **batch,
		   struct lt_error *err)
{
	int ret = own_feed(loader, err);

	*batch = NULL;
	return ret ? ret : lt_feed_next(loader->feed, timeout_ms, batch, err);
}

int lt_loader_fd(struct lt_loader *loader, struct lt_error *err)
{
	int ret = own_feed(loader, err);

	return ret ? ret : lt_monitor_fd(&loader->feed->monitor, err);
}

int lt_loader_query(struct lt_loader_status *status, struct lt_loader *loader, struct lt_error *err)
{
	struct lt_loader_status ours;
	int ret = own_feed(loader, err);

	if (ret)
		return ret;
	ours = lt_feed_status(loader->feed);
	return lt_opts_return(status, &ours, sizeof(ours), err);
}

static int move(struct lt_loader *loader, struct lt_point to, uint64_t seed, struct lt_error *err)
{
	struct lt_sampler *s = &loader->recipe.sampler;
	struct lt_point at = loader->feed->cursor;
	struct lt_batch *none;
	int ret = own_feed(loader, err);

	if (ret || (seed == s->order.seed && to.epoch == at.epoch && to.position == at.position))
		return ret;
	/* From one epoch's end to the next one's start, what has been prepared still holds. */
	if (seed == s->order.seed && to.epoch == at.epoch + 1 && !to.position &&
	    !lt_sampler_steps_left(s, at))
		return lt_feed_next(loader->feed, 0, &none, err);
	lt_feed_stop(loader->feed);
	s->order.seed = seed;
	lt_feed_start(loader->feed, to);
	return 0;
}

int lt_loader_seek(struct lt_loader *loader, uint64_t epoch, uint64_t position,
		   struct lt_error *err)
{
	const struct lt_sampler *s = &loader->recipe.sampler;

	if (position > s->order.samples)
		return lt_fail(err, -ERANGE,
			       "position %" PRIu64 " is past the epoch's %" PRIu64 " samples",
			       position, s->order.samples);
	return move(loader, (struct lt_point){ epoch, position }, s->order.seed, err);
}

size_t lt_loader_save(const struct lt_loader *loader, uint8_t state[LT_LOADER_STATE_MAX])
{
	return lt_state_write(state, &loader->recipe.sampler, loader->feed->cursor);
}

int lt_loader_restore(struct lt_loader *loader, const void *state, size_t nbytes,
		      struct lt_error *err)
{
	struct lt_point at;
	uint64_t seed;
	int ret = lt_state_read(&at, &seed, &loader->recipe.sampler, state, nbytes, err);

	return ret ? ret : move(loader, at, seed, err);
}
