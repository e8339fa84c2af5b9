// SPDX-License-Identifier: MIT
/* Expanding patterns. glibc's glob() has no **, and frees memory twice if it runs out. */
#include "catalog/pattern.h"

#include <search.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/path.h"
#include "io/names.h"

/* The locale has no say: the order of samples rests on this. */
static int by_version(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool lt_paths_have(const struct lt_paths *found, const char *path)
{
	return bsearch(&path, found->at, found->count, sizeof(char *), by_version);
}

void lt_paths_destroy(struct lt_paths *paths)
{
	while (paths->count)
		free(paths->at[--paths->count]);
	free(paths->at);
}

static int add_path(struct lt_paths *paths, const char *path, struct lt_error *err)
{
	char **more = lt_grow(paths->at, paths->count, sizeof(char *));

	if (more)
		paths->at = more;
	if (!more || !(more[paths->count] = strdup(path)))
		return lt_fail_nomem_in(err, path);
	paths->count++;
	return 0;
}

/* Adds the paths in @folder, which is empty or ends in a slash, whose names match. */
static int add_matches(struct lt_paths *paths, struct lt_opener opener, const char *folder,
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
			ret = add_path(paths, LT_PATH("%s%s", folder, listing.entries[i].name),
				       err);
	lt_listing_destroy(&listing);
	return ret;
}

/* A folder, and the first path that it was reached by. A tsearch() tree holds those seen. */
struct folder {
	uint64_t identity[2];
	char path[];
};

static int by_identity(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct folder, path));
}

/* Returns 1 if @path is that first one, 0 if it is not, or an error. */
static int is_first_path(void **seen, const char *path, const struct lt_name_info *info,
			 struct lt_error *err)
{
	size_t size = strlen(path) + 1;
	struct folder *folder = malloc(sizeof(*folder) + size), **first = NULL;

	if (folder) {
		*folder = (struct folder){ { info->id[0], info->id[1] } };
		memcpy(folder->path, path, size);
		first = tsearch(folder, seen, by_identity);
	}
	if (!first || *first != folder)
		free(folder);
	return first ? !strcmp((*first)->path, path) : lt_fail_nomem_in(err, path);
}

/* What lies below a folder. Links are followed last, and only to folders that are new. */
struct tree {
	struct lt_opener opener;
	struct lt_paths folders, files, links;
	void *seen;
};

static int add_folder(struct tree *tree, const char *folder, const struct lt_name_info *info,
		      struct lt_error *err)
{
	int ret = is_first_path(&tree->seen, folder, info, err);

	return ret > 0 ? add_path(&tree->folders, folder, err) : ret;
}

static int add_entry(struct tree *tree, const char *path, bool follow, struct lt_error *err)
{
	struct lt_name_info info;
	int ret = lt_probe(&info, tree->opener, path, follow);

	if (ret && ret != -ENOENT && ret != -ELOOP)
		return lt_fail_sys(err, ret, "%s", path);
	if (!ret && info.kind == LT_NAME_FOLDER)
		return add_folder(tree, LT_PATH("%s/", path), &info, err);
	return add_path(!ret && info.kind == LT_NAME_LINK ? &tree->links : &tree->files, path, err);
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
		struct lt_paths entries = { 0 };

		if (folder < tree->folders.count)
			ret = add_matches(&entries, tree->opener, tree->folders.at[folder++], "*",
					  err);
		else
			ret = add_entry(tree, tree->links.at[link++], true, err);
		for (size_t i = 0; !ret && i < entries.count; i++)
			ret = add_entry(tree, entries.at[i], false, err);
		lt_paths_destroy(&entries);
	}
	return ret;
}

/* Sets @paths to @top and the folders below it, each with its slash; or to the files in those. */
static int list_tree(struct lt_paths *paths, struct lt_opener opener, const char *top, bool files,
		     struct lt_error *err)
{
	struct tree tree = { .opener = opener };
	int ret = walk(&tree, top, err);

	*paths = files ? tree.files : tree.folders;
	lt_paths_destroy(files ? &tree.folders : &tree.files);
	lt_paths_destroy(&tree.links);
	tdestroy(tree.seen, free);
	return ret;
}

/* Adds the paths that are @start and then a match of @pattern. */
static int expand(struct lt_paths *found, struct lt_opener opener, const char *start,
		  const char *pattern, struct lt_error *err)
{
	const char *part = pattern + strcspn(pattern, "*?[\\"), *rest = strchrnul(part, '/'), *path;
	struct lt_paths next = { 0 };
	int ret;

	while (*part && part > pattern && part[-1] != '/')
		part--;
	path = LT_PATH("%s%.*s", start, (int)(part - pattern), pattern);
	if (!*part) {
		ret = lt_probe(&(struct lt_name_info){ 0 }, opener, path, false);
		if (ret == -EIO || ret == -ENOMEM)
			return lt_fail_sys(err, ret, "%s", path);
		return ret ? 0 : add_path(found, path, err);
	}
	part = LT_PATH("%.*s", (int)(rest - part), part);
	if (!strcmp(part, "**")) {
		while (!strncmp(rest, "/**", 3))
			rest += 3;
		ret = list_tree(&next, opener, path, !*rest, err);
		rest += strspn(rest, "/");
	} else {
		ret = add_matches(&next, opener, path, part, err);
	}
	for (size_t i = 0; !ret && i < next.count; i++)
		ret = expand(found, opener, next.at[i], rest, err);
	lt_paths_destroy(&next);
	return ret;
}

/* Returns as is_first_path(), for the folder that @path is in. */
static int is_in_first_path(void **seen, struct lt_opener opener, const char *path,
			    struct lt_error *err)
{
	const char *folder = LT_PATH("%.*s", (int)lt_path_folder(path).len, path);
	struct lt_name_info info;
	int ret = lt_probe(&info, opener, *folder ? folder : ".", true);

	return ret ? lt_fail_sys(err, ret, "%s", path) : is_first_path(seen, folder, &info, err);
}

/* Drops the matches in a folder that came earlier by another path, as by a link called "latest". */
static int drop_aliases(struct lt_paths *found, struct lt_opener opener, struct lt_error *err)
{
	void *seen = NULL;
	size_t kept = 0;
	int ret = 0;

	for (size_t i = 0; i < found->count; i++) {
		char *path = found->at[i];

		if (kept && ret >= 0 &&
		    lt_str_equal(lt_path_folder(path), lt_path_folder(found->at[kept - 1])))
			ret = 1;
		else if (ret >= 0)
			ret = is_in_first_path(&seen, opener, path, err);
		if (ret > 0)
			found->at[kept++] = path;
		else
			free(path);
	}
	found->count = kept;
	tdestroy(seen, free);
	return ret < 0 ? ret : 0;
}

int lt_pattern_expand(struct lt_paths *found, struct lt_opener opener, const char *pattern,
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
	if (ret || !found->count)
		return ret;
	qsort(found->at, found->count, sizeof(char *), by_version);
	return drop_aliases(found, opener, err);
}
