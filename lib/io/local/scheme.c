// SPDX-License-Identifier: MIT
/* The scheme of local paths. */
#include "io/scheme.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "io/local/disk.h"
#include "io/local/write/txn.h"

static const char *local_real_name(struct lt_source *file)
{
	return lt_disk_of(file)->path;
}

static int local_resolve(char *out, const char *path)
{
	return realpath(path, out) ? 0 : lt_errno();
}

/* Pipes and devices count as files. */
static enum lt_name_kind kind_of(mode_t mode)
{
	if (S_ISDIR(mode))
		return LT_NAME_FOLDER;
	return S_ISLNK(mode) ? LT_NAME_LINK : LT_NAME_FILE;
}

static int local_probe(struct lt_name_info *out, struct lt_context *ctx, const char *path,
		       bool follow)
{
	struct stat status;

	if (follow ? stat(path, &status) : lstat(path, &status))
		return lt_errno();
	*out = (struct lt_name_info){ kind_of(status.st_mode), { status.st_dev, status.st_ino } };
	return 0;
}

/* Few filesystems leave the type out. Those that do have each name asked about. */
static enum lt_name_kind kind_in(const char *folder, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN || lstat(LT_PATH("%s/%s", folder, entry->d_name), &status))
		return kind_of(DTTOIF(entry->d_type));
	return kind_of(status.st_mode);
}

static int local_list(struct lt_listing *out, struct lt_context *ctx, const char *folder,
		      struct lt_error *err)
{
	struct dirent **entries;
	int ret = 0, count = scandir(folder, &entries, NULL, NULL);

	if (count < 0) {
		ret = lt_errno();
		return lt_fail(err, ret, "%s", lt_strerror(ret));
	}
	for (int i = 0; i < count; free(entries[i++])) {
		const char *name = entries[i]->d_name;

		if (!ret && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
			ret = lt_listing_add(out, name, kind_in(folder, entries[i]), err);
	}
	free(entries);
	return ret;
}

static int local_remove(struct lt_context *ctx, const char *path, struct lt_error *err)
{
	if (!unlink(path) || lt_is_absence(lt_errno()))
		return 0;
	return lt_fail_sys(err, lt_errno(), "cannot remove %s", lt_path_name(path));
}

static size_t local_read_small(char *out, size_t room, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
	struct stat before, after;
	bool whole;

	if (fd < 0)
		return 0;
	/* Asking for more than there is shows a size that a server has since changed. */
	whole = !fstat(fd, &before) && S_ISREG(before.st_mode) && (uint64_t)before.st_size < room &&
		read(fd, out, (size_t)before.st_size + 1) == before.st_size && !fstat(fd, &after) &&
		after.st_size == before.st_size &&
		lt_nanoseconds(after.st_mtim) == lt_nanoseconds(before.st_mtim) &&
		lt_nanoseconds(after.st_ctim) == lt_nanoseconds(before.st_ctim);
	close(fd);
	return whole ? (size_t)before.st_size : 0;
}

const struct lt_scheme lt_scheme_local = {
	.open = lt_disk_open,
	.probe = local_probe,
	.list = local_list,
	.begin = lt_local_begin,
	.remove = local_remove,
	.real_name = local_real_name,
	.resolve = local_resolve,
	.read_small = local_read_small,
};
