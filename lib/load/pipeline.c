// SPDX-License-Identifier: MIT
/* A pipeline's life, and the bookkeeping of its chunks. */
#include "load/pipeline.h"

#include <fenv.h>
#include <stdlib.h>

#include "base/error.h"
#include "load/gpu-binding.h"
#include "load/member-crc.h"
#include "load/parts.h"
#include "load/place.h"
#include "load/plan.h"
#include "load/small.h"

/* A small load that this thread is starting, and the chunks of it that this thread is to run. */
static _Thread_local struct own_work {
	const struct lt_pipeline *pipeline;
	struct lt_task_queue tasks;
} * own_work;

static void granted(struct lt_claim *claim, struct lt_slot *slot)
{
	struct lt_chunk *chunk = container_of(claim, struct lt_chunk, claim);

	chunk->slot = slot;
	if (own_work && own_work->pipeline == chunk->pipeline)
		STAILQ_INSERT_TAIL(&own_work->tasks, &chunk->task, link);
	else
		lt_pool_post(chunk->pipeline->pool, &chunk->task, lt_chunk_run);
}

static struct lt_chunk *new_chunk(struct lt_pipeline *p)
{
	struct lt_chunk *chunk = malloc(sizeof(*chunk));

	if (!chunk)
		return NULL;
	memset(chunk, 0, offsetof(struct lt_chunk, error));
	chunk->pipeline = p;
	chunk->fetch = (struct lt_fetch){ .ctx = p->ctx,
					  .done = lt_chunk_fetch_done,
					  .stop = &p->token.code,
					  .limit = &p->reading };
	chunk->claim = (struct lt_claim){ .stallable = &p->behind_stream, .granted = granted };
	lt_slot_group_init(&chunk->own_group, p->window + LT_SLOT_SLACK);
	chunk->own_slot.group = &chunk->own_group;
	chunk->next = p->chunks;
	p->chunks = chunk;
	p->chunk_count++;
	STAILQ_INSERT_HEAD(&p->idle, chunk, link);
	return chunk;
}

static void launch(struct lt_pipeline *p, struct lt_chunk *chunk)
{
	chunk->error.code = 0;
	chunk->bytes_read = 0;
	chunk->direct = chunk->advised = chunk->accounted = chunk->retired = chunk->left_gpu =
		false;
	lt_plan_chunk(p, chunk);
	p->in_flight++;
	if (p->ordered)
		STAILQ_INSERT_TAIL(&p->output, chunk, link);

	if (p->own_slots)
		granted(&chunk->claim, &chunk->own_slot);
	else if (!lt_chunk_needs_slot(chunk))
		granted(&chunk->claim, NULL);
	else
		lt_staging_claim(p->staging, &chunk->claim);
}

/* Out of memory, it makes do with the chunks that it has. */
void lt_pipeline_plan(struct lt_pipeline *p)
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

static void finish_item(struct lt_pipeline *p, struct lt_work_item *item)
{
	for (struct lt_work_item *done = lt_member_finish(p, item); done;
	     done = done->next_checked) {
		item = done->whole ? lt_part_finish(done) : done;
		if (!item)
			continue;
		if (item->status && !p->first_failed)
			p->first_failed = item;
		for (const struct lt_work_item *tied = item; tied; tied = tied->next_tied)
			p->progress.tensors_done++;
		if (p->consumer->item_done)
			p->consumer->item_done(p, item);
	}
}

static void release_waiters(struct lt_pipeline *p, const struct lt_work_item *last)
{
	for (struct lt_work_item *item = last->waiters; item; item = item->next_waiter) {
		if (last->status)
			lt_item_fail_with(item, last);
		if (!--item->pieces && item->fully_planned)
			finish_item(p, item);
	}
}

