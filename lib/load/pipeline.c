// SPDX-License-Identifier: MIT
/* A pipeline's life, and the bookkeeping of its chunks. */
#include "load/pipeline.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/mapping.h"

/* Each window on a transposed tensor costs up to a pass over it, so they are few and large. */
#define WIDE_WINDOW (32 * MiB)
#define WIDE_DEPTH 3
/* Keeps a scan small whatever the number of cores: its one consumer sets the pace. */
#define SCAN_DEPTH 16

static void granted(struct lt_claim *claim, struct lt_slot *slot)
{
	struct lt_chunk *chunk = container_of(claim, struct lt_chunk, claim);

	chunk->slot = slot;
	lt_pool_post(chunk->pipeline->pool, &chunk->task, lt_chunk_run);
}

static struct lt_chunk *new_chunk(struct lt_pipeline *p)
{
	struct lt_chunk *chunk = malloc(sizeof(*chunk));

	if (!chunk)
		return NULL;
	memset(chunk, 0, offsetof(struct lt_chunk, error));
	chunk->pipeline = p;
	chunk->claim = (struct lt_claim){ .stallable = &p->behind_stream, .granted = granted };
	chunk->own_slot.size = p->window + LT_SLOT_SLACK;
	chunk->sibling = p->chunks;
	p->chunks = chunk;
	p->chunk_count++;
	STAILQ_INSERT_HEAD(&p->idle, chunk, link);
	return chunk;
}

static void launch(struct lt_pipeline *p, struct lt_chunk *chunk)
{
	chunk->error.code = 0;
	chunk->bytes_read = 0;
	chunk->direct = chunk->settled = chunk->lent = false;
	lt_plan_chunk(p, chunk);
	p->in_flight++;
	if (p->ordered)
		STAILQ_INSERT_TAIL(&p->lent, chunk, link);

	if (p->own_slots)
		granted(&chunk->claim, &chunk->own_slot);
	else if (chunk->route == LT_ROUTE_GIVE_UP || chunk->route == LT_ROUTE_GPU_COPY)
		granted(&chunk->claim, NULL);
	else
		lt_staging_claim(p->staging, &chunk->claim);
}

/* Plans all that there is room for. Out of memory, it makes do with the chunks that it has. */
static void pump(struct lt_pipeline *p)
{
	if (p->behind_stream && p->touches_pinned)
		return;
	while (!p->closing && lt_plan_has_work(p)) {
		struct lt_chunk *chunk = STAILQ_FIRST(&p->idle);

		if (!chunk && (p->chunk_count == p->depth || !(chunk = new_chunk(p))))
			return;
		STAILQ_REMOVE_HEAD(&p->idle, link);
		launch(p, chunk);
	}
}

static void finish_item(struct lt_pipeline *p, struct lt_item *item)
{
	struct lt_error why;

	if (item->crc && !item->status && item->crc_sum != item->crc->expected) {
		lt_crc_mismatch(&why);
		lt_item_fail(item, &why);
	}
	if (item->status && !p->first_failed)
		p->first_failed = item;
	if (p->scan) {
		p->progress.tensors_done++;
		return;
	}
	for (struct lt_item *tied = item; tied; tied = tied->twin) {
		if (tied != item) {
			tied->storage = item->storage ? lt_storage_ref(item->storage) : NULL;
			tied->dest = lt_tensor_ref(item->dest);
			tied->status = item->status;
			tied->why = item->why ? strdup(item->why) : NULL;
		}
		STAILQ_INSERT_TAIL(&p->finished, tied, link);
		p->progress.tensors_done++;
	}
	lt_monitor_set_ready(&p->monitor, true);
}

bool lt_pipeline_settle(struct lt_chunk *chunk, const struct lt_piece *piece)
{
	struct lt_pipeline *p = chunk->pipeline;
	struct lt_item *item = piece->item;

	if (chunk->error.code)
		lt_item_fail(item, &chunk->error);
	else if (p->late_error.code)
		lt_item_fail(item, &p->late_error);
	else if (chunk->route != LT_ROUTE_CHECK)
		p->progress.bytes_done += piece->length;
	item->crc_sum ^= piece->crc;
	if (--item->pieces || !item->sealed)
		return false;
	finish_item(p, item);
	return true;
}

static void settle_all(struct lt_chunk *chunk)
{
	struct lt_progress *progress = &chunk->pipeline->progress;

	for (unsigned int i = 0; i < chunk->count; i++)
		lt_pipeline_settle(chunk, &chunk->pieces[i]);
	progress->bytes_read += chunk->bytes_read;
	progress->bytes_direct += chunk->direct ? chunk->bytes_read : 0;
	chunk->settled = true;
}

