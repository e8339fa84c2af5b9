// SPDX-License-Identifier: MIT
/* ZIP and zip64. Sizes and CRCs come from the central directory: local ones may be blank. */
#include "format/zip/zip.h"

#include <iconv.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "format/zip/skim.h"
#include "io/cache.h"
#include "io/codec/decompress.h"
#include "io/header.h"

enum {
	LOCAL_SIZE = 30,
	CENTRAL_SIZE = 46,
	END_SIZE = 22,
	LOCATOR_SIZE = 20,
	END64_SIZE = 56,
	END64_REST = 44, /* the size that it states, if it has no extension */
	COMMENT_MAX = 0xffff,
};

/* So many members' headers are requested at once from slow storage. Its cache holds more. */
#define HEADERS_AHEAD 1024

enum { FLAG_ENCRYPTED = 1 << 0, FLAG_SIZES_FOLLOW = 1 << 3, FLAG_UTF8 = 1 << 11 };
enum { METHOD_STORED = 0, METHOD_DEFLATE = 8, METHOD_ZSTD = 93 };

static bool is_record(const char *p, const char *signature)
{
	return !memcmp(p, signature, 4);
}

static int corrupt(struct lt_error *err, const char *what)
{
	return lt_fail(err, -EBADMSG, "corrupt ZIP archive: %s", what);
}

bool lt_zip_recognise(struct lt_str head)
{
	return lt_str_starts(head, "PK\3\4") || lt_str_starts(head, "PK\5\6");
}

static int read_record(const struct lt_zip *zip, void *buf, size_t len, uint64_t offset,
		       struct lt_error *err)
{
	if (lt_skim_get(zip->skim, buf, len, offset))
		return 0;
	return lt_source_read(zip->source, buf, len, offset, err);
}

/*
 * An archive counts offsets from its own start, so one that follows another has each record @shift
 * bytes later than it says. Without that sign of it, the archive is corrupt.
 */
static int misplaced(const struct lt_zip *zip, uint64_t shift, const char *message,
		     struct lt_error *err)
{
	char boundary[END_SIZE + 4];
	int ret;

	if (shift < END_SIZE || !lt_within(shift, 4, zip->source->size))
		return lt_fail(err, -EBADMSG, "%s", message);
	ret = lt_source_read(zip->source, boundary, sizeof(boundary), shift - END_SIZE, err);
	if (ret)
		return ret;
	if (is_record(boundary, "PK\5\6") && is_record(boundary + END_SIZE, "PK\3\4"))
		return lt_fail_concatenated(shift, err);
	return lt_fail(err, -EBADMSG, "%s", message);
}

/* Reads the end record at @end, which is at @offset in the file and has @before bytes before it. */
static int read_end(struct lt_zip *zip, const char *end, uint64_t offset, size_t before,
		    struct lt_error *err)
{
	const char *locator = end - lt_min(before, LOCATOR_SIZE);
	uint32_t disk = lt_le16(end + 4);
	char end64[END64_SIZE];
	uint64_t shift;
	int ret;

	zip->end = offset + END_SIZE + lt_le16(end + 20);
	zip->directory_size = lt_le32(end + 12);
	zip->directory_offset = lt_le32(end + 16);
	if (before >= LOCATOR_SIZE && is_record(locator, "PK\6\7")) {
		if (!lt_within(lt_le64(locator + 8), END64_SIZE, offset))
			return corrupt(err, "its zip64 end record is out of place");
		/* Of two archives of one size, the second would lead to the first's record. */
		shift = offset - LOCATOR_SIZE - END64_SIZE - lt_le64(locator + 8);
		offset = lt_le64(locator + 8);
		ret = read_record(zip, end64, sizeof(end64), offset, err);
		if (ret)
			return ret;
		if (!is_record(end64, "PK\6\6") ||
		    (shift && shift != lt_le64(end64 + 4) - END64_REST))
			return misplaced(zip, shift,
					 "corrupt ZIP archive: its zip64 end record is missing",
					 err);
		disk = lt_le32(end64 + 16);
		zip->directory_size = lt_le64(end64 + 40);
		zip->directory_offset = lt_le64(end64 + 48);
	}
	if (disk)
		return lt_fail(err, -ENOTSUP,
			       "one part of a split ZIP archive; join the parts first");
	/* This also rejects the end record of an archive stored inside one that was cut short. */
	if (zip->directory_size > offset || zip->directory_offset != offset - zip->directory_size)
		return misplaced(
			zip, offset - zip->directory_size - zip->directory_offset,
			"corrupt or truncated ZIP archive: its directory is not where its end record says",
			err);
	return 0;
}

