/* SPDX-License-Identifier: MIT */
/*
 * Changes to a file that stays where it is, which only local files allow: new checksums, and
 * growth. Messages leave naming the file to the caller.
 */
#ifndef LT_IO_IN_PLACE_H
#define LT_IO_IN_PLACE_H

#include "io/txn.h"

/*
 * Replaces the checksum file of the local @file with @sums, once @fill has filled those in. Other
 * writers are locked out from before that, so that no save comes between the file and its sums.
 */
int lt_sums_replace(struct lt_source *file, struct lt_sums *sums, struct lt_waiting waiting,
		    int (*fill)(void *arg, struct lt_error *err), void *arg, struct lt_error *err);

/* The absolute form of @path, at the end of any links, for free(). Only its folder must exist. */
int lt_resolve_path(char **out, const char *path, struct lt_error *err);
/* Replaces any local file at @path with @content and its checksums, in one step. */
int lt_replace_file(struct lt_context *ctx, const char *path, struct lt_str content,
		    struct lt_error *err);

/*
 * A file that has one appender. Its header says how much of it counts, so one write of a sector
 * commits what has been added. With no header, its checksums do. In these calls, @sums is NULL for
 * a file that keeps none.
 */
struct lt_growing_file;

/*
 * Returns 1 if the local file exists, 0 if not, or an error. Saves to the path then wait until the
 * first create or commit. *@out is the caller's to free, whatever happens.
 */
int lt_growing_open(struct lt_growing_file **out, struct lt_context *ctx, const char *path,
		    struct lt_error *err);
/* The absolute path, at the end of any links. */
const char *lt_growing_path(const struct lt_growing_file *g);
/* Replaces any file with one that has only @header, and fills in @sums. */
int lt_growing_create(struct lt_growing_file *g, struct lt_str header, struct lt_sums *sums,
		      struct lt_error *err);
/* Drops any uncommitted bytes from @offset on, and adds @data there. It may only be buffered. */
int lt_growing_write(struct lt_growing_file *g, const void *data, size_t len, uint64_t offset,
		     struct lt_error *err);
/* Makes the first @size bytes durable under a new @header, and brings @sums up to date. */
int lt_growing_commit(struct lt_growing_file *g, struct lt_str header, uint64_t size,
		      struct lt_sums *sums, struct lt_error *err);
/* Ends a commit, by cutting off what follows it. No write comes between the two. */
int lt_growing_settle(struct lt_growing_file *g, const struct lt_sums *sums, struct lt_error *err);
/*
 * After a last commit that has succeeded: cuts the file there, and leaves it with plain checksums.
 * Unless it @may_grow, those say that it ends there. A failure leaves it as the commit did.
 */
void lt_growing_finish(struct lt_growing_file *g, struct lt_sums *sums, bool may_grow);
/* Cuts off what has not been committed, unless a commit is unsettled. */
void lt_growing_free(struct lt_growing_file *g);

#endif
