/* SPDX-License-Identifier: MIT */
/*
 * An open reads the start of its file several times: to recognise it later, to tell its format,
 * and for its header. So the thread that opens keeps those bytes, until that call returns.
 */
#ifndef LT_IO_FIRST_BYTES_H
#define LT_IO_FIRST_BYTES_H

#include "io/source.h"

#define LT_FIRST_BYTES_MAX (16 * KiB)

struct lt_first_bytes {
	uint64_t serial; /* of the last file that this thread has opened; or 0 */
	size_t size;
	char data[LT_FIRST_BYTES_MAX];
};

/* Makes @room, which may be NULL, this thread's. Returns the one before, to be put back. */
struct lt_first_bytes *lt_first_bytes_enter(struct lt_first_bytes *room);

/*
 * Reads the start of a file that is held, if this thread has room for it. @serial is not 0, and
 * stands for no other source, not even one that has been freed.
 */
void lt_first_bytes_keep(struct lt_source *file, uint64_t serial);
/* Where that range of the file is kept, or NULL. */
const char *lt_first_bytes_find(uint64_t serial, uint64_t offset, size_t length);

#endif
