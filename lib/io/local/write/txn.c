// SPDX-License-Identifier: MIT
/*
 * The members of a local transaction are written in the workdir of its name: a file or folder as
 * "data", which one rename commits, and shards in a slot, which checkpoint.c commits.
 */
#include "io/local/write/txn.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "io/local/filesystem.h"
#include "io/local/write/file.h"
#include "io/local/write/permissions.h"
#include "io/scheme.h"
#include "io/sums/replaced.h"
#include "io/walk.h"

#define FOLDER_TRIES 8

static struct lt_local_txn *local_of(struct lt_txn *txn)
{
	return container_of(txn, struct lt_local_txn, txn);
}

const char *lt_local_old_file(const struct lt_local_txn *t)
{
	const char *shard = t->txn.checkpoint ? t->txn.checkpoint->old_shard : NULL;

	return shard && access(t->dir.target, F_OK) ? shard : t->dir.target;
}

/* This can take long, so it is left out of begin, which a background save's caller waits for. */
static int start(struct lt_local_txn *t, struct lt_error *err)
{
	t->started = true;
	if (t->opts.slot_in_use)
		lt_clear_abandoned(t);
	return t->txn.checkpoint ? lt_checkpoint_start(t, err) : 0;
}

static int local_create(struct lt_txn *txn, const struct lt_txn_member *member,
			struct lt_error *err)
{
	struct lt_local_txn *t = local_of(txn);
	int ret = t->started ? 0 : start(t, err);

	if (ret)
		return ret;
	if (t->slot)
		lt_path_format(t->path, "%s/%c/%s", t->dir.hidden, t->slot, member->name);
	else if (member->name)
		lt_path_format(t->path, "%s/data/%s", t->dir.hidden, member->name);
	else
		lt_path_format(t->path, "%s/data", t->dir.hidden);
	if (member->is_folder)
		return lt_make_folder_like(t->path, member->like, err);

	ret = lt_create_like(t->path, member->like ? member->like : lt_local_old_file(t), err);
	if (ret < 0)
		return ret;
	t->fd = ret;
	t->order.end = 0;
	/* The kernel cuts a direct write into requests that can pass each other. */
	if (txn->in_order)
		return 0;
	if (!t->opts.keep_cached)
		fcntl(t->fd, F_SETFL, O_DIRECT);
	/* Writes that extend a file take turns. And a disk that is too full says so now. */
	return member->min_size > LT_TXN_PART ? lt_preallocate(t->fd, member->min_size, err) : 0;
}

static int local_write(struct lt_txn *txn, const void *data, size_t len, uint64_t offset,
		       struct lt_error *err)
{
	struct lt_local_txn *t = local_of(txn);
	int ret;

	if (txn->in_order)
		return lt_write_in_order(&t->order, t->fd, LT_IN_WORKDIR(&t->dir, "spool"), data,
					 len, offset, err);
	/* The last part is not aligned as O_DIRECT needs. */
	if (len < LT_TXN_PART) {
		fcntl(t->fd, F_SETFL, 0);
		return lt_write_at(t->fd, data, len, offset, err);
	}
	ret = lt_write_at(t->fd, data, len, offset, err);
	/* Some filesystems accept O_DIRECT, and then refuse our alignment. */
	if (ret == -EINVAL && !fcntl(t->fd, F_SETFL, 0))
		ret = lt_write_at(t->fd, data, len, offset, err);
	/* Cached pages would otherwise wait for the final sync to start on their way. */
	if (!ret && t->opts.keep_cached)
		sync_file_range(t->fd, (off_t)offset, (off_t)len, SYNC_FILE_RANGE_WRITE);
	return ret;
}

static int local_close(struct lt_txn *txn, struct lt_sums *sums, struct lt_error *err)
{
	struct lt_local_txn *t = local_of(txn);
	int ret = lt_sync_and_close(t->fd, 0, err);

	t->fd = -1;
	t->sums = sums;
	/* The checksums of a file that is renamed alone are written by its commit. */
	if (ret || !sums || !(t->slot || t->opts.is_folder))
		return ret;
	ret = lt_write_file(LT_SUMS_OF(t->path), t->path, lt_sums_seal(sums), err);
	if (!ret)
		lt_sums_note(LT_SUMS_OF(t->path), sums, t->path);
	return ret;
}

