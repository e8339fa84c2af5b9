// SPDX-License-Identifier: MIT
/* What all byte sources share, and the simplest of them. */
#include "io/source.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/cache.h"
#include "io/disk-cache.h"
#include "io/idle-decoders.h"

int lt_source_init(struct lt_source *source, const struct lt_source_ops *ops,
		   struct lt_context *ctx, const char *name, uint64_t size, struct lt_error *err)
{
	source->name = strdup(name);
	if (!source->name)
		return lt_fail_nomem(err);
	source->ops = ops;
	source->ctx = lt_context_ref(ctx);
	source->size = size;
	atomic_init(&source->refs, 1);
	return 0;
}

int lt_source_derive(struct lt_source *source, const struct lt_source_ops *ops,
		     struct lt_source **inputs, size_t count, uint64_t size, struct lt_error *err)
{
	int ret;

	source->ctx = inputs[0]->ctx;
	ret = lt_idle_join(source, err);
	if (!ret)
		ret = lt_source_init(source, ops, inputs[0]->ctx, inputs[0]->name, size, err);
	if (ret)
		return ret;
	source->inputs = inputs;
	source->input_count = count;
	source->parent = inputs[0];
	source->checksum_kind = inputs[0]->checksum_kind;
	for (size_t i = 0; i < count; i++) {
		lt_source_ref(inputs[i]);
		if (!source->serial)
			source->serial = inputs[i]->serial;
		if (!inputs[i]->checksum_kind)
			source->checksum_kind = NULL;
	}
	return 0;
}

struct lt_source *lt_source_ref(struct lt_source *source)
{
	lt_refs_get(&source->refs);
	return source;
}

void lt_source_unref(struct lt_source *source)
{
	struct lt_context *ctx;

	if (!source || !lt_refs_put(&source->refs))
		return;
	ctx = source->ctx;
	if (source->idle)
		lt_idle_drop(source);
	lt_cached_drain(source);
	lt_cache_drain(source);
	lt_cached_free(source);
	for (size_t i = 0; i < source->input_count; i++)
		lt_source_unref(source->inputs[i]);
	free(source->facts.unused_sums.path);
	free(source->facts.identity);
	free(source->name);
	if (source->ops->free)
		source->ops->free(source);
	else
		free(source);
	lt_context_unref(ctx);
}

static bool find_cold(struct lt_source *source, uint64_t offset, uint64_t length, bool start)
{
	struct lt_range ranges[LT_NEEDS_MAX];
	bool cold = false;

	if (length && lt_source_is_file(source) && !lt_source_cached(source, offset, length)) {
		lt_source_readahead(source, offset, start ? length : 0);
		return true;
	}
	if (source->ops->advise)
		return source->ops->advise(source, offset, length);
	for (uint64_t step; source->ops->needs && length; offset += step, length -= step) {
		size_t count;

		step = length;
		count = source->ops->needs(source, offset, &step, ranges);
		for (const struct lt_range *r = ranges; r < ranges + count; r++)
			cold |= find_cold(r->source, r->offset, r->length, start);
	}
	return cold;
}

bool lt_source_advise(struct lt_source *source, uint64_t offset, uint64_t length)
{
	return find_cold(source, offset, length, true);
}

bool lt_source_is_warm(struct lt_source *source, uint64_t offset, uint64_t length)
{
	return !find_cold(source, offset, length, false);
}

int lt_source_check(struct lt_source *source, struct lt_error *err)
{
	int ret = 0;

	if (source->ops->check)
		return source->ops->check(source, err);
	for (size_t i = 0; !ret && i < source->input_count; i++) {
		ret = lt_source_check(source->inputs[i], err);
		if (ret && i)
			lt_fail_in(err, ret, "%s", source->inputs[i]->name);
	}
	return ret;
}

int lt_fail_changed(struct lt_error *err)
{
	return lt_fail(err, -ESTALE, "the file has changed since it was opened; open it again");
}

int lt_reader_hold(struct lt_reader *reader, struct lt_error *err)
{
	int ret;

	if (reader->holds || !reader->source->ops->hold)
		return 0;
	ret = reader->source->ops->hold(reader->source, false, err);
	reader->holds = !ret;
	return ret;
}

int lt_reader_read(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err)
{
	struct lt_source *source = reader->source;
	struct iovec iov = { buf, len };

	if (!lt_within(offset, len, source->size))
		return lt_fail(err, -EBADMSG,
			       "truncated: needs %zu bytes at offset %" PRIu64
			       ", but has only %" PRIu64 " in all",
			       len, offset, source->size);
	if (!len)
		return 0;
	if (lt_source_is_sequential(source))
		return source->ops->decode(reader, buf, len, offset, err);
	reader->bytes_read += len;
	if (reader->holds)
		return source->ops->read(source, buf, len, offset, err);
	return source->ops->readv(source, &iov, 1, offset, err);
}

int lt_reader_finish(struct lt_reader *reader, struct lt_error *err)
{
	return reader->source->ops->finish ? reader->source->ops->finish(reader, err) : 0;
}

void lt_reader_close(struct lt_reader *reader)
{
	if (reader->decoder)
		reader->source->ops->close(reader);
	if (reader->holds)
		reader->source->ops->release(reader->source);
	reader->decoder = NULL;
	reader->holds = false;
}

int lt_source_read(struct lt_source *source, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err)
{
	struct lt_reader reader = { .source = source };
	int ret = lt_reader_read(&reader, buf, len, offset, err);

	lt_reader_close(&reader);
	return ret;
}

static int memory_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
			struct lt_error *err)
{
	for (int i = 0; i < count; offset += iov[i++].iov_len)
		memcpy(iov[i].iov_base, lt_source_memory(source)->data + offset, iov[i].iov_len);
	return 0;
}

static void memory_free(struct lt_source *source)
{
	struct lt_memory *memory = container_of(source, struct lt_memory, source);

	if (memory->release)
		memory->release(memory->release_arg);
	free(memory);
}

static const struct lt_source_ops memory_ops = { .readv = memory_readv, .free = memory_free };

struct lt_memory *lt_source_memory(struct lt_source *source)
{
	return source->ops == &memory_ops ? container_of(source, struct lt_memory, source) : NULL;
}

int lt_memory_new(struct lt_memory **out, struct lt_context *ctx, const char *name,
		  const void *data, size_t size, struct lt_error *err)
{
	struct lt_memory *memory = calloc(1, sizeof(*memory));

	if (!memory || lt_source_init(&memory->source, &memory_ops, ctx, name, size, err)) {
		free(memory);
		return *name ? lt_fail_nomem_in(err, name) : lt_fail_nomem(err);
	}
	memory->data = data;
	memory->source.costs = (struct lt_costs){ .align = 1, .gap = LT_COPY_GAP };
	*out = memory;
	return 0;
}
