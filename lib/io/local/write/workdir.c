// SPDX-License-Identifier: MIT
/* Stages. */
#include "io/local/write/workdir.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "io/open.h"
#include "io/sums/summed.h"
#include "store/output.h"

#define SET_ASIDE "discarded-"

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

static int move(const char *from, const char *to, struct lt_error *err)
{
	return rename(from, to) ?
		       lt_fail_sys(err, lt_errno(), "cannot put %s in place", lt_path_name(to)) :
		       0;
}

static int remove_old_sums(const struct lt_stage *stage, struct lt_error *err)
{
	if (unlink(LT_SUMS_OF(stage->target)) && !lt_is_absence(errno))
		return lt_fail_sys(err, lt_errno(), "cannot remove its old checksums");
	return 0;
}

int lt_stage_settle_sums(struct lt_stage *stage, struct lt_error *err)
{
	const char *pending = LT_IN_STAGE(stage, "sums"), *sums = LT_SUMS_OF(stage->target);
	struct stat st;
	int ret;

	if (stat(pending, &st))
		return lt_fail_sys(err, lt_errno(), "cannot stat its new checksums");
	ret = st.st_size ? move(pending, sums, err) : remove_old_sums(stage, err);
	if (!ret)
		ret = lt_sync_folder(stage->folder, err);
	return ret ? ret : lt_remove(pending, err);
}

/* Returns 1 if pending checksums are the ones that readers use, 0 if not, or an error. */
static int pending_counts(struct lt_stage *stage, struct lt_error *err)
{
	struct lt_disk *file, *disk;
	struct lt_source *summed;
	bool growing = false;
	int ret = stage->is_private ? 0 : lt_sums_pending(&file, stage->ctx, stage->target, err);

	if (ret <= 0)
		return ret;
	ret = lt_disk_open(&disk, stage->ctx, stage->target, err);
	if (!ret) {
		if (file->source.size && !(ret = lt_summed_new(&summed, disk, file, &growing, err)))
			lt_source_unref(summed);
		lt_source_unref(&disk->source);
	}
	lt_source_unref(&file->source);
	if (ret == -EBADMSG || ret == -ESTALE || ret == -ENOTSUP)
		return !growing;
	return ret == -ENOENT ? 0 : ret ? ret : 1;
}

/* The commit that pending checksums are of may not be durable, and the old ones go only then. */
static int finish_commit(struct lt_stage *stage, struct lt_error *err)
{
	int fd = open(stage->target, O_RDONLY | O_CLOEXEC);
	int ret = fd < 0 || fsync(fd) ? lt_fail_sys(err, lt_errno(), "cannot sync") : 0;

	if (fd >= 0)
		close(fd);
	if (ret || (ret = lt_sync_folder(stage->folder, err)))
		return ret;
	return lt_stage_settle_sums(stage, err);
}

/* A folder that another user was packing may not be ours to empty. It is left for them. */
static int discard(const struct lt_stage *stage, const char *name, struct lt_error *err)
{
	const char *path = LT_IN_STAGE(stage, name);
	int ret = lt_remove(path, err);
	struct stat st;

	if ((ret != -EACCES && ret != -EPERM && ret != -ENOTEMPTY) || lstat(path, &st))
		return ret;
	return rename(path, LT_PATH("%s/" SET_ASIDE "%ju", stage->hidden, (uintmax_t)st.st_ino)) ?
		       ret :
		       0;
}

static int is_set_aside(const struct dirent *entry)
{
	return lt_str_starts(lt_cstr(entry->d_name), SET_ASIDE);
}

static void remove_hidden(const struct lt_stage *stage)
{
	struct dirent **entries;
	int count;

	if (!rmdir(stage->hidden) || errno != ENOTEMPTY)
		return;
	count = scandir(stage->hidden, &entries, is_set_aside, NULL);
	if (count < 0)
		return;
	for (int i = 0; i < count; free(entries[i++]))
		lt_remove(LT_IN_STAGE(stage, entries[i]->d_name), NULL);
	free(entries);
	if (count)
		rmdir(stage->hidden);
}

int lt_stage_remove_sides(const struct lt_stage *stage, int keep, struct lt_error *err)
{
	int ret = keep == 'a' ? 0 : discard(stage, "a", err);

	return ret || keep == 'b' ? ret : discard(stage, "b", err);
}

/* A writer that has just failed leaves its checksums pending, as its sync must not be retried. */
static int recover(struct lt_stage *stage, bool may_finish, struct lt_error *err)
{
	const char *pending = LT_IN_STAGE(stage, "sums");
	int ret = pending_counts(stage, err);

	if (ret > 0) {
		ret = may_finish ? finish_commit(stage, err) : 0;
	} else if (!ret && !access(pending, F_OK)) {
		/* Without their data beside them, they would pass for those of the path. */
		if (!(ret = lt_remove(pending, err)))
			ret = lt_sync_folder(LT_IN_STAGE(stage, ""), err);
	}
	return ret ? ret : discard(stage, "data", err);
}

int lt_stage_recover(struct lt_stage *stage, struct lt_error *err)
{
	return recover(stage, true, err);
}

/* Of another user's file that we may replace but not read, nothing tells which checksums count. */
static int drop_both_sums(struct lt_stage *stage, struct lt_error *err)
{
	int ret = lt_remove(LT_SUMS_OF(stage->target), err);

	if (ret || (ret = lt_sync_folder(stage->folder, err)) ||
	    (ret = lt_remove(LT_IN_STAGE(stage, "sums"), err)))
		return ret;
	return lt_sync_folder(stage->hidden, err);
}

