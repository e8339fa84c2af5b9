// SPDX-License-Identifier: MIT
/* Groups that are viewed in place, and so take the whole pages of their files that they touch. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/mapping.h"
#include "streamer/backing.h"

/* Whole pages of one file. A group's runs are in order, and do not touch. */
struct lt_page_run {
	struct lt_mapping *map;
	uint64_t start, end;
	const struct lt_group_state *group;
	size_t index; /* among the streamer's runs */
	uint64_t reach; /* the last end of it and of those before it there, in the same file */
};

/* Runs are read in pieces, a few at a time, so that the end of a group is seen coming. */
#define PIECE (16 * MiB)
#define PIECES 4

struct piece {
	struct lt_prefetch *prefetch;
	uint64_t length;
};

/* The last page may reach past the file. */
static uint64_t length_in_file(const struct lt_mapping *map, uint64_t start, uint64_t end)
{
	return lt_min(end, map->size) - start;
}

/* From Linux 5.18, a fault then reads a huge page's worth, even with readahead off. */
static bool ask_for_huge_reads(const struct lt_mapping *map)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "5.18") >= 0 &&
	       !madvise(map->base, map->size, MADV_HUGEPAGE);
}

/*
 * Readahead would overrun the budget, and turning it off would slow those who share the file's
 * usual mapping. So the streamer has one of its own.
 */
static int private_mapping(struct lt_mapping **out, struct lt_streamer *s, struct lt_source *file,
			   struct lt_error *err)
{
	struct lt_mapping **grown;
	int ret;

	for (size_t i = s->mapping_count; i--;) {
		*out = s->mappings[i];
		if ((*out)->source == file)
			return 0;
	}
	grown = reallocarray(s->mappings, s->mapping_count + 1, sizeof(struct lt_mapping *));
	if (!grown)
		return lt_fail_nomem(err);
	s->mappings = grown;
	ret = lt_mapping_new(out, file, 0, LT_TO_END, 0, err);
	if (ret)
		return ret;
	s->mappings[s->mapping_count++] = *out;
	madvise((*out)->base, (*out)->size, MADV_RANDOM);
	s->small_reads |= !ask_for_huge_reads(*out);
	return 0;
}

/* Sets the view, and any run that it takes. */
static int map_member(struct lt_streamer *s, struct lt_member *m, struct lt_page_run *run,
		      struct lt_error *err)
{
	const struct lt_tensor *source = m->inputs->tensor;
	struct lt_storage *storage;
	int ret;

	if (m->input_count > 1)
		return lt_fail(err, -ENOTSUP, "%s cannot be mapped as a part of a larger tensor",
			       LT_LABEL(source));
	if (m->view->dtype != source->dtype)
		return lt_fail(err, -ENOTSUP, "%s cannot be mapped as %s: it is stored as %s",
			       LT_LABEL(source), lt_dtype_name(m->view->dtype),
			       lt_dtype_name(source->dtype));
	lt_tensor_unref(m->view);
	m->view = NULL;
	ret = lt_tensor_map(&m->view, source, 0, err);
	if (ret)
		return ret;
	storage = m->view->storage;
	if (!storage->mapping || !storage->size)
		return 0;
	ret = private_mapping(&run->map, s, storage->mapping->source, err);
	if (ret)
		return ret;
	lt_mapping_unref(storage->mapping);
	storage->mapping = lt_mapping_ref(run->map);
	storage->data = run->map->base + storage->mapping_offset;
	run->start = lt_round_down(storage->mapping_offset, lt_page_size());
	run->end = lt_round_up(storage->mapping_offset + storage->size, lt_page_size());
	return 0;
}

static int by_place(const void *a, const void *b)
{
	const struct lt_page_run *x = a, *y = b;

	if (x->map != y->map)
		return (uintptr_t)x->map < (uintptr_t)y->map ? -1 : 1;
	return (x->start > y->start) - (x->start < y->start);
}

static int measure(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	struct lt_page_run *last = NULL;

	g->runs = calloc(g->count + 1, sizeof(*g->runs));
	if (!g->runs)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < g->count; i++) {
		int ret = map_member(s, &g->members[i], &g->runs[i], err);

		if (ret)
			return ret;
	}
	qsort(g->runs, g->count, sizeof(*g->runs), by_place);
	for (const struct lt_page_run *run = g->runs; run < g->runs + g->count; run++) {
		if (last && last->map == run->map && run->start <= last->end) {
			last->end = lt_max(last->end, run->end);
		} else if (run->map) {
			last = &g->runs[g->run_count++];
			*last = *run;
		}
	}
	for (size_t i = 0; i < g->run_count; i++)
		g->size += g->runs[i].end - g->runs[i].start;
	return 0;
}

static int by_place_of(const void *a, const void *b)
{
	return by_place(*(struct lt_page_run *const *)a, *(struct lt_page_run *const *)b);
}

/* Sorts all the runs, so that those which share pages are near each other. */
static int index_runs(struct lt_streamer *s, struct lt_error *err)
{
	size_t count = 0;

	for (size_t i = 0; i < s->count; i++)
		count += s->groups[i].run_count;
	s->runs = calloc(count + 1, sizeof(struct lt_page_run *));
	if (!s->runs)
		return lt_fail_nomem(err);
	for (struct lt_group_state *g = s->groups; g < s->groups + s->count; g++) {
		for (size_t i = 0; i < g->run_count; i++) {
			g->runs[i].group = g;
			s->runs[s->run_count++] = &g->runs[i];
		}
	}
	qsort(s->runs, s->run_count, sizeof(struct lt_page_run *), by_place_of);
	for (size_t i = 0; i < s->run_count; i++) {
		struct lt_page_run *run = s->runs[i];

		run->index = i;
		run->reach = run->end;
		if (i && s->runs[i - 1]->map == run->map)
			run->reach = lt_max(run->end, s->runs[i - 1]->reach);
	}
	return 0;
}

