/* SPDX-License-Identifier: MIT */
/* Sources that can be had only in whole blocks: those with checksums, and packed ones. */
#ifndef LT_IO_BLOCKS_H
#define LT_IO_BLOCKS_H

#include "io/codec/planes.h"
#include "io/idle-decoders.h"

/* One reader's buffers. Between reads it keeps the last block that was wanted only in part. */
struct lt_block_buffer {
	struct lt_spare spare;
	struct lt_unpacker unpacker;
	char stored[LT_LTZ_CHUNK], block[LT_LTZ_CHUNK];
};

/* The readv of all such sources. */
int lt_blocks_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		    struct lt_error *err);

#endif
