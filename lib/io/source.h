/* SPDX-License-Identifier: MIT */
/* Byte sources: a file, a buffer, or checksums and decoders stacked on either. */
#ifndef LT_IO_SOURCE_H
#define LT_IO_SOURCE_H

#include <sys/uio.h>

#include "base/context.h"

struct lt_source;
struct lt_block_buffer;

struct lt_block {
	uint64_t number, offset, size;
};

/* Reads any source. One per thread, as it carries a decoder's state. Start it as { source }. */
struct lt_reader {
	struct lt_source *source;
	void *decoder;
	uint64_t bytes_read; /* from the file or buffer at the bottom */
};

/* A read delivers every byte or fails. Messages leave naming the source to the caller. */
struct lt_source_ops {
	/* For sources with random access. May change @iov. */
	int (*readv)(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		     struct lt_error *err);
	/* For the others, which are only cheap to read from front to back. */
	int (*decode)(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
		      struct lt_error *err);
	int (*finish)(struct lt_reader *reader, struct lt_error *err);
	void (*close)(struct lt_reader *reader);

	/* For those with random access to whole blocks only. A fetch is of one or more of them. */
	struct lt_block (*block)(struct lt_source *source, uint64_t offset);
	int (*fetch)(struct lt_source *source, struct lt_block_buffer *w, char *out, size_t len,
		     uint64_t offset, struct lt_error *err);

	/* The rest are optional. */
	bool (*advise)(struct lt_source *source, uint64_t offset, uint64_t length);
	int (*check)(struct lt_source *source, struct lt_error *err);
	void (*free)(struct lt_source *source);
};

struct lt_source {
	const struct lt_source_ops *ops;
	lt_refs refs;
	struct lt_context *ctx; /* NULL for the memory of a resident tensor */
	uint64_t size;
	char *name;
	struct lt_source *parent; /* what it is stacked on, if anything */
	struct lt_source
		*serial; /* a stream that many tensors share: this one, one below, or NULL */
	const char *guard; /* the kind of checksums that all its bytes have, or NULL */
	uint64_t guard_digest; /* of all those checksums, or 0; go by lt_source_digest() */
	bool checked_at_end; /* it is serial, and no byte is known to be right before the last */
	struct lt_spares *spares;
	uint64_t header_bytes; /* of a file or buffer: what lt_header_charge() has allowed */
};

/* For the kinds of source. On success, lt_source_unref() will call ops->free. */
int lt_source_init(struct lt_source *source, const struct lt_source_ops *ops,
		   struct lt_context *ctx, const char *name, uint64_t size, struct lt_error *err);

/* Likewise for one that reads from @parent. With no ops->free, it is passed to free(). */
int lt_source_stack(struct lt_source *source, const struct lt_source_ops *ops,
		    struct lt_source *parent, uint64_t size, struct lt_error *err);

struct lt_source *lt_source_ref(struct lt_source *source);
void lt_source_unref(struct lt_source *source);

static inline bool lt_source_is_stream(const struct lt_source *source)
{
	return source->ops->decode;
}

static inline bool lt_source_has_blocks(const struct lt_source *source)
{
	return source->ops->block;
}

/* Whether going back and forth in it would read the same bytes many times. */
static inline bool lt_source_wants_order(const struct lt_source *source)
{
	return lt_source_is_stream(source) || lt_source_has_blocks(source);
}

/* The file or buffer at the bottom. */
static inline struct lt_source *lt_source_base(struct lt_source *source)
{
	while (source->parent)
		source = source->parent;
	return source;
}

/* Fails with -ESTALE if what has been read so far may not match the header that was read. */
static inline int lt_source_check(struct lt_source *source, struct lt_error *err)
{
	source = lt_source_base(source);
	return source->ops->check ? source->ops->check(source, err) : 0;
}

/* Starts fetching what a read will need. False if there is no need, or no way. */
static inline bool lt_source_advise(struct lt_source *source, uint64_t offset, uint64_t length)
{
	return length && source->ops->advise && source->ops->advise(source, offset, length);
}

int lt_reader_read(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err);
/* Decodes what is left of a stream, and checks its length and checksum. */
int lt_reader_finish(struct lt_reader *reader, struct lt_error *err);
void lt_reader_close(struct lt_reader *reader);

/* A single read. */
int lt_source_read(struct lt_source *source, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err);

/* A buffer that the caller keeps alive. */
struct lt_memory {
	struct lt_source source;
	const char *data;
	lt_release_fn *release;
	void *release_arg;
};

int lt_memory_new(struct lt_memory **out, struct lt_context *ctx, const char *name,
		  const void *data, size_t size, struct lt_error *err);
/* NULL if @source is of another kind. */
struct lt_memory *lt_source_memory(struct lt_source *source);

#endif
