// SPDX-License-Identifier: MIT
/* The planner. Once started, it runs under the pipeline's lock, so it does only arithmetic. */
#include "load/plan.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/sums/summed.h"
#include "load/member-crc.h"

#define CAST_ALIGN 64
/* The first chunks for a GPU grow by this much each, so that its link starts early. */
#define RAMP_STEP (512 * KiB)
/* A tile that stays on a GPU is one launch, and needs no slot. */
#define GPU_TILE (128 * MiB)

static const struct lt_source *serial_of(const struct lt_work_item *item)
{
	return item->reader.source ? item->reader.source->serial : NULL;
}

/* Members that are compressed once more have offsets of their own, and keep the caller's order. */
static uint64_t place_in_serial(const struct lt_work_item *item)
{
	return item->reader.source == serial_of(item) ? item->from : 0;
}

static int by_place(const void *left, const void *right)
{
	const struct lt_work_item *a = *(struct lt_work_item *const *)left;
	const struct lt_work_item *b = *(struct lt_work_item *const *)right;
	int by_name = strverscmp(serial_of(a)->name, serial_of(b)->name);

	if (by_name)
		return by_name;
	if (serial_of(a) != serial_of(b))
		return (uintptr_t)serial_of(a) < (uintptr_t)serial_of(b) ? -1 : 1;
	if (place_in_serial(a) != place_in_serial(b))
		return place_in_serial(a) < place_in_serial(b) ? -1 : 1;
	return (a > b) - (a < b);
}

/*
 * A serial source's checksum is at its end. If its first tensor went there, all would be decoded
 * twice, so only the last does, and the others wait for it.
 */
static void leave_checks_to_last(struct lt_work_item **sorted, size_t count)
{
	struct lt_work_item *last = NULL;

	while (count--) {
		struct lt_work_item *item = sorted[count];

		if (item->tied || !item->verify || !item->reader.source->checked_at_end)
			continue;
		if (!last || last->reader.source != item->reader.source) {
			last = item;
			continue;
		}
		item->verify = false;
		item->pieces++;
		item->next_waiter = last->waiters;
		last->waiters = item;
	}
}

/* Each step back in a serial source would decode it again from the front. */
int lt_plan_order(struct lt_pipeline *p, struct lt_error *err)
{
	size_t count = 0;

	for (size_t i = 0; !p->ordered && i < p->count; i++)
		count += !!serial_of(&p->items[i]);
	if (count < 2)
		return 0;
	p->start_order = calloc(p->count, sizeof(struct lt_work_item *));
	if (!p->start_order)
		return lt_fail_nomem(err);
	for (size_t i = 0, taken = 0; i < p->count; i++)
		if (serial_of(&p->items[i]))
			p->start_order[taken++] = &p->items[i];
	qsort(p->start_order, count, sizeof(struct lt_work_item *), by_place);
	/* Items that waited for the last would all be in memory at once. */
	if (!p->consumer->reads_slots && !p->max_pending)
		leave_checks_to_last(p->start_order, count);
	/* The other items keep their places. */
	for (size_t i = p->count; i--;)
		p->start_order[i] =
			serial_of(&p->items[i]) ? p->start_order[--count] : &p->items[i];
	return 0;
}

static struct lt_work_item *next_whole(const struct lt_pipeline *p)
{
	return p->start_order ? p->start_order[p->next] : &p->items[p->next];
}

static struct lt_work_item *next_item(const struct lt_pipeline *p)
{
	struct lt_work_item *item = next_whole(p);

	return item->part_count ? &item->parts[item->parts_planned] : item;
}

static void advance(struct lt_pipeline *p)
{
	struct lt_work_item *item = next_whole(p);

	if (++item->parts_planned >= item->part_count)
		p->next++;
}

/* The item at the planner's cursor, if it may be started on. */
static struct lt_work_item *peek_item(struct lt_pipeline *p)
{
	while (p->next < p->released && next_item(p)->tied)
		p->next++;
	if (p->next == p->released || (p->ordered && p->set_aside))
		return NULL;
	/* A result that waited for its check would not count as pending. */
	if (p->max_pending &&
	    (p->pending >= p->max_pending || lt_member_is_being_checked(next_item(p))))
		return NULL;
	/* A serial source's tensors go one by one, so that each takes over the last decoder. */
	if (p->serial && serial_of(p->serial) == serial_of(next_item(p)))
		return NULL;
	return next_item(p);
}

bool lt_plan_has_work(struct lt_pipeline *p)
{
	return !STAILQ_EMPTY(&p->resumable) || peek_item(p);
}

