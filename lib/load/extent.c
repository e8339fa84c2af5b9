// SPDX-License-Identifier: MIT
/* Reading an extent: from the page cache by this worker, or from storage by a fetch. */
#include <errno.h>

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
		chunk->iov[chunk->extent.request.count++] = (struct iovec){ to, length };
}

uint64_t lt_chunk_widen(const struct lt_chunk *chunk, uint64_t start, uint64_t *end)
{
	struct lt_summed *summed = lt_source_summed(source_of(chunk));
	uint64_t block = summed ? summed->sums.block : 1;

	*end = lt_min(lt_round_up(*end, block), source_of(chunk)->size);
	return lt_round_down(start, block);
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
	chunk->extent.request.offset = first;
	chunk->extent.request.count = 0;
	for_each_piece(chunk) {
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
		if (source->ops->readv(source, chunk->iov, chunk->extent.request.count,
				       chunk->start, &chunk->error) != -EBADMSG) {
			lt_chunk_filled(chunk);
			return;
		}
		/* A piece at a time shows which are damaged. */
		chunk->error.code = 0;
	}
	lt_chunk_read_now(chunk);
	lt_chunk_deliver(chunk);
}

bool lt_chunk_matches_sums(const struct lt_chunk *chunk, const struct lt_fetch_range *range)
{
	struct lt_summed *summed = lt_source_summed(source_of(chunk));

	/* Aligning for a direct read can only have added whole blocks before. */
	return !summed || summed->replaced ||
	       lt_sums_match(&summed->sums, range->request.iov, range->request.offset,
			     range->end) == range->end;
}

void lt_extent_fetched(struct lt_chunk *chunk)
{
	/* A read through the checksums finds out what a mismatch means. */
	if (chunk->error.code || lt_chunk_matches_sums(chunk, &chunk->extent))
		lt_chunk_filled(chunk);
	else
		read_here(chunk, false);
}

static bool keeps_cached(struct lt_chunk *chunk)
{
	for_each_piece(chunk)
		if (piece->item->mapped)
			return true;
	return chunk->pipeline->flags & LT_LOAD_KEEP_CACHED;
}

/* False if the fetch cannot be made, which leaves a plain read to find the reason. */
static bool start_fetch(struct lt_chunk *chunk, struct lt_source *file)
{
	bool keep_cached = keeps_cached(chunk);
	struct lt_request *request = &chunk->extent.request;
	uint64_t end = chunk->start + chunk->length;
	uint64_t begin = lt_chunk_widen(chunk, chunk->start, &end);

	chunk->fetch.ranges = &chunk->extent;
	if (lt_fetch_add(&chunk->fetch, file, keep_cached, NULL) < 0)
		return false;
	chunk->extent.end = end;
	request->iov = chunk->iov;
	request->cache_length = keep_cached && end - begin >= LT_HUGE_PAGE ? end - begin : 0;
	/* Whole pages, even where sectors would do: they are what lands in place. */
	scatter(chunk, begin, end, request->align > 1 ? LT_DIRECT_ALIGN : 1);
	lt_fetch_start(&chunk->fetch);
	return true;
}

/* A large piece that is cast, swapped or summarised goes faster in steps that stay cached. */
static bool goes_in_steps(struct lt_chunk *chunk)
{
	uint64_t bytes = 0;

	for_each_piece(chunk)
		if (lt_item_casts_on_cpu(piece->item) || piece->item->source->quirks ||
		    lt_piece_goes_to_consumer(chunk, piece))
			bytes += piece->length;
	return bytes / chunk->count >= 64 * KiB;
}

void lt_extent_read(struct lt_chunk *chunk)
{
	struct lt_source *source = source_of(chunk);
	struct lt_source *file = chunk->length ? lt_source_stored(source) : NULL;

	/* Cold bytes that need unpacking come through the cache, while the chunk queues again. */
	if (!file && !chunk->advised && lt_source_advise(source, chunk->start, chunk->length)) {
		lt_chunk_requeue(chunk);
		return;
	}
	if (!file || lt_source_cached(file, chunk->start, chunk->length) ||
	    !start_fetch(chunk, file))
		read_here(chunk, goes_in_steps(chunk));
}
