// SPDX-License-Identifier: MIT
/*
 * Copying a tensor's rows by their indices. There are three ways, by where the rows lie:
 *
 *   in memory                       a compute call gathers them
 *   each in one piece, in a file    they are one batch of a dataset, which the handle keeps
 *   packed, computed or scattered   one scan reads the ranges that hold them, in stored order
 */
#include "native.h"

#include <string.h>

/* Reading this much that is not wanted costs less than starting another range. */
#define GAP_BYTES (16 << 10)

struct request {
	struct lt_tensor *source;
	int64_t *rows; /* all within the first dimension */
	size_t count;
	struct lt_dataset *dataset; /* of the source, if that is how it is read */
	uint64_t reach; /* in a scan, rows that are at most this far apart share a range */
	struct lt_context *context;
	lt_progress_fn *check_signals;
	int64_t last_ms;
	struct lt_error err;
};

/* A row of the source, and its place in the result. */
struct pick {
	uint64_t row, place;
};

/* Returns 0, or -ECANCELED with an exception set. */
static int check_interrupt(struct request *r)
{
	return r->check_signals(NULL, &r->last_ms) ? -ECANCELED : 0;
}

static int fail_nomem(struct request *r)
{
	r->err = (struct lt_error){ .code = -ENOMEM, .message = "out of memory" };
	return -ENOMEM;
}

static int read_as_batch(struct lt_tensor **out, struct request *r)
{
	struct lt_sample_opts opts = { .size = sizeof(opts),
				       .progress = r->check_signals,
				       .progress_arg = &r->last_ms };
	struct lt_batch *batch;
	int ret = lt_dataset_read(&batch, r->dataset, r->rows, r->count, &opts, &r->err);

	if (ret)
		return ret;
	*out = lt_tensor_ref(lt_batch_tensor(batch, "rows"));
	lt_batch_free(batch);
	return 0;
}

static int by_row(const void *a, const void *b)
{
	uint64_t x = ((const struct pick *)a)->row, y = ((const struct pick *)b)->row;

	return (x > y) - (x < y);
}

struct ranges {
	struct lt_tensor **views;
	uint64_t *first_rows;
	size_t count;
};

static int make_ranges(struct ranges *ranges, const struct pick *picks, struct request *r)
{
	for (size_t start = 0, end = 1; start < r->count; start = end++) {
		int ret;

		while (end < r->count && picks[end].row - picks[end - 1].row <= r->reach)
			end++;
		ret = lt_tensor_narrow(
			&ranges->views[ranges->count], r->source, 0, (int64_t)picks[start].row,
			(int64_t)(picks[end - 1].row - picks[start].row + 1), &r->err);
		if (ret)
			return ret;
		ranges->first_rows[ranges->count++] = picks[start].row;
	}
	return 0;
}

/* Copies what a span has of each pick, and returns the first pick that needs a later span too. */
static const struct pick *copy_span(char *to, const struct pick *next, const struct pick *last,
				    const struct lt_span *span, uint64_t start, uint64_t row_bytes)
{
	uint64_t end = start + span->nbytes;

	for (const struct pick *p = next; p < last && p->row * row_bytes < end; p++) {
		uint64_t row_start = p->row * row_bytes, row_end = row_start + row_bytes;
		uint64_t from = row_start > start ? row_start : start;

		memcpy(to + p->place * row_bytes + (from - row_start),
		       (const char *)span->data + (from - start),
		       (row_end < end ? row_end : end) - from);
		if (row_end <= end)
			next = p + 1;
	}
	return next;
}

