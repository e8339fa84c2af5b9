// SPDX-License-Identifier: MIT
/* Statistics: of lazy tensors through a scan, and of the others where they are. */
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/opts.h"
#include "io/cancel.h"
#include "load/scan.h"
#include "load/transposer.h"

static bool is_scanned(const struct lt_tensor *t)
{
	return t->storage->source && lt_dtype_casts(t->dtype, LT_F32);
}

static int start_scan(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_stats_opts *opts, struct lt_error *err)
{
	struct lt_scan_opts scan = {
		.context = opts->context,
		/* In order, so that the sums, and so their last bits, are the same every time. */
		.flags = LT_SCAN_ORDERED |
			 (opts->flags & LT_STATS_KEEP_CACHED ? LT_SCAN_KEEP_CACHED : 0) |
			 (opts->flags & LT_STATS_NO_VERIFY ? LT_SCAN_NO_VERIFY : 0),
	};
	struct lt_tensor **lazy = calloc(count + 1, sizeof(struct lt_tensor *));
	enum lt_dtype *dtypes = calloc(count + 1, sizeof(*dtypes));
	size_t used = 0;
	int ret = lazy && dtypes ? 0 : lt_fail_nomem(err);

	for (size_t i = 0; i < count && !ret; i++) {
		if (!tensors[i]) {
			ret = lt_fail(err, -EINVAL, "tensor %zu is NULL", i);
		} else if (is_scanned(tensors[i])) {
			dtypes[used] = lt_dtype_is_real(tensors[i]->dtype) ? LT_DTYPE_NONE : LT_F32;
			/* Order means nothing to statistics. */
			ret = lt_tensor_as_stored(&lazy[used++], tensors[i], err);
		}
	}
	scan.dtypes = dtypes;
	if (!ret && used)
		ret = lt_scan_summaries(out, lazy, used, &scan, opts->flags & LT_STATS_HISTOGRAM,
					err);
	lt_tensors_free(lazy, used);
	free(dtypes);
	return ret;
}

struct stats_progress {
	const struct lt_stats_opts *opts;
	struct lt_progress progress; /* up to the tensor that is being read */
	bool stopped;
};

/* @nbytes of that tensor are done. False if the caller asks to stop. */
static bool report_progress(struct stats_progress *m, uint64_t nbytes)
{
	struct lt_progress now = m->progress;

	now.bytes_done += nbytes;
	m->stopped = m->opts->progress && m->opts->progress(&now, m->opts->progress_arg);
	return !m->stopped;
}

/* As lt_scan_next(), or 0 if the caller asks to stop while a server keeps it waiting. */
static int next_span(struct lt_span *span, struct lt_scan *scan, struct stats_progress *state,
		     uint64_t done, struct lt_error *err)
{
	struct lt_error why; /* a timeout must leave no message in @err */
	int ret;

	while ((ret = lt_scan_next(scan, LT_CANCEL_POLL_MS, span, &why)) == -EAGAIN)
		if (!report_progress(state, done))
			return 0;
	if (ret < 0 && err)
		*err = why;
	return ret;
}

static int summarise_scanned(struct lt_summary *out, struct lt_scan *scan,
			     const struct lt_tensor *t, struct stats_progress *state,
			     struct lt_error *err)
{
	struct lt_span span;
	uint64_t done = 0;
	int ret;

	memset(out, 0, sizeof(*out));
	do {
		ret = next_span(&span, scan, state, done, err);
		if (ret <= 0)
			break;
		if (span.nbytes)
			lt_summary_merge(out, lt_scan_summary(scan));
		done = lt_dtype_is_real(t->dtype) ?
			       span.offset + span.nbytes :
			       lt_dtype_nbytes(t->dtype,
					       (span.offset + span.nbytes) / sizeof(float));
	} while (!span.last && report_progress(state, done));
	return ret < 0 ? ret : 0;
}

static int summarise_resident(struct lt_summary *out, const struct lt_tensor *t,
			      const struct lt_stats_opts *opts, struct lt_error *err)
{
	struct lt_compute_opts compute = { .size = sizeof(compute),
					   .context = opts->context,
					   .stream = opts->stream };
	struct lt_call call;
	int ret;

	if (lt_dtype_is_quantised(t->dtype) && (ret = lt_check_cast(t, LT_F32, err)))
		return lt_fail_in(err, ret, "%s", LT_LABEL(t));
	if (!lt_dtype_casts(t->dtype, LT_F32))
		return lt_fail(err, -ENOTSUP, "%s: statistics are of real numbers, not of %s",
			       LT_LABEL(t), lt_dtype_name(t->dtype));
	ret = lt_call_begin(&call, "statistics", &compute, 0, err);
	if (!ret)
		ret = lt_call_use(&call, t);
	if (!ret && call.queue.gpu && lt_dtype_is_quantised(t->dtype))
		ret = lt_call_clone(&call, &t, LT_F32);
	if (!ret)
		ret = lt_summary_of(out, &call, t, opts->flags & LT_STATS_HISTOGRAM);
	return lt_call_end(&call, NULL, ret);
}

int lt_tensors_stats(struct lt_tensor *const *tensors, size_t count, lt_stats_fn *fn, void *arg,
		     const struct lt_stats_opts *user, struct lt_error *err)
{
	struct lt_scan *scan = NULL;
	struct lt_stats_opts opts;
	struct stats_progress state = { &opts,
					{ sizeof(state.progress), .tensors_total = count },
					false };
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags,
				     LT_STATS_KEEP_CACHED | LT_STATS_NO_VERIFY | LT_STATS_HISTOGRAM,
				     err);
	if (!ret)
		ret = start_scan(&scan, tensors, count, &opts, err);
	if (ret)
		return ret;
	for (size_t i = 0; i < count; i++)
		state.progress.bytes_total += tensors[i]->nbytes;
	for (size_t i = 0; i < count && !ret; i++) {
		struct lt_summary summary;
		struct lt_error failure;
		struct lt_stats stats;
		int failed =
			is_scanned(tensors[i]) ?
				summarise_scanned(&summary, scan, tensors[i], &state, &failure) :
				summarise_resident(&summary, tensors[i], &opts, &failure);

		state.progress.tensors_done++;
		state.progress.bytes_done += tensors[i]->nbytes;
		if (state.stopped || !report_progress(&state, 0)) {
			ret = lt_fail(err, -ECANCELED, "stopped by the caller");
		} else if (failed) {
			ret = fn(i, NULL, &failure, arg);
		} else {
			lt_summary_report(&stats, &summary, opts.flags & LT_STATS_HISTOGRAM);
			ret = fn(i, &stats, NULL, arg);
		}
	}
	lt_scan_free(scan);
	return ret;
}

struct single_result {
	struct lt_stats *out;
	struct lt_error *err;
};

static int store_result(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
			void *arg)
{
	struct single_result *result = arg;

	if (failure)
		return lt_fail(result->err, failure->code, "%s", failure->message);
	return lt_opts_return(result->out, stats, sizeof(*stats), result->err);
}

int lt_tensor_stats(struct lt_stats *out, struct lt_tensor *tensor,
		    const struct lt_stats_opts *opts, struct lt_error *err)
{
	return lt_tensors_stats(&tensor, 1, store_result, &(struct single_result){ out, err }, opts,
				err);
}
