/* SPDX-License-Identifier: MIT */
/*
 * A chunk is the pipeline's unit of work: one read, tile or GPU copy, which has pieces of one or
 * more items. It belongs to one thread at a time, so it has no lock.
 */
#ifndef LT_LOAD_CHUNK_H
#define LT_LOAD_CHUNK_H

#include "io/cache.h"
#include "io/fetch.h"
#include "load/item.h"
#include "load/staging.h"

#define LT_PIECES_MAX 256

/* The part of an item that one chunk moves. */
struct lt_piece {
	struct lt_work_item *item;
	uint64_t position, out_position; /* in contiguous copies of the source and of the result */
	uint32_t length, out_length;
	uint32_t out; /* where in the slot it is gathered or cast to; 0 if it stays at @at */
	uint32_t at; /* from the chunk's data, and from its start in the source */
	uint32_t placed_from, placed_to; /* the part that is read straight to its destination */
	uint32_t crc;
	bool last;
	bool processed; /* it went to the consumer in steps, and is not in the slot */
};

struct lt_chunk {
	struct lt_pipeline *pipeline;
	struct lt_chunk *next; /* in the list of all the pipeline's chunks */
	STAILQ_ENTRY(lt_chunk) link;
	struct lt_task task;
	struct lt_claim claim;
	struct lt_fetch fetch;
	struct lt_fetch_range extent; /* the fetch's one range, unless it has @runs */
	/* The last that it used, to which @transfer and @gpu_scratch belong. */
	struct lt_copy_queue *copy_queue;
	struct lt_transfer transfer;
	struct lt_slot *slot, own_slot;
	struct lt_slot_group own_group;
	/* These come on first use. */
	char *scratch;
	struct lt_storage *gpu_scratch;
	/* A struct lt_cast_fault for each piece, and a pinned copy of them. */
	struct lt_storage *gpu_faults, *faults;
	struct lt_fetch_range *runs;
	void *results; /* the consumer's, from malloc() */

	enum lt_route route;
	uint64_t start, length; /* of an extent */
	uint64_t converted; /* bytes at the top of the slot that casts write to */
	char *data; /* within the slot */
	bool direct; /* it was read around the page cache */
	bool advised; /* its bytes are on their way into a cache */
	bool accounted, retired;
	bool checks_on_gpu; /* some of its casts, since it was last delivered */
	bool left_gpu; /* it has come from one GPU, and is on its way to another */
	uint64_t bytes_read;
	unsigned int count;
	struct lt_error error; /* fails all its pieces' items, if error.code is set */
	struct lt_piece pieces[LT_PIECES_MAX];
	struct iovec iov[2 * LT_PIECES_MAX + 1];
	struct lt_iter box;
};

#define for_each_piece(chunk)                                                                    \
	for (struct lt_piece *piece = (chunk)->pieces; piece < (chunk)->pieces + (chunk)->count; \
	     piece++)

static inline char *lt_piece_staged(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	return piece->out ? chunk->slot->data + piece->out : chunk->data + piece->at;
}

static inline bool lt_chunk_needs_slot(const struct lt_chunk *chunk)
{
	return chunk->route != LT_ROUTE_ABORT && chunk->route != LT_ROUTE_GPU_COPY &&
	       chunk->route != LT_ROUTE_VIEW;
}

static inline bool lt_chunk_is_remote(const struct lt_chunk *chunk)
{
	const struct lt_source *source = chunk->pieces->item->reader.source;

	return source && lt_cache_serves(source);
}

/* chunk.c */
/* The task of a chunk that has its slot. */
void lt_chunk_run(struct lt_task *task);
/* Runs the chunk again after the others that are queued, once it has advised its source. */
void lt_chunk_requeue(struct lt_chunk *chunk);
/* The @done of its fetch. A worker goes on with lt_extent_fetched() or lt_tile_fetched(). */
void lt_chunk_fetch_done(struct lt_fetch *fetch);
/* Goes on once an extent has been read, or has failed. */
void lt_chunk_filled(struct lt_chunk *chunk);

/* Whether a cached piece is read for the consumer's process_step, and not into the slot. */
bool lt_piece_goes_to_consumer(const struct lt_chunk *chunk, const struct lt_piece *piece);
/* Reads and converts each piece on this thread. */
void lt_chunk_read_now(struct lt_chunk *chunk);
/* Whether it has no error, and its source is unchanged. Sets the error if that has changed. */
bool lt_chunk_check(struct lt_chunk *chunk);

/* extent.c */
/* Ends, now or later, in lt_chunk_deliver(). */
void lt_extent_read(struct lt_chunk *chunk);
void lt_extent_fetched(struct lt_chunk *chunk);
/* Widens a range of the chunk's source to whole blocks of any checksums, and returns its start. */
uint64_t lt_chunk_widen(const struct lt_chunk *chunk, uint64_t start, uint64_t *end);
/* Whether such a range, once it is fetched, matches them. */
bool lt_chunk_matches_sums(const struct lt_chunk *chunk, const struct lt_fetch_range *range);

/* tile.c */
/* If the tile is cold, returns true, and sees the chunk through to lt_chunk_deliver(). */
bool lt_tile_submit(struct lt_chunk *chunk);
void lt_tile_fetched(struct lt_chunk *chunk);
int lt_tile_gather(struct lt_chunk *chunk, struct lt_reader *reader);
/* The chunk's tile, with one operand replaced by its staged form at @data. */
void lt_tile_staged(struct lt_iter *it, const struct lt_chunk *chunk, unsigned int operand,
		    char *data);

/* deliver.c */
/* Gives up what the chunk has on its copy queue's GPU, where it has nothing queued. */
void lt_chunk_leave_copy_queue(struct lt_chunk *chunk);
/* Queues the chunk's work for a GPU, if it has any, and retires it once that is done. */
void lt_chunk_deliver(struct lt_chunk *chunk);

#endif