static int scan_ranges(struct lt_tensor *dest, const struct ranges *ranges,
		       const struct pick *picks, struct request *r)
{
	struct lt_scan_opts opts = { .size = sizeof(opts),
				     .context = r->context,
				     .flags = LT_SCAN_ORDERED };
	uint64_t row_bytes = lt_tensor_nbytes(dest) / r->count;
	const struct pick *next = picks;
	struct lt_scan *scan;
	struct lt_span span;
	void *to;
	int ret = lt_scan_start(&scan, ranges->views, ranges->count, &opts, &r->err);

	if (ret)
		return ret;
	lt_tensor_data(&to, dest, NULL);
	do {
		ret = lt_scan_next(scan, POLL_MS, &span, &r->err);
		if (ret > 0 && span.nbytes)
			next = copy_span(to, next, picks + r->count, &span,
					 ranges->first_rows[span.index] * row_bytes + span.offset,
					 row_bytes);
	} while ((ret > 0 || ret == -EAGAIN) && !(ret = check_interrupt(r)));
	lt_scan_free(scan);
	return ret;
}

static int fill_by_scan(struct lt_tensor *dest, struct request *r)
{
	struct pick *picks = calloc(r->count, sizeof(*picks));
	struct ranges ranges = { calloc(r->count, sizeof(struct lt_tensor *)),
				 calloc(r->count, sizeof(uint64_t)), 0 };
	int ret = picks && ranges.views && ranges.first_rows ? 0 : fail_nomem(r);

	if (!ret) {
		for (size_t i = 0; i < r->count; i++)
			picks[i] = (struct pick){ (uint64_t)r->rows[i], i };
		qsort(picks, r->count, sizeof(*picks), by_row);
		ret = make_ranges(&ranges, picks, r);
	}
	if (!ret)
		ret = scan_ranges(dest, &ranges, picks, r);
	lt_tensors_free(ranges.views, ranges.count);
	free(ranges.first_rows);
	free(picks);
	return ret;
}

/* Only a copy keeps numpy's description of strings and records, so this repeats one row. */
static int new_described(struct lt_tensor **out, const struct lt_layout *layout, struct request *r)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .context = r->context };
	struct lt_tensor *first = NULL, *row = NULL, *repeated = NULL;
	int ret = lt_tensor_narrow(&first, r->source, 0, 0, r->count > 0, &r->err);

	if (!ret)
		ret = lt_tensor_load(&row, first, &opts, &r->err);
	if (!ret)
		ret = lt_tensor_expand(&repeated, row, layout->shape, layout->rank, &r->err);
	if (!ret)
		ret = lt_tensor_load(out, repeated, &opts, &r->err);
	lt_tensor_unref(repeated);
	lt_tensor_unref(row);
	lt_tensor_unref(first);
	return ret;
}

static int new_result(struct lt_tensor **out, struct request *r)
{
	uint32_t rank = lt_tensor_rank(r->source);
	int64_t *shape = calloc(rank, sizeof(*shape));
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = lt_tensor_dtype(r->source),
				    .rank = rank,
				    .shape = shape };
	int ret;

	if (!shape)
		return fail_nomem(r);
	memcpy(shape, lt_tensor_shape(r->source), rank * sizeof(*shape));
	shape[0] = (int64_t)r->count;
	layout.itemsize = layout.dtype == LT_BYTES ? lt_tensor_itemsize(r->source) : 0;
	if (lt_tensor_descr(r->source))
		ret = new_described(out, &layout, r);
	else
		ret = lt_tensor_new(out, &layout, (struct lt_device){ LT_DEVICE_CPU, 0 }, &r->err);
	free(shape);
	return ret;
}

static bool can_map(const struct lt_tensor *tensor)
{
	struct lt_tensor *mapped = NULL;
	int ret = lt_tensor_map(&mapped, tensor, 0, NULL);

	lt_tensor_unref(mapped);
	return !ret;
}

