// SPDX-License-Identifier: MIT
/* Regular files. */
#include "io/local/disk.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "io/first-bytes.h"
#include "io/mapping.h"
#include "io/scheme.h"

/* An SSD reads this much in sequence in less than the time of another request. */
#define GAP (16 * KiB)
/* A download gives at least this much in the time that it takes to start another. */
#define STREAM_GAP MiB

static _Atomic uint64_t serials;

/* Returns a descriptor or -errno. Opening without blocking keeps a FIFO from hanging us. */
static int open_path(const char *path, int access)
{
	int fd = open(path, access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	/* A file server holds a lease on the file, and has now been told to give it up. */
	if (fd < 0 && errno == EWOULDBLOCK)
		fd = open(path, access | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return lt_errno();
	fcntl(fd, F_SETFL, 0);
	return fd;
}

static bool disk_replaced(struct lt_source *file)
{
	struct lt_disk *disk = lt_disk_of(file);
	struct stat now;

	/* It has been opened for another scheme, as a download of content that never changes. */
	if (lt_scheme_of(file->name) != &lt_scheme_local)
		return false;
	if (stat(file->name, &now))
		return true;
	/* A check takes note of any new number that the file has been given. */
	if (now.st_dev != disk->device || now.st_ino != disk->inode)
		lt_source_check(file, NULL);
	return now.st_dev != disk->device || now.st_ino != disk->inode;
}

static int reopen(struct lt_disk *disk, int access, struct lt_error *err)
{
	int ret, fd = open_path(disk->path, access);

	if (fd < 0)
		return lt_fail_sys(err, fd, "cannot open %s",
				   access == O_RDWR ? "for writing" : "again");
	ret = lt_disk_check(disk, fd, disk->source.facts.summed, err);
	if (ret)
		close(fd);
	return ret ? ret : fd;
}

int lt_disk_open_writable(struct lt_disk *disk, struct lt_error *err)
{
	int fd;

	if (disk->path && lt_scheme_of(disk->source.name) != &lt_scheme_local)
		return lt_fail(err, -ENOTSUP,
			       "it is a download in a cache, and is not to be changed");
	if (disk->path)
		return reopen(disk, O_RDWR, err);
	if ((fcntl(disk->fd, F_GETFL) & O_ACCMODE) != O_RDWR)
		return lt_fail(err, -EACCES, "the descriptor is not open for reading and writing");
	fd = fcntl(disk->fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? lt_fail_sys(err, lt_errno(), "cannot duplicate the descriptor") : fd;
}

/* Opening can wait for a server, so it is done without the lock. */
int lt_disk_acquire(struct lt_disk *disk, struct lt_error *err)
{
	int fd = lt_descriptor_claim(disk, -1);

	if (fd >= 0)
		return 0;
	fd = reopen(disk, O_RDONLY, err);
	if (fd < 0)
		return fd;
	lt_descriptor_claim(disk, fd);
	return 0;
}

static int disk_hold(struct lt_source *file, bool if_room, struct lt_error *err)
{
	struct lt_disk *disk = lt_disk_of(file);

	return if_room && lt_disk_crowded_out(disk) ? -EAGAIN : lt_disk_acquire(disk, err);
}

static void disk_release(struct lt_source *file)
{
	lt_disk_release(lt_disk_of(file));
}

static int read_fully(int fd, struct iovec *iov, int count, uint64_t offset, struct lt_error *err)
{
	while (count) {
		ssize_t got = preadv(fd, iov, count, (off_t)offset);
		size_t left = (size_t)got;

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return lt_fail_sys(err, lt_errno(), "cannot read at offset %" PRIu64,
					   offset);
		if (!got)
			return lt_fail(
				err, -ESTALE,
				"the file has been truncated since it was opened: nothing at offset %" PRIu64,
				offset);
		offset += left;
		for (; count && left >= iov->iov_len; count--)
			left -= iov++->iov_len;
		if (count)
			*iov = (struct iovec){ (char *)iov->iov_base + left, iov->iov_len - left };
	}
	return 0;
}

static int disk_read(struct lt_source *file, void *buf, size_t len, uint64_t offset,
		     struct lt_error *err)
{
	struct lt_disk *disk = lt_disk_of(file);

	/* For a short run, pread() costs noticeably less than preadv(). */
	if (pread(disk->fd, buf, len, (off_t)offset) == (ssize_t)len)
		return 0;
	return read_fully(disk->fd, &(struct iovec){ buf, len }, 1, offset, err);
}

static int disk_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		      struct lt_error *err)
{
	struct lt_disk *disk = lt_disk_of(source);
	const char *kept =
		count == 1 ? lt_first_bytes_find(disk->serial, offset, iov->iov_len) : NULL;
	int ret;

	if (kept) {
		memcpy(iov->iov_base, kept, iov->iov_len);
		return 0;
	}
	ret = lt_disk_acquire(disk, err);
	if (ret)
		return ret;
	ret = read_fully(disk->fd, iov, count, offset, err);
	lt_disk_release(disk);
	return ret;
}

static int check(struct lt_disk *disk, bool summed, struct lt_error *err)
{
	int fd = lt_descriptor_claim(disk, -1), ret = lt_disk_check(disk, fd, summed, err);

	if (fd >= 0)
		lt_disk_release(disk);
	return ret;
}

static int disk_check(struct lt_source *file, struct lt_error *err)
{
	return check(lt_disk_of(file), false, err);
}

static int disk_check_summed(struct lt_source *file, struct lt_error *err)
{
	return check(lt_disk_of(file), true, err);
}

static void disk_free(struct lt_source *source)
{
	struct lt_disk *disk = lt_disk_of(source);

	lt_descriptor_drop(disk);
	lt_disk_close_window(disk);
	pthread_mutex_destroy(&disk->lock);
	pthread_mutex_destroy(&disk->ahead_lock);
	free(disk->path);
	free(disk);
}

static const struct lt_source_ops disk_ops = {
	.readv = disk_readv,
	.read = disk_read,
	.submit = lt_disk_submit,
	.residency = lt_disk_residency,
	.readahead = lt_disk_readahead,
	.hold = disk_hold,
	.release = disk_release,
	.route = lt_disk_route,
	.sample = lt_disk_sample,
	.check = disk_check,
	.check_summed = disk_check_summed,
	.touched = lt_disk_touched,
	.replaced = disk_replaced,
	.free = disk_free,
};

bool lt_source_can_map(struct lt_source *source)
{
	return source->ops == &disk_ops;
}

bool lt_source_is_near(struct lt_source *source)
{
	return lt_source_can_map(source) && !(lt_disk_of(source)->filesystem & LT_FS_SERVED);
}

/*
 * The kernel may remember older times than the server has, and rclone gives a file that it has yet
 * to upload another time once it is read. The first check would take either for a change.
 */
static void refresh_times(int fd)
{
	struct statx times;
	char byte;

	(void)!pread(fd, &byte, 1, 0);
	statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &times);
}

/* Takes over @fd, even if it fails. */
static int disk_new(struct lt_source **out, struct lt_context *ctx, int fd, const char *real,
		    const char *name, struct lt_error *err)
{
	struct lt_disk *disk = calloc(1, sizeof(*disk));
	char *path = real ? strdup(real) : NULL;
	unsigned int filesystem = lt_filesystem_of(fd);
	struct stat st;
	int ret;

	if (filesystem & LT_FS_SERVED)
		refresh_times(fd);
	ctx = lt_context_or_default(ctx);
	if (!disk || (real && !path))
		ret = lt_fail_nomem(err);
	else if (fstat(fd, &st))
		ret = lt_fail_sys(err, lt_errno(), "cannot stat");
	else if (S_ISDIR(st.st_mode))
		ret = lt_fail(err, -EISDIR, "a folder, where a file is needed");
	else if (!S_ISREG(st.st_mode))
		ret = lt_fail(
			err, -ESPIPE,
			"not a regular file; save a pipe's or device's content to a file first");
	else
		ret = lt_descriptors_of(&disk->cache, ctx, err);
	if (!ret)
		ret = lt_source_init(&disk->source, &disk_ops, ctx, name, (uint64_t)st.st_size,
				     err);
	if (ret) {
		free(disk);
		free(path);
		close(fd);
		return ret;
	}

	disk->path = path;
	disk->serial = ++serials;
	disk->filesystem = filesystem;
	disk->device = st.st_dev;
	disk->inode = st.st_ino;
	disk->mtime = lt_nanoseconds(st.st_mtim);
	disk->ctime = lt_nanoseconds(st.st_ctim);
	disk->links = st.st_nlink;
	disk->direct_fd = -1;
	disk->source.facts = (struct lt_file_facts){ .device = st.st_dev,
						     .inode = st.st_ino,
						     .modified = lt_nanoseconds(st.st_mtim),
						     .changed = disk->ctime };
	disk->source.costs =
		(struct lt_costs){ .align = LT_DIRECT_ALIGN,
				   .gap = filesystem & LT_FS_STREAMS ? STREAM_GAP : GAP };
	/*
	 * tmpfs is memory, though holes in it count as uncached. And a direct read from a server
	 * passes every cache, so that each rank of a host would fetch the model again.
	 */
	if (filesystem & (LT_FS_MEMORY | LT_FS_SERVED))
		disk->source.costs.align = 1;
	pthread_mutex_init(&disk->lock, NULL);
	pthread_mutex_init(&disk->ahead_lock, NULL);
	lt_descriptor_keep(disk, fd);
	*out = &disk->source;
	return 0;
}

int lt_disk_open(struct lt_source **out, struct lt_context *ctx, const char *path,
		 struct lt_error *err)
{
	int ret, fd = open_path(path, O_RDONLY);
	char real[PATH_MAX];

	if (fd < 0)
		return lt_fail_sys(err, fd, "%s", path);
	/* The real path survives chdir(). A memfd has none, nor a file in a closed folder. */
	ret = disk_new(out, ctx, fd, realpath(path, real), path, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", path);
	(*out)->facts.by_name = true;
	return 0;
}

int lt_source_open_fd(struct lt_source **out, struct lt_context *ctx, int fd, const char *name,
		      struct lt_error *err)
{
	int ret, flags = fcntl(fd, F_GETFL);
	char label[32];

	if (!name) {
		snprintf(label, sizeof(label), "descriptor %d", fd);
		name = label;
	}
	if (flags >= 0 && flags & O_DIRECT)
		return lt_fail(err, -EINVAL, "%s: opened with O_DIRECT; leave that to the library",
			       name);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return lt_fail_sys(err, lt_errno(), "%s", name);
	ret = disk_new(out, ctx, fd, NULL, name, err);
	return ret ? lt_fail_in(err, ret, "%s", name) : 0;
}
