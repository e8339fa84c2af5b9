/* SPDX-License-Identifier: MIT */
/*
 * The end mark of a token file, which lazytensor-ltsum(5) specifies. While the file has rows that
 * are not committed, it ends with one. No other bytes after a commit are ever hidden or cut off.
 */
#ifndef LT_IO_SUMS_END_MARK_H
#define LT_IO_SUMS_END_MARK_H

#include "io/source.h"

#define LT_END_MARK_BYTES 25

/* Where a mark can lie that leaves room up to @end, and at least @spare (a power of two) more. */
uint64_t lt_end_mark_offset(uint64_t committed, uint64_t end, uint64_t spare);
void lt_end_mark_put(char out[LT_END_MARK_BYTES], uint64_t committed, uint64_t offset);

/*
 * Returns 1 if @file ends with a mark, and then sets *@committed; 0 if not; or an error, which is
 * -ESTALE if an appender may have moved or removed one since the open.
 */
int lt_end_mark_read(uint64_t *committed, struct lt_source *file, struct lt_error *err);
/* Fails if another program has added to @file after a mark, and so after rows that do not count. */
int lt_end_mark_check_none(struct lt_source *file, uint64_t committed, struct lt_error *err);

#endif
