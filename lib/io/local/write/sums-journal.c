// SPDX-License-Identifier: MIT
/* Adding records to a checksum file in place. */
#include "io/local/write/sums-journal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "io/local/write/file.h"
#include "io/sums/journal.h"

/* Records may take as much as the image and this, so rewriting costs no more than they have. */
#define SLACK (16 * KiB)

void lt_sums_journal_open(struct lt_sums_journal *j, const char *path)
{
	struct stat st;

	if (lt_lock_fd_open(&j->file, path, O_WRONLY))
		return;
	if (fstat(j->file.fd, &st)) {
		lt_sums_journal_close(j);
		return;
	}
	j->inode = st.st_ino;
	j->start = j->end = (uint64_t)st.st_size;
	j->count = 0;
}

bool lt_sums_journal_has_room(const struct lt_sums_journal *j, const char *path)
{
	struct stat st;

	return j->file.open && j->end - j->start < j->start + SLACK && j->count < UINT32_MAX &&
	       !stat(path, &st) && st.st_ino == j->inode && (uint64_t)st.st_size == j->end;
}

static int write_durably(int fd, const char *data, size_t len, uint64_t offset,
			 struct lt_error *err)
{
	int ret = lt_write_at(fd, data, len, offset, err);

	if (!ret && fdatasync(fd))
		return lt_fail_sys(err, lt_errno(), "cannot sync its checksums");
	return ret;
}

int lt_sums_journal_add(struct lt_sums_journal *j, const struct lt_sums *sums, uint64_t old_size,
			struct lt_error *err)
{
	char count[LT_JOURNAL_COUNT_BYTES];
	struct lt_text record = { 0 };
	int ret = lt_journal_record(&record, sums, old_size, err);

	if (!ret)
		ret = write_durably(j->file.fd, record.data, record.len, j->end, err);
	free(record.data);
	if (ret)
		return ret;
	j->end += record.len;
	lt_journal_put_count(count, ++j->count);
	return write_durably(j->file.fd, count, sizeof(count), j->start - sizeof(count), err);
}

void lt_sums_journal_close(struct lt_sums_journal *j)
{
	lt_lock_fd_close(&j->file);
}
