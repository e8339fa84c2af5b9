/* SPDX-License-Identifier: MIT */
/* The bytes that an appender adds after a file's last commit, on their way to the disk. */
#ifndef LT_IO_LOCAL_WRITE_TAIL_H
#define LT_IO_LOCAL_WRITE_TAIL_H

#include "io/sums/sums.h"

/* Start it zeroed. */
struct lt_tail {
	int fd;
	uint64_t committed;
	bool needs_mark, needs_sums;
	uint64_t mark; /* the offset of the file's end mark, or 0 */
	bool sync_failed; /* which is reported only once, so nothing more can be made durable */
	char *buffer; /* has the bytes from @written up to @end */
	uint64_t written, end;
	/* Of whole blocks that were summed as they were written. @sums start at @summed_from. */
	struct lt_sums sums;
	uint64_t summed_from, summed_to;
};

/* After a commit of @size bytes with @sums, or NULL, once the file has been cut there. */
void lt_tail_reset(struct lt_tail *t, int fd, uint64_t size, const struct lt_sums *sums);
/* Drops any bytes from @offset on, which is at most t->end, and adds @data there. */
int lt_tail_write(struct lt_tail *t, const char *data, size_t len, uint64_t offset,
		  struct lt_error *err);
/* Drops any bytes from @size on, and puts the others in the file. */
int lt_tail_flush(struct lt_tail *t, uint64_t size, struct lt_error *err);
/* Copies the entries of the blocks from t->summed_from up to t->summed_to to @sums. */
void lt_tail_give_sums(const struct lt_tail *t, struct lt_sums *sums);
void lt_tail_destroy(struct lt_tail *t);

#endif