/* Each tensor would otherwise wait out the same retries in its turn. */
static void share_outage(struct lt_pipeline *p, struct lt_chunk *chunk)
{
	if (chunk->error.code == -ECANCELED && p->outage.code) {
		chunk->error = p->outage;
	} else if (chunk->error.code == -EIO && !p->outage.code && lt_chunk_is_remote(chunk)) {
		lt_error_set(&p->outage, -EIO, "not read, after a failure of %s: %s",
			     chunk->pieces->item->reader.source->name, chunk->error.message);
		p->token.code = -ECANCELED;
	}
}

bool lt_pipeline_account(struct lt_chunk *chunk, const struct lt_piece *piece)
{
	struct lt_pipeline *p = chunk->pipeline;
	struct lt_work_item *item = piece->item;

	share_outage(p, chunk);
	if (chunk->error.code)
		lt_item_fail(item, &chunk->error);
	else if (p->late_error.code)
		lt_item_fail(item, &p->late_error);
	else if (!item->status)
		p->progress.bytes_done +=
			chunk->route == LT_ROUTE_VIEW ? item->nbytes : piece->out_length;
	item->crc_sum ^= piece->crc;
	if (--item->pieces || !item->fully_planned)
		return false;
	if (item->waiters)
		release_waiters(p, item);
	finish_item(p, item);
	return !item->whole || !item->whole->parts_left;
}

void lt_pipeline_account_all(struct lt_chunk *chunk)
{
	struct lt_progress *progress = &chunk->pipeline->progress;

	for (unsigned int i = 0; i < chunk->count; i++)
		lt_pipeline_account(chunk, &chunk->pieces[i]);
	progress->bytes_read += chunk->bytes_read;
	progress->bytes_direct += chunk->direct ? chunk->bytes_read : 0;
	chunk->accounted = true;
}

void lt_pipeline_recycle(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	if (chunk->slot && !p->own_slots)
		lt_staging_put(p->staging, chunk->slot);
	chunk->slot = NULL;
	STAILQ_INSERT_HEAD(&p->idle, chunk, link);
	lt_pipeline_plan(p);
}

void lt_chunk_decoded(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;
	struct lt_work_item *item = chunk->pieces->item;

	lt_monitor_lock(&p->monitor);
	share_outage(p, chunk);
	/* Now, so that no further chunk is planned on a decoder that has failed. */
	if (chunk->error.code)
		lt_item_fail(item, &chunk->error);
	if (!chunk->pieces->last)
		STAILQ_INSERT_TAIL(&p->resumable, item, link);
	else if (p->serial == item)
		p->serial = NULL;
	lt_pipeline_plan(p);
	lt_monitor_unlock(&p->monitor);
}

void lt_pipeline_fail_item(struct lt_pipeline *p, struct lt_work_item *item,
			   const struct lt_error *why)
{
	lt_monitor_lock(&p->monitor);
	lt_item_fail(item, why);
	lt_monitor_unlock(&p->monitor);
}

void lt_chunk_report(struct lt_chunk *chunk)
{
	lt_monitor_lock(&chunk->pipeline->monitor);
	lt_pipeline_account_all(chunk);
	lt_monitor_unlock(&chunk->pipeline->monitor);
}

void lt_chunk_retire(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	lt_monitor_lock(&p->monitor);
	chunk->retired = true;
	p->consumer->retire(chunk);
	if (!--p->in_flight)
		lt_monitor_wake(&p->monitor);
	lt_monitor_unlock(&p->monitor);
}

void lt_pipeline_cancel(struct lt_pipeline *p)
{
	p->cancelled = true;
	p->token.code = -ECANCELED;
	for (struct lt_chunk *chunk = p->chunks; chunk; chunk = chunk->next)
		if (lt_staging_withdraw(p->staging, &chunk->claim))
			granted(&chunk->claim, NULL);
}

/* It ends when the caller's streams have done the work that they had when items were released. */
struct stream_mark {
	struct lt_transfer transfer;
	struct lt_pipeline *pipeline;
};

static void free_mark(struct stream_mark *mark)
{
	lt_transfer_destroy(&mark->transfer, mark->pipeline->bindings->copy_queue);
	free(mark);
}

