// SPDX-License-Identifier: MIT
/* What all byte sources share, and the simplest of them. */
#include "io/source.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/spare.h"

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

int lt_source_stack(struct lt_source *source, const struct lt_source_ops *ops,
		    struct lt_source *parent, uint64_t size, struct lt_error *err)
{
	int ret;

	source->ctx = parent->ctx;
	if ((ret = lt_spares_join(source, err)) ||
	    (ret = lt_source_init(source, ops, parent->ctx, parent->name, size, err)))
		return ret;
	source->parent = lt_source_ref(parent);
	source->serial = parent->serial;
	source->guard = parent->guard;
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
	if (source->spares)
		lt_spares_drop(source);
	lt_source_unref(source->parent);
	free(source->name);
	if (source->ops->free)
		source->ops->free(source);
	else
		free(source);
	lt_context_unref(ctx);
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
	if (lt_source_is_stream(source))
		return source->ops->decode(reader, buf, len, offset, err);
	reader->bytes_read += len;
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
	reader->decoder = NULL;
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
	*out = memory;
	return 0;
}
