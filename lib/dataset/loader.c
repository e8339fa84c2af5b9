// SPDX-License-Identifier: MIT
/* Loaders: their options, their batches, and carrying on after a fork. */
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/text.h"
#include "dataset/buckets.h"
#include "dataset/loader.h"
#include "io/cancel.h"

#define FLAGS                                                                               \
	(LT_LOADER_NO_MAP | LT_LOADER_IMMUTABLE | LT_LOADER_UNGUARDED | LT_LOADER_ENDLESS | \
	 LT_LOADER_HELP)
#define BLOCK_SIZE 1024
#define BLOCKS_MIXED 64
#define AHEAD_BYTES (8 * MiB)
#define REMOTE_AHEAD_BYTES (64 * MiB)
#define AHEAD_MIN 4
#define AHEAD_MAX 32
/* A shuffled batch of many shards has few rows from each, so more batches share their checks. */
#define ROWS_FOR_EACH_SHARD 32
#define SHARDED_AHEAD_BYTES (64 * MiB)
#define SHARDED_AHEAD_MAX 1024
#define DEPTH_MAX 65536
/*
 * How many batches a consumer can let go of at once, with all their memory used again. Freeing a
 * GPU's would wait for it, and accumulating gradients can hold dozens.
 */
#define HELD 4
#define HELD_BY_STREAM 64

static int check_opts(const struct lt_loader_opts *o, struct lt_error *err)
{
	const struct lt_order_ops *order = lt_order_find(o->order);
	int ret;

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
	if (((o->block_size && o->order != LT_ORDER_LENGTHS) || o->blocks_mixed) && !order->blocks)
		return lt_fail(err, -EINVAL, "block_size and blocks_mixed need LT_ORDER_BLOCKS");
	if (o->stream && o->device.type == LT_DEVICE_CPU)
		return lt_fail(err, -EINVAL, "a stream needs a GPU or pinned device");
	if (o->flags & LT_LOADER_NO_MAP && o->flags & LT_LOADER_UNGUARDED)
		return lt_fail(err, -EINVAL,
			       "an unguarded copy needs a mapping, and none is allowed");
	ret = lt_flags_check(o->flags, FLAGS, err);
	return ret ? ret : lt_stream_check(o->stream, err);
}

struct lt_sampler lt_sampler_of(struct lt_dataset *set, const struct lt_loader_opts *o)
{
	enum lt_order order = set->mixture ? LT_ORDER_SEQUENTIAL : o->order;

	return (struct lt_sampler){
		.order = {
			.ops = lt_order_find(order),
			.number = order,
			.seed = o->seed,
			.samples = lt_dataset_samples(set),
			.rank = o->rank,
			.world = o->world,
			.block_size = o->block_size ? o->block_size : BLOCK_SIZE,
			.mixed = o->blocks_mixed ? o->blocks_mixed : BLOCKS_MIXED,
		},
		.tail = o->tail,
		.batch = o->batch_size,
		.subset = set->subset,
		.crops = lt_dataset_whole(set)->crops,
	};
}

static int init_sampler(struct lt_loader *loader, struct lt_dataset *set,
			const struct lt_loader_opts *o, struct lt_error *err)
{
	struct lt_sampler *s = &loader->config.sampler;
	int ret = o->indices ? lt_subset_new(&loader->chosen, set, o->indices, o->stream, err) : 0;

	if (ret)
		return ret;
	if (!o->indices)
		loader->chosen = lt_dataset_ref(set);
	*s = lt_sampler_of(loader->chosen, o);
	if (!lt_sampler_steps_left(s, (struct lt_point){ 0 }))
		return lt_fail(err, -EINVAL,
			       "an epoch would have no batch: there are %" PRIu64
			       " samples, and a step takes %" PRIu64,
			       s->order.samples, s->batch * s->order.world);
	if (!lt_sampler_fills_all(s))
		return lt_fail(
			err, -EINVAL,
			"%" PRIu64 " samples in batches of %" PRIu64
			" would leave some of the %" PRIu64
			" ranks an empty batch; choose the tail \"pad\" (LT_TAIL_PAD) to fill it with a repeat, or \"drop\" (LT_TAIL_DROP) to leave a short step out",
			s->order.samples, s->batch, s->order.world);
	return 0;
}

static int init_field(struct lt_field_config *field, const struct lt_loader_config *config,
		      const struct lt_field_state *f, void *stream, struct lt_error *err)
{
	struct lt_device device = config->device, pinned = { LT_DEVICE_PINNED, device.index };
	bool fenced = device.type != LT_DEVICE_CPU, on_gpu = device.type == LT_DEVICE_CUDA;
	size_t keep = config->depth + (fenced ? HELD_BY_STREAM : HELD);
	struct lt_context *ctx = config->set->ctx;
	int ret;

	field->delivered = lt_buffer_pool_new(ctx, device, keep, fenced ? &stream : NULL);
	field->staged = on_gpu ? lt_buffer_pool_new(ctx, pinned, config->depth, NULL) : NULL;
	if (!field->delivered || (on_gpu && !field->staged))
		return lt_fail_nomem(err);
	ret = lt_widening_init(&field->widening, f, ctx, device, err);
	return ret ? lt_fail_in(err, ret, "field '%s'", LT_SHOW(lt_cstr(f->name))) : 0;
}

static void plan_checks(struct lt_loader_config *config, const struct lt_loader_opts *o)
{
	const struct lt_dataset *set = config->set;
	const struct lt_sampler *s = &config->sampler;
	uint64_t rows = lt_min(ROWS_FOR_EACH_SHARD * (uint64_t)set->shards,
			       SHARDED_AHEAD_BYTES / set->sample_bytes);

	config->shares_checks = set->shards >= LT_MANY_SHARDS && set->on_disk && !set->remote &&
				!(o->flags & (LT_LOADER_IMMUTABLE | LT_LOADER_UNGUARDED));
	if (config->shares_checks && !o->depth && o->order == LT_ORDER_SHUFFLE)
		config->depth =
			lt_max(config->depth,
			       lt_min(lt_min(rows, s->order.samples / s->order.world) / s->batch,
				      SHARDED_AHEAD_MAX));
}

