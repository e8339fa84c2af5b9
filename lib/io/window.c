// SPDX-License-Identifier: MIT
/* A range of one source as another. */
#include "io/window.h"

#include <stdlib.h>

#include "base/error.h"

struct window {
	struct lt_source source;
	uint64_t start;
};

static uint64_t start_of(struct lt_source *source)
{
	return container_of(source, struct window, source)->start;
}

static int window_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
			struct lt_error *err)
{
	int ret = 0;

	offset += start_of(source);
	for (int i = 0; !ret && i < count; offset += iov[i++].iov_len)
		ret = lt_source_read(source->parent, iov[i].iov_base, iov[i].iov_len, offset, err);
	return ret;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other kinds of source shorten it. */
static size_t window_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			   struct lt_range ranges[LT_NEEDS_MAX])
{
	ranges[0] = (struct lt_range){ source->parent, start_of(source) + offset, *length };
	return 1;
}

int lt_window_open(struct lt_source **out, struct lt_source *parent, uint64_t start, uint64_t size,
		   struct lt_error *err)
{
	static const struct lt_source_ops ops = { .readv = window_readv, .needs = window_needs };
	struct window *w = calloc(1, sizeof(*w));

	if (!w || lt_source_stack(&w->source, &ops, parent, size, err)) {
		free(w);
		return lt_fail_nomem(err);
	}
	w->start = start;
	*out = &w->source;
	return 0;
}
