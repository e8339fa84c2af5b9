// SPDX-License-Identifier: MIT
/* Widening on the GPU. Its kernels round as the CPU's conversion does. */
#include "dataset/widening.h"

#include <lazytensor/load.h>
#include <lazytensor/view.h>

#include "compute/element/cast.h"
#include "compute/gpu/gpu.h"

/* A cast that can fail stays on the CPU, which knows the shard that a value is from. */
static bool has_kernel(const struct lt_conversion *c)
{
	if (c->checked || !lt_dtype_is_real(c->to) || lt_dtype_is_packed(c->to))
		return false;
	return lt_dtype_is_real(c->from) || (lt_dtypes[c->from].dequantises && !c->scale);
}

static int upload_row(struct lt_tensor **out, const struct lt_tensor *rows, struct lt_context *ctx,
		      struct lt_device device, struct lt_error *err)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .context = ctx, .device = device };
	struct lt_tensor *row;
	int ret = lt_tensor_select(&row, rows, 0, 0, err);

	if (ret)
		return ret;
	ret = lt_tensor_load(out, row, &opts, err);
	lt_tensor_unref(row);
	return ret;
}

int lt_widening_init(struct lt_widening *w, const struct lt_field_state *f, struct lt_context *ctx,
		     struct lt_device device, struct lt_error *err)
{
	const struct lt_conversion *c = &f->values.conversion;
	struct lt_gpu *gpu;
	int ret;

	if (device.type != LT_DEVICE_CUDA || f->stack || c->row_bytes <= f->values.row_bytes ||
	    !has_kernel(c))
		return 0;
	ret = lt_device_gpu(&gpu, device, err);
	if (!ret)
		ret = lt_gpu_preload(gpu, err);
	if (ret || lt_gpu_ready(gpu, NULL))
		return ret;

	w->field = f;
	ret = lt_conversion_init(&w->as_stored, f->values.like, &(struct lt_field){ 0 }, ctx, err);
	w->as_stored.row_bytes = f->values.row_bytes;
	if (ret || !c->scale || c->uniform)
		return ret;
	ret = upload_row(&w->scale, c->scale, ctx, device, err);
	return ret ? ret : upload_row(&w->shift, c->shift, ctx, device, err);
}

void lt_widening_destroy(struct lt_widening *w)
{
	lt_tensor_unref(w->scale);
	lt_tensor_unref(w->shift);
}

/* The row on the GPU if there is one, and otherwise the host's first value. */
static struct lt_operand factor(const struct lt_tensor *on_gpu, const struct lt_tensor *on_host)
{
	return (struct lt_operand){ .data = on_gpu ? lt_tensor_address(on_gpu) : NULL,
				    .dtype = on_host->dtype,
				    .number =
					    lt_get(on_host->dtype, lt_tensor_address(on_host), 0) };
}

/* Sets the dimensions, from how each operand moves within a row and from one row to the next. */
static void walk_rows(struct lt_iter *it, struct lt_dim within, struct lt_dim across)
{
	it->rank = 0;
	if (within.size > 1)
		it->dims[it->rank++] = within;
	if (across.size > 1 || !it->rank)
		it->dims[it->rank++] = across;
	lt_iter_merge(it, 0, it->rank);
}

static int queue_padding(const struct lt_field_state *f, struct lt_queue queue, char *to,
			 char *mask, uint64_t rows, uint64_t row, struct lt_error *err)
{
	enum lt_dtype dtype = f->values.conversion.to, work = lt_work_type(dtype);
	const void *pad = f->pad ? lt_tensor_address(f->pad) : (const void *)&(uint64_t){ 0 };
	struct lt_iter it;

	lt_iter_flat(&it, to, dtype, mask, LT_BOOL, rows);
	it.operands[2] = it.operands[0];
	it.operands[3] = (struct lt_operand){ .dtype = work, .number = lt_get(dtype, pad, 0) };
	walk_rows(&it, (struct lt_dim){ row, { 1, 0, 1 } },
		  (struct lt_dim){ rows, { row, 1, row } });
	return lt_gpu_map(queue, &it, LT_OP_WHERE, work, err);
}

int lt_widening_queue(const struct lt_widening *w, struct lt_queue queue, char *to, char *stored,
		      char *mask, uint64_t rows, struct lt_error *err)
{
	const struct lt_conversion *c = &w->field->values.conversion;
	uint64_t row = lt_dtype_count(c->to, c->row_bytes), step = !!w->scale;
	struct lt_iter it;
	int ret;

	if (!rows)
		return 0;
	lt_iter_flat(&it, to, c->to, stored, c->from, rows * row);
	if (c->scale) {
		it.operands[2] = factor(w->scale, c->scale);
		it.operands[3] = factor(w->shift, c->shift);
		walk_rows(&it, (struct lt_dim){ row, { 1, 1, step, step } },
			  (struct lt_dim){ rows, { row, row } });
		ret = lt_gpu_affine(queue, &it, c->work, err);
	} else {
		ret = lt_gpu_map(queue, &it, LT_OP_COPY, LT_DTYPE_NONE, err);
	}
	if (ret || !lt_widening_needs_mask(w))
		return ret;
	return queue_padding(w->field, queue, to, mask, rows, row, err);
}
