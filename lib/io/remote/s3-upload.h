/* SPDX-License-Identifier: MIT */
/* Writing and removing objects. All waits poll lt_cancel_check(), and no message names an object.
 */
#ifndef LT_IO_REMOTE_S3_UPLOAD_H
#define LT_IO_REMOTE_S3_UPLOAD_H

#include "io/remote/s3.h"

#define LT_S3_PARTS_MAX 10000

/* One object, which appears when it is finished. Start it zeroed. */
struct lt_s3_upload {
	struct lt_http_target target;
	const char *save; /* stored with it, so that a lost reply can be made up for */
	char *id; /* of its multipart upload, encoded; NULL before that, and after */
	char **etags; /* of the parts */
	char *etag; /* of the object, once it is finished; without quotes */
	bool in_doubt; /* finishing has failed in a way that may have stored it all the same */
};

/* @bucket is from lt_s3_locate(), and @name is a whole name in it. Destroy it even if this fails.
 */
int lt_s3_target_in(struct lt_http_target *target, struct lt_http_target *bucket, const char *name,
		    struct lt_error *err);

int lt_s3_upload_begin(struct lt_s3_upload *u, struct lt_error *err);
/* Parts count from 0. Many threads may send them at once. */
int lt_s3_upload_part(struct lt_s3_upload *u, size_t number, struct lt_str data,
		      struct lt_error *err);
int lt_s3_upload_complete(struct lt_s3_upload *u, struct lt_error *err);
/* In place of those three. @header may be NULL. */
int lt_s3_upload_whole(struct lt_s3_upload *u, struct lt_str data, const char *header,
		       struct lt_error *err);
/* Aborts what is not complete, and leaves it zeroed. */
void lt_s3_upload_destroy(struct lt_s3_upload *u);

/* Removes objects side by side. @names follow @folder. It is no error if one is not there. */
int lt_s3_remove_all(struct lt_http_target *bucket, struct lt_str folder,
		     const struct lt_listing *names, struct lt_error *err);

/* s3-reply.c: each result is from malloc(). A reply that has none is -EIO. */

/* Without its quotes. */
int lt_s3_keep_etag(char **out, struct lt_str text, struct lt_error *err);
/* Encoded for a URL. */
int lt_s3_parse_begun(char **id, struct lt_str reply, struct lt_error *err);
int lt_s3_parse_completed(char **etag, struct lt_str reply, struct lt_error *err);

/* s3-txn.c: the scheme's operations of these names. */

int lt_s3_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		struct lt_error *err);
int lt_s3_remove(struct lt_context *ctx, const char *name, struct lt_error *err);

#endif
