// SPDX-License-Identifier: MIT
/* Direct reads would leave every epoch cold, so this decides when to fill the cache instead. */
#include "dataset/readahead.h"

#include "base/pages.h"

/* While a column is being brought in, this much of it comes for each cold read. */
#define BYTES_PER_MISS (256 * KiB)
/* Readahead cannot be cancelled. The rest of so large a block comes as it is missed. */
#define AHEAD_MAX (32 * MiB)

void lt_readahead_destroy(struct lt_readahead *r)
{
	for (size_t i = 0; i < LT_PREFETCHES; i++)
		lt_prefetch_free(r->prefetches[i]);
}

static bool fits(const struct lt_readahead *r, const struct lt_column *c)
{
	return c->fits && !r->crowded;
}

/* Huge pages come off a disk faster than small ones, and are faster to gather from. */
static void prefetch_huge(struct lt_readahead *r, struct lt_source *file, uint64_t start,
			  uint64_t end)
{
	struct lt_prefetch **slot = r->prefetches;
	struct lt_mapping *map;

	while (*slot && lt_prefetch_wait(*slot, 0, NULL) == -EAGAIN)
		if (++slot == r->prefetches + LT_PREFETCHES)
			return;
	lt_prefetch_free(*slot);
	*slot = NULL;
	if (lt_mapping_new(&map, file, start, end - start, 0, NULL))
		return;
	lt_prefetch_start(slot, map, 0, LT_TO_END, NULL);
	lt_mapping_unref(map);
}

/* Where the column fits the cache, what is read beyond the range is not wasted. */
static void cache_range(struct lt_readahead *r, const struct lt_shard *s, uint64_t start,
			uint64_t end)
{
	uint64_t huge_end =
		lt_min(lt_round_up(end, LT_HUGE_PAGE), lt_round_down(s->file->size, LT_HUGE_PAGE));

	if (fits(r, s->column) && s->can_map && start < huge_end) {
		prefetch_huge(r, s->file, lt_round_down(start, LT_HUGE_PAGE), huge_end);
		start = huge_end;
	}
	if (start < end)
		lt_source_readahead(s->file, start, end - start);
}

static void cache_around(struct lt_readahead *r, const struct lt_read *read, uint64_t chunk)
{
	const struct lt_shard *s = read->shard;

	cache_range(r, s, lt_max(lt_round_down(read->offset, chunk), s->offset),
		    lt_min(lt_round_up(read->offset + read->length, chunk), s->end));
}

void lt_readahead_count(struct lt_column *c, size_t reads, size_t misses)
{
	c->probed_reads += reads;
	c->mostly_cached = misses <= reads / 8;
}

/*
 * Random reads go around the cache. But once they have cost as much as reading all that is cold
 * would, they start to bring it in; and at once, if that is little. If it is still cold after twice
 * the column's size, something is evicting it, and the next try comes twice as late.
 */
static bool should_fill(struct lt_column *c, uint64_t seek_bytes)
{
	uint64_t chunks = lt_max(lt_div_up(c->file_bytes, LT_HUGE_PAGE), c->files), n;
	uint64_t every = lt_div_up(c->file_bytes / chunks + 1, BYTES_PER_MISS);
	unsigned int failed_fills = lt_min(c->failed_fills, 63);
	bool at_once = c->mostly_cached;

	if (c->probed_reads >> failed_fills < c->file_bytes / seek_bytes &&
	    (failed_fills || !at_once))
		return false;
	n = atomic_fetch_add(&c->fill_misses, at_once ? every : 1);
	if (n >= 2 * chunks * every) {
		c->probed_reads = c->fill_misses = 0;
		c->failed_fills++;
	}
	return at_once || n % every == 0;
}

bool lt_readahead_miss(struct lt_readahead *r, struct lt_column *c, const struct lt_read *read)
{
	/* Storage reads about this much in sequence in the time of one random read. */
	uint64_t seek_bytes = 2 * read->shard->file->costs.gap;

	/* Crops overlap, and each is many reads side by side. */
	if (c->cropped || read->length >= 2 * seek_bytes)
		return fits(r, c) || r->blocks;
	/* The rest of a block is wanted soon. Where it starts is not known here, so take half. */
	if (r->blocks && !read->shard->remote)
		cache_around(r, read,
			     lt_min(lt_round_up(c->file_bytes / r->blocks / 2 + 1, LT_DIRECT_ALIGN),
				    LT_HUGE_PAGE));
	else if (fits(r, c) && should_fill(c, seek_bytes))
		cache_around(r, read, LT_HUGE_PAGE);
	/* A small page in the cache would stand in the way of a huge one. */
	return r->blocks && !fits(r, c);
}

/* Returns whether any of it is not cached yet. */
static bool cache_remote(const struct lt_shard *s, uint64_t offset, uint64_t length)
{
	bool cold = false;

	for (uint64_t done = 0; done < length; done += AHEAD_MAX)
		cold |= lt_source_advise(s->source, offset + done,
					 lt_min(length - done, AHEAD_MAX));
	return cold;
}

/* Returns whether a read of the rows would have to wait for a remote shard. */
static bool cache_rows(struct lt_readahead *r, const struct lt_column *c, uint64_t first,
		       uint64_t end, bool local)
{
	bool waits = false;

	for (uint64_t rows; first < end; first += rows) {
		uint64_t offset, length;
		struct lt_shard *s = lt_column_locate(c, first, &offset);

		rows = lt_min(end, s->end_row) - first;
		s = lt_shard_resolve(s, &offset, &rows);
		length = (rows - 1) * s->pitch + s->span;
		if (s->remote)
			waits |= !r->remote_runs || cache_remote(s, offset, length);
		else if (local && s->file &&
			 lt_source_residency(s->file, offset, length) != LT_CACHED)
			cache_range(r, s, offset, offset + lt_min(length, AHEAD_MAX));
	}
	return waits;
}

static void cache_ragged(struct lt_readahead *r, const struct lt_field_state *f, uint64_t first,
			 uint64_t last, bool local)
{
	size_t i = lt_field_shard(f, first), k = lt_field_shard(f, last);
	const uint64_t *starts = f->values.starts;
	const int64_t *bases = f->documents.bases;
	int64_t from, to;

	if (!cache_rows(r, &f->offsets, first + i, last + k + 2, local) &&
	    !lt_column_peek(&from, &f->offsets, first + i, NULL) &&
	    !lt_column_peek(&to, &f->offsets, last + k + 1, NULL) && from >= bases[i] &&
	    to >= bases[k])
		cache_rows(r, &f->values, starts[i] + (uint64_t)(from - bases[i]),
			   lt_min(starts[k] + (uint64_t)(to - bases[k]), starts[k + 1]), local);
}

static void cache_samples(struct lt_readahead *r, uint64_t first, uint64_t last, bool local)
{
	const struct lt_field_state *f = r->set->fields;

	for (; !r->set->crops && f < r->set->fields + r->set->count; f++) {
		if (f->firsts)
			cache_ragged(r, f, first, last, local);
		else
			cache_rows(r, &f->values, f->row_offset + first * f->stride,
				   lt_min(f->row_offset + last * f->stride + lt_max(f->window, 1),
					  lt_column_rows(&f->values)),
				   local);
	}
}

void lt_readahead_samples(void *arg, uint64_t first, uint64_t count)
{
	cache_samples(arg, first, first + count - 1, true);
}

void lt_readahead_remote(struct lt_readahead *r, uint64_t first, uint64_t count)
{
	cache_samples(r, first, first + count - 1, false);
}
