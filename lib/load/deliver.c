// SPDX-License-Identifier: MIT
/* A chunk's last step: its copies to or from a GPU. */
#include "load/alignment.h"
#include "load/cast.h"
#include "load/place.h"

static struct lt_queue queue_of(const struct lt_chunk *chunk)
{
	return lt_copy_queue_stream(chunk->copy_queue);
}

static uint64_t wire_length(const struct lt_piece *piece)
{
	return lt_item_scale(piece->item, piece->length, piece->item->wire);
}

static char *dest_of(const struct lt_piece *piece)
{
	return piece->item->to + piece->out_position;
}

/* What a piece does between its staged form, at @data, and its destination. */
static void last_step(struct lt_iter *it, const struct lt_chunk *chunk,
		      const struct lt_piece *piece, char *data)
{
	const struct lt_work_item *item = piece->item;

	if (item->tiler) {
		lt_tile_staged(it, chunk, 1, data);
		lt_iter_merge(it, 0, it->rank);
	} else if (item->wire == item->dtype) {
		lt_iter_flat(it, dest_of(piece), LT_U8, data, LT_U8, piece->out_length);
	} else {
		lt_iter_flat(it, dest_of(piece), item->dtype, data, item->wire,
			     lt_dtype_count(item->dtype, piece->out_length));
	}
}

static void copy_out(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);
	struct lt_iter it;

	last_step(&it, chunk, chunk->pieces, chunk->data);
	lt_cast_on_cpu(chunk, chunk->pieces, &it);
	lt_chunk_retire(chunk);
}

static void forward_to_gpu(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);

	chunk->left_gpu = true;
	lt_chunk_deliver(chunk);
}

/* Whether what the GPU is now doing for the chunk leaves it short of its destination. */
static bool stops_in_slot(const struct lt_chunk *chunk)
{
	return chunk->route == LT_ROUTE_FROM_GPU && !chunk->left_gpu &&
	       !chunk->pipeline->consumer->reads_slots;
}

static void copies_done(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct lt_chunk *chunk = container_of(transfer, struct lt_chunk, transfer);

	if (failure)
		chunk->error = *failure;
	else
		lt_cast_report_faults(chunk);
	if (!failure && stops_in_slot(chunk))
		lt_pool_post(chunk->pipeline->pool, &chunk->task,
			     chunk->pieces->item->to_host ? copy_out : forward_to_gpu);
	else
		lt_chunk_retire(chunk);
}

void lt_chunk_leave_copy_queue(struct lt_chunk *chunk)
{
	lt_transfer_destroy(&chunk->transfer, chunk->copy_queue);
	lt_storage_unref(chunk->gpu_scratch);
	lt_storage_unref(chunk->gpu_faults);
	lt_storage_unref(chunk->faults);
	chunk->gpu_scratch = chunk->gpu_faults = chunk->faults = NULL;
}

static void join_copy_queue(struct lt_chunk *chunk)
{
	const struct lt_work_item *item = chunk->pieces->item;
	struct lt_copy_queue *copy_queue =
		stops_in_slot(chunk) ? item->from_queue : lt_item_copy_queue(item);

	if (copy_queue != chunk->copy_queue)
		lt_chunk_leave_copy_queue(chunk);
	chunk->copy_queue = copy_queue;
}

static bool uses_gpu(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	if (chunk->route == LT_ROUTE_CHECK || !piece->length)
		return false;
	return chunk->route == LT_ROUTE_GPU_COPY || chunk->route == LT_ROUTE_FROM_GPU ||
	       (piece->item->to_queue && !chunk->pipeline->consumer->reads_slots);
}

/* Whether @next carries on from @piece, both in the slot and in the GPU's addresses. */
static bool is_adjacent(const struct lt_chunk *chunk, const struct lt_piece *piece,
			const struct lt_piece *next)
{
	const struct lt_work_item *a = piece->item, *b = next->item;

	/* A fault that a kernel finds has to be one item's. */
	if (a->wire != a->dtype && a->range_checked)
		return false;
	return next->length && a->slab == b->slab && a->dtype == b->dtype && a->wire == b->wire &&
	       lt_piece_staged(chunk, next) == lt_piece_staged(chunk, piece) + wire_length(piece) &&
	       dest_of(next) == dest_of(piece) + piece->out_length;
}

/*
 * The last piece that can share a copy with @first. A copy has to stay within one allocation of the
 * driver's, and only the driver knows those of the caller's memory.
 */
static struct lt_piece *end_of_run(const struct lt_chunk *chunk, struct lt_piece *first)
{
	struct lt_gpu *gpu = chunk->copy_queue->gpu;
	struct lt_piece *last = first;
	uint64_t room = 0;

	for (; last + 1 < chunk->pieces + chunk->count && is_adjacent(chunk, last, last + 1);
	     last++) {
		if (last == first)
			room = first->item->slab ? UINT64_MAX :
						   gpu->ops->extent(gpu, dest_of(first));
		if ((uint64_t)(dest_of(last + 1) - dest_of(first)) + last[1].out_length > room)
			break;
	}
	return last;
}

static int queue_copy(struct lt_chunk *chunk, enum lt_copy_kind kind, void *to, const void *from,
		      size_t length)
{
	struct lt_queue q = queue_of(chunk);

	return q.gpu->ops->copy(q.gpu, q.stream, kind, to, from, length, &chunk->error);
}

