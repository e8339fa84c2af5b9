// SPDX-License-Identifier: MIT
/* Keeping an archive's records from one pass over it. */
#include "format/zip/skim.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "io/cancel.h"

/* These suit a checkpoint with some 16,000 storages. */
#define TAIL_MAX (2 * MiB)
#define HEADERS_MAX 16384
/* With its name. */
#define HEADER_SIZE 248
#define STEP (256 * KiB)

struct header {
	uint64_t offset;
	char bytes[HEADER_SIZE];
};

struct lt_skim {
	struct header *headers; /* in order */
	size_t count;
	uint64_t tail_offset, tail_size;
	char tail[];
};

/* Keeps those that start in the first @len bytes of @buf, which has HEADER_SIZE more. */
static int keep_headers(struct lt_skim *skim, const char *buf, size_t len, uint64_t offset,
			struct lt_error *err)
{
	for (const char *p = buf; skim->count < HEADERS_MAX; p++) {
		struct header *headers;

		p = memmem(p, (size_t)(buf + len + 3 - p), "PK\3\4", 4);
		if (!p)
			break;
		headers = lt_grow(skim->headers, skim->count, sizeof(*headers));
		if (!headers)
			return lt_fail_nomem(err);
		skim->headers = headers;
		headers[skim->count].offset = offset + (uint64_t)(p - buf);
		memcpy(headers[skim->count++].bytes, p, HEADER_SIZE);
	}
	return 0;
}

/* Goes through all that comes before the tail, and so also reads the first HEADER_SIZE of that. */
static int read_front(struct lt_skim *skim, struct lt_reader *reader, struct lt_error *err)
{
	char *buf = malloc(STEP + HEADER_SIZE);
	int ret = buf ? lt_reader_read(reader, buf, HEADER_SIZE, 0, err) : lt_fail_nomem(err);

	for (uint64_t len, at = 0; !ret && at < skim->tail_offset; at += len) {
		len = lt_min(STEP, skim->tail_offset - at);
		ret = lt_cancel_check(err);
		if (!ret)
			ret = lt_reader_read(reader, buf + HEADER_SIZE, len, at + HEADER_SIZE, err);
		if (!ret)
			ret = keep_headers(skim, buf, len, at, err);
		memmove(buf, buf + len, HEADER_SIZE);
	}
	if (!ret)
		memcpy(skim->tail, buf, HEADER_SIZE);
	free(buf);
	return ret;
}

int lt_skim_new(struct lt_skim **out, struct lt_source *source, struct lt_error *err)
{
	size_t size = lt_min(source->size, TAIL_MAX), done = size < source->size ? HEADER_SIZE : 0;
	struct lt_skim *skim = malloc(sizeof(*skim) + size);
	struct lt_reader reader = { .source = source };
	int ret;

	if (!skim)
		return lt_fail_nomem(err);
	*skim = (struct lt_skim){ .tail_offset = source->size - size, .tail_size = size };
	ret = done ? read_front(skim, &reader, err) : 0;
	if (!ret)
		ret = lt_reader_read(&reader, skim->tail + done, size - done,
				     skim->tail_offset + done, err);
	lt_reader_close(&reader);
	if (ret)
		lt_skim_free(skim);
	else
		*out = skim;
	return ret;
}

void lt_skim_free(struct lt_skim *skim)
{
	if (skim)
		free(skim->headers);
	free(skim);
}

static int by_offset(const void *offset, const void *header)
{
	uint64_t a = *(const uint64_t *)offset, b = ((const struct header *)header)->offset;

	return (a > b) - (a < b);
}

bool lt_skim_get(const struct lt_skim *skim, void *buf, size_t len, uint64_t offset)
{
	const struct header *header = NULL;

	if (!skim)
		return false;
	if (offset >= skim->tail_offset &&
	    lt_within(offset - skim->tail_offset, len, skim->tail_size)) {
		memcpy(buf, skim->tail + (offset - skim->tail_offset), len);
		return true;
	}
	if (skim->count && len <= HEADER_SIZE)
		header = bsearch(&offset, skim->headers, skim->count, sizeof(*header), by_offset);
	if (header)
		memcpy(buf, header->bytes, len);
	return header;
}
