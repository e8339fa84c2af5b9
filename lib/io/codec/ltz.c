// SPDX-License-Identifier: MIT
/* A packed file as a source. */
#include "io/codec/ltz.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"
#include "io/blocks.h"
#include "io/header.h"

#define END_MAGIC "LTZINDEX"

struct ltz {
	struct lt_source source;
	uint64_t count;
	/* One more follows, with the offsets of the two ends. */
	struct chunk {
		uint64_t offset, stored_offset, hash;
		struct lt_method method;
	} chunks[];
};

/* What a block buffer has besides, once it has been used for a packed file. */
struct scratch {
	struct lt_unpacker unpacker;
	char stored[LT_LTZ_CHUNK];
};

void lt_ltz_entry(char *entry, size_t size, const char *stored, size_t length,
		  struct lt_method method)
{
	lt_put_le32(entry, (uint32_t)size);
	lt_put_le32(entry + 4, (uint32_t)length);
	memcpy(entry + 8, &method, sizeof(method));
	lt_put_le64(entry + 12, lt_checksum(stored, length));
}

void lt_ltz_trailer(char *index, uint64_t count)
{
	char *trailer = index + count * LT_LTZ_ENTRY_SIZE;

	lt_put_le64(trailer, count);
	lt_put_le64(trailer + 8, lt_checksum(index, (size_t)(trailer + 8 - index)));
	memcpy(trailer + 16, END_MAGIC, sizeof(END_MAGIC) - 1);
}

static const struct chunk *chunk_at(struct lt_source *source, uint64_t offset)
{
	const struct ltz *z = container_of(source, struct ltz, source);
	const struct chunk *c = z->chunks;

	for (uint64_t half, count = z->count; (half = count / 2); count -= half)
		c += c[half].offset <= offset ? half : 0;
	return c;
}

static struct lt_block ltz_block(struct lt_source *source, uint64_t offset)
{
	const struct chunk *c = chunk_at(source, offset);

	return (struct lt_block){ (uint64_t)(c - container_of(source, struct ltz, source)->chunks),
				  c->offset, c[1].offset - c->offset };
}

static int read_chunk(struct lt_source *source, struct scratch *w, const struct chunk *c, char *out,
		      struct lt_error *err)
{
	size_t size = c[1].offset - c->offset, length = c[1].stored_offset - c->stored_offset;
	bool plain = c->method.width == 1 && !c->method.coded && length == size;
	char *stored = plain ? out : w->stored;
	int ret = lt_source_read(source->parent, stored, length, c->stored_offset, err);

	if (ret)
		return ret;
	if (lt_checksum(stored, length) != c->hash)
		return lt_fail(
			err, -EBADMSG,
			"damaged: the %zu packed bytes at offset %" PRIu64 " (%" PRIu64
			" once unpacked) do not match their checksum; restore the file from a copy",
			length, c->stored_offset, c->offset);
	ret = plain ? 0 : lt_planes_unpack(&w->unpacker, c->method, out, size, stored, length);
	if (ret == -EBADMSG)
		return lt_fail(err, ret, "corrupt: the chunk at offset %" PRIu64 " does not decode",
			       c->stored_offset);
	return ret ? lt_fail_nomem(err) : 0;
}

static void free_scratch(void *scratch)
{
	ZSTD_freeDCtx(((struct scratch *)scratch)->unpacker.zstd);
	free(scratch);
}

static int ltz_read_blocks(struct lt_source *source, struct lt_block_buffer *w, char *out,
			   size_t len, uint64_t offset, struct lt_error *err)
{
	struct scratch *scratch = w->scratch;
	int ret = 0;

	if (!scratch) {
		w->scratch = scratch = malloc(sizeof(*scratch));
		if (!scratch)
			return lt_fail_nomem(err);
		w->free_scratch = free_scratch;
		scratch->unpacker.isa = source->ctx->opts.isa;
		scratch->unpacker.zstd = NULL;
	}
	for (const struct chunk *c = chunk_at(source, offset); !ret && c->offset < offset + len;
	     c++)
		ret = read_chunk(source, scratch, c, out + (c->offset - offset), err);
	return ret;
}

static size_t ltz_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			struct lt_range ranges[LT_NEEDS_MAX])
{
	uint64_t from = chunk_at(source, offset)->stored_offset;
	uint64_t to = chunk_at(source, offset + *length - 1)[1].stored_offset;

	ranges[0] = (struct lt_range){ source->parent, from, to - from };
	return 1;
}

