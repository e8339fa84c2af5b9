// SPDX-License-Identifier: MIT
/*
 * A data file of PyTorch's distributed checkpoints: records end to end, with no index. A tensor's
 * record is a ZIP archive as from torch.save(). Opaque bytes are a record as they are.
 */
#include <stdlib.h>

#include "base/error.h"
#include "io/codec/crc.h"
#include "store/save.h"

enum { PICKLE, ARCHIVE_VERSION, DATA, MEMBERS };

struct record {
	struct lt_sink *sink;
	uint64_t start;
	struct lt_zip_entry members[MEMBERS];
	/* What lies before the bytes of the tensor. */
	struct lt_text head;
};

static int check(const struct lt_tensor *t, struct lt_error *err)
{
	return t->dtype == LT_BYTES ? 0 : lt_torch_check(t, err);
}

/* @content is NULL for the data, which comes later. */
static void add_member(struct record *r, int member, const char *name, const char *content,
		       uint64_t size)
{
	struct lt_zip_entry *e = &r->members[member];

	*e = (struct lt_zip_entry){ .name = lt_cstr(name),
				    .ending = "",
				    .large = size >= UINT32_MAX,
				    .archive_offset = r->start,
				    .header_offset = (uint64_t)ftell(r->head.stream),
				    .size = size,
				    .packed_size = size,
				    .crc = content ? lt_crc32(0, content, size) : 0 };
	lt_zip_local(r->head.stream, e);
	if (content)
		fwrite(content, 1, size, r->head.stream);
}

/* r->head.data is the caller's to free, whatever happens. */
static int make_head(struct record *r, const struct lt_tensor *t, struct lt_error *err)
{
	struct lt_text pickle = { 0 };
	int ret = lt_text_open(&pickle, err);

	if (!ret)
		lt_torch_pickle(pickle.stream, t);
	ret = lt_text_close(&pickle, ret, err);
	if (!ret && !(ret = lt_text_open(&r->head, err))) {
		add_member(r, PICKLE, "archive/data.pkl", pickle.data, pickle.len);
		add_member(r, ARCHIVE_VERSION, "archive/version", "3\n", 2);
		add_member(r, DATA, "archive/data/" LT_TORCH_ONLY_KEY, NULL, t->nbytes);
	}
	free(pickle.data);
	return lt_text_close(&r->head, ret, err);
}

/* Leaves @directory open. */
static int make_directory(struct lt_text *directory, const struct record *r, struct lt_error *err)
{
	int ret = lt_text_open(directory, err);

	if (!ret)
		lt_zip_directory(directory->stream, r->members, MEMBERS,
				 r->head.len + r->members[DATA].size);
	return ret;
}

static int measure_archive(uint64_t *end, const struct lt_tensor *t, struct lt_error *err)
{
	struct record r = { .start = *end };
	struct lt_text directory = { 0 };
	int ret = make_head(&r, t, err);

	if (!ret)
		ret = make_directory(&directory, &r, err);
	ret = lt_text_close(&directory, ret, err);
	*end += r.head.len + directory.len;
	free(directory.data);
	free(r.head.data);
	return ret;
}

int lt_records_locate(uint64_t *offsets, struct lt_tensor *const *tensors, size_t count,
		      struct lt_error *err)
{
	int ret = 0;

	offsets[0] = 0;
	for (size_t i = 0; !ret && i < count; i++) {
		offsets[i + 1] = offsets[i];
		if (tensors[i]->dtype != LT_BYTES)
			ret = measure_archive(&offsets[i + 1], tensors[i], err);
		offsets[i + 1] += tensors[i]->nbytes;
	}
	return ret;
}

static int to_member(void *record, const void *data, size_t len, struct lt_error *err)
{
	struct record *r = record;

	r->members[DATA].crc = lt_crc32(r->members[DATA].crc, data, len);
	return lt_sink_write(r->sink, data, len, err);
}

/* The data's header has its CRC, so it is written again after the data. */
static int amend_data_header(struct record *r, struct lt_error *err)
{
	struct lt_text header = { 0 };
	int ret = lt_text_open(&header, err);

	if (!ret)
		lt_zip_local(header.stream, &r->members[DATA]);
	ret = lt_text_close(&header, ret, err);
	if (!ret)
		ret = lt_sink_amend(r->sink, header.data, header.len, err);
	free(header.data);
	return ret;
}

static int write_archive(struct lt_save *s, const struct lt_tensor *t, struct lt_error *err)
{
	struct record r = { .sink = &s->sink, .start = s->sink.position };
	struct lt_text directory = { 0 };
	int ret = make_head(&r, t, err);
	size_t before = r.members[DATA].header_offset;

	if (!ret)
		ret = lt_sink_write(r.sink, r.head.data, before, err);
	if (!ret)
		ret = lt_sink_reserve(r.sink, r.head.data + before, r.head.len - before, err);
	if (!ret)
		ret = lt_save_tensor(s, t, to_member, &r, err);
	if (!ret)
		ret = amend_data_header(&r, err);
	if (!ret)
		ret = make_directory(&directory, &r, err);
	free(r.head.data);
	return lt_sink_write_text(r.sink, &directory, ret, err);
}

static int write_records(struct lt_save *s, struct lt_tensor *const *tensors, size_t count,
			 struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = tensors[i]->dtype == LT_BYTES ?
			      lt_save_tensor(s, tensors[i], lt_sink_consume, &s->sink, err) :
			      write_archive(s, tensors[i], err);
	return ret;
}

const struct lt_target lt_target_records = {
	.name = "distcp",
	.ending = ".distcp",
	.flags = LT_TARGET_NAMES,
	.check = check,
	.write = write_records,
};
