// SPDX-License-Identifier: MIT
/* Reading rows from any source, one run at a time. */
#include "dataset/row-reader.h"

#include "base/error.h"
#include "base/pages.h"

int lt_row_reader_reserve(struct lt_row_reader *r, uint64_t size, struct lt_error *err)
{
	if (size <= r->bounce_size)
		return 0;
	lt_pages_unmap(r->bounce, r->bounce_size);
	size = lt_round_up(size, 256 * KiB);
	r->bounce = lt_pages_map(size);
	r->bounce_size = r->bounce ? size : 0;
	return r->bounce ? 0 : lt_fail_nomem(err);
}

void lt_row_reader_destroy(struct lt_row_reader *r)
{
	lt_pages_unmap(r->bounce, r->bounce_size);
}

/* Moves @b on to the read's next block that is not verified or unpacked. False if none is left. */
static bool next_unready(const struct lt_row_reader *r, const struct lt_read *read,
			 struct lt_block *b)
{
	const struct lt_shard *s = read->shard;

	while (b->offset + b->size < read->offset + read->length) {
		uint64_t bit;

		*b = s->source->ops->block(s->source, b->offset + b->size);
		bit = b->number - s->first_block;
		if (s->verified ? !(s->verified[bit / 8] >> bit % 8 & 1) :
				  !lt_chunk_cache_has(r->chunks, s, b->number))
			return true;
	}
	return false;
}

bool lt_row_reader_is_ready(const struct lt_row_reader *r, const struct lt_read *read)
{
	return !next_unready(r, read, &(struct lt_block){ .offset = read->offset });
}

static int verify(struct lt_row_reader *r, const struct lt_read *read, struct lt_error *err)
{
	const struct lt_shard *s = read->shard;

	for (struct lt_block b = { .offset = read->offset }; next_unready(r, read, &b);) {
		uint64_t bit = b.number - s->first_block;
		int ret = lt_row_reader_reserve(r, b.size, err);

		if (!ret)
			ret = lt_source_read(s->source, r->bounce, b.size, b.offset, err);
		if (ret)
			return ret;
		s->verified[bit / 8] |= (unsigned char)(1 << bit % 8);
	}
	return 0;
}

static int read_stored(struct lt_row_reader *r, const struct lt_read *read, char *buf,
		       struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	struct lt_source *source = s->file ? s->file : s->source;
	int ret;

	if (r->held.source != source)
		lt_reader_close(&r->held);
	r->held.source = source;
	if (lt_source_has_blocks(source))
		return lt_chunk_cache_read(r->chunks, s, buf, read->length, read->offset, err);
	ret = lt_reader_hold(&r->held, err);
	return ret ? ret : lt_reader_read(&r->held, buf, read->length, read->offset, err);
}

int lt_row_reader_read(struct lt_row_reader *r, const struct lt_read *read, struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	bool in_place = lt_read_is_verbatim(read);
	int ret = s->verified ? verify(r, read, err) : 0;

	if (!ret && !in_place)
		ret = lt_row_reader_reserve(r, read->length, err);
	if (!ret)
		ret = read_stored(r, read, in_place ? read->to : r->bounce, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
	return in_place ? 0 : lt_read_copy(read, r->bounce, err);
}