/* Room on the GPU for what a kernel reads or writes. *@used counts what the chunk has taken. */
static int claim_scratch(char **out, struct lt_chunk *chunk, uint64_t *used, uint64_t length)
{
	uint64_t size = chunk->pipeline->chunk_bytes + LT_PIECES_MAX * (uint64_t)LT_GPU_ALIGN;
	int ret = chunk->gpu_scratch ?
			  0 :
			  lt_storage_alloc_on(&chunk->gpu_scratch, chunk->pipeline->ctx,
					      queue_of(chunk), size, &chunk->error);

	if (!ret)
		*out = chunk->gpu_scratch->data + *used;
	*used += lt_round_up(length, LT_GPU_ALIGN);
	return ret;
}

/* From the slot: straight to the destination if that takes one copy, and otherwise by a kernel. */
static int send_run(struct lt_chunk *chunk, const struct lt_piece *first,
		    const struct lt_piece *last, uint64_t *used)
{
	char *staged = lt_piece_staged(chunk, first);
	uint64_t length = (uint64_t)(lt_piece_staged(chunk, last) - staged) + wire_length(last);
	struct lt_piece whole = *first;
	struct lt_iter it;
	int ret;

	whole.out_length = (uint32_t)(dest_of(last) - dest_of(first)) + last->out_length;
	last_step(&it, chunk, &whole, NULL);
	if (it.operands[0].dtype == it.operands[1].dtype && lt_iter_is_run(&it, 0))
		return queue_copy(chunk, LT_COPY_TO_GPU,
				  lt_operand_address(it.operands, it.operands->at), staged, length);
	if ((ret = claim_scratch(&it.operands[1].data, chunk, used, length)) ||
	    (ret = queue_copy(chunk, LT_COPY_TO_GPU, it.operands[1].data, staged, length)))
		return ret;
	return lt_cast_on_gpu(chunk, first, &it);
}

/* A tile of a tensor on a GPU: by a kernel to its place there, or to scratch and so to the slot. */
static int move_tile(struct lt_chunk *chunk, uint64_t *used)
{
	const struct lt_piece *piece = chunk->pieces;
	bool leaves = chunk->route == LT_ROUTE_FROM_GPU;
	struct lt_iter it;
	char *scratch;
	int ret;

	if (!leaves) {
		chunk->box.operands[0].data = piece->item->to;
		return lt_cast_on_gpu(chunk, piece, &chunk->box);
	}
	lt_tile_staged(&it, chunk, 0, NULL);
	if (it.operands[0].dtype == it.operands[1].dtype && lt_iter_is_run(&it, 1)) {
		scratch = lt_operand_address(&it.operands[1], it.operands[1].at);
	} else {
		ret = claim_scratch(&it.operands[0].data, chunk, used, wire_length(piece));
		if (!ret)
			ret = lt_cast_on_gpu(chunk, piece, &it);
		if (ret)
			return ret;
		scratch = it.operands[0].data;
	}
	return queue_copy(chunk, LT_COPY_FROM_GPU, chunk->data, scratch, wire_length(piece));
}

/* A contiguous piece of memory that the GPU can reach. */
static int move_run(struct lt_chunk *chunk)
{
	const struct lt_piece *piece = chunk->pieces;
	const struct lt_work_item *item = piece->item;
	const char *from = lt_tensor_address(item->source) + piece->position;
	enum lt_copy_kind kind = !item->from_queue ? LT_COPY_TO_GPU :
				 item->to_queue	   ? LT_COPY_WITHIN_GPU :
						     LT_COPY_FROM_GPU;
	struct lt_queue q = queue_of(chunk);

	if (lt_item_changes_gpu(item))
		return q.gpu->ops->copy_from_peer(q.gpu, q.stream, item->to + piece->position,
						  item->from_queue->gpu, from, piece->length,
						  &chunk->error);
	return queue_copy(chunk, kind,
			  chunk->route == LT_ROUTE_FROM_GPU ? chunk->data :
							      item->to + piece->position,
			  from, piece->length);
}

/* False if the chunk has nothing for a GPU to do. */
static bool queue_pieces(struct lt_chunk *chunk)
{
	bool queued = false;
	uint64_t used = 0;

	chunk->checks_on_gpu = false;
	for_each_piece(chunk)
		if (!chunk->error.code)
			lt_place_item(chunk->pipeline, piece->item, &chunk->error);
	for_each_piece(chunk) {
		struct lt_piece *first = piece;

		if (chunk->error.code || !uses_gpu(chunk, piece))
			continue;
		join_copy_queue(chunk);
		if (chunk->route != LT_ROUTE_GPU_COPY &&
		    lt_slot_group_pin(chunk->slot->group, chunk->copy_queue->gpu, &chunk->error))
			break;
		queued = true;
		piece = end_of_run(chunk, first);
		if (first->item->reader.source || chunk->left_gpu)
			send_run(chunk, first, piece, &used);
		else if (first->item->tiler)
			move_tile(chunk, &used);
		else
			move_run(chunk);
	}
	return queued;
}

void lt_chunk_deliver(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;
	bool queued = queue_pieces(chunk);

	if (p->consumer->process && !chunk->error.code)
		p->consumer->process(chunk);
	if (queued && !chunk->error.code && !lt_cast_fetch_faults(chunk) &&
	    !lt_copy_queue_mark(chunk->copy_queue, &chunk->transfer, &chunk->error)) {
		/* A stream can stand in for the wait, unless the host is to read a result. */
		if (p->flags & LT_LOAD_STREAM_ORDERED && !chunk->pieces->item->to_host &&
		    !stops_in_slot(chunk) && !chunk->checks_on_gpu)
			lt_chunk_report(chunk);
		chunk->transfer.done = copies_done;
		lt_copy_queue_watch(chunk->copy_queue, &chunk->transfer);
		return;
	}
	if (queued)
		lt_copy_queue_drain(chunk->copy_queue);
	lt_chunk_retire(chunk);
}
