// SPDX-License-Identifier: MIT
/* The parsers of what servers send and of AWS's files, called directly, as no server is needed. */
#include "base/url.h"
#include "io/remote/attempt.h"
#include "io/remote/headers.h"
#include "io/remote/s3-upload.h"

/* Last, since its global err would be shadowed in the headers above. */
#include "fuzz.h"

static struct lt_str text_of(struct bytes input)
{
	return (struct lt_str){ input.data, input.size };
}

/* A part must lie within its input, and on one line. */
static void check_part(struct lt_str part, struct bytes input)
{
	if (!part.len)
		return;
	MUST(part.data >= input.data && part.data + part.len <= input.data + input.size);
	MUST(!memchr(part.data, '\n', part.len));
}

void fuzz_listing(struct bytes input)
{
	struct lt_listing listing = { 0 };
	char *token;
	int ret = lt_s3_parse_page(&listing, &token, text_of(input), "d/", &err);

	MUST(ret == -EIO || ret >= (int)listing.count);
	for (size_t i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i].name;

		MUST(*name && !strchr(name, '/') && strcmp(name, "..") != 0);
	}
	lt_listing_destroy(&listing);
	free(token);
}

/* Takes @etag, which goes into XML and into a header. */
static void check_etag(int ret, char *etag)
{
	MUST(ret ? ret == -EIO && !etag :
		   *etag && !strpbrk(etag, "<>& ") && !lt_str_has_controls(lt_cstr(etag)));
	free(etag);
}

/* The headers of a reply to an upload, and its body. */
void fuzz_upload(struct bytes input)
{
	struct bytes headers = next_part(&input);
	struct lt_http_request r = { .target = &(struct lt_http_target){ 0 },
				     .status = 200,
				     .reply = { input.data, input.size } };
	char *id = NULL, *of_part = NULL, *of_whole = NULL;
	int ret = lt_s3_parse_begun(&id, lt_buffer_text(r.reply), &err);

	MUST(ret ? ret == -EIO : *id && !strpbrk(id, "/?#&= \r\n"));
	free(id);
	ret = lt_s3_keep_etag(&of_part, lt_header_find(text_of(headers), "ETag"), &err);
	check_etag(ret, of_part);
	ret = lt_s3_parse_completed(&of_whole, lt_buffer_text(r.reply), &err);
	check_etag(ret, of_whole);
	lt_http_explain(&r);
	MUST(r.error.code < 0 && !lt_str_has_controls(lt_cstr(r.error.message)));
}

void fuzz_profile(struct bytes input)
{
	for (unsigned int i = 0; i < 8; i++)
		check_part(lt_profile_find(text_of(input), i & 1 ? "profile" : NULL, "p",
					   i & 2 ? "s3" : NULL, i & 4 ? "key" : NULL),
			   input);
}

void fuzz_headers(struct bytes input)
{
	struct lt_str value = lt_header_find(text_of(input), "Content-Range");
	struct lt_content_range range;

	check_part(value, input);
	if (lt_header_range(&range, value))
		MUST(range.from < range.to && range.to <= range.size && range.size <= INT64_MAX);
	MUST(lt_header_rate_limit(lt_header_find(text_of(input), "RateLimit")) <= INT64_MAX);
}

/* Credentials follow a redirect within an origin, so only a scheme or "//" may change that. */
static void check_resolved(const char *base, const char *reference)
{
	char *whole = lt_url_resolve(base, reference);
	size_t len = lt_url_origin(base).len;

	MUST(whole);
	MUST(!strcmp(whole, reference) || !strncmp(reference, "//", 2) ||
	     (lt_url_origin(whole).len == len && !strncmp(whole, base, len)));
	free(whole);
}

void fuzz_url(struct bytes input)
{
	char *text = strndup(input.data, input.size), *encoded = lt_url_encode(text_of(input), "");
	char *redacted = text ? malloc(strlen(text) + 1) : NULL;

	MUST(encoded && redacted && !strpbrk(encoded, "/?#@ \r\n"));
	MUST(lt_url_decode(encoded, true) == input.size &&
	     !memcmp(encoded, input.data, input.size));
	MUST(lt_path_redact(redacted, strlen(text) + 1, text) <= strlen(text));
	MUST(!lt_url_is_http(text) || !strpbrk(redacted, "?#"));
	check_resolved("https://host:1/a/b?c", text);
	free(lt_url_resolve(text, "file"));
	MUST(lt_url_scrub(text, strlen(text)) <= input.size);
	lt_url_decode(text, false);
	free(redacted);
	free(encoded);
	free(text);
}
