// SPDX-License-Identifier: MIT
/*
 * Take the tensor as a matrix whose columns are its last dimension. Each row in C order has a
 * little of every column, so a scan in that order passes over the whole file for each window. Here
 * the columns arrive as they are stored. Each band of them that fills a buffer is transposed, and
 * goes to a scratch file. A window of rows is then one run of each band.
 */
#include "store/transposer.h"

#include <lazytensor/compute.h>
#include <lazytensor/view.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/scratch.h"

#define BUFFER_BYTES (32 * MiB)
/* Below these, a scan has only a few windows, or reads long runs of each column. */
#define BYTES_MIN (4 * BUFFER_BYTES)
#define COLUMNS_MIN 512

struct lt_transposer {
	const struct lt_tensor *view;
	struct lt_context *ctx;
	enum lt_dtype dtype;
	struct lt_scratch *scratch;
	uint64_t rows, columns, element_bytes, band_columns;
	char *in, *out; /* each of BUFFER_BYTES */
	size_t filled; /* of @in, by lt_transposer_put() */
	uint64_t row, column; /* the next to be put, and then the next to be got */
};

int lt_transposer_view(struct lt_tensor **out, const struct lt_tensor *t, enum lt_dtype dtype,
		       struct lt_error *err)
{
	uint64_t nbytes = lt_dtype_bytes(dtype, lt_tensor_numel(t));
	int dims[LT_RANK_MAX], ret;
	int64_t stride = 0;

	if (t->rank < 2 || !lt_dtype_is_real(t->dtype) || !lt_dtype_is_real(dtype) ||
	    lt_dtype_is_packed(t->dtype) || lt_dtype_is_packed(dtype) || nbytes < BYTES_MIN ||
	    t->contiguous || t->shape[t->rank - 1] < COLUMNS_MIN ||
	    nbytes / (uint64_t)t->shape[t->rank - 1] > BUFFER_BYTES)
		return 0;
	for (uint32_t i = 0; i < t->rank; i++) {
		if (t->shape[i] > 1 && t->strides[i] <= stride)
			return 0;
		stride = t->shape[i] > 1 ? t->strides[i] : stride;
		dims[i] = (int)(t->rank - 1 - i);
	}
	ret = lt_tensor_permute(out, t, dims, t->rank, err);
	return ret ? ret : 1;
}

int lt_transposer_new(struct lt_transposer **out, const struct lt_tensor *view, enum lt_dtype dtype,
		      struct lt_context *ctx, const char *beside, struct lt_error *err)
{
	struct lt_transposer *t = malloc(sizeof(*t));
	int ret;

	if (!t)
		return lt_fail_nomem(err);
	*t = (struct lt_transposer){ .view = view,
				     .ctx = ctx,
				     .dtype = dtype,
				     .rows = lt_tensor_numel(view) / (uint64_t)view->shape[0],
				     .columns = (uint64_t)view->shape[0],
				     .element_bytes = lt_dtype_bytes(dtype, 1),
				     .in = lt_malloc_huge(BUFFER_BYTES),
				     .out = lt_malloc_huge(BUFFER_BYTES) };
	t->band_columns = BUFFER_BYTES / (t->rows * t->element_bytes);
	ret = t->in && t->out ? lt_scratch_new(&t->scratch, beside, err) : lt_fail_nomem(err);
	if (ret)
		lt_transposer_free(t);
	else
		*out = t;
	return ret;
}

/* The columns of the band that starts at @column. */
static uint64_t width_at(const struct lt_transposer *t, uint64_t column)
{
	return lt_min(t->band_columns, t->columns - column);
}

/* From Fortran order in t->in to C order in t->out. */
static int transpose_band(struct lt_transposer *t, uint64_t width, struct lt_error *err)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .context = t->ctx };
	int64_t shape[LT_RANK_MAX], strides[LT_RANK_MAX];
	uint32_t rank = t->view->rank;
	struct lt_layout layout = { sizeof(layout), t->dtype, rank, shape, NULL, 0 };
	struct lt_tensor *band = NULL;
	int ret;

	for (uint32_t i = 0; i < rank; i++) {
		shape[i] = i == rank - 1 ? (int64_t)width : t->view->shape[rank - 1 - i];
		strides[i] = i ? strides[i - 1] * shape[i - 1] : 1;
	}
	ret = lt_tensor_wrap(&opts.dest, t->out, BUFFER_BYTES, &layout, NULL, err);
	layout.strides = strides;
	if (!ret)
		ret = lt_tensor_wrap(&band, t->in, BUFFER_BYTES, &layout, NULL, err);
	if (!ret)
		ret = lt_copy(NULL, band, &opts, err);
	lt_tensor_unref(band);
	lt_tensor_unref(opts.dest);
	return ret;
}

int lt_transposer_put(struct lt_transposer *t, const char *data, size_t len, struct lt_error *err)
{
	uint64_t column_bytes = t->rows * t->element_bytes;

	for (size_t taken; len; data += taken, len -= taken) {
		uint64_t width = width_at(t, t->column);
		int ret;

		taken = lt_min(len, width * column_bytes - t->filled);
		memcpy(t->in + t->filled, data, taken);
		t->filled += taken;
		if (t->filled < width * column_bytes)
			continue;
		ret = transpose_band(t, width, err);
		if (!ret)
			ret = lt_scratch_write(t->scratch, t->out, t->filled,
					       t->column * column_bytes, err);
		if (ret)
			return ret;
		t->filled = 0;
		t->column = (t->column + width) % t->columns;
	}
	return 0;
}

int lt_transposer_get(struct lt_span *span, struct lt_transposer *t, struct lt_error *err)
{
	uint64_t size = t->element_bytes, first = t->column;
	uint64_t fit = lt_min(BUFFER_BYTES / (t->columns * size), t->rows - t->row);
	/* A row that is longer than the buffer goes a band at a time. */
	uint64_t rows = lt_max(fit, 1), columns = fit ? t->columns : width_at(t, first);

	for (uint64_t at = first, width; at < first + columns; at += width) {
		int ret;

		width = width_at(t, at);
		ret = lt_scratch_read(t->scratch, t->in, rows * width * size,
				      (at * t->rows + t->row * width) * size, err);
		if (ret)
			return ret;
		for (uint64_t i = 0; i < rows; i++)
			memcpy(t->out + (i * columns + at - first) * size, t->in + i * width * size,
			       width * size);
	}
	t->column = (first + columns) % t->columns;
	t->row += t->column ? 0 : rows;
	span->data = t->out;
	span->nbytes = rows * columns * size;
	span->last = t->row == t->rows;
	return 0;
}

void lt_transposer_free(struct lt_transposer *t)
{
	if (!t)
		return;
	lt_scratch_free(t->scratch);
	free(t->in);
	free(t->out);
	free(t);
}
