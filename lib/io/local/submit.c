// SPDX-License-Identifier: MIT
/* Asynchronous reads of a local file: direct or through the page cache, and by which engine. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"
#include "io/local/disk.h"
#include "io/local/engine.h"

/* STATX_DIOALIGN and stx_dio_offset_align, of Linux 6.1, which older headers lack. */
#define DIOALIGN_MASK 0x2000U
#define DIOALIGN_OFFSET 156
#ifdef STATX_DIOALIGN
_Static_assert(DIOALIGN_MASK == STATX_DIOALIGN &&
		       DIOALIGN_OFFSET == offsetof(struct statx, stx_dio_offset_align),
	       "struct statx");
#endif

static unsigned int sector_of(int fd)
{
	struct statx st;
	uint32_t align = 0;

	if (!statx(fd, "", AT_EMPTY_PATH, DIOALIGN_MASK, &st) && st.stx_mask & DIOALIGN_MASK)
		memcpy(&align, (char *)&st + DIOALIGN_OFFSET, sizeof(align));
	return align > 1 ? lt_min(align, LT_DIRECT_ALIGN) : LT_DIRECT_ALIGN;
}

/* An O_DIRECT descriptor, or -1 if there is none to be had. */
static int direct_fd(struct lt_disk *disk)
{
	atomic_uint *align = &disk->source.costs.align;
	unsigned int unknown = LT_DIRECT_ALIGN;
	int fd = disk->direct_fd, other = -1;
	char link[32];

	if (fd >= 0)
		return fd;
	/* Reaches the same file even if it has been renamed over, or never had a name. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", disk->fd);
	fd = open(link, O_RDONLY | O_CLOEXEC | O_DIRECT);
	if (fd < 0) {
		if (errno != EMFILE && errno != ENFILE && errno != ENOMEM)
			*align = 1;
		return -1;
	}
	if (*align == unknown)
		atomic_compare_exchange_strong(align, &unknown, sector_of(fd));
	if (atomic_compare_exchange_strong(&disk->direct_fd, &other, fd))
		return fd;
	close(fd);
	return other;
}

int lt_disk_route(struct lt_request *request, bool keep_cached, struct lt_error *err)
{
	struct lt_source *file = request->file;
	struct lt_io_engine **engine = (struct lt_io_engine **)&request->queue;
	int fd = keep_cached || file->costs.align == 1 ? -1 : direct_fd(lt_disk_of(file));

	request->align = fd < 0 ? 1 : file->costs.align;
	request->handle = request->align > 1 ? fd : lt_disk_of(file)->fd;
	return request->align > 1 ? lt_context_io_engine(engine, request->ctx, err) :
				    lt_context_buffered_engine(engine, request->ctx, err);
}

/*
 * Reads of a download that run side by side would make it start anew every few pages. So they take
 * turns, from front to back. Returns false if it is this one's turn now.
 */
static bool wait_for_turn(struct lt_disk *disk, struct lt_request *request)
{
	bool waits;

	lt_lock(&disk->lock);
	waits = disk->reading == lt_generation() + 1;
	disk->reading = lt_generation() + 1;
	if (waits)
		STAILQ_INSERT_TAIL(&disk->waiting, &request->task, link);
	else
		STAILQ_INIT(&disk->waiting);
	lt_unlock(&disk->lock);
	return waits;
}

void lt_disk_submit_next(struct lt_request *request)
{
	struct lt_disk *disk = lt_disk_of(request->file);
	struct lt_request *next = NULL;
	struct lt_task *task;

	if (!(disk->filesystem & LT_FS_STREAMS))
		return;
	lt_lock(&disk->lock);
	STAILQ_FOREACH(task, &disk->waiting, link)
	{
		struct lt_request *other = container_of(task, struct lt_request, task);

		/* The differences wrap, so what is not ahead waits for the next pass. */
		if (!next ||
		    other->offset - request->offset - 1 < next->offset - request->offset - 1)
			next = other;
	}
	if (next)
		STAILQ_REMOVE(&disk->waiting, &next->task, lt_task, link);
	else
		disk->reading = 0;
	lt_unlock(&disk->lock);
	if (next)
		lt_engine_submit(next->queue, next);
}

void lt_disk_submit(struct lt_request *request)
{
	struct lt_io_engine *engine = request->queue;
	struct lt_disk *disk = lt_disk_of(request->file);

	if (disk->filesystem & LT_FS_STREAMS && wait_for_turn(disk, request))
		return;
	lt_engine_submit(engine, request);
}
