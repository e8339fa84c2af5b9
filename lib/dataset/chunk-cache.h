/* SPDX-License-Identifier: MIT */
/* Shards that come in blocks: each is checked on first use, or unpacked into a cache. */
#ifndef LT_DATASET_GUARD_H
#define LT_DATASET_GUARD_H

#include "dataset/gather.h"

/* Readies a shard whose source has blocks. Adds any that are packed to *@packed_blocks. */
int lt_guard_shard(struct lt_shard *shard, uint64_t *packed_blocks, struct lt_error *err);

/* For as many of @blocks as fit in @nbytes. Its memory comes on first use. */
int lt_chunk_cache_new(struct lt_chunk_cache **out, uint64_t blocks, uint64_t nbytes,
		       struct lt_error *err);
void lt_chunk_cache_free(struct lt_chunk_cache *cache);

/* Checks the new blocks under g->reads, after which those can be read from the file as it is. */
int lt_guard_reads(struct lt_gather *g, struct lt_error *err);

/* Makes a read from a source that is not stored as it is. */
int lt_guard_read(struct lt_chunk_cache *cache, const struct lt_read *read, char *buf,
		  struct lt_error *err);

#endif