static struct lt_piece *add_piece(struct lt_chunk *chunk, struct lt_work_item *item,
				  uint64_t position, uint64_t length, uint64_t at)
{
	struct lt_piece *piece = &chunk->pieces[chunk->count++];

	*piece = (struct lt_piece){
		.item = item,
		.position = position,
		.length = (uint32_t)length,
		.out_position = lt_item_scale(item, position, item->dtype),
		.out_length = chunk->route == LT_ROUTE_CHECK ?
				      0 :
				      (uint32_t)lt_item_scale(item, length, item->dtype),
		.at = (uint32_t)at,
		.last = item->fully_planned,
	};
	chunk->length = at + length;
	item->pieces++;
	return piece;
}

/* Whether the slot holds a piece both as it is read, at the bottom, and as cast, at the top. */
static bool casts_in_slot(const struct lt_work_item *item)
{
	return lt_item_casts_on_cpu(item) && !item->to_host;
}

/* How much of a contiguous item to take, with @room left in the chunk. */
static uint64_t piece_length(const struct lt_work_item *item, uint64_t room)
{
	uint64_t left = item->source->nbytes - item->planned, unit = item->unit;
	uint64_t out_unit = lt_item_scale(item, unit, item->dtype), past;
	uint64_t base = item->slab ? item->slab_offset : (uintptr_t)item->to;

	if (casts_in_slot(item))
		room = (room - lt_min(room, CAST_ALIGN)) / (unit + out_unit) * unit;
	if (left <= room)
		return left;
	/* Two threads that fault on one huge page each clear a page, so cut between pages. */
	past = (base + lt_item_scale(item, item->planned + room, item->dtype)) % LT_HUGE_PAGE;
	if (item->to_host && unit <= LT_DIRECT_ALIGN && unit < 2 * out_unit &&
	    past * unit / out_unit + unit <= room)
		room -= past * unit / out_unit;
	return lt_round_down(room, unit);
}

static void add_extent(struct lt_chunk *chunk, struct lt_work_item *item, uint64_t length,
		       uint64_t at)
{
	uint64_t position = item->planned;
	struct lt_piece *piece;

	item->planned += length;
	item->fully_planned = item->planned == item->source->nbytes;
	piece = add_piece(chunk, item, position, length, at);
	if (casts_in_slot(item))
		chunk->converted += lt_round_up(piece->out_length, CAST_ALIGN);
}

/* In order, so that neighbours can share a copy to a GPU. */
static void place_casts(const struct lt_pipeline *p, struct lt_chunk *chunk)
{
	uint64_t out = p->chunk_bytes + LT_SLOT_SLACK - chunk->converted;

	for_each_piece(chunk) {
		if (!casts_in_slot(piece->item))
			continue;
		piece->out = (uint32_t)out;
		out += lt_round_up(piece->out_length, CAST_ALIGN);
	}
}

static bool has_failed(const struct lt_work_item *item)
{
	return item->status || (item->whole && item->whole->status);
}

/* Adds the items that come next in the same file, so that small tensors cost no read each. */
static void add_neighbours(struct lt_pipeline *p, struct lt_chunk *chunk, uint64_t limit)
{
	struct lt_source *source = chunk->pieces[0].item->reader.source;
	struct lt_work_item *item;

	while (chunk->count < LT_PIECES_MAX && (item = peek_item(p))) {
		uint64_t length, at = item->from - chunk->start;

		if (item->route != LT_ROUTE_EXTENT || item->reads_member || has_failed(item) ||
		    item->reader.source != source ||
		    item->to_queue != chunk->pieces->item->to_queue ||
		    item->from < chunk->start + chunk->length ||
		    at > chunk->length + lt_source_costs(source)->gap ||
		    at >= limit - chunk->converted)
			return;
		/* A scan lends the slot itself, and promises alignment. */
		if (p->consumer->reads_slots && at % lt_item_word(item))
			return;
		length = piece_length(item, limit - chunk->converted - at);
		if (!length && item->source->nbytes)
			return;
		add_extent(chunk, item, length, at);
		if (!item->fully_planned)
			return;
		advance(p);
	}
}

/* One look at the file shows that none of these has changed. */
static void add_views(struct lt_pipeline *p, struct lt_chunk *chunk, struct lt_work_item *item)
{
	const struct lt_source *source = item->reader.source;

	do {
		item->fully_planned = true;
		add_piece(chunk, item, 0, 0, 0);
		p->next++;
	} while (chunk->count < LT_PIECES_MAX && (item = peek_item(p)) &&
		 item->route == LT_ROUTE_VIEW && item->reader.source == source);
}

