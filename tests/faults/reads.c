// SPDX-License-Identifier: MIT
/* Interposes on the calls that open and read files. */
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "inject.h"

#define BLOCK (4 * KiB)

_Atomic bool force_cold;

static int refuse(int error)
{
	errno = error;
	return -1;
}

static bool is_direct(int fd)
{
	return fcntl(fd, F_GETFL) & O_DIRECT;
}

bool has_direct_io(void)
{
	int fd = open("probe", O_RDWR | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
	struct statfs fs;

	return fd >= 0 && !close(fd) && !statfs(".", &fs) && fs.f_type != TMPFS_MAGIC;
}

int inject_read(int fd, const void *caller)
{
	return inject(READ | (is_direct(fd) ? DIRECT_READ : 0), caller);
}

size_t short_length(int fd, size_t len)
{
	static _Atomic uint64_t draws;
	uint64_t draw = ++draws * 0x9e3779b97f4a7c15 >> 32;
	size_t part = len ? draw / 4 % len + 1 : 0;

	if (draw % 4 == 0)
		return 0;
	if (draw % 4 == 1)
		return len;
	return is_direct(fd) ? part / BLOCK * BLOCK : part;
}

INTERPOSE(ssize_t, pread, int fd, void *buf, size_t len, off_t offset)
{
	int error = inject_read(fd, CALLER);

	if (error == SHORT_READS)
		error = (len = short_length(fd, len)) ? 0 : EINTR;
	return error ? refuse(error) : REAL(pread)(fd, buf, len, offset);
}
ALSO_64(pread);

INTERPOSE(ssize_t, preadv, int fd, const struct iovec *iov, int count, off_t offset)
{
	int error = inject_read(fd, CALLER), used = 0;
	struct iovec cut[IOV_MAX];
	size_t len = 0;

	if (error != SHORT_READS)
		return error ? refuse(error) : REAL(preadv)(fd, iov, count, offset);
	for (int i = 0; i < count; i++)
		len += iov[i].iov_len;
	for (len = short_length(fd, len); len; len -= cut[used++].iov_len) {
		cut[used] = iov[used];
		if (len < iov[used].iov_len)
			cut[used].iov_len = len;
	}
	return used ? REAL(preadv)(fd, cut, used, offset) : refuse(EINTR);
}
ALSO_64(preadv);

INTERPOSE(int, madvise, void *pages, size_t size, int advice)
{
	int error = advice == MADV_POPULATE_READ ? inject(READ, CALLER) : 0;

	/* This only takes page faults early, most of which a small scenario would never take. */
	if (advice == MADV_POPULATE_WRITE)
		return 0;
	return error ? refuse(error == SHORT_READS ? EINTR : EFAULT) :
		       REAL(madvise)(pages, size, advice);
}

INTERPOSE(int, mincore, void *pages, size_t size, unsigned char *resident)
{
	size_t page = (size_t)getpagesize();

	if (!force_cold)
		return REAL(mincore)(pages, size, resident);
	memset(resident, 0, (size + page - 1) / page);
	return 0;
}

INTERPOSE(int, open, const char *path, int flags, ...)
{
	int error = inject(DESCRIPTOR | (flags & O_DIRECT ? DIRECT_OPEN : 0), CALLER), mode = 0;
	va_list args;

	va_start(args, flags);
	if (flags & O_CREAT)
		mode = va_arg(args, int);
	va_end(args);
	return error ? refuse(error) : REAL(open)(path, flags, mode);
}
ALSO_64(open);

INTERPOSE(FILE *, fopen, const char *path, const char *mode)
{
	int error = inject(DESCRIPTOR, CALLER);

	if (!error)
		return REAL(fopen)(path, mode);
	errno = error;
	return NULL;
}
ALSO_64(fopen);

INTERPOSE(int, eventfd, unsigned int count, int flags)
{
	int error = inject(DESCRIPTOR, CALLER);

	return error ? refuse(error) : REAL(eventfd)(count, flags);
}

/* Durability is for the tests of crashes, and would take most of the time here. */
INTERPOSE(int, fsync, int fd)
{
	return 0;
}

INTERPOSE(int, fdatasync, int fd)
{
	return 0;
}
