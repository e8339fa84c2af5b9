/* SPDX-License-Identifier: MIT */
/* A checksum file of version 3, to which an appender adds a record for each commit. */
#ifndef LT_IO_LOCAL_WRITE_SUMS_JOURNAL_H
#define LT_IO_LOCAL_WRITE_SUMS_JOURNAL_H

#include "base/fork.h"
#include "io/sums/sums.h"

/* Start it zeroed. */
struct lt_sums_journal {
	struct lt_lock_fd file;
	uint64_t inode;
	uint64_t start, end; /* of the records */
	uint32_t count;
};

/* For a file that has no records yet. If it cannot be opened, it has no room for any. */
void lt_sums_journal_open(struct lt_sums_journal *j, const char *path);
/* Whether it is open, is still the file at @path, and is not due to be written anew. */
bool lt_sums_journal_has_room(const struct lt_sums_journal *j, const char *path);
/* Durably adds the record of a commit that has made @sums from those of @old_size bytes. */
int lt_sums_journal_add(struct lt_sums_journal *j, const struct lt_sums *sums, uint64_t old_size,
			struct lt_error *err);
void lt_sums_journal_close(struct lt_sums_journal *j);

#endif