static int sync_if_folder(void *arg, const struct lt_found *found, struct lt_error *err)
{
	if (found->fault)
		return lt_fail(err, found->fault->code, "%s", found->fault->message);
	return found->leaving ? lt_sync_folder(found->path, err) : 0;
}

static int local_commit(struct lt_txn *txn, struct lt_error *err)
{
	struct lt_local_txn *t = local_of(txn);
	int ret = 0;

	if (t->opts.is_folder) {
		t->sums = NULL;
		ret = lt_walk(LT_IN_WORKDIR(&t->dir, "data"), sync_if_folder, NULL, err);
	}
	if (!ret && !t->slot)
		ret = lt_workdir_publish(&t->dir, t->sums, err);
	txn->committed = t->dir.committed;
	if (!ret && t->uses_index)
		ret = lt_checkpoint_commit(t, err);
	txn->half_copied = t->dir.copying || t->index.copying;
	return ret;
}

static void local_free(struct lt_txn *txn)
{
	struct lt_local_txn *t = local_of(txn);
	const char *name = LT_PATH("%s", t->dir.target ? t->dir.target : "");

	if (t->fd >= 0)
		close(t->fd);
	lt_in_order_destroy(&t->order);
	if (t->uses_index)
		lt_checkpoint_abort(t);
	lt_workdir_close(&t->index);
	lt_workdir_close(&t->dir);
	if (*name && !txn->committed)
		lt_remove_folders(name, t->folders_made);
	free(t);
}

static int check_vacant(const struct lt_workdir *dir, struct lt_error *err)
{
	struct lt_listing listing;
	int ret = lt_scheme_list(&listing, dir->ctx, dir->target, err);
	bool vacant = ret ? ret == -ENOENT : !listing.count;

	lt_listing_destroy(&listing);
	if (lt_is_transient(ret))
		return lt_fail_in(err, ret, "cannot list it");
	return vacant ? 0 : lt_fail(err, -ENOTEMPTY, "it exists");
}

static int open_workdir(struct lt_local_txn *t, const char *name, struct lt_error *err)
{
	/* A writer that we wait for takes the folder with it, if it made that and then fails. */
	for (int tries = 1;; tries++) {
		int ret = t->opts.make_folder ? lt_make_folders(name, &t->folders_made, err) : 0;

		t->dir.waiting = t->opts.waiting;
		t->dir.callers = t->opts.callers;
		if (!ret)
			ret = lt_workdir_open(&t->dir, t->opts.ctx, name, err);
		if (ret != -ENOENT || !t->opts.make_folder || tries == FOLDER_TRIES)
			return ret;
		lt_workdir_close(&t->dir);
	}
}

int lt_local_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		   struct lt_error *err)
{
	static const struct lt_txn_ops ops = {
		.create = local_create,
		.write = local_write,
		.close = local_close,
		.commit = local_commit,
		.free = local_free,
	};
	struct lt_local_txn *t = calloc(1, sizeof(*t));
	int ret;

	if (!t)
		return lt_fail_nomem(err);
	t->opts = *opts;
	/* That is the URL of a scheme that we lack, and was never meant as a local folder. */
	t->opts.make_folder &= !strstr(name, "://");
	t->fd = -1;
	ret = open_workdir(t, name, err);
	if (!ret && opts->is_folder)
		ret = check_vacant(&t->dir, err);
	else if (!ret)
		ret = lt_workdir_check_file(&t->dir, err);
	if (!ret)
		ret = lt_checkpoint_restore_index(t, err);
	if (ret) {
		local_free(&t->txn);
		return ret;
	}
	t->txn = (struct lt_txn){ .ops = &ops, .name = t->dir.target, .part_size = LT_TXN_PART };
	t->txn.in_order = lt_filesystem_at(t->dir.folder) & LT_FS_IN_ORDER;
	*out = &t->txn;
	return 0;
}
