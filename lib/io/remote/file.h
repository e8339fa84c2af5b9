/* SPDX-License-Identifier: MIT */
/* A file that is read by HTTP ranges. It is pinned to the version that it had when it was opened.
 */
#ifndef LT_IO_REMOTE_FILE_H
#define LT_IO_REMOTE_FILE_H

#include "io/remote/http.h"
#include "io/scheme.h"

/* For lt_scheme's depth. */
#define LT_REMOTE_OPENS 64

struct lt_remote_opts {
	/* Which file it is, with no secret; by default the target's URL up to any query. */
	const char *identity;
	/*
	 * For content that can never change, such as a commit's: its version and size. The open
	 * then makes no request, and replies are checked by their size alone.
	 */
	const char *version;
	uint64_t size;
};

/*
 * Opens @target as a source called @name, with one request that also caches the file's start. Takes
 * the target over, also if it fails. @opts may be NULL. Messages name the file.
 */
int lt_remote_open(struct lt_source **out, const char *name, struct lt_http_target *target,
		   const struct lt_remote_opts *opts, struct lt_error *err);

/* Returns 0 if there is a file at @target, -EISDIR if it is redirected to a folder, or an error. */
int lt_remote_probe(struct lt_http_target *target);

/* NULL for any other kind of source. */
struct lt_http_target *lt_remote_target(struct lt_source *file);

/* These two are NULL for any other kind of source. Together they stand for the file's content. */
const char *lt_remote_identity(const struct lt_source *file);
/* The ETag with its quotes, or else the Last-Modified date, or the version that it was given. */
const char *lt_remote_version(const struct lt_source *file);

#endif
