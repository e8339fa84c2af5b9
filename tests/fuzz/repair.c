// SPDX-License-Identifier: MIT
/* Checksums and framing that would stop nearly every mutation before the code behind them. */
#include <endian.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "fuzz.h"

static uint64_t get(const char *at, size_t width)
{
	uint64_t value = 0;

	memcpy(&value, at, width);
	return le64toh(value);
}

static void set(char *at, size_t width, uint64_t value)
{
	value = htole64(value);
	memcpy(at, &value, width);
}

static uint32_t crc(const char *data, size_t size)
{
	return crc32_gzip_refl(0, (const unsigned char *)data, size);
}

void repair_ltz(struct bytes file)
{
	char *trailer, *index, *chunk;

	if (file.size < 16 + 24 || get(file.data + file.size - 24, 8) > (file.size - 16 - 24) / 20)
		return;
	trailer = file.data + file.size - 24;
	index = trailer - 20 * get(trailer, 8);
	chunk = file.data + 16;
	for (char *entry = index; entry < trailer; entry += 20) {
		size_t length = get(entry + 4, 4), left = (size_t)(index - chunk);

		/* The last chunk takes what is left, so that mutations can insert and delete. */
		if (length > left || entry + 20 == trailer)
			set(entry + 4, 4, length = left);
		set(entry + 12, 8, XXH3_64bits(chunk, length));
		chunk += length;
	}
	set(trailer + 8, 8, XXH3_64bits(index, (size_t)(trailer + 8 - index)));
}

/* The hashes of a checksum file of version 3: that of its image, and then those of its records. */
static void repair_records(struct bytes sums)
{
	uint64_t covered = 0;

	for (size_t at = 0, start = 32; at + start <= sums.size; start = 24) {
		uint64_t size = get(sums.data + (at ? at : 24), 8);
		uint64_t len = start + 16 * (size / 65536 + !!(size % 65536) - covered / 65536);

		if (size < covered || len + 8 > sums.size - at)
			return;
		set(sums.data + at + len, 8, XXH3_64bits(sums.data + at, len));
		at += len + (at ? 8 : 16);
		covered = size;
	}
}

void repair_ltsum(struct bytes sums, struct bytes data)
{
	uint64_t block, entry;

	if (sums.size < 32 + 8)
		return;
	if (get(sums.data + 8, 4) == 3) {
		repair_records(sums);
		return;
	}
	block = get(sums.data + 16, 8);
	entry = get(sums.data + 8, 4) == 1 ? 8 : 16;
	if (data.size > get(sums.data + 24, 8))
		data.size = get(sums.data + 24, 8);
	for (size_t at = 32; at + entry + 8 <= sums.size && data.size; at += entry) {
		size_t size = block < data.size ? block : data.size;

		set(sums.data + at, 8, XXH3_64bits(data.data, size));
		data = (struct bytes){ data.data + size, data.size - size };
	}
	set(sums.data + sums.size - 8, 8, XXH3_64bits(sums.data, sums.size - 8));
}

/* Only stored members. */
void repair_zip(struct bytes file)
{
	for (size_t at = 0; at + 46 <= file.size; at++) {
		char *entry = file.data + at;
		uint64_t start, size;

		if (get(entry, 4) != 0x02014b50 || get(entry + 10, 2))
			continue;
		size = get(entry + 20, 4);
		start = get(entry + 42, 4);
		if (start + 30 > file.size)
			continue;
		start += 30 + get(file.data + start + 26, 2) + get(file.data + start + 28, 2);
		if (start + size <= file.size)
			set(entry + 16, 4, crc(file.data + start, size));
	}
}

void repair_state(struct bytes state)
{
	if (state.size >= 64)
		set(state.data + 60, 4, crc(state.data, 60));
	if (state.size < 80)
		return;
	set(state.data + 72, 4, crc(state.data + 80, (state.size - 80) / 40 * 40));
	set(state.data + 76, 4, crc(state.data + 64, 12));
}

/* Each member's local header and data, or else its entry in the directory. */
static void put_members(FILE *out, struct bytes parts, bool central)
{
	for (uint64_t offset = 0; parts.data;) {
		struct bytes name = next_part(&parts), content = next_part(&parts);
		char header[46] = { 0 }, *fields = header + (central ? 16 : 14);

		if (!content.data)
			break;
		set(header, 4, central ? 0x02014b50 : 0x04034b50);
		set(fields, 4, crc(content.data, content.size));
		set(fields + 4, 4, content.size);
		set(fields + 8, 4, content.size);
		set(fields + 12, 2, name.size);
		set(header + 42, 4, offset);
		fwrite(header, 1, central ? 46 : 30, out);
		fwrite(name.data, 1, name.size, out);
		fwrite(content.data, 1, central ? 0 : content.size, out);
		offset += 30 + name.size + content.size;
	}
	fflush(out);
}

struct bytes zip_of(struct bytes parts)
{
	struct bytes zip;
	FILE *out = open_memstream(&zip.data, &zip.size);
	char end[22] = "PK\5\6";

	MUST(out);
	put_members(out, parts, false);
	set(end + 16, 4, zip.size);
	put_members(out, parts, true);
	set(end + 12, 4, zip.size - get(end + 16, 4));
	fwrite(end, 1, sizeof(end), out);
	MUST(!fclose(out));
	return zip;
}
