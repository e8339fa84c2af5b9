// SPDX-License-Identifier: MIT
/*
 * Values that were read with the pickle, and that tensors need: small numpy arrays, and the scales
 * of quantised tensors. They share one source, which grows until the file is open.
 */
#include <stdlib.h>

#include "format/torch/torch.h"

/* The memo can give one array millions of names. */
#define HELD_MAX (128 * MiB)
#define ALIGNMENT 16

struct held_source {
	struct lt_source source;
	char *data;
	size_t room;
};

static struct held_source *held_of(struct lt_source *source)
{
	return container_of(source, struct held_source, source);
}

static int held_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		      struct lt_error *err)
{
	for (; count--; offset += iov++->iov_len)
		memcpy(iov->iov_base, held_of(source)->data + offset, iov->iov_len);
	return 0;
}

static void held_free(struct lt_source *source)
{
	free(held_of(source)->data);
	free(source);
}

static const struct lt_source_ops held_ops = { .readv = held_readv, .free = held_free };

static int start(struct lt_torch *torch, struct lt_error *err)
{
	struct held_source *held = calloc(1, sizeof(*held));
	int ret = held ? lt_source_stack(&held->source, &held_ops, torch->file, 0, err) :
			 lt_fail_nomem(err);

	if (ret) {
		free(held);
		return ret;
	}
	/* It reads nothing more, so it can be read in any order even if the file cannot. */
	held->source.serial = NULL;
	torch->held = lt_table_storage(torch->table, &held->source);
	lt_source_unref(&held->source);
	return torch->held ? 0 : lt_fail_nomem(err);
}

int lt_torch_hold(void **out, struct lt_torch *torch, struct lt_entry *e, struct lt_error *err)
{
	int ret = torch->held ? 0 : start(torch, err);
	struct held_source *held;
	uint64_t end;

	if (ret)
		return ret;
	held = held_of(torch->held->source);
	if (e->nbytes > HELD_MAX - held->source.size)
		return lt_fail(err, -E2BIG,
			       "the values in the pickle are over the limit of %" PRIu64 " bytes",
			       HELD_MAX);
	end = lt_round_up(held->source.size + e->nbytes, ALIGNMENT);
	if (end >= held->room) {
		size_t room = end + end / 2 + ALIGNMENT;
		char *data = realloc(held->data, room);

		if (!data)
			return lt_fail_nomem(err);
		held->data = data;
		held->room = room;
	}
	e->storage = torch->held;
	e->offset = held->source.size;
	*out = memset(held->data + e->offset, 0, end - e->offset);
	torch->held->size = held->source.size = end;
	return 0;
}
