// SPDX-License-Identifier: MIT
/* Publishing the content of a workdir, and recovering one that a killed writer has left. */
#include "io/local/write/workdir.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "io/local/write/copy.h"
#include "io/local/write/file.h"
#include "io/open.h"
#include "io/scheme.h"
#include "io/sums/summed.h"

#define SET_ASIDE "discarded-"

enum { NO_RENAME = 1 };

/* Returns 0, NO_RENAME as most mounts of object stores do, or an error. */
static int try_rename(const char *from, const char *to, struct lt_error *err)
{
	if (!rename(from, to))
		return 0;
	if (errno == ENOSYS || errno == ENOTSUP || errno == EXDEV)
		return NO_RENAME;
	return lt_fail_sys(err, lt_errno(), "cannot put %s in place", lt_path_name(to));
}

static int vacate(const char *path, struct lt_error *err)
{
	if (unlink(path) && errno != ENOENT)
		return lt_fail_sys(err, lt_errno(),
				   "there is no rename here, and %s cannot be removed",
				   lt_path_name(path));
	return 0;
}

static int move_by_copy(const char *from, const char *to, struct lt_error *err)
{
	int ret = lt_copy_file(from, to, err);

	if (!ret)
		ret = lt_sync_folder(LT_PATH("%.*s", (int)lt_path_folder(to).len, to), err);
	return ret ? ret : lt_remove(from, err);
}

/* For checksums, which readers do not use at @to while they are at @from. */
static int move(const char *from, const char *to, struct lt_error *err)
{
	int ret = try_rename(from, to, err);

	if (ret != NO_RENAME)
		return ret;
	ret = vacate(to, err);
	return ret ? ret : move_by_copy(from, to, err);
}

static int remove_old_sums(const struct lt_workdir *dir, struct lt_error *err)
{
	if (unlink(LT_SUMS_OF(dir->target)) && !lt_is_absence(-errno))
		return lt_fail_sys(err, lt_errno(), "cannot remove its old checksums");
	return 0;
}

/* Needs the mark "copying", and takes it away. */
static int copy_data(struct lt_workdir *dir, struct lt_error *err)
{
	int ret = remove_old_sums(dir, err);

	if (!ret)
		ret = vacate(dir->target, err);
	if (ret)
		return ret;
	dir->copying = true;
	ret = move_by_copy(LT_IN_WORKDIR(dir, "data"), dir->target, err);
	if (ret)
		return ret;
	dir->copying = false;
	dir->committed = true;
	return lt_remove(LT_IN_WORKDIR(dir, "copying"), err);
}

static int move_data(struct lt_workdir *dir, struct lt_error *err)
{
	const char *data = LT_IN_WORKDIR(dir, "data");
	int ret = try_rename(data, dir->target, err);
	struct stat st;

	if (ret != NO_RENAME)
		return ret;
	/* A folder replaces nothing, so there is nothing to lose. */
	if (!stat(data, &st) && S_ISDIR(st.st_mode))
		return lt_copy_folder(data, dir->target, err);
	ret = lt_write_file(LT_IN_WORKDIR(dir, "copying"), data, lt_cstr(""), err);
	if (!ret)
		ret = lt_workdir_sync(dir, err);
	return ret ? ret : copy_data(dir, err);
}

/*
 * Returns 1 if a copy is unfinished and has to stay so, 0 if there is none any more, or an error.
 * Other content at the path is the old, or what another program has put there since.
 */
static int recover_copy(struct lt_workdir *dir, bool may_finish, struct lt_error *err)
{
	const char *mark = LT_IN_WORKDIR(dir, "copying"), *data = LT_IN_WORKDIR(dir, "data");
	int ret;

	if (access(mark, F_OK))
		return 0;
	ret = access(data, F_OK) && errno == ENOENT ? 0 :
						      lt_is_partial_copy(data, dir->target, err);
	if (ret <= 0)
		return ret ? ret : lt_remove(mark, err);
	if (!may_finish)
		return 1;
	ret = copy_data(dir, err);
	/* That was the commit of an earlier writer. */
	dir->committed = false;
	return ret;
}

int lt_workdir_install_sums(struct lt_workdir *dir, struct lt_error *err)
{
	const char *pending = LT_IN_WORKDIR(dir, "sums"), *sums = LT_SUMS_OF(dir->target);
	struct stat st;
	int ret;

	if (stat(pending, &st))
		return lt_fail_sys(err, lt_errno(), "cannot stat its new checksums");
	ret = st.st_size ? move(pending, sums, err) : remove_old_sums(dir, err);
	if (!ret)
		ret = lt_sync_folder(dir->folder, err);
	return ret ? ret : lt_remove(pending, err);
}

