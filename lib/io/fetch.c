// SPDX-License-Identifier: MIT
/* The asynchronous read that loads, slices and batches share. */
#include "io/fetch.h"

#include <errno.h>

#include "base/fork.h"
#include "base/pages.h"
#include "io/disk-cache.h"

/* A smaller read has little to clear or check, and needs all the depth that it can get. */
#define LIMITED_MIN (1 * MiB)
#define PREFAULT_MIN (256 * KiB)

void lt_fetch_limit_init(struct lt_fetch_limit *limit, unsigned int fetches)
{
	*limit = (struct lt_fetch_limit){ .lock = PTHREAD_MUTEX_INITIALIZER, .room = fetches };
	STAILQ_INIT(&limit->waiting);
}

static void submit(struct lt_fetch *fetch)
{
	struct lt_fetch_range *range = fetch->ranges, *end = range + fetch->count;

	for (; range < end; range++)
		lt_cached_submit(&range->request);
}

/* False if it has to wait, and so is for another thread to submit. */
static bool enter_limit(struct lt_fetch_limit *limit, struct lt_fetch *fetch)
{
	bool has_room;

	pthread_mutex_lock(&limit->lock);
	has_room = limit->room;
	if (has_room)
		limit->room--;
	else
		STAILQ_INSERT_TAIL(&limit->waiting, fetch, link);
	pthread_mutex_unlock(&limit->lock);
	return has_room;
}

static void leave_limit(struct lt_fetch_limit *limit)
{
	struct lt_fetch *next;

	pthread_mutex_lock(&limit->lock);
	next = STAILQ_FIRST(&limit->waiting);
	if (next)
		STAILQ_REMOVE_HEAD(&limit->waiting, link);
	else
		limit->room++;
	pthread_mutex_unlock(&limit->lock);
	if (next)
		submit(next);
}

static void range_done(struct lt_request *request, ssize_t result)
{
	struct lt_fetch_range *range = container_of(request, struct lt_fetch_range, request);
	struct lt_fetch *fetch = range->fetch;

	range->result = result;
	if (--fetch->pending)
		return;
	if (fetch->limited)
		leave_limit(fetch->limit);
	if (fetch->direct)
		lt_fork_release();
	fetch->done(fetch);
}

/* The last range of @file so far, or NULL. */
static const struct lt_fetch_range *last_of(const struct lt_fetch *fetch,
					    const struct lt_source *file)
{
	for (size_t i = fetch->count; i--;)
		if (fetch->ranges[i].request.file == file)
			return &fetch->ranges[i];
	return NULL;
}

int lt_fetch_add(struct lt_fetch *fetch, struct lt_source *file, bool keep_cached,
		 struct lt_error *err)
{
	const struct lt_fetch_range *earlier = last_of(fetch, file);
	struct lt_fetch_range *range = &fetch->ranges[fetch->count];
	int ret = 0;

	*range = (struct lt_fetch_range){
		.request = { .file = file,
			     .ctx = fetch->ctx,
			     .align = 1,
			     .done = range_done,
			     .stop = fetch->stop },
		.fetch = fetch,
		.keep_cached = keep_cached,
		.holds = !earlier && file->ops->hold,
	};
	/* Others draw on the same limit of open files. A fetch always gets one, to move on. */
	if (range->holds)
		ret = file->ops->hold(file, fetch->count, err);
	if (ret)
		return ret == -EAGAIN && fetch->count ? 0 : ret;

	if (earlier && earlier->keep_cached == keep_cached)
		range->request = earlier->request;
	else if (file->ops->route)
		ret = file->ops->route(&range->request, keep_cached, err);
	if (ret) {
		if (range->holds)
			file->ops->release(file);
		return ret;
	}
	if (!fetch->count)
		fetch->direct = false;
	fetch->direct |= range->request.align > 1;
	fetch->count++;
	return 1;
}

void lt_fetch_place(struct lt_fetch_range *range, char *to, uint64_t offset, uint64_t end)
{
	struct lt_request *request = &range->request;

	request->offset = lt_round_down(offset, request->align);
	request->iov = &range->buffer;
	request->count = 1;
	range->buffer.iov_base = to - (offset - request->offset);
	range->buffer.iov_len = lt_round_up(end, request->align) - request->offset;
	range->end = end;
}

/*
 * A direct read would fault its new pages in as it is submitted, which one thread does for a whole
 * ring. Returns the bytes that the fetch reads directly.
 */
static uint64_t prefault(const struct lt_fetch *fetch)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < fetch->count; i++) {
		const struct lt_request *request = &fetch->ranges[i].request;

		for (int j = 0; request->align > 1 && j < request->count; j++) {
			const struct iovec *iov = &request->iov[j];

			if (iov->iov_len >= PREFAULT_MIN)
				lt_pages_populate(iov->iov_base, iov->iov_len);
			bytes += iov->iov_len;
		}
	}
	return bytes;
}

void lt_fetch_start(struct lt_fetch *fetch)
{
	fetch->limited = prefault(fetch) >= LIMITED_MIN && fetch->limit;
	fetch->pending = fetch->count;
	if (fetch->direct)
		lt_fork_hold();
	if (!fetch->limited || enter_limit(fetch->limit, fetch))
		submit(fetch);
}

/* Whatever went wrong, a plain read either gets past it or finds the real reason. */
static int read_again(const struct lt_fetch_range *range, struct lt_error *err)
{
	struct lt_source *file = range->request.file;
	const struct iovec *iov = range->request.iov;
	int ret = 0;

	if (range->result < 0 && file->ops->explain)
		return file->ops->explain(file, (int)range->result, err);
	/* Some filesystems open a file for direct reads, and then refuse our alignment. */
	if (range->result == -EINVAL && range->request.align > 1)
		file->costs.align = 1;
	for (uint64_t at = range->request.offset; !ret && at < range->end; at += iov++->iov_len)
		ret = lt_cached_read(file, iov->iov_base, lt_min(iov->iov_len, range->end - at), at,
				     err);
	return ret;
}

int lt_fetch_finish(struct lt_fetch *fetch, size_t *failed, struct lt_error *err)
{
	int ret = 0;

	fetch->bytes_read = 0;
	for (size_t i = 0; !ret && i < fetch->count; i++) {
		struct lt_fetch_range *range = &fetch->ranges[i];
		ssize_t needed = (ssize_t)(range->end - range->request.offset);

		if (range->result < needed) {
			ret = read_again(range, err);
			range->result = needed;
			fetch->direct = false;
		}
		fetch->direct &= range->request.align > 1;
		fetch->bytes_read += (uint64_t)range->result;
		if (failed)
			*failed = i;
	}
	lt_fetch_clear(fetch);
	return ret;
}

void lt_fetch_clear(struct lt_fetch *fetch)
{
	while (fetch->count) {
		struct lt_fetch_range *range = &fetch->ranges[--fetch->count];

		if (range->holds)
			range->request.file->ops->release(range->request.file);
	}
}
