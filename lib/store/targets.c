// SPDX-License-Identifier: MIT
/* One file of each format, from its header to its end. */
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "io/crc.h"
#include "store/save.h"

int lt_text_open(struct lt_text *text, struct lt_error *err)
{
	text->stream = open_memstream(&text->data, &text->len);
	return text->stream ? 0 : lt_fail_nomem(err);
}

int lt_text_close(struct lt_text *text, int ret, struct lt_error *err)
{
	bool failed = text->stream && (ferror(text->stream) | fclose(text->stream) || !text->data);

	text->stream = NULL;
	return !ret && failed ? lt_fail_nomem(err) : ret;
}

static int to_sink(void *sink, const void *data, size_t len, struct lt_error *err)
{
	return lt_sink_write(sink, data, len, err);
}

/* Closes the text, which holds no tensor, and has @take write it. */
static int put_text(struct lt_save *s, struct lt_text *text, int ret, lt_take_fn *take, void *arg,
		    struct lt_error *err)
{
	if (!(ret = lt_text_close(text, ret, err)) &&
	    !(ret = lt_sink_announce(&s->sink, LT_DTYPE_NONE, text->len, err)))
		ret = take(arg, text->data, text->len, err);
	free(text->data);
	text->data = NULL;
	return ret;
}

static int open_sink(struct lt_save *s, const char *path, size_t first, size_t count,
		     struct lt_error *err)
{
	unsigned int flags = (s->opts.flags & LT_SAVE_KEEP_CACHED ? LT_OUTPUT_CACHED : 0) |
			     (s->opts.flags & LT_SAVE_NO_CHECKSUMS ? 0 : LT_OUTPUT_SUMS);
	const char *index = LT_PATH("%s" LT_INDEX_ENDING, s->stage.target);
	/* Permissions come from the form that is there, which need not be the one that is saved. */
	const char *like = access(s->stage.target, F_OK) ? index : s->stage.target;
	uint64_t least = 0;

	for (size_t i = first; i < first + count && !(s->opts.flags & LT_SAVE_DEFLATE); i++)
		least += s->tensors[i]->nbytes;
	return lt_sink_open(&s->sink, path, like, least, s->packed, flags, err);
}

/* For the formats that are a header and then the tensors. */
static int write_plain(struct lt_save *s, const char *path, size_t first, size_t count,
		       struct lt_error *err)
{
	struct lt_tensor **tensors = s->tensors + first;
	struct lt_text header = { 0 };
	int ret = open_sink(s, path, first, count, err);

	if (ret || (ret = lt_text_open(&header, err)))
		return ret;
	if (s->target == &lt_target_npy)
		lt_npy_header(header.stream, *tensors, 0);
	else
		ret = lt_safetensors_header(header.stream, tensors, count, s->opts.metadata,
					    s->opts.metadata_count, err);
	ret = put_text(s, &header, ret, to_sink, &s->sink, err);
	for (size_t i = 0; !ret && i < count; i++)
		if (!(ret = lt_sink_announce(&s->sink, tensors[i]->dtype, tensors[i]->nbytes, err)))
			ret = lt_save_tensor(s, tensors[i], to_sink, &s->sink, err);
	return ret ? ret : lt_sink_close(&s->sink, err);
}

const struct lt_target lt_target_npy = { ".npy", lt_npy_check, write_plain };
const struct lt_target lt_target_safetensors = { ".safetensors", lt_safetensors_check,
						 write_plain };

struct deflater {
	struct isal_zstream stream;
	uint8_t tables[ISAL_DEF_LVL2_DEFAULT];
};

/* Each chunk is whole deflate blocks that refer to no others, so that chunks can be joined. */
static void deflate_job(struct lt_job *job, enum lt_isa isa)
{
	struct deflater *d = job->state = job->state ? job->state : malloc(sizeof(*d));

	job->length = -ENOMEM;
	if (!d)
		return;
	isal_deflate_stateless_init(&d->stream);
	d->stream.level = 2; /* 3 would always give the same bytes, at half the speed or less */
	d->stream.level_buf = d->tables;
	d->stream.level_buf_size = sizeof(d->tables);
	d->stream.flush = FULL_FLUSH;
	d->stream.next_in = (uint8_t *)job->in;
	d->stream.avail_in = (uint32_t)job->size;
	d->stream.next_out = (uint8_t *)job->out;
	d->stream.avail_out = sizeof(job->out);
	job->length =
		isal_deflate_stateless(&d->stream) == COMP_OK ? (ssize_t)d->stream.total_out : -EIO;
}

