// SPDX-License-Identifier: MIT
/*
 * Taking in a reply. No byte reaches a sink until the headers have said which bytes of which
 * version these are, whatever was asked for. A callback that takes less than it is given makes
 * libcurl drop the connection.
 */
#include "base/error.h"
#include "io/remote/attempt.h"
#include "io/remote/headers.h"

#define HEADERS_MAX (256 * KiB)
#define BODY_MAX (64 * MiB)
/* Of a reply that is an error or a redirect. */
#define OTHER_BODY_MAX (64 * KiB)
/* A server that ignores Range sends all that comes before it, and does so for each request. */
#define SKIP_MAX (64 * MiB)

static bool is_success(const struct lt_http_request *r)
{
	return r->status / 100 == 2;
}

/* Sets where the body starts, and the file's size. */
static int place_body(struct lt_attempt *a)
{
	struct lt_http_request *r = a->request;
	struct lt_str encoding = lt_http_header(r, "Content-Encoding");
	struct lt_content_range range = { 0 };

	/* S3 repeats the second from the upload, where it was about that request alone. */
	if (encoding.len && !lt_str_is_nocase(encoding, "identity") &&
	    !lt_str_is_nocase(encoding, "aws-chunked"))
		return lt_fail(
			&r->error, -ENOTSUP,
			"the server sends it with the Content-Encoding '%s', in which no part can be read alone",
			LT_SHOW(encoding));
	if (r->status == 200) {
		if (!lt_header_number(&range.size, lt_http_header(r, "Content-Length")))
			range.size = LT_HTTP_UNKNOWN_SIZE;
	} else if (r->status != 206 ||
		   !lt_header_range(&range, lt_http_header(r, "Content-Range")) ||
		   range.from > r->from || range.to <= r->from) {
		a->passing = true;
		return lt_fail(&r->error, -EIO,
			       "the server has answered %d with another range than was asked for",
			       r->status);
	}
	a->at = range.from;
	r->size = range.size;
	return 0;
}

static int begin_content(struct lt_attempt *a)
{
	struct lt_http_request *r = a->request;
	int ret = place_body(a);

	if (ret || (ret = r->sink->begin(r)))
		return ret;
	if (r->from - a->at > SKIP_MAX) {
		/* A cache may do so only until it has the file. */
		a->passing = true;
		return lt_fail(
			&r->error, -ENOTSUP,
			"the server ignores Range, so only the first %" PRIu64
			" MiB of a file can be read; download the file, or use a server that gives ranges",
			SKIP_MAX / MiB);
	}
	r->to = lt_max(r->from, lt_min(r->to, r->size));
	a->to_sink = true;
	return 0;
}

size_t lt_attempt_header(char *data, size_t one, size_t len, void *arg)
{
	struct lt_attempt *a = arg;
	struct lt_http_request *r = a->request;
	long status = 0;

	a->moved += len;
	if (a->moved - a->uploaded > HEADERS_MAX && !a->has_headers) {
		lt_error_set(&r->error, -EIO, "the server's headers have over %" PRIu64 " KiB",
			     HEADERS_MAX / KiB);
		return 0;
	}
	lt_curl.curl_easy_getinfo(a->easy, CURLINFO_RESPONSE_CODE, &status);
	/* Interim replies and trailers say nothing of the content. */
	if (status < 200 || a->has_headers)
		return len;
	if (lt_str_trim((struct lt_str){ data, len }).len) {
		if (lt_buffer_add(&r->reply_headers, data, len))
			return len;
		(void)lt_fail_nomem(&r->error);
		return 0;
	}
	a->has_headers = true;
	r->status = (int)status;
	return r->sink && is_success(r) && begin_content(a) ? 0 : len;
}

static size_t take_content(struct lt_attempt *a, const char *data, size_t len)
{
	struct lt_http_request *r = a->request;
	size_t skipped = lt_min(len, r->from - a->at);
	size_t taken = lt_min(len - skipped, r->to - r->from);

	if (taken)
		r->sink->write(r, data + skipped, taken);
	r->from += taken;
	a->at += skipped + taken;
	return skipped + taken;
}

size_t lt_attempt_body(char *data, size_t one, size_t len, void *arg)
{
	struct lt_attempt *a = arg;
	struct lt_http_request *r = a->request;

	a->moved += len;
	if (a->to_sink)
		return take_content(a, data, len);
	if (!is_success(r) && r->reply.len > OTHER_BODY_MAX)
		return 0;
	if (r->reply.len + len > BODY_MAX)
		lt_error_set(&r->error, -EIO, "the server's reply has over %" PRIu64 " MiB",
			     BODY_MAX / MiB);
	else if (!lt_buffer_add(&r->reply, data, len))
		(void)lt_fail_nomem(&r->error);
	return r->error.code ? 0 : len;
}
