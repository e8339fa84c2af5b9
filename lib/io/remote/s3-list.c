// SPDX-License-Identifier: MIT
/* Listing a folder of a bucket, with ListObjectsV2. */
#include "base/error.h"
#include "base/path.h"
#include "io/remote/headers.h"
#include "io/remote/s3.h"
#include "io/remote/xml.h"

/* A page can be empty, as where a bucket has many deleted versions, but not without end. */
#define EMPTY_PAGES_MAX 1000
#define NAMES_MAX 10000000

/* Any key can be stored, but one that is no single step down from the folder is left out. */
static int add_name(struct lt_listing *out, char *key, bool encoded, const char *prefix,
		    enum lt_name_kind kind, struct lt_error *err)
{
	size_t len = encoded ? lt_url_decode(key, true) : strlen(key);
	const char *name;

	if (len != strlen(key) || !lt_str_starts(lt_cstr(key), prefix))
		return 0;
	name = key + strlen(prefix);
	if (kind == LT_NAME_FOLDER && *name && key[len - 1] == '/')
		key[len - 1] = '\0';
	if (!*name || strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
		return 0;
	return lt_listing_add(out, name, kind, err);
}

/* Returns how many there are, or an error. */
static int add_names(struct lt_listing *out, struct lt_str page, const char *prefix,
		     enum lt_name_kind kind, struct lt_error *err)
{
	bool encoded = lt_str_is(lt_xml_find(page, "EncodingType"), "url");
	bool files = kind == LT_NAME_FILE;
	struct lt_str item;
	int count = 0;

	for (; (item = lt_xml_next(&page, files ? "Contents" : "CommonPrefixes")).data; count++) {
		char *key;
		int ret = lt_xml_text(&key, lt_xml_find(item, files ? "Key" : "Prefix"), err);

		if (ret)
			return ret;
		ret = add_name(out, key, encoded, prefix, kind, err);
		free(key);
		if (ret)
			return ret;
	}
	return count;
}

int lt_s3_parse_page(struct lt_listing *out, char **token, struct lt_str page, const char *prefix,
		     struct lt_error *err)
{
	struct lt_str next = lt_xml_find(page, "NextContinuationToken");
	bool more = lt_str_is(lt_xml_find(page, "IsTruncated"), "true");
	int files, folders;

	*token = NULL;
	/* A listing that lacked some names would leave shards out in silence. */
	if (!lt_str_ends(lt_str_trim(page), "</ListBucketResult>") || (more && !next.len))
		return lt_fail(err, -EIO,
			       "the server's reply is not a whole listing; is the endpoint S3's?");
	files = add_names(out, page, prefix, LT_NAME_FILE, err);
	if (files < 0)
		return files;
	folders = add_names(out, page, prefix, LT_NAME_FOLDER, err);
	if (folders >= 0 && more) {
		int ret = lt_xml_text(token, next, err);

		if (ret)
			return ret;
	}
	return folders < 0 ? folders : files + folders;
}

static char *make_query(const char *prefix, const char *token, bool any)
{
	char *from = lt_url_encode(lt_cstr(token ? token : ""), "");
	char *under = lt_url_encode(lt_cstr(prefix), ""), *query;

	if (!from || !under ||
	    asprintf(&query, "%s%s%sdelimiter=%%2F&encoding-type=url&list-type=2%s&prefix=%s",
		     token ? "continuation-token=" : "", from, token ? "&" : "",
		     any ? "&max-keys=1" : "", under) < 0)
		query = NULL;
	free(from);
	free(under);
	return query;
}

/* Replaces *@token, and returns as lt_s3_parse_page(). */
static int list_page(struct lt_listing *out, char **token, struct lt_http_target *target,
		     const char *prefix, bool any, struct lt_error *err)
{
	char *query = make_query(prefix, *token, any), *before = *token;
	struct lt_http_request request = { .target = target, .query = query, .resumes = before };
	int ret = query ? lt_http_send(&request, err) : lt_fail_nomem(err);

	*token = NULL;
	if (!ret)
		ret = lt_s3_parse_page(out, token, lt_buffer_text(request.reply), prefix, err);
	if (before && *token && !strcmp(before, *token))
		ret = lt_fail(err, -EIO,
			      "the server sends one page of the listing again and again");
	lt_http_request_destroy(&request);
	free(before);
	free(query);
	return ret;
}

static int list_pages(struct lt_listing *out, struct lt_http_target *target, const char *prefix,
		      bool any, struct lt_error *err)
{
	unsigned int empty_pages = 0;
	bool found = false;
	char *token = NULL;
	int ret;

	do {
		size_t before = out->count;

		ret = list_page(out, &token, target, prefix, any, err);
		found |= ret > 0;
		empty_pages = out->count > before ? 0 : empty_pages + 1;
		if (ret >= 0 && (empty_pages > EMPTY_PAGES_MAX || out->count > NAMES_MAX))
			ret = lt_fail(err, -E2BIG,
				      "the listing has over %d names, or %d empty pages", NAMES_MAX,
				      EMPTY_PAGES_MAX);
	} while (ret >= 0 && token && !(any && found));
	free(token);
	if (ret < 0)
		return ret;
	return found || !*prefix ? 0 : lt_fail(err, -ENOENT, "no key starts with this name");
}

int lt_s3_list(struct lt_listing *out, struct lt_context *ctx, const char *folder, bool any,
	       struct lt_error *err)
{
	char *key = lt_s3_key(folder), *prefix = key ? lt_path_join(lt_cstr(key), "") : NULL;
	struct lt_http_target target;
	int ret = lt_s3_locate(&target, ctx, folder, true, err);

	if (target.access)
		target.advice = "listing a folder takes s3:ListBucket; a file can be named without";
	if (!ret)
		ret = prefix ? list_pages(out, &target, prefix, any, err) : lt_fail_nomem(err);
	lt_http_target_destroy(&target);
	free(prefix);
	free(key);
	return ret;
}
