// SPDX-License-Identifier: MIT
/* Reading a tile: from the page cache by this worker, or from the disk as a batch of reads. */
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "load/pipeline.h"

struct lt_run {
	struct lt_io io;
	struct iovec iov;
	struct lt_chunk *chunk;
	uint64_t needed; /* of the read, which may go past the end of the file */
};

void lt_tile_staged(struct lt_iter *it, const struct lt_chunk *chunk, unsigned int operand,
		    char *data)
{
	const struct lt_item *item = chunk->pieces->item;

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
static void aim(struct lt_iter *it, const struct lt_chunk *chunk)
{
	const struct lt_item *item = chunk->pieces->item;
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
	const struct lt_item *item = chunk->pieces->item;
	struct lt_piece_cast cast;
	struct lt_box_source gather = { reader, item->from, item->source, chunk->scratch,
					lt_cast_begin(&cast, chunk, chunk->pieces) };
	struct lt_iter tile;
	int ret;

	aim(&tile, chunk);
	ret = lt_box_gather(&tile, &gather, &chunk->error);
	if (!ret)
		lt_cast_end(&cast, chunk, chunk->pieces);
	return ret;
}

static void unpack(struct lt_chunk *chunk)
{
	const struct lt_item *item = chunk->pieces->item;
	struct lt_piece_cast cast;
	struct lt_iter tile, runs;
	struct lt_cursor c;
	uint64_t length = lt_box_runs(&runs, &chunk->box, &item->tiler->cold, item->from);
	char *data = chunk->slot->data + runs.operands[1].at % LT_DIRECT_ALIGN;

	lt_cursor_start(&c, &runs);
	for (bool more = item->source->quirks; more; more = lt_cursor_step(&c, &runs, 1, runs.rank))
		lt_quirks_undo(data + c.at[0], length, item->source->dtype, item->source->quirks);
	aim(&tile, chunk);
	lt_box_unpack(&tile, &item->tiler->cold, data, lt_cast_begin(&cast, chunk, chunk->pieces));
	lt_cast_end(&cast, chunk, chunk->pieces);
}

static void batch_finished(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);
	struct lt_disk *disk = lt_source_disk(chunk->pieces->item->reader.source);

	if (chunk->direct && chunk->result == -EINVAL)
		disk->no_direct = true;
	lt_disk_release(disk);
	/* As with an extent, a plain read gets past a failure or finds its reason. */
	if (chunk->result < 0) {
		lt_chunk_read_now(chunk);
	} else {
		chunk->bytes_read = chunk->batch_bytes;
		if (lt_chunk_is_sound(chunk))
			unpack(chunk);
	}
	lt_chunk_deliver(chunk);
}

static void count_off(struct lt_chunk *chunk)
{
	if (--chunk->reading)
		return;
	if (chunk->direct)
		lt_fork_release();
	lt_pool_post(chunk->pipeline->pool, &chunk->task, batch_finished);
}

static void run_done(struct lt_io *io, ssize_t result)
{
	struct lt_run *run = container_of(io, struct lt_run, io);

	if (result < (ssize_t)run->needed)
		run->chunk->result = result < 0 ? result : -EIO;
	else
		run->chunk->batch_bytes += (uint64_t)result;
	count_off(run->chunk);
}

/* False if the tile is cached, or if an engine or memory cannot be had. */
static bool submit_batch(struct lt_chunk *chunk, struct lt_disk *disk)
{
	const struct lt_item *item = chunk->pieces->item;
	struct lt_io_engine *engine;
	struct lt_cursor c;
	struct lt_iter runs;
	uint64_t length = lt_box_runs(&runs, &chunk->box, &item->tiler->cold, item->from);
	uint64_t first = runs.operands[1].at, last = first, align;
	struct lt_run *run;
	int fd;

	for (uint32_t d = 1; d < runs.rank; d++)
		last += (runs.dims[d].size - 1) * runs.dims[d].stride[1];
	if (lt_disk_cached(disk, first, length) &&
	    (last == first || lt_disk_cached(disk, last, length)))
		return false;
	if (!chunk->runs)
		chunk->runs = malloc(LT_RUNS_MAX * sizeof(*chunk->runs));
	if (!(run = chunk->runs) || !(engine = lt_chunk_engine(chunk, disk, &fd)))
		return false;

	align = chunk->direct ? LT_DIRECT_ALIGN : 1;
	chunk->result = 0;
	chunk->batch_bytes = 0;
	chunk->reading = 1;
	if (chunk->direct)
		lt_fork_hold();
	lt_cursor_start(&c, &runs);
	do {
		uint64_t lead = c.at[1] % align;

		*run = (struct lt_run){
			.io = { .op = LT_IO_READ,
				.fd = fd,
				.count = 1,
				.iov = &run->iov,
				.offset = c.at[1] - lead,
				.done = run_done },
			.iov = { chunk->slot->data + (first % LT_DIRECT_ALIGN + c.at[0] - lead),
				 lt_round_up(lead + length, align) },
			.chunk = chunk,
			.needed = lead + length,
		};
		chunk->reading++;
		engine->submit(engine, &run++->io);
	} while (lt_cursor_step(&c, &runs, 1, runs.rank));
	count_off(chunk);
	return true;
}

bool lt_tile_submit(struct lt_chunk *chunk)
{
	const struct lt_item *item = chunk->pieces->item;
	struct lt_disk *disk = item->tiler->cold.runs ? lt_source_disk(item->reader.source) : NULL;

	if (!disk || lt_disk_acquire(disk, NULL))
		return false;
	if (submit_batch(chunk, disk))
		return true;
	lt_disk_release(disk);
	return false;
}
