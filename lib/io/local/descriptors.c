// SPDX-License-Identifier: MIT
/*
 * A context's bounded cache of open files. A disk is closed, idle, or busy while it has users. The
 * cache's lock guards its lists and counts, and the fd and users of each disk.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "io/local/disk.h"

struct lt_descriptors {
	pthread_mutex_t lock;
	/* The open files that can be reopened. The least recently used is the first idle one. */
	TAILQ_HEAD(, lt_disk) idle, busy;
	unsigned int open, limit;
	atomic_uint generation; /* of the process whose threads use the busy ones */
	atomic_int quick_reads; /* needs no lock; see residency.c */
};

static int make_cache(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_descriptors *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return lt_fail_nomem(err);
	cache->lock = LT_BUSY_MUTEX;
	TAILQ_INIT(&cache->idle);
	TAILQ_INIT(&cache->busy);
	cache->generation = lt_generation();
	cache->limit = opts->max_open_files;
	*out = cache;
	return 0;
}

static const struct lt_part_type cache_part = { LT_PART_DESCRIPTORS, make_cache, free, true };

int lt_descriptors_of(struct lt_descriptors **out, struct lt_context *ctx, struct lt_error *err)
{
	return lt_context_part((void **)out, ctx, &cache_part, err);
}

atomic_int *lt_descriptors_quick_reads(struct lt_descriptors *cache)
{
	return &cache->quick_reads;
}

/* A forked child has none of the threads that were using files, so there all become idle. */
static void lock_cache(struct lt_descriptors *cache)
{
	struct lt_disk *disk;

	lt_lock(&cache->lock);
	if (cache->generation == lt_generation())
		return;
	TAILQ_FOREACH(disk, &cache->busy, link)
		disk->users = 0;
	TAILQ_CONCAT(&cache->idle, &cache->busy, link);
	cache->generation = lt_generation();
}

/* Adds 1 or -1 to the users of a disk that is busy and stays so, which changes no list. */
static bool count_user(struct lt_disk *disk, int change)
{
	unsigned int users;

	if (disk->cache->generation != lt_generation())
		return false;
	users = disk->users;
	return users > (change < 0) &&
	       atomic_compare_exchange_strong(&disk->users, &users, users + (unsigned int)change);
}

static void close_descriptors(struct lt_disk *disk)
{
	if (disk->fd < 0)
		return;
	if (disk->path) {
		TAILQ_REMOVE(&disk->cache->idle, disk, link);
		disk->cache->open--;
	}
	close(disk->fd);
	if (disk->direct_fd >= 0)
		close(disk->direct_fd);
	disk->fd = -1;
	disk->direct_fd = -1;
}

/* Needs the cache's lock. Files in use are never closed, so the limit can be passed for a while. */
static void admit(struct lt_disk *disk, int fd)
{
	struct lt_descriptors *cache = disk->cache;

	disk->fd = fd;
	if (!disk->path)
		return;
	while (cache->open >= cache->limit && !TAILQ_EMPTY(&cache->idle))
		close_descriptors(TAILQ_FIRST(&cache->idle));
	TAILQ_INSERT_TAIL(&cache->idle, disk, link);
	cache->open++;
}

void lt_descriptor_keep(struct lt_disk *disk, int fd)
{
	lock_cache(disk->cache);
	admit(disk, fd);
	lt_unlock(&disk->cache->lock);
}

void lt_descriptor_drop(struct lt_disk *disk)
{
	lock_cache(disk->cache);
	close_descriptors(disk);
	lt_unlock(&disk->cache->lock);
}

int lt_descriptor_claim(struct lt_disk *disk, int reopened)
{
	int fd;

	if (reopened < 0 && count_user(disk, 1))
		return disk->fd;
	lock_cache(disk->cache);
	if (disk->fd < 0 && reopened >= 0)
		admit(disk, reopened);
	fd = disk->fd;
	if (fd >= 0 && !disk->users++ && disk->path) {
		TAILQ_REMOVE(&disk->cache->idle, disk, link);
		TAILQ_INSERT_TAIL(&disk->cache->busy, disk, link);
	}
	lt_unlock(&disk->cache->lock);
	if (reopened >= 0 && reopened != fd)
		close(reopened);
	return fd;
}

void lt_disk_release(struct lt_disk *disk)
{
	if (count_user(disk, -1))
		return;
	lock_cache(disk->cache);
	if (!--disk->users && disk->path) {
		TAILQ_REMOVE(&disk->cache->busy, disk, link);
		TAILQ_INSERT_TAIL(&disk->cache->idle, disk, link);
	}
	lt_unlock(&disk->cache->lock);
}

bool lt_disk_crowded_out(struct lt_disk *disk)
{
	struct lt_descriptors *cache = disk->cache;
	bool full;

	lock_cache(cache);
	full = disk->fd < 0 && cache->open >= cache->limit && TAILQ_EMPTY(&cache->idle);
	lt_unlock(&cache->lock);
	return full;
}
