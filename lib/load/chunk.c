// SPDX-License-Identifier: MIT
/* A chunk's steps on the CPU: read, decode, verify, convert. */
#include "load/chunk.h"

#include <stdlib.h>

#include "base/error.h"
#include "load/cast.h"
#include "load/place.h"

/* A cast or a swap follows each read of this much, while that is still in the core's cache. */
#define CAST_STEP (192 * KiB)
/* Likewise for statistics. Whole runs of any real dtype, so that the steps change no sum. */
#define CONSUMER_STEP (48 * (uint64_t)LT_STATS_RUN)

/* Where the CPU leaves a piece: its destination on the host, or else the slot. */
static char *cpu_destination(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	const struct lt_work_item *item = piece->item;

	return item->to_host && piece->length ? item->to + piece->out_position :
						lt_piece_staged(chunk, piece);
}

/* A file that changed under the read explains any other failure, and voids a success. */
bool lt_chunk_check(struct lt_chunk *chunk)
{
	lt_source_check(chunk->pieces->item->reader.source, &chunk->error);
	return !chunk->error.code;
}

/* Where a piece starts in its source. */
static uint64_t start_of(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	return (chunk->route == LT_ROUTE_CHECK ? piece->item->crc->offset : piece->item->from) +
	       piece->position;
}

/* Adds to the CRC, undoes quirks and casts: for @length bytes, from @done into the piece. */
static void process_bytes(struct lt_chunk *chunk, struct lt_piece *piece, char *data, uint64_t done,
			  uint64_t length)
{
	const struct lt_work_item *item = piece->item;
	const struct lt_crc_range *crc = item->crc;
	enum lt_dtype from = item->source->dtype;
	struct lt_iter it;

	if (crc && item->reads_member == (chunk->route == LT_ROUTE_CHECK))
		piece->crc ^= lt_crc_term(data, length,
					  crc->end - start_of(chunk, piece) - done - length);
	if (chunk->route == LT_ROUTE_CHECK || !length)
		return;
	lt_quirks_undo(data, length, from, item->source->quirks);
	if (!lt_item_casts_on_cpu(item))
		return;
	lt_iter_flat(&it, cpu_destination(chunk, piece) + lt_item_scale(item, done, item->wire),
		     item->wire, data, from, lt_dtype_count(from, length));
	lt_cast_on_cpu(chunk, piece, &it);
}

/* A direct read leaves the data as misaligned as the file has it. */
static void realign(struct lt_chunk *chunk)
{
	for_each_piece(chunk) {
		if (!piece->out &&
		    (uintptr_t)(chunk->data + piece->at) % lt_item_word(piece->item)) {
			chunk->data = memmove(chunk->slot->data, chunk->data, chunk->length);
			return;
		}
	}
}

static void finish_piece(struct lt_chunk *chunk, struct lt_piece *piece)
{
	char *staged = chunk->data + piece->at;
	char *data = lt_item_casts_on_cpu(piece->item) ? staged : cpu_destination(chunk, piece);

	if (data != staged) {
		memcpy(data, staged, piece->placed_from);
		memcpy(data + piece->placed_to, staged + piece->placed_to,
		       piece->length - piece->placed_to);
	}
	process_bytes(chunk, piece, data, 0, piece->length);
}

void lt_chunk_filled(struct lt_chunk *chunk)
{
	if (lt_chunk_check(chunk)) {
		if (chunk->pipeline->consumer->reads_slots)
			realign(chunk);
		for_each_piece(chunk)
			finish_piece(chunk, piece);
	}
	lt_chunk_deliver(chunk);
}

bool lt_piece_goes_to_consumer(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	return chunk->pipeline->consumer->process_step && chunk->route == LT_ROUTE_EXTENT &&
	       piece->length && !lt_item_casts_on_cpu(piece->item) &&
	       lt_source_stored(piece->item->reader.source);
}

/* malloc() gives a thread the same memory each time, which is then in its core's cache. */
static int read_for_consumer(struct lt_chunk *chunk, struct lt_piece *piece,
			     struct lt_reader *reader)
{
	char *memory = malloc(CONSUMER_STEP + 64), *to;
	int ret = 0;

	if (!memory)
		return lt_fail_nomem(&chunk->error);
	to = memory + -(uintptr_t)memory % 64;
	piece->processed = true;
	for (uint64_t length, done = 0; done < piece->length; done += length) {
		length = lt_min(piece->length - done, CONSUMER_STEP);
		ret = lt_reader_read(reader, to, length, start_of(chunk, piece) + done,
				     &chunk->error);
		if (ret)
			break;
		process_bytes(chunk, piece, to, done, length);
		chunk->pipeline->consumer->process_step(chunk, piece, to, done, length);
	}
	free(memory);
	return ret;
}

