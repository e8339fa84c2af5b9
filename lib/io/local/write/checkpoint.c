// SPDX-License-Identifier: MIT
/*
 * Replacing a local safetensors checkpoint that is, or was, in shards. Shards cannot all be renamed
 * at once, but every reader goes by the index, which can. A save of shards takes these steps:
 *
 * 1. It writes them to a slot of the workdir, "a" or "b": whichever the old index does not name.
 * 2. It publishes an index that names them there, and removes any whole file. That is the commit.
 * 3. It removes the old shards, and gives the new ones their usual names too, by hard links.
 * 4. It publishes an index with those names, and removes the slots.
 *
 * A save of one file commits by its rename, as a whole file hides an index. It then makes any index
 * lead to that file, removes the old shards, and removes the index.
 *
 * So whenever a save is killed, all readers find one whole checkpoint, and the next save goes on
 * from what the index says.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shard-name.h"
#include "io/local/write/copy.h"
#include "io/local/write/file.h"
#include "io/local/write/permissions.h"
#include "io/local/write/txn.h"
#include "io/scheme.h"

#define SLOT_OF(t) LT_PATH("%s/%c", (t)->dir.hidden, (t)->slot)

static int publish_index(struct lt_local_txn *t, const char *prefix, struct lt_error *err)
{
	const struct lt_checkpoint *c = t->txn.checkpoint;
	struct lt_text text = { 0 };
	struct lt_sums sums = { 0 };
	int ret = c->make_index(c->arg, &text, prefix, err);

	if (!ret)
		ret = lt_workdir_publish_text(&t->index, (struct lt_str){ text.data, text.len },
					      c->with_sums ? &sums : NULL, err);
	lt_sums_destroy(&sums);
	free(text.data);
	return ret;
}

/* A file goes before its checksums, so that it is never there without them. */
static int remove_file(const char *path, struct lt_error *err)
{
	if ((unlink(path) && errno != ENOENT) || (unlink(LT_SUMS_OF(path)) && errno != ENOENT))
		return lt_fail_sys(err, lt_errno(), "cannot remove %s", lt_path_name(path));
	return 0;
}

/* They are found by their names, so that those of a save that was killed go too. */
static int remove_shards(const struct lt_workdir *dir, struct lt_error *err)
{
	const char *whole = lt_path_name(dir->target);
	struct lt_listing listing;
	int ret = lt_scheme_list(&listing, dir->ctx, dir->folder, err);

	if (ret)
		return lt_fail_in(err, ret, "cannot list its folder");
	for (size_t i = 0; !ret && i < listing.count; i++) {
		const char *name = listing.entries[i].name;

		if (lt_is_shard_name(whole, name, "") ||
		    lt_is_shard_name(whole, name, LT_SUMS_ENDING))
			ret = remove_file(LT_PATH("%s/%s", dir->folder, name), err);
	}
	lt_listing_destroy(&listing);
	return ret;
}

/* Needs the index to lead to the whole file. */
static int remove_shards_and_index(struct lt_local_txn *t, struct lt_error *err)
{
	int ret = remove_shards(&t->dir, err);

	if (!ret)
		ret = lt_sync_folder(t->dir.folder, err);
	if (!ret)
		ret = remove_file(t->index.target, err);
	return ret ? ret : lt_sync_folder(t->dir.folder, err);
}

static int make_slot(struct lt_local_txn *t, struct lt_error *err)
{
	struct stat st;
	int ret;

	t->slot = t->txn.checkpoint->old_slot == 'a' ? 'b' : 'a';
	ret = stat(t->dir.folder, &st) ? lt_errno() :
					 lt_make_subfolder(SLOT_OF(t), t->dir.folder, &st);
	return ret ? lt_fail_sys(err, ret, "cannot make a folder") : 0;
}

int lt_checkpoint_restore_index(struct lt_local_txn *t, struct lt_error *err)
{
	const char *index = LT_PATH("%s" LT_INDEX_ENDING, t->dir.target);
	struct lt_workdir dir = { .waiting = t->dir.waiting };
	int ret = lt_is_being_copied(index) ? lt_workdir_open(&dir, t->dir.ctx, index, err) : 0;

	lt_workdir_close(&dir);
	return ret;
}

