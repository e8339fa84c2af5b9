// SPDX-License-Identifier: MIT
/* The URL of a bucket or an object, and the region that it is in. */
#include "io/remote/s3.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/path.h"
#include "base/url.h"
#include "io/remote/headers.h"
#include "io/remote/xml.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"
#define REGIONS 64

/* The regions that servers have corrected us to, so that each open need not be corrected again. */
static struct {
	uint64_t bucket;
	char region[LT_REGION_MAX];
} regions[REGIONS];
static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;

/* It goes into a host's name. */
static bool is_region(struct lt_str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!text.data[i] || text.data[i] == '.' || !strchr(NAME_CHARACTERS, text.data[i]))
			return false;
	return text.len && text.len < LT_REGION_MAX;
}

static const char *key_of(const char *name)
{
	const char *end = strchrnul(strstr(name, "://") + 3, '/');

	return end + !!*end;
}

char *lt_s3_key(const char *name)
{
	const char *from = key_of(name);
	char *key = malloc(strlen(from) + 1), *to = key;

	for (size_t len; key && *from; from += len) {
		len = strcspn(from, "/");
		len += from[len] == '/';
		if (strncmp(from, "./", len) != 0)
			to = mempcpy(to, from, len);
	}
	if (key)
		*to = '\0';
	return key;
}

/* Only a host of AWS has the region in its name. False if memory has run out. */
static bool move_to(struct lt_http_target *target, const char *region)
{
	const char *old = LT_PATH("s3.%s.amazonaws.com", target->region);
	struct lt_str origin = lt_url_origin(target->url);
	const char *at = memmem(origin.data, origin.len, old, strlen(old));
	char *url;

	if (at) {
		if (asprintf(&url, "%.*ss3.%s.amazonaws.com%s", (int)(at - target->url),
			     target->url, region, at + strlen(old)) < 0)
			return false;
		free(target->url);
		target->url = url;
	}
	snprintf(target->region, sizeof(target->region), "%s", region);
	return true;
}

static int judge_region(struct lt_http_request *r)
{
	struct lt_http_target *target = r->target;
	struct lt_str told = lt_http_header(r, "x-amz-bucket-region");
	char region[LT_REGION_MAX];
	bool moved;

	if (!told.len)
		told = lt_xml_find(lt_buffer_text(r->reply), "Region");
	if (r->status > 400 || r->elsewhere || !is_region(told) || lt_str_is(told, r->region))
		return 0;
	snprintf(region, sizeof(region), "%.*s", (int)told.len, told.data);
	lt_lock(&target->lock);
	moved = move_to(target, region);
	lt_unlock(&target->lock);
	lt_lock(&regions_lock);
	regions[target->bucket % REGIONS].bucket = target->bucket;
	memcpy(regions[target->bucket % REGIONS].region, region, sizeof(region));
	lt_unlock(&regions_lock);
	return moved ? 1 : lt_fail_nomem(&r->error);
}

static int recall_region(struct lt_http_target *target, struct lt_error *err)
{
	bool done = true;

	lt_lock(&regions_lock);
	if (regions[target->bucket % REGIONS].bucket == target->bucket)
		done = move_to(target, regions[target->bucket % REGIONS].region);
	lt_unlock(&regions_lock);
	return done ? 0 : lt_fail_nomem(err);
}

/* Into PATH_MAX + 1 bytes, with no slash at its end. */
static int bucket_url(char *out, const struct lt_s3_settings *s, const char *region,
		      const char *bucket, struct lt_error *err)
{
	const char *style = s->addressing_style ? s->addressing_style : "auto";
	const char *usual = LT_PATH("https://s3.%s.amazonaws.com%s", region,
				    lt_str_starts(lt_cstr(region), "cn-") ? ".cn" : "");
	struct lt_url url = lt_url_split(s->endpoint ? s->endpoint : usual);
	/* A certificate's wildcard does not cover a name with a dot in it. */
	bool in_host = !bucket[strspn(bucket, HOST_CHARACTERS)] &&
		       (s->endpoint ? !strcmp(style, "virtual") : strcmp(style, "path") != 0);

	if (s->endpoint &&
	    (!lt_url_is_http(s->endpoint) || !url.host.len || url.userinfo.len || url.query.len))
		return lt_fail(err, -EINVAL,
			       "the endpoint for S3 is not of the form http(s)://HOST[:PORT]");
	while (lt_str_ends(url.path, "/"))
		url.path.len--;
	lt_path_format(out, "%.*s%s%s%.*s%.*s%s%s", (int)url.scheme.len, url.scheme.data,
		       in_host ? bucket : "", in_host ? "." : "", (int)url.host.len, url.host.data,
		       (int)url.path.len, url.path.data, in_host ? "" : "/", in_host ? "" : bucket);
	return 0;
}

static int init_target(struct lt_http_target *target, struct lt_context *ctx, const char *base,
		       const char *name, bool bucket_only, struct lt_error *err)
{
	char *key = bucket_only ? strdup("") : lt_s3_key(name);
	char *encoded = key ? lt_url_encode(lt_cstr(key), "/") : NULL, *url;
	int ret;

	if (encoded && asprintf(&url, "%s/%s", base, encoded) >= 0) {
		ret = lt_http_target_init(target, ctx, url, err);
		free(url);
	} else {
		ret = lt_fail_nomem(err);
	}
	free(key);
	free(encoded);
	return ret;
}

static int apply_settings(struct lt_http_target *target, struct lt_context *ctx,
			  struct lt_s3_settings *s, const char *name, bool bucket_only,
			  struct lt_error *err)
{
	const char *start = strstr(name, "://") + 3, *region = s->region ? s->region : "us-east-1";
	const char *bucket = LT_PATH("%.*s", (int)strcspn(start, "/"), start);
	char base[PATH_MAX + 1];
	int ret;

	if (!*bucket || *bucket == '.' || bucket[strspn(bucket, NAME_CHARACTERS)])
		return lt_fail(err, -EINVAL, "%s",
			       strchr(start, '@') ? "keys cannot be given in an s3:// name" :
						    "it has no valid name of a bucket");
	/* In a URL, it would lead to another key, or to another bucket. */
	if (strstr(start, "/../") || lt_str_ends(lt_cstr(start), "/.."))
		return lt_fail(err, -EINVAL, "a key cannot have '..' as a folder");
	if (!is_region(lt_cstr(region)))
		return lt_fail(err, -EINVAL, "'%s' is not the name of a region", region);
	ret = bucket_url(base, s, region, bucket, err);
	if (!ret)
		ret = init_target(target, ctx, base, name, bucket_only, err);
	if (ret)
		return ret;
	snprintf(target->region, sizeof(target->region), "%s", region);
	target->signs = true;
	target->bucket = lt_checksum(base, strlen(base));
	target->judge = judge_region;
	target->advice = s->advice;
	target->access = lt_access_ref(s->access);
	if (s->ca_file) {
		free(target->ca_file);
		target->ca_file = s->ca_file;
		s->ca_file = NULL;
	}
	return recall_region(target, err);
}

int lt_s3_locate(struct lt_http_target *target, struct lt_context *ctx, const char *name,
		 bool bucket_only, struct lt_error *err)
{
	struct lt_s3_settings settings;
	int ret = lt_s3_settings_read(&settings, ctx, err);

	*target = (struct lt_http_target){ 0 };
	if (!ret)
		ret = apply_settings(target, ctx, &settings, name, bucket_only, err);
	lt_s3_settings_destroy(&settings);
	return ret;
}
