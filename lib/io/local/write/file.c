// SPDX-License-Identifier: MIT
/* The system calls that write local files, with their retries and their limits. */
#include "io/local/write/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/util.h"
#include "io/local/write/permissions.h"

/* The kernel would raise SIGXFSZ, which kills a program that does not expect it. */
static bool is_over_limit(uint64_t size)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur;
}

static int write_fully(int fd, const char *data, size_t len, uint64_t offset)
{
	if (len && is_over_limit(offset + len))
		return -EFBIG;
	for (size_t done = 0; done < len;) {
		ssize_t put = pwrite(fd, data + done, len - done, (off_t)(offset + done));

		if (put < 0 && errno != EINTR)
			return lt_errno();
		if (!put)
			return -ENOSPC;
		done += put < 0 ? 0 : (size_t)put;
	}
	return 0;
}

int lt_write_at(int fd, const void *data, size_t len, uint64_t offset, struct lt_error *err)
{
	int ret = write_fully(fd, data, len, offset);

	return ret ? lt_fail_sys(err, ret, "cannot write at offset %" PRIu64, offset) : 0;
}

int lt_preallocate(int fd, uint64_t size, struct lt_error *err)
{
	int ret = is_over_limit(size) ? -EFBIG : 0;

	if (!ret && fallocate(fd, 0, 0, (off_t)size))
		ret = lt_errno();
	if (ret == -ENOSPC || ret == -EDQUOT || ret == -EFBIG)
		return lt_fail_sys(err, ret, "cannot make room for %" PRIu64 " bytes", size);
	return 0;
}

int lt_sync_folder(const char *path, struct lt_error *err)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ret = fd < 0 || fsync(fd) ? lt_errno() : 0;

	/* The filesystem has no such step, or the folder may be written to and not read. */
	if (ret == -EINVAL || ret == -ENOTSUP || ret == -ENOSYS || (fd < 0 && ret == -EACCES))
		ret = 0;
	if (fd >= 0)
		close(fd);
	return ret ? lt_fail_sys(err, ret, "cannot sync the folder") : 0;
}

/* A sync that has failed is never tried again: the next could succeed with the data lost. */
int lt_sync_and_close(int fd, int ret, struct lt_error *err)
{
	if (!ret && fsync(fd))
		ret = lt_fail_sys(err, lt_errno(), "cannot sync");
	if (close(fd) && errno != EINTR && !ret)
		ret = lt_fail_sys(err, lt_errno(), "cannot close");
	return ret;
}

int lt_write_file(const char *path, const char *like, struct lt_str content, struct lt_error *err)
{
	int fd = lt_create_like(path, like, err);

	return fd < 0 ? fd :
			lt_sync_and_close(fd, lt_write_at(fd, content.data, content.len, 0, err),
					  err);
}

int lt_make_folders(const char *path, unsigned int *made, struct lt_error *err)
{
	int ret = 0;

	for (const char *end = strchr(path, '/'); !ret && end; end = strchr(end + 1, '/')) {
		const char *folder = LT_PATH("%.*s", (int)(end - path), path);

		if (end == path || end[-1] == '/')
			continue;
		if (!mkdir(folder, 0777)) {
			++*made;
			ret = lt_sync_folder(LT_PATH("%s/..", folder), err);
		} else if (errno == EEXIST) {
			*made = 0;
		} else {
			ret = lt_fail_sys(err, lt_errno(), "cannot make the folder %s", folder);
		}
	}
	return ret;
}

void lt_remove_folders(const char *path, unsigned int count)
{
	char buffer[PATH_MAX + 1];

	lt_path_format(buffer, "%s", path);
	for (char *folder = buffer; count--;) {
		folder = dirname(folder);
		if (rmdir(folder))
			return;
	}
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *where)
{
	return remove(path);
}

int lt_remove(const char *path, struct lt_error *err)
{
	if (nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
		return lt_fail_sys(err, lt_errno(), "cannot remove %s", path);
	return 0;
}
