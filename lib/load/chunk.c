// SPDX-License-Identifier: MIT
/* A chunk's stages: read, decode, verify, convert, deliver. */
#include <stdlib.h>

#include "base/error.h"
#include "load/pipeline.h"

#define for_each_piece(chunk)                                                                    \
	for (struct lt_piece *piece = (chunk)->pieces; piece < (chunk)->pieces + (chunk)->count; \
	     piece++)

static unsigned int swap_width(const struct lt_item *item)
{
	return item->source->swapped ? lt_item_word(item) : 0;
}

/* Where the CPU leaves a piece: its destination on the host, or else the slot. */
static char *resting_place(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	const struct lt_item *item = piece->item;

	return item->to_host && piece->length ? item->to + piece->position :
						chunk->data + piece->at;
}

static void copy_out(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);

	memcpy(resting_place(chunk, chunk->pieces), chunk->data, chunk->pieces->length);
	lt_chunk_retire(chunk);
}

static void landed(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct lt_chunk *chunk = container_of(transfer, struct lt_chunk, transfer);

	if (failure)
		chunk->error = *failure;
	if (!failure && chunk->route == LT_ROUTE_GPU_FETCH && chunk->pieces->item->to_host)
		lt_pool_post(chunk->pipeline->pool, &chunk->task, copy_out);
	else
		lt_chunk_retire(chunk);
}

static bool crosses_bus(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	if (chunk->route == LT_ROUTE_CHECK || !piece->length)
		return false;
	return chunk->route == LT_ROUTE_GPU_COPY || chunk->route == LT_ROUTE_GPU_FETCH ||
	       (!piece->item->to_host && !chunk->pipeline->scan);
}

/* Whether @next carries on from @piece, both in the slot and in one allocation on the GPU. */
static bool runs_on(const struct lt_piece *piece, const struct lt_piece *next)
{
	const struct lt_item *a = piece->item, *b = next->item;

	return a->slab && a->slab == b->slab && next->at == piece->at + piece->length &&
	       b->slab_offset + next->position == a->slab_offset + piece->position + piece->length;
}

static int queue_copy(struct lt_chunk *chunk, const struct lt_piece *piece, size_t length)
{
	struct lt_lane *lane = chunk->pipeline->lane;
	const struct lt_item *item = piece->item;
	const struct lt_storage *source = item->source->storage;
	enum lt_copy_kind kind = LT_COPY_TO_GPU;
	const char *from;
	char *to;

	if (!lt_device_is_host(source->device))
		kind = item->to_host || chunk->pipeline->scan ? LT_COPY_FROM_GPU :
								LT_COPY_WITHIN_GPU;
	from = item->reader.source ? chunk->data + piece->at :
				     source->data + item->source->offset + piece->position;
	to = chunk->route == LT_ROUTE_GPU_FETCH ? chunk->data : item->to + piece->position;
	return lane->gpu->ops->copy(lane->gpu, lane->stream, kind, to, from, length, &chunk->error);
}

/* Queues the chunk's GPU copies, if it has any, and retires it once they have landed. */
static void deliver(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;
	bool queued = false;

	for_each_piece(chunk) {
		const struct lt_piece *first = piece;

		if (chunk->error.code || !crosses_bus(chunk, piece))
			continue;
		while (piece + 1 < chunk->pieces + chunk->count && runs_on(piece, piece + 1))
			piece++;
		queued = true;
		queue_copy(chunk, first, piece->at + piece->length - first->at);
	}
	if (queued && !chunk->error.code &&
	    !lt_lane_mark(p->lane, &chunk->transfer, &chunk->error)) {
		/* A stream can stand in for the wait, except where the host is to read the result.
		 */
		if (p->flags & LT_LOAD_STREAM_ORDERED &&
		    (chunk->pieces->item->reader.source || !chunk->pieces->item->to_host))
			lt_chunk_report(chunk);
		chunk->transfer.landed = landed;
		lt_lane_watch(p->lane, &chunk->transfer);
		return;
	}
	if (queued)
		lt_lane_drain(p->lane);
	lt_chunk_retire(chunk);
}

/* A file that changed under the read explains any other failure, and voids a success. */
static bool read_is_sound(struct lt_chunk *chunk)
{
	lt_source_check(chunk->pieces->item->reader.source, &chunk->error);
	return !chunk->error.code;
}

