// SPDX-License-Identifier: MIT
/* Finding the messages of an Arrow file: by its footer, or in a stream, each after the last. */
#include "format/arrow/arrow.h"
#include "format/format.h"
#include "io/header.h"

#define MAGIC "ARROW1"
#define CONTINUATION UINT32_MAX
#define PREFIX_BYTES 8
/* The footer's length, and the magic. */
#define TRAILER_BYTES 10
/* Of a footer's list: an offset, the metadata's length, padding, and the body's length. */
#define BLOCK_BYTES 24
/* One read of this much has the whole header of most record batches. */
#define GUESS_BYTES 1024
/* So many record batches, or so much of their headers, wait while their offsets are cached. */
#define WAITING_MAX 64
#define WAITING_BYTES (4 * MiB)

enum { VERSION_4 = 3, VERSION_5 };
enum { MESSAGE_VERSION, MESSAGE_KIND, MESSAGE_HEADER, MESSAGE_BODY_SIZE };
enum { FOOTER_VERSION, FOOTER_SCHEMA, FOOTER_BATCHES = 3 };
enum { KIND_SCHEMA = 1, KIND_DICTIONARY, KIND_BATCH };

struct message {
	struct lt_flatbuffer metadata;
	uint64_t at, kind, version;
	struct lt_arrow_batch content;
};

struct reading {
	struct lt_arrow_file *file;
	struct message waiting[WAITING_MAX];
	size_t count;
	uint64_t bytes;
	bool cold; /* the file is, or the latest batches were */
};

static int truncated(const struct lt_source *source, uint64_t at, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG,
		       "truncated: the Arrow message at byte %" PRIu64
		       " runs past the file's end at %" PRIu64,
		       at, source->size);
}

static int corrupt(uint64_t at, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG, "corrupt: there is no valid Arrow message at byte %" PRIu64,
		       at);
}

static int check_version(uint64_t version, struct lt_error *err)
{
	if (version == VERSION_4 || version == VERSION_5)
		return 0;
	return lt_fail(err, -ENOTSUP, "version %" PRIu64 " of Arrow's metadata is not supported",
		       version + 1);
}

/* @start is its first bytes, which have been read. The caller frees it, even on failure. */
static int read_metadata(struct lt_flatbuffer *out, struct lt_source *source, uint64_t at,
			 uint64_t size, struct lt_str start, struct lt_error *err)
{
	int ret = size > start.len ? lt_header_admit(source, at, size, LT_HEADER_MAX,
						     "the Arrow metadata", err) :
				     0;

	if (ret)
		return ret;
	*out = (struct lt_flatbuffer){ .data = malloc(lt_max(size, 1)), .size = size };
	if (!out->data)
		return lt_fail_nomem(err);
	start.len = lt_min(start.len, size);
	memcpy(out->data, start.data, start.len);
	return lt_source_read(source, out->data + start.len, size - start.len, at + start.len, err);
}

/* Returns 1, 0 for the marker that ends a stream, or an error. The caller frees the metadata. */
static int read_message(struct message *m, struct lt_source *source, uint64_t at,
			struct lt_error *err)
{
	struct lt_flat_table root;
	char start[GUESS_BYTES];
	uint64_t got, size;
	int ret;

	*m = (struct message){ .at = at };
	if (!lt_within(at, PREFIX_BYTES, source->size))
		return truncated(source, at, err);
	got = lt_min(source->size - at, sizeof(start));
	ret = lt_source_read(source, start, got, at, err);
	if (ret)
		return ret;
	size = lt_le32(start + 4);
	if (lt_le32(start) != CONTINUATION)
		return corrupt(at, err);
	if (!size)
		return 0;
	if (!lt_within(at + PREFIX_BYTES, size, source->size))
		return truncated(source, at, err);
	ret = read_metadata(&m->metadata, source, at + PREFIX_BYTES, size,
			    (struct lt_str){ start + PREFIX_BYTES, got - PREFIX_BYTES }, err);
	if (ret)
		return ret;
	root = lt_flat_root(&m->metadata);
	m->version = lt_flat_number(root, MESSAGE_VERSION, 2);
	m->kind = lt_flat_number(root, MESSAGE_KIND, 1);
	m->content = (struct lt_arrow_batch){ lt_flat_table(root, MESSAGE_HEADER),
					      at + PREFIX_BYTES + size,
					      lt_flat_number(root, MESSAGE_BODY_SIZE, 8) };
	if (m->metadata.corrupt || !m->content.header.at)
		return corrupt(at, err);
	if (!lt_within(m->content.body, m->content.body_size, source->size))
		return truncated(source, at, err);
	ret = check_version(m->version, err);
	return ret ? ret : 1;
}

