// SPDX-License-Identifier: MIT
/* Choosing the read engine, and the reads of the one that has threads. */
#include "io/local/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/local/disk.h"

/*
 * A read fills the page cache with small pages, a few at a time, whereas a fault can ask for a huge
 * one. The mapping is never touched, and the read that follows finds any error.
 */
static void cache_huge_pages(const struct lt_request *request)
{
	uint64_t first = lt_round_down(request->offset, LT_HUGE_PAGE);
	size_t length = request->offset + request->cache_length - first;
	void *map = mmap(NULL, length, PROT_READ, MAP_SHARED, request->handle, (off_t)first);

	if (map == MAP_FAILED)
		return;
	if (!madvise(map, length, MADV_HUGEPAGE))
		madvise(map, length, MADV_POPULATE_READ);
	munmap(map, length);
}

static void perform(struct lt_task *task)
{
	struct lt_request *request = container_of(task, struct lt_request, task);
	ssize_t result = 0;

	if (request->cache_length)
		cache_huge_pages(request);
	if (request->file) {
		result = lt_disk_read_request(request);
		lt_disk_submit_next(request);
	} else if (madvise(request->iov->iov_base, request->iov->iov_len, MADV_POPULATE_READ)) {
		result = lt_errno();
	}
	request->done(request, result);
}

void lt_engine_submit(struct lt_io_engine *engine, struct lt_request *request)
{
	if (engine->uring)
		lt_uring_submit(engine->uring, request);
	else
		lt_pool_post(engine->threads, &request->task, perform);
}

static int make_engine(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_io_engine *engine = calloc(1, sizeof(*engine));
	struct lt_error why = { .message = "asked for" };
	int ret = -ENOTSUP;

	if (!engine)
		return lt_fail_nomem(err);
	if (opts->engine != LT_ENGINE_THREADS)
		ret = lt_uring_new(&engine->uring, opts->io_depth, &why);
	if (!ret && opts->engine == LT_ENGINE_AUTO)
		strcpy(why.message, "io_uring works here");
	if (ret && opts->engine == LT_ENGINE_URING)
		lt_error_set(err, ret, "%s", why.message);
	else if (ret)
		ret = lt_pool_new(&engine->threads, "lt-read", opts->io_depth, err);
	if (ret) {
		free(engine);
		return ret;
	}

	snprintf(engine->reason, sizeof(engine->reason), "%.*s", (int)sizeof(engine->reason) - 1,
		 why.message);
	*out = engine;
	return 0;
}

static void free_engine(void *part)
{
	struct lt_io_engine *engine = part;

	if (engine->uring)
		lt_uring_free(engine->uring);
	lt_pool_free(engine->threads);
	free(engine);
}

int lt_context_io_engine(struct lt_io_engine **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_ENGINE, make_engine, free_engine, false };

	return lt_context_part((void **)out, ctx, &type, err);
}

static int make_threads(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_context_opts threads = { .engine = LT_ENGINE_THREADS,
					   .io_depth = opts->io_depth };

	return make_engine(out, &threads, err);
}

int lt_context_buffered_engine(struct lt_io_engine **out, struct lt_context *ctx,
			       struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_BUFFERED_ENGINE, make_threads,
						  free_engine, false };

	return lt_context_part((void **)out, ctx, &type, err);
}

int lt_context_engine(struct lt_context *ctx, const char **reason, struct lt_error *err)
{
	struct lt_io_engine *engine;
	int ret = lt_context_io_engine(&engine, lt_context_or_default(ctx), err);

	if (ret)
		return ret;
	if (reason)
		*reason = engine->reason;
	return engine->uring ? LT_ENGINE_URING : LT_ENGINE_THREADS;
}
