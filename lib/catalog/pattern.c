// SPDX-License-Identifier: MIT
/* Expanding patterns. glibc's glob() has no **, and frees memory twice if it runs out. */
#include <jansson.h>
#include <stdlib.h>

#include "base/error.h"
#include "catalog/catalog.h"

/* Adds the paths in @folder, which is empty or ends in a slash, whose names match. */
static int add_matches(struct lt_listing *paths, struct lt_opener opener, const char *folder,
		       const char *pattern, struct lt_error *err)
{
	struct lt_listing listing;
	int ret = lt_list(&listing, opener, *folder ? folder : ".", err);

	if (ret == -ENOENT || ret == -ENOTDIR)
		return 0;
	/* A folder that cannot be listed would leave shards out in silence. */
	if (ret)
		return lt_fail_in(err, ret, "%s%s: cannot list a folder", folder, pattern);
	for (size_t i = 0; !ret && i < listing.count; i++)
		if (!fnmatch(pattern, listing.entries[i].name, FNM_PERIOD))
			ret = lt_listing_add(paths,
					     LT_PATH("%s%s", folder, listing.entries[i].name),
					     listing.entries[i].kind, err);
	lt_listing_destroy(&listing);
	return ret;
}

/*
 * @seen maps the id of each folder to the first path that it was reached by. Returns 1 if @path is
 * that one, 0 if it is not, or an error.
 */
static int is_first_path(json_t *seen, const char *path, const struct lt_name_info *info,
			 struct lt_error *err)
{
	const char *key = (const char *)info->id;
	const json_t *first = json_object_getn(seen, key, sizeof(info->id));

	if (first)
		return !strcmp(json_string_value(first), path);
	if (json_object_setn_new_nocheck(seen, key, sizeof(info->id), json_string_nocheck(path)))
		return lt_fail_nomem(err);
	return 1;
}

/* What lies below a folder. Links are followed last, and only to folders that are new. */
struct tree {
	struct lt_opener opener;
	struct lt_listing folders, files, links;
	json_t *seen;
};

static int add_folder(struct tree *tree, const char *folder, const struct lt_name_info *info,
		      struct lt_error *err)
{
	int ret = is_first_path(tree->seen, folder, info, err);

	return ret > 0 ? lt_listing_add(&tree->folders, folder, info->kind, err) : ret;
}

static int add_entry(struct tree *tree, const char *path, bool follow, struct lt_error *err)
{
	struct lt_name_info info;
	int ret = lt_probe(&info, tree->opener, path, follow);

	if (ret && ret != -ENOENT && ret != -ELOOP)
		return lt_fail_sys(err, ret, "%s", path);
	if (!ret && info.kind == LT_NAME_FOLDER)
		return add_folder(tree, LT_PATH("%s/", path), &info, err);
	if (!ret && info.kind == LT_NAME_LINK)
		return lt_listing_add(&tree->links, path, LT_NAME_LINK, err);
	return lt_listing_add(&tree->files, path, LT_NAME_FILE, err);
}

static int walk(struct tree *tree, const char *top, struct lt_error *err)
{
	size_t folder = 0, link = 0;
	struct lt_name_info info;
	int ret = lt_probe(&info, tree->opener, *top ? top : ".", true);

	if (ret)
		return ret == -ENOENT || ret == -ENOTDIR ? 0 : lt_fail_sys(err, ret, "%s", top);
	ret = add_folder(tree, top, &info, err);
	while (!ret && (folder < tree->folders.count || link < tree->links.count)) {
		struct lt_listing entries = { 0 };

		if (folder < tree->folders.count)
			ret = add_matches(&entries, tree->opener,
					  tree->folders.entries[folder++].name, "*", err);
		else
			ret = add_entry(tree, tree->links.entries[link++].name, true, err);
		for (size_t i = 0; !ret && i < entries.count; i++)
			ret = entries.entries[i].kind == LT_NAME_FILE ?
				      lt_listing_add(&tree->files, entries.entries[i].name,
						     LT_NAME_FILE, err) :
				      add_entry(tree, entries.entries[i].name, false, err);
		lt_listing_destroy(&entries);
	}
	return ret;
}

