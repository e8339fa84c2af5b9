// SPDX-License-Identifier: MIT
/*
 * Making ranges of mappings resident, several steps at a time. An engine populates a step's
 * pages, or failing that a worker touches or reads them. Whichever finishes the step launches it
 * again on the next.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/pages.h"
#include "io/local/disk.h"
#include "io/local/engine.h"
#include "io/mapping.h"

#define STEP (4 * MiB)

struct step {
	struct lt_request request;
	struct iovec range;
	struct lt_mapping *map;
	struct lt_prefetch *prefetch;
};

/* Whole pages that are yet to be launched, in bytes from the mapping's base. */
struct run {
	struct lt_mapping *map; /* a reference */
	uint64_t next, end;
};

struct lt_prefetch {
	lt_refs refs;
	struct lt_context *ctx;
	struct lt_io_engine *engine;
	struct lt_pool *pool;
	size_t count;

	struct lt_monitor monitor; /* ready once no step is busy; guards the rest */
	struct run *runs;
	size_t current;
	unsigned int busy;
	struct lt_error outcome;
	struct step steps[];
};

/* Needs the lock. */
static void launch(struct lt_prefetch *p, struct step *step)
{
	struct run *run = p->runs + p->current;
	uint64_t length;

	if (p->current == p->count || p->outcome.code)
		return;
	length = lt_min(STEP - (run->map->base_offset + run->next) % STEP, run->end - run->next);
	step->map = run->map;
	step->range = (struct iovec){ run->map->base + run->next, length };
	run->next += length;
	p->current += run->next == run->end;
	p->busy++;
	lt_engine_submit(p->engine, &step->request);
}

static void finish(struct step *step, const struct lt_error *failure)
{
	struct lt_prefetch *p = step->prefetch;

	lt_monitor_lock(&p->monitor);
	if (failure && !p->outcome.code)
		lt_error_set(&p->outcome, failure->code, "%s: %s", lt_mapping_name(step->map),
			     failure->message);
	p->busy--;
	launch(p, step);
	lt_monitor_set_ready(&p->monitor, !p->busy);
	lt_monitor_unlock(&p->monitor);
}

/*
 * Populating gives no reason when a file is short or a disk is bad, and plain reads find that. They
 * also fill the page cache where faults cannot be had, though with the file's readahead.
 */
static void read_instead(struct lt_task *task)
{
	struct step *step = container_of(task, struct step, request.task);
	struct lt_mapping *map = step->map;
	struct lt_source *file = map->source;
	uint64_t at = map->base_offset + (uint64_t)((char *)step->range.iov_base - map->base);
	uint64_t end = lt_min(at + step->range.iov_len, file->size);
	struct lt_error err;
	char sink[64 * KiB];
	int ret = 0;

	for (; at < end && !ret; at += sizeof(sink))
		ret = lt_source_read(file, sink, lt_min(sizeof(sink), end - at), at, &err);
	finish(step, ret ? &err : NULL);
}

/* Faults keep to the mapping's advice, so a streamer reads nothing that is outside its budget. */
static void touch_instead(struct lt_task *task)
{
	struct step *step = container_of(task, struct step, request.task);

	if (lt_pages_touch(step->range.iov_base, step->range.iov_len))
		finish(step, NULL);
	else
		read_instead(task);
}

static void populated(struct lt_request *request, ssize_t result)
{
	struct step *step = container_of(request, struct step, request);

	if (result == -EINVAL) /* before Linux 5.14 */
		lt_pool_post(step->prefetch->pool, &request->task, touch_instead);
	else if (result < 0)
		lt_pool_post(step->prefetch->pool, &request->task, read_instead);
	else
		finish(step, NULL);
}

/*
 * With this, a fault reads a huge page at once, and maps it with one entry. One of @several ranges
 * takes in the huge pages that it has a part of, as its neighbours have the rest.
 */
static void ask_for_huge_pages(struct lt_mapping *map, const struct lt_pages *pages, bool several)
{
	uint64_t slack = several ? LT_HUGE_PAGE - lt_page_size() : 0;
	uint64_t start = map->base_offset + pages->start - lt_min(pages->start, slack);
	uint64_t stop = lt_min(pages->start + pages->length + slack,
			       lt_round_up(map->lead + map->size, lt_page_size()));
	uint64_t first = lt_round_up(start, LT_HUGE_PAGE);
	uint64_t end = lt_round_down(map->base_offset + stop, LT_HUGE_PAGE);

	if (first < end)
		madvise(map->base + (first - map->base_offset), end - first, MADV_HUGEPAGE);
}

