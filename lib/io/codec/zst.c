// SPDX-License-Identifier: MIT
/* Walking a zstd file's frames, as RFC 8878 has them, for the size of its content. */
#include "io/codec/zst.h"

#include <zstd.h>

#include "base/error.h"
#include "io/cache.h"
#include "io/codec/decompress.h"

#define FRAME_HEADER_MAX 18
#define BLOCK_RLE 1

static bool is_skippable(const char *frame)
{
	return (lt_le32(frame) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

/* A safetensors file starts with any 32 bits, but then with 32 zeros. */
bool lt_zst_recognise(const char magic[8])
{
	return lt_le32(magic) == ZSTD_MAGICNUMBER || (is_skippable(magic) && lt_le32(magic + 4));
}

static int fail_truncated(struct lt_source *file, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG,
		       "truncated or corrupt: the zstd data ends, after %" PRIu64
		       " bytes, within a frame",
		       file->size);
}

static int skip_blocks(struct lt_source *file, uint64_t *at, struct lt_error *err)
{
	for (uint32_t header = 0; !(header & 1);) {
		char bytes[4] = { 0 };
		int ret = lt_within(*at, 3, file->size) ? lt_source_read(file, bytes, 3, *at, err) :
							  fail_truncated(file, err);

		if (ret)
			return ret;
		lt_cache_sequential(file, 0, *at, file->size);
		header = lt_le32(bytes);
		/* Zeros would pass for empty blocks, three bytes at a time. */
		if (!header)
			return lt_fail(err, -EBADMSG,
				       "corrupt zstd data: zeros at offset %" PRIu64
				       ", as an incomplete download has",
				       *at);
		*at += 3 + ((header >> 1 & 3) == BLOCK_RLE ? 1 : header >> 3);
	}
	return 0;
}

static int skip_frame(struct lt_compressed *data, struct lt_source *file, uint64_t *at,
		      struct lt_error *err)
{
	static const uint8_t id_bytes[] = { 0, 1, 2, 4 }, size_bytes[] = { 0, 2, 4, 8 };
	char frame[FRAME_HEADER_MAX] = { 0 };
	int ret = lt_source_read(file, frame, lt_min(file->size - *at, sizeof(frame)), *at, err);
	uint8_t flags = (uint8_t)frame[4];
	bool single_segment = flags & 0x20, checksum = flags & 4;
	uint64_t size = ZSTD_getFrameContentSize(frame, sizeof(frame));

	if (ret || is_skippable(frame)) {
		*at += 8 + (uint64_t)lt_le32(frame + 4);
		return ret;
	}
	if (file->size - *at < sizeof(uint32_t))
		return fail_truncated(file, err);
	if (size == ZSTD_CONTENTSIZE_ERROR)
		return lt_fail(err, -EBADMSG,
			       "corrupt zstd data: no frame starts at offset %" PRIu64, *at);
	if (!lt_add_fits(&data->size, data->size, size))
		data->size = LT_SIZE_UNKNOWN;
	data->has_checksums |= checksum;
	/* A single segment has no byte for the window, and at least one for the size. */
	*at += 5U + id_bytes[flags & 3] + size_bytes[flags >> 6] +
	       (!single_segment || !(flags >> 6));
	ret = skip_blocks(file, at, err);
	*at += checksum ? 4 : 0;
	return ret;
}

int lt_zst_open(struct lt_source **out, struct lt_source *parent, struct lt_error *err)
{
	struct lt_compressed data = {
		.codec = &lt_zstd, .length = parent->size, .shared = true, .whole = true
	};
	uint64_t at = 0;
	int ret = 0;

	while (!ret && at < parent->size)
		ret = skip_frame(&data, parent, &at, err);
	if (!ret && at > parent->size)
		ret = fail_truncated(parent, err);
	return ret ? ret : lt_decompress_open(out, parent, &data, err);
}
