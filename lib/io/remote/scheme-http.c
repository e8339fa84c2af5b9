// SPDX-License-Identifier: MIT
/* The schemes http and https. A name is a URL, with its escapes. There is no way to list. */
#include "base/error.h"
#include "base/url.h"
#include "io/remote/file.h"
#include "io/remote/headers.h"
#include "io/url-scope.h"

static int use_password(struct lt_http_target *target, struct lt_str userinfo, struct lt_error *err)
{
	struct lt_grant grant = { .user = strndup(userinfo.data, userinfo.len) };
	char *colon = grant.user ? strchrnul(grant.user, ':') : NULL;

	if (!colon || !(grant.password = strdup(colon + !!*colon))) {
		lt_grant_destroy(&grant);
		return lt_fail_nomem(err);
	}
	*colon = '\0';
	lt_url_decode(grant.user, false);
	lt_url_decode(grant.password, false);
	return lt_access_new(&target->access, &grant, NULL, NULL, NULL, err);
}

/* Destroy the target even if this fails. */
static int locate(struct lt_http_target *target, struct lt_context *ctx, const char *name,
		  struct lt_error *err)
{
	struct lt_url url = lt_url_in_scope(name);
	char *path = lt_url_encode(url.path, LT_URL_KEPT);
	char *query = lt_url_encode(url.query, LT_URL_KEPT), *whole;
	int ret;

	*target = (struct lt_http_target){ 0 };
	if (!url.host.len) {
		ret = lt_fail(err, -EINVAL, "the URL has no host");
	} else if (path && query &&
		   asprintf(&whole, "%.*s%.*s%s%s", (int)url.scheme.len, url.scheme.data,
			    (int)url.host.len, url.host.data, path, query) >= 0) {
		ret = lt_http_target_init(target, ctx, whole, err);
		free(whole);
	} else {
		ret = lt_fail_nomem(err);
	}
	free(path);
	free(query);
	if (!ret && url.userinfo.len)
		ret = use_password(target, url.userinfo, err);
	if (url.query.len)
		target->advice = "the URL's signature may have expired";
	else if (!url.userinfo.len)
		target->advice = "the URL has no password and no signed query";
	return ret;
}

/* What a host's own URL leads to would have other hosts as its neighbours. */
static bool names_folder(const char *name)
{
	struct lt_str path = lt_url_split(name).path;

	return !path.len || path.data[path.len - 1] == '/';
}

static int http_open(struct lt_source **out, struct lt_context *ctx, const char *name,
		     struct lt_error *err)
{
	struct lt_http_target target;
	const char *shown = LT_REDACTED(name);
	int ret;

	if (names_folder(name))
		return lt_fail_sys(err, -EISDIR, "%s", shown);
	ret = locate(&target, ctx, name, err);
	if (!ret)
		return lt_remote_open(out, shown, &target, NULL, err);
	lt_http_target_destroy(&target);
	return lt_fail_in(err, ret, "%s", shown);
}

static int http_probe(struct lt_name_info *out, struct lt_context *ctx, const char *name,
		      bool follow)
{
	struct lt_http_target target = { 0 };
	int ret = names_folder(name) ? -EISDIR : locate(&target, ctx, name, NULL);

	if (!ret)
		ret = lt_remote_probe(&target);
	lt_http_target_destroy(&target);
	*out = (struct lt_name_info){ .kind = ret ? LT_NAME_FOLDER : LT_NAME_FILE };
	return ret == -EISDIR ? 0 : ret;
}

const struct lt_scheme lt_scheme_http = {
	.name = "http",
	.depth = LT_REMOTE_OPENS,
	.open = http_open,
	.probe = http_probe,
};

const struct lt_scheme lt_scheme_https = {
	.name = "https",
	.depth = LT_REMOTE_OPENS,
	.open = http_open,
	.probe = http_probe,
};