static void destroy(struct lt_prefetch *p)
{
	while (p->count)
		lt_mapping_unref(p->runs[--p->count].map);
	lt_context_unref(p->ctx);
	free(p->runs);
	free(p);
}

static int add_runs(struct lt_prefetch *p, const struct lt_map_range *ranges, size_t count,
		    struct lt_error *err)
{
	p->runs = calloc(count + 1, sizeof(*p->runs));
	if (!p->runs)
		return lt_fail_nomem(err);
	for (const struct lt_map_range *range = ranges; range < ranges + count; range++) {
		struct lt_pages pages;
		int ret = lt_mapping_pages(&pages, range->map, range->offset, range->length, err);

		if (ret)
			return ret;
		if (!pages.length)
			continue;
		p->runs[p->count++] = (struct run){ lt_mapping_ref(range->map), pages.start,
						    pages.start + pages.length };
		ask_for_huge_pages(range->map, &pages, count > 1);
	}
	return 0;
}

static size_t count_steps(const struct lt_context *ctx, const struct lt_map_range *ranges,
			  size_t count)
{
	uint64_t steps = 0;

	if (count && lt_disk_of(ranges->map->source)->filesystem & LT_FS_STREAMS)
		return 1;
	for (size_t i = 0; i < count && steps < ctx->opts.io_depth; i++)
		steps += lt_min(ranges[i].length, ranges[i].map->size) / STEP + 2;
	return lt_min(steps, ctx->opts.io_depth);
}

int lt_prefetch_ranges(struct lt_prefetch **out, struct lt_context *ctx,
		       const struct lt_map_range *ranges, size_t count, struct lt_error *err)
{
	size_t steps = count_steps(ctx, ranges, count);
	struct lt_prefetch *p = calloc(1, sizeof(*p) + steps * sizeof(*p->steps));
	int ret;

	if (!p)
		return lt_fail_nomem(err);
	ret = add_runs(p, ranges, count, err);
	if (!ret)
		ret = lt_context_io_engine(&p->engine, ctx, err);
	if (!ret)
		ret = lt_context_pool(&p->pool, ctx, err);
	if (ret) {
		destroy(p);
		return ret;
	}
	atomic_init(&p->refs, 1);
	p->ctx = lt_context_ref(ctx);
	lt_monitor_init(&p->monitor);

	lt_monitor_lock(&p->monitor);
	for (struct step *step = p->steps; step < p->steps + steps; step++) {
		step->request = (struct lt_request){ .iov = &step->range, .done = populated };
		step->prefetch = p;
		launch(p, step);
	}
	lt_monitor_set_ready(&p->monitor, !p->busy);
	lt_monitor_unlock(&p->monitor);
	*out = p;
	return 0;
}

int lt_prefetch_start(struct lt_prefetch **out, struct lt_mapping *map, uint64_t offset,
		      uint64_t length, struct lt_error *err)
{
	struct lt_map_range range = { map, offset, length };
	int ret = lt_prefetch_ranges(out, map->source->ctx, &range, 1, err);

	/* Only that error names the file already. */
	return ret && ret != -ERANGE ? lt_fail_in(err, ret, "%s", lt_mapping_name(map)) : ret;
}

int lt_prefetch_wait(struct lt_prefetch *p, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	int ret = lt_monitor_enter(&p->monitor, err);

	if (ret)
		return ret;
	while (p->busy && !ret)
		ret = lt_monitor_wait(&p->monitor, &deadline, err);
	if (!ret && p->outcome.code)
		ret = lt_fail(err, p->outcome.code, "%s", p->outcome.message);
	lt_monitor_unlock(&p->monitor);
	return ret;
}

int lt_prefetch_fd(struct lt_prefetch *p, struct lt_error *err)
{
	return lt_monitor_fd(&p->monitor, err);
}

struct lt_prefetch *lt_prefetch_ref(struct lt_prefetch *p)
{
	lt_refs_get(&p->refs);
	return p;
}

void lt_prefetch_free(struct lt_prefetch *p)
{
	if (!p || !lt_refs_put(&p->refs))
		return;
	/* In a forked child there is nothing to wait for, and the lock may be held for good. */
	if (!lt_monitor_enter(&p->monitor, NULL)) {
		p->current = p->count;
		while (p->busy)
			lt_monitor_wait(&p->monitor, NULL, NULL);
		lt_monitor_unlock(&p->monitor);
		lt_monitor_destroy(&p->monitor);
	}
	destroy(p);
}
