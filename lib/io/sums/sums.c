// SPDX-License-Identifier: MIT
/* Reads, makes and compares the image of a checksum file, which is held whole in memory. */
#include "io/sums/sums.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"
#include "io/header.h"
#include "io/sums/journal.h"
#include "io/sums/sketch.h"

#define MAGIC "\x89LTSUM\r\n"
#define JOURNALLED 3
#define NEWEST JOURNALLED
#define HEADER_SIZE 32
#define GROWING 1
#define MARKS_END 2
#define BLOCK_MIN 16
/* A small file still gets enough blocks to tell a flipped bit from new content. */
#define BLOCKS_WANTED 64

static size_t entry_size(const struct lt_sums *sums)
{
	return sums->hashes_only ? 8 : 16;
}

static size_t image_size(const struct lt_sums *sums)
{
	return HEADER_SIZE + entry_size(sums) * lt_div_up(sums->size, sums->block) + 8;
}

static size_t stored_size(const struct lt_sums *sums)
{
	return image_size(sums) + (sums->journalled ? LT_JOURNAL_COUNT_BYTES : 0);
}

char *lt_sums_entry(const struct lt_sums *sums, uint64_t offset)
{
	return sums->image + HEADER_SIZE + entry_size(sums) * (offset / sums->block);
}

void lt_sums_destroy(struct lt_sums *sums)
{
	free(sums->image);
	*sums = (struct lt_sums){ 0 };
}

static int parse_header(struct lt_sums *sums, const char *header, uint64_t size,
			struct lt_error *err)
{
	uint64_t block = lt_le64(header + 16);

	if (memcmp(header, MAGIC, 8) != 0)
		return lt_fail(err, -EBADMSG, "it does not start as checksum files do");
	if (lt_le32(header + 8) > NEWEST)
		return lt_fail(err, -ENOTSUP,
			       "it is of version %" PRIu32
			       ", and this library reads up to version %d",
			       lt_le32(header + 8), NEWEST);
	sums->hashes_only = lt_le32(header + 8) == 1;
	sums->journalled = lt_le32(header + 8) == JOURNALLED;
	sums->growing = lt_le32(header + 12);
	sums->marks_end = lt_le32(header + 12) == MARKS_END;
	sums->block = (uint32_t)block;
	sums->size = lt_le64(header + 24);
	if (!lt_le32(header + 8) || lt_le32(header + 12) > MARKS_END || block < BLOCK_MIN ||
	    block > LT_SUM_BLOCK || block & (block - 1) || sums->size > INT64_MAX ||
	    (sums->journalled &&
	     (!sums->growing || block != LT_SUM_BLOCK || sums->size <= LT_SUM_SMALL_FILE)))
		return lt_fail(err, -EBADMSG, "its header is invalid");
	if (sums->journalled ? stored_size(sums) > size : stored_size(sums) != size)
		return lt_fail(err, -EBADMSG, "it has %" PRIu64 " bytes, and should have %zu", size,
			       stored_size(sums));
	return 0;
}

/* Leaves @sums as version 2 would have them. */
static int replay(struct lt_sums *sums, struct lt_source *data, struct lt_error *err)
{
	size_t len = sums->room - image_size(sums);
	char *journal = malloc(len);
	int ret = journal ? 0 : lt_fail_nomem(err);

	if (!ret) {
		/* The image grows over the place where the journal has been read to. */
		memcpy(journal, sums->image + image_size(sums), len);
		ret = lt_journal_replay(sums, (struct lt_str){ journal, len }, data, err);
	}
	free(journal);
	if (ret)
		return ret;
	sums->journalled = false;
	lt_sums_seal(sums);
	return 0;
}

int lt_sums_read(struct lt_sums *sums, struct lt_source *file, struct lt_source *data,
		 struct lt_error *err)
{
	char header[HEADER_SIZE];
	int ret = lt_source_read(file, header, sizeof(header), 0, err);

