/* SPDX-License-Identifier: MIT */
/* The parts of a URL, and keeping the secret ones out of names and messages. */
#ifndef LT_BASE_URL_H
#define LT_BASE_URL_H

#include "base/path.h"

/* What a URL may have unescaped, besides letters, digits and "-._~". */
#define LT_URL_KEPT "!#$%&'()*+,/:;=?@[]"

struct lt_url {
	struct lt_str scheme; /* with its "://" */
	struct lt_str userinfo; /* without its "@" */
	struct lt_str host; /* with any port */
	struct lt_str path;
	struct lt_str query; /* with its "?", and without any fragment */
};

/* The length of what comes before "://", or 0 if @name is not written as a URL. */
size_t lt_url_scheme_length(const char *name);
bool lt_url_is_http(const char *name);

/* Only http and https have queries. A name that is no URL is all path. */
struct lt_url lt_url_split(const char *name);

/* All that comes before the path. */
static inline struct lt_str lt_url_origin(const char *name)
{
	return (struct lt_str){ name, (size_t)(lt_url_split(name).path.data - name) };
}

/*
 * Where @reference leads from the web page at @base, by RFC 3986, but with any "." and ".." left
 * for libcurl. From malloc(), or NULL.
 */
char *lt_url_resolve(const char *base, const char *reference);

/* As lt_path_redact(), and lasts to the end of the block. */
#define LT_REDACTED(name) lt_url_redacted((char[PATH_MAX + 1]){ 0 }, name)
const char *lt_url_redacted(char *buf, const char *name);

/* Takes the passwords and queries out of any URLs in a message. Returns its new length. */
size_t lt_url_scrub(char *text, size_t len);

#endif
