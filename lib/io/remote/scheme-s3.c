// SPDX-License-Identifier: MIT
/* The scheme s3. A folder is the part of some keys before a slash. */
#include "base/error.h"
#include "io/remote/file.h"
#include "io/remote/s3-upload.h"

static bool names_folder(const struct lt_http_target *target)
{
	return lt_str_ends(lt_cstr(target->url), "/");
}

static int s3_open(struct lt_source **out, struct lt_context *ctx, const char *name,
		   struct lt_error *err)
{
	struct lt_http_target target;
	int ret = lt_s3_locate(&target, ctx, name, false, err);

	if (!ret && names_folder(&target))
		ret = lt_fail(err, -EISDIR, "%s", lt_strerror(-EISDIR));
	if (!ret)
		return lt_remote_open(out, name, &target, NULL, err);
	lt_http_target_destroy(&target);
	return lt_fail_in(err, ret, "%s", name);
}

static int s3_probe(struct lt_name_info *out, struct lt_context *ctx, const char *name, bool follow)
{
	struct lt_listing listing = { 0 };
	struct lt_http_target target;
	int listed, ret = lt_s3_locate(&target, ctx, name, false, NULL);
	bool folder = !ret && names_folder(&target);

	if (!ret && !folder)
		ret = lt_remote_probe(&target);
	lt_http_target_destroy(&target);
	*out = (struct lt_name_info){ .kind = folder || ret ? LT_NAME_FOLDER : LT_NAME_FILE };
	/* A name with a slash at its end is left for its listing to find, or to say why not. */
	if (ret != -ENOENT && ret != -EACCES)
		return ret;
	listed = lt_s3_list(&listing, ctx, name, true, NULL);
	lt_listing_destroy(&listing);
	return listed == -ENOENT || listed == -EACCES ? ret : listed;
}

static int s3_list(struct lt_listing *out, struct lt_context *ctx, const char *folder,
		   struct lt_error *err)
{
	return lt_s3_list(out, ctx, folder, false, err);
}

const struct lt_scheme lt_scheme_s3 = {
	.name = "s3",
	.depth = LT_REMOTE_OPENS,
	.open = s3_open,
	.probe = s3_probe,
	.list = s3_list,
	.begin = lt_s3_begin,
	.remove = lt_s3_remove,
};
