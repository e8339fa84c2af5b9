// SPDX-License-Identifier: MIT
/* What follows an attempt: the end of its request, a redirect, or a wait and another attempt. */
#include <strings.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/monitor.h"
#include "base/url.h"
#include "io/remote/attempt.h"
#include "io/remote/headers.h"
#include "io/remote/xml.h"

#define FAILURES_MAX 10
/* For a failure that is more often a mistake, such as a wrong host, than bad luck. */
#define FAILURES_MAX_DOUBTFUL 4
#define BACKOFF_MS 50
#define BACKOFF_MAX_MS 8000
/* The Hub counts requests in windows of five minutes. */
#define RETRY_AFTER_MAX 310
#define REDIRECTS_MAX 10
#define AMENDMENTS_MAX 3
/* libcurl's code for the certificate of another host. */
#define WRONG_HOST_BEFORE_7_62 51

/* From half of the step to all of it, so that ranks which failed together come back apart. */
static uint64_t backoff(const struct lt_http_request *r, uint64_t now)
{
	uint64_t step = lt_min((uint64_t)BACKOFF_MS << (r->failures - 1), BACKOFF_MAX_MS);
	uint64_t seed[] = { now, (uintptr_t)r };

	step *= LT_NS_PER_MS;
	return step / 2 + lt_checksum(seed, sizeof(seed)) % (step / 2);
}

static uint64_t seconds_asked(const struct lt_attempt *a)
{
	struct lt_str header = lt_http_header(a->request, "Retry-After");
	uint64_t seconds = 0;

	if (!lt_header_number(&seconds, header)) {
		time_t left = lt_curl_date(header) - time(NULL);

		seconds = left > 0 ? (uint64_t)left : 0;
	}
	if (seconds)
		return seconds;
	return a->request->status == 429 ?
		       lt_header_rate_limit(lt_http_header(a->request, "RateLimit")) :
		       0;
}

/* For a request whose error is set. */
static bool retry(struct lt_attempt *a, unsigned int most)
{
	struct lt_http_request *r = a->request;
	uint64_t now = lt_now(), asked = seconds_asked(a);
	uint64_t patience = LT_HTTP_PATIENCE * r->target->timeout_ms * LT_NS_PER_MS;

	/* A redirect that was good before the wait may have expired after it. */
	r->redirects = 0;
	/* A range that has come some way goes on at once, unless the server only trickles. */
	if (r->from > a->started_from &&
	    (a->moved_before || now < a->started + patience / LT_HTTP_PATIENCE)) {
		r->failures = 0;
		return true;
	}
	if (!r->failures++)
		r->failing_since = a->started;
	if (asked > RETRY_AFTER_MAX) {
		lt_error_set(&r->error, r->error.code, "%s; it asks for a wait of %" PRIu64 " s",
			     r->error.message, asked);
		return false;
	}
	if (r->failures >= most || now >= r->failing_since + patience) {
		lt_error_set(&r->error, r->error.code, "%s; gave up after %u attempt%s",
			     r->error.message, r->failures, r->failures > 1 ? "s" : "");
		return false;
	}
	asked *= 1000 * LT_NS_PER_MS;
	r->failing_since += asked;
	r->not_before = now + asked + backoff(r, now);
	return true;
}