/* Makes a dataset of a lazy tensor whose rows a loader reads well, or else sets r->reach. */
static int choose_reader(struct request *r)
{
	/* With no room for copies, it is refused if it cannot read one row at a time. */
	struct lt_dataset_opts opts = { .size = sizeof(opts),
					.context = r->context,
					.copy_bytes = 1 };
	struct lt_field field = {
		.size = sizeof(field), .name = "rows", .shards = &r->source, .count = 1
	};
	uint64_t itemsize = lt_tensor_itemsize(r->source);
	uint64_t stride = (uint64_t)lt_tensor_strides(r->source)[0];
	uint64_t pitch =
		itemsize ? itemsize * stride : lt_dtype_nbytes(lt_tensor_dtype(r->source), stride);
	int ret = lt_dataset_new(&r->dataset, &field, 1, &opts, &r->err);

	if (ret && ret != -E2BIG)
		return ret;
	r->reach = pitch ? 1 + GAP_BYTES / pitch : UINT64_MAX;
	if (can_map(r->source))
		return 0;
	lt_dataset_unref(r->dataset);
	r->dataset = NULL;
	/* Each range of a deflated member would be decoded from the member's start. */
	if (ret)
		r->reach = UINT64_MAX;
	return 0;
}

static int fill_from_memory(struct lt_tensor *dest, struct request *r)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .context = r->context, .dest = dest };
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = LT_I64,
				    .rank = 1,
				    .shape = &(int64_t){ (int64_t)r->count } };
	struct lt_tensor *indices = NULL;
	int ret = lt_tensor_wrap(&indices, r->rows, r->count * sizeof(*r->rows), &layout, NULL,
				 &r->err);

	if (!ret)
		ret = lt_gather_rows(NULL, r->source, indices, &opts, &r->err);
	lt_tensor_unref(indices);
	return ret;
}

static int copy_rows(struct lt_tensor **out, struct request *r)
{
	bool lazy = lt_tensor_flags(r->source) & LT_TENSOR_LAZY;
	bool empty = !r->count || !lt_tensor_nbytes(r->source);
	int ret = lazy && !empty && !r->dataset ? choose_reader(r) : 0;

	if (!ret && r->dataset && !empty)
		return read_as_batch(out, r);
	if (ret || (ret = new_result(out, r)) || empty)
		return ret;
	ret = lazy ? fill_by_scan(*out, r) : fill_from_memory(*out, r);
	if (ret)
		lt_tensor_unref(*out);
	return ret;
}

/* A copy of the caller's indices, with the negative ones counted from the end. */
static int64_t *resolve_indices(const void *given, size_t count, int64_t size)
{
	int64_t *rows = malloc(count * sizeof(*rows) + 1);

	if (!rows)
		return (void *)PyErr_NoMemory();
	for (size_t i = 0; i < count; i++) {
		memcpy(&rows[i], (const char *)given + i * sizeof(*rows), sizeof(*rows));
		if (rows[i] < -size || rows[i] >= size) {
			PyErr_Format(PyExc_IndexError, "there is no index %lld among %lld",
				     (long long)rows[i], (long long)size);
			free(rows);
			return NULL;
		}
		rows[i] += rows[i] < 0 ? size : 0;
	}
	return rows;
}

PyObject *pick_rows(struct tensor *self, const void *indices, size_t count)
{
	struct lt_dataset *kept = self->rows;
	struct lt_tensor *result;
	struct request r = { .source = self->tensor,
			     .count = count,
			     .dataset = kept,
			     .context = current_context() };
	int ret;

	if (!lt_tensor_rank(self->tensor))
		return PyErr_Format(PyExc_IndexError, "a tensor with no dimensions has no rows");
	r.check_signals = signal_checker(&r.last_ms);
	r.rows = resolve_indices(indices, count, lt_tensor_shape(r.source)[0]);
	if (!r.rows)
		return NULL;
	ret = WITHOUT_GIL(copy_rows(&result, &r));
	free(r.rows);
	/* Another thread may have made one meanwhile. */
	if (!self->rows)
		self->rows = r.dataset;
	else if (!kept)
		WITHOUT_GIL((lt_dataset_unref(r.dataset), 0));
	return ret ? raise_error(&r.err) : tensor_object(result);
}

PyObject *tensor_rows(PyObject *self, PyObject *args)
{
	PyObject *result;
	Py_buffer given;

	if (!PyArg_ParseTuple(args, "y*", &given))
		return NULL;
	result = pick_rows((struct tensor *)self, given.buf, (size_t)given.len / sizeof(int64_t));
	PyBuffer_Release(&given);
	return result;
}