static int init_buckets(void *arg, struct lt_error *err)
{
	struct lt_loader_config *config = arg;

	return lt_buckets_init(&config->sampler, config->set, err);
}

int lt_loader_new(struct lt_loader **out, struct lt_dataset *dataset,
		  const struct lt_loader_opts *user, struct lt_error *err)
{
	struct lt_dataset *set = lt_dataset_whole(dataset);
	struct lt_loader_opts opts;
	struct lt_loader *loader;
	uint64_t ahead;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = check_opts(&opts, err);
	if (!ret && !opts.world)
		ret = lt_launcher_rank(&opts.rank, &opts.world, err);
	if (ret)
		return ret;
	if (opts.flags & LT_LOADER_NO_MAP && set->mapped)
		return lt_fail(err, -EINVAL,
			       "%s is mapped, but LT_LOADER_NO_MAP is set; give the lazy tensor",
			       LT_LABEL(set->mapped));
	loader = calloc(1, sizeof(*loader) + set->count * sizeof(*loader->fields));
	if (!loader)
		return lt_fail_nomem(err);
	ahead = (set->remote ? REMOTE_AHEAD_BYTES : AHEAD_BYTES) / set->sample_bytes /
		opts.batch_size;
	loader->config = (struct lt_loader_config){
		.set = lt_dataset_ref(set),
		.device = opts.device,
		.flags = opts.flags,
		.fields = loader->fields,
		.depth = opts.depth ? opts.depth : lt_min(lt_max(ahead, AHEAD_MIN), AHEAD_MAX),
	};
	ret = init_sampler(loader, dataset, &opts, err);
	if (!ret)
		plan_checks(&loader->config, &opts);
	if (!ret && opts.order == LT_ORDER_LENGTHS)
		ret = lt_cancel_run(init_buckets, &loader->config, opts.progress, opts.progress_arg,
				    err);
	if (!ret && set->mixture)
		ret = lt_loader_init_sources(loader, &opts, err);
	else if (!ret)
		lt_remote_plan(&loader->config.remote, set, &loader->config.sampler, 1);
	for (size_t i = 0; !ret && i < set->count; i++)
		ret = init_field(&loader->fields[i], &loader->config, &set->fields[i], opts.stream,
				 err);
	if (!ret)
		ret = lt_batch_queue_new(&loader->queue, &loader->config, err);
	if (ret) {
		lt_loader_free(loader);
		return ret;
	}
	lt_batch_queue_start(loader->queue, (struct lt_point){ opts.epoch, 0 });
	*out = loader;
	return 0;
}

static bool inherited(const struct lt_batch_queue *queue)
{
	return queue->monitor.generation != lt_generation();
}

void lt_loader_free(struct lt_loader *loader)
{
	if (!loader)
		return;
	if (loader->queue && !inherited(loader->queue))
		lt_batch_queue_free(loader->queue);
	for (size_t i = 0; i < loader->config.set->count; i++) {
		lt_buffer_pool_free(loader->fields[i].delivered);
		lt_buffer_pool_free(loader->fields[i].staged);
		lt_widening_destroy(&loader->fields[i].widening);
	}
	lt_loader_destroy_sources(loader);
	free(loader->config.sampler.order.lengths);
	lt_dataset_unref(loader->chosen);
	lt_dataset_unref(loader->config.set);
	free(loader);
}

/* In a forked child, the parent's queue is frozen in mid-step. Only its cursor can be trusted. */
int lt_loader_renew(struct lt_loader *loader, struct lt_error *err)
{
	const struct lt_batch_queue *old = loader->queue;
	int ret;

	if (!inherited(old))
		return 0;
	ret = lt_batch_queue_new(&loader->queue, &loader->config, err);
	if (ret)
		return ret;
	loader->queue->status = old->status;
	lt_batch_queue_start(loader->queue, old->cursor);
	return 0;
}

int lt_loader_next(struct lt_loader *loader, int timeout_ms, struct lt_batch **batch,
		   struct lt_error *err)
{
	int ret = lt_loader_renew(loader, err);

	*batch = NULL;
	if (ret)
		return ret;
	ret = lt_batch_queue_next(loader->queue, timeout_ms, batch, err);
	if (!ret && loader->config.flags & LT_LOADER_ENDLESS)
		ret = lt_batch_queue_next(loader->queue, timeout_ms, batch, err);
	return ret;
}

int lt_loader_fd(struct lt_loader *loader, struct lt_error *err)
{
	int ret = lt_loader_renew(loader, err);

	return ret ? ret : lt_monitor_fd(&loader->queue->monitor, err);
}

int lt_loader_query(struct lt_loader_status *status, struct lt_loader *loader, struct lt_error *err)
{
	struct lt_loader_status ours;
	int ret = lt_loader_renew(loader, err);

	if (ret)
		return ret;
	ours = lt_batch_queue_status(loader->queue);
	ours.warning = *loader->config.remote.warning ? loader->config.remote.warning : NULL;
	ours.step = lt_sampler_step(&loader->config.sampler, loader->queue->cursor);
	ours.seed = loader->config.mixing ? loader->config.mixing->seed :
					    loader->config.sampler.order.seed;
	ours.taken = lt_loader_taken(loader);
	ours.sources = ours.taken ? loader->config.set->mixture->count : 0;
	return lt_opts_return(status, &ours, sizeof(ours), err);
}
