// SPDX-License-Identifier: MIT
/* Reading a tile: from the page cache by this worker, or from storage by a fetch of its runs. */
#include <stdlib.h>

#include "io/sums/summed.h"
#include "load/cast.h"
#include "load/pipeline.h"

void lt_tile_staged(struct lt_iter *it, const struct lt_chunk *chunk, unsigned int operand,
		    char *data)
{
	const struct lt_work_item *item = chunk->pieces->item;

	/* In the destination's order, so that the tile is often one run there too. */
	lt_iter_copy(it, &chunk->box);
	it->operands[0].data = item->to;
	lt_iter_sort(it, 0, 0, it->rank);
	lt_iter_pack(it, operand, 0, it->rank);
	it->operands[operand].data = data;
	if (item->dtype != item->source->dtype)
		it->operands[operand].dtype = item->wire;
}

/* The tile in the chunk's order, going to where the CPU leaves it. */
static void init_cpu_copy(struct lt_iter *it, const struct lt_chunk *chunk)
{
	const struct lt_work_item *item = chunk->pieces->item;
	struct lt_iter staged;

	lt_iter_copy(it, &chunk->box);
	it->operands[0].data = item->to;
	if (item->to_host)
		return;
	lt_tile_staged(&staged, chunk, 0, lt_piece_staged(chunk, chunk->pieces));
	it->operands[0] = staged.operands[0];
	for (uint32_t d = 0; d < it->rank; d++) {
		it->dims[d].stride[0] = 1;
		for (const struct lt_dim *inner = chunk->box.dims;
		     inner < chunk->box.dims + it->rank; inner++)
			if (inner->stride[0] < chunk->box.dims[d].stride[0])
				it->dims[d].stride[0] *= inner->size;
	}
}

int lt_tile_gather(struct lt_chunk *chunk, struct lt_reader *reader)
{
	const struct lt_work_item *item = chunk->pieces->item;
	struct lt_piece_cast cast;
	struct lt_box_source gather = { .reader = reader,
					.origin = item->from,
					.tensor = item->source,
					.scratch = chunk->scratch,
					.cpu = lt_cast_begin(&cast, chunk, chunk->pieces),
					.crc = item->reads_member ? NULL : item->crc,
					.sum = &chunk->pieces->crc };
	struct lt_iter tile;
	int ret;

	init_cpu_copy(&tile, chunk);
	ret = lt_box_gather(&tile, &gather, &chunk->error);
	if (!ret)
		lt_cast_end(&cast, chunk, chunk->pieces);
	return ret;
}

static void unpack(struct lt_chunk *chunk)
{
	const struct lt_work_item *item = chunk->pieces->item;
	struct lt_piece_cast cast;
	struct lt_iter tile, runs;
	struct lt_cursor c;
	uint64_t length = lt_box_runs(&runs, &chunk->box, &item->tiler->cold, item->from);
	char *data = chunk->data;

	if (item->crc && !item->reads_member)
		chunk->pieces->crc =
			lt_crc_term(data, length, item->crc->end - runs.operands[1].at - length);
	lt_cursor_start(&c, &runs);
	for (bool more = item->source->quirks; more; more = lt_cursor_step(&c, &runs, 1, runs.rank))
		lt_quirks_undo(data + c.at[0], length, item->source->dtype, item->source->quirks);
	init_cpu_copy(&tile, chunk);
	lt_box_unpack(&tile, &item->tiler->cold, data, lt_cast_begin(&cast, chunk, chunk->pieces));
	lt_cast_end(&cast, chunk, chunk->pieces);
}

void lt_tile_fetched(struct lt_chunk *chunk)
{
	/* A read through the checksums finds out what a mismatch means. */
	if (!chunk->error.code && !lt_chunk_matches_sums(chunk, chunk->runs))
		lt_chunk_read_now(chunk);
	else if (lt_chunk_check(chunk))
		unpack(chunk);
	lt_chunk_deliver(chunk);
}

/* False if the tile is cached, or if the fetch cannot be made. */
static bool start_fetch(struct lt_chunk *chunk, struct lt_source *file)
{
	const struct lt_work_item *item = chunk->pieces->item;
	bool keep_cached = chunk->pipeline->flags & LT_LOAD_KEEP_CACHED;
	struct lt_fetch *fetch = &chunk->fetch;
	struct lt_cursor c;
	struct lt_iter runs;
	uint64_t length = lt_box_runs(&runs, &chunk->box, &item->tiler->cold, item->from);
	uint64_t first = runs.operands[1].at, last = first;
	uint64_t end = first + length, begin = lt_chunk_widen(chunk, first, &end);
	char *data = chunk->slot->data + begin % LT_DIRECT_ALIGN;

	for (uint32_t d = 1; d < runs.rank; d++)
		last += (runs.dims[d].size - 1) * runs.dims[d].stride[1];
	if (lt_source_cached(file, first, length) &&
	    (last == first || lt_source_cached(file, last, length)))
		return false;
	if (!chunk->runs && !(chunk->runs = malloc(LT_RUNS_MAX * sizeof(*chunk->runs))))
		return false;

	fetch->ranges = chunk->runs;
	chunk->data = data + (first - begin);
	lt_cursor_start(&c, &runs);
	do {
		/* Only the first can fail, as the others are read in the same way. */
		if (lt_fetch_add(fetch, file, keep_cached, NULL) < 0)
			return false;
		lt_fetch_place(&fetch->ranges[fetch->count - 1], data + c.at[0],
			       c.at[1] - first + begin, c.at[1] - first + end);
	} while (lt_cursor_step(&c, &runs, 1, runs.rank));
	lt_fetch_start(fetch);
	return true;
}

bool lt_tile_submit(struct lt_chunk *chunk)
{
	const struct lt_work_item *item = chunk->pieces->item;

	if (item->tiler->cold.runs == 1 ||
	    (item->tiler->cold.runs && !lt_source_summed(item->reader.source)))
		return start_fetch(chunk, lt_source_stored(item->reader.source));
	if (chunk->advised || !lt_box_advise(&chunk->box, item->reader.source, item->from))
		return false;
	lt_chunk_requeue(chunk);
	return true;
}
