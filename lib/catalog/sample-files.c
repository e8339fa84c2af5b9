// SPDX-License-Identifier: MIT
/* Listing the files of samples, and opening one. */
#include "catalog/sample-files.h"

#include "catalog/catalog.h"

static bool is_relative(const char *name)
{
	return *name != '/' && lt_scheme_of(name) == &lt_scheme_local;
}

static int add_path(struct lt_path_list *list, const char *name, bool follows, struct lt_error *err)
{
	bool *grown = lt_grow(list->follows, list->names.count, sizeof(*grown));
	char folder[PATH_MAX];
	int ret;

	if (!grown)
		return lt_fail_nomem(err);
	list->follows = grown;
	grown[list->names.count] = follows;
	/* The program may have changed its folder by the time that the file is opened. */
	if (!list->folder && is_relative(name)) {
		ret = lt_scheme_local.resolve(folder, ".");
		if (ret)
			return lt_fail_sys(err, ret, "%s: cannot find the working folder", name);
		if (!(list->folder = strdup(folder)))
			return lt_fail_nomem(err);
	}
	return lt_listing_add(&list->names, name, LT_NAME_FILE, err);
}

static int add_matches(struct lt_path_list *list, struct lt_opener opener, const char *pattern,
		       struct lt_error *err)
{
	struct lt_listing found = { 0 };
	size_t first = list->names.count;
	int ret = lt_pattern_expand(&found, opener, pattern, err);

	for (size_t i = 0; !ret && i < found.count; i++) {
		const char *name = found.entries[i].name;
		bool follows = list->names.count > first;
		const char *last = follows ? list->names.entries[list->names.count - 1].name : "";

		if (found.entries[i].kind == LT_NAME_FOLDER || !lt_match_counts(&found, name))
			continue;
		ret = lt_str_equal(lt_path_stem(last), lt_path_stem(name)) ?
			      lt_fail_two_formats(last, name, err) :
			      add_path(list, name, follows, err);
	}
	lt_listing_destroy(&found);
	if (ret || list->names.count > first)
		return ret;
	lt_fail(err, -ENOENT, "%s: " LT_NO_MATCH, pattern);
	return lt_scheme_explain_missing(pattern, err);
}

int lt_path_list_new(struct lt_path_list **out, const char *const *paths, size_t count,
		     struct lt_context *ctx, struct lt_error *err)
{
	struct lt_path_list *list = calloc(1, sizeof(*list));
	struct lt_listings listings = { 0 };
	struct lt_opener opener = { .ctx = ctx, .listings = &listings };
	struct lt_listing pins = { 0 };
	int ret = 0;

	if (!list)
		return lt_fail_nomem(err);
	atomic_init(&list->refs, 1);
	for (size_t i = 0; !ret && i < count; i++) {
		char *name;

		ret = paths[i] ? lt_scheme_pin(&name, &pins, ctx, paths[i], err) :
				 lt_fail(err, -EINVAL, "path %zu is NULL", i);
		if (ret)
			break;
		if (lt_is_pattern(opener, name))
			ret = add_matches(list, opener, name, err);
		else if (count == 1 && lt_name_is_folder(opener, name))
			ret = lt_fail(
				err, -EISDIR,
				"%s: a folder is no sample; give a pattern of its files, such as %s/*.npy",
				name, name);
		else
			ret = add_path(list, name, false, err);
		free(name);
	}
	lt_listing_destroy(&pins);
	lt_listings_destroy(&listings);
	if (ret)
		lt_path_list_unref(list);
	else
		*out = list;
	return ret;
}

void lt_path_list_unref(struct lt_path_list *list)
{
	if (!list || !lt_refs_put(&list->refs))
		return;
	lt_listing_destroy(&list->names);
	free(list->follows);
	free(list->folder);
	free(list);
}

/* A file with another ending may belong with others, as Megatron's tokens do with their index. */
static bool stands_alone(const char *path)
{
	static const char *const endings[] = { ".npy", ".npz", ".pt", ".pth", ".safetensors" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (lt_str_ends(lt_cstr(path), endings[i]))
			return true;
	return false;
}

/* Whatever is wrong with a file is left for the usual open to find, and to explain. */
static bool open_small(struct lt_file **out, const struct lt_open_call *call, const char *path,
		       char *buffer)
{
	const struct lt_scheme *scheme = lt_scheme_of(path);
	struct lt_memory *memory;
	size_t size;
	int ret;

	if (!buffer || !scheme->read_small || !stands_alone(path))
		return false;
	size = scheme->read_small(buffer, LT_SMALL_FILE, path);
	if (!size ||
	    (!call->opener.unchecked && lt_name_may_exist(call->opener, LT_SUMS_OF(path))) ||
	    lt_memory_new(&memory, call->opts.context, path, buffer, size, NULL))
		return false;
	ret = lt_file_new(out, call, &memory->source, path, NULL);
	lt_source_unref(&memory->source);
	return !ret;
}

int lt_path_list_open(struct lt_file **out, const struct lt_path_list *list, size_t index,
		      uint64_t flags, char *buffer, struct lt_context *ctx, struct lt_error *err)
{
	const struct lt_open_call call = {
		.opts = { .size = sizeof(call.opts), .context = ctx, .flags = flags },
		.opener = { .ctx = ctx, .unchecked = flags & LT_FILE_NO_VERIFY },
	};
	const char *path = list->names.entries[index].name;
	char whole[PATH_MAX + 1];

	if (list->folder && is_relative(path))
		path = lt_path_format(whole, "%s/%s", list->folder, path);
	return open_small(out, &call, path, buffer) ? 0 : lt_file_new(out, &call, NULL, path, err);
}
