// SPDX-License-Identifier: MIT
/* Warming the page cache. */
#include "dataset/readahead.h"

#include "base/pages.h"

/* While a column is being brought in, this much of it comes for each cold read. */
#define PACE_BYTES (256 * KiB)
/* Asking cannot be cancelled. The rest of so large a block comes as it is missed. */
#define ASK_MAX (32 * MiB)

void lt_warmer_destroy(struct lt_warmer *w)
{
	for (size_t i = 0; i < LT_WARMER_FETCHES; i++)
		lt_prefetch_free(w->fetches[i]);
}

/* Huge pages come off a disk faster than small ones, and are faster to gather from. */
static void fetch_huge(struct lt_warmer *w, struct lt_source *file, uint64_t start, uint64_t end)
{
	struct lt_prefetch **fetch = w->fetches;
	struct lt_mapping *map;

	while (*fetch && lt_prefetch_wait(*fetch, 0, NULL) == -EAGAIN)
		if (++fetch == w->fetches + LT_WARMER_FETCHES)
			return;
	lt_prefetch_free(*fetch);
	*fetch = NULL;
	if (lt_mapping_new(&map, file, start, end - start, 0, NULL))
		return;
	lt_prefetch_start(fetch, map, 0, LT_TO_END, NULL);
	lt_mapping_unref(map);
}

/* Where the column fits the cache, what is read beyond the range is not wasted. */
static void fetch(struct lt_warmer *w, const struct lt_shard *s, uint64_t start, uint64_t end)
{
	uint64_t huge_end =
		lt_min(lt_round_up(end, LT_HUGE_PAGE), lt_round_down(s->file->size, LT_HUGE_PAGE));

	if (s->column->fits && lt_source_can_map(s->file) && start < huge_end) {
		fetch_huge(w, s->file, lt_round_down(start, LT_HUGE_PAGE), huge_end);
		start = huge_end;
	}
	if (start < end)
		lt_source_readahead(s->file, start, end - start);
}

static void fetch_around(struct lt_warmer *w, const struct lt_read *read, uint64_t chunk)
{
	const struct lt_shard *s = read->shard;

	fetch(w, s, lt_max(lt_round_down(read->offset, chunk), s->offset),
	      lt_min(lt_round_up(read->offset + read->length, chunk), s->end));
}

void lt_warmer_learn(struct lt_column *c, size_t reads, size_t misses)
{
	c->doubted_reads += reads;
	c->mostly_cached = misses <= reads / 8;
}

/*
 * Random reads go around the cache. But once they have cost as much as reading all that is cold
 * would, they start to bring it in; and at once, if that is little. If it is still cold after twice
 * the column's size, something is evicting it, and the next try comes twice as late.
 */
static bool time_to_warm(struct lt_column *c, uint64_t seek_bytes)
{
	uint64_t chunks = lt_max(lt_div_up(c->file_bytes, LT_HUGE_PAGE), c->files), n;
	uint64_t every = lt_div_up(c->file_bytes / chunks + 1, PACE_BYTES);
	unsigned int setbacks = lt_min(c->setbacks, 63);
	bool hurry = c->mostly_cached;

	if (c->doubted_reads >> setbacks < c->file_bytes / seek_bytes && (setbacks || !hurry))
		return false;
	n = atomic_fetch_add(&c->warming_misses, hurry ? every : 1);
	if (n >= 2 * chunks * every) {
		c->doubted_reads = c->warming_misses = 0;
		c->setbacks++;
	}
	return hurry || n % every == 0;
}

bool lt_warmer_miss(struct lt_warmer *w, struct lt_column *c, const struct lt_read *read)
{
	/* Storage reads about this much in sequence in the time of one random read. */
	uint64_t seek_bytes = 2 * read->shard->file->costs.gap;

	if (read->length >= 2 * seek_bytes)
		return c->fits || w->blocks;
	/* The rest of a block is wanted soon. Where it starts is not known here, so take half. */
	if (w->blocks)
		fetch_around(w, read,
			     lt_min(lt_round_up(c->file_bytes / w->blocks / 2 + 1, LT_DIRECT_ALIGN),
				    LT_HUGE_PAGE));
	else if (c->fits && time_to_warm(c, seek_bytes))
		fetch_around(w, read, LT_HUGE_PAGE);
	/* A small page in the cache would stand in the way of a huge one. */
	return w->blocks && !c->fits;
}

static void ask_rows(struct lt_warmer *w, const struct lt_column *c, uint64_t first, uint64_t end)
{
	for (uint64_t rows; first < end; first += rows) {
		size_t i = lt_starts_find(c->starts, c->count, first);
		const struct lt_shard *s = &c->shards[i];
		uint64_t offset = s->offset + (first - c->starts[i]) * s->pitch, length;

		rows = lt_min(end, c->starts[i + 1]) - first;
		length = (rows - 1) * s->pitch + s->span;
		if (s->file && lt_source_residency(s->file, offset, length) != LT_CACHED)
			fetch(w, s, offset, offset + lt_min(length, ASK_MAX));
	}
}

static void ask_varied(struct lt_warmer *w, const struct lt_feature *f, uint64_t first,
		       uint64_t last)
{
	size_t i = lt_feature_shard(f, first), k = lt_feature_shard(f, last);
	const uint64_t *starts = f->values.starts;
	int64_t from, to;

	ask_rows(w, &f->offsets, first + i, last + k + 2);
	if (!lt_column_peek(&from, &f->offsets, first + i, NULL) &&
	    !lt_column_peek(&to, &f->offsets, last + k + 1, NULL) && from >= 0 && to >= 0)
		ask_rows(w, &f->values, starts[i] + (uint64_t)from,
			 lt_min(starts[k] + (uint64_t)to, starts[k + 1]));
}

void lt_warmer_ask(void *warmer, uint64_t first, uint64_t count)
{
	struct lt_warmer *w = warmer;
	const struct lt_feature *f = w->set->features;
	uint64_t last = first + count - 1;

	for (; f < w->set->features + w->set->count; f++) {
		if (f->firsts)
			ask_varied(w, f, first, last);
		else
			ask_rows(w, &f->values, first * f->stride,
				 last * f->stride + lt_max(f->window, 1));
	}
}
