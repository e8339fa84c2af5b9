// SPDX-License-Identifier: MIT
/* Writing ZIP records. Readers of streams go by a member's own header, so that is complete. */
#include "base/error.h"
#include "format/write.h"

#define ALIGN 64
#define VERSION_ZIP64 45
#define MADE_ON_UNIX (3 << 8)
#define FLAGS (1 << 11) /* the name is UTF-8 */
#define FIRST_DAY 0x21 /* 1980-01-01, so that saves do not differ by the clock */
#define EXTRA_ZIP64 1
#define EXTRA_ALIGN 0xd935

int lt_npz_check(const struct lt_tensor *t, struct lt_error *err)
{
	if (t->name.len + strlen(LT_NPZ_MEMBER_ENDING) > UINT16_MAX ||
	    memchr(t->name.data, 0, t->name.len))
		return lt_fail(
			err, -ENOTSUP,
			"a name in an npz has no NUL, and under 65,532 bytes; give it another, or save it as .safetensors");
	return lt_npy_check(t, err);
}

/* What local and central headers have in common, which ends with the CRC. */
static void write_common(FILE *out, const struct lt_zip_entry *e)
{
	lt_write_le(out, VERSION_ZIP64, 2);
	lt_write_le(out, FLAGS, 2);
	lt_write_le(out, e->deflated ? 8 : 0, 2);
	lt_write_le(out, FIRST_DAY << 16, 4);
	lt_write_le(out, e->crc, 4);
}

static void write_name(FILE *out, const struct lt_zip_entry *e)
{
	fwrite(e->name.data, 1, e->name.len, out);
	fputs(e->ending, out);
}

void lt_zip_local(FILE *out, const struct lt_zip_entry *e)
{
	size_t name = e->name.len + strlen(e->ending);
	size_t zip64 = e->large ? 20 : 0;
	size_t padding = -(e->archive_offset + e->header_offset + 30 + name + zip64 + 6) % ALIGN;

	fputs("PK\3\4", out);
	write_common(out, e);
	lt_write_le(out, e->large ? UINT32_MAX : e->packed_size, 4);
	lt_write_le(out, e->large ? UINT32_MAX : e->size, 4);
	lt_write_le(out, name, 2);
	lt_write_le(out, e->deflated ? zip64 : zip64 + 6 + padding, 2);
	write_name(out, e);
	if (e->large) {
		lt_write_le(out, EXTRA_ZIP64 | 16 << 16, 4);
		lt_write_le(out, e->size, 8);
		lt_write_le(out, e->packed_size, 8);
	}
	if (e->deflated)
		return;
	lt_write_le(out, EXTRA_ALIGN | (2 + padding) << 16, 4);
	lt_write_le(out, ALIGN, 2);
	while (padding--)
		fputc(0, out);
}

/* Every entry is zip64, so that small archives take the path that large ones do. */
static void write_central(FILE *out, const struct lt_zip_entry *e)
{
	fputs("PK\1\2", out);
	lt_write_le(out, MADE_ON_UNIX | VERSION_ZIP64, 2);
	write_common(out, e);
	lt_write_le(out, UINT64_MAX, 8);
	lt_write_le(out, e->name.len + strlen(e->ending), 2);
	lt_write_le(out, 28, 2);
	lt_write_le(out, 0, 6);
	lt_write_le(out, (uint64_t)0100644 << 16, 4);
	lt_write_le(out, UINT32_MAX, 4);
	write_name(out, e);
	lt_write_le(out, EXTRA_ZIP64 | 24 << 16, 4);
	lt_write_le(out, e->size, 8);
	lt_write_le(out, e->packed_size, 8);
	lt_write_le(out, e->header_offset, 8);
}

static void write_end64(FILE *out, size_t count, uint64_t offset, uint64_t size)
{
	fputs("PK\6\6", out);
	lt_write_le(out, 44, 8);
	lt_write_le(out, MADE_ON_UNIX | VERSION_ZIP64, 2);
	lt_write_le(out, VERSION_ZIP64, 2);
	lt_write_le(out, 0, 8);
	lt_write_le(out, count, 8);
	lt_write_le(out, count, 8);
	lt_write_le(out, size, 8);
	lt_write_le(out, offset, 8);

	fputs("PK\6\7", out);
	lt_write_le(out, 0, 4);
	lt_write_le(out, offset + size, 8);
	lt_write_le(out, 1, 4);
}

void lt_zip_directory(FILE *out, const struct lt_zip_entry *entries, size_t count, uint64_t offset)
{
	long start = ftell(out);
	uint64_t size;

	for (size_t i = 0; i < count; i++)
		write_central(out, &entries[i]);
	size = (uint64_t)(ftell(out) - start);
	/* An empty archive is known by starting with the plain end record. */
	if (count)
		write_end64(out, count, offset, size);
	fputs("PK\5\6", out);
	lt_write_le(out, 0, 4);
	lt_write_le(out, lt_min(count, UINT16_MAX), 2);
	lt_write_le(out, lt_min(count, UINT16_MAX), 2);
	lt_write_le(out, lt_min(size, UINT32_MAX), 4);
	lt_write_le(out, lt_min(offset, UINT32_MAX), 4);
	lt_write_le(out, 0, 2);
}
