// SPDX-License-Identifier: MIT
/*
 * Rows collect in a buffer. Each full one is summed while it is in the core's cache, written, and
 * started on its way to the disk, so that a commit has little left to read or to wait for.
 */
#include "io/local/write/tail.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "io/local/write/file.h"
#include "io/sums/end-mark.h"

/* A buffer ends at a multiple of its size in the file. */
#define BUFFER (1 * MiB)
/* Moving the end mark takes a sync, so one that more rows will follow goes at least this far. */
#define SPARE (16 * MiB)

void lt_tail_reset(struct lt_tail *t, int fd, uint64_t size, const struct lt_sums *sums)
{
	t->fd = fd;
	t->committed = t->written = t->end = size;
	t->mark = t->summed_from = t->summed_to = 0;
	t->needs_sums = sums;
	t->needs_mark = sums && sums->marks_end;
	t->sums.hashes_only = sums && sums->hashes_only;
}

static void drop_from(struct lt_tail *t, uint64_t offset)
{
	t->end = offset;
	t->written = lt_min(t->written, offset);
	t->summed_to = lt_min(t->summed_to, lt_round_down(offset, LT_SUM_BLOCK));
	t->summed_from = lt_min(t->summed_from, t->summed_to);
}

/* The mark is durable before any row can be, or a power cut could leave rows with none. */
static int move_mark(struct lt_tail *t, uint64_t spare, struct lt_error *err)
{
	uint64_t offset = lt_end_mark_offset(t->committed, t->end, spare);
	char mark[LT_END_MARK_BYTES];
	int ret;

	lt_end_mark_put(mark, t->committed, offset);
	ret = lt_write_at(t->fd, mark, sizeof(mark), offset, err);
	if (ret) {
		/* A part of it would hide the one before. */
		(void)!ftruncate(t->fd, (off_t)(t->mark ? t->mark + sizeof(mark) : t->committed));
		return ret;
	}
	t->mark = offset;
	t->sync_failed = fdatasync(t->fd);
	return t->sync_failed ? lt_fail_sys(err, lt_errno(), "cannot sync") : 0;
}

static int sum_buffer(struct lt_tail *t, struct lt_error *err)
{
	uint64_t from = lt_round_up(t->written, LT_SUM_BLOCK);
	int ret;

	/* A commit reads back whatever comes before a gap. */
	if (from != t->summed_to)
		t->summed_from = t->summed_to = from;
	ret = lt_sums_resize(&t->sums, lt_max(t->end - t->summed_from, LT_SUM_SMALL_FILE + 1), err);
	if (ret)
		return ret;
	lt_sums_fill(&t->sums, t->buffer + (from - t->written), t->end - from,
		     from - t->summed_from);
	return 0;
}

static int write_buffer(struct lt_tail *t, bool is_full, struct lt_error *err)
{
	size_t len = t->end - t->written;
	bool sums = is_full && t->needs_sums;
	int ret = sums ? sum_buffer(t, err) : 0;

	if (t->sync_failed)
		return lt_fail(err, -EIO,
			       "a sync has failed; open it again, to go on from its last commit");
	if (!ret && len && t->needs_mark && t->end > t->mark)
		ret = move_mark(t, is_full ? SPARE : 0, err);
	if (ret || (ret = lt_write_at(t->fd, t->buffer, len, t->written, err)))
		return ret;
	if (is_full)
		sync_file_range(t->fd, (off_t)t->written, (off_t)len, SYNC_FILE_RANGE_WRITE);
	if (sums)
		t->summed_to = t->end;
	t->written = t->end;
	return 0;
}

int lt_tail_write(struct lt_tail *t, const char *data, size_t len, uint64_t offset,
		  struct lt_error *err)
{
	if (!t->buffer && !(t->buffer = malloc(BUFFER)))
		return lt_fail_nomem(err);
	drop_from(t, offset);
	for (size_t part; len; data += part, len -= part) {
		int ret =
			t->end > t->written && !(t->end % BUFFER) ? write_buffer(t, true, err) : 0;

		if (ret)
			return ret;
		part = lt_min(len, BUFFER - t->end % BUFFER);
		memcpy(t->buffer + (t->end - t->written), data, part);
		t->end += part;
	}
	return 0;
}

int lt_tail_flush(struct lt_tail *t, uint64_t size, struct lt_error *err)
{
	drop_from(t, size);
	return write_buffer(t, false, err);
}

void lt_tail_give_sums(const struct lt_tail *t, struct lt_sums *sums)
{
	lt_sums_insert(sums, &t->sums, t->summed_from, t->summed_to - t->summed_from);
}

void lt_tail_destroy(struct lt_tail *t)
{
	lt_sums_destroy(&t->sums);
	free(t->buffer);
}