/* Behind a busy CUDA stream nothing can start early, and small chunks would waste its few slots. */
static uint64_t next_limit(struct lt_pipeline *p, const struct lt_work_item *item)
{
	if (!item->to_queue || item->route != LT_ROUTE_EXTENT || p->behind_stream)
		return p->chunk_bytes;
	return lt_min(p->chunk_bytes, ++p->gpu_extents * RAMP_STEP);
}

/* A slot has a cold tile's reads at the bottom, and above them whatever is not for the host. */
static uint64_t read_room(const struct lt_pipeline *p, const struct lt_work_item *item)
{
	struct lt_source *source = item->reader.source;

	if (item->windowed || !source || !lt_source_stored(source) ||
	    item->unit > p->chunk_bytes / 4)
		return 0;
	/* Checksums widen a read to whole blocks, which only tiles of one run have room for. */
	if (lt_source_summed(source) && !item->one_run)
		return 0;
	return item->to_host ? p->chunk_bytes : p->chunk_bytes / 2;
}

static void start_tiles(struct lt_pipeline *p, struct lt_work_item *item)
{
	const struct lt_operand *operands = item->tiler->box.operands;
	uint64_t room = read_room(p, item), limit = item->windowed ? p->window : p->chunk_bytes;
	enum lt_dtype staged = item->dtype == item->source->dtype ? operands->dtype : item->wire;

	if (item->route == LT_ROUTE_GPU_COPY)
		limit = GPU_TILE;
	else if (!item->to_host)
		limit -= room;
	lt_tiler_start(item->tiler, item->order, lt_dtype_count(staged, limit), room,
		       room ? lt_source_costs(item->reader.source)->gap : 0);
}

static void add_crc_read(struct lt_pipeline *p, struct lt_chunk *chunk, struct lt_work_item *item)
{
	uint64_t length = lt_min(item->crc->length - item->checked, p->chunk_bytes);

	chunk->route = LT_ROUTE_CHECK;
	item->checked += length;
	item->fully_planned = item->only_checks && item->checked == item->crc->length;
	add_piece(chunk, item, item->checked - length, length, 0);
}

static void add_tile(struct lt_pipeline *p, struct lt_chunk *chunk, struct lt_work_item *item)
{
	struct lt_tiler *t = item->tiler;
	struct lt_iter *box = &chunk->box;
	struct lt_piece *piece;
	uint64_t length;

	if (!item->planned)
		start_tiles(p, item);
	lt_iter_tile(box, &t->box, &t->tiles, t->next++);
	length = lt_dtype_bytes(box->operands[1].dtype, lt_iter_count(box, 0, box->rank));
	item->planned += length;
	item->fully_planned = t->next == t->count;
	piece = add_piece(chunk, item, lt_dtype_bytes(box->operands[1].dtype, box->operands[0].at),
			  length, 0);
	if (read_room(p, item) && !item->to_host)
		piece->out = (uint32_t)(read_room(p, item) + LT_SLOT_SLACK);
}

void lt_plan_chunk(struct lt_pipeline *p, struct lt_chunk *chunk)
{
	struct lt_work_item *item = STAILQ_FIRST(&p->resumable);
	bool resumed = item;
	uint64_t limit;

	if (resumed) {
		STAILQ_REMOVE_HEAD(&p->resumable, link);
		p->set_aside--;
	} else {
		item = peek_item(p);
		if (lt_item_is_stream(item) && serial_of(item))
			p->serial = item;
	}
	chunk->route = has_failed(item) || p->cancelled ? LT_ROUTE_ABORT : item->route;
	chunk->start = item->from + item->planned;
	chunk->count = 0;
	chunk->converted = 0;
	limit = next_limit(p, item);

	if (chunk->route == LT_ROUTE_VIEW) {
		add_views(p, chunk, item);
		return;
	}
	if (chunk->route == LT_ROUTE_ABORT) {
		item->fully_planned = true;
		add_piece(chunk, item, item->planned, 0, 0);
	} else if (item->reads_member && item->checked < item->crc->length) {
		add_crc_read(p, chunk, item);
	} else if (item->tiler) {
		add_tile(p, chunk, item);
	} else {
		add_extent(chunk, item, piece_length(item, limit), 0);
	}

	/* A compressed item has one chunk at a time. It is set aside while others decode. */
	if (lt_item_is_stream(item) && !item->fully_planned)
		p->set_aside++;
	if (!resumed && (item->fully_planned || lt_item_is_stream(item)))
		advance(p);
	if (chunk->route == LT_ROUTE_EXTENT && item->fully_planned)
		add_neighbours(p, chunk, limit);
	if (chunk->converted)
		place_casts(p, chunk);
}
