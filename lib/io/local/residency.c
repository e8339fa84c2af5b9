// SPDX-License-Identifier: MIT
/* Asking the page cache what it holds, and telling it what to fetch. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"
#include "io/local/disk.h"

/* A range is judged by this many of its pages. Asking about all costs a lookup each. */
#define SAMPLES 4
/* Linux cuts advice short at the readahead window, which is seldom smaller than this. */
#define ADVICE_STEP (128 * KiB)
/* A process has about 65,000 mappings for all its needs, and a dataset can have more files. */
#define WINDOWS_MAX 8192
/* Once so many reads in a row have not waited for a server, others may be cached too. */
#define QUICK_READS 64
/* Workers ask for readahead nearly in order, so a gap this short is about to be wanted. */
#define OVERTAKEN_MAX (16 * MiB)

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
	if (errno == EAGAIN)
		return LT_ARRIVING;
	if (!(disk->filesystem & LT_FS_SERVED))
		return LT_UNTOLD;
	return *lt_descriptors_quick_reads(disk->cache) < QUICK_READS ? LT_COLD : LT_DOUBTFUL;
}

/* Being preempted does not count, so a busy host is not taken for a slow server. */
static long times_waited(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Where a mount will not say what is cached, the reads of its files are all there is to go by. */
ssize_t lt_disk_read_request(const struct lt_request *request)
{
	struct lt_disk *disk = lt_disk_of(request->file);
	atomic_int *quick_reads = lt_descriptors_quick_reads(disk->cache);
	bool blind = disk->filesystem & LT_FS_SERVED && disk->window == MAP_FAILED;
	long before = blind ? times_waited() : 0;
	ssize_t got = preadv(request->handle, request->iov, request->count, (off_t)request->offset);

	if (got < 0)
		return lt_errno();
	if (blind && times_waited() != before)
		*quick_reads = 0;
	else if (blind && *quick_reads < QUICK_READS)
		++*quick_reads;
	return got;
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

/* A small file is often read once, and making its window would take longer than that. */
static bool is_small_and_cached(struct lt_disk *disk)
{
	return disk->source.size <= LT_FIRST_READAHEAD && !atomic_exchange(&disk->asked, true) &&
	       !(disk->filesystem & LT_FS_SERVED) &&
	       preadv2(disk->fd, &(struct iovec){ &(char){ 0 }, 1 }, 1,
		       (off_t)disk->source.size - 1, RWF_NOWAIT) > 0;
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
		if (!base && is_small_and_cached(disk))
			guess = LT_CACHED;
		else if (!base)
			base = window(disk);
		if (base == MAP_FAILED)
			guess = try_one_byte(disk, offset, length);
		lt_disk_release(disk);
		if (!base || base == MAP_FAILED)
			return guess;
	}
	if (pages <= SAMPLES)
		return resident(base, offset, pages) ? LT_CACHED : LT_COLD;
	for (uint64_t i = 0; i < SAMPLES; i++)
		if (!resident(base, offset + (2 * i + 1) * length / SAMPLES / 2, 1))
			return LT_COLD;
	return LT_CACHED;
}

/* The kernel would send a download many reads at once, which makes it start anew again and again.
 */
static void read_ahead_in_turn(struct lt_disk *disk, uint64_t offset, uint64_t end)
{
	char sink[32 * KiB];

	lt_lock(&disk->ahead_lock);
	if (offset - disk->ahead_end <= OVERTAKEN_MAX)
		offset = disk->ahead_end;
	if (disk->ahead_end - end > OVERTAKEN_MAX)
		disk->ahead_end = end;
	while (offset < end && pread(disk->fd, sink, sizeof(sink), (off_t)offset) > 0)
		offset += sizeof(sink);
	lt_unlock(&disk->ahead_lock);
}

void lt_disk_readahead(struct lt_source *file, uint64_t offset, uint64_t length)
{
	struct lt_disk *disk = lt_disk_of(file);
	uint64_t end = lt_min(offset + length, file->size);

	if (lt_disk_acquire(disk, NULL))
		return;
	if (disk->filesystem & LT_FS_STREAMS)
		read_ahead_in_turn(disk, offset, end);
	else
		for (; offset < end; offset += ADVICE_STEP)
			posix_fadvise(disk->fd, (off_t)offset,
				      (off_t)lt_min(end - offset, ADVICE_STEP),
				      POSIX_FADV_WILLNEED);
	lt_disk_release(disk);
}
