/* SPDX-License-Identifier: MIT */
/*
 * Blocking reads, for rows that cannot be copied from an address and need no wait for storage.
 *
 * Hashing or unpacking a whole block for each row would cost far more than the row. So a block with
 * a checksum is verified when a row in it is first wanted, and is then read from the file as it is.
 * A packed block is unpacked into the dataset's chunk cache.
 */
#ifndef LT_DATASET_ROW_READER_H
#define LT_DATASET_ROW_READER_H

#include "dataset/read.h"

struct lt_chunk_cache;

/* For as many of @chunks, of at most @chunk_size, as fit in @nbytes. Pages come on first use. */
int lt_chunk_cache_new(struct lt_chunk_cache **out, uint64_t chunks, uint64_t chunk_size,
		       uint64_t nbytes, struct lt_error *err);
void lt_chunk_cache_free(struct lt_chunk_cache *cache);

/* Serves one thread at a time. Start it zeroed, but for the first field. */
struct lt_row_reader {
	struct lt_chunk_cache *chunks;
	struct lt_reader held; /* the last file, which its owner closes after a run of reads */
	char *bounce; /* for rows that need converting, and aligned for direct reads */
	uint64_t bounce_size;
};

/* Makes the bounce buffer at least this large. */
int lt_row_reader_reserve(struct lt_row_reader *r, uint64_t size, struct lt_error *err);
void lt_row_reader_destroy(struct lt_row_reader *r);

/* For a source with blocks: whether all those under a read are verified or unpacked. */
bool lt_row_reader_is_ready(const struct lt_row_reader *r, const struct lt_read *read);

/* Reads, verifies or unpacks what it has to, and converts the rows into their place. */
int lt_row_reader_read(struct lt_row_reader *r, const struct lt_read *read, struct lt_error *err);

#endif
