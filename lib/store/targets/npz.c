// SPDX-License-Identifier: MIT
/* Writing an npz: its members, stored or deflated, and its directory. */
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/codec/crc.h"
#include "store/save.h"

struct deflater {
	struct isal_zstream stream;
	uint8_t tables[ISAL_DEF_LVL2_DEFAULT];
};

/* Each chunk is whole deflate blocks that refer to no others, so that chunks can be joined. */
static ssize_t deflate_chunk(struct lt_encoder_chunk *chunk, enum lt_isa isa)
{
	struct deflater *d = chunk->state;

	isal_deflate_stateless_init(&d->stream);
	d->stream.level = 2; /* 3 would always give the same bytes, at half the speed or less */
	d->stream.level_buf = d->tables;
	d->stream.level_buf_size = sizeof(d->tables);
	d->stream.flush = FULL_FLUSH;
	d->stream.next_in = (uint8_t *)chunk->in;
	d->stream.avail_in = (uint32_t)chunk->size;
	d->stream.next_out = (uint8_t *)chunk->out;
	d->stream.avail_out = sizeof(chunk->out);
	return isal_deflate_stateless(&d->stream) == COMP_OK ? (ssize_t)d->stream.total_out : -EIO;
}

/*
 * A member's header has its CRC and sizes, so it is final only after the data. Its place is
 * reserved meanwhile. In a packed file that costs a chunk, and smaller members are gathered in
 * memory instead.
 */
#define GATHERED_MAX (8 * MiB)

struct archive {
	struct lt_sink *sink;
	struct lt_encoder deflated;
	struct lt_zip_entry *entry;
	bool gathering;
	char *gathered;
};

/* Takes a member's bytes as the archive stores them. */
static int put_stored(struct archive *a, const void *data, size_t len, struct lt_error *err)
{
	a->entry->packed_size += len;
	if (!a->gathering)
		return lt_sink_write(a->sink, data, len, err);
	memcpy(a->gathered + a->entry->packed_size - len, data, len);
	return 0;
}

static int emit_deflated(void *archive, const struct lt_encoder_chunk *chunk, struct lt_error *err)
{
	return put_stored(archive, chunk->out, (size_t)chunk->length, err);
}

static int to_member(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct archive *a = arg;

	a->entry->crc = lt_crc32(a->entry->crc, data, len);
	a->entry->size += len;
	return a->entry->deflated ?
		       lt_encoder_write(&a->deflated, data, len, (struct lt_content){ 0 }, err) :
		       put_stored(a, data, len, err);
}

static int announce(struct archive *a, enum lt_dtype dtype, uint64_t nbytes, struct lt_error *err)
{
	if (a->gathering)
		return 0;
	return lt_sink_announce(a->sink, a->entry->deflated ? LT_DTYPE_NONE : dtype, nbytes, err);
}

static int write_array(struct lt_save *s, struct archive *a, struct lt_str header,
		       const struct lt_tensor *t, struct lt_error *err)
{
	static const char last_block[] = { 3, 0 }; /* empty */
	int ret = announce(a, LT_DTYPE_NONE, header.len, err);

	if (!ret)
		ret = to_member(a, header.data, header.len, err);
	if (!ret)
		ret = announce(a, t->dtype, t->nbytes, err);
	if (!ret)
		ret = lt_save_tensor(s, t, to_member, a, err);
	if (ret || !a->entry->deflated)
		return ret;
	ret = lt_encoder_flush(&a->deflated, err);
	return ret ? ret : put_stored(a, last_block, sizeof(last_block), err);
}

typedef int put_fn(struct lt_sink *sink, const void *data, size_t len, struct lt_error *err);

static int put_local_header(struct archive *a, put_fn *put, struct lt_error *err)
{
	struct lt_text text = { 0 };
	int ret = lt_text_open(&text, err);

	if (!ret)
		lt_zip_local(text.stream, a->entry);
	ret = lt_text_close(&text, ret, err);
	if (!ret)
		ret = put(a->sink, text.data, text.len, err);
	free(text.data);
	return ret;
}

static int put_gathered(struct archive *a, const struct lt_tensor *t, struct lt_error *err)
{
	uint64_t values = a->entry->deflated ? 0 : t->nbytes;
	uint64_t rest = a->entry->packed_size - values;
	int ret = put_local_header(a, lt_sink_write_other, err);

	if (!ret)
		ret = lt_sink_write_other(a->sink, a->gathered, rest, err);
	if (!ret)
		ret = lt_sink_announce(a->sink, t->dtype, values, err);
	return ret ? ret : lt_sink_write(a->sink, a->gathered + rest, values, err);
}

static int write_entry(struct lt_save *s, struct archive *a, struct lt_str header,
		       const struct lt_tensor *t, struct lt_error *err)
{
	bool deflated = s->opts.flags & LT_SAVE_DEFLATE;
	uint64_t most = header.len + t->nbytes;
	int ret = 0;

	if (deflated)
		most = (most / LT_LTZ_CHUNK + 2) * LT_CODED_MAX;
	*a->entry = (struct lt_zip_entry){ .name = t->name,
					   .ending = LT_NPZ_MEMBER_ENDING,
					   .deflated = deflated,
					   .large = most >= UINT32_MAX,
					   .header_offset = s->sink.position };
	a->gathering = s->sink.packed && most <= GATHERED_MAX;
	if (!a->gathering)
		ret = put_local_header(a, lt_sink_reserve, err);
	else if (!a->gathered && !(a->gathered = malloc(GATHERED_MAX)))
		ret = lt_fail_nomem(err);
	if (ret || (ret = write_array(s, a, header, t, err)))
		return ret;
	return a->gathering ? put_gathered(a, t, err) : put_local_header(a, lt_sink_amend, err);
}

static int write_member(struct lt_save *s, struct archive *a, const struct lt_tensor *t,
			struct lt_error *err)
{
	struct lt_text header = { 0 };
	int ret = lt_text_open(&header, err);

	if (!ret)
		lt_npy_header(header.stream, t, 0);
	ret = lt_text_close(&header, ret, err);
	if (!ret)
		ret = write_entry(s, a, (struct lt_str){ header.data, header.len }, t, err);
	free(header.data);
	return ret;
}

static int write_npz(struct lt_save *s, struct lt_tensor *const *tensors, size_t count,
		     struct lt_error *err)
{
	static const struct lt_encoder_ops ops = { sizeof(struct deflater), deflate_chunk, free,
						   emit_deflated };
	struct lt_zip_entry *entries = calloc(count + 1, sizeof(*entries));
	struct archive a = { .sink = &s->sink,
			     .deflated = { .ops = &ops, .owner = &a, .ctx = s->opts.context },
			     .entry = entries };
	struct lt_text directory = { 0 };
	int ret = entries ? 0 : lt_fail_nomem(err);

	for (size_t i = 0; !ret && i < count; i++, a.entry++)
		ret = write_member(s, &a, tensors[i], err);
	if (!ret && !(ret = lt_text_open(&directory, err)))
		lt_zip_directory(directory.stream, entries, count, s->sink.position);
	ret = lt_sink_write_text(&s->sink, &directory, ret, err);
	lt_encoder_destroy(&a.deflated);
	free(a.gathered);
	free(entries);
	return ret;
}

const struct lt_target lt_target_npz = {
	.name = "npz",
	.ending = ".npz",
	.flags = LT_TARGET_NAMES | LT_TARGET_DEFLATE | LT_TARGET_CHECKSUMS,
	.check = lt_npz_check,
	.write = write_npz,
};
