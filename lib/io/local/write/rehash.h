/* SPDX-License-Identifier: MIT */
/* Keeping the checksums of a growing file up to date. */
#ifndef LT_IO_LOCAL_WRITE_REHASH_H
#define LT_IO_LOCAL_WRITE_REHASH_H

#include "io/sums/sums.h"

/* Makes @sums those of the first @size bytes of @fd, once @header has replaced its start. */
int lt_rehash(struct lt_sums *sums, int fd, struct lt_str header, uint64_t size,
	      struct lt_error *err);

#endif
