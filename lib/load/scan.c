// SPDX-License-Identifier: MIT
/* Scans: the pipeline, lending its slots to a consumer. */
#include "load/scan.h"

#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "load/pipeline.h"
#include "load/transposer.h"

#define NS_PER_MS 1000000ULL

struct lt_scan {
	struct lt_pipeline pipeline;
	struct lt_chunk *held; /* the chunk that the consumer is working through */
	unsigned int taken; /* how many of its pieces */
	bool histogram; /* its summaries have one */

	/* Some tensors are read as they are stored, and come to the caller from a transposer. */
	struct lt_transposer *transposer;
	struct lt_tensor **transposed; /* for each item, its tensor if that is so */
	size_t in_transposer; /* the last item to go there, or SIZE_MAX */
	bool draining; /* all of it has, and some has yet to come out */
	struct lt_error failure; /* of the transposer, to be reported when its tensor ends */
};

/* The chunk waits for the caller. In an ordered scan, it took its place as it was planned. */
static void retire(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	if (!p->ordered)
		STAILQ_INSERT_TAIL(&p->output, chunk, link);
	if (chunk == STAILQ_FIRST(&p->output))
		lt_monitor_set_ready(&p->monitor, true);
}

/* Here on the worker, where the piece is still in the core's cache, and not by the one caller. */
static void summarise_step(struct lt_chunk *chunk, const struct lt_piece *piece, const char *data,
			   uint64_t done, uint64_t length)
{
	const struct lt_scan *scan = container_of(chunk->pipeline, struct lt_scan, pipeline);
	enum lt_dtype dtype = piece->item->dtype;
	struct lt_summary *summary;
	struct lt_iter it;

	if (!chunk->results && !(chunk->results = malloc(LT_PIECES_MAX * sizeof(*summary)))) {
		lt_fail_nomem(&chunk->error);
		return;
	}
	summary = (struct lt_summary *)chunk->results + (piece - chunk->pieces);
	if (!done)
		memset(summary, 0, sizeof(*summary));
	lt_iter_flat(&it, NULL, LT_DTYPE_NONE, data, dtype, lt_dtype_count(dtype, length));
	lt_summary_add(summary, chunk->pipeline->kernels, &it, scan->histogram);
}

static void summarise(struct lt_chunk *chunk)
{
	for_each_piece(chunk)
		if (!piece->processed && piece->out_length)
			summarise_step(chunk, piece, lt_piece_staged(chunk, piece), 0,
				       piece->out_length);
}

static const struct lt_consumer spans = { .reads_slots = true, .retire = retire };
static const struct lt_consumer spans_and_summaries = {
	.reads_slots = true, .process = summarise, .process_step = summarise_step, .retire = retire
};

static uint64_t transposed_bytes(const struct lt_work_item *item)
{
	if (!item->source || (item->dtype && !lt_dtype_name(item->dtype)))
		return 0;
	return lt_transposer_bytes(item->source, item->dtype ? item->dtype : item->source->dtype);
}

/* With no room for a scratch file, such tensors go in windows, which takes longer. */
static int choose_transposed(struct lt_scan *scan, const char *beside, struct lt_error *err)
{
	struct lt_pipeline *p = &scan->pipeline;
	uint64_t most = 0;

	for (size_t i = 0; i < p->count; i++)
		most = lt_max(most, transposed_bytes(&p->items[i]));
	if (!most || !(scan->transposer = lt_transposer_new(most, beside)))
		return 0;
	scan->transposed = calloc(p->count, sizeof(struct lt_tensor *));
	if (!scan->transposed)
		return lt_fail_nomem(err);
	p->ordered = p->transposes = true;
	for (size_t i = 0; i < p->count; i++) {
		struct lt_tensor *view;
		int ret;

		if (!transposed_bytes(&p->items[i]))
			continue;
		ret = lt_tensor_as_stored(&view, p->items[i].source, err);
		if (ret)
			return ret;
		scan->transposed[i] = p->items[i].source;
		p->items[i].source = view;
	}
	return 0;
}

static int start(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		 const struct lt_scan_opts *opts, const struct lt_consumer *consumer,
		 bool histogram, const char *beside, struct lt_error *err)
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

	if (!scan || lt_pipeline_init(&scan->pipeline, consumer, count, err)) {
		free(scan);
		return lt_fail_nomem(err);
	}
	scan->histogram = histogram;
	scan->in_transposer = SIZE_MAX;
	scan->pipeline.ordered = opts->flags & LT_SCAN_ORDERED;
	for (size_t i = 0; i < count; i++) {
		scan->pipeline.items[i].source = lt_tensor_ref(tensors[i]);
		scan->pipeline.items[i].dtype = opts->dtypes ? opts->dtypes[i] : LT_DTYPE_NONE;
	}

	ret = choose_transposed(scan, beside, err);
	if (!ret)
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
	return ret ? ret : lt_scan_start_beside(out, tensors, count, &opts, NULL, err);
}

