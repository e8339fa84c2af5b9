// SPDX-License-Identifier: MIT
/* Walks. */
#include "io/walk.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/error.h"
#include "catalog/catalog.h"

struct walk {
	lt_walk_fn *fn;
	void *arg;
	size_t root; /* the length of the path that it starts at */
	struct lt_error why;
};

static int is_content(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
	       !lt_str_ends(lt_cstr(entry->d_name), LT_STAGE_ENDING);
}

/* Returns how many entries it has, which is 0 unless it is a folder; or an error. */
static int examine(struct dirent ***entries, struct lt_found *found, struct lt_error *err)
{
	int ret;

	if (stat(found->path, &found->st)) {
		ret = lt_errno();
		if (ret == -ENOENT && !lstat(found->path, &found->st))
			return lt_fail(err, ret, "%s: a link that leads nowhere", found->path);
		return lt_fail_sys(err, ret, "%s", found->path);
	}
	if (!S_ISDIR(found->st.st_mode))
		return 0;
	for (const struct lt_found *above = found->parent; above; above = above->parent)
		if (above->st.st_dev == found->st.st_dev && above->st.st_ino == found->st.st_ino)
			return lt_fail(err, -ELOOP,
				       "%s: a link that leads back to a folder above it",
				       found->path);
	ret = scandir(found->path, entries, is_content, versionsort);
	return ret < 0 ? lt_fail_sys(err, lt_errno(), "%s", found->path) : ret;
}

static int visit(struct walk *w, const char *path, const struct lt_found *parent,
		 struct lt_error *err)
{
	struct lt_found found = { .path = path, .within = path + w->root, .parent = parent };
	struct dirent **entries = NULL;
	int ret, count = examine(&entries, &found, &w->why);

	found.fault = count < 0 ? &w->why : NULL;
	ret = w->fn(w->arg, &found, err);
	for (int i = 0; entries && i < count; free(entries[i++])) {
		char *child = ret ? NULL : lt_path_join(lt_cstr(path), entries[i]->d_name);

		if (!ret)
			ret = child ? visit(w, child, &found, err) : lt_fail_nomem_in(err, path);
		free(child);
	}
	free(entries);
	if (ret || found.fault || !S_ISDIR(found.st.st_mode))
		return ret;
	found.leaving = true;
	return w->fn(w->arg, &found, err);
}

int lt_walk(const char *path, lt_walk_fn *fn, void *arg, struct lt_error *err)
{
	char snapshot[80];
	int cached = lt_catalog_snapshot(snapshot, sizeof(snapshot), path, err);
	const char *root = cached > 0 ? LT_PATH("%s/%s", path, snapshot) : path;
	struct walk w = { .fn = fn, .arg = arg, .root = strlen(root) };

	return cached < 0 ? cached : visit(&w, root, NULL, err);
}
