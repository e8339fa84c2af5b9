// SPDX-License-Identifier: MIT
/* The asynchronous read that loads, slices and batches share. */
#include "io/fetch.h"

#include <errno.h>

#include "base/fork.h"
#include "io/disk-cache.h"

static void range_done(struct lt_request *request, ssize_t result)
{
	struct lt_fetch_range *range = container_of(request, struct lt_fetch_range, request);
	struct lt_fetch *fetch = range->fetch;

	range->result = result;
	if (--fetch->pending)
		return;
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

void lt_fetch_start(struct lt_fetch *fetch)
{
	struct lt_fetch_range *range = fetch->ranges, *end = range + fetch->count;

	fetch->pending = fetch->count;
	if (fetch->direct)
		lt_fork_hold();
	for (; range < end; range++)
		lt_cached_submit(&range->request);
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
