// SPDX-License-Identifier: MIT
/* Clearing away what killed writers have left in a folder, whichever paths they were writing. */
#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "io/local/filesystem.h"
#include "io/local/write/file.h"
#include "io/local/write/txn.h"
#include "io/walk.h"

/* Where a lock may not reach other hosts, a writer that has changed nothing for so long is dead. */
#define IDLE_SECONDS 3600
/* A large folder is listed so seldom that each save pays for about this many entries. */
#define ENTRIES_PER_SAVE 128

/* When large folders were last listed. A race only makes a listing sooner or later. */
static struct recent {
	_Atomic uint64_t folder; /* its device and inode, mixed */
	_Atomic uint64_t links; /* with more, it has a new subfolder that is worth a look */
	_Atomic int64_t saves_left;
} recents[64];

static bool is_local(const char *folder)
{
	return lt_filesystem_at(folder) & LT_FS_LOCAL;
}

static int check_idle(void *arg, const struct lt_found *found, struct lt_error *err)
{
	return found->fault || found->modified > time(NULL) - IDLE_SECONDS ? -EBUSY : 0;
}

/* From ".NAME.ltsave", or ".NAME.uid1000.ltsave". */
static bool name_workdir(struct lt_workdir *dir, const char *folder, const char *hidden)
{
	char name[NAME_MAX + 1], *mark;

	snprintf(name, sizeof(name), "%.*s", (int)(strlen(hidden) - strlen(LT_STAGE_ENDING) - 1),
		 hidden + 1);
	mark = strrchr(name, '.');
	dir->is_private = mark && !fnmatch(LT_PRIVATE_MARK "[0-9]*", mark, 0);
	if (dir->is_private)
		*mark = '\0';
	dir->folder = strdup(folder);
	dir->target = lt_path_join(lt_cstr(folder), name);
	dir->hidden = lt_path_join(lt_cstr(folder), hidden);
	return dir->folder && dir->target && dir->hidden;
}

/* A sharded save that was killed after its commit has its only shards in there. */
static void remove_unused_shards(const struct lt_local_txn *t, const struct lt_workdir *dir)
{
	int slot;

	if (access(LT_IN_WORKDIR(dir, "a"), F_OK) && access(LT_IN_WORKDIR(dir, "b"), F_OK))
		return;
	if (lt_is_being_copied(LT_PATH("%s" LT_INDEX_ENDING, dir->target)))
		return;
	slot = t->opts.slot_in_use(dir->ctx, dir->target, lt_path_name(dir->hidden));
	if (slot >= 0 && !lt_sync_folder(dir->folder, NULL))
		lt_workdir_clear_slots(dir, slot, NULL);
}

static void clear(const struct lt_local_txn *t, const struct stat *parent, const char *hidden)
{
	struct lt_workdir dir = { .ctx = t->dir.ctx };

	if (name_workdir(&dir, t->dir.folder, hidden) &&
	    (is_local(dir.folder) || !lt_walk(dir.hidden, check_idle, NULL, NULL)) &&
	    lt_workdir_lock_if_idle(&dir, parent) && !lt_workdir_recover(&dir, NULL))
		remove_unused_shards(t, &dir);
	lt_workdir_close(&dir);
}

/* Returns the number of entries. */
static int64_t clear_all(const struct lt_local_txn *t, const struct stat *parent, bool *found)
{
	DIR *dir = opendir(t->dir.folder);
	const struct dirent *entry;
	int64_t count = 0;

	if (!dir)
		return 0;
	for (; (entry = readdir(dir)); count++) {
		if (entry->d_name[0] != '.' || fnmatch(".?*" LT_STAGE_ENDING, entry->d_name, 0) ||
		    !strcmp(entry->d_name, lt_path_name(t->dir.hidden)))
			continue;
		*found = true;
		clear(t, parent, entry->d_name);
	}
	closedir(dir);
	return count;
}

void lt_clear_abandoned(const struct lt_local_txn *t)
{
	bool found = false, early;
	struct recent *recent;
	struct stat st;
	uint64_t folder;
	int64_t saves;

	/* Most filesystems count subfolders among a folder's links, and one of those is ours. */
	if (stat(t->dir.folder, &st) || (st.st_nlink == 3 && is_local(t->dir.folder)))
		return;
	folder = st.st_ino * 0x9e3779b97f4a7c15 + st.st_dev;
	recent = &recents[(folder >> 32) % ARRAY_SIZE(recents)];
	early = recent->folder == folder && recent->saves_left-- > 0;
	if (early && st.st_nlink <= recent->links)
		return;
	saves = clear_all(t, &st, &found) / ENTRIES_PER_SAVE;
	if (!saves || stat(t->dir.folder, &st))
		return;
	recent->folder = folder;
	/* If the new subfolders were of another kind, more must not cost a listing each. */
	recent->links = early && !found ? UINT64_MAX : st.st_nlink;
	recent->saves_left = saves;
}
