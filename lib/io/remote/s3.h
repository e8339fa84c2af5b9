/* SPDX-License-Identifier: MIT */
/* S3: from s3://BUCKET/KEY to a target whose requests are signed. A key is text, with no escapes.
 */
#ifndef LT_IO_REMOTE_S3_H
#define LT_IO_REMOTE_S3_H

#include "io/remote/http.h"
#include "io/scheme.h"

/*
 * Sets @target to the object, or with @bucket_only to its bucket. That makes no request. One that
 * finds the bucket in another region moves the target there. Destroy it even if this fails.
 */
int lt_s3_locate(struct lt_http_target *target, struct lt_context *ctx, const char *name,
		 bool bucket_only, struct lt_error *err);

/* The key of @name, with no "." as a folder, from malloc(); or NULL. */
char *lt_s3_key(const char *name);

/* s3-list.c */

/* A scheme's list. With @any it stops at the first page, of one key. No key at all is -ENOENT. */
int lt_s3_list(struct lt_listing *out, struct lt_context *ctx, const char *folder, bool any,
	       struct lt_error *err);

/*
 * Adds the names directly under @prefix that a reply to ListObjectsV2 has. Sets *@token to that of
 * the next page, from malloc(), or to NULL. Returns how many keys and prefixes it has, or an error.
 */
int lt_s3_parse_page(struct lt_listing *out, char **token, struct lt_str page, const char *prefix,
		     struct lt_error *err);

/* s3-settings.c */

/* It owns its strings, any of which may be NULL. */
struct lt_s3_settings {
	char *endpoint, *region, *addressing_style, *ca_file;
	struct lt_http_access *access; /* NULL for requests that are not signed */
	const char *advice; /* as a target's */
};

/* From the context, the environment and the shared files. Destroy it even if this fails. */
int lt_s3_settings_read(struct lt_s3_settings *out, struct lt_context *ctx, struct lt_error *err);
void lt_s3_settings_destroy(struct lt_s3_settings *settings);

/* Copies the options for S3 into a new context. On success, it owns their argument. */
int lt_s3_adopt_options(struct lt_context *ctx, struct lt_error *err);

/* profile.c */

/*
 * The last value of @key in the section [@kind @name] of a shared file's text, or in [@name] for a
 * NULL @kind. With a @parent, the key is one that is indented under that. The data is NULL if there
 * is none. With a NULL @key, it is not NULL if the section is there.
 */
struct lt_str lt_profile_find(struct lt_str text, const char *kind, const char *name,
			      const char *parent, const char *key);

#endif
