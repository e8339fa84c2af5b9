// SPDX-License-Identifier: MIT
/* Loads: the pipeline, delivering whole tensors. */
#include "load/load.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "io/cancel.h"
#include "load/gpu-binding.h"
#include "load/small.h"

struct lt_load {
	struct lt_pipeline pipeline;
	bool reported_late_error; /* by lt_load_next() */
};

/* An error that comes after the chunk's items were reported has no item left to fail. */
static void retire(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	if (!chunk->accounted)
		lt_pipeline_account_all(chunk);
	else if (chunk->error.code && !p->late_error.code)
		p->late_error = chunk->error;
	lt_pipeline_recycle(chunk);
}

/* Queues the item for lt_load_next(), and after it those that are tied to it. */
static void item_done(struct lt_pipeline *p, struct lt_work_item *item)
{
	STAILQ_INSERT_TAIL(&p->finished, item, link);
	p->pending += item->nbytes;
	for (struct lt_work_item *tied = item->next_tied; tied; tied = tied->next_tied) {
		tied->storage = item->storage ? lt_storage_ref(item->storage) : NULL;
		tied->dest = tied->dest ? tied->dest : lt_tensor_ref(item->dest);
		tied->from_queue = item->from_queue;
		tied->to_queue = item->to_queue;
		tied->status = item->status;
		tied->why = item->why ? strdup(item->why) : NULL;
		STAILQ_INSERT_TAIL(&p->finished, tied, link);
	}
	lt_monitor_set_ready(&p->monitor, true);
}

static const struct lt_consumer consumer = { .retire = retire, .item_done = item_done };

