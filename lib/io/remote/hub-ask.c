// SPDX-License-Identifier: MIT
/* The three questions that are put to the Hub: a revision's commit, a folder's list, and a file. */
#include <strings.h>

#include "base/error.h"
#include "base/url.h"
#include "io/remote/headers.h"
#include "io/remote/hub.h"

#define ENDPOINT "https://huggingface.co"
#define REDIRECTS_MAX 10
/* Of a thousand entries each. */
#define PAGES_MAX 1000

int lt_hub_init(struct lt_hub *hub, struct lt_context *ctx, struct lt_error *err)
{
	const char *given = lt_variable("HF_ENDPOINT");
	struct lt_str endpoint = lt_cstr(given ? given : ENDPOINT);
	struct lt_url url = lt_url_split(endpoint.data);

	*hub = (struct lt_hub){ .ctx = ctx };
	if (!lt_url_is_http(endpoint.data) || !url.host.len || url.userinfo.len || url.query.len)
		return lt_fail(
			err, -EINVAL,
			"HF_ENDPOINT must be an http or https URL, with no password or query");
	while (lt_str_ends(endpoint, "/"))
		endpoint.len--;
	hub->endpoint = lt_url_encode(endpoint, LT_URL_KEPT);
	return hub->endpoint ? lt_hub_token(&hub->token, ctx, err) : lt_fail_nomem(err);
}

void lt_hub_destroy(struct lt_hub *hub)
{
	free(hub->endpoint);
	free(hub->token);
}

/* ENDPOINT/@start/OWNER/NAME/@action/REVISION/@path */
static char *make_url(const struct lt_hub *hub, const char *start, const struct lt_hub_name *name,
		      const char *action, const char *path, const char *unescaped)
{
	char *revision = lt_url_encode(lt_cstr(name->revision), "");
	char *rest = lt_url_encode(lt_cstr(path), unescaped), *url;

	if (!revision || !rest ||
	    asprintf(&url, "%s/%s%s%.*s/%.*s/%s/%s%s%s", hub->endpoint, start, *start ? "/" : "",
		     (int)name->owner.len, name->owner.data, (int)name->name.len, name->name.data,
		     action, revision, *rest ? "/" : "", rest) < 0)
		url = NULL;
	free(revision);
	free(rest);
	return url;
}

char *lt_hub_file_url(const struct lt_hub *hub, const struct lt_hub_name *name)
{
	return make_url(hub, strcmp(name->kind, "models") ? name->kind : "", name, "resolve",
			name->path, "/");
}

char *lt_hub_list_url(const struct lt_hub *hub, const struct lt_hub_name *name, const char *folder)
{
	return make_url(hub, LT_PATH("api/%s", name->kind), name, "tree", folder, "");
}

static bool is_own(const struct lt_hub *hub, const char *url)
{
	size_t len = lt_url_origin(url).len;

	return len == lt_url_origin(hub->endpoint).len && !strncasecmp(url, hub->endpoint, len);
}

/*
 * To those without access, the Hub answers for a private repository as for one that does not exist.
 * A mirror may give no code. What a server says in words is left out, as it could repeat the token.
 */
static int explain(const struct lt_http_request *r, const struct lt_hub *hub, const char *missing,
		   struct lt_error *err)
{
	struct lt_str code = lt_http_header(r, "X-Error-Code");
	const char *remedy = hub->token ? "the token has no access to it, or is not valid" :
					  "set HF_TOKEN, or run 'hf auth login'";

	if (lt_str_is(code, "GatedRepo"))
		return lt_fail(err, -EACCES,
			       "the repository is gated (HTTP %d); ask for access on its page%s",
			       r->status,
			       hub->token ? ", as the token's user" :
					    ", and set HF_TOKEN or run 'hf auth login'");
	if (lt_str_is(code, "RevisionNotFound"))
		return lt_fail(err, -ENOENT, "the repository has no such revision (HTTP %d)",
			       r->status);
	if (lt_str_is(code, "EntryNotFound"))
		return lt_fail(err, -ENOENT, "the repository has no such file (HTTP %d)",
			       r->status);
	if (lt_str_is(code, "EgressLimitReached"))
		return lt_fail(err, -EIO, "the Hub's allowance for downloads is used up (HTTP %d)",
			       r->status);
	if (lt_str_is(code, "RepoNotFound") || r->status == 401)
		return lt_fail(err, r->error.code,
			       "no such repository, or it is private (HTTP %d); %s%s", r->status,
			       hub->token ? "then " : "if so, ", remedy);
	if (r->status == 403)
		return lt_fail(
			err, -EACCES,
			"no permission (HTTP 403); the repository may be gated, private or disabled; %s",
			remedy);
	if (r->status == 404)
		return lt_fail(err, -ENOENT, "%s (HTTP 404)", missing);
	return r->error.code;
}

