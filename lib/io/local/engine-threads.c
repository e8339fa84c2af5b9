// SPDX-License-Identifier: MIT
/* The engine that works everywhere: a blocked thread per request. */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/local/engine.h"

struct thread_engine {
	struct lt_io_engine engine;
	struct lt_pool *pool;
};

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
	ssize_t result;

	if (request->cache_length)
		cache_huge_pages(request);
	if (request->file)
		result = preadv(request->handle, request->iov, request->count,
				(off_t)request->offset);
	else
		result = madvise(request->iov->iov_base, request->iov->iov_len, MADV_POPULATE_READ);
	request->done(request, result < 0 ? lt_errno() : result);
}

static void threads_submit(struct lt_io_engine *engine, struct lt_request *request)
{
	lt_pool_post(container_of(engine, struct thread_engine, engine)->pool, &request->task,
		     perform);
}

static void threads_free(struct lt_io_engine *engine)
{
	struct thread_engine *e = container_of(engine, struct thread_engine, engine);

	lt_pool_free(e->pool);
	free(e);
}

int lt_thread_engine_new(struct lt_io_engine **out, unsigned int depth, struct lt_error *err)
{
	struct thread_engine *e = calloc(1, sizeof(*e));
	int ret = e ? lt_pool_new(&e->pool, "lt-read", depth, err) : lt_fail_nomem(err);

	if (ret) {
		free(e);
		return ret;
	}
	e->engine.kind = LT_ENGINE_THREADS;
	e->engine.submit = threads_submit;
	e->engine.free = threads_free;
	*out = &e->engine;
	return 0;
}
