// SPDX-License-Identifier: MIT
/* Limits on what is read into memory to open a file. */
#include "io/header.h"

#include "base/error.h"
#include "io/cache.h"

/* Real headers shrink 10 to 50 times, and are a small part of their file. */
#define UNPACKED_TIMES 256
#define UNPACKED_FREE (4 * MiB)

#define ZEROS_MAX (16 * MiB)
#define STEP (32 * KiB)
#define PAGE (4 * KiB)

int lt_header_charge(struct lt_source *source, uint64_t length, const char *what,
		     struct lt_error *err)
{
	struct lt_source *file = lt_source_base(source);
	uint64_t total = file->header_bytes + length;

	if (total > UNPACKED_FREE && (total - UNPACKED_FREE) / UNPACKED_TIMES > file->size)
		return lt_fail(err, -E2BIG,
			       "%s takes the headers to %" PRIu64
			       " bytes in memory, over the limit of %" PRIu64
			       " MiB plus %d times the file's %" PRIu64
			       "; if it is compressed, unpack it first",
			       what, total, UNPACKED_FREE / MiB, UNPACKED_TIMES, file->size);
	file->header_bytes = total;
	return 0;
}

/* Holes are told by their content, as filesystems differ in what they say of them. */
static int check_zeros(struct lt_source *source, uint64_t offset, uint64_t length, const char *what,
		       struct lt_error *err)
{
	struct lt_reader reader = { .source = source };
	uint64_t zeros = 0;
	char buf[STEP];
	int ret = 0;

	for (uint64_t at = 0; !ret && at + STEP <= length && zeros <= ZEROS_MAX; at += STEP) {
		lt_cache_sequential(source, offset, offset + at, offset + length);
		ret = lt_reader_read(&reader, buf, STEP, offset + at, err);
		for (const char *page = buf; !ret && page < buf + STEP; page += PAGE)
			zeros += *page || memcmp(page, page + 1, PAGE - 1) != 0 ? 0 : PAGE;
	}
	lt_reader_close(&reader);
	if (ret || zeros <= ZEROS_MAX)
		return ret;
	return lt_fail(err, -EBADMSG,
		       "corrupt: %s has over %" PRIu64
		       " MiB of zeros in it, as an incomplete download does",
		       what, ZEROS_MAX / MiB);
}

int lt_header_admit(struct lt_source *source, uint64_t offset, uint64_t length, uint64_t limit,
		    const char *what, struct lt_error *err)
{
	int ret;

	if (length > limit)
		return lt_fail(err, -E2BIG,
			       "%s has %" PRIu64 " bytes, over the limit of %" PRIu64 " MiB", what,
			       length, limit / MiB);
	ret = lt_header_charge(source, length, what, err);
	return ret || length <= ZEROS_MAX ? ret : check_zeros(source, offset, length, what, err);
}