static int find_directory(struct lt_zip *zip, size_t comment_max, struct lt_error *err)
{
	uint64_t size = zip->source->size;
	size_t len = lt_min(size, LOCATOR_SIZE + END_SIZE + comment_max);
	char *tail = malloc(len);
	int ret = tail ? read_record(zip, tail, len, size - len, err) : lt_fail_nomem(err);

	if (ret)
		goto out;
	ret = -ENOENT;
	/* A comment can hold what looks like an end record, so go on until one is sound. */
	for (size_t end = len; end >= END_SIZE && (ret == -ENOENT || ret == -EBADMSG); end--) {
		size_t at = end - END_SIZE;

		/* One whose locator was not read could be taken for a plain one. */
		if (is_record(tail + at, "PK\5\6") && (at >= LOCATOR_SIZE || len == size))
			ret = read_end(zip, tail + at, size - len + at, at, err);
	}
	zip->cut_off = ret == -ENOENT;
	if (zip->cut_off)
		ret = lt_fail(err, -EBADMSG,
			      "truncated: the ZIP archive ends, after %" PRIu64
			      " bytes, without its directory",
			      size);
out:
	free(tail);
	return ret;
}

/*
 * The recorded count is not used: writers without zip64 let it wrap at 65,536. Entries that share
 * bytes would multiply the work that those stand for. One wrong size, which affects only its
 * member, cannot double the total.
 */
static int count_members(struct lt_zip *zip, struct lt_error *err)
{
	struct lt_zip_member m;
	uint64_t claimed = 0;
	int ret;

	while ((ret = lt_zip_next(zip, &m, err)) > 0) {
		if (lt_within(m.header_offset, m.packed_size, zip->directory_offset))
			claimed += m.packed_size;
		if (claimed / 2 > zip->directory_offset)
			return corrupt(err, "its members overlap");
		if (zip->most++ < HEADERS_AHEAD && m.header_offset < zip->directory_offset &&
		    lt_cache_serves(zip->source))
			lt_source_advise(zip->source, m.header_offset, LOCAL_SIZE);
	}
	zip->cursor = 0;
	return ret ? ret : lt_members_check(zip->most, err);
}

static int read_directory(struct lt_zip *zip, struct lt_error *err)
{
	struct lt_source *source = zip->source;
	int ret;

	/* Few have a comment, and looking for one reads members' bytes, which may be damaged. */
	ret = find_directory(zip, 0, err);
	if (ret == -EBADMSG)
		ret = find_directory(zip, COMMENT_MAX, err);
	if (ret || (ret = lt_header_admit(source, zip->directory_offset, zip->directory_size,
					  LT_HEADER_MAX, "the ZIP directory", err)))
		return ret;
	zip->directory = malloc(zip->directory_size + 1);
	if (!zip->directory)
		return lt_fail_nomem(err);
	ret = read_record(zip, zip->directory, zip->directory_size, zip->directory_offset, err);
	return ret ? ret : count_members(zip, err);
}

int lt_zip_open(struct lt_zip *zip, struct lt_source *source, struct lt_error *err)
{
	int ret;

	*zip = (struct lt_zip){ .source = source };
	ret = source->serial ? lt_skim_new(&zip->skim, source, err) : 0;
	if (!ret)
		ret = read_directory(zip, err);
	if (ret)
		lt_zip_close(zip);
	return ret;
}

