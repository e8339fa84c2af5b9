/* SPDX-License-Identifier: MIT */
/* Replacing a path in one step. lazytensor-ltsum(5) gives the steps, as readers rely on them. */
#ifndef LT_STORE_STAGE_H
#define LT_STORE_STAGE_H

#include <errno.h>
#include <sys/stat.h>

#include "base/fork.h"
#include "base/path.h"
#include "io/sums/sums.h"

/* Comes between the name and the ending of a private hidden folder, with a user's number. */
#define LT_PRIVATE_MARK ".uid"

/* Is called again and again during a wait for another writer. An error ends the wait. */
struct lt_waiting {
	int (*fn)(void *arg, struct lt_error *err);
	void *arg;
};

/* A hidden folder beside the path, and the lock that makes it one writer's. Start it zeroed. */
struct lt_stage {
	struct lt_context *ctx;
	char *folder, *target, *hidden; /* absolute, so that chdir() does no harm */
	struct lt_waiting waiting; /* optional */
	bool is_private; /* the usual hidden folder is another user's, and @foreign_lock is in it */
	const char *like; /* a file to take permissions from, if the path is free; or NULL */
	struct lt_lock_fd lock, foreign_lock;
	bool committed; /* the path holds the new content, whatever fails from now on */
	bool indexed; /* an index beside it does */
};

#define LT_IN_STAGE(stage, name) LT_PATH("%s/%s", (stage)->hidden, name)
#define LT_SUMS_OF(path) LT_PATH("%s" LT_SUMS_ENDING, path)

/* Whether an errno says that there is no such file, or that there can be none. */
static inline bool lt_is_absence(int code)
{
	return code == ENOENT || code == ENAMETOOLONG;
}

/* Messages leave naming the path to the caller. */

/* Waits for any other writer, and finishes or clears away what one that was killed has left. */
int lt_stage_open(struct lt_stage *stage, struct lt_context *ctx, const char *path,
		  struct lt_error *err);
/* The second half of that, for a stage that is locked. */
int lt_stage_recover(struct lt_stage *stage, struct lt_error *err);
/* Fails unless the path is free, or holds what a file can replace. */
int lt_stage_check_file(const struct lt_stage *stage, struct lt_error *err);

/* Moves the stage's "data", which is durable, to the path; with @sums beside it, or none. */
int lt_stage_publish(struct lt_stage *stage, struct lt_sums *sums, struct lt_error *err);
/* Likewise for content in memory. */
int lt_stage_publish_text(struct lt_stage *stage, struct lt_str text, struct lt_sums *sums,
			  struct lt_error *err);

/* For a file that stays: makes @sums pending, and later puts them in their place. */
int lt_stage_offer_sums(struct lt_stage *stage, struct lt_sums *sums, struct lt_error *err);
int lt_stage_settle_sums(struct lt_stage *stage, struct lt_error *err);

/* Removes the folders of shards, "a" and "b", but for the one that is @keep. */
int lt_stage_remove_sides(const struct lt_stage *stage, int keep, struct lt_error *err);

void lt_stage_close(struct lt_stage *stage);
/* Puts @path before a message, and says so if it has been replaced all the same. */
int lt_stage_fail(const struct lt_stage *stage, int code, const char *path, struct lt_error *err);

/* Of a file, or a folder with all in it. It is no error if there is nothing. */
int lt_remove(const char *path, struct lt_error *err);

/* lock.c */
/* Names the hidden folder, makes it and waits for its lock. */
int lt_stage_lock(struct lt_stage *stage, struct lt_error *err);
/* Takes the lock of a hidden folder that is named and exists, unless that would mean waiting. */
bool lt_stage_lock_if_idle(struct lt_stage *stage, const struct stat *parent);

#endif