static void stream_reached(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct stream_mark *mark = container_of(transfer, struct stream_mark, transfer);
	struct lt_pipeline *p = mark->pipeline;

	free_mark(mark);
	lt_monitor_lock(&p->monitor);
	if (failure)
		p->late_error = *failure;
	p->behind_stream = --p->stream_marks;
	lt_staging_regrant(p->staging);
	lt_pipeline_plan(p);
	if (!--p->in_flight)
		lt_monitor_wake(&p->monitor);
	lt_monitor_unlock(&p->monitor);
}

/* The copy queues' waits keep the order. A mark is only for a host that must know their end. */
static int follow_streams(struct stream_mark **out, struct lt_pipeline *p, bool touches_pinned,
			  struct lt_error *err)
{
	bool marked = touches_pinned || !lt_caller_streams_idle(p);
	struct stream_mark *mark;
	int ret = lt_copies_wait_for_caller(p, err);

	if (ret || !marked)
		return ret;
	mark = malloc(sizeof(*mark));
	if (!mark)
		return lt_fail_nomem(err);
	*mark = (struct stream_mark){ .transfer.done = stream_reached, .pipeline = p };
	ret = lt_copy_queue_mark(p->bindings->copy_queue, &mark->transfer, err);
	if (ret)
		free_mark(mark);
	else
		*out = mark;
	return ret;
}

/* A chunk that turns out to be cold starts its fetch here, and goes on with the workers. */
static void run_own_work(void)
{
	struct lt_task *task;
	femode_t mode;

	fegetmode(&mode);
	fesetmode(FE_DFL_MODE);
	while ((task = STAILQ_FIRST(&own_work->tasks))) {
		STAILQ_REMOVE_HEAD(&own_work->tasks, link);
		lt_chunk_run(task);
	}
	fesetmode(&mode);
	own_work = NULL;
}

int lt_pipeline_release(struct lt_pipeline *p, size_t end, struct lt_sharing sharing,
			struct lt_error *err)
{
	struct own_work work = { p, STAILQ_HEAD_INITIALIZER(work.tasks) };
	bool small = !p->released && end == p->count && lt_pipeline_is_small(p);
	struct stream_mark *mark = NULL;
	int ret;

	if (!p->released)
		lt_fetch_limit_init(&p->reading, p->depth - p->depth / 4);
	if (!p->released && !new_chunk(p))
		return lt_fail_nomem(err);
	if (sharing.any && (ret = follow_streams(&mark, p, sharing.touches_pinned, err)))
		return lt_fail_in(err, ret, "cannot wait for the caller's stream");

	lt_monitor_lock(&p->monitor);
	if (!p->count)
		lt_monitor_set_ready(&p->monitor, true);
	if (mark) {
		p->stream_marks++;
		p->in_flight++;
		p->behind_stream = true;
		lt_copy_queue_watch(p->bindings->copy_queue, &mark->transfer);
	}
	p->touches_pinned |= sharing.touches_pinned;
	p->released = end;
	if (small)
		own_work = &work;
	lt_pipeline_plan(p);
	lt_monitor_unlock(&p->monitor);
	if (small)
		run_own_work();
	return 0;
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
		next = chunk->next;
		lt_chunk_leave_copy_queue(chunk);
		lt_slot_group_destroy(&chunk->own_group);
		free(chunk->scratch);
		free(chunk->runs);
		free(chunk->results);
		free(chunk);
	}
	while (p->binding_count)
		lt_copy_queue_put(p->bindings[--p->binding_count].copy_queue);
	if (p->reserved)
		lt_staging_unreserve(p->staging, p->reserved);
	free(p->shared_checks);
	lt_place_destroy(p);
	for (size_t i = 0; i < p->count; i++)
		lt_item_destroy(&p->items[i]);
	free(p->start_order);
	free(p->items);
	lt_monitor_destroy(&p->monitor);
	lt_context_unref(p->ctx);
	return true;
}
