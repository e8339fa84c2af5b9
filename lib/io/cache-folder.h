/* SPDX-License-Identifier: MIT */
/*
 * The folder of the disk cache, which any number of processes use at once. It has a file for each
 * block. Nothing in it is trusted: a read checks every page against the block's key, so a file that
 * is unfinished, damaged, renamed or of another layout is only a miss.
 */
#ifndef LT_IO_CACHE_FOLDER_H
#define LT_IO_CACHE_FOLDER_H

#include <sys/uio.h>

#include "base/context.h"
#include "base/fork.h"

#define LT_CACHE_BLOCK (2 * MiB)
#define LT_CACHE_SECRET 136

struct lt_cache_folder {
	char *path; /* absolute */
	uint64_t limit;
	uint8_t secret[LT_CACHE_SECRET]; /* so that no name in the folder tells of a URL */
};

struct lt_cache_block {
	const struct lt_cache_folder *folder;
	uint64_t key[2]; /* of one version of one file */
	uint64_t number, size;
};

/* A place in a list of buffers. */
struct lt_scatter {
	const struct iovec *iov;
	size_t skip;
};

/* Copies bytes there, unless @data is NULL, and moves on. */
static inline void lt_scatter_put(struct lt_scatter *to, const char *data, size_t len)
{
	for (size_t done = 0, step; done < len; done += step, to->skip += step) {
		while (to->skip == to->iov->iov_len)
			*to = (struct lt_scatter){ to->iov + 1, 0 };
		step = lt_min(len - done, to->iov->iov_len - to->skip);
		if (data)
			memcpy((char *)to->iov->iov_base + to->skip, data + done, step);
	}
}

/* Makes this user's folder within @parent, and @parent too, if need be. Messages name it. */
int lt_cache_folder_open(struct lt_cache_folder *f, const char *parent, uint64_t limit,
			 struct lt_error *err);
/* Opens the one that @opts or the environment name. Returns 1, 0 if neither does, or an error. */
int lt_cache_folder_choose(struct lt_cache_folder *folder, const struct lt_context_opts *opts,
			   struct lt_error *err);
void lt_cache_folder_close(struct lt_cache_folder *f);
void lt_cache_folder_key(uint64_t key[2], const struct lt_cache_folder *f, const char *identity,
			 uint64_t size);

/* Whether a range of the block was there, and has been copied. */
bool lt_cache_block_read(const struct lt_cache_block *b, struct lt_scatter to, size_t len,
			 uint64_t offset);
/* Whether the block seems whole. If so, it is on its way into the page cache. */
bool lt_cache_block_advise(const struct lt_cache_block *b);

/*
 * Waits until nobody else is fetching a block, and has them wait until lt_cache_unlock(). It gives
 * up on a holder that takes too long, or when cancelled. A write without the lock does no harm.
 */
void lt_cache_block_lock(struct lt_lock_fd *lock, const struct lt_cache_block *b);
void lt_cache_unlock(struct lt_lock_fd *lock);
/* Evicts other blocks as needed. Returns 0 or -errno. */
int lt_cache_block_write(const struct lt_cache_block *b, const char *data);
void lt_cache_block_remove(const struct lt_cache_block *b);

#endif
