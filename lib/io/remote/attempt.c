// SPDX-License-Identifier: MIT
/* Setting up libcurl's handle for one attempt: where it goes, and which credentials go with it. */
#include "io/remote/attempt.h"

#include <strings.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/monitor.h"
#include "base/url.h"
#include "io/remote/headers.h"

/* Fewer bytes than this in a timeout are a stall. */
#define PROGRESS_MIN (4 * KiB)
#define RECEIVE_BUFFER (256 * KiB)
#define SEND_BUFFER (512 * KiB)

#define SET(attempt, option, value) lt_curl.curl_easy_setopt((attempt)->easy, option, value)

static size_t upload(char *to, size_t one, size_t room, void *arg)
{
	struct lt_attempt *a = arg;
	size_t len = lt_min(room, a->request->body.len - a->uploaded);

	memcpy(to, a->request->body.data + a->uploaded, len);
	a->uploaded += len;
	a->moved += len;
	return len;
}

static int rewind_upload(void *arg, curl_off_t offset, int origin)
{
	((struct lt_attempt *)arg)->uploaded = (size_t)offset;
	return CURL_SEEKFUNC_OK;
}

/* Older versions leave their sockets open across exec(). */
static curl_socket_t open_socket(void *arg, int purpose, struct lt_curl_address *address)
{
	return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static bool add_header(struct lt_attempt *a, const char *start, const char *rest)
{
	struct curl_slist *headers = NULL;
	char *line;

	if (asprintf(&line, "%s%s", start, rest) < 0)
		return false;
	headers = lt_curl.curl_slist_append(a->headers, line);
	free(line);
	if (headers)
		a->headers = headers;
	return headers;
}

static bool is_same_origin(const char *a, const char *b)
{
	size_t len = lt_url_origin(a).len;

	return len == lt_url_origin(b).len && !strncasecmp(a, b, len);
}

/* Sets the attempt's URL and region. Returns whether credentials may go there. */
static bool choose_url(struct lt_attempt *a, const struct lt_grant *grant)
{
	struct lt_http_request *r = a->request;
	struct lt_http_target *target = r->target;
	const char *other = r->location ? r->location : grant->url;
	bool trusted;

	lt_lock(&target->lock);
	if (!r->location && target->location && !r->skips_location && !r->method && !r->query)
		other = target->location;
	r->elsewhere = other;
	if (other || !r->query)
		a->url = strdup(other ? other : target->url);
	else if (asprintf(&a->url, "%s?%s", target->url, r->query) < 0)
		a->url = NULL;
	trusted = !other || is_same_origin(other, target->url);
	memcpy(r->region, target->region, LT_REGION_MAX);
	lt_unlock(&target->lock);
	return trusted;
}

static int check_grant(const struct lt_grant *grant, struct lt_error *err)
{
	const char *const texts[] = { grant->bearer, grant->user, grant->session_token };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i] && lt_str_has_controls(lt_cstr(texts[i])))
			return lt_fail(
				err, -EINVAL,
				"a key or a token has a line break or another control character in it");
	return 0;
}

static bool authorise(struct lt_attempt *a, const struct lt_grant *grant)
{
	char provider[sizeof("aws:amz::s3") + LT_REGION_MAX];

	a->request->authorised = grant->bearer || grant->user;
	if (grant->bearer)
		return add_header(a, "Authorization: Bearer ", grant->bearer);
	if (!grant->user)
		return true;
	if (SET(a, CURLOPT_USERNAME, grant->user) || SET(a, CURLOPT_PASSWORD, grant->password))
		return false;
	if (!a->request->target->signs)
		return true;
	snprintf(provider, sizeof(provider), "aws:amz:%s:s3", a->request->region);
	return !SET(a, CURLOPT_AWS_SIGV4, provider) &&
	       add_header(a, "x-amz-content-sha256: ", "UNSIGNED-PAYLOAD") &&
	       (!grant->session_token ||
		add_header(a, "x-amz-security-token: ", grant->session_token));
}

