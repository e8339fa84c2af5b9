/* SPDX-License-Identifier: MIT */
/* Sources that can be had only in whole blocks: those with checksums, and packed ones. */
#ifndef LT_IO_BLOCKS_H
#define LT_IO_BLOCKS_H

#include "io/idle-decoders.h"

/* One reader's buffers. Between reads it keeps the last block that was wanted only in part. */
struct lt_block_buffer {
	struct lt_idle_decoder idle;
	void *scratch; /* for ops->read_blocks to set, on its first use of the buffer */
	void (*free_scratch)(void *scratch);
	size_t capacity;
	char block[];
};

/* The readv of all such sources. Each sets its max_block. */
int lt_blocks_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		    struct lt_error *err);

#endif