int lt_stage_open(struct lt_stage *stage, struct lt_context *ctx, const char *path,
		  struct lt_error *err)
{
	struct lt_str folder = lt_path_folder(path);
	const char *name = lt_path_name(path);
	int ret;

	if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
		return lt_fail(err, -EINVAL, "the path must end in a name");
	stage->ctx = ctx;
	stage->folder = realpath(LT_PATH("%.*s.", (int)folder.len, folder.data), NULL);
	if (!stage->folder)
		return lt_fail_sys(err, lt_errno(), "cannot find its folder");
	stage->target = lt_path_join(lt_cstr(stage->folder), name);
	if (!stage->target)
		return lt_fail_nomem(err);
	ret = lt_stage_lock(stage, err);
	if (ret)
		return ret;
	ret = lt_stage_recover(stage, err);
	if (ret != -EACCES || access(LT_IN_STAGE(stage, "sums"), F_OK))
		return ret;
	ret = drop_both_sums(stage, err);
	return ret ? ret : lt_stage_recover(stage, err);
}

int lt_stage_check_file(const struct lt_stage *stage, struct lt_error *err)
{
	struct stat st;

	if (stat(stage->target, &st) || S_ISREG(st.st_mode))
		return 0;
	return S_ISDIR(st.st_mode) ?
		       lt_fail(err, -EISDIR, "a folder, where a file is to go") :
		       lt_fail(err, -ESPIPE,
			       "a pipe or device, and only a regular file can be replaced");
}

static int sync_both(struct lt_stage *stage, struct lt_error *err)
{
	int ret = lt_sync_folder(LT_IN_STAGE(stage, ""), err);

	return ret ? ret : lt_sync_folder(stage->folder, err);
}

/* Readers do not find checksums that are pending in a private folder, so the old ones go first. */
static int withdraw_sums(struct lt_stage *stage, struct lt_error *err)
{
	return stage->is_private ? remove_old_sums(stage, err) : 0;
}

int lt_stage_publish(struct lt_stage *stage, struct lt_sums *sums, struct lt_error *err)
{
	const char *data = LT_IN_STAGE(stage, "data");
	bool with_sums = sums || !access(LT_SUMS_OF(stage->target), F_OK) || !lt_is_absence(errno);
	struct lt_str text = sums ? lt_sums_seal(sums) : lt_cstr("");
	int ret;

	/* They must never be on the disk without the data, whose absence says that it was moved. */
	if (with_sums && ((ret = lt_sync_folder(LT_IN_STAGE(stage, ""), err)) ||
			  (ret = lt_write_file(LT_IN_STAGE(stage, "sums"), data, text, err)) ||
			  (ret = withdraw_sums(stage, err)) || (ret = sync_both(stage, err))))
		return ret;
	if (sums)
		lt_sums_note(LT_IN_STAGE(stage, "sums"), sums, data);
	ret = move(data, stage->target, err);
	if (ret)
		return ret;
	stage->committed = true;
	ret = lt_sync_folder(stage->folder, err);
	return ret || !with_sums ? ret : lt_stage_settle_sums(stage, err);
}

int lt_stage_publish_text(struct lt_stage *stage, struct lt_str text, struct lt_sums *sums,
			  struct lt_error *err)
{
	const char *like = access(stage->target, F_OK) ? stage->like : stage->target;
	int ret = sums ? lt_sums_resize(sums, text.len, err) : 0;

	if (ret || (ret = lt_write_file(LT_IN_STAGE(stage, "data"), like, text, err)))
		return ret;
	if (sums)
		lt_sums_fill(sums, text.data, text.len, 0);
	return lt_stage_publish(stage, sums, err);
}

int lt_stage_offer_sums(struct lt_stage *stage, struct lt_sums *sums, struct lt_error *err)
{
	const char *data = LT_IN_STAGE(stage, "data");
	int ret = lt_write_file(data, stage->target, sums ? lt_sums_seal(sums) : lt_cstr(""), err);

	if (ret || (ret = move(data, LT_IN_STAGE(stage, "sums"), err)) ||
	    (ret = withdraw_sums(stage, err)))
		return ret;
	if (sums)
		lt_sums_note(LT_IN_STAGE(stage, "sums"), sums, stage->target);
	return sync_both(stage, err);
}

void lt_stage_close(struct lt_stage *stage)
{
	if (stage->lock.open) {
		recover(stage, false, NULL);
		unlink(LT_IN_STAGE(stage, "lock"));
		lt_lock_fd_close(&stage->lock);
		remove_hidden(stage);
	}
	lt_lock_fd_close(&stage->foreign_lock);
	free(stage->hidden);
	free(stage->folder);
	free(stage->target);
	*stage = (struct lt_stage){ .committed = stage->committed, .indexed = stage->indexed };
}

int lt_stage_fail(const struct lt_stage *stage, int code, const char *path, struct lt_error *err)
{
	const char *state = "not written";

	if (stage->committed)
		state = "it has the new content, but the save did not finish";
	else if (stage->indexed)
		state = "it has the old content, and the index beside it has the new";
	return lt_fail_in(err, code, "%s: %s", path, state);
}