static bool judge_transfer(struct lt_attempt *a, CURLcode result)
{
	struct lt_http_request *r = a->request;
	const char *why = *a->curl_message ? a->curl_message : lt_curl.curl_easy_strerror(result);

	switch (result) {
	case CURLE_OUT_OF_MEMORY:
		(void)lt_fail_nomem(&r->error);
		return false;
	case CURLE_URL_MALFORMAT:
		lt_error_set(&r->error, -EINVAL, "not a valid URL: %s", why);
		return false;
	case CURLE_BAD_FUNCTION_ARGUMENT:
	case CURLE_NOT_BUILT_IN:
		lt_error_set(&r->error, -ENOTSUP, "libcurl cannot send the request: %s", why);
		return false;
	case WRONG_HOST_BEFORE_7_62:
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		lt_error_set(
			&r->error, -EIO,
			"the server's certificate is not trusted: %s; %s names the file of trusted authorities",
			why, r->target->signs ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE");
		return false;
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_UNSUPPORTED_PROTOCOL:
		lt_error_set(&r->error, -EIO, "cannot reach the server: %s", why);
		return retry(a, r->resumes ? FAILURES_MAX : FAILURES_MAX_DOUBTFUL);
	default:
		lt_error_set(&r->error, -EIO, "the connection has failed: %s",
			     result ? why : "the reply ended early");
		return retry(a, FAILURES_MAX);
	}
}

/* libcurl's own answer for a relative Location can have the request's password in it. */
static char *whole_location(const struct lt_attempt *a)
{
	struct lt_str header = lt_http_header(a->request, "Location");
	char *given = header.len ? lt_url_encode(header, LT_URL_KEPT) : NULL;
	char *whole = given ? lt_url_resolve(a->url, given) : NULL;

	free(given);
	return whole;
}

static bool is_https(const char *url)
{
	return !strncasecmp(url, "https:", strlen("https:"));
}

static bool follow(struct lt_attempt *a)
{
	struct lt_http_request *r = a->request;
	const char *fault = NULL;

	if (++r->redirects > REDIRECTS_MAX)
		fault = "it is redirected in a loop";
	else if (is_https(a->url) && !is_https(r->redirect))
		fault = "it is redirected from https to a URL that is not encrypted";
	else if (r->body.data && r->status != 307 && r->status != 308)
		fault = "it is redirected, and the upload cannot follow";
	if (fault) {
		lt_error_set(&r->error, -EIO, "HTTP %d: %s", r->status, fault);
		return false;
	}
	free(r->location);
	r->location = r->redirect;
	r->redirect = NULL;
	return true;
}

/* Later ranges then skip the redirect. */
static void remember_location(struct lt_http_request *r)
{
	struct lt_http_target *target = r->target;
	char *location = r->location ? strdup(r->location) : NULL;

	lt_lock(&target->lock);
	free(target->location);
	target->location = location;
	lt_unlock(&target->lock);
}

static bool has_code(const struct lt_http_request *r, const char *code)
{
	return r->target->signs && lt_str_is(lt_xml_find(lt_buffer_text(r->reply), "Code"), code);
}

static bool may_pass(const struct lt_http_request *r)
{
	if (r->status >= 500)
		return r->status != 501 && r->status != 505;
	return r->status == 408 || r->status == 429 || has_code(r, "RequestTimeout");
}

/* Whether a 4xx may come from a grant or a redirect that has run out, and a new one can be had. */
static bool start_afresh(struct lt_http_request *r)
{
	bool denied = r->status == 400 || r->status == 401 || r->status == 403;

	if (r->status == 412 || r->status == 416 || r->redirects)
		return false;
	if (!r->elsewhere)
		return denied && r->authorised && lt_access_refused(r->target->access, &r->use);
	free(r->location);
	r->location = NULL;
	if (!lt_access_refused(r->target->access, &r->use) && r->skips_location)
		return false;
	r->skips_location = true;
	return true;
}

static bool judge_status(struct lt_attempt *a)
{
	struct lt_http_request *r = a->request;
	int verdict = 0;

	if (r->status / 100 == 3)
		r->redirect = whole_location(a);
	if (r->status < 500 && r->target->judge && r->amendments < AMENDMENTS_MAX)
		verdict = r->target->judge(r);
	if (verdict) {
		r->amendments++;
		return verdict > 0;
	}
	if (r->redirect)
		return !r->no_follow && follow(a);
	lt_http_explain(r);
	if (may_pass(r))
		return retry(a, FAILURES_MAX);
	return r->status / 100 == 4 && start_afresh(r);
}

static bool judge_content(struct lt_attempt *a, CURLcode result)
{
	struct lt_http_request *r = a->request;

	/* Where no length was given, the end of the reply is that of the file. */
	if (r->size == LT_HTTP_UNKNOWN_SIZE && !result)
		r->size = r->to = a->at;
	if (r->from != r->to)
		return judge_transfer(a, result);
	if (r->location || r->skips_location)
		remember_location(r);
	return false;
}

bool lt_attempt_judge(struct lt_attempt *a, CURLcode result)
{
	struct lt_http_request *r = a->request;

	if (r->error.code)
		return a->passing &&
		       retry(a, r->error.code == -ENOTSUP ? FAILURES_MAX_DOUBTFUL : FAILURES_MAX);
	if (a->to_sink)
		return judge_content(a, result);
	/* An error's body is cut short on purpose if it is long. */
	if (!a->has_headers || (result && result != CURLE_WRITE_ERROR))
		return judge_transfer(a, result);
	/* S3 sends the status of a slow request before it knows the outcome. */
	if (r->method && r->status == 200 &&
	    (has_code(r, "InternalError") || has_code(r, "SlowDown")))
		r->status = 500;
	return r->status / 100 != 2 && judge_status(a);
}
