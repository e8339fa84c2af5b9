// SPDX-License-Identifier: MIT
/* Asking the page cache what it holds, and telling it what to fetch. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#include "base/fork.h"
#include "base/pages.h"
#include "io/local/disk.h"

/* A range is judged by this many of its pages. Asking about all costs a lookup each. */
#define SAMPLES 4
/* Linux cuts advice short at the readahead window, which is seldom smaller than this. */
#define ADVICE_STEP (128 * KiB)
/* A process has about 65,000 mappings for all its needs, and a dataset can have more files. */
#define WINDOWS_MAX 8192

static atomic_uint windows;

int lt_disk_page_resident(const struct lt_disk *disk, uint64_t offset)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, disk->fd,
			  (off_t)lt_round_down(offset, lt_page_size()));
	unsigned char resident;
	int ret;

	if (page == MAP_FAILED)
		return -1;
	ret = mincore(page, 1, &resident) ? -1 : resident & 1;
	munmap(page, 1);
	return ret;
}

/* To those who may not write a file, mincore() calls every page resident: even one past its end. */
bool lt_disk_mincore_works(struct lt_disk *disk)
{
	return lt_disk_page_resident(disk, lt_round_up(disk->source.size + GiB, GiB)) == 0;
}

/*
 * cachestat() would need no mapping, but it is recent, and blind to overlayfs and so to containers.
 */
static char *window(struct lt_disk *disk)
{
	char *base;

	lt_lock(&disk->lock);
	if (!disk->window) {
		base = MAP_FAILED;
		if (windows < WINDOWS_MAX && lt_disk_mincore_works(disk))
			base = mmap(NULL, disk->source.size, PROT_NONE, MAP_SHARED, disk->fd, 0);
		windows += base != MAP_FAILED;
		disk->window = base;
	}
	lt_unlock(&disk->lock);
	return disk->window;
}

void lt_disk_close_window(struct lt_disk *disk)
{
	if (!disk->window || disk->window == MAP_FAILED)
		return;
	lt_pages_unmap(disk->window, disk->source.size);
	windows--;
}

/* A miss reads that page in, so the next try must not land on it again. */
static enum lt_residency try_one_byte(struct lt_disk *disk, uint64_t offset, uint64_t length)
{
	char byte;
	struct iovec iov = { &byte, 1 };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	offset += (uint64_t)now.tv_nsec * 0x9e3779b1 % length;
	if (preadv2(disk->fd, &iov, 1, (off_t)offset, RWF_NOWAIT) >= 0)
		return LT_CACHED;
	return errno == EAGAIN ? LT_ARRIVING : LT_UNTOLD;
}

static bool resident(char *base, uint64_t offset, size_t pages)
{
	unsigned char each[SAMPLES];

	if (mincore(base + lt_round_down(offset, lt_page_size()), pages * lt_page_size(), each))
		return false;
	while (pages--)
		if (!(each[pages] & 1))
			return false;
	return true;
}

bool lt_disk_is_resident(struct lt_disk *disk, uint64_t offset, size_t length)
{
	char *base = disk->window;

	return base && base != MAP_FAILED &&
	       resident(base, offset, lt_div_up(offset % lt_page_size() + length, lt_page_size()));
}

enum lt_residency lt_disk_residency(struct lt_source *file, uint64_t offset, uint64_t length)
{
	struct lt_disk *disk = lt_disk_of(file);
	uint64_t pages = lt_div_up(offset % lt_page_size() + length, lt_page_size());
	char *base = disk->window;

	if (!base || base == MAP_FAILED) {
		enum lt_residency guess = LT_UNTOLD;

		if (lt_disk_acquire(disk, NULL))
			return guess;
		if (!base)
			base = window(disk);
		if (base == MAP_FAILED)
			guess = try_one_byte(disk, offset, length);
		lt_disk_release(disk);
		if (base == MAP_FAILED)
			return guess;
	}
	if (pages <= SAMPLES)
		return resident(base, offset, pages) ? LT_CACHED : LT_COLD;
	for (uint64_t i = 0; i < SAMPLES; i++)
		if (!resident(base, offset + (2 * i + 1) * length / SAMPLES / 2, 1))
			return LT_COLD;
	return LT_CACHED;
}

void lt_disk_readahead(struct lt_source *file, uint64_t offset, uint64_t length)
{
	struct lt_disk *disk = lt_disk_of(file);
	uint64_t end = lt_min(offset + length, file->size);

	if (lt_disk_acquire(disk, NULL))
		return;
	for (; offset < end; offset += ADVICE_STEP)
		posix_fadvise(disk->fd, (off_t)offset, (off_t)lt_min(end - offset, ADVICE_STEP),
			      POSIX_FADV_WILLNEED);
	lt_disk_release(disk);
}
