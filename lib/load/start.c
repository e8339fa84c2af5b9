// SPDX-License-Identifier: MIT
/* Getting a pipeline ready: its context, its items and its share of staging. */
#include "base/error.h"
#include "base/pages.h"
#include "compute/joined/joined.h"
#include "load/gpu-binding.h"
#include "load/map.h"
#include "load/member-crc.h"
#include "load/parts.h"
#include "load/place.h"
#include "load/plan.h"

/* Each window on a transposed tensor costs up to a pass over it, so they are few and large. */
#define WINDOW_BYTES (32 * MiB)
#define WINDOW_DEPTH 3
/* Keeps a scan small whatever the number of cores: its one consumer sets the pace. */
#define SCAN_DEPTH 16
/* With LT_LOAD_OVERLAP_ALLOC, items start in batches that double up to this many chunks. */
#define BATCH_CHUNKS 16

int lt_pipeline_init(struct lt_pipeline *p, const struct lt_consumer *consumer, size_t count,
		     struct lt_error *err)
{
	uint64_t size;

	if (!lt_mul_fits(&size, count, sizeof(*p->items)) || !(p->items = lt_malloc_huge(size)))
		return lt_fail_nomem(err);
	memset(p->items, 0, size);
	p->consumer = consumer;
	p->count = count;
	p->progress.tensors_total = count;
	lt_monitor_init(&p->monitor);
	STAILQ_INIT(&p->resumable);
	STAILQ_INIT(&p->idle);
	STAILQ_INIT(&p->output);
	STAILQ_INIT(&p->finished);
	return 0;
}

static int join_context(struct lt_pipeline *p, struct lt_context *ctx, struct lt_error *err)
{
	int ret;

	for (size_t i = 0; !ctx && i < p->count; i++)
		ctx = lt_tensor_context(p->items[i].source);
	p->ctx = lt_context_ref(lt_context_or_default(ctx));
	p->chunk_bytes = p->consumer->reads_slots ? LT_CHUNK : p->ctx->opts.chunk_bytes;
	p->kernels = lt_kernels_of(p->ctx);
	ret = lt_context_pool(&p->pool, p->ctx, err);
	if (!ret)
		ret = lt_context_engine(p->ctx, NULL, err);
	if (ret < 0)
		return ret;
	return lt_context_staging(&p->staging, p->ctx, err);
}

static int type_items(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err)
{
	enum lt_dtype floats = opts->dtype;

	if (floats && !lt_dtype_name(floats))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", floats);
	for (struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		int ret;

		if (!item->source)
			return lt_fail(err, -EINVAL, "item %td has no source", item - p->items);
		if (item->device.type == LT_DEVICE_CPU && !item->device.index)
			item->device = opts->device;
		else if ((ret = lt_device_init(item->device, err)))
			return lt_fail_in(err, ret, "%s", LT_LABEL(item->source));
		ret = lt_item_type(item, floats, err);
		if (ret)
			return lt_fail_in(err, ret, "%s", LT_LABEL(item->source));
	}
	return 0;
}

static int ask_allocator(struct lt_work_item *item, size_t index, const struct lt_load_opts *opts,
			 struct lt_error *err)
{
	struct lt_tensor *dest = NULL;
	int ret = opts->alloc(&dest, index, item->source, item->dtype, opts->alloc_arg);

	if (ret || !dest)
		return lt_fail_sys(err, ret < 0 ? ret : -EINVAL, "the allocator failed");
	item->dest = dest;
	return 0;
}

/* Notes whether the item involves memory that the caller's streams may be using. */
static void note_sharing(struct lt_sharing *sharing, const struct lt_work_item *item,
			 const struct lt_tensor *tensor, struct lt_device *pinned)
{
	if (!tensor || tensor->storage->device.type == LT_DEVICE_CPU)
		return;
	sharing->any = true;
	if (tensor->storage->device.type != LT_DEVICE_PINNED)
		return;
	*pinned = tensor->storage->device;
	sharing->touches_pinned |= item->route != LT_ROUTE_GPU_COPY;
}

/* Those from p->released up to @end. */
static int prepare_items(struct lt_pipeline *p, size_t end, struct lt_sharing *sharing,
			 const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_device pinned = { LT_DEVICE_CPU, 0 };
	struct lt_copy_queue *copy_queue;
	int ret = 0;

	*sharing = (struct lt_sharing){ 0 };
	for (struct lt_work_item *item = p->items + p->released; item < p->items + end; item++) {
		if (item->tied)
			continue;
		if (!item->dest && opts->alloc)
			ret = ask_allocator(item, (size_t)(item - p->items), opts, err);
		if (ret || (ret = lt_item_prepare(item, p, err)))
			return lt_fail_in(err, ret, "%s", LT_LABEL(item->source));
		/* Memory that we allocate has no earlier user to wait for. */
		note_sharing(sharing, item, item->source, &pinned);
		note_sharing(sharing, item, item->dest, &pinned);
	}
	if (sharing->any && !p->binding_count)
		ret = lt_bind_gpu(&copy_queue, p, pinned, err);
	return ret ? ret : lt_bind_streams(p, opts, err);
}