static void sum_piece(struct lt_piece *piece, const char *data)
{
	const struct lt_crc_range *crc = piece->item->crc;

	piece->crc = lt_crc_term(data, piece->length,
				 crc->end - crc->offset - piece->position - piece->length);
}

/* A direct read leaves the data as misaligned as the file has it. */
static void realign(struct lt_chunk *chunk)
{
	for_each_piece(chunk) {
		if ((uintptr_t)(chunk->data + piece->at) % lt_item_word(piece->item)) {
			chunk->data = memmove(chunk->slot->data, chunk->data, chunk->length);
			return;
		}
	}
}

static void finish_piece(struct lt_chunk *chunk, struct lt_piece *piece)
{
	const char *staged = chunk->data + piece->at;
	char *data = resting_place(chunk, piece);

	if (data != staged) {
		memcpy(data, staged, piece->placed_from);
		memcpy(data + piece->placed_to, staged + piece->placed_to,
		       piece->length - piece->placed_to);
	}
	if (piece->item->crc)
		sum_piece(piece, data);
	if (swap_width(piece->item))
		lt_swap_bytes(data, piece->length, swap_width(piece->item));
}

void lt_chunk_filled(struct lt_chunk *chunk)
{
	if (read_is_sound(chunk)) {
		if (chunk->pipeline->scan)
			realign(chunk);
		for_each_piece(chunk)
			finish_piece(chunk, piece);
	}
	deliver(chunk);
}

static int read_piece(struct lt_chunk *chunk, struct lt_piece *piece, struct lt_reader *reader)
{
	struct lt_item *item = piece->item;
	char *to = chunk->route == LT_ROUTE_CHECK ? chunk->data : resting_place(chunk, piece);
	int ret;

	if (chunk->route == LT_ROUTE_TILE) {
		if (!chunk->scratch && !(chunk->scratch = malloc(LT_BOX_SCRATCH)))
			return lt_fail_nomem(&chunk->error);
		return lt_box_gather(&chunk->box, reader, to, swap_width(item), chunk->scratch,
				     &chunk->error);
	}
	ret = lt_reader_read(reader, to, piece->length, item->from + piece->position,
			     &chunk->error);
	if (!ret && chunk->route == LT_ROUTE_CHECK)
		sum_piece(piece, to);
	else if (!ret && swap_width(item))
		lt_swap_bytes(to, piece->length, swap_width(item));
	return ret;
}

/* The routes that read one piece, there and then. */
static void read_now(struct lt_chunk *chunk)
{
	struct lt_piece *piece = chunk->pieces;
	struct lt_item *item = piece->item;
	struct lt_reader own = { .source = item->reader.source };
	struct lt_reader *reader = lt_item_is_stream(item) ? &item->reader : &own;

	reader->bytes_read = 0;
	if (!read_piece(chunk, piece, reader) && piece->last &&
	    !(chunk->pipeline->flags & LT_LOAD_NO_VERIFY))
		lt_reader_finish(reader, &chunk->error);
	chunk->bytes_read = reader->bytes_read;
	read_is_sound(chunk);
}

static int prepare(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;
	struct lt_gpu *gpu = NULL;

	if (p->cancelled || chunk->route == LT_ROUTE_GIVE_UP) {
		chunk->error.code = -ECANCELED;
		return -ECANCELED;
	}
	for_each_piece(chunk) {
		if (lt_place_item(p, piece->item, &chunk->error))
			return chunk->error.code;
		if (crosses_bus(chunk, piece))
			gpu = p->lane->gpu;
	}
	if (chunk->route == LT_ROUTE_GPU_COPY)
		return 0;
	if (lt_slot_prepare(chunk->slot, gpu, &chunk->error))
		return chunk->error.code;
	chunk->data = chunk->slot->data;
	return 0;
}

void lt_chunk_run(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);
	struct lt_item *item = chunk->pieces->item;
	int ret = prepare(chunk);

	if (!ret && chunk->route == LT_ROUTE_EXTENT) {
		lt_extent_read(chunk);
		return;
	}
	if (!ret && item->reader.source)
		read_now(chunk);
	if (lt_item_is_stream(item) && chunk->pieces->last)
		lt_reader_close(&item->reader);
	else if (lt_item_is_stream(item))
		lt_chunk_decoded(chunk);
	deliver(chunk);
}
