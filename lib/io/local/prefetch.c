// SPDX-License-Identifier: MIT
/*
 * Making a range of a mapping resident, several steps at a time. An engine populates a step's
 * pages, or failing that a worker reads them. Whichever finishes the step launches it again on the
 * next.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/pages.h"
#include "io/local/engine.h"
#include "io/mapping.h"

#define STEP (4 * MiB)

struct step {
	struct lt_request request;
	struct iovec range;
	struct lt_prefetch *prefetch;
};

struct lt_prefetch {
	struct lt_mapping *map;
	struct lt_io_engine *engine;
	struct lt_pool *pool;

	struct lt_monitor monitor; /* ready once no step is busy; guards the rest */
	uint64_t next, end; /* in bytes from the mapping's base */
	unsigned int busy;
	struct lt_error outcome;
	struct step steps[];
};

/* Needs the lock. */
static void launch(struct lt_prefetch *p, struct step *step)
{
	uint64_t in_file = p->map->base_offset + p->next;
	uint64_t length = lt_min(STEP - in_file % STEP, p->end - p->next);

	if (!length || p->outcome.code)
		return;
	step->range = (struct iovec){ p->map->base + p->next, length };
	p->next += length;
	p->busy++;
	lt_engine_submit(p->engine, &step->request);
}

static void finish(struct step *step, const struct lt_error *failure)
{
	struct lt_prefetch *p = step->prefetch;

	lt_monitor_lock(&p->monitor);
	if (failure && !p->outcome.code)
		p->outcome = *failure;
	p->busy--;
	launch(p, step);
	lt_monitor_set_ready(&p->monitor, !p->busy);
	lt_monitor_unlock(&p->monitor);
}

/*
 * Populating fails on kernels before 5.14, and gives no reason when a file is short or a disk is
 * bad. Plain reads fill the page cache in the first case, and find the reason in the others.
 */
static void read_instead(struct lt_task *task)
{
	struct step *step = container_of(task, struct step, request.task);
	struct lt_mapping *map = step->prefetch->map;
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

static void populated(struct lt_request *request, ssize_t result)
{
	struct step *step = container_of(request, struct step, request);

	if (result < 0)
		lt_pool_post(step->prefetch->pool, &request->task, read_instead);
	else
		finish(step, NULL);
}

/* With this, a fault reads a huge page at once, and maps it with one entry. */
static void ask_for_huge_pages(struct lt_mapping *map, const struct lt_pages *pages)
{
	uint64_t start = map->base_offset + pages->start;
	uint64_t first = lt_round_up(start, LT_HUGE_PAGE);
	uint64_t end = lt_round_down(start + pages->length, LT_HUGE_PAGE);

	if (first < end)
		madvise(map->base + (first - map->base_offset), end - first, MADV_HUGEPAGE);
}

int lt_prefetch_start(struct lt_prefetch **out, struct lt_mapping *map, uint64_t offset,
		      uint64_t length, struct lt_error *err)
{
	struct lt_context *ctx = map->source->ctx;
	struct lt_prefetch *p;
	struct lt_pages pages;
	size_t steps;
	int ret = lt_mapping_pages(&pages, map, offset, length, err);

	if (ret)
		return ret;
	steps = lt_min(ctx->opts.io_depth, pages.length / STEP + 2);
	p = calloc(1, sizeof(*p) + steps * sizeof(*p->steps));
	if (!p)
		return lt_fail_nomem_in(err, lt_mapping_name(map));
	ret = lt_context_io_engine(&p->engine, ctx, err);
	if (!ret)
		ret = lt_context_pool(&p->pool, ctx, err);
	if (ret) {
		free(p);
		return lt_fail_in(err, ret, "%s", lt_mapping_name(map));
	}
	p->map = lt_mapping_ref(map);
	p->next = pages.start;
	p->end = pages.start + pages.length;
	lt_monitor_init(&p->monitor);
	ask_for_huge_pages(map, &pages);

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

int lt_prefetch_wait(struct lt_prefetch *p, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	int ret = lt_monitor_enter(&p->monitor, err);

	if (ret)
		return ret;
	while (p->busy && !ret)
		ret = lt_monitor_wait(&p->monitor, &deadline, err);
	if (!ret && p->outcome.code)
		ret = lt_fail(err, p->outcome.code, "%s: %s", lt_mapping_name(p->map),
			      p->outcome.message);
	lt_monitor_unlock(&p->monitor);
	return ret;
}

int lt_prefetch_fd(struct lt_prefetch *p, struct lt_error *err)
{
	return lt_monitor_fd(&p->monitor, err);
}

void lt_prefetch_free(struct lt_prefetch *p)
{
	if (!p)
		return;
	/* In a forked child there is nothing to wait for, and the lock may be held for good. */
	if (!lt_monitor_enter(&p->monitor, NULL)) {
		p->end = p->next;
		while (p->busy)
			lt_monitor_wait(&p->monitor, NULL, NULL);
		lt_monitor_unlock(&p->monitor);
		lt_monitor_destroy(&p->monitor);
	}
	lt_mapping_unref(p->map);
	free(p);
}