void lt_zip_close(struct lt_zip *zip)
{
	free(zip->directory);
	zip->directory = NULL;
	lt_skim_free(zip->skim);
	zip->skim = NULL;
}

/* The zip64 field has, in this order, each value that did not fit its 32 bits. */
static int read_extra(struct lt_zip_member *m, const char *extra, size_t len, struct lt_error *err)
{
	uint64_t *values[] = { &m->size, &m->packed_size, &m->header_offset };

	for (size_t at = 0, end; at + 4 <= len; at = end) {
		end = lt_min(at + 4 + lt_le16(extra + at + 2), len);
		if (lt_le16(extra + at) != 1)
			continue;
		at += 4;
		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			if (*values[i] != UINT32_MAX)
				continue;
			if (at + 8 > end)
				return corrupt(err, "a zip64 field is too short");
			*values[i] = lt_le64(extra + at);
			at += 8;
		}
	}
	return 0;
}

int lt_zip_next(struct lt_zip *zip, struct lt_zip_member *m, struct lt_error *err)
{
	const char *p = zip->directory + zip->cursor;
	uint64_t left = zip->directory_size - zip->cursor;
	size_t name_len, extra_len, len;
	int ret;

	if (!left)
		return 0;
	if (left < CENTRAL_SIZE || !is_record(p, "PK\1\2"))
		return corrupt(err, "its directory holds something other than entries");
	name_len = lt_le16(p + 28);
	extra_len = lt_le16(p + 30);
	len = CENTRAL_SIZE + name_len + extra_len + lt_le16(p + 32);
	if (len > left)
		return corrupt(err, "an entry runs past the end of its directory");
	zip->cursor += len;

	*m = (struct lt_zip_member){
		.raw_name = { p + CENTRAL_SIZE, name_len },
		.flags = lt_le16(p + 8),
		.method = lt_le16(p + 10),
		.crc = lt_le32(p + 16),
		.packed_size = lt_le32(p + 20),
		.size = lt_le32(p + 24),
		.header_offset = lt_le32(p + 42),
	};
	ret = read_extra(m, p + CENTRAL_SIZE + name_len, extra_len, err);
	return ret ? ret : 1;
}

uint64_t lt_zip_least_size(struct lt_source *source, uint64_t *blank)
{
	char local[LOCAL_SIZE], extra[256];
	uint64_t at = 0;

	*blank = 0;
	while (!lt_source_read(source, local, sizeof(local), at, NULL) &&
	       is_record(local, "PK\3\4")) {
		struct lt_zip_member m = { .packed_size = lt_le32(local + 18),
					   .size = lt_le32(local + 22) };
		uint64_t name_end = at + LOCAL_SIZE + lt_le16(local + 26);
		uint64_t start = name_end + lt_le16(local + 28);
		size_t len = lt_min(start - name_end, sizeof(extra));

		if (lt_le16(local + 6) & FLAG_SIZES_FOLLOW) {
			*blank = !at && lt_le16(local + 8) == METHOD_STORED ? start : 0;
			return start;
		}
		if (lt_source_read(source, extra, len, name_end, NULL) ||
		    read_extra(&m, extra, len, NULL) || !lt_add_fits(&at, start, m.packed_size))
			return start;
	}
	return at;
}

static int from_cp437(struct lt_str *out, struct lt_str raw, struct lt_table *table,
		      struct lt_error *err)
{
	size_t room = 3 * raw.len;
	char *text = lt_table_alloc(table, room + 1), *end = text, *in = (char *)raw.data;
	iconv_t cd;

	if (!text)
		return lt_fail_nomem(err);
	cd = iconv_open("UTF-8", "CP437");
	if ((intptr_t)cd == -1)
		return lt_fail_sys(err, lt_errno(),
				   "cannot convert the name '%s' from code page 437", LT_SHOW(raw));
	iconv(cd, &in, &raw.len, &end, &room); /* every byte is a character */
	iconv_close(cd);
	*end = '\0';
	*out = (struct lt_str){ text, (size_t)(end - text) };
	return 0;
}

