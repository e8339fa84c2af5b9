/* SPDX-License-Identifier: MIT */
/*
 * The disk cache lies between a remote file and all who read it. While it can store blocks, it also
 * takes the place of io/cache.h, since the kernel keeps what is read often in memory.
 */
#ifndef LT_IO_DISK_CACHE_H
#define LT_IO_DISK_CACHE_H

#include "io/source.h"

/*
 * Fails if a new context's options ask for a cache that cannot be had. Either way, the caller's
 * opts->disk_cache is replaced with NULL, or with an absolute path from malloc().
 */
int lt_cached_adopt_opts(struct lt_context_opts *opts, struct lt_error *err);

/* Gives a file that has just been opened the cache, if there is one and the file has an identity.
 */
int lt_cached_attach(struct lt_source *file, struct lt_error *err);
/* These two are for a file that is being freed. The first waits for what is being read ahead. */
void lt_cached_drain(struct lt_source *file);
void lt_cached_free(struct lt_source *file);

/* A file's read and submit, by way of the cache if it has that. */
int lt_cached_read(struct lt_source *file, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err);
void lt_cached_submit(struct lt_request *request);

/* The cache's size, or 0 if the file has none. */
uint64_t lt_cached_limit(const struct lt_source *file);
/* Without @stores, a miss reads only what was asked for, and keeps nothing. */
void lt_cached_set_storing(struct lt_source *file, bool stores);
/* From now on, every read is of the file itself. */
void lt_cached_bypass(struct lt_source *file);
/* Drops the block at @offset, whose bytes were wrong as they arrived. */
void lt_cached_forget(struct lt_source *file, uint64_t offset);

/* Whether the file has the cache, and a miss would be stored. The last two calls are for then. */
bool lt_cached_is_storing(const struct lt_source *file);
enum lt_residency lt_cached_residency(struct lt_source *file, uint64_t offset, uint64_t length);
void lt_cached_readahead(struct lt_source *file, uint64_t offset, uint64_t length);

#endif
