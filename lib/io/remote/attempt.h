/* SPDX-License-Identifier: MIT */
/* An attempt sends a request once. All of this runs on a thread of the transport. */
#ifndef LT_IO_REMOTE_ATTEMPT_H
#define LT_IO_REMOTE_ATTEMPT_H

#include "io/remote/curl.h"
#include "io/remote/http.h"

#define LT_NS_PER_MS ((uint64_t)1000000)

/* A request is given up once it has got nowhere for so many times its target's timeout. */
#define LT_HTTP_PATIENCE 4

struct lt_attempt {
	struct lt_http_request *request;
	CURL *easy;
	struct curl_slist *headers;
	char *url;
	char curl_message[CURL_ERROR_SIZE];
	size_t uploaded;

	/* Bytes either way, and their count at the last time that they had grown enough. */
	uint64_t moved, moved_before, moved_at;
	uint64_t started, started_from;

	bool has_headers; /* all those of the final reply */
	bool to_sink; /* the body is the file's content, from @at on */
	uint64_t at;
	bool passing; /* request->error is set, and another attempt may fare better */
};

/* attempt.c */

/*
 * Sets request->attempt to one whose handle is ready to be added. Fails with request->error set, or
 * with -EAGAIN while the request's grant is being made.
 */
int lt_attempt_new(struct lt_http_request *request);
void lt_attempt_free(struct lt_attempt *attempt);
/* To be asked now and then. If so, it has set the request's error. */
bool lt_attempt_has_stalled(struct lt_attempt *attempt, uint64_t now);

/* reply.c: libcurl's callbacks */

size_t lt_attempt_header(char *data, size_t one, size_t len, void *attempt);
size_t lt_attempt_body(char *data, size_t one, size_t len, void *attempt);

/* retry.c */

/* True if the request is to have another attempt, at request->not_before. */
bool lt_attempt_judge(struct lt_attempt *attempt, CURLcode result);

/* refusal.c */

/* Sets the request's error from its reply's status, headers and body. */
void lt_http_explain(struct lt_http_request *request);

#endif
