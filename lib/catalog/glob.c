// SPDX-License-Identifier: MIT
/* One tensor from each of many files. */
#include <glob.h>
#include <lazytensor/file.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

/* Part 2 comes before part 10, and the locale has no say: the order of samples rests on this. */
static int by_version(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int take(struct lt_tensor **out, const char *path, const char *name,
		const struct lt_file_opts *opts, struct lt_error *err)
{
	struct lt_file *file;
	int ret = lt_file_open(&file, path, opts, err);

	if (ret)
		return ret;
	if (name)
		ret = lt_file_tensor(out, file, name, err);
	else if (lt_file_count(file) == 1 || !strcmp(lt_file_format(file), "megatron"))
		ret = lt_file_tensor_at(out, file, 0, err);
	else
		ret = lt_fail(err, -EINVAL, "%s: it holds %zu tensors, so one must be named", path,
			      lt_file_count(file));
	lt_file_unref(file);
	return ret;
}

struct list {
	struct lt_tensor **tensors;
	size_t count;
};

static int take_each(struct list *list, const char *const *paths, size_t count, const char *name,
		     const struct lt_file_opts *opts, struct lt_error *err)
{
	struct lt_tensor **more =
		reallocarray(list->tensors, list->count + count, sizeof(struct lt_tensor *));
	int ret = more ? 0 : lt_fail_nomem(err);

	if (more)
		list->tensors = more;
	for (size_t i = 0; !ret && i < count; i++) {
		ret = take(&more[list->count], paths[i], name, opts, err);
		list->count += !ret;
	}
	return ret;
}

/* A folder that cannot be listed would leave shards out in silence. */
static int unlisted(const char *path, int code)
{
	return code != ENOENT && code != ENOTDIR;
}

static int take_matches(struct list *list, const char *pattern, const char *name,
			const struct lt_file_opts *opts, struct lt_error *err)
{
	glob_t found = { 0 };
	int ret;

	if (!strpbrk(pattern, "*?[") || !access(pattern, F_OK))
		return take_each(list, &pattern, 1, name, opts, err);
	ret = glob(pattern, GLOB_NOSORT, unlisted, &found);
	if (ret == GLOB_NOMATCH) {
		ret = lt_fail(err, -ENOENT, "%s: no file matches", pattern);
	} else if (ret) {
		ret = lt_fail_sys(err, ret == GLOB_NOSPACE ? -ENOMEM : lt_errno(),
				  "%s: cannot list a folder", pattern);
	} else {
		qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), by_version);
		ret = take_each(list, (const char *const *)found.gl_pathv, found.gl_pathc, name,
				opts, err);
	}
	globfree(&found);
	return ret;
}

int lt_tensors_open(struct lt_tensor ***out, size_t *count, const char *const *paths,
		    size_t path_count, const char *name, const struct lt_file_opts *opts,
		    struct lt_error *err)
{
	struct list list = { 0 };
	int ret = path_count ? 0 : lt_fail(err, -EINVAL, "there are no paths to open");

	for (size_t i = 0; !ret && i < path_count; i++)
		ret = take_matches(&list, paths[i], name, opts, err);
	if (ret) {
		lt_tensors_free(list.tensors, list.count);
		return ret;
	}
	*out = list.tensors;
	*count = list.count;
	return 0;
}