/* A transposed item that is prepared later makes do with windows of a chunk. */
static void size_staging(struct lt_pipeline *p)
{
	uint64_t wanted = p->chunk_bytes;
	unsigned int depth = lt_chunks_wanted(&p->ctx->opts);
	bool windowed = false;
	size_t planned = 0;

	for (const struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		windowed |= item->windowed && item->nbytes > p->chunk_bytes;
		planned += lt_max(item->part_count, 1);
		if (item->reader.source)
			depth = lt_max(depth, lt_source_costs(item->reader.source)->depth);
	}
	p->depth = lt_staging_quota(p->staging, depth);
	p->window = p->chunk_bytes;
	p->own_slots = p->consumer->reads_slots || windowed;
	if (!p->own_slots)
		return;

	p->depth = windowed ? WINDOW_DEPTH :
			      lt_min(lt_min(depth, p->transposes ? SCAN_DEPTH / 2 : SCAN_DEPTH),
				     p->progress.bytes_total / p->chunk_bytes + planned + 1);
	wanted = windowed ? lt_max(wanted, WINDOW_BYTES) : wanted;
	p->reserved = lt_staging_reserve(p->staging, p->depth * (wanted + LT_SLOT_SLACK));
	p->window = lt_max(lt_round_down(p->reserved / p->depth, MiB), p->chunk_bytes);
	/* With the budget spent, take one slot more: the scan to wait for may be our caller's. */
	p->depth = lt_max(p->reserved / (p->window + LT_SLOT_SLACK), 1);
}

static int check_streams(const struct lt_load_opts *opts, struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && opts->streams && i < opts->stream_count; i++)
		ret = lt_stream_check(opts->streams[i], err);
	return ret ? ret : lt_stream_check(opts->stream, err);
}

/* The part of preparing that needs no destination. */
static int describe_items(struct lt_pipeline *p, const struct lt_load_opts *opts,
			  struct lt_error *err)
{
	int ret = check_streams(opts, err);

	p->flags = opts->flags;
	p->max_pending = opts->max_pending;
	if (!ret)
		ret = type_items(p, opts, err);
	if (!ret)
		ret = lt_device_init(opts->device, err);
	if (!ret)
		ret = join_context(p, opts->context, err);
	if (!ret && !p->consumer->reads_slots)
		ret = lt_place_tie(p, err);
	for (const struct lt_work_item *item = p->items; !ret && item < p->items + p->count; item++)
		p->progress.bytes_total += item->tied ? 0 : item->nbytes;
	return ret;
}

/* A pipeline that is only prepared reads nothing, and so does not open parts to @split items. */
static int prepare_all(struct lt_pipeline *p, struct lt_sharing *sharing, bool split,
		       const struct lt_load_opts *opts, struct lt_error *err)
{
	int ret = prepare_items(p, p->count, sharing, opts, err);

	if (!ret && split)
		ret = lt_parts_split(p, err);
	if (!ret)
		ret = lt_members_share_checks(p, err);
	if (!ret)
		ret = lt_plan_order(p, err);
	if (ret || p->consumer->reads_slots)
		return ret;
	ret = lt_check_conflicts(p, err);
	if (!ret && p->flags & LT_LOAD_MAP)
		ret = lt_map_items(p, err);
	return ret ? ret : lt_place_lay_out(p, err);
}

int lt_pipeline_prepare(struct lt_pipeline *p, struct lt_sharing *sharing,
			const struct lt_load_opts *opts, struct lt_error *err)
{
	int ret = describe_items(p, opts, err);

	return ret ? ret : prepare_all(p, sharing, false, opts, err);
}

/* Tensors that share a serial source or a CRC, as parts may, are planned together. */
static bool overlaps_allocation(const struct lt_pipeline *p, const struct lt_load_opts *opts)
{
	if (!opts->alloc || !(opts->flags & LT_LOAD_OVERLAP_ALLOC) || p->count < 2)
		return false;
	for (const struct lt_work_item *item = p->items; item < p->items + p->count; item++)
		if ((item->source->storage->source && item->source->storage->source->serial) ||
		    lt_member_is_shared(p, item) || lt_source_joined(item->source->storage->source))
			return false;
	return true;
}

static size_t end_of_batch(const struct lt_pipeline *p, uint64_t chunks)
{
	size_t end = p->released, most = lt_min(p->count, end + chunks * LT_PIECES_MAX);

	for (uint64_t bytes = 0; end < most && bytes < chunks * p->chunk_bytes; end++)
		bytes += p->items[end].source->nbytes;
	return end;
}

/*
 * The caller's streams are followed anew for each batch, since an allocator such as PyTorch's gives
 * out memory that is free only after the work now on them.
 */
static int start_in_batches(struct lt_pipeline *p, const struct lt_load_opts *opts,
			    struct lt_error *err)
{
	int ret = lt_check_conflicts(p, err); /* among the tensors that exist already */

	for (uint64_t chunks = 1; !ret && p->released < p->count;
	     chunks = lt_min(2 * chunks, BATCH_CHUNKS)) {
		size_t end = end_of_batch(p, chunks);
		struct lt_sharing sharing;

		ret = prepare_items(p, end, &sharing, opts, err);
		if (ret)
			return ret;
		if (!p->released)
			size_staging(p);
		ret = lt_pipeline_release(p, end, sharing, err);
	}
	return ret ? ret : lt_check_conflicts(p, err);
}

int lt_pipeline_start(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_sharing sharing;
	int ret = describe_items(p, opts, err);

	if (!ret && overlaps_allocation(p, opts))
		return start_in_batches(p, opts, err);
	if (ret || (ret = prepare_all(p, &sharing, true, opts, err)))
		return ret;
	size_staging(p);
	return lt_pipeline_release(p, p->count, sharing, err);
}