static int emit_deflated(void *sink, const struct lt_job *job, struct lt_error *err)
{
	return lt_sink_write(sink, job->out, (size_t)job->length, err);
}

struct archive {
	struct lt_sink *sink;
	struct lt_jobs deflated;
	struct lt_zip_entry *entry;
};

static int to_member(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct archive *a = arg;

	a->entry->crc = lt_crc32(a->entry->crc, data, len);
	a->entry->size += len;
	return a->entry->deflated ?
		       lt_jobs_write(&a->deflated, data, len, (struct lt_content){ 0 }, err) :
		       lt_sink_write(a->sink, data, len, err);
}

static int write_array(struct lt_save *s, struct archive *a, const struct lt_tensor *t,
		       struct lt_error *err)
{
	static const char last_block[] = { 3, 0 }; /* empty */
	bool deflated = a->entry->deflated;
	struct lt_text header = { 0 };
	int ret = lt_text_open(&header, err);

	if (ret)
		return ret;
	lt_npy_header(header.stream, t, 0);
	if ((ret = put_text(s, &header, 0, to_member, a, err)) ||
	    (ret = lt_sink_announce(a->sink, deflated ? LT_DTYPE_NONE : t->dtype, t->nbytes,
				    err)) ||
	    (ret = lt_save_tensor(s, t, to_member, a, err)) || !deflated ||
	    (ret = lt_jobs_flush(&a->deflated, err)))
		return ret;
	return lt_sink_write(a->sink, last_block, sizeof(last_block), err);
}

static int write_record(struct lt_save *s, void (*record)(FILE *out, const struct lt_zip_entry *e),
			const struct lt_zip_entry *entry, struct lt_error *err)
{
	struct lt_text text = { 0 };
	int ret = lt_text_open(&text, err);

	if (!ret)
		record(text.stream, entry);
	return put_text(s, &text, ret, to_sink, &s->sink, err);
}

static int write_member(struct lt_save *s, struct archive *a, const struct lt_tensor *t,
			struct lt_error *err)
{
	uint64_t start;
	int ret;

	*a->entry = (struct lt_zip_entry){ .name = t->name,
					   .deflated = s->opts.flags & LT_SAVE_DEFLATE,
					   .header_offset = s->sink.position };
	ret = write_record(s, lt_zip_local, a->entry, err);
	start = s->sink.position;
	if (ret || (ret = write_array(s, a, t, err)))
		return ret;
	a->entry->packed_size = s->sink.position - start;
	return write_record(s, lt_zip_descriptor, a->entry, err);
}

static int write_npz(struct lt_save *s, const char *path, size_t first, size_t count,
		     struct lt_error *err)
{
	static const struct lt_jobs_ops ops = { deflate_job, free, emit_deflated };
	struct lt_zip_entry *entries = calloc(count + 1, sizeof(*entries));
	struct archive a = { &s->sink,
			     { .ops = &ops, .owner = &s->sink, .ctx = s->opts.context },
			     entries };
	struct lt_text directory = { 0 };
	int ret = entries ? open_sink(s, path, first, count, err) : lt_fail_nomem(err);

	for (size_t i = first; !ret && i < first + count; i++, a.entry++)
		ret = write_member(s, &a, s->tensors[i], err);
	if (!ret && !(ret = lt_text_open(&directory, err)))
		lt_zip_directory(directory.stream, entries, count, s->sink.position);
	ret = put_text(s, &directory, ret, to_sink, &s->sink, err);
	lt_jobs_destroy(&a.deflated);
	free(entries);
	return ret ? ret : lt_sink_close(&s->sink, err);
}

const struct lt_target lt_target_npz = { ".npz", lt_npz_check, write_npz };
