// SPDX-License-Identifier: MIT
/*
 * Parsing one member of a bundle, and putting its tensors under a checksum.
 *
 * A stored member is parsed through a window. Its tensors are then moved to the archive's own
 * source, so they are mapped and loaded as any others are. A compressed member is a serial source.
 */
#include <stdlib.h>

#include "format/zip/bundle.h"
#include "io/codec/decompress.h"
#include "io/window.h"

/* More than this around a member's tensors is left for a load to read. */
#define MARGINS_MAX (16 * MiB)

static void move_range(struct lt_crc_range *range, uint64_t start)
{
	range->offset += start;
	range->end += range->end ? start : 0;
}

/*
 * The member's CRC, less the bytes before and after its tensors. If those lie end to end, a load of
 * them all then checks it with no further read.
 */
static int crc_of_tensors(struct lt_crc_range *crc, const struct lt_table *inner,
			  struct lt_source *window, struct lt_error *err)
{
	uint64_t from = window->size, to = 0;

	for (size_t i = 0; i < inner->count; i++) {
		const struct lt_entry *e = &inner->entries[i];

		if (!e->dtype || !e->nbytes)
			continue;
		if (e->storage->source != window)
			return 0;
		from = lt_min(from, e->offset);
		to = lt_max(to, e->offset + e->nbytes);
	}
	if (from >= to || window->size - (to - from) > MARGINS_MAX)
		return 0;
	return lt_zip_narrow_crc(crc, window, from, to, err);
}

/* One that a derived source refers to stays, as that has offsets into it. */
static bool is_movable(const struct lt_storage *storage, const struct lt_source *window)
{
	return storage->source == window && storage->refs == 1;
}

static int move_to_archive(struct lt_table *inner, struct lt_source *window, uint64_t start,
			   const struct lt_bundled *file, struct lt_error *err)
{
	struct lt_crc_range whole = { 0, window->size, window->size, file->member.crc };
	const struct lt_owned *cursor = inner->owned;
	struct lt_storage *storage;
	int ret = 0;

	if (!window->serial && file->format != &lt_format_archive)
		ret = crc_of_tensors(&whole, inner, window, err);
	if (ret)
		return ret;
	for (size_t i = 0; i < inner->count; i++) {
		struct lt_entry *e = &inner->entries[i];

		if (e->dtype && is_movable(e->storage, window))
			e->offset += start;
	}
	while ((storage = lt_table_next_storage(&cursor))) {
		struct lt_crc_range *crc = window->serial ? &storage->skipped_crc : &storage->crc;

		if (storage->source != window)
			continue;
		/* A checksum of its own is the older, and covers less. */
		if (!crc->end)
			*crc = whole;
		if (!is_movable(storage, window))
			continue;
		move_range(&storage->crc, start);
		move_range(&storage->skipped_crc, start);
		storage->source = lt_source_ref(window->parent);
		storage->size = window->parent->size;
		lt_source_unref(window);
	}
	return 0;
}

/* The member's CRC was made later than those within it, and so vouches for any earlier damage. */
static int check_inner_crcs(const struct lt_table *inner, struct lt_source *source,
			    struct lt_error *err)
{
	const struct lt_owned *cursor = inner->owned;
	struct lt_crc_range *ranges = NULL, *more;
	struct lt_storage *storage;
	size_t count = 0;

	while ((storage = lt_table_next_storage(&cursor))) {
		if (storage->source != source || !storage->skipped_crc.length)
			continue;
		more = lt_grow(ranges, count, sizeof(*ranges));
		if (!more) {
			free(ranges);
			return lt_fail_nomem(err);
		}
		ranges = more;
		ranges[count++] = storage->skipped_crc;
	}
	if (count)
		lt_decompress_check_ranges(source, ranges, count);
	return 0;
}

static int parse(struct lt_table *inner, struct lt_source *source, const struct lt_bundled *file,
		 struct lt_error *err)
{
	inner->format = file->format->name;
	return file->format->parse(inner, source, err);
}

static int parse_stored(struct lt_table *inner, struct lt_source *archive, uint64_t start,
			const struct lt_bundled *file, struct lt_error *err)
{
	struct lt_source *window;
	int ret = lt_window_open(&window, archive, start, file->member.size, err);

	if (ret)
		return ret;
	ret = parse(inner, window, file, err);
	if (!ret)
		ret = move_to_archive(inner, window, start, file, err);
	lt_source_unref(window);
	return ret;
}

static int parse_compressed(struct lt_table *inner, struct lt_source *source,
			    const struct lt_bundled *file, struct lt_error *err)
{
	int ret;

	/* Each tensor would decode both from their fronts. */
	if (source != source->serial)
		return lt_fail(
			err, -ENOTSUP,
			"it is compressed, in an archive that is compressed too; unpack that first");
	lt_decompress_limit_passes(source, true);
	ret = parse(inner, source, file, err);
	lt_decompress_limit_passes(source, false);
	return ret ? ret : check_inner_crcs(inner, source, err);
}

int lt_bundled_parse(struct lt_table *inner, const struct lt_zip *zip,
		     const struct lt_bundled *file, struct lt_error *err)
{
	struct lt_zip_member member = file->member;
	struct lt_source *source;
	uint64_t start;
	int ret;

	member.shared = true;
	ret = lt_zip_locate(&source, &start, zip, &member, err);
	if (ret)
		return ret;
	if (source == zip->source)
		ret = parse_stored(inner, source, start, file, err);
	else
		ret = parse_compressed(inner, source, file, err);
	lt_source_unref(source);
	return ret;
}
