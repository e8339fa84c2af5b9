// SPDX-License-Identifier: MIT
/*
 * Most mounts of object stores upload a file as it is written, and so cannot go back. But the
 * header of an npz member comes after its data. Those data wait in a second file, the spool, which
 * is on the same mount, as no other place is known to have room.
 */
#include "io/local/write/in-order.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "io/local/write/copy.h"
#include "io/local/write/file.h"

#define CREATE_TRIES 10

/* FUSE tells a mount of a close afterwards, and that can bring back a name that we have removed. */
static int create(const char *path, struct lt_error *err)
{
	int fd;

	for (useconds_t tries = 1;; tries++) {
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd >= 0 || errno != EEXIST || tries == CREATE_TRIES)
			break;
		usleep(1000 << tries);
		unlink(path);
	}
	return fd < 0 ? lt_fail_sys(err, lt_errno(), "cannot create %s", path) : fd;
}

/* A refusal can end the upload of the file, so the question is put to a file of its own. */
static int try_seeking(struct lt_in_order *o, const char *path, struct lt_error *err)
{
	int ret, fd = create(path, err);

	if (fd < 0)
		return fd;
	ret = lt_write_at(fd, "", 1, 64 * KiB, NULL);
	if (!ret)
		ret = lt_write_at(fd, "", 1, 0, NULL);
	o->seeks = lt_sync_and_close(fd, ret, NULL) ? LT_SEEKS_FAIL : LT_SEEKS_WORK;
	return lt_remove(path, err);
}

static int add_to_spool(struct lt_in_order *o, const char *spool, const void *data, size_t len,
			uint64_t offset, struct lt_error *err)
{
	if (!o->spooled) {
		o->spool_start = offset;
		o->spool_fd = create(spool, err);
		if (o->spool_fd < 0)
			return o->spool_fd;
	}
	o->spooled += len;
	return lt_write_at(o->spool_fd, data, len, offset - o->spool_start, err);
}

/* Such a mount lets a file be read only once it has been closed. */
static int empty_spool(struct lt_in_order *o, int fd, const char *spool, struct lt_error *err)
{
	uint64_t length = o->spooled;
	int ret = lt_sync_and_close(o->spool_fd, 0, err);

	o->spooled = 0;
	if (!ret)
		ret = lt_copy_into(fd, o->end, spool, length, err);
	o->end += length;
	return ret ? ret : lt_remove(spool, err);
}

int lt_write_in_order(struct lt_in_order *o, int fd, const char *spool, const void *data,
		      size_t len, uint64_t offset, struct lt_error *err)
{
	bool early = len && offset != o->end;
	int ret = early && o->seeks == LT_SEEKS_UNKNOWN ? try_seeking(o, spool, err) : 0;

	if (ret)
		return ret;
	if (early && o->seeks == LT_SEEKS_FAIL)
		return add_to_spool(o, spool, data, len, offset, err);
	ret = lt_write_at(fd, data, len, offset, err);
	o->end = offset + len;
	return !ret && o->spooled && o->end == o->spool_start ? empty_spool(o, fd, spool, err) :
								ret;
}

void lt_in_order_destroy(struct lt_in_order *o)
{
	if (o->spooled)
		close(o->spool_fd);
}