/* Only the endpoint's own host gets the token. @r is to be destroyed even if this fails. */
static int send_to(struct lt_http_request *r, const struct lt_hub *hub, const char *url,
		   const char *missing, struct lt_error *err)
{
	struct lt_http_target target;
	int ret = lt_http_target_init(&target, hub->ctx, url, err);

	if (!ret && hub->token && is_own(hub, url)) {
		struct lt_grant grant = { .bearer = strdup(hub->token) };

		ret = grant.bearer ? lt_access_new(&target.access, &grant, NULL, NULL, NULL, err) :
				     lt_fail_nomem(err);
	}
	r->target = &target;
	if (!ret)
		ret = lt_http_send(r, err);
	if (ret && ret == r->error.code && r->status >= 400)
		ret = explain(r, hub, missing, err);
	r->target = NULL;
	lt_http_target_destroy(&target);
	return ret;
}

int lt_hub_ask_commit(char out[LT_HUB_COMMIT_LENGTH + 1], const struct lt_hub *hub,
		      const struct lt_hub_name *name, struct lt_error *err)
{
	char *url = make_url(hub, LT_PATH("api/%s", name->kind), name, "revision", "", "");
	/* Otherwise the reply names every file. */
	struct lt_http_request r = { .query = "expand=sha" };
	int ret = url ? send_to(&r, hub, url, "no such repository or revision", err) :
			lt_fail_nomem(err);

	if (!ret)
		ret = lt_hub_parse_commit(out, lt_buffer_text(r.reply), err);
	lt_http_request_destroy(&r);
	free(url);
	return ret;
}

/*
 * Takes one step from @file's location, and returns 1 if there are more. The Hub's own redirects
 * are for a repository that has been renamed, or a small file. A signed URL may refuse HEAD.
 */
static int follow(struct lt_hub_file *file, const struct lt_hub *hub, struct lt_error *err)
{
	struct lt_http_request r = { .method = "HEAD", .no_follow = true };
	int ret = send_to(&r, hub, file->location, "no such repository, revision or file", err);
	bool sized = !ret && lt_header_number(&file->size,
					      lt_http_header(&r, r.redirect ? "X-Linked-Size" :
									      "Content-Length"));

	if (!sized)
		file->size = LT_HTTP_UNKNOWN_SIZE;
	if (!ret && r.redirect && !strncasecmp(file->location, "https:", 6) &&
	    strncasecmp(r.redirect, "https:", 6) != 0) {
		ret = lt_fail(err, -EIO,
			      "it is redirected from https to a URL that is not encrypted");
	} else if (!ret && r.redirect) {
		free(file->location);
		file->location = r.redirect;
		r.redirect = NULL;
		ret = !sized && is_own(hub, file->location);
	}
	lt_http_request_destroy(&r);
	return ret;
}

int lt_hub_ask_file(struct lt_hub_file *out, const struct lt_hub *hub, const char *url,
		    struct lt_error *err)
{
	int ret;

	out->location = strdup(url);
	ret = out->location ? 1 : lt_fail_nomem(err);
	for (int step = 0; ret > 0; step++)
		ret = step <= REDIRECTS_MAX ? follow(out, hub, err) :
					      lt_fail(err, -EIO, "it is redirected in a loop");
	if (ret) {
		free(out->location);
		out->location = NULL;
	}
	return ret;
}

/* A mirror can pass on the Hub's own link, so only the query of that is used. */
int lt_hub_ask_entries(json_t *entries, const struct lt_hub *hub, const char *url,
		       const char *folder, struct lt_error *err)
{
	char *query = NULL;
	int ret, pages = 0;

	do {
		struct lt_http_request r = { .query = query };
		size_t before = json_object_size(entries);
		struct lt_str next;
		const char *mark;

		ret = send_to(&r, hub, url, "no such repository, revision or folder", err);
		if (ret == -ENOENT && pages)
			ret = lt_fail(err, -EIO, "a page of the list of files is missing");
		if (!ret)
			ret = lt_hub_add_page(entries, lt_buffer_text(r.reply), folder, err);
		free(query);
		query = NULL;
		next = lt_hub_next_page(lt_http_header(&r, "Link"));
		mark = next.len ? memchr(next.data, '?', next.len) : NULL;
		if (!ret && next.data && (!mark || json_object_size(entries) == before))
			ret = lt_fail(err, -EIO, "the list of files does not end");
		else if (!ret && mark && ++pages == PAGES_MAX)
			ret = lt_fail(err, -E2BIG, "the list of files has over %d pages",
				      PAGES_MAX);
		else if (!ret && mark &&
			 !(query = lt_url_encode(
				   (struct lt_str){ mark + 1,
						    (size_t)(next.data + next.len - mark - 1) },
				   LT_URL_KEPT)))
			ret = lt_fail_nomem(err);
		lt_http_request_destroy(&r);
	} while (query);
	return ret;
}
