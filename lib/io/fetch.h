/* SPDX-License-Identifier: MIT */
/*
 * A fetch reads ranges of files that are not cached, all at once, while no thread waits for them:
 *
 *   lt_fetch_add()      holds a range's file, and settles the alignment that its buffer needs
 *   lt_fetch_start()    submits every range, and @done is called when the last has ended
 *   lt_fetch_finish()   on a thread that may block, reads again what failed, and releases the files
 *
 * It reads the bare files. The caller checks any checksums, and that the files have not changed.
 */
#ifndef LT_IO_FETCH_H
#define LT_IO_FETCH_H

#include "io/source.h"

struct lt_fetch_range {
	struct lt_request request;
	uint64_t end; /* of what is needed, which the request may be rounded up from */
	struct iovec buffer; /* for a request that has only one */

	struct lt_fetch *fetch;
	bool keep_cached, holds;
	ssize_t result;
};

/*
 * A limit on the large direct fetches that are at the disk. Those over it wait with their memory
 * faulted in, and each is submitted the moment that another ends. A disk that reports its reads in
 * bursts, as virtual ones do, would otherwise stand idle while a whole burst is checked, and the
 * pages for the next are cleared.
 */
struct lt_fetch_limit {
	pthread_mutex_t lock;
	unsigned int room;
	STAILQ_HEAD(, lt_fetch) waiting;
};

void lt_fetch_limit_init(struct lt_fetch_limit *limit, unsigned int fetches);

/* Start it zeroed but for the first five. It can be used again once it has finished. */
struct lt_fetch {
	struct lt_context *ctx;
	struct lt_fetch_range *ranges; /* with room for all that will be added */
	void (*done)(struct lt_fetch *fetch); /* runs on any thread, and must not block */
	const atomic_int *stop; /* as a request's */
	struct lt_fetch_limit *limit; /* optional */

	STAILQ_ENTRY(lt_fetch) link;
	bool limited; /* it counts toward @limit */
	size_t count;
	atomic_size_t pending;
	bool direct; /* a range goes around the cache; once finished, all that were read did */
	uint64_t bytes_read; /* once finished */
};

/*
 * Appends a range of @file and returns 1. The caller then gives it a place, as its request's
 * alignment asks. Returns 0 if the fetch has ranges already, and no more files should be opened.
 */
int lt_fetch_add(struct lt_fetch *fetch, struct lt_source *file, bool keep_cached,
		 struct lt_error *err);

/*
 * Has the bytes from @offset to @end arrive at @to, which agrees with @offset modulo the request's
 * alignment. Bytes on either side, up to a multiple of that, are overwritten too.
 */
void lt_fetch_place(struct lt_fetch_range *range, char *to, uint64_t offset, uint64_t end);

/* After this, the fetch is not the caller's to touch until @done. */
void lt_fetch_start(struct lt_fetch *fetch);

/* On failure, *@failed is the index of the range. Both @failed and @err may be NULL. */
int lt_fetch_finish(struct lt_fetch *fetch, size_t *failed, struct lt_error *err);

/* Empties a fetch that is not to be started. */
void lt_fetch_clear(struct lt_fetch *fetch);

#endif
