// SPDX-License-Identifier: MIT
/* The npz format: a ZIP archive, whose members are arrays if they start as npy files do. */
#include "base/error.h"
#include "format/format.h"
#include "format/numpy/npy.h"
#include "format/zip/zip.h"

/* Bytes after a stored array are read on opening, for their part in its CRC. numpy writes none. */
#define TRAILING_MAX (16 * MiB)

/* Takes all but the array out of a stored member's CRC, so that a load can check the rest. */
static int expect_crc(struct lt_entry *entry, const struct lt_zip_member *m, uint64_t start,
		      struct lt_error *err)
{
	struct lt_crc_range *crc = &entry->storage->crc;
	struct lt_source *source = entry->storage->source;
	uint64_t trailing = start + m->size - entry->offset - entry->nbytes;

	if (trailing > TRAILING_MAX)
		return lt_fail(err, -E2BIG,
			       "%" PRIu64 " bytes follow the array, over the limit of %" PRIu64
			       " MiB",
			       trailing, TRAILING_MAX / MiB);
	*crc = (struct lt_crc_range){ start, m->size, start + m->size, m->crc };
	return lt_zip_narrow_crc(crc, source, entry->offset, entry->offset + entry->nbytes, err);
}

static int describe_member(struct lt_entry *entry, struct lt_table *table, const struct lt_zip *zip,
			   const struct lt_zip_member *m, struct lt_error *err)
{
	struct lt_reader reader = { 0 };
	uint64_t start;
	int ret = lt_zip_locate(&reader.source, &start, zip, m, err);

	if (ret)
		return ret;
	ret = lt_npy_describe(entry, table, &reader, start, m->size, err);
	if (!ret && !(entry->storage = lt_table_storage(table, reader.source)))
		ret = lt_fail_nomem(err);
	/* In a compressed archive, going back for the header would mean decoding from the start. */
	if (!ret && reader.source == zip->source && !zip->source->serial)
		ret = expect_crc(entry, m, start, err);
	else if (!ret)
		entry->storage->crc =
			(struct lt_crc_range){ .offset = entry->offset, .length = entry->nbytes };
	if (!ret && reader.source == zip->source && zip->source->serial)
		entry->storage->skipped_crc =
			(struct lt_crc_range){ start, m->size, start + m->size, m->crc };
	lt_reader_close(&reader);
	lt_source_unref(reader.source);
	return ret;
}

static int add_member(struct lt_table *table, const struct lt_zip *zip,
		      const struct lt_zip_member *m, struct lt_error *err)
{
	struct lt_entry entry = { 0 };
	struct lt_error why;
	bool named_npy;
	int ret = lt_zip_name(&entry.name, m, table, err);

	if (ret)
		return ret;
	named_npy = entry.name.len >= 4 && !strcmp(entry.name.data + entry.name.len - 4, ".npy");
	if (named_npy) {
		entry.name.len -= 4;
		((char *)entry.name.data)[entry.name.len] = '\0';
	}

	ret = describe_member(&entry, table, zip, m, &why);
	if (ret == -ENOMEM)
		return lt_fail_nomem(err);
	/* Notes and folders are not arrays, and nor are the resource forks that macOS adds. */
	if (ret == -ENOEXEC && (!named_npy || lt_str_starts(entry.name, "__MACOSX/")))
		return 0;
	if (ret == -ENOEXEC)
		why.code = -EBADMSG;
	if (ret == -ENOTSUP && zip->most > 1)
		lt_error_set(&why, ret, "%s, or pick the other arrays by name (only=, --only)",
			     why.message);
	if (ret && (ret = lt_table_mark_unreadable(table, &entry, zip->source->name, &why, err)))
		return ret;
	table->entries[table->count++] = entry;
	return 0;
}

int lt_npz_parse(struct lt_table *table, struct lt_zip *zip, struct lt_error *err)
{
	struct lt_zip_member member;
	size_t count;
	int ret = lt_table_reserve(table, zip->most, err);

	while (!ret && (ret = lt_zip_next(zip, &member, err)) > 0)
		ret = add_member(table, zip, &member, err);
	if (ret)
		return ret;
	count = table->count;
	if (!count && zip->most)
		return lt_fail(err, -ENOEXEC,
			       "a ZIP archive with no npy arrays or PyTorch checkpoint in it");
	ret = lt_table_seal(table, LT_DUPLICATES_LAST_WINS, err);
	if (ret || table->count == count)
		return ret;
	return lt_table_remark(table, zip->source, err,
			       "members have the same name, and the last of each counts");
}