/* Adds the record batches that wait, unless @ret is an error, and frees them either way. */
static int flush(struct reading *r, int ret, struct lt_error *err)
{
	for (struct message *m = r->waiting; m < r->waiting + r->count; m++) {
		if (!ret && (ret = lt_arrow_add_batch(r->file, &m->content, err)))
			lt_fail_in(err, ret, "the record batch at byte %" PRIu64, m->at);
		free(m->metadata.data);
	}
	r->count = r->bytes = 0;
	return ret;
}

/* Takes the message at *@at, and moves that past it. Returns as read_message() does. */
static int take_message(struct reading *r, uint64_t *at, struct lt_error *err)
{
	struct message *m = &r->waiting[r->count];
	int ret;

	/* Asking what is cached costs as much as reading it, so one header speaks for many. */
	if (!r->count)
		r->cold =
			*at < r->file->source->size && !lt_source_is_warm(r->file->source, *at, 1);
	ret = read_message(m, r->file->source, *at, err);
	*at = ret > 0 ? m->content.body + m->content.body_size : *at + PREFIX_BYTES;
	if (ret <= 0 || m->kind != KIND_BATCH) {
		free(m->metadata.data);
		m->metadata.data = NULL;
		return ret > 0 && m->kind != KIND_DICTIONARY ? corrupt(m->at, err) : ret;
	}
	if (r->cold || !r->file->batches)
		lt_arrow_advise_batch(r->file, &m->content);
	r->bytes += m->metadata.size;
	ret = ++r->count == WAITING_MAX || r->bytes > WAITING_BYTES ? flush(r, 0, err) : 0;
	return ret ? ret : 1;
}

static int read_stream(struct reading *r, struct lt_error *err)
{
	struct lt_arrow_file *file = r->file;
	struct message m;
	int ret = read_message(&m, file->source, 0, err);

	file->schema = m.metadata;
	if (ret < 0)
		return ret;
	if (m.kind != KIND_SCHEMA)
		return lt_fail(err, -EBADMSG,
			       "corrupt: the Arrow stream does not start with a schema");
	m.content.header.buffer = &file->schema;
	ret = lt_arrow_parse_schema(file, m.content.header, m.version, err);
	if (ret)
		return ret;
	file->end = m.content.body + m.content.body_size;
	for (ret = 1; ret > 0 && file->end < file->source->size;)
		ret = take_message(r, &file->end, err);
	file->unfinished = ret > 0;
	return ret < 0 ? ret : 0;
}

static int read_footer(struct lt_arrow_file *file, struct lt_error *err)
{
	uint64_t size = file->source->size, length;
	char trailer[TRAILER_BYTES] = { 0 };
	int ret = size < PREFIX_BYTES + TRAILER_BYTES ?
			  0 :
			  lt_source_read(file->source, trailer, TRAILER_BYTES, size - TRAILER_BYTES,
					 err);

	if (ret)
		return ret;
	length = lt_le32(trailer);
	if (memcmp(trailer + 4, MAGIC, strlen(MAGIC)) != 0 || length > size - TRAILER_BYTES)
		return lt_fail(err, -EBADMSG,
			       "truncated or corrupt: the Arrow file does not end with its footer");
	file->end = size;
	return read_metadata(&file->schema, file->source, size - TRAILER_BYTES - length, length,
			     lt_cstr(""), err);
}

static void advise_header(struct lt_source *source, struct lt_flat_vector blocks, uint64_t i)
{
	uint64_t at = i < blocks.count ? lt_le64(blocks.data + BLOCK_BYTES * i) : source->size;

	if (at < source->size)
		lt_source_advise(source, at, lt_min(source->size - at, GUESS_BYTES));
}

