/* SPDX-License-Identifier: MIT */
/* Replacing a path in one step. lazytensor-ltsum(5) gives the steps, as readers rely on them. */
#ifndef LT_STORE_STAGE_H
#define LT_STORE_STAGE_H

#include "base/fork.h"
#include "base/path.h"
#include "io/sums.h"

/* A hidden folder beside the path, and the lock that makes it one writer's. Start it zeroed. */
struct lt_stage {
	struct lt_context *ctx;
	char *folder, *target; /* absolute, so that chdir() does no harm */
	const char *like; /* a file to take permissions from, if the path is free; or NULL */
	struct lt_lock_fd lock;
	bool committed; /* the path holds the new content, whatever fails from now on */
	bool indexed; /* an index beside it does */
};

#define LT_IN_STAGE(stage, name) LT_STAGED((stage)->target, name)
#define LT_SUMS_OF(path) LT_PATH("%s" LT_SUMS_ENDING, path)

/* Messages leave naming the path to the caller. */

/* Waits for any other writer, and finishes or clears away what one that was killed has left. */
int lt_stage_open(struct lt_stage *stage, struct lt_context *ctx, const char *path,
		  struct lt_error *err);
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

void lt_stage_close(struct lt_stage *stage);
/* Puts @path before a message, and says so if it has been replaced all the same. */
int lt_stage_fail(const struct lt_stage *stage, int code, const char *path, struct lt_error *err);

/* Of a file, or a folder with all in it. It is no error if there is nothing. */
int lt_remove(const char *path, struct lt_error *err);

#endif
