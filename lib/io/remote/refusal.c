// SPDX-License-Identifier: MIT
/*
 * Saying why a server has refused a request. Only the status and S3's code are quoted, since the
 * rest of a reply can repeat a key or a token.
 */
#include "base/error.h"
#include "io/remote/attempt.h"
#include "io/remote/xml.h"

/* S3 allows 15 minutes. */
#define CLOCK_SLACK 840
#define CODE_MAX 48

static const struct cause {
	const char *code;
	int error;
	const char *text;
} s3_causes[] = {
	{ "NoSuchKey", -ENOENT, "no such key" },
	{ "NoSuchBucket", -ENOENT, "no such bucket" },
	{ "InvalidAccessKeyId", -EACCES, "the server does not know the access key" },
	{ "SignatureDoesNotMatch", -EACCES, "the signature is wrong; check the secret key" },
	{ "ExpiredToken", -EACCES, "the credentials have expired" },
	{ "TokenRefreshRequired", -EACCES, "the credentials have expired" },
	{ "InvalidToken", -EACCES, "the session token is not valid" },
	{ "InvalidTokenId", -EACCES, "the session token is not valid" },
	{ "RequestTimeTooSkewed", -EACCES, "this machine's clock is wrong" },
	{ "AuthorizationHeaderMalformed", -EACCES, "the region may be wrong; set AWS_REGION" },
	{ "InvalidRegion", -EACCES, "the region is wrong; set AWS_REGION" },
	{ "PermanentRedirect", -EIO, "the bucket is in another region; set AWS_REGION" },
	{ "InvalidObjectState", -EACCES, "the object is archived; restore it first" },
	{ "SlowDown", -EIO, "the server is limiting the rate of requests" },
};

static struct cause cause_of(const struct lt_http_request *r, const char *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(s3_causes); i++)
		if (!strcmp(code, s3_causes[i].code))
			return s3_causes[i];
	switch (r->status) {
	case 401:
	case 403:
		return (struct cause){ .error = -EACCES, "no permission" };
	case 404:
	case 410:
		return (struct cause){ .error = -ENOENT, "no such file" };
	case 407:
		return (struct cause){ .error = -EIO, "the proxy wants a password" };
	case 412:
		return (struct cause){ .error = -ESTALE, "it has changed" };
	case 429:
		return (struct cause){ .error = -EIO,
				       "the server is limiting the rate of requests" };
	default:
		return (struct cause){ .error = -EIO,
				       r->status >= 500 ? "the server has failed" :
							  "the server has refused the request" };
	}
}

/* How many seconds this machine is ahead of the server, or 0. */
static int64_t clock_error(const struct lt_http_request *r)
{
	time_t theirs = lt_curl_date(lt_http_header(r, "Date"));

	return theirs > 0 ? time(NULL) - theirs : 0;
}

static void read_code(char code[CODE_MAX], const struct lt_http_request *r)
{
	struct lt_str text = lt_xml_find(lt_buffer_text(r->reply), "Code");
	size_t len = 0;

	for (; len < text.len && len < CODE_MAX - 1; len++)
		code[len] = text.data[len];
	code[len] = '\0';
	if (strspn(code, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") != text.len)
		*code = '\0';
}

void lt_http_explain(struct lt_http_request *r)
{
	const char *advice = r->target->advice;
	bool signed_request = r->authorised && r->target->signs;
	int64_t ahead =
		signed_request && (r->status == 400 || r->status == 403) ? clock_error(r) : 0;
	char code[CODE_MAX], clock[100];
	struct cause cause;

	read_code(code, r);
	cause = cause_of(r, code);
	if (llabs(ahead) > CLOCK_SLACK) {
		snprintf(clock, sizeof(clock),
			 "this machine's clock is %lld minutes %s the server's",
			 (llabs(ahead) + 30) / 60, ahead > 0 ? "ahead of" : "behind");
		cause = (struct cause){ code, -EACCES, clock };
	}
	if (cause.code || cause.error != -EACCES)
		advice = NULL;
	lt_error_set(&r->error, cause.error, "%s (HTTP %d%s%s%s)%s%s", cause.text, r->status,
		     *code ? " " : "", code, r->elsewhere ? ", after a redirect" : "",
		     advice ? "; " : "", advice ? advice : "");
}
