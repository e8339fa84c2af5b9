// SPDX-License-Identifier: MIT
/*
 * Version 3 of a checksum file: an image, a count, and so many records of what later commits have
 * changed. A record is durable before the count includes it, so whatever is counted must be sound.
 */
#include "io/sums/journal.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"

#define ENTRY_BYTES 16
/* A size and the first block's entry before the other entries, and a hash after them. */
#define RECORD_START (8 + ENTRY_BYTES)
#define RECORD_END 8

/* Those from the block that the old end of the file lies in. */
static size_t changed_bytes(uint64_t old_size, uint64_t size)
{
	return ENTRY_BYTES * (lt_div_up(size, LT_SUM_BLOCK) - old_size / LT_SUM_BLOCK);
}

void lt_journal_put_count(char out[LT_JOURNAL_COUNT_BYTES], uint32_t count)
{
	lt_put_le32(out, count);
	lt_put_le32(out + 4, ~count);
}

int lt_journal_record(struct lt_text *out, const struct lt_sums *sums, uint64_t old_size,
		      struct lt_error *err)
{
	size_t changed = changed_bytes(old_size, sums->size);

	out->len = RECORD_START + changed + RECORD_END;
	out->data = malloc(out->len);
	if (!out->data)
		return lt_fail_nomem(err);
	lt_put_le64(out->data, sums->size);
	memcpy(out->data + 8, lt_sums_entry(sums, 0), ENTRY_BYTES);
	memcpy(out->data + RECORD_START, lt_sums_entry(sums, old_size), changed);
	lt_put_le64(out->data + RECORD_START + changed,
		    lt_checksum(out->data, RECORD_START + changed));
	return 0;
}

/* Returns the length of the record that @rest starts with, or 0 if that is unsound. */
static size_t check_record(struct lt_str rest, uint64_t old_size)
{
	uint64_t size = rest.len < RECORD_START ? 0 : lt_le64(rest.data);
	size_t len;

	if (size < old_size || size > INT64_MAX)
		return 0;
	len = RECORD_START + changed_bytes(old_size, size);
	if (len + RECORD_END > rest.len || lt_checksum(rest.data, len) != lt_le64(rest.data + len))
		return 0;
	return len + RECORD_END;
}

/* Returns 1 if @file lacks the header that @record is for, and has the one before; 0; or an error.
 */
static int is_uncommitted(const struct lt_sums *sums, const char *record, struct lt_source *file,
			  struct lt_error *err)
{
	uint64_t before = lt_le64(lt_sums_entry(sums, 0));
	char *block;
	int ret;

	if (before == lt_le64(record + 8) || file->size < LT_SUM_BLOCK)
		return 0;
	block = malloc(LT_SUM_BLOCK);
	ret = block ? lt_source_read(file, block, LT_SUM_BLOCK, 0, err) : lt_fail_nomem(err);
	if (!ret)
		ret = lt_checksum(block, LT_SUM_BLOCK) == before;
	free(block);
	return ret;
}

static int apply(struct lt_sums *sums, const char *record, struct lt_error *err)
{
	uint64_t old_size = sums->size;
	int ret = lt_sums_resize(sums, lt_le64(record), err);

	if (ret)
		return ret;
	memcpy(lt_sums_entry(sums, 0), record + 8, ENTRY_BYTES);
	memcpy(lt_sums_entry(sums, old_size), record + RECORD_START,
	       changed_bytes(old_size, sums->size));
	return 0;
}

int lt_journal_replay(struct lt_sums *sums, struct lt_str journal, struct lt_source *file,
		      struct lt_error *err)
{
	uint32_t count = lt_le32(journal.data);
	size_t len = LT_JOURNAL_COUNT_BYTES;
	int ret = 0;

	if (count != ~lt_le32(journal.data + 4))
		return lt_fail(err, -EBADMSG, "its count of records is invalid");
	for (uint32_t i = 0; !ret && i < count; i++) {
		journal = (struct lt_str){ journal.data + len, journal.len - len };
		len = check_record(journal, sums->size);
		if (!len)
			return lt_fail(err, -EBADMSG,
				       "its record %" PRIu32 " does not match its own checksum", i);
		ret = i == count - 1 ? is_uncommitted(sums, journal.data, file, err) : 0;
		if (!ret)
			ret = apply(sums, journal.data, err);
	}
	return ret < 0 ? ret : 0;
}