static bool set_connection(struct lt_attempt *a)
{
	const struct lt_http_target *target = a->request->target;

	SET(a, CURLOPT_NOSIGNAL, 1L);
	/* A stop then need not wait for a name server. */
	SET(a, CURLOPT_QUICK_EXIT, 1L);
	SET(a, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	SET(a, CURLOPT_TCP_KEEPALIVE, 1L);
	/* Servers limit each connection's rate, and HTTP/2 would put every range on one. */
	SET(a, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	SET(a, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
	SET(a, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	if (target->ca_file && (SET(a, CURLOPT_CAINFO, target->ca_file) ||
				SET(a, CURLOPT_PROXY_CAINFO, target->ca_file)))
		return false;
	/* Not every TLS library takes a folder. */
	return !(target->ca_file || target->ca_folder) ||
	       SET(a, CURLOPT_CAPATH, target->ca_folder) != CURLE_OUT_OF_MEMORY;
}

static void set_upload(struct lt_attempt *a)
{
	SET(a, CURLOPT_UPLOAD, 1L);
	SET(a, CURLOPT_INFILESIZE_LARGE, (curl_off_t)a->request->body.len);
	SET(a, CURLOPT_UPLOAD_BUFFERSIZE, (long)SEND_BUFFER);
	SET(a, CURLOPT_READFUNCTION, upload);
	SET(a, CURLOPT_READDATA, a);
	SET(a, CURLOPT_SEEKFUNCTION, rewind_upload);
	SET(a, CURLOPT_SEEKDATA, a);
	/* Version 7.88 signs a header that is removed, so "Expect" stays and is not waited for. */
	SET(a, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
}

static bool set_request(struct lt_attempt *a)
{
	const struct lt_http_request *r = a->request;
	char range[2 * sizeof("18446744073709551615")];

	SET(a, CURLOPT_PRIVATE, a);
	SET(a, CURLOPT_ERRORBUFFER, a->curl_message);
	SET(a, CURLOPT_HEADERFUNCTION, lt_attempt_header);
	SET(a, CURLOPT_HEADERDATA, a);
	SET(a, CURLOPT_WRITEFUNCTION, lt_attempt_body);
	SET(a, CURLOPT_WRITEDATA, a);
	SET(a, CURLOPT_NOBODY, (long)(r->method && !strcmp(r->method, "HEAD")));
	if (r->body.data)
		set_upload(a);
	for (const char *const *header = r->headers; header && *header; header++)
		if (!add_header(a, *header, ""))
			return false;
	snprintf(range, sizeof(range), "%" PRIu64 "-%" PRIu64, r->from, r->to - 1);
	/* libcurl does not sign the headers that it makes itself, so a proxy may change them. */
	return !SET(a, CURLOPT_URL, a->url) && !SET(a, CURLOPT_CUSTOMREQUEST, r->method) &&
	       !SET(a, CURLOPT_RANGE, r->sink ? range : NULL) &&
	       !SET(a, CURLOPT_ACCEPT_ENCODING, "identity") &&
	       !SET(a, CURLOPT_HTTP_CONTENT_DECODING, 0L) &&
	       !SET(a, CURLOPT_USERAGENT, "liblazytensor/" PACKAGE_VERSION) &&
	       !SET(a, CURLOPT_HTTPHEADER, a->headers);
}

static int set_up(struct lt_attempt *a, const struct lt_grant *grant, struct lt_error *err)
{
	bool trusted = choose_url(a, grant);
	int ret = check_grant(grant, err);

	if (!ret && a->request->target->signs && grant->user)
		ret = lt_curl_load(true, err);
	if (ret)
		return ret;
	if (a->url && !lt_url_is_http(a->url))
		return lt_fail(err, -EIO, "it leads to a URL that is neither http nor https");
	a->request->authorised = false;
	a->easy = lt_curl.curl_easy_init();
	if (!a->url || !a->easy || (trusted && !authorise(a, grant)) || !set_connection(a) ||
	    !set_request(a))
		return lt_fail_nomem(err);
	return 0;
}

static void forget_reply(struct lt_http_request *r)
{
	char *location = r->location;

	r->location = NULL;
	lt_http_request_destroy(r);
	r->location = location;
	r->status = r->error.code = 0;
}

int lt_attempt_new(struct lt_http_request *r)
{
	struct lt_http_access *access = r->target->access;
	struct lt_grant grant = { 0 };
	int ret = access ? lt_access_get(&grant, access, &r->use, &r->error) : 0;
	struct lt_attempt *a;

	if (ret)
		return ret;
	forget_reply(r);
	a = calloc(1, sizeof(*a));
	if (a) {
		a->request = r;
		a->started = a->moved_at = lt_now();
		a->started_from = r->from;
		r->attempt = a;
	}
	ret = a ? set_up(a, &grant, &r->error) : lt_fail_nomem(&r->error);
	lt_grant_destroy(&grant);
	if (ret && a)
		lt_attempt_free(a);
	return ret;
}

void lt_attempt_free(struct lt_attempt *a)
{
	a->request->attempt = NULL;
	lt_curl.curl_easy_cleanup(a->easy);
	lt_curl.curl_slist_free_all(a->headers);
	free(a->url);
	free(a);
}

bool lt_attempt_has_stalled(struct lt_attempt *a, uint64_t now)
{
	struct lt_http_request *r = a->request;
	/* A body that has been sent can lie in buffers for long, and take long to store. */
	uint64_t ms = r->target->timeout_ms * (r->body.data ? 2 : 1);

	if (a->moved - a->moved_before >= PROGRESS_MIN) {
		a->moved_before = a->moved;
		a->moved_at = now;
	}
	if (now < a->moved_at + ms * LT_NS_PER_MS)
		return false;
	lt_error_set(&r->error, -EIO, "%s for %g s (LAZYTENSOR_HTTP_TIMEOUT)",
		     a->moved ? "the transfer has stalled" : "the server has not answered",
		     (double)ms / 1000);
	a->passing = true;
	return true;
}
