// SPDX-License-Identifier: MIT
/* Splits and joins URLs as text. libcurl does all else with them, and may not be loaded. */
#include "base/url.h"

#include <ctype.h>
#include <strings.h>

#define SCHEME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."

size_t lt_url_scheme_length(const char *name)
{
	size_t len = *name == '/' ? 0 : strspn(name, SCHEME_CHARACTERS);

	return strncmp(name + len, "://", 3) != 0 ? 0 : len;
}

bool lt_url_is_http(const char *name)
{
	return !strncasecmp(name, "http://", 7) || !strncasecmp(name, "https://", 8);
}

static struct lt_str between(const char *start, const char *end)
{
	return (struct lt_str){ start, (size_t)(end - start) };
}

/* A secret key often has a slash in it, which ends the authority at what is then no port. */
static const char *end_of_userinfo(const char *start, const char *stops)
{
	size_t len = strcspn(start, stops);
	const char *at = memrchr(start, '@', len), *colon = memchr(start, ':', len);

	if (at || !colon || *start == '[' ||
	    (colon + 1 < start + len && colon + 1 + strspn(colon + 1, "0123456789") == start + len))
		return at;
	return strchr(colon, '@');
}

struct lt_url lt_url_split(const char *name)
{
	size_t len = lt_url_scheme_length(name);
	const char *stops = lt_url_is_http(name) ? "/?#" : "/";
	const char *start = name + len + 3, *at, *host, *path, *query;

	if (!len)
		return (struct lt_url){
			{ name, 0 }, { name, 0 }, { name, 0 }, lt_cstr(name), { name, 0 }
		};
	at = end_of_userinfo(start, stops);
	host = at ? at + 1 : start;
	path = host + strcspn(host, stops);
	query = path + strcspn(path, stops + 1);
	return (struct lt_url){ between(name, start), between(start, at ? at : start),
				between(host, path), between(path, query),
				between(query, strchrnul(query, '#')) };
}

char *lt_url_resolve(const char *base, const char *reference)
{
	struct lt_url url = lt_url_split(base);
	size_t scheme = strspn(reference, SCHEME_CHARACTERS);
	const char *slash = memrchr(url.path.data, '/', url.path.len), *end, *joint = "";
	char *whole;

	if (isalpha((unsigned char)*reference) && reference[scheme] == ':') {
		end = base;
	} else if (!strncmp(reference, "//", 2)) {
		end = base + strcspn(base, "/");
	} else if (*reference == '/') {
		end = url.path.data;
	} else if (*reference == '?') {
		end = url.query.data;
	} else if (*reference == '#' || !*reference) {
		end = url.query.data + url.query.len;
	} else {
		end = slash ? slash : url.path.data;
		joint = "/";
	}
	if (asprintf(&whole, "%.*s%s%s", (int)(end - base), base, joint, reference) < 0)
		return NULL;
	return whole;
}

size_t lt_path_redact(char *buf, size_t size, const char *path)
{
	struct lt_url url = lt_url_split(path);

	/* Every open asks twice, and printing a local path would be a large part of a small one. */
	if (!url.scheme.len && (!size || url.path.len < size)) {
		if (size)
			memmove(buf, path, url.path.len + 1);
		return url.path.len;
	}
	return (size_t)snprintf(buf, size, "%.*s%.*s", (int)url.scheme.len, url.scheme.data,
				(int)(url.host.len + url.path.len), url.host.data);
}

const char *lt_url_redacted(char *buf, const char *name)
{
	if (!lt_url_scheme_length(name))
		return name;
	lt_path_redact(buf, PATH_MAX + 1, name);
	return buf;
}

/* A URL in a message ends at a space, less the punctuation that the message puts after it. */
static char *end_in_message(char *start)
{
	char *end = strchrnul(start, ' ');

	while (end > start && strchr(":;,')", end[-1]))
		end--;
	return end;
}

static struct lt_url split_up_to(char *start, char *end)
{
	char after = *end;
	struct lt_url url;

	*end = '\0';
	url = lt_url_split(start);
	*end = after;
	return url;
}

/*
 * A name may have spaces, and ends at the ": " before the cause. Returns that place if it comes
 * after @end, with no quoted word or other URL between, and the name then has a secret. Or @end.
 */
static char *end_of_spaced_name(char *start, char *end)
{
	char *at = end;
	struct lt_url url;

	for (; strncmp(at, ": ", 2) != 0; at++)
		if (!*at || !strncmp(at, " '", 2) || !strncmp(at, "://", 3))
			return end;
	url = split_up_to(start, at);
	return url.userinfo.len || url.query.len ? at : end;
}

size_t lt_url_scrub(char *text, size_t len)
{
	char *to = text, *at = text;

	if (!strstr(text, "://"))
		return len;
	while (*at) {
		size_t word = strspn(at, SCHEME_CHARACTERS);
		char *end = at + (word ? word : 1);
		struct lt_url url;

		if (!word || strncmp(end, "://", 3) != 0) {
			while (at < end)
				*to++ = *at++;
			continue;
		}
		end = end_of_spaced_name(at, end_in_message(end + 3));
		url = split_up_to(at, end);
		to = (char *)memmove(to, url.scheme.data, url.scheme.len) + url.scheme.len;
		to = (char *)memmove(to, url.host.data, url.host.len + url.path.len) +
		     url.host.len + url.path.len;
		at = end;
	}
	*to = '\0';
	return (size_t)(to - text);
}
