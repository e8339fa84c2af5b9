// SPDX-License-Identifier: MIT
/* The start of the file that this thread is opening. */
#include "io/first-bytes.h"

/* Of a larger file. A longer first read would make the kernel read further ahead. */
#define HEAD_BYTES (4 * KiB)

static _Thread_local struct lt_first_bytes *kept;

struct lt_first_bytes *lt_first_bytes_enter(struct lt_first_bytes *room)
{
	struct lt_first_bytes *before = kept;

	kept = room;
	if (kept)
		kept->serial = 0;
	return before;
}

void lt_first_bytes_keep(struct lt_source *file, uint64_t serial)
{
	if (!kept)
		return;
	kept->size = file->size <= sizeof(kept->data) ? file->size : HEAD_BYTES;
	/* An appender replaces the start of its file. */
	if (file->facts.growing || file->ops->read(file, kept->data, kept->size, 0, NULL))
		serial = 0;
	kept->serial = serial;
}

const char *lt_first_bytes_find(uint64_t serial, uint64_t offset, size_t length)
{
	const struct lt_first_bytes *k = kept;

	return k && k->serial == serial && lt_within(offset, length, k->size) ? k->data + offset :
										NULL;
}
