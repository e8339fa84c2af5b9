// SPDX-License-Identifier: MIT
/* Reading an extent: from the page cache by this worker, or from the disk by the engine. */
#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"
#include "load/pipeline.h"

/* Below this, a copy from the slot costs less than another entry in the scatter list. */
#define IN_PLACE_MIN (4 * KiB)

static struct lt_source *source_of(const struct lt_chunk *chunk)
{
	return chunk->pieces[0].item->reader.source;
}

static void add_iov(struct lt_chunk *chunk, char *to, uint64_t length)
{
	if (length)
		chunk->iov[chunk->io.count++] = (struct iovec){ to, length };
}

/* Where an engine's read starts and ends: around the chunk, at whole blocks of any checksums. */
static uint64_t reach(const struct lt_chunk *chunk, uint64_t *end)
{
	struct lt_summed *summed = lt_source_summed(source_of(chunk));
	uint64_t block = summed ? summed->sums.block : 1;

	*end = lt_min(lt_round_up(chunk->start + chunk->length, block), source_of(chunk)->size);
	return lt_round_down(chunk->start, block);
}

/*
 * Lists where the bytes go, for a read whose addresses, offset and lengths are all multiples of
 * @align: straight to their destination where they can, and otherwise to their place in the slot.
 */
static void scatter(struct lt_chunk *chunk, uint64_t begin, uint64_t end, uint64_t align)
{
	uint64_t first = lt_round_down(begin, align), done = first;
	char *slot = chunk->slot->data;

	chunk->data = slot + (chunk->start - first);
	chunk->io.offset = first;
	chunk->io.count = 0;
	for (struct lt_piece *piece = chunk->pieces; piece < chunk->pieces + chunk->count;
	     piece++) {
		uint64_t start = chunk->start + piece->at;
		uint64_t from = lt_round_up(start, align),
			 to = lt_round_down(start + piece->length, align);
		char *dest;

		piece->placed_from = piece->placed_to = 0;
		if (!piece->item->to_host || lt_item_casts_on_cpu(piece->item) ||
		    to < from + IN_PLACE_MIN)
			continue;
		dest = piece->item->to + piece->position + (from - start);
		if ((uintptr_t)dest % align)
			continue;
		add_iov(chunk, slot + (done - first), from - done);
		add_iov(chunk, dest, to - from);
		piece->placed_from = (uint32_t)(from - start);
		piece->placed_to = (uint32_t)(to - start);
		done = to;
	}
	add_iov(chunk, slot + (done - first), lt_round_up(end, align) - done);
}

/* Ends in lt_chunk_deliver(). */
static void read_here(struct lt_chunk *chunk, bool in_steps)
{
	struct lt_source *source = source_of(chunk);

	if (!in_steps) {
		chunk->direct = false;
		chunk->bytes_read = chunk->length;
		scatter(chunk, chunk->start, chunk->start + chunk->length, 1);
		if (source->ops->readv(source, chunk->iov, chunk->io.count, chunk->start,
				       &chunk->error) != -EBADMSG) {
			lt_chunk_filled(chunk);
			return;
		}
		/* A piece at a time shows which are damaged. */
		chunk->error.code = 0;
	}
	lt_chunk_read_now(chunk);
	lt_chunk_deliver(chunk);
}

static bool arrived_whole(struct lt_chunk *chunk)
{
	struct lt_summed *summed = lt_source_summed(source_of(chunk));
	uint64_t end;

	reach(chunk, &end);
	if (chunk->result < (ssize_t)(end - chunk->io.offset))
		return false;
	/* Aligning for a direct read can only have added whole blocks before. */
	return !summed || summed->replaced ||
	       lt_sums_match(&summed->sums, chunk->iov, chunk->io.offset, end) == end;
}

