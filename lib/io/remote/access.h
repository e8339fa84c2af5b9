/* SPDX-License-Identifier: MIT */
/*
 * What lets a request in, and may run out: S3's keys, a token, a password or a signed URL. An
 * access holds the current grant, and has it renewed before it expires or once it is refused. Many
 * targets can share one.
 */
#ifndef LT_IO_REMOTE_ACCESS_H
#define LT_IO_REMOTE_ACCESS_H

#include <lazytensor/base.h>
#include <pthread.h>

#include "base/util.h"

/* It owns its strings, any of which may be NULL. None of them is ever put in a message. */
struct lt_grant {
	char *url; /* to ask in place of the target's */
	/* These go only to the scheme, host and port of the target's own URL. */
	char *bearer;
	char *user, *password; /* for a target that signs: the key's id and its secret */
	char *session_token;
	int64_t expires; /* in seconds since 1970, or 0 for never */
};

void lt_grant_destroy(struct lt_grant *grant);

/*
 * Fills in a zeroed grant. It runs on a thread of its own, one call at a time, and may block. No
 * request waits for it past its own timeout, so it may outlive them all, and their context.
 */
typedef int lt_renew_fn(struct lt_grant *out, void *arg, struct lt_error *err);

struct lt_http_access;

/*
 * Takes over @grant and, on success, @arg. With a NULL @grant, the first request has one made.
 * With a NULL @renew, the grant is final. @release may be NULL.
 */
int lt_access_new(struct lt_http_access **out, struct lt_grant *grant, lt_renew_fn *renew,
		  lt_release_fn *release, void *arg, struct lt_error *err);
struct lt_http_access *lt_access_ref(struct lt_http_access *access);
void lt_access_unref(struct lt_http_access *access);

/* One request's dealings with an access. Start it zeroed. */
struct lt_access_use {
	unsigned int serial; /* the number of renewals that had ended when it last looked */
	bool waiting, refused;
};

/* Copies the grant. Never blocks: fails with -EAGAIN, and no message, while one is being made. */
int lt_access_get(struct lt_grant *out, struct lt_http_access *access, struct lt_access_use *use,
		  struct lt_error *err);
/* Notes that the last grant was refused. True if it is worth asking for another. */
bool lt_access_refused(struct lt_http_access *access, struct lt_access_use *use);

#endif
