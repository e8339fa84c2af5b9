// SPDX-License-Identifier: MIT
/* Walking a local folder depth first, and through links. */
#include "io/walk.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/path.h"

struct walk {
	lt_walk_fn *fn;
	void *arg;
	size_t root; /* the length of the path that it starts at */
	struct lt_error why;
};

/* A name on the way down, for finding links that lead back up. */
struct level {
	const char *path;
	struct stat st;
	const struct level *parent;
};

static int is_content(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
	       !lt_str_ends(lt_cstr(entry->d_name), LT_STAGE_ENDING);
}

/* Returns how many entries it has, which is 0 unless it is a folder; or an error. */
static int examine(struct dirent ***entries, struct level *at, struct lt_error *err)
{
	int ret;

	if (stat(at->path, &at->st)) {
		ret = lt_errno();
		if (ret == -ENOENT && !lstat(at->path, &at->st))
			return lt_fail(err, ret, "%s: a link that leads nowhere", at->path);
		return lt_fail_sys(err, ret, "%s", at->path);
	}
	if (!S_ISDIR(at->st.st_mode))
		return 0;
	for (const struct level *above = at->parent; above; above = above->parent)
		if (above->st.st_dev == at->st.st_dev && above->st.st_ino == at->st.st_ino)
			return lt_fail(err, -ELOOP,
				       "%s: a link that leads back to a folder above it", at->path);
	ret = scandir(at->path, entries, is_content, versionsort);
	return ret < 0 ? lt_fail_sys(err, lt_errno(), "%s", at->path) : ret;
}

static int visit(struct walk *w, const char *path, const struct level *parent, struct lt_error *err)
{
	struct level at = { .path = path, .parent = parent };
	struct dirent **entries = NULL;
	int ret, count = examine(&entries, &at, &w->why);
	struct lt_found found = {
		.path = path,
		.within = path + w->root,
		.is_file = S_ISREG(at.st.st_mode),
		.is_folder = S_ISDIR(at.st.st_mode),
		.size = (uint64_t)at.st.st_size,
		.modified = at.st.st_mtime,
		.fault = count < 0 ? &w->why : NULL,
	};

	ret = w->fn(w->arg, &found, err);
	for (int i = 0; entries && i < count; free(entries[i++])) {
		char *child = ret ? NULL : lt_path_join(lt_cstr(path), entries[i]->d_name);

		if (!ret)
			ret = child ? visit(w, child, &at, err) : lt_fail_nomem_in(err, path);
		free(child);
	}
	free(entries);
	if (ret || found.fault || !found.is_folder)
		return ret;
	found.leaving = true;
	return w->fn(w->arg, &found, err);
}

int lt_walk(const char *path, lt_walk_fn *fn, void *arg, struct lt_error *err)
{
	struct walk w = { .fn = fn, .arg = arg, .root = strlen(path) };

	return visit(&w, path, NULL, err);
}