void lt_pipeline_recycle(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	if (chunk->slot && !p->own_slots)
		lt_staging_put(p->staging, chunk->slot);
	chunk->slot = NULL;
	STAILQ_INSERT_HEAD(&p->idle, chunk, link);
	pump(p);
}

void lt_chunk_decoded(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;
	struct lt_item *item = chunk->pieces->item;

	lt_monitor_lock(&p->monitor);
	/* Now, so that no further chunk is planned on a decoder that has failed. */
	if (chunk->error.code)
		lt_item_fail(item, &chunk->error);
	STAILQ_INSERT_TAIL(&p->resumable, item, link);
	pump(p);
	lt_monitor_unlock(&p->monitor);
}

void lt_chunk_report(struct lt_chunk *chunk)
{
	lt_monitor_lock(&chunk->pipeline->monitor);
	settle_all(chunk);
	lt_monitor_unlock(&chunk->pipeline->monitor);
}

void lt_chunk_retire(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	lt_monitor_lock(&p->monitor);
	if (p->scan) {
		chunk->lent = true;
		if (!p->ordered)
			STAILQ_INSERT_TAIL(&p->lent, chunk, link);
		if (chunk == STAILQ_FIRST(&p->lent))
			lt_monitor_set_ready(&p->monitor, true);
	} else {
		if (!chunk->settled)
			settle_all(chunk);
		else if (chunk->error.code && !p->late_error.code)
			p->late_error = chunk->error;
		lt_pipeline_recycle(chunk);
	}
	if (!--p->in_flight)
		lt_monitor_wake(&p->monitor);
	lt_monitor_unlock(&p->monitor);
}

void lt_pipeline_cancel(struct lt_pipeline *p)
{
	p->cancelled = true;
	for (struct lt_chunk *chunk = p->chunks; chunk; chunk = chunk->sibling)
		if (lt_staging_withdraw(p->staging, &chunk->claim))
			granted(&chunk->claim, NULL);
}

int lt_pipeline_init(struct lt_pipeline *p, size_t count, struct lt_error *err)
{
	uint64_t size;

	if (!lt_mul_fits(&size, count, sizeof(*p->items)) || !(p->items = lt_malloc_huge(size)))
		return lt_fail_nomem(err);
	memset(p->items, 0, size);
	p->count = count;
	p->progress.tensors_total = count;
	pthread_mutex_init(&p->placing, NULL);
	lt_monitor_init(&p->monitor);
	STAILQ_INIT(&p->resumable);
	STAILQ_INIT(&p->idle);
	STAILQ_INIT(&p->lent);
	STAILQ_INIT(&p->finished);
	return 0;
}

static int join_context(struct lt_pipeline *p, struct lt_context *ctx, struct lt_error *err)
{
	int ret;

	for (size_t i = 0; !ctx && i < p->count; i++) {
		const struct lt_storage *storage = p->items[i].source->storage;

		if (storage->source || storage->mapping)
			ctx = storage->source ? storage->source->ctx :
						storage->mapping->disk->source.ctx;
	}
	p->ctx = lt_context_ref(lt_context_or_default(ctx));
	if ((ret = lt_context_pool(&p->pool, p->ctx, err)) ||
	    (ret = lt_context_io_engine(&p->engine, p->ctx, err)))
		return ret;
	return lt_context_staging(&p->staging, p->ctx, err);
}

static int ask_allocator(struct lt_item *item, const struct lt_load_opts *opts,
			 struct lt_error *err)
{
	struct lt_tensor *dest = NULL;
	int ret = opts->alloc(&dest, item->source, opts->alloc_arg);

	if (ret || !dest)
		return lt_fail_sys(err, ret < 0 ? ret : -EINVAL, "the allocator failed");
	item->dest = dest;
	return 0;
}

/* Notes whether the item involves memory that the caller's stream may be using. */
static void note_sharing(struct lt_pipeline *p, const struct lt_item *item,
			 const struct lt_tensor *tensor, struct lt_device *shared)
{
	if (!tensor || tensor->storage->device.type == LT_DEVICE_CPU)
		return;
	*shared = tensor->storage->device;
	p->touches_pinned |= shared->type == LT_DEVICE_PINNED && item->route != LT_ROUTE_GPU_COPY;
}

static int prepare_items(struct lt_pipeline *p, const struct lt_load_opts *opts,
			 struct lt_error *err)
{
	struct lt_device shared = { LT_DEVICE_CPU, 0 };

	for (struct lt_item *item = p->items; item < p->items + p->count; item++) {
		int ret = 0;

		if (item->follows)
			continue;
		if (!item->dest && opts->alloc)
			ret = ask_allocator(item, opts, err);
		if (ret || (ret = lt_item_prepare(item, p, opts->device, err)))
			return lt_fail_in(err, ret, "%s", LT_LABEL(item->source));
		note_sharing(p, item, item->source, &shared);
		note_sharing(p, item, item->dest, &shared);
		p->progress.bytes_total += item->source->nbytes;
	}
	/* Memory that we allocate has no earlier user to wait for. */
	p->behind_stream = shared.type != LT_DEVICE_CPU;
	return p->behind_stream && !p->lane ? lt_pipeline_use_gpu(p, shared, err) : 0;
}