int lt_scan_start_beside(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
			 const struct lt_scan_opts *opts, const char *beside, struct lt_error *err)
{
	return start(out, tensors, count, opts, &spans, false, beside, err);
}

int lt_scan_summaries(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_scan_opts *opts, bool histogram, struct lt_error *err)
{
	return start(out, tensors, count, opts, &spans_and_summaries, histogram, NULL, err);
}

const struct lt_summary *lt_scan_summary(const struct lt_scan *scan)
{
	return (const struct lt_summary *)scan->held->results + scan->taken - 1;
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

	while (!(chunk = STAILQ_FIRST(&p->output)) || !chunk->retired) {
		int ret;

		lt_monitor_set_ready(&p->monitor, false);
		ret = lt_monitor_wait(&p->monitor, deadline, err);
		if (ret)
			return ret;
	}
	STAILQ_REMOVE_HEAD(&p->output, link);
	scan->held = chunk;
	scan->taken = 0;
	return 1;
}

/* Returns 1 with a span, an item's error, or 0 if the piece has nothing to show. */
static int next_span(struct lt_scan *scan, struct lt_span *span, struct lt_error *err)
{
	struct lt_chunk *chunk = scan->held;
	const struct lt_piece *piece = &chunk->pieces[scan->taken++];
	const struct lt_work_item *item = piece->item->whole ? piece->item->whole : piece->item;
	bool last = lt_pipeline_account(chunk, piece);
	bool empty = item->status || piece->item->status || chunk->route == LT_ROUTE_CHECK;

	if (empty && !last)
		return 0;
	*span = (struct lt_span){ .index = (size_t)(item - scan->pipeline.items), .last = last };
	if (item->status)
		return lt_item_error(item, err);
	span->offset = piece->item->whole_offset + piece->out_position;
	span->data = lt_piece_staged(chunk, piece);
	span->nbytes = piece->out_length;
	return 1;
}

/* As lt_scan_next(), of the tensors that the pipeline has. Returns 0 while one is draining. */
static int next_as_read(struct lt_scan *scan, int timeout_ms, struct lt_span *span,
			struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	int ret = lt_monitor_enter(&scan->pipeline.monitor, err);

	*span = (struct lt_span){ .index = SIZE_MAX };
	if (ret)
		return ret;
	while (!scan->draining && (ret = hold_chunk(scan, &deadline, err)) > 0) {
		ret = next_span(scan, span, err);
		if (ret)
			break;
	}
	lt_monitor_unlock(&scan->pipeline.monitor);
	return ret;
}

static void fill_transposer(struct lt_scan *scan, const struct lt_span *span)
{
	struct lt_pipeline *p = &scan->pipeline;

	if (scan->in_transposer != span->index) {
		scan->in_transposer = span->index;
		scan->failure.code = 0;
		lt_transposer_begin(scan->transposer, scan->transposed[span->index],
				    p->items[span->index].dtype, p->ctx);
	}
	if (!scan->failure.code)
		lt_transposer_put(scan->transposer, span->data, span->nbytes, &scan->failure);
	scan->draining = span->last;
}

static int drain_transposer(struct lt_scan *scan, struct lt_span *span, struct lt_error *err)
{
	*span = (struct lt_span){ .index = scan->in_transposer, .last = true };
	if (!scan->failure.code)
		lt_transposer_get(span, scan->transposer, &scan->failure);
	scan->draining = !span->last;
	if (!scan->failure.code)
		return 1;
	return lt_fail(err, scan->failure.code, "%s: %s", LT_LABEL(scan->transposed[span->index]),
		       scan->failure.message);
}

int lt_scan_next(struct lt_scan *scan, int timeout_ms, struct lt_span *span, struct lt_error *err)
{
	uint64_t end = scan->transposer && timeout_ms > 0 ? lt_now() + timeout_ms * NS_PER_MS : 0;
	int ret;

	while ((ret = next_as_read(scan, timeout_ms, span, err)) > 0) {
		if (!scan->transposer || !scan->transposed[span->index])
			return 1;
		fill_transposer(scan, span);
		if (timeout_ms < 0 || span->last)
			continue;
		timeout_ms = (int)((end - lt_min(end, lt_now())) / NS_PER_MS);
		if (!timeout_ms) {
			*span = (struct lt_span){ .index = SIZE_MAX };
			return lt_fail(err, -EAGAIN, "not ready yet");
		}
	}
	return ret || !scan->draining ? ret : drain_transposer(scan, span, err);
}

int lt_scan_fd(struct lt_scan *scan, struct lt_error *err)
{
	return lt_monitor_fd(&scan->pipeline.monitor, err);
}

void lt_scan_free(struct lt_scan *scan)
{
	if (!scan || !lt_pipeline_destroy(&scan->pipeline))
		return;
	lt_tensors_free(scan->transposed, scan->pipeline.count);
	lt_transposer_free(scan->transposer);
	free(scan);
}
