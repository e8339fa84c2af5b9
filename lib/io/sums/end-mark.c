// SPDX-License-Identifier: MIT
/* Placing, making and finding end marks. */
#include "io/sums/end-mark.h"

#include "base/error.h"

#define MAGIC "\x89LTEND\r\n"
#define STEP_MIN (4 * KiB)
/* A mark lies at one of the first so many multiples of some power of two after the commit. */
#define STEPS 10

uint64_t lt_end_mark_offset(uint64_t committed, uint64_t end, uint64_t spare)
{
	uint64_t step = lt_max(spare, STEP_MIN);

	while (end / step + 2 > committed / step + STEPS)
		step *= 2;
	return (end / step + 2) * step;
}

void lt_end_mark_put(char out[LT_END_MARK_BYTES], uint64_t committed, uint64_t offset)
{
	memcpy(out, MAGIC, sizeof(MAGIC) - 1);
	lt_put_le64(out + 8, committed);
	lt_put_le64(out + 16, offset);
	/* The file's size is then odd, so programs that map it as wider tokens refuse it. */
	out[24] = '\n';
}

static int read_at(uint64_t *committed, struct lt_source *file, uint64_t offset,
		   struct lt_error *err)
{
	char found[LT_END_MARK_BYTES], wanted[LT_END_MARK_BYTES];
	int ret = lt_source_read(file, found, sizeof(found), offset, err);

	if (ret)
		return ret;
	*committed = lt_le64(found + 8);
	lt_end_mark_put(wanted, *committed, offset);
	return *committed <= offset && !memcmp(found, wanted, sizeof(found));
}

int lt_end_mark_read(uint64_t *committed, struct lt_source *file, struct lt_error *err)
{
	int ret;

	if (file->size % STEP_MIN != LT_END_MARK_BYTES)
		return 0;
	ret = read_at(committed, file, file->size - LT_END_MARK_BYTES, err);
	return !ret && lt_source_touched(file) ? lt_fail_changed(err) : ret;
}

int lt_end_mark_check_none(struct lt_source *file, uint64_t committed, struct lt_error *err)
{
	for (uint64_t step = STEP_MIN, unused; step < file->size; step *= 2) {
		uint64_t at = lt_round_down(committed, step) + step;

		for (int i = 0; i < STEPS && lt_within(at, LT_END_MARK_BYTES, file->size);
		     i++, at += step) {
			int ret = read_at(&unused, file, at, err);

			if (ret > 0)
				return lt_fail(
					err, -EBADMSG,
					"another program has added to it after an appender was killed; its bytes from offset %" PRIu64
					" up to %" PRIu64 " were never committed, so take them out",
					committed, at + LT_END_MARK_BYTES);
			if (ret)
				return ret;
		}
	}
	return 0;
}