	if (!ret)
		ret = parse_header(sums, header, file->size, err);
	if (!ret)
		ret = lt_header_admit(file, 0, file->size, UINT64_MAX, "it", err);
	if (ret)
		return ret;
	sums->room = file->size;
	sums->image = malloc(sums->room);
	if (!sums->image)
		return lt_fail_nomem(err);
	memcpy(sums->image, header, sizeof(header));
	ret = lt_source_read(file, sums->image + HEADER_SIZE, sums->room - HEADER_SIZE, HEADER_SIZE,
			     err);
	if (!ret && lt_checksum(sums->image, image_size(sums) - 8) != lt_sums_digest(sums))
		return lt_fail(err, -EBADMSG, "it does not match its own checksum");
	return ret || !sums->journalled ? ret : replay(sums, data, err);
}

uint64_t lt_sums_digest(const struct lt_sums *sums)
{
	return lt_le64(sums->image + image_size(sums) - 8);
}

uint64_t lt_sums_sketch(const struct lt_sums *sums, uint64_t offset)
{
	return lt_le64(lt_sums_entry(sums, offset) + 8);
}

int lt_sums_resize(struct lt_sums *sums, uint64_t size, struct lt_error *err)
{
	struct lt_sums next = *sums;

	next.size = size;
	next.block = BLOCK_MIN;
	while (next.block < LT_SUM_BLOCK && size > BLOCKS_WANTED * (uint64_t)next.block)
		next.block *= 2;
	if (image_size(&next) + LT_JOURNAL_COUNT_BYTES > next.room) {
		next.room = lt_max(image_size(&next) + LT_JOURNAL_COUNT_BYTES, 2 * next.room);
		next.image = realloc(next.image, next.room);
		if (!next.image)
			return lt_fail_nomem(err);
	}
	*sums = next;
	return 0;
}

void lt_sums_fill(struct lt_sums *sums, const char *data, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len; done += sums->block) {
		char *entry = lt_sums_entry(sums, offset + done);
		size_t size = lt_min(len - done, sums->block);

		lt_put_le64(entry, lt_checksum(data + done, size));
		if (!sums->hashes_only)
			lt_put_le64(entry + 8, lt_sketch(data + done, size));
	}
}

void lt_sums_insert(struct lt_sums *sums, const struct lt_sums *part, uint64_t offset, uint64_t len)
{
	const char *first = lt_sums_entry(part, 0);

	memcpy(lt_sums_entry(sums, offset), first, (size_t)(lt_sums_entry(part, len) - first));
}

struct lt_str lt_sums_seal(struct lt_sums *sums)
{
	size_t size = image_size(sums);

	memcpy(sums->image, MAGIC, sizeof(MAGIC) - 1);
	lt_put_le32(sums->image + 8, sums->hashes_only ? 1 : sums->journalled ? JOURNALLED : 2);
	lt_put_le32(sums->image + 12, !sums->growing ? 0 : sums->marks_end ? MARKS_END : GROWING);
	lt_put_le64(sums->image + 16, sums->block);
	lt_put_le64(sums->image + 24, sums->size);
	lt_put_le64(sums->image + size - 8, lt_checksum(sums->image, size - 8));
	if (sums->journalled)
		lt_journal_put_count(sums->image + size, 0);
	return (struct lt_str){ sums->image, stored_size(sums) };
}

uint64_t lt_sums_match(const struct lt_sums *sums, const struct iovec *iov, uint64_t offset,
		       uint64_t end)
{
	for (size_t skip = 0; offset < end; offset += sums->block, skip += sums->block) {
		while (skip >= iov->iov_len)
			skip -= iov++->iov_len;
		if (lt_checksum_iov(iov, skip, lt_min(end - offset, sums->block)) !=
		    lt_le64(lt_sums_entry(sums, offset)))
			return offset;
	}
	return end;
}
