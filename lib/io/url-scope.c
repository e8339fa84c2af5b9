// SPDX-License-Identifier: MIT
/* The URL that this thread is opening. */
#include "io/url-scope.h"

static _Thread_local const char *scope;

const char *lt_url_scope_enter(const char *url)
{
	const char *before = scope;

	scope = url;
	return before;
}

const char *lt_url_scope(void)
{
	return scope;
}

struct lt_url lt_url_in_scope(const char *name)
{
	struct lt_url url = lt_url_split(name), given = lt_url_split(scope ? scope : "");
	size_t len = given.path.len;

	while (len && given.path.data[len - 1] != '/')
		len--;
	if (url.userinfo.len || url.query.len || !lt_str_equal(url.scheme, given.scheme) ||
	    !lt_str_equal(url.host, given.host) || url.path.len < len ||
	    memcmp(url.path.data, given.path.data, len) != 0)
		return url;
	url.userinfo = given.userinfo;
	url.query = given.query;
	return url;
}