int lt_zip_name(struct lt_str *out, const struct lt_zip_member *m, struct lt_table *table,
		struct lt_error *err)
{
	bool ascii = true;

	for (size_t i = 0; i < m->raw_name.len; i++)
		ascii &= !(m->raw_name.data[i] & 0x80);
	if (!ascii && !(m->flags & FLAG_UTF8))
		return from_cp437(out, m->raw_name, table, err);
	if (!lt_utf8_valid(m->raw_name))
		return corrupt(err, "a member's name is not the UTF-8 that it claims to be");
	*out = lt_table_text(table, m->raw_name);
	return out->data ? 0 : lt_fail_nomem(err);
}

/* No checksum covers names, but they are stored twice. */
static int find_data(uint64_t *start, const struct lt_zip *zip, const struct lt_zip_member *m,
		     struct lt_error *err)
{
	size_t len = LOCAL_SIZE + m->raw_name.len;
	char *local;
	int ret;

	if (!lt_within(m->header_offset, len, zip->directory_offset))
		return corrupt(err, "the member's header is out of place");
	local = malloc(len);
	if (!local)
		return lt_fail_nomem(err);
	ret = read_record(zip, local, len, m->header_offset, err);
	if (!ret && (!is_record(local, "PK\3\4") || lt_le16(local + 26) != m->raw_name.len ||
		     memcmp(local + LOCAL_SIZE, m->raw_name.data, m->raw_name.len) != 0))
		ret = corrupt(err, "the member's header does not match its directory entry");
	if (!ret)
		*start = m->header_offset + len + lt_le16(local + 28);
	free(local);
	return ret;
}

int lt_zip_locate(struct lt_source **out, uint64_t *start, const struct lt_zip *zip,
		  const struct lt_zip_member *m, struct lt_error *err)
{
	struct lt_compressed packed = { .length = m->packed_size, .size = m->size, .crc = m->crc };
	int ret = find_data(&packed.offset, zip, m, err);

	if (ret)
		return ret;
	if (!lt_within(packed.offset, packed.length, zip->directory_offset))
		return corrupt(err, "the member runs into the directory");
	if (m->flags & FLAG_ENCRYPTED)
		return lt_fail(err, -ENOTSUP, "it is encrypted; unzip the archive first");

	switch (m->method) {
	case METHOD_STORED:
		if (m->size != m->packed_size)
			return corrupt(err, "a stored member has two sizes");
		*start = packed.offset;
		*out = lt_source_ref(zip->source);
		return 0;
	case METHOD_DEFLATE:
	case METHOD_ZSTD:
		packed.codec = m->method == METHOD_ZSTD ? &lt_zstd : &lt_deflate;
		packed.shared = m->shared && !zip->source->serial;
		*start = 0;
		return lt_decompress_open(out, zip->source, &packed, err);
	default:
		return lt_fail(
			err, -ENOTSUP,
			"ZIP compression method %u is not supported; only stored, deflate and zstd are",
			m->method);
	}
}

static int add_term(struct lt_crc_range *crc, struct lt_source *source, uint64_t from, uint64_t to,
		    struct lt_error *err)
{
	char buf[16 * KiB];

	for (size_t len; from < to; from += len) {
		int ret;

		len = lt_min(sizeof(buf), to - from);
		ret = lt_source_read(source, buf, len, from, err);
		if (ret)
			return ret;
		crc->expected ^= lt_crc_term(buf, len, crc->end - from - len);
	}
	return 0;
}

int lt_zip_narrow_crc(struct lt_crc_range *crc, struct lt_source *source, uint64_t from,
		      uint64_t to, struct lt_error *err)
{
	int ret = add_term(crc, source, crc->offset, from, err);

	crc->offset = from;
	crc->length = to - from;
	return ret ? ret : add_term(crc, source, to, crc->end, err);
}