/* Returns 1 if pending checksums are the ones that readers use, 0 if not, or an error. */
static int pending_counts(struct lt_workdir *dir, struct lt_error *err)
{
	struct lt_source *file, *target = NULL, *summed = NULL;
	bool growing = false;
	int ret = dir->is_private ? 0 : lt_sums_pending(&file, dir->ctx, dir->target, err);

	if (ret <= 0)
		return ret;
	ret = lt_scheme_open(&target, dir->ctx, dir->target, err);
	if (!ret && file->size)
		ret = lt_summed_open(&summed, target, file, &growing, err);
	lt_source_unref(summed);
	lt_source_unref(target);
	lt_source_unref(file);
	if (ret == -EBADMSG || ret == -ESTALE || ret == -ENOTSUP)
		return !growing;
	if (ret == -ENOENT)
		return 0;
	return ret ? ret : 1;
}

/* The commit that pending checksums are of may not be durable, and the old ones go only then. */
static int finish_commit(struct lt_workdir *dir, struct lt_error *err)
{
	int fd = open(dir->target, O_RDONLY | O_CLOEXEC);
	int ret = fd < 0 ? lt_fail_sys(err, lt_errno(), "cannot sync") :
			   lt_sync_and_close(fd, 0, err);

	if (!ret)
		ret = lt_sync_folder(dir->folder, err);
	return ret ? ret : lt_workdir_install_sums(dir, err);
}

/* A folder that another user was packing may not be ours to empty. It is left for them. */
static int discard(const struct lt_workdir *dir, const char *name, struct lt_error *err)
{
	const char *path = LT_IN_WORKDIR(dir, name);
	int ret = lt_remove(path, err);
	struct stat st;

	if ((ret != -EACCES && ret != -EPERM && ret != -ENOTEMPTY) || lstat(path, &st))
		return ret;
	return rename(path, LT_PATH("%s/" SET_ASIDE "%ju", dir->hidden, (uintmax_t)st.st_ino)) ?
		       ret :
		       0;
}

static int is_set_aside(const struct dirent *entry)
{
	return lt_str_starts(lt_cstr(entry->d_name), SET_ASIDE);
}

static void remove_hidden(const struct lt_workdir *dir)
{
	struct dirent **entries;
	int count;

	if (!rmdir(dir->hidden) || errno != ENOTEMPTY)
		return;
	count = scandir(dir->hidden, &entries, is_set_aside, NULL);
	if (count < 0)
		return;
	for (int i = 0; i < count; free(entries[i++]))
		lt_remove(LT_IN_WORKDIR(dir, entries[i]->d_name), NULL);
	free(entries);
	if (count)
		rmdir(dir->hidden);
}

int lt_workdir_clear_slots(const struct lt_workdir *dir, int keep, struct lt_error *err)
{
	int ret = keep == 'a' ? 0 : discard(dir, "a", err);

	return ret || keep == 'b' ? ret : discard(dir, "b", err);
}

/* A writer that has just failed leaves its checksums pending, as its sync must not be retried. */
static int recover(struct lt_workdir *dir, bool may_finish, struct lt_error *err)
{
	const char *pending = LT_IN_WORKDIR(dir, "sums");
	int ret = recover_copy(dir, may_finish, err);

	if (ret)
		return ret < 0 ? ret : 0;
	ret = pending_counts(dir, err);
	if (ret > 0) {
		ret = may_finish ? finish_commit(dir, err) : 0;
	} else if (!ret && !access(pending, F_OK)) {
		/* Without their data beside them, they would pass for those of the path. */
		ret = lt_remove(pending, err);
		if (!ret)
			ret = lt_sync_folder(LT_IN_WORKDIR(dir, ""), err);
	}
	if (!ret)
		ret = discard(dir, "spool", err);
	return ret ? ret : discard(dir, "data", err);
}

int lt_workdir_recover(struct lt_workdir *dir, struct lt_error *err)
{
	return recover(dir, true, err);
}

/* Of another user's file that we may replace but not read, nothing tells which checksums count. */
static int drop_both_sums(struct lt_workdir *dir, struct lt_error *err)
{
	int ret = lt_remove(LT_SUMS_OF(dir->target), err);

	if (!ret)
		ret = lt_sync_folder(dir->folder, err);
	if (!ret)
		ret = lt_remove(LT_IN_WORKDIR(dir, "sums"), err);
	return ret ? ret : lt_sync_folder(dir->hidden, err);
}

int lt_workdir_open(struct lt_workdir *dir, struct lt_context *ctx, const char *path,
		    struct lt_error *err)
{
	struct lt_str folder = lt_path_folder(path);
	const char *name = lt_path_name(path);
	int ret;

