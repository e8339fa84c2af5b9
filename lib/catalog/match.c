// SPDX-License-Identifier: MIT
/* The paths that a pattern matches, for a caller that opens them by itself. */
#include "catalog/call.h"
#include "catalog/catalog.h"

static bool is_wanted(const struct lt_listed *entry)
{
	return entry->kind != LT_NAME_FOLDER && !lt_str_ends(lt_cstr(entry->name), LT_SUMS_ENDING);
}

/* The texts follow the array, so that one free() releases both. */
static int copy_paths(char ***out, size_t *count, const struct lt_listing *found,
		      const char *pattern, struct lt_error *err)
{
	size_t size = (found->count + 1) * sizeof(char *);
	char **paths, *text;

	for (size_t i = 0; i < found->count; i++)
		size += strlen(found->entries[i].name) + 1;
	paths = calloc(1, size);
	if (!paths)
		return lt_fail_nomem_in(err, pattern);
	text = (char *)(paths + found->count + 1);
	*count = 0;
	for (size_t i = 0; i < found->count; i++) {
		if (!is_wanted(&found->entries[i]))
			continue;
		paths[(*count)++] = text;
		text = stpcpy(text, found->entries[i].name) + 1;
	}
	*out = paths;
	return 0;
}

int lt_paths_match(char ***out, size_t *count, const char *pattern, const struct lt_file_opts *opts,
		   struct lt_error *err)
{
	struct lt_listing found = { 0 };
	struct lt_open_call call;
	int ret = lt_open_call_begin(&call, opts, err);

	if (ret)
		return ret;
	ret = lt_open_call_result(lt_pattern_expand(&found, call.opener, pattern, err), pattern,
				  err);
	if (!ret)
		ret = copy_paths(out, count, &found, pattern, err);
	lt_listing_destroy(&found);
	lt_open_call_end(&call);
	return ret;
}
