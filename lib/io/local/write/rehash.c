// SPDX-License-Identifier: MIT
/* Reading back the blocks that an append changes. */
#include "io/local/write/rehash.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"

#define READ_BACK (16 * LT_SUM_BLOCK)
/* Up to this size, blocks still grow with the file, and so all of it is summed again. */
#define SMALL_FILE (2 * MiB)

static int read_back(int fd, char *buf, size_t len, uint64_t offset, struct lt_error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(fd, buf + done, len - done, (off_t)(offset + done));

		if (got <= 0 && (!got || errno != EINTR))
			return lt_fail_sys(err, got ? lt_errno() : -ESTALE,
					   "cannot read at offset %" PRIu64, offset + done);
		done += got < 0 ? 0 : (size_t)got;
	}
	return 0;
}

/* Sums the blocks from @offset to @end as they will be once @header has been written. */
static int sum_range(struct lt_sums *sums, int fd, struct lt_str header, uint64_t offset,
		     uint64_t end, struct lt_error *err)
{
	char *buf = malloc(READ_BACK);
	int ret = buf ? 0 : lt_fail_nomem(err);

	for (size_t len; !ret && offset < end; offset += len) {
		len = lt_min(end - offset, READ_BACK);
		ret = read_back(fd, buf, len, offset, err);
		if (!offset)
			memcpy(buf, header.data, header.len);
		lt_sums_fill(sums, buf, len, offset);
	}
	free(buf);
	return ret;
}

/* The blocks that are summed again must still match, or their damage would get a good checksum. */
static int check_range(struct lt_sums *sums, int fd, uint64_t offset, uint64_t end,
		       struct lt_error *err)
{
	char *buf = malloc(end - offset + 1);
	int ret = buf ? read_back(fd, buf, end - offset, offset, err) : lt_fail_nomem(err);

	if (!ret &&
	    (offset = lt_sums_match(sums, &(struct iovec){ buf, end - offset }, offset, end)) < end)
		ret = lt_fail(err, -EBADMSG,
			      "damaged: the bytes at offset %" PRIu64
			      " do not match their checksum",
			      offset);
	free(buf);
	return ret;
}

int lt_rehash(struct lt_sums *sums, int fd, struct lt_str header, uint64_t size,
	      struct lt_error *err)
{
	/* Those made by lt_file_sum() can run on over rows that were never committed. */
	uint64_t had = lt_min(sums->size, lt_round_up(size, LT_SUM_BLOCK));
	uint64_t common = lt_min(had, size), kept = 0;
	int ret;

	if (sums->block == LT_SUM_BLOCK && common > SMALL_FILE)
		kept = lt_round_down(common, LT_SUM_BLOCK);
	if ((ret = check_range(sums, fd, 0, lt_min(kept, LT_SUM_BLOCK), err)) ||
	    (ret = check_range(sums, fd, kept, had, err)) ||
	    (ret = lt_sums_resize(sums, size, err)) ||
	    (ret = sum_range(sums, fd, header, 0, lt_min(kept, LT_SUM_BLOCK), err)))
		return ret;
	sums->growing = true;
	return sum_range(sums, fd, header, kept, size, err);
}
