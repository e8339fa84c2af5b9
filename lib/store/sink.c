// SPDX-License-Identifier: MIT
/* Writing a file's content, and packing it on the way. */
#include "store/sink.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/codec/ltz.h"
#include "tensor/dtype.h"

/* A tensor of this size has chunks of its own. Smaller ones share, if they are packed alike. */
#define LARGE (64 * KiB)
/* Below this, a new chunk costs more than the right method saves. */
#define TINY 1024

static ssize_t pack_chunk(struct lt_encoder_chunk *chunk, enum lt_isa isa)
{
	struct lt_packer *p = chunk->state;

	p->unpacker.isa = isa;
	return lt_planes_pack(p, &chunk->method, chunk->out, chunk->in, chunk->size,
			      chunk->content);
}

static void packer_free(void *state)
{
	struct lt_packer *p = state;

	ZSTD_freeCCtx(p->zstd);
	ZSTD_freeDCtx(p->unpacker.zstd);
	free(p);
}

/* For one more entry, and the trailer. */
static int grow_index(struct lt_sink *s, struct lt_error *err)
{
	uint64_t needed = (s->entries + 1) * LT_LTZ_ENTRY_SIZE + LT_LTZ_TRAILER_SIZE;
	char *index = needed > s->index_room ? realloc(s->index, 2 * needed) : s->index;

	if (!index)
		return lt_fail_nomem(err);
	s->index = index;
	s->index_room = needed > s->index_room ? 2 * needed : s->index_room;
	return 0;
}

static int emit_chunk(void *owner, const struct lt_encoder_chunk *chunk, struct lt_error *err)
{
	struct lt_sink *s = owner;
	int ret = grow_index(s, err);

	if (ret)
		return ret;
	lt_ltz_entry(s->index + s->entries++ * LT_LTZ_ENTRY_SIZE, chunk->size, chunk->out,
		     (size_t)chunk->length, chunk->method);
	return lt_output_write(&s->output, chunk->out, (size_t)chunk->length, err);
}

int lt_sink_open(struct lt_sink *s, struct lt_context *ctx, struct lt_txn *txn,
		 struct lt_txn_member member, enum lt_sink_form form, struct lt_error *err)
{
	static const struct lt_encoder_ops ops = { sizeof(struct lt_packer), pack_chunk,
						   packer_free, emit_chunk };
	int ret;

	s->packed = form == LT_SINK_PACKED;
	s->position = s->content_start = s->entries = 0;
	s->content = (struct lt_content){ .width = 1 };
	s->large = false;
	s->encoder.ops = &ops;
	s->encoder.owner = s;
	s->encoder.ctx = ctx;
	member.expected_size = lt_max(member.expected_size, member.min_size);
	if (s->packed)
		member.min_size = 0;
	ret = lt_output_open(&s->output, txn, &member, form == LT_SINK_SUMMED, err);
	if (ret || !s->packed)
		return ret;
	return lt_output_write(&s->output, LT_LTZ_HEADER, LT_LTZ_HEADER_SIZE, err);
}

static struct lt_content content_of(enum lt_dtype dtype)
{
	enum lt_dtype_kind kind = lt_dtype_kind(dtype);

	return (struct lt_content){
		.width = (uint8_t)lt_max(lt_dtypes[dtype].word, 1),
		.real = kind == LT_KIND_FLOAT || kind == LT_KIND_COMPLEX,
		.wide_exponent = dtype == LT_BF16 || dtype == LT_F32 || dtype == LT_C64,
	};
}

int lt_sink_announce(struct lt_sink *s, enum lt_dtype dtype, uint64_t nbytes, struct lt_error *err)
{
	struct lt_content next = content_of(dtype);
	bool alike = !memcmp(&next, &s->content, sizeof(next)) &&
		     (s->position - s->content_start) % next.width == 0;

	if (!s->packed || !nbytes || (!s->large && nbytes < (alike ? LARGE : TINY)))
		return 0;
	s->content = next;
	s->content_start = s->position;
	s->large = nbytes >= LARGE;
	return lt_encoder_cut(&s->encoder, err);
}

int lt_sink_write(struct lt_sink *s, const void *data, size_t len, struct lt_error *err)
{
	s->position += len;
	return s->packed ? lt_encoder_write(&s->encoder, data, len, s->content, err) :
			   lt_output_write(&s->output, data, len, err);
}

int lt_sink_consume(void *sink, const void *data, size_t len, struct lt_error *err)
{
	return lt_sink_write(sink, data, len, err);
}

int lt_sink_write_other(struct lt_sink *s, const void *data, size_t len, struct lt_error *err)
{
	int ret = lt_sink_announce(s, LT_DTYPE_NONE, len, err);

	return ret ? ret : lt_sink_write(s, data, len, err);
}

int lt_sink_write_text(struct lt_sink *s, struct lt_text *text, int ret, struct lt_error *err)
{
	ret = lt_text_close(text, ret, err);
	if (!ret)
		ret = lt_sink_write_other(s, text->data, text->len, err);
	free(text->data);
	return ret;
}

/* Writes all chunks so far, and leaves room in the index for what follows them. */
static int flush_chunks(struct lt_sink *s, struct lt_error *err)
{
	int ret = lt_encoder_flush(&s->encoder, err);

	return ret ? ret : grow_index(s, err);
}

int lt_sink_reserve(struct lt_sink *s, const void *data, size_t len, struct lt_error *err)
{
	if (s->packed) {
		int ret = flush_chunks(s, err);

		if (ret)
			return ret;
		s->reserved_entry = s->entries++;
		s->large = true;
	}
	s->position += len;
	return lt_output_reserve(&s->output, data, len, err);
}

int lt_sink_amend(struct lt_sink *s, const void *data, size_t len, struct lt_error *err)
{
	if (s->packed)
		lt_ltz_entry(s->index + s->reserved_entry * LT_LTZ_ENTRY_SIZE, len, data, len,
			     (struct lt_method){ .width = 1 });
	return lt_output_amend(&s->output, data, err);
}

int lt_sink_close(struct lt_sink *s, struct lt_error *err)
{
	int ret = s->packed ? flush_chunks(s, err) : 0;

	if (!ret && s->packed) {
		lt_ltz_trailer(s->index, s->entries);
		ret = lt_output_write(&s->output, s->index,
				      s->entries * LT_LTZ_ENTRY_SIZE + LT_LTZ_TRAILER_SIZE, err);
	}
	return ret ? ret : lt_output_close(&s->output, err);
}

void lt_sink_destroy(struct lt_sink *s)
{
	lt_encoder_destroy(&s->encoder);
	lt_output_destroy(&s->output);
	free(s->index);
}
