/* SPDX-License-Identifier: MIT */
/* The unpacked chunks of a dataset's packed shards, so that each row does not unpack one. */
#ifndef LT_DATASET_CHUNK_CACHE_H
#define LT_DATASET_CHUNK_CACHE_H

#include "dataset/column.h"

struct lt_chunk_cache;

/* For as many of @chunks, of at most @chunk_size, as fit in @nbytes. Pages come on first use. */
int lt_chunk_cache_new(struct lt_chunk_cache **out, uint64_t chunks, uint64_t chunk_size,
		       uint64_t nbytes, struct lt_error *err);
void lt_chunk_cache_free(struct lt_chunk_cache *cache);

/* These are safe from any thread. The first is only a guess, as the chunk may go at any time. */
bool lt_chunk_cache_has(const struct lt_chunk_cache *cache, const struct lt_shard *shard,
			uint64_t block);
int lt_chunk_cache_read(struct lt_chunk_cache *cache, const struct lt_shard *shard, char *buf,
			uint64_t length, uint64_t offset, struct lt_error *err);

#endif
