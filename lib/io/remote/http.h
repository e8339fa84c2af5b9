/* SPDX-License-Identifier: MIT */
/*
 * HTTP requests. A target is a URL and the way in to it. A request is sent to a target as many
 * times as it takes: it follows redirects, backs off from failures that may pass, resumes a range
 * that was cut, and gives up on a server that stalls. lazytensor-remote(7) has the rules.
 */
#ifndef LT_IO_REMOTE_HTTP_H
#define LT_IO_REMOTE_HTTP_H

#include <sys/queue.h>

#include "base/context.h"
#include "base/text.h"
#include "io/remote/access.h"

/* The most requests that a context has in flight. Others wait their turn. */
#define LT_HTTP_CONNECTIONS 128

#define LT_REGION_MAX 64
#define LT_HTTP_UNKNOWN_SIZE UINT64_MAX

struct lt_http_request;

/* Any number of requests may use it at once. It must outlive them. */
struct lt_http_target {
	struct lt_context *ctx; /* no reference */
	struct lt_http_access *access; /* a reference, or NULL */
	char *ca_file, *ca_folder;
	uint64_t timeout_ms; /* how long a stall lasts */
	bool signs; /* for S3, where its grant has keys */
	uint64_t bucket; /* a hash of that bucket's URL */
	const char *advice; /* static text that ends the message for a 401 or 403, or NULL */
	/*
	 * Optional. Sees each reply from 300 to 499, and must not block. Returns 1 if it has
	 * changed the target so that another try is worth it, 0 to leave the reply to the usual
	 * rules, or an error that it has set in request->error.
	 */
	int (*judge)(struct lt_http_request *request);

	pthread_mutex_t lock; /* for lt_lock(); guards the rest while there are requests */
	char *url; /* encoded, and with no password. It may have a secret query. */
	char *location; /* where a GET with no query of its own was last redirected to, or NULL */
	char region[LT_REGION_MAX]; /* that it signs for */
};

/* Loads libcurl, copies @url and reads the environment. Destroy the target even if this fails. */
int lt_http_target_init(struct lt_http_target *target, struct lt_context *ctx, const char *url,
			struct lt_error *err);
void lt_http_target_destroy(struct lt_http_target *target);

/* Takes a range's bytes as they come. Both run on a thread of the transport, and must not block. */
struct lt_http_sink {
	/* For each reply that has content, once @size is set. An error ends the request. */
	int (*begin)(struct lt_http_request *request);
	/* The bytes at request->from. */
	void (*write)(struct lt_http_request *request, const char *data, size_t len);
};

/* Start it zeroed but for the first group, which has to last until it is done. */
struct lt_http_request {
	struct lt_http_target *target;
	const char *method; /* NULL for GET. Any method is repeated after a failure. */
	/* Encoded. To be signed, it is sorted by name, and every name has its "=". Or NULL. */
	const char *query;
	const char *const *headers; /* each "Name: value", and then NULL; or NULL */
	struct lt_str body; /* is sent if its data is not NULL */
	bool no_follow; /* a redirect is the answer, and no error */
	bool resumes; /* the server is known to exist, so a failure to connect is waited out */
	/* With a sink it asks for a range, which ends early with the file. @from moves along. */
	const struct lt_http_sink *sink;
	uint64_t from, to;
	const atomic_int *stop; /* optional: it ends with -ECANCELED soon after this is not 0 */
	const atomic_int
		*group_error; /* likewise, for requests that are no use without each other */
	void (*done)(struct lt_http_request *request); /* on any thread; must not block */

	/* The last reply, if there was one; also after an error. */
	int status;
	struct lt_buffer {
		char *data; /* NULL, or with a NUL after it */
		size_t len;
	} reply_headers, reply; /* the second is the body, unless a sink took that */
	uint64_t size; /* of the whole file, for a sink */
	char *redirect; /* the reply's Location as a whole URL, or NULL */
	/* Its code is 0 for a 2xx. The message leaves naming the URL to the caller. */
	struct lt_error error;

	/* The transport's own. Times are by lt_now(). */
	TAILQ_ENTRY(lt_http_request) link;
	struct lt_attempt *attempt;
	struct lt_access_use use;
	char *location; /* where the next attempt goes, if not to the target's URL */
	bool skips_location; /* that the target remembers, as it has been refused */
	bool elsewhere; /* the last attempt was not to the target's URL */
	bool authorised; /* it had credentials */
	char region[LT_REGION_MAX]; /* that it was for */
	unsigned int redirects, amendments, failures;
	uint64_t failing_since, not_before;
};

/*
 * Starts a request, which ends in its @done. The error is -ENOENT for 404 and 410, -EACCES for 401
 * and 403, -ESTALE for 412, -ENOTSUP for a range that the server will not give, and otherwise -EIO.
 */
void lt_http_start(struct lt_http_request *request);
/* Sends a request and waits for it, polling lt_cancel_check(). Sets its @stop and its @done. */
int lt_http_send(struct lt_http_request *request, struct lt_error *err);
/* Frees the reply of a request that is done. */
void lt_http_request_destroy(struct lt_http_request *request);

/* The value of the first header of that name, in any case. Its data is NULL if there is none. */
struct lt_str lt_http_header(const struct lt_http_request *request, const char *name);

/* An environment variable, or NULL if it is empty. */
const char *lt_variable(const char *name);

/* Adds to a buffer. False if memory has run out. */
bool lt_buffer_add(struct lt_buffer *buffer, const char *data, size_t len);

static inline struct lt_str lt_buffer_text(struct lt_buffer buffer)
{
	return (struct lt_str){ buffer.data ? buffer.data : "", buffer.len };
}

#endif
