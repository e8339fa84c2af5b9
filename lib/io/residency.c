// SPDX-License-Identifier: MIT
/* Asking the page cache what it holds, without disturbing it. */
#include <errno.h>
#include <sys/mman.h>
#include <time.h>

#include "base/fork.h"
#include "base/pages.h"
#include "io/disk.h"

/* A range is judged by this many of its pages. Asking about all costs a lookup each. */
#define SAMPLES 4

/* To those who may not write a file, mincore() calls every page resident: even one past its end. */
bool lt_disk_mincore_works(struct lt_disk *disk)
{
	off_t beyond = (off_t)lt_round_up(disk->source.size + GiB, GiB);
	void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, disk->fd, beyond);
	unsigned char resident = 1;

	if (page == MAP_FAILED)
		return false;
	mincore(page, 1, &resident);
	munmap(page, 1);
	return !(resident & 1);
}

/*
 * cachestat() would need no mapping, but it is recent, and blind to overlayfs and so to containers.
 */
static char *window(struct lt_disk *disk)
{
	char *base;

	lt_lock(&disk->lock);
	if (!disk->window && lt_disk_mincore_works(disk))
		disk->window = mmap(NULL, disk->source.size, PROT_NONE, MAP_SHARED, disk->fd, 0);
	else if (!disk->window)
		disk->window = MAP_FAILED;
	base = disk->window;
	lt_unlock(&disk->lock);
	return base;
}

/* A miss reads that page in, so the next try must not land on it again. */
static bool try_one_byte(struct lt_disk *disk, uint64_t offset, uint64_t length)
{
	char byte;
	struct iovec iov = { &byte, 1 };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	offset += (uint64_t)now.tv_nsec * 0x9e3779b1 % length;
	return preadv2(disk->fd, &iov, 1, (off_t)offset, RWF_NOWAIT) >= 0 || errno != EAGAIN;
}

bool lt_disk_cached(struct lt_disk *disk, uint64_t offset, uint64_t length)
{
	char *base = window(disk);
	unsigned char resident;

	if (base == MAP_FAILED)
		return try_one_byte(disk, offset, length);
	for (uint64_t i = 0; i < SAMPLES; i++) {
		uint64_t at = offset + (2 * i + 1) * length / SAMPLES / 2;

		if (mincore(base + lt_round_down(at, lt_page_size()), 1, &resident) ||
		    !(resident & 1))
			return false;
	}
	return true;
}
