/* SPDX-License-Identifier: MIT */
/* Which version of a file a reply is of, and the request that first finds that out. */
#ifndef LT_IO_REMOTE_VERSION_H
#define LT_IO_REMOTE_VERSION_H

#include "io/remote/http.h"

/* Of a checksum file that a save has uploaded: the ETag of the object that it is for. */
#define LT_MADE_FOR_HEADER "x-amz-meta-ltsum-of"

/* It owns its text. */
struct lt_version {
	const char *header; /* that @text is the value of; NULL if replies are not to be compared */
	char *text;
	uint64_t size;
	uint64_t etag, made_for; /* as a file's facts */
};

/* Whether the reply that a sink is about to take is of this version. */
bool lt_version_matches(const struct lt_version *version, const struct lt_http_request *request);

/*
 * Reads up to @length bytes from a file's start into @start, which the caller frees, as it does the
 * version's text. With no ETag and no date, that is NULL. Fails with -EISDIR if the URL is
 * redirected to a folder's, and if the file is not @a_page, with -ENOEXEC for HTML.
 */
int lt_version_fetch(struct lt_version *version, struct lt_buffer *start,
		     struct lt_http_target *target, uint64_t length, bool a_page,
		     struct lt_error *err);

#endif
