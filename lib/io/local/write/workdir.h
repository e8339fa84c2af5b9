/* SPDX-License-Identifier: MIT */
/*
 * A workdir is the hidden folder ".NAME.ltsave" in which the next content of a path is made. It
 * holds "lock", the new content as "data", its checksums as "sums", and the slots of checkpoint.c.
 *
 * A file and its checksum file cannot be renamed together, so publishing goes through these states.
 * Readers rely on them, and lazytensor-ltsum(5) specifies them.
 *
 * 1. "data" alone: the path has its old content, with its old checksums.
 * 2. "data" and "sums": the same, as readers ignore "sums" while "data" is there.
 * 3. "sums" alone: "data" has been renamed to the path, which is the commit. The checksums are
 *    pending, and readers take them over those beside the path. An empty file stands for none.
 * 4. Neither: the checksums have been installed beside the path.
 *
 * Whoever takes the lock next rolls back states 1 and 2, and completes state 3.
 *
 * Where there is no rename, "data" is copied to the path and then removed. Meanwhile the path is
 * missing or short, and has no checksums. The empty file "copying" then says that "data" is whole,
 * and whoever takes the lock next makes the copy again.
 */
#ifndef LT_IO_LOCAL_WRITE_WORKDIR_H
#define LT_IO_LOCAL_WRITE_WORKDIR_H

#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/path.h"
#include "io/txn.h"

/* Comes between the name and the ending of a private hidden folder, with a user's number. */
#define LT_PRIVATE_MARK ".uid"

/* A hidden folder beside the path, and the lock that makes it one writer's. Start it zeroed. */
struct lt_workdir {
	struct lt_context *ctx;
	char *folder, *target, *hidden; /* absolute, so that chdir() does no harm */
	struct lt_waiting waiting; /* optional */
	const struct lt_callers *callers; /* as in struct lt_txn_opts */
	LIST_ENTRY(lt_workdir) link; /* in lock.c, while it has that and its lock */
	bool is_private; /* the usual hidden folder is another user's, and @foreign_lock is in it */
	const char *like; /* a file to take permissions from, if the path is free; or NULL */
	struct lt_lock_fd lock, foreign_lock;
	bool copying; /* the path may have lost its old content, and "data" has the new */
	bool committed; /* the path holds the new content, whatever fails from now on */
};

#define LT_IN_WORKDIR(dir, name) LT_PATH("%s/%s", (dir)->hidden, name)

static inline bool lt_is_being_copied(const char *path)
{
	return !access(LT_STAGED(path, "copying"), F_OK);
}

/* Messages leave naming the path to the caller. */

/* Waits for any other writer, and finishes or clears away what one that was killed has left. */
int lt_workdir_open(struct lt_workdir *dir, struct lt_context *ctx, const char *path,
		    struct lt_error *err);
/* The second half of that, for a workdir that is locked. */
int lt_workdir_recover(struct lt_workdir *dir, struct lt_error *err);
/* Fails unless the path is free, or holds what a file can replace. */
int lt_workdir_check_file(const struct lt_workdir *dir, struct lt_error *err);

/* Moves the workdir's "data", which is durable, to the path; with @sums beside it, or none. */
int lt_workdir_publish(struct lt_workdir *dir, struct lt_sums *sums, struct lt_error *err);
/* Writes @text as "data", fills in any @sums, and publishes both. */
int lt_workdir_publish_text(struct lt_workdir *dir, struct lt_str text, struct lt_sums *sums,
			    struct lt_error *err);

/* For a file that stays: makes @sums pending, and later puts them in their place. */
int lt_workdir_add_pending_sums(struct lt_workdir *dir, struct lt_sums *sums, struct lt_error *err);
int lt_workdir_install_sums(struct lt_workdir *dir, struct lt_error *err);

/* Removes the slots for shards, "a" and "b", but for the one that is @keep. */
int lt_workdir_clear_slots(const struct lt_workdir *dir, int keep, struct lt_error *err);

/* Syncs the hidden folder, and the folder that it is in. */
int lt_workdir_sync(struct lt_workdir *dir, struct lt_error *err);

/* Removes what is unpublished, and unlocks. It is harmless if @dir is not open. */
void lt_workdir_close(struct lt_workdir *dir);

/* lock.c */
/* Names the hidden folder, makes it and waits for its lock. */
int lt_workdir_lock(struct lt_workdir *dir, struct lt_error *err);
/* Comes before a lock that lt_workdir_lock() has taken is closed. */
void lt_workdir_unlist(struct lt_workdir *dir);
/* Takes the lock of a hidden folder that is named and exists, unless that would mean waiting. */
bool lt_workdir_lock_if_idle(struct lt_workdir *dir, const struct stat *parent);

#endif