static bool find(const struct lt_streamer *s, struct lt_search *search)
{
	struct lt_walk walk = lt_walk_start(s, search);
	const struct lt_group_state *g;

	search->widest = lt_room_free(s);
	while (search->min_priority && (g = lt_walk_next(&walk)))
		search->widest += lt_room_priority(s, g) < search->min_priority ? g->size : 0;
	return search->size <= search->widest;
}

static void unpin(struct lt_group_state *g, size_t count)
{
	for (const struct lt_page_run *run = g->runs; run < g->runs + count; run++)
		lt_mapping_unpin(run->map, run->start,
				 length_in_file(run->map, run->start, run->end), NULL);
}

/* The first run of any placed group which has pages of @run from @at on; or NULL. */
static const struct lt_page_run *first_shared(const struct lt_streamer *s,
					      const struct lt_page_run *run, uint64_t at)
{
	size_t i = run->index;

	while (i && s->runs[i - 1]->map == run->map && s->runs[i - 1]->reach > at)
		i--;
	for (; i < s->run_count && s->runs[i]->map == run->map && s->runs[i]->start < run->end; i++)
		if (s->runs[i]->group->placed && s->runs[i]->end > at)
			return s->runs[i];
	return NULL;
}

static void drop_pages(const struct lt_streamer *s, struct lt_mapping *map, uint64_t start,
		       uint64_t end)
{
	/* Also where the file can no longer be opened, which is for its next read to report. */
	if (s->opts.flags & LT_STREAMER_KEEP_CACHED ||
	    lt_mapping_evict(map, start, end > map->size ? LT_TO_END : end - start, NULL))
		madvise(map->base + start, end - start, MADV_DONTNEED);
}

static int reclaim(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	unpin(g, g->pinned ? g->run_count : 0);
	g->pinned = false;
	for (const struct lt_page_run *run = g->runs; run < g->runs + g->run_count; run++) {
		for (uint64_t at = run->start; at < run->end;) {
			const struct lt_page_run *shared = first_shared(s, run, at);
			uint64_t end = shared ? shared->start : run->end;

			if (at < end)
				drop_pages(s, run->map, at, end);
			at = shared ? shared->end : end;
		}
	}
	return 0;
}

/* Asks by name for the pages that no huge one covers, so that faults read nothing outside. */
static int start_piece(const struct lt_streamer *s, struct piece *piece, struct lt_mapping *map,
		       uint64_t start, uint64_t end, struct lt_error *err)
{
	uint64_t first = lt_round_up(start, LT_HUGE_PAGE), last = lt_round_down(end, LT_HUGE_PAGE);

	if (first >= last || s->small_reads)
		first = last = end;
	lt_source_readahead(map->source, start, first - start);
	lt_source_readahead(map->source, last, end - last);
	piece->length = end - start;
	return lt_prefetch_start(&piece->prefetch, map, start, length_in_file(map, start, end),
				 err);
}

/* Waits for it, unless @ret is a failure already. */
static int end_piece(struct lt_streamer *s, struct lt_group_state *g, struct piece *piece, int ret,
		     struct lt_error *err)
{
	for (bool done = !piece->prefetch; !done && !ret;) {
		ret = lt_prefetch_wait(piece->prefetch, LT_PROGRESS_MS, err);
		done = !ret;
		if (done || ret == -EAGAIN)
			ret = lt_group_progress(s, g, done ? piece->length : 0, err);
	}
	lt_prefetch_free(piece->prefetch);
	piece->prefetch = NULL;
	return ret;
}

static int read_runs(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	struct piece pieces[PIECES] = { 0 };
	size_t next = 0;
	int ret = 0;

	for (const struct lt_page_run *run = g->runs; run < g->runs + g->run_count; run++) {
		for (uint64_t at = run->start, end; at < run->end && !ret; at = end) {
			struct piece *piece = &pieces[next++ % PIECES];

			end = lt_min(lt_round_up(at + 1, PIECE), run->end);
			if (!(ret = end_piece(s, g, piece, 0, err)))
				ret = start_piece(s, piece, run->map, at, end, err);
		}
	}
	for (size_t i = 0; i < PIECES; i++)
		ret = end_piece(s, g, &pieces[next++ % PIECES], ret, err);
	return ret;
}

/* A group that stays is never read again, and would show a change or raise SIGBUS. */
static int check(const struct lt_group_state *g, struct lt_error *err)
{
	for (size_t i = 0; i < g->run_count; i++) {
		const struct lt_mapping *map = g->runs[i].map;
		int ret = i && map == g->runs[i - 1].map ? 0 : lt_source_check(map->source, err);

		if (ret)
			return lt_fail_in(err, ret, "%s", lt_mapping_name(map));
	}
	return 0;
}

static int pin(struct lt_group_state *g, struct lt_error *err)
{
	for (size_t i = 0; i < g->run_count; i++) {
		const struct lt_page_run *run = &g->runs[i];
		int ret = lt_mapping_pin(run->map, run->start,
					 length_in_file(run->map, run->start, run->end), err);

		if (ret) {
			unpin(g, i);
			return ret;
		}
	}
	g->pinned = true;
	return 0;
}

static int finish(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	int ret = read_runs(s, g, err);

	if (!ret)
		ret = check(g, err);
	return ret || !(s->opts.flags & LT_STREAMER_PIN) ? ret : pin(g, err);
}

const struct lt_backing lt_mapped_backing = {
	.measure = measure,
	.index = index_runs,
	.find = find,
	.reclaim = reclaim,
	.finish = finish,
	.check = check,
};
