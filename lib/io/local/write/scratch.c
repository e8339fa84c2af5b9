// SPDX-License-Identifier: MIT
/* Scratch files. */
#include "io/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "io/local/write/file.h"
#include "io/scheme.h"

struct lt_scratch {
	int fd;
	char folder[PATH_MAX + 1];
};

/* Not /tmp, which is often memory. */
#define DEFAULT_FOLDER "/var/tmp"

static int open_temporary(struct lt_scratch *s)
{
	const char *folder = secure_getenv("TMPDIR");
	char path[PATH_MAX + 1];
	int fd;

	lt_path_format(s->folder, "%s", folder && *folder ? folder : DEFAULT_FOLDER);
	lt_path_format(path, "%s/lazytensor-XXXXXX", s->folder);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

int lt_scratch_new(struct lt_scratch **out, const char *beside, struct lt_error *err)
{
	struct lt_scratch *s = malloc(sizeof(*s));
	bool local = beside && lt_scheme_of(beside) == &lt_scheme_local;
	int ret;

	if (!s)
		return lt_fail_nomem(err);
	if (local)
		lt_path_format(s->folder, "%.*s", (int)lt_path_folder(beside).len, beside);
	s->fd = local ? open(s->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
	/* Network filesystems have no files without a name. */
	if (s->fd < 0)
		s->fd = open_temporary(s);
	if (s->fd >= 0) {
		*out = s;
		return 0;
	}
	ret = lt_fail_sys(err, lt_errno(), "cannot make a scratch file in %s (TMPDIR)", s->folder);
	free(s);
	return ret;
}

bool lt_scratch_reserve(struct lt_scratch *s, uint64_t len)
{
	struct rlimit limit;

	/* Going past this limit would raise SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && len > limit.rlim_cur)
		return false;
	return !fallocate(s->fd, 0, 0, (off_t)len) || errno == EOPNOTSUPP;
}

int lt_scratch_write(struct lt_scratch *s, const void *data, size_t len, uint64_t offset,
		     struct lt_error *err)
{
	int ret = lt_write_at(s->fd, data, len, offset, err);

	return ret ? lt_fail_in(err, ret, "the scratch file in %s", s->folder) : 0;
}

int lt_scratch_read(struct lt_scratch *s, void *data, size_t len, uint64_t offset,
		    struct lt_error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(s->fd, (char *)data + done, len - done, (off_t)(offset + done));

		if (!got || (got < 0 && errno != EINTR))
			return lt_fail_sys(err, got ? lt_errno() : -EIO,
					   "cannot read the scratch file in %s", s->folder);
		done += got < 0 ? 0 : (size_t)got;
	}
	return 0;
}

void lt_scratch_discard(struct lt_scratch *s, uint64_t offset, uint64_t len)
{
	fallocate(s->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)len);
}

void lt_scratch_free(struct lt_scratch *s)
{
	if (s)
		close(s->fd);
	free(s);
}
