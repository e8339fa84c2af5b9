// SPDX-License-Identifier: MIT
/* The planner. It runs under the pipeline's lock, so it does only arithmetic. */
#include "base/pages.h"
#include "load/pipeline.h"

/* Tensors this close share a read. It spans the headers between an archive's members. */
#define GAP_MAX (16 * KiB)

/* The item at the planner's cursor, if it may be started on. */
static struct lt_item *peek_item(struct lt_pipeline *p)
{
	while (p->next < p->count && p->items[p->next].follows)
		p->next++;
	if (p->next == p->count || (p->ordered && p->streams))
		return NULL;
	return &p->items[p->next];
}

bool lt_plan_has_work(struct lt_pipeline *p)
{
	return !STAILQ_EMPTY(&p->resumable) || peek_item(p);
}

static void add_piece(struct lt_chunk *chunk, struct lt_item *item, uint64_t position,
		      uint64_t length, uint64_t at)
{
	chunk->pieces[chunk->count++] = (struct lt_piece){
		.item = item,
		.position = position,
		.length = (uint32_t)length,
		.at = (uint32_t)at,
		.last = item->sealed,
	};
	chunk->length = at + length;
	item->pieces++;
}

/* How much of a contiguous item to take, with @room left in the chunk. */
static uint64_t measure(const struct lt_item *item, uint64_t room)
{
	uint64_t left = item->source->nbytes - item->planned;
	uint64_t base = item->slab ? item->slab_offset : (uintptr_t)item->to;
	uint64_t past = (base + item->planned + room) % LT_HUGE_PAGE;

	if (left <= room)
		return left;
	/* Two threads that fault on one huge page each clear a page, so cut between pages. */
	if (item->to_host && lt_item_unit(item) <= LT_BLOCK)
		room -= lt_min(past, room);
	return lt_round_down(room, lt_item_unit(item));
}

static void take(struct lt_chunk *chunk, struct lt_item *item, uint64_t length, uint64_t at)
{
	uint64_t position = item->planned;

	item->planned += length;
	item->sealed = item->planned == item->source->nbytes;
	add_piece(chunk, item, position, length, at);
}

/* Adds the items that come next in the same file, so that small tensors cost no read each. */
static void take_neighbours(struct lt_pipeline *p, struct lt_chunk *chunk)
{
	const struct lt_source *source = chunk->pieces[0].item->reader.source;
	struct lt_item *item;

	while (chunk->count < LT_PIECES_MAX && (item = peek_item(p))) {
		uint64_t length, at = item->from - chunk->start;

		if (item->route != LT_ROUTE_EXTENT || item->reader.source != source ||
		    item->from < chunk->start + chunk->length || at > chunk->length + GAP_MAX ||
		    at >= LT_CHUNK)
			return;
		/* A scan lends the slot itself, and promises alignment. */
		if (p->scan && at % lt_item_word(item))
			return;
		length = measure(item, LT_CHUNK - at);
		if (!length && item->source->nbytes)
			return;
		take(chunk, item, length, at);
		if (!item->sealed)
			return;
		p->next++;
	}
}

static void take_tile(struct lt_pipeline *p, struct lt_chunk *chunk, struct lt_item *item)
{
	if (item->crc && item->checked < item->crc->length) {
		uint64_t length = lt_min(item->crc->length - item->checked, LT_CHUNK);

		chunk->route = LT_ROUTE_CHECK;
		add_piece(chunk, item, item->checked, length, 0);
		item->checked += length;
		return;
	}
	if (!item->planned && !item->to_host)
		lt_tiler_start(item->tiler, LT_TILES_LOGICAL, p->window);
	else if (!item->planned)
		lt_tiler_start(item->tiler,
			       lt_item_is_stream(item) ? LT_TILES_AS_STORED : LT_TILES_BALANCED,
			       LT_CHUNK);
	lt_tiler_next(item->tiler, &chunk->box);
	item->planned += lt_box_nbytes(&chunk->box);
	item->sealed = item->tiler->done;
	add_piece(chunk, item, chunk->box.to, lt_box_nbytes(&chunk->box), 0);
}

void lt_plan_chunk(struct lt_pipeline *p, struct lt_chunk *chunk)
{
	struct lt_item *item = STAILQ_FIRST(&p->resumable);
	bool resumed = item;

	if (resumed) {
		STAILQ_REMOVE_HEAD(&p->resumable, link);
		p->streams--;
	} else {
		item = peek_item(p);
	}
	chunk->route = item->status || p->cancelled ? LT_ROUTE_GIVE_UP : item->route;
	chunk->start = item->from + item->planned;
	chunk->count = 0;

	if (chunk->route == LT_ROUTE_GIVE_UP) {
		item->sealed = true;
		add_piece(chunk, item, item->planned, 0, 0);
	} else if (chunk->route == LT_ROUTE_TILE) {
		take_tile(p, chunk, item);
	} else {
		take(chunk, item, measure(item, LT_CHUNK), 0);
	}

	/* A stream has one chunk at a time. It is set aside, so that others decode meanwhile. */
	if (lt_item_is_stream(item) && !item->sealed)
		p->streams++;
	if (!resumed && (item->sealed || lt_item_is_stream(item)))
		p->next++;
	if (chunk->route == LT_ROUTE_EXTENT && item->sealed)
		take_neighbours(p, chunk);
}