static void engine_finished(struct lt_task *task)
{
	struct lt_chunk *chunk = container_of(task, struct lt_chunk, task);
	struct lt_disk *disk = lt_source_stored(source_of(chunk));

	/* Some filesystems accept O_DIRECT at open, and then refuse our alignment. */
	if (chunk->direct && chunk->result == -EINVAL)
		disk->no_direct = true;
	lt_disk_release(disk);
	/* Whatever went wrong, a plain read either gets past it or finds the real reason. */
	if (!arrived_whole(chunk)) {
		read_here(chunk, false);
		return;
	}
	chunk->bytes_read = (uint64_t)chunk->result;
	lt_chunk_filled(chunk);
}

static void io_done(struct lt_io *io, ssize_t result)
{
	struct lt_chunk *chunk = container_of(io, struct lt_chunk, io);

	if (chunk->direct)
		lt_fork_release();
	chunk->result = result;
	lt_pool_post(chunk->pipeline->pool, &chunk->task, engine_finished);
}

/*
 * A direct read faults its new pages in as it is submitted, and one thread submits for the ring.
 * With cores to spare the workers do that instead; with two, they would only be in its way.
 */
static void prefault(const struct lt_chunk *chunk)
{
	if (chunk->pipeline->engine->kind == LT_ENGINE_URING &&
	    chunk->pipeline->ctx->opts.threads <= 2)
		return;
	for (int i = 0; i < chunk->io.count; i++)
		if (chunk->iov[i].iov_len >= LT_HUGE_PAGE / 8)
			lt_pages_populate(chunk->iov[i].iov_base, chunk->iov[i].iov_len);
}

struct lt_io_engine *lt_chunk_engine(struct lt_chunk *chunk, struct lt_disk *disk, int *fd)
{
	struct lt_pipeline *p = chunk->pipeline;
	struct lt_io_engine *engine = p->engine;
	int direct_fd = p->flags & LT_LOAD_KEEP_CACHED ? -1 : lt_disk_direct_fd(disk);

	chunk->direct = direct_fd >= 0;
	*fd = chunk->direct ? direct_fd : disk->fd;
	return !chunk->direct && lt_context_buffered_engine(&engine, p->ctx, NULL) ? NULL : engine;
}

/* False if no engine can be had. */
static bool read_by_engine(struct lt_chunk *chunk, struct lt_disk *disk)
{
	struct lt_io_engine *engine = lt_chunk_engine(chunk, disk, &chunk->io.fd);
	bool keeps = chunk->pipeline->flags & LT_LOAD_KEEP_CACHED;
	uint64_t end, begin = reach(chunk, &end);

	if (!engine)
		return false;
	chunk->io.op = LT_IO_READ;
	chunk->io.iov = chunk->iov;
	chunk->io.done = io_done;
	chunk->io.huge_length = keeps && end - begin >= LT_HUGE_PAGE ? end - begin : 0;
	scatter(chunk, begin, end, chunk->direct ? LT_DIRECT_ALIGN : 1);
	if (chunk->direct) {
		prefault(chunk);
		lt_fork_hold();
	}
	engine->submit(engine, &chunk->io);
	return true;
}

/* Large pieces that are cast go faster a step at a time, through the core's own cache. */
static bool casts_in_steps(struct lt_chunk *chunk)
{
	uint64_t cast = 0;

	for_each_piece(chunk)
		cast += lt_item_casts_on_cpu(piece->item) ? piece->length : 0;
	return cast / chunk->count >= 64 * KiB;
}

void lt_extent_read(struct lt_chunk *chunk)
{
	struct lt_source *source = source_of(chunk);
	struct lt_disk *disk = chunk->length ? lt_source_stored(source) : NULL;

	/* What is cold and packed comes through the page cache, while the chunk queues again. */
	if (!disk && !chunk->advised && lt_source_advise(source, chunk->start, chunk->length)) {
		chunk->advised = true;
		lt_pool_post(chunk->pipeline->pool, &chunk->task, lt_chunk_run);
		return;
	}
	if (disk && !lt_disk_cached(disk, chunk->start, chunk->length) &&
	    !lt_disk_acquire(disk, NULL)) {
		if (read_by_engine(chunk, disk))
			return;
		lt_disk_release(disk);
	}
	read_here(chunk, casts_in_steps(chunk));
}
