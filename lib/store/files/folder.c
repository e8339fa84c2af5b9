// SPDX-License-Identifier: MIT
/* Listing a folder and removing a file, in any scheme. */
#include <lazytensor/store.h>

#include "base/error.h"
#include "base/opts.h"
#include "base/path.h"
#include "io/cancel.h"
#include "io/scheme.h"

static int take_opts(struct lt_store_opts *opts, struct lt_cancel *token,
		     const struct lt_store_opts *user, struct lt_error *err)
{
	int ret = lt_opts_copy(opts, sizeof(*opts), user, err);

	if (ret)
		return ret;
	*token = (struct lt_cancel){ .report = opts->progress,
				     .report_arg = opts->progress_arg,
				     .progress.size = sizeof(token->progress) };
	return lt_flags_check(opts->flags, 0, err);
}

int lt_folder_list(const char *folder, lt_name_fn *fn, void *arg, const struct lt_store_opts *user,
		   struct lt_error *err)
{
	struct lt_cancel token, *before;
	struct lt_store_opts opts;
	struct lt_listing listing;
	int ret = take_opts(&opts, &token, user, err);

	if (ret)
		return ret;
	before = lt_cancel_enter(&token);
	ret = lt_scheme_list(&listing, opts.context, folder, err);
	lt_cancel_enter(before);
	if (ret)
		return lt_fail_in(err, ret, "%s", folder);
	for (size_t i = 0; !ret && i < listing.count; i++)
		if (fn(listing.entries[i].name, listing.entries[i].kind == LT_NAME_FOLDER, arg))
			ret = lt_fail(err, -ECANCELED, "%s: stopped by the caller", folder);
	lt_listing_destroy(&listing);
	return ret;
}

int lt_file_remove(const char *path, const struct lt_store_opts *user, struct lt_error *err)
{
	const struct lt_scheme *scheme = lt_scheme_of(path);
	struct lt_cancel token, *before;
	struct lt_store_opts opts;
	int ret = take_opts(&opts, &token, user, err);

	if (ret)
		return ret;
	if (!scheme->remove)
		return lt_fail(err, -ENOTSUP, "%s: the scheme '%s' can only be read", path,
			       scheme->name);
	opts.context = lt_context_or_default(opts.context);
	before = lt_cancel_enter(&token);
	/* A file goes before its checksums, so that it is never there without them. */
	ret = scheme->remove(opts.context, path, err);
	if (!ret)
		ret = scheme->remove(opts.context, LT_SUMS_OF(path), err);
	lt_cancel_enter(before);
	return ret ? lt_fail_in(err, ret, "%s", path) : 0;
}
