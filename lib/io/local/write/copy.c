// SPDX-License-Identifier: MIT
/* Copies are written from front to back, which any filesystem takes. */
#include "io/local/write/copy.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/util.h"
#include "io/local/write/file.h"
#include "io/local/write/permissions.h"
#include "io/walk.h"

/* Returns how many bytes there were, or -errno. */
static int64_t send_all(int out, const char *from)
{
	int in = open(from, O_RDONLY | O_CLOEXEC);
	int64_t done = 0;

	if (in < 0)
		return lt_errno();
	for (ssize_t got = 1; done >= 0 && got;) {
		got = sendfile(out, in, NULL, GiB);
		if (got >= 0 || errno != EINTR)
			done = got < 0 ? lt_errno() : done + got;
	}
	close(in);
	return done;
}

int lt_copy_into(int fd, uint64_t offset, const char *from, uint64_t length, struct lt_error *err)
{
	int64_t done = lseek(fd, (off_t)offset, SEEK_SET) < 0 ? lt_errno() : send_all(fd, from);

	if (done == (int64_t)length)
		return 0;
	return lt_fail_sys(err, done < 0 ? (int)done : -EIO, "cannot copy %s", from);
}

int lt_copy_file(const char *from, const char *to, struct lt_error *err)
{
	int ret = lt_create_like(to, from, NULL), out = ret;

	if (out >= 0) {
		int64_t done = send_all(out, from);

		ret = lt_sync_and_close(out, done < 0 ? (int)done : 0, NULL);
	}
	return ret ? lt_fail_sys(err, ret, "cannot copy %s into place", lt_path_name(to)) : 0;
}

static int copy_found(void *to, const struct lt_found *found, struct lt_error *err)
{
	const char *path = LT_PATH("%s%s", (const char *)to, found->within);

	if (found->fault)
		return lt_fail(err, found->fault->code, "%s", found->fault->message);
	if (!found->is_folder)
		return lt_copy_file(found->path, path, err);
	if (found->leaving)
		return lt_sync_folder(path, err);
	return lt_make_folder_like(path, found->path, err);
}

int lt_copy_folder(const char *from, const char *to, struct lt_error *err)
{
	int ret;

	/* As a rename would, this spares whatever has been put there meanwhile. */
	if (rmdir(to) && errno != ENOENT)
		return lt_fail_sys(err, lt_errno(), "cannot put %s in place", lt_path_name(to));
	ret = lt_walk(from, copy_found, (void *)to, err);
	if (ret)
		lt_remove(to, NULL);
	return ret;
}

static int starts_with(int whole, int start)
{
	char a[16 * KiB], b[sizeof(a)];

	for (;;) {
		ssize_t wanted = read(start, a, sizeof(a));
		ssize_t got = wanted > 0 ? read(whole, b, (size_t)wanted) : wanted;

		if (got < 0)
			return lt_errno();
		if (!wanted || got != wanted || memcmp(a, b, (size_t)got) != 0)
			return !wanted;
	}
}

int lt_is_partial_copy(const char *from, const char *to, struct lt_error *err)
{
	int ret, whole, start = open(to, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (start < 0)
		return errno == ENOENT ? 1 : lt_fail_sys(err, lt_errno(), "cannot open it");
	whole = open(from, O_RDONLY | O_CLOEXEC);
	ret = whole < 0 ? lt_errno() : starts_with(whole, start);
	if (whole >= 0)
		close(whole);
	close(start);
	return ret < 0 ? lt_fail_sys(err, ret, "cannot compare it with %s", from) : ret;
}