	if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
		return lt_fail(err, -EINVAL, "the path must end in a name");
	dir->ctx = ctx;
	dir->folder = realpath(LT_PATH("%.*s.", (int)folder.len, folder.data), NULL);
	if (!dir->folder)
		return lt_fail_sys(err, lt_errno(), "cannot find its folder");
	dir->target = lt_path_join(lt_cstr(dir->folder), name);
	if (!dir->target)
		return lt_fail_nomem(err);
	ret = lt_workdir_lock(dir, err);
	if (ret)
		return ret;
	ret = lt_workdir_recover(dir, err);
	if (ret != -EACCES || access(LT_IN_WORKDIR(dir, "sums"), F_OK))
		return ret;
	ret = drop_both_sums(dir, err);
	return ret ? ret : lt_workdir_recover(dir, err);
}

int lt_workdir_check_file(const struct lt_workdir *dir, struct lt_error *err)
{
	struct stat st;

	if (stat(dir->target, &st) || S_ISREG(st.st_mode))
		return 0;
	return S_ISDIR(st.st_mode) ?
		       lt_fail(err, -EISDIR, "a folder, where a file is to go") :
		       lt_fail(err, -ESPIPE,
			       "a pipe or device, and only a regular file can be replaced");
}

int lt_workdir_sync(struct lt_workdir *dir, struct lt_error *err)
{
	int ret = lt_sync_folder(LT_IN_WORKDIR(dir, ""), err);

	return ret ? ret : lt_sync_folder(dir->folder, err);
}

/*
 * Makes the checksums that have just become "sums" durable, and notes that they are of @file.
 * Readers do not find them in a private folder, so there the old ones go first.
 */
static int sync_pending(struct lt_workdir *dir, const struct lt_sums *sums, const char *file,
			struct lt_error *err)
{
	int ret = dir->is_private ? remove_old_sums(dir, err) : 0;

	if (!ret)
		ret = lt_workdir_sync(dir, err);
	if (!ret && sums)
		lt_sums_note(LT_IN_WORKDIR(dir, "sums"), sums, file);
	return ret;
}

/* They must never be on the disk without the data, whose absence says that it was moved. */
static int write_sums(struct lt_workdir *dir, struct lt_sums *sums, struct lt_error *err)
{
	const char *data = LT_IN_WORKDIR(dir, "data"), *pending = LT_IN_WORKDIR(dir, "sums");
	int ret = lt_sync_folder(LT_IN_WORKDIR(dir, ""), err);

	if (!ret)
		ret = lt_write_file(pending, data, sums ? lt_sums_seal(sums) : lt_cstr(""), err);
	return ret ? ret : sync_pending(dir, sums, data, err);
}

int lt_workdir_publish(struct lt_workdir *dir, struct lt_sums *sums, struct lt_error *err)
{
	bool with_sums = sums || !access(LT_SUMS_OF(dir->target), F_OK) || !lt_is_absence(-errno);
	int ret = with_sums ? write_sums(dir, sums, err) : 0;

	if (!ret)
		ret = move_data(dir, err);
	if (ret)
		return ret;
	dir->committed = true;
	ret = lt_sync_folder(dir->folder, err);
	return ret || !with_sums ? ret : lt_workdir_install_sums(dir, err);
}

int lt_workdir_publish_text(struct lt_workdir *dir, struct lt_str text, struct lt_sums *sums,
			    struct lt_error *err)
{
	const char *like = access(dir->target, F_OK) ? dir->like : dir->target;
	int ret = sums ? lt_sums_resize(sums, text.len, err) : 0;

	if (ret || (ret = lt_write_file(LT_IN_WORKDIR(dir, "data"), like, text, err)))
		return ret;
	if (sums)
		lt_sums_fill(sums, text.data, text.len, 0);
	return lt_workdir_publish(dir, sums, err);
}

int lt_workdir_add_pending_sums(struct lt_workdir *dir, struct lt_sums *sums, struct lt_error *err)
{
	const char *data = LT_IN_WORKDIR(dir, "data");
	int ret = lt_write_file(data, dir->target, sums ? lt_sums_seal(sums) : lt_cstr(""), err);

	if (!ret)
		ret = move(data, LT_IN_WORKDIR(dir, "sums"), err);
	return ret ? ret : sync_pending(dir, sums, dir->target, err);
}

void lt_workdir_close(struct lt_workdir *dir)
{
	if (dir->lock.open) {
		bool busy;

		lt_workdir_unlist(dir);
		recover(dir, false, NULL);
		/* Mountpoint removes no file that is open, and so not the next writer's lock
		 * either. */
		busy = unlink(LT_IN_WORKDIR(dir, "lock")) && errno == EPERM;
		lt_lock_fd_close(&dir->lock);
		if (busy)
			unlink(LT_IN_WORKDIR(dir, "lock"));
		remove_hidden(dir);
	}
	lt_lock_fd_close(&dir->foreign_lock);
	free(dir->hidden);
	free(dir->folder);
	free(dir->target);
	*dir = (struct lt_workdir){ 0 };
}