int lt_pipeline_init_load(struct lt_pipeline *p, struct lt_load_opts *opts,
			  const struct lt_load_item *items, size_t count,
			  const struct lt_load_opts *user, struct lt_error *err)
{
	int ret = lt_opts_copy(opts, sizeof(*opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts->flags,
				     LT_LOAD_KEEP_CACHED | LT_LOAD_NO_VERIFY |
					     LT_LOAD_STREAM_ORDERED | LT_LOAD_OVERLAP_ALLOC |
					     LT_LOAD_SATURATE | LT_LOAD_MAP | LT_LOAD_PIN |
					     LT_LOAD_NO_TIES,
				     err);
	if (!ret && opts->flags & LT_LOAD_PIN && !(opts->flags & LT_LOAD_MAP))
		ret = lt_fail(err, -EINVAL, "LT_LOAD_PIN needs LT_LOAD_MAP");
	for (size_t i = 0; i < count; i++)
		opts->reserved |= items[i].reserved;
	if (ret || opts->reserved)
		return ret ? ret : lt_fail_reserved(err);
	ret = lt_pipeline_init(p, &consumer, count, err);
	for (size_t i = 0; !ret && i < count; i++) {
		p->items[i].source = lt_tensor_ref(items[i].source);
		p->items[i].dest = lt_tensor_ref(items[i].dest);
		p->items[i].device = items[i].device;
		p->items[i].dtype = items[i].dtype;
	}
	return ret;
}

int lt_load_start(struct lt_load **out, const struct lt_load_item *items, size_t count,
		  const struct lt_load_opts *user, struct lt_error *err)
{
	struct lt_load *load = calloc(1, sizeof(*load));
	struct lt_load_opts opts;
	int ret;

	if (!load)
		return lt_fail_nomem(err);
	ret = lt_pipeline_init_load(&load->pipeline, &opts, items, count, user, err);
	if (ret) {
		free(load);
		return ret;
	}
	ret = lt_pipeline_start(&load->pipeline, &opts, err);
	if (ret)
		lt_load_free(load);
	else
		*out = load;
	return ret;
}

/* The item has left the queue, so it is this thread's alone. */
static int hand_over(struct lt_load *load, struct lt_work_item *item, struct lt_tensor **tensor,
		     struct lt_error *err)
{
	struct lt_copy_queue *copy_queue = lt_item_copy_queue(item);
	struct lt_storage *storage = item->dest ? item->dest->storage : item->storage;
	bool copying = copy_queue && load->pipeline.flags & LT_LOAD_STREAM_ORDERED;
	/* Even an item that failed can have copies into the caller's memory still queued. */
	int ret = copying ? lt_caller_waits_for_copies(&load->pipeline, item, err) : 0;

	if (item->status)
		ret = lt_item_error(item, err);
	else if (ret || (tensor && (ret = lt_item_result(tensor, item, err))))
		ret = lt_fail_in(err, ret, "%s", LT_LABEL(item->source));

	/* Drop our references, so that the caller's is the last; but not while a GPU writes. */
	if (!copying || !storage || lt_device_is_host(storage->device) ||
	    !lt_storage_fence(storage, copy_queue->stream, NULL)) {
		lt_storage_unref(item->storage);
		lt_tensor_unref(item->dest);
		item->storage = NULL;
		item->dest = NULL;
	}
	return ret ? ret : 1;
}

int lt_load_next(struct lt_load *load, int timeout_ms, size_t *index, struct lt_tensor **tensor,
		 struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	struct lt_pipeline *p = &load->pipeline;
	struct lt_work_item *item;
	int ret;

	if (index)
		*index = SIZE_MAX;
	if (tensor)
		*tensor = NULL;
	ret = lt_monitor_enter(&p->monitor, err);
	if (ret)
		return ret;
	while (!p->monitor.ready && !ret)
		ret = lt_monitor_wait(&p->monitor, &deadline, err);
	item = ret ? NULL : STAILQ_FIRST(&p->finished);
	if (item) {
		STAILQ_REMOVE_HEAD(&p->finished, link);
		p->pending -= item->tied ? 0 : item->nbytes;
		if (p->max_pending)
			lt_pipeline_plan(p);
		lt_monitor_set_ready(&p->monitor, !STAILQ_EMPTY(&p->finished) ||
							  p->progress.tensors_done == p->count);
	} else if (!ret && p->late_error.code && !load->reported_late_error) {
		load->reported_late_error = true;
		ret = lt_fail(err, p->late_error.code, "%s", p->late_error.message);
	}
	lt_monitor_unlock(&p->monitor);

	if (!item)
		return ret;
	if (index)
		*index = (size_t)(item - p->items);
	return hand_over(load, item, tensor, err);
}

int lt_load_wait(struct lt_load *load, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	struct lt_pipeline *p = &load->pipeline;
	int ret = p->max_pending ?
			  lt_fail(err, -EINVAL,
				  "a load with a max_pending ends only if its results are taken") :
			  lt_monitor_enter(&p->monitor, err);

	if (ret)
		return ret;
	/* A load that has work left always has a chunk in flight. */
	while (p->in_flight && !ret)
		ret = lt_monitor_wait(&p->monitor, &deadline, err);
	if (!ret && p->first_failed)
		ret = lt_item_error(p->first_failed, err);
	else if (!ret && p->late_error.code)
		ret = lt_fail(err, p->late_error.code, "%s", p->late_error.message);
	lt_monitor_unlock(&p->monitor);
	return ret;
}

int lt_load_fd(struct lt_load *load, struct lt_error *err)
{
	return lt_monitor_fd(&load->pipeline.monitor, err);
}

int lt_load_progress(struct lt_progress *progress, struct lt_load *load, struct lt_error *err)
{
	struct lt_pipeline *p = &load->pipeline;
	struct lt_progress now;
	int ret = lt_monitor_enter(&p->monitor, err);

	if (ret)
		return ret;
	now = p->progress;
	lt_monitor_unlock(&p->monitor);
	return lt_opts_return(progress, &now, sizeof(now), err);
}

void lt_load_cancel(struct lt_load *load)
{
	if (lt_monitor_enter(&load->pipeline.monitor, NULL))
		return;
	lt_pipeline_cancel(&load->pipeline);
	lt_monitor_unlock(&load->pipeline.monitor);
}

void lt_load_free(struct lt_load *load)
{
	if (load && lt_pipeline_destroy(&load->pipeline))
		free(load);
}

/* It can also be a step of a call that its caller may stop. */
static int wait_until_stopped(struct lt_load *load, const struct lt_load_opts *opts,
			      struct lt_error *err)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	int ret = 0;

	while (!ret && lt_load_wait(load, LT_CANCEL_POLL_MS, NULL) == -EAGAIN) {
		ret = lt_cancel_check(err);
		if (!ret && opts->progress && !(ret = lt_load_progress(&progress, load, err)) &&
		    opts->progress(&progress, opts->progress_arg))
			ret = lt_fail(err, -ECANCELED, "stopped by the caller");
	}
	return ret ? ret : lt_load_wait(load, LT_FOREVER, err);
}

int lt_tensor_load(struct lt_tensor **out, struct lt_tensor *source,
		   const struct lt_load_opts *user, struct lt_error *err)
{
	struct lt_load_opts opts;
	struct lt_load *load;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	opts.size = sizeof(opts);
	opts.max_pending = 0;
	if (!ret && lt_load_is_small(source, &opts))
		return lt_load_small(out, source, &opts, err);
	if (!ret)
		ret = lt_load_start(&load,
				    &(struct lt_load_item){ .source = source, .dtype = opts.dtype },
				    1, &opts, err);
	if (ret)
		return ret;
	ret = wait_until_stopped(load, &opts, err);
	if (!ret)
		ret = lt_load_next(load, LT_FOREVER, NULL, out, err);
	lt_load_free(load);
	return ret < 0 ? ret : 0;
}
