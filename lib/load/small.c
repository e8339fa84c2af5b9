// SPDX-License-Identifier: MIT
/*
 * Waking a worker takes many times as long as a short read, so the caller runs a small load's
 * chunks itself. One that waits for a plain copy of one tensor does without the pipeline too, and
 * reads through the same source and the same checks.
 */
#include "load/small.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "compute/box.h"
#include "io/mapping.h"
#include "io/sums/summed.h"

/* A larger result gains from a huge page, and from a second thread. */
#define SMALL_MAX (LT_HUGE_PAGE - 1)
/* What a start, which is not meant to wait, may read from the cache: some tens of microseconds. */
#define START_BYTES_MAX (1 * MiB)
#define START_ITEMS_MAX 64

bool lt_pipeline_is_small(const struct lt_pipeline *p)
{
	uint64_t bytes = 0;

	if (p->consumer->reads_slots || p->binding_count || p->count > START_ITEMS_MAX)
		return false;
	for (const struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		struct lt_source *source = item->reader.source;

		if (item->tied)
			continue;
		bytes += lt_max(item->nbytes, item->source->span);
		if (!source || bytes > START_BYTES_MAX || item->part_count ||
		    (item->crc && item->crc->length > START_BYTES_MAX) ||
		    !(lt_source_memory(source) || lt_source_is_near(lt_source_unchecked(source))))
			return false;
	}
	return true;
}

static bool has_plain_options(const struct lt_tensor *source, const struct lt_load_opts *opts)
{
	uint64_t optional = LT_LOAD_KEEP_CACHED | LT_LOAD_NO_VERIFY | LT_LOAD_SATURATE;

	return !(opts->flags & ~optional) && opts->device.type == LT_DEVICE_CPU &&
	       !opts->device.index && !opts->alloc && !opts->stream && !opts->streams &&
	       !opts->reserved && (!opts->dtype || opts->dtype == source->dtype);
}

bool lt_load_is_small(const struct lt_tensor *source, const struct lt_load_opts *opts)
{
	const struct lt_storage *storage = source ? source->storage : NULL;
	struct lt_source *file;

	if (!storage || !storage->source || storage->crc.end || source->quirks || !source->nbytes ||
	    lt_max(source->nbytes, source->span) > SMALL_MAX || !has_plain_options(source, opts))
		return false;
	file = lt_source_unchecked(storage->source);
	if (lt_source_memory(file))
		return true;
	/* The read goes through the page cache, which cold bytes do only if they are asked to. */
	if (!(opts->flags & LT_LOAD_KEEP_CACHED))
		return lt_source_is_near(file) &&
		       lt_source_is_warm(storage->source, source->offset, source->span);
	/* Nothing could stop this thread's wait for a server. */
	return opts->progress ? lt_source_is_near(file) : lt_source_can_map(file);
}

static int gather(struct lt_tensor *copy, const struct lt_tensor *source, struct lt_reader *reader,
		  struct lt_context *ctx, struct lt_error *err)
{
	struct lt_cpu cpu = { .kernels = lt_kernels_of(ctx ? ctx : reader->source->ctx) };
	struct lt_box_source from = { reader, source->offset, source, .cpu = &cpu };
	struct lt_iter box;
	int ret = lt_box_init(&box, source, NULL, source->dtype, err);

	if (ret)
		return ret;
	from.scratch = malloc(LT_BOX_SCRATCH);
	if (!from.scratch)
		return lt_fail_nomem(err);
	box.operands[0].data = copy->storage->data;
	ret = lt_box_gather(&box, &from, err);
	free(from.scratch);
	return ret;
}

static int fill(struct lt_tensor *copy, const struct lt_tensor *source,
		const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_reader reader = { .source = source->storage->source };
	int ret, changed;

	if (opts->flags & LT_LOAD_NO_VERIFY)
		reader.source = lt_source_unchecked(reader.source);
	ret = lt_reader_hold(&reader, err);
	if (!ret && source->contiguous)
		ret = lt_reader_read(&reader, copy->storage->data, copy->nbytes, source->offset,
				     err);
	else if (!ret)
		ret = gather(copy, source, &reader, opts->context, err);
	/* A file that changed under the read explains any other failure, and voids a success. */
	changed = lt_source_check(reader.source, err);
	lt_reader_close(&reader);
	return changed ? changed : ret;
}

int lt_load_small(struct lt_tensor **out, const struct lt_tensor *source,
		  const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_tensor *copy = NULL;
	int ret = lt_tensor_describe_copy(&copy, source, source->dtype, err);

	if (!ret)
		ret = lt_storage_malloc(&copy->storage, copy->nbytes, err);
	if (!ret)
		ret = fill(copy, source, opts, err);
	return lt_tensor_return(out, copy, ret ? lt_fail_in(err, ret, "%s", LT_LABEL(source)) : 0);
}
