// SPDX-License-Identifier: MIT
/* Casts of pieces, and the values that do not fit. */
#include "load/cast.h"

#include "compute/gpu/gpu.h"
#include "load/pipeline.h"

#define FAULTS_SIZE (LT_PIECES_MAX * sizeof(struct lt_cast_fault))

static bool find_range(struct lt_cast_range *range, const struct lt_chunk *chunk,
		       const struct lt_work_item *item)
{
	return item->range_checked && lt_cast_range_init(range, item->source->dtype, item->dtype,
							 chunk->pipeline->flags & LT_LOAD_SATURATE);
}

static void report_fault(struct lt_chunk *chunk, struct lt_work_item *item,
			 const struct lt_cast_fault *fault)
{
	struct lt_source *source = item->reader.source;
	struct lt_cast_range range;
	struct lt_error why;

	if (!fault->found || !find_range(&range, chunk, item))
		return;
	/* A file that has changed can have anything where its values were. */
	if (!source || !lt_source_check(source, &why))
		lt_cast_fail(fault, &range, item->dtype, &why);
	lt_pipeline_fail_item(chunk->pipeline, item, &why);
}

const struct lt_cpu *lt_cast_begin(struct lt_piece_cast *cast, const struct lt_chunk *chunk,
				   const struct lt_piece *piece)
{
	cast->fault.found = 0;
	cast->cpu = (struct lt_cpu){
		.kernels = chunk->pipeline->kernels,
		.range = find_range(&cast->range, chunk, piece->item) ? &cast->range : NULL,
		.fault = &cast->fault,
	};
	return &cast->cpu;
}

void lt_cast_end(const struct lt_piece_cast *cast, struct lt_chunk *chunk,
		 const struct lt_piece *piece)
{
	report_fault(chunk, piece->item, &cast->fault);
}

void lt_cast_on_cpu(struct lt_chunk *chunk, const struct lt_piece *piece, struct lt_iter *it)
{
	struct lt_piece_cast cast;

	lt_box_copy(it, lt_cast_begin(&cast, chunk, piece));
	lt_cast_end(&cast, chunk, piece);
}

static int copy_faults(struct lt_chunk *chunk, enum lt_copy_kind kind)
{
	struct lt_queue q = lt_copy_queue_stream(chunk->copy_queue);
	char *host = chunk->faults->data, *gpu = chunk->gpu_faults->data;

	return q.gpu->ops->copy(q.gpu, q.stream, kind, kind == LT_COPY_TO_GPU ? gpu : host,
				kind == LT_COPY_TO_GPU ? host : gpu,
				chunk->count * sizeof(struct lt_cast_fault), &chunk->error);
}

static int clear_faults(struct lt_chunk *chunk)
{
	struct lt_queue q = lt_copy_queue_stream(chunk->copy_queue);
	struct lt_context *ctx = chunk->pipeline->ctx;
	struct lt_device pinned = { LT_DEVICE_PINNED, q.gpu->index };
	int ret = 0;

	if (!chunk->faults)
		ret = lt_storage_alloc(&chunk->faults, ctx, pinned, FAULTS_SIZE, &chunk->error);
	if (!ret && !chunk->gpu_faults)
		ret = lt_storage_alloc_on(&chunk->gpu_faults, ctx, q, FAULTS_SIZE, &chunk->error);
	if (ret)
		return ret;
	memset(chunk->faults->data, 0, chunk->count * sizeof(struct lt_cast_fault));
	chunk->checks_on_gpu = true;
	return copy_faults(chunk, LT_COPY_TO_GPU);
}

int lt_cast_on_gpu(struct lt_chunk *chunk, const struct lt_piece *piece, const struct lt_iter *it)
{
	struct lt_queue q = lt_copy_queue_stream(chunk->copy_queue);
	struct lt_cast_range range;
	int ret;

	if (it->operands[0].dtype == it->operands[1].dtype ||
	    !find_range(&range, chunk, piece->item))
		return lt_gpu_map(q, it, LT_OP_COPY, LT_DTYPE_NONE, &chunk->error);
	if (range.saturates)
		return lt_gpu_cast_checked(q, it, &range, NULL, &chunk->error);
	if (!chunk->checks_on_gpu && (ret = clear_faults(chunk)))
		return ret;
	return lt_gpu_cast_checked(q, it, &range,
				   (struct lt_cast_fault *)chunk->gpu_faults->data +
					   (piece - chunk->pieces),
				   &chunk->error);
}

int lt_cast_fetch_faults(struct lt_chunk *chunk)
{
	return chunk->checks_on_gpu ? copy_faults(chunk, LT_COPY_FROM_GPU) : 0;
}

void lt_cast_report_faults(struct lt_chunk *chunk)
{
	for (unsigned int i = 0; chunk->checks_on_gpu && i < chunk->count; i++)
		report_fault(chunk, chunk->pieces[i].item,
			     (const struct lt_cast_fault *)chunk->faults->data + i);
}
