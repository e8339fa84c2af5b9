// SPDX-License-Identifier: MIT
/* The calls of libc in which mounts differ from a local disk. */
#include "mount.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "inject.h"

struct mount mount;

static int refuse(int code)
{
	errno = code;
	return -1;
}

static int with_type(int ret, struct statfs *fs)
{
	if (mount.type)
		fs->f_type = mount.type;
	return ret;
}

INTERPOSE(int, fstatfs, int fd, struct statfs *fs)
{
	return with_type(REAL(fstatfs)(fd, fs), fs);
}
ALSO_64(fstatfs);

INTERPOSE(int, statfs, const char *path, struct statfs *fs)
{
	return with_type(REAL(statfs)(path, fs), fs);
}
ALSO_64(statfs);

static int renumbered(int ret, struct stat *st)
{
	if (ret)
		return ret;
	st->st_ino += mount.inode_shift;
	st->st_dev += mount.device_shift;
	if (mount.no_ctime)
		st->st_ctim = st->st_mtim;
	return 0;
}

#if __GLIBC_PREREQ(2, 33)
INTERPOSE(int, fstat, int fd, struct stat *st)
{
	return renumbered(fstatat(fd, "", st, AT_EMPTY_PATH), st);
}
ALSO_64(fstat);

INTERPOSE(int, stat, const char *path, struct stat *st)
{
	return renumbered(fstatat(AT_FDCWD, path, st, 0), st);
}
ALSO_64(stat);
#else /* where those two are inline calls of these */
INTERPOSE(int, __fxstat, int version, int fd, struct stat *st)
{
	return renumbered(fstatat(fd, "", st, AT_EMPTY_PATH), st);
}
ALSO_64(__fxstat);

INTERPOSE(int, __xstat, int version, const char *path, struct stat *st)
{
	return renumbered(fstatat(AT_FDCWD, path, st, 0), st);
}
ALSO_64(__xstat);
#endif

INTERPOSE(int, open, const char *path, int flags, ...)
{
	va_list args;
	int mode;

	va_start(args, flags);
	mode = flags & O_CREAT ? va_arg(args, int) : 0;
	va_end(args);
	mount.direct_opens += !!(flags & O_DIRECT);
	return openat(AT_FDCWD, path, flags, mode);
}
ALSO_64(open);

static bool is_out_of_order(int fd, off_t offset)
{
	struct stat st;

	return mount.in_order && !fstat(fd, &st) && st.st_size != offset;
}

INTERPOSE(ssize_t, pwrite, int fd, const void *data, size_t len, off_t offset)
{
	return is_out_of_order(fd, offset) ? refuse(EINVAL) : REAL(pwrite)(fd, data, len, offset);
}
ALSO_64(pwrite);

INTERPOSE(ssize_t, sendfile, int to, int from, off_t *offset, size_t len)
{
	struct stat st;

	if (is_out_of_order(to, lseek(to, 0, SEEK_CUR)))
		return refuse(EINVAL);
	if (lseek(from, 0, SEEK_CUR) || ++mount.copies != (size_t)mount.bad_copy ||
	    fstat(from, &st))
		return REAL(sendfile)(to, from, offset, len);
	REAL(sendfile)(to, from, offset, (size_t)st.st_size / 2);
	if (!mount.copy_error)
		raise(SIGKILL);
	return refuse(mount.copy_error);
}
ALSO_64(sendfile);

INTERPOSE(int, fsync, int fd)
{
	struct stat st;

	if (mount.folder_sync_error && !fstat(fd, &st) && S_ISDIR(st.st_mode))
		return refuse(mount.folder_sync_error);
	return 0;
}

INTERPOSE(int, rename, const char *from, const char *to)
{
	return mount.rename_error ? refuse(mount.rename_error) : REAL(rename)(from, to);
}

INTERPOSE(int, link, const char *from, const char *to)
{
	return mount.link_error ? refuse(mount.link_error) : REAL(link)(from, to);
}

INTERPOSE(int, fchmod, int fd, mode_t mode)
{
	return mount.chmod_error ? refuse(mount.chmod_error) : REAL(fchmod)(fd, mode);
}

INTERPOSE(int, unlink, const char *path)
{
	struct stat named, held;

	for (int fd = 0; mount.keeps_open_files && fd < 64 && !stat(path, &named); fd++)
		if (!fstat(fd, &held) && held.st_dev == named.st_dev && held.st_ino == named.st_ino)
			return refuse(EPERM);
	return REAL(unlink)(path);
}

INTERPOSE(void *, mmap, void *at, size_t len, int protection, int flags, int fd, off_t offset)
{
	if (!mount.no_shared_maps || fd < 0 || !(flags & MAP_SHARED))
		return REAL(mmap)(at, len, protection, flags, fd, offset);
	errno = ENODEV;
	return MAP_FAILED;
}
ALSO_64(mmap);

INTERPOSE(int, mincore, void *at, size_t len, unsigned char *pages)
{
	if (!mount.blind)
		return REAL(mincore)(at, len, pages);
	memset(pages, 1, (len - 1) / (size_t)getpagesize() + 1);
	return 0;
}

INTERPOSE(ssize_t, preadv2, int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
	return mount.blind && flags & RWF_NOWAIT ? refuse(EOPNOTSUPP) :
						   REAL(preadv2)(fd, iov, count, offset, flags);
}
__typeof__(interposed_preadv2) interposed_preadv64v2 __asm__("preadv64v2")
	__attribute__((alias("preadv2")));

INTERPOSE(ssize_t, preadv, int fd, const struct iovec *iov, int count, off_t offset)
{
	if (mount.before_read)
		mount.before_read();
	return REAL(preadv)(fd, iov, count, offset);
}
ALSO_64(preadv);