static void stream_reached(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct lt_pipeline *p = container_of(transfer, struct lt_pipeline, stream_reached);

	lt_monitor_lock(&p->monitor);
	if (failure)
		p->late_error = *failure;
	p->behind_stream = false;
	lt_staging_review(p->staging);
	pump(p);
	if (!--p->in_flight)
		lt_monitor_wake(&p->monitor);
	lt_monitor_unlock(&p->monitor);
}

static int follow_stream(struct lt_pipeline *p, void *stream, struct lt_error *err)
{
	int ret = lt_gpu_order(p->lane->gpu, stream, p->lane->stream, err);

	if (ret || (ret = lt_lane_mark(p->lane, &p->stream_reached, err)))
		return lt_fail_in(err, ret, "cannot wait for the caller's stream");
	p->in_flight++;
	p->stream_reached.landed = stream_reached;
	lt_lane_watch(p->lane, &p->stream_reached);
	return 0;
}

static void size_staging(struct lt_pipeline *p)
{
	bool wide = false;

	for (const struct lt_item *item = p->items; item < p->items + p->count; item++)
		wide |= item->tiler && !item->to_host && item->source->nbytes > LT_CHUNK;
	/* Twice the threads, so that none is idle while its last chunk crosses to a GPU. */
	p->depth = lt_max(p->ctx->opts.io_depth, 2 * (uint64_t)p->ctx->opts.threads);
	p->window = LT_CHUNK;
	p->own_slots = p->scan || wide;
	if (!p->own_slots) {
		p->depth = lt_min(p->depth, lt_staging_quota(p->staging));
		return;
	}

	p->depth = wide ? WIDE_DEPTH :
			  lt_min(lt_min(p->depth, SCAN_DEPTH),
				 p->progress.bytes_total / LT_CHUNK + p->count + 1);
	p->reserved = lt_staging_reserve(
		p->staging, p->depth * ((wide ? WIDE_WINDOW : LT_CHUNK) + LT_SLOT_SLACK));
	p->window = lt_max(lt_round_down(p->reserved / p->depth, MiB), LT_CHUNK);
	/* With the budget spent, one slot over it beats waiting on a consumer who may be our
	 * caller. */
	p->depth = lt_max(p->reserved / (p->window + LT_SLOT_SLACK), 1);
}

int lt_pipeline_start(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err)
{
	int ret;

	p->flags = opts->flags;
	for (size_t i = 0; i < p->count; i++)
		if (!p->items[i].source)
			return lt_fail(err, -EINVAL, "item %zu has no source", i);
	if ((ret = lt_device_init(opts->device, err)) ||
	    (ret = join_context(p, opts->context, err)) ||
	    (!p->scan && (ret = lt_place_tie(p, err))) || (ret = prepare_items(p, opts, err)) ||
	    (!p->scan && (ret = lt_place_lay_out(p, opts->device, err))))
		return ret;
	size_staging(p);
	if (!new_chunk(p))
		return lt_fail_nomem(err);

	lt_monitor_lock(&p->monitor);
	lt_monitor_set_ready(&p->monitor, !p->count);
	ret = p->behind_stream ? follow_stream(p, opts->stream, err) : 0;
	if (!ret)
		pump(p);
	lt_monitor_unlock(&p->monitor);
	return ret;
}

bool lt_pipeline_destroy(struct lt_pipeline *p)
{
	if (lt_monitor_enter(&p->monitor, NULL))
		return false;
	p->closing = true;
	lt_pipeline_cancel(p);
	while (p->in_flight)
		lt_monitor_wait(&p->monitor, NULL, NULL);
	lt_monitor_unlock(&p->monitor);

	for (struct lt_chunk *next, *chunk = p->chunks; chunk; chunk = next) {
		next = chunk->sibling;
		lt_transfer_destroy(&chunk->transfer, p->lane);
		lt_slot_release(&chunk->own_slot);
		free(chunk->scratch);
		free(chunk);
	}
	lt_transfer_destroy(&p->stream_reached, p->lane);
	lt_lane_free(p->lane);
	if (p->reserved)
		lt_staging_unreserve(p->staging, p->reserved);
	lt_place_destroy(p);
	for (size_t i = 0; i < p->count; i++)
		lt_item_destroy(&p->items[i]);
	free(p->items);
	lt_monitor_destroy(&p->monitor);
	pthread_mutex_destroy(&p->placing);
	lt_context_unref(p->ctx);
	return true;
}