static const struct lt_source_ops ltz_ops = {
	.readv = lt_blocks_readv,
	.block = ltz_block,
	.read_blocks = ltz_read_blocks,
	.needs = ltz_needs,
};

bool lt_source_is_ltz(const struct lt_source *source)
{
	return source->ops == &ltz_ops;
}

static int read_ends(uint64_t *count, struct lt_source *parent, struct lt_error *err)
{
	char header[LT_LTZ_HEADER_SIZE], trailer[LT_LTZ_TRAILER_SIZE];
	int ret = lt_source_read(parent, header, sizeof(header), 0, err);

	if (ret)
		return ret;
	if (lt_le32(header + 8) > 1)
		return lt_fail(
			err, -ENOTSUP,
			"packed in version %" PRIu32
			" of the .ltz format, and this library reads up to version 1; upgrade it (if there is no such version, the header is corrupt)",
			lt_le32(header + 8));
	if (memcmp(header, LT_LTZ_HEADER, sizeof(header)) != 0)
		return lt_fail(err, -EBADMSG, "damaged: the .ltz header is invalid");
	if (parent->size >= sizeof(header) + sizeof(trailer)) {
		ret = lt_source_read(parent, trailer, sizeof(trailer),
				     parent->size - sizeof(trailer), err);
		if (ret)
			return ret;
		*count = lt_le64(trailer);
		if (!memcmp(trailer + 16, END_MAGIC, 8) &&
		    *count <= (parent->size - sizeof(header) - sizeof(trailer)) / LT_LTZ_ENTRY_SIZE)
			return 0;
	}
	return lt_fail(err, -EBADMSG,
		       "truncated or damaged: the packed file ends, after %" PRIu64
		       " bytes, without its index",
		       parent->size);
}

/* @index is as in the file, where it starts at @start. */
static int parse_index(struct ltz *z, const char *index, uint64_t start, struct lt_error *err)
{
	size_t hashed = z->count * LT_LTZ_ENTRY_SIZE + 8;
	struct chunk *c = z->chunks;

	if (lt_checksum(index, hashed) != lt_le64(index + hashed))
		return lt_fail(err, -EBADMSG,
			       "damaged: the index at offset %" PRIu64
			       " does not match its checksum; restore the file from a copy",
			       start);
	c->stored_offset = LT_LTZ_HEADER_SIZE;
	for (; c < z->chunks + z->count; c++, index += LT_LTZ_ENTRY_SIZE) {
		uint32_t size = lt_le32(index), length = lt_le32(index + 4);

		memcpy(&c->method, index + 8, sizeof(c->method));
		c->hash = lt_le64(index + 12);
		if (!length || length > size || size > LT_LTZ_CHUNK || !lt_method_valid(c->method))
			return lt_fail(err, -EBADMSG, "corrupt: entry %td of the index is invalid",
				       c - z->chunks);
		z->source.max_block = lt_max(z->source.max_block, size);
		c[1].offset = c->offset + size;
		c[1].stored_offset = c->stored_offset + length;
	}
	if (c->stored_offset != start)
		return lt_fail(err, -EBADMSG,
			       "damaged: the chunks should end at offset %" PRIu64
			       ", and the index starts at %" PRIu64,
			       c->stored_offset, start);
	return 0;
}

int lt_ltz_open(struct lt_source **out, struct lt_source *parent, struct lt_error *err)
{
	uint64_t digest = 0, count, size;
	struct ltz *z;
	char *index;
	int ret = read_ends(&count, parent, err);

	if (ret)
		return ret;
	size = count * LT_LTZ_ENTRY_SIZE + LT_LTZ_TRAILER_SIZE;
	ret = lt_header_admit(parent, parent->size - size, size, UINT64_MAX, "the index", err);
	if (ret)
		return ret;
	index = malloc(size);
	z = index ? calloc(1, sizeof(*z) + (count + 1) * sizeof(*z->chunks)) : NULL;
	ret = z ? lt_source_read(parent, index, size, parent->size - size, err) :
		  lt_fail_nomem(err);
	if (!ret) {
		z->count = count;
		digest = lt_checksum(index, size);
		ret = parse_index(z, index, parent->size - size, err);
	}
	free(index);
	if (ret ||
	    (ret = lt_source_stack(&z->source, &ltz_ops, parent, z->chunks[count].offset, err))) {
		free(z);
		return ret;
	}
	z->source.checksum_kind = "ltz";
	z->source.checksum_digest = digest;
	*out = &z->source;
	return 0;
}