static int read_blocks(struct reading *r, struct lt_flat_vector blocks, struct lt_error *err)
{
	struct lt_source *source = r->file->source;
	uint64_t total = 0;

	for (uint64_t i = 0; i < blocks.count; i++) {
		uint64_t start = lt_le64(blocks.data + BLOCK_BYTES * i), end = start;
		size_t before = r->count;
		int ret = take_message(r, &end, err);

		if (ret < 0)
			return ret;
		/* A footer that listed one batch many times could cost more than the file has. */
		total += end - start;
		if (!ret || total > source->size)
			return corrupt(start, err);
		for (uint64_t k = 1; !before && (r->cold || !i) && k < WAITING_MAX; k++)
			advise_header(source, blocks, i + k);
	}
	return 0;
}

static int read_file(struct reading *r, struct lt_error *err)
{
	struct lt_flat_table footer, schema;
	struct lt_flat_vector blocks;
	uint64_t version;
	int ret = read_footer(r->file, err);

	if (ret)
		return ret;
	footer = lt_flat_root(&r->file->schema);
	version = lt_flat_number(footer, FOOTER_VERSION, 2);
	schema = lt_flat_table(footer, FOOTER_SCHEMA);
	blocks = lt_flat_vector(footer, FOOTER_BATCHES, BLOCK_BYTES);
	if (r->file->schema.corrupt || !schema.at)
		return lt_fail(err, -EBADMSG, "corrupt: the Arrow file's footer is not valid");
	ret = check_version(version, err);
	if (!ret)
		ret = lt_arrow_parse_schema(r->file, schema, version, err);
	return ret ? ret : read_blocks(r, blocks, err);
}

int lt_arrow_read(struct lt_arrow_file *file, struct lt_source *source, struct lt_error *err)
{
	struct reading r = { .file = file };
	char first;
	int ret;

	file->source = lt_source_ref(source);
	if (source->serial || lt_source_is_sequential(source))
		return lt_fail(
			err, -ENOTSUP,
			"Arrow's columns are read at random, which a compressed file does not allow; unpack it");
	ret = lt_source_read(source, &first, 1, 0, err);
	if (ret)
		return ret;
	return flush(&r, first == MAGIC[0] ? read_file(&r, err) : read_stream(&r, err), err);
}

void lt_arrow_destroy(struct lt_arrow_file *file)
{
	for (size_t i = 0; i < file->count; i++)
		free(file->columns[i].runs);
	free(file->columns);
	free(file->schema.data);
	lt_source_unref(file->source);
}

/* A stream has no magic. Its schema's length and the offset of that one's root have to do. */
static bool arrow_recognise(struct lt_str head)
{
	if (head.len < 2 * (size_t)PREFIX_BYTES || lt_str_starts(head, MAGIC))
		return lt_str_starts(head, MAGIC);
	return lt_le32(head.data) == CONTINUATION && lt_le32(head.data + 4) % 8 == 0 &&
	       lt_le32(head.data + 4) <= INT32_MAX && lt_le32(head.data + 8) >= 4 &&
	       lt_le32(head.data + 8) < lt_le32(head.data + 4);
}

static int arrow_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct lt_arrow_file file = { .reads_nulls = table->reads_nulls };
	int ret = lt_arrow_read(&file, source, err);

	/* Arrow allows that, but its writers leave the marker out only if they are cut short. */
	if (!ret && file.unfinished && !table->no_verify)
		ret = lt_fail(
			err, -EBADMSG,
			"truncated: its stream has no end marker, so rows may be missing; to read those that it has, set LT_FILE_NO_VERIFY (verify=False)");
	else if (!ret && file.unfinished)
		ret = lt_table_remark(
			table, source, err,
			"its stream has no end marker, so its writer may not have finished");
	if (!ret)
		ret = lt_table_remark_tail(table, source, file.end, err);
	if (!ret)
		ret = lt_arrow_add_columns(table, NULL, &file, 1, err);
	lt_arrow_destroy(&file);
	return ret;
}

const struct lt_format lt_format_arrow = { "arrow", arrow_recognise, arrow_parse };