/* Sets @paths to @top and the folders below it, each with its slash; or to the files in those. */
static int list_tree(struct lt_listing *paths, struct lt_opener opener, const char *top, bool files,
		     struct lt_error *err)
{
	struct tree tree = { .opener = opener, .seen = json_object() };
	int ret = tree.seen ? walk(&tree, top, err) : lt_fail_nomem(err);

	*paths = files ? tree.files : tree.folders;
	lt_listing_destroy(files ? &tree.folders : &tree.files);
	lt_listing_destroy(&tree.links);
	json_decref(tree.seen);
	return ret;
}

/* Adds the paths that are @start and then a match of @pattern. */
static int expand(struct lt_listing *found, struct lt_opener opener, const char *start,
		  const char *pattern, struct lt_error *err)
{
	const char *part = pattern + strcspn(pattern, "*?[\\"), *rest = strchrnul(part, '/'), *path;
	struct lt_listing next = { 0 };
	struct lt_name_info info;
	int ret;

	while (*part && part > pattern && part[-1] != '/')
		part--;
	path = LT_PATH("%s%.*s", start, (int)(part - pattern), pattern);
	if (!*part) {
		ret = lt_probe(&info, opener, path, false);
		if (ret == -EIO || ret == -ENOMEM)
			return lt_fail_sys(err, ret, "%s", path);
		return ret ? 0 : lt_listing_add(found, path, info.kind, err);
	}
	part = LT_PATH("%.*s", (int)(rest - part), part);
	if (!strcmp(part, "**")) {
		while (!strncmp(rest, "/**", 3))
			rest += 3;
		ret = list_tree(&next, opener, path, !*rest, err);
		rest += strspn(rest, "/");
	} else {
		/* What a listing has need not be asked about, and there can be millions. */
		ret = add_matches(*rest ? &next : found, opener, path, part, err);
	}
	for (const struct lt_listed *e = next.entries; !ret && e && e < next.entries + next.count;
	     e++)
		ret = *rest || e->kind != LT_NAME_FILE ?
			      expand(found, opener, e->name, rest, err) :
			      lt_listing_add(found, e->name, e->kind, err);
	lt_listing_destroy(&next);
	return ret;
}

/* Returns as is_first_path(), for the folder that @path is in. */
static int is_in_first_path(json_t *seen, struct lt_opener opener, const char *path,
			    struct lt_error *err)
{
	const char *folder = LT_PATH("%.*s", (int)lt_path_folder(path).len, path);
	struct lt_name_info info;
	int ret = lt_probe(&info, opener, *folder ? folder : ".", true);

	return ret ? lt_fail_sys(err, ret, "%s", path) : is_first_path(seen, folder, &info, err);
}

/* Drops the matches in a folder that came earlier by another path, as by a link called "latest". */
static int drop_aliases(struct lt_listing *found, struct lt_opener opener, struct lt_error *err)
{
	json_t *seen = json_object();
	size_t kept = 0;
	int ret = seen ? 0 : lt_fail_nomem(err);

	for (size_t i = 0; i < found->count; i++) {
		char *path = found->entries[i].name;

		if (kept && ret >= 0 &&
		    lt_str_equal(lt_path_folder(path),
				 lt_path_folder(found->entries[kept - 1].name)))
			ret = 1;
		else if (ret >= 0)
			ret = is_in_first_path(seen, opener, path, err);
		if (ret > 0)
			found->entries[kept++] = found->entries[i];
		else
			free(path);
	}
	found->count = kept;
	json_decref(seen);
	return ret < 0 ? ret : 0;
}

int lt_pattern_expand(struct lt_listing *found, struct lt_opener opener, const char *pattern,
		      struct lt_error *err)
{
	int ret;

	/* Some programs take "**.npy" to be recursive, and shells do not. */
	for (const char *at = pattern; (at = strstr(at, "**")); at += 2)
		if ((at > pattern && at[-1] != '/') || (at[2] && at[2] != '/'))
			return lt_fail(
				err, -EINVAL,
				"%s: ** must be a whole part of a path; write **/* for files at any depth, or * for those of one folder",
				pattern);
	ret = expand(found, opener, "", pattern, err);
	if (ret)
		return ret;
	lt_listing_sort(found);
	return drop_aliases(found, opener, err);
}
