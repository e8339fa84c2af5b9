/* SPDX-License-Identifier: MIT */
/* What follows the image in a checksum file of version 3, which lazytensor-ltsum(5) specifies. */
#ifndef LT_IO_SUMS_JOURNAL_H
#define LT_IO_SUMS_JOURNAL_H

#include "base/text.h"
#include "io/sums/sums.h"

#define LT_JOURNAL_COUNT_BYTES 8

void lt_journal_put_count(char out[LT_JOURNAL_COUNT_BYTES], uint32_t count);
/* The record of a commit that has made @sums from those of @old_size bytes. For free(). */
int lt_journal_record(struct lt_text *out, const struct lt_sums *sums, uint64_t old_size,
		      struct lt_error *err);
/* Brings @sums up to the last commit of @file. @journal starts with the count. */
int lt_journal_replay(struct lt_sums *sums, struct lt_str journal, struct lt_source *file,
		      struct lt_error *err);

#endif
