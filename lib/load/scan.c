// SPDX-License-Identifier: MIT
/* Scans: the pipeline, lending its slots to a consumer. */
#include "load/scan.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "load/pipeline.h"

struct lt_scan {
	struct lt_pipeline pipeline;
	struct lt_chunk *held; /* the chunk that the consumer is working through */
	unsigned int taken; /* how many of its pieces */
};

static int start(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		 const struct lt_scan_opts *opts, bool summarise, bool histogram,
		 struct lt_error *err)
{
	struct lt_load_opts as_load = {
		.context = opts->context,
		.stream = opts->stream,
		.flags = (opts->flags & LT_SCAN_KEEP_CACHED ? LT_LOAD_KEEP_CACHED : 0) |
			 (opts->flags & LT_SCAN_NO_VERIFY ? LT_LOAD_NO_VERIFY : 0) |
			 (opts->flags & LT_SCAN_SATURATE ? LT_LOAD_SATURATE : 0),
	};
	struct lt_scan *scan = calloc(1, sizeof(*scan));
	int ret;

	if (!scan || lt_pipeline_init(&scan->pipeline, count, err)) {
		free(scan);
		return lt_fail_nomem(err);
	}
	scan->pipeline.scan = true;
	scan->pipeline.ordered = opts->flags & LT_SCAN_ORDERED;
	scan->pipeline.summarise = summarise;
	scan->pipeline.histogram = histogram;
	for (size_t i = 0; i < count; i++) {
		scan->pipeline.items[i].source = lt_tensor_ref(tensors[i]);
		scan->pipeline.items[i].dtype = opts->dtypes ? opts->dtypes[i] : LT_DTYPE_NONE;
	}

	ret = lt_pipeline_start(&scan->pipeline, &as_load, err);
	if (ret)
		lt_scan_free(scan);
	else
		*out = scan;
	return ret;
}

int lt_scan_start(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		  const struct lt_scan_opts *user, struct lt_error *err)
{
	struct lt_scan_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags,
				     LT_SCAN_KEEP_CACHED | LT_SCAN_NO_VERIFY | LT_SCAN_ORDERED |
					     LT_SCAN_SATURATE,
				     err);
	return ret ? ret : start(out, tensors, count, &opts, false, false, err);
}

int lt_scan_summaries(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_scan_opts *opts, bool histogram, struct lt_error *err)
{
	return start(out, tensors, count, opts, true, histogram, err);
}

const struct lt_summary *lt_scan_summary(const struct lt_scan *scan)
{
	return &scan->held->summaries[scan->taken - 1];
}

/* Returns 1 with a chunk held that has pieces left, 0 at the end, or -EAGAIN. */
static int hold_chunk(struct lt_scan *scan, const struct lt_deadline *deadline,
		      struct lt_error *err)
{
	struct lt_pipeline *p = &scan->pipeline;
	struct lt_chunk *chunk = scan->held;

	if (chunk && scan->taken < chunk->count)
		return 1;
	if (chunk)
		lt_pipeline_recycle(chunk);
	scan->held = NULL;
	if (p->progress.tensors_done == p->count)
		return 0;

	while (!(chunk = STAILQ_FIRST(&p->lent)) || !chunk->lent) {
		int ret;

		lt_monitor_set_ready(&p->monitor, false);
		ret = lt_monitor_wait(&p->monitor, deadline, err);
		if (ret)
			return ret;
	}
	STAILQ_REMOVE_HEAD(&p->lent, link);
	scan->held = chunk;
	scan->taken = 0;
	return 1;
}

/* Returns 1 with a span, an item's error, or 0 if the piece has nothing to show. */
static int take_piece(struct lt_scan *scan, struct lt_span *span, struct lt_error *err)
{
	struct lt_chunk *chunk = scan->held;
	const struct lt_piece *piece = &chunk->pieces[scan->taken++];
	const struct lt_item *item = piece->item;
	bool last = lt_pipeline_settle(chunk, piece);
	bool empty = item->status || chunk->route == LT_ROUTE_CHECK;

	if (empty && !last)
		return 0;
	*span = (struct lt_span){ .index = (size_t)(item - scan->pipeline.items), .last = last };
	if (item->status)
		return lt_item_error(item, err);
	span->offset = piece->out_position;
	span->data = lt_piece_staged(chunk, piece);
	span->nbytes = piece->out_length;
	return 1;
}

int lt_scan_next(struct lt_scan *scan, int timeout_ms, struct lt_span *span, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	int ret = lt_monitor_enter(&scan->pipeline.monitor, err);

	*span = (struct lt_span){ .index = SIZE_MAX };
	if (ret)
		return ret;
	while ((ret = hold_chunk(scan, &deadline, err)) > 0 && !(ret = take_piece(scan, span, err)))
		;
	lt_monitor_unlock(&scan->pipeline.monitor);
	return ret;
}

int lt_scan_fd(struct lt_scan *scan, struct lt_error *err)
{
	return lt_monitor_fd(&scan->pipeline.monitor, err);
}

void lt_scan_free(struct lt_scan *scan)
{
	if (scan && lt_pipeline_destroy(&scan->pipeline))
		free(scan);
}