static int read_piece(struct lt_chunk *chunk, struct lt_piece *piece, struct lt_reader *reader)
{
	const struct lt_work_item *item = piece->item;
	bool check = chunk->route == LT_ROUTE_CHECK, cast = !check && lt_item_casts_on_cpu(item);
	uint64_t step = cast || item->source->quirks ?
				lt_max(lt_round_down(CAST_STEP, item->unit), item->unit) :
				piece->length;
	char *to;

	if ((cast || chunk->route == LT_ROUTE_TILE) && !chunk->scratch &&
	    !(chunk->scratch = aligned_alloc(LT_DIRECT_ALIGN, LT_BOX_SCRATCH)))
		return lt_fail_nomem(&chunk->error);
	if (chunk->route == LT_ROUTE_TILE)
		return lt_tile_gather(chunk, reader);
	if (lt_piece_goes_to_consumer(chunk, piece))
		return read_for_consumer(chunk, piece, reader);

	to = cast ? chunk->scratch : check ? chunk->data : cpu_destination(chunk, piece);
	for (uint64_t length, done = 0; done < piece->length; done += length) {
		length = lt_min(piece->length - done, step);
		if (lt_reader_read(reader, to, length, start_of(chunk, piece) + done,
				   &chunk->error))
			return chunk->error.code;
		process_bytes(chunk, piece, to, done, length);
		to += cast ? 0 : length;
	}
	return 0;
}

void lt_chunk_read_now(struct lt_chunk *chunk)
{
	struct lt_work_item *item = chunk->pieces->item;
	struct lt_reader own = { .source = item->reader.source };
	struct lt_reader *reader = lt_item_is_stream(item) ? &item->reader : &own;

	chunk->direct = false;
	reader->bytes_read = 0;
	for_each_piece(chunk) {
		if (!chunk->error.code && !read_piece(chunk, piece, reader) && piece->last &&
		    piece->item->verify)
			lt_reader_finish(reader, &chunk->error);
		/* Damage fails only the tensors that share a block with it, not a whole read. */
		if (chunk->error.code == -EBADMSG && chunk->count > 1 &&
		    !lt_source_check(reader->source, NULL)) {
			lt_pipeline_fail_item(chunk->pipeline, piece->item, &chunk->error);
			chunk->error.code = 0;
		}
	}
	chunk->bytes_read = reader->bytes_read;
	lt_reader_close(&own);
	lt_chunk_check(chunk);
}

/* The pipeline may be gone by the time that the token is left, so that does not touch it. */
static struct lt_cancel *enter_token(struct lt_chunk *chunk)
{
	return lt_cancel_enter(lt_chunk_is_remote(chunk) ? &chunk->pipeline->token : NULL);
}

static void finish_fetch(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);
	struct lt_cancel *before = enter_token(chunk);

	lt_fetch_finish(&chunk->fetch, NULL, &chunk->error);
	chunk->direct = chunk->fetch.direct;
	chunk->bytes_read = chunk->fetch.bytes_read;
	if (chunk->route == LT_ROUTE_TILE)
		lt_tile_fetched(chunk);
	else
		lt_extent_fetched(chunk);
	lt_cancel_enter(before);
}

void lt_chunk_fetch_done(struct lt_fetch *fetch)
{
	struct lt_chunk *chunk = container_of(fetch, struct lt_chunk, fetch);

	lt_pool_post(chunk->pipeline->pool, &chunk->task, finish_fetch);
}

/* Memory on a GPU is not needed until the chunk is delivered, and nor is a pinned slot. */
static int prepare(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	if (p->cancelled || chunk->route == LT_ROUTE_ABORT || lt_cancel_check(NULL)) {
		chunk->error.code = -ECANCELED;
		return -ECANCELED;
	}
	lt_place_ahead(p, chunk->pieces->item);
	for_each_piece(chunk)
		if (piece->item->to_host && lt_place_item(p, piece->item, &chunk->error))
			return chunk->error.code;
	if (!lt_chunk_needs_slot(chunk))
		return 0;
	if (lt_slot_map(chunk->slot, &chunk->error))
		return chunk->error.code;
	chunk->data = chunk->slot->data;
	return 0;
}

/*
 * The planner posts under the lock, so this chunk goes behind all that are planned with it. If it
 * came before them, the workers could all be waiting for reads while the others had yet to start.
 */
void lt_chunk_requeue(struct lt_chunk *chunk)
{
	struct lt_pipeline *p = chunk->pipeline;

	chunk->advised = true;
	lt_monitor_lock(&p->monitor);
	lt_pool_post(p->pool, &chunk->task, lt_chunk_run);
	lt_monitor_unlock(&p->monitor);
}

static void run(struct lt_chunk *chunk)
{
	struct lt_work_item *item = chunk->pieces->item;
	int ret = prepare(chunk);

	if (!ret && chunk->route == LT_ROUTE_EXTENT) {
		lt_extent_read(chunk);
		return;
	}
	if (!ret && chunk->route == LT_ROUTE_TILE && lt_tile_submit(chunk))
		return;
	if (!ret && chunk->route == LT_ROUTE_VIEW)
		lt_chunk_check(chunk);
	else if (!ret && item->reader.source)
		lt_chunk_read_now(chunk);
	if (lt_item_is_stream(item) && chunk->pieces->last)
		lt_reader_close(&item->reader);
	if (lt_item_is_stream(item))
		lt_chunk_decoded(chunk);
	lt_chunk_deliver(chunk);
}

void lt_chunk_run(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);
	struct lt_cancel *before = enter_token(chunk);

	run(chunk);
	lt_cancel_enter(before);
}
