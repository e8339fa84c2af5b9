/* SPDX-License-Identifier: MIT */
/*
 * A context's cache for files that the kernel does not cache. With it, headers, packed files and
 * short rows take few requests, and lt_source_advise() can overlap them. Fetches go around it.
 *
 * Such a file has these three as its ops of the same names, and gives its own read and submit.
 * The cache calls those without hold or route, so it has neither.
 */
#ifndef LT_IO_CACHE_H
#define LT_IO_CACHE_H

#include "io/source.h"

#define LT_CACHE_PAGE (64 * KiB)
/* Holds the chunks that a load has in flight. */
#define LT_CACHE_SIZE (128 * MiB)

int lt_cache_readv(struct lt_source *file, struct iovec *iov, int count, uint64_t offset,
		   struct lt_error *err);
enum lt_residency lt_cache_residency(struct lt_source *file, uint64_t offset, uint64_t length);
void lt_cache_readahead(struct lt_source *file, uint64_t offset, uint64_t length);

/* Makes the cache larger by @nbytes, or gives that back if it is negative. False if it cannot. */
bool lt_cache_reserve(struct lt_context *ctx, int64_t nbytes);

/* Keeps the whole pages among the first @len bytes of a file, which its open has read. */
void lt_cache_fill(struct lt_source *file, const char *data, size_t len);

/* Whether @source is one of these, or is made from any, so that a miss can be a long wait. */
bool lt_cache_serves(const struct lt_source *source);

/*
 * For a reader of any source that has come from @start to @at, and is going on to @end. Reads
 * further ahead the further it has come, as the kernel does for the files that it caches.
 */
void lt_cache_sequential(struct lt_source *source, uint64_t start, uint64_t at, uint64_t end);

/* For a file that is being freed: waits for the requests that the cache has made of it. */
void lt_cache_drain(struct lt_source *file);

#endif