int lt_checkpoint_start(struct lt_local_txn *t, struct lt_error *err)
{
	const struct lt_checkpoint *c = t->txn.checkpoint;
	const char *index = LT_PATH("%s" LT_INDEX_ENDING, t->dir.target);
	int ret;

	t->index.like = lt_local_old_file(t);
	t->index.waiting = (struct lt_waiting){ c->check_cancelled, c->arg };
	if (c->shards == 1 && access(index, F_OK) && access(LT_SUMS_OF(index), F_OK) &&
	    access(LT_STAGED(index, ""), F_OK))
		return lt_workdir_clear_slots(&t->dir, 0, err);

	ret = lt_workdir_open(&t->index, t->dir.ctx, index, err);
	if (!ret)
		ret = lt_workdir_check_file(&t->index, err);
	/* What comes next relies on the old index, whose rename may not be durable yet. */
	if (!ret)
		ret = lt_sync_folder(t->dir.folder, err);
	if (!ret)
		ret = lt_workdir_clear_slots(&t->dir, c->old_slot, err);
	if (!ret && c->old_leads_to_file)
		ret = remove_shards_and_index(t, err);
	if (ret)
		return ret;
	t->uses_index = true;
	return c->shards > 1 ? make_slot(t, err) : 0;
}

/* FAT and most mounts of object stores have no hard links, and say so in many ways. */
static int link_or_copy(const char *from, const char *to, struct lt_error *err)
{
	if (!link(from, to))
		return 0;
	if (errno != EEXIST && errno != ENOSPC && errno != EDQUOT)
		return lt_copy_file(from, to, err);
	return lt_fail_sys(err, lt_errno(), "cannot put %s in place", lt_path_name(to));
}

static int link_shard(struct lt_local_txn *t, size_t i, struct lt_error *err)
{
	const char *name = LT_SHARD_NAME(lt_path_name(t->dir.target), i, t->txn.checkpoint->shards);
	const char *from = LT_PATH("%s/%s", SLOT_OF(t), name);
	const char *to = LT_PATH("%s/%s", t->dir.folder, name);
	int ret = t->sums ? link_or_copy(LT_SUMS_OF(from), LT_SUMS_OF(to), err) : 0;

	return ret ? ret : link_or_copy(from, to, err);
}

/* Step 2. A whole file hides the index, so the path has the new content only once that is gone. */
static int commit_slot(struct lt_local_txn *t, struct lt_error *err)
{
	const struct lt_checkpoint *c = t->txn.checkpoint;
	int ret = lt_sync_folder(SLOT_OF(t), err);

	if (!ret)
		ret = lt_workdir_sync(&t->dir, err);
	if (!ret)
		ret = c->check_cancelled(c->arg, err);
	if (ret)
		return ret;
	ret = publish_index(t, LT_PATH("%s/%c/", lt_path_name(t->dir.hidden), t->slot), err);
	if (!ret)
		ret = remove_file(t->dir.target, err);
	t->txn.indexed = t->index.committed;
	t->txn.committed = t->txn.indexed && access(t->dir.target, F_OK);
	return ret;
}

static int commit_shards(struct lt_local_txn *t, struct lt_error *err)
{
	int ret = commit_slot(t, err);

	if (!ret)
		ret = remove_shards(&t->dir, err);
	for (size_t i = 0; !ret && i < t->txn.checkpoint->shards; i++)
		ret = link_shard(t, i, err);
	if (!ret)
		ret = lt_sync_folder(t->dir.folder, err);
	return ret ? ret : publish_index(t, "", err);
}

/* For after the whole file has been renamed into place. */
static int remove_old_form(struct lt_local_txn *t, struct lt_error *err)
{
	int ret;

	if (access(t->index.target, F_OK))
		return remove_file(t->index.target, err);
	ret = publish_index(t, NULL, err);
	return ret ? ret : remove_shards_and_index(t, err);
}

int lt_checkpoint_commit(struct lt_local_txn *t, struct lt_error *err)
{
	int ret = t->slot ? commit_shards(t, err) : remove_old_form(t, err);

	if (ret)
		return ret;
	t->uses_index = false;
	return lt_workdir_clear_slots(&t->dir, 0, err);
}

void lt_checkpoint_abort(struct lt_local_txn *t)
{
	/* Once an index has been published, a power cut could bring back either slot. */
	if (!t->index.committed && !t->index.copying)
		lt_workdir_clear_slots(&t->dir, t->txn.checkpoint->old_slot, NULL);
}
