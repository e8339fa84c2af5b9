// SPDX-License-Identifier: MIT
/* One tensor from each of many files. */
#include <glob.h>
#include <lazytensor/file.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/opts.h"
#include "catalog/catalog.h"

/* Part 2 comes before part 10, and the locale has no say: the order of samples rests on this. */
static int by_version(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int take(struct lt_tensor **out, const struct lt_file *file, const char *path,
		const char *name, struct lt_error *err)
{
	if (name)
		return lt_file_tensor(out, file, name, err);
	if (lt_file_count(file) == 1 || !strcmp(lt_file_format(file), "megatron"))
		return lt_file_tensor_at(out, file, 0, err);
	return lt_fail(err, -EINVAL, "%s: it holds %zu tensors, so one must be named", path,
		       lt_file_count(file));
}

/* Each part of a split GGUF leads to the whole model, which must not be taken again. */
static bool same_model(const struct lt_file *a, const struct lt_file *b)
{
	return a && !strcmp(lt_file_format(a), "gguf") && lt_file_part(b, 0) &&
	       !strcmp(lt_file_part(a, 0), lt_file_part(b, 0));
}

struct list {
	struct lt_tensor **tensors;
	size_t count;
	struct lt_file *last; /* that this pattern has matched */
};

static int append(struct list *list, const char *path, const char *name,
		  const struct lt_file_opts *opts, struct lt_error *err)
{
	struct lt_tensor **more =
		reallocarray(list->tensors, list->count + 1, sizeof(struct lt_tensor *));
	struct lt_file *file;
	int ret;

	if (!more)
		return lt_fail_nomem_in(err, path);
	list->tensors = more;
	ret = lt_file_open(&file, path, opts, err);
	if (ret)
		return ret;
	if (!same_model(list->last, file) &&
	    !(ret = take(&more[list->count], file, path, name, err)))
		list->count++;
	lt_file_unref(list->last);
	list->last = file;
	return ret;
}

/* A folder that cannot be listed would leave shards out in silence. */
static int unlisted(const char *path, int code)
{
	return code != ENOENT && code != ENOTDIR;
}

/* Both files of a Megatron pair lead to its tokens, which must not be taken twice. */
static int index_matched_too(const glob_t *found, const char *path, struct lt_context *ctx,
			     struct lt_error *err)
{
	struct lt_source *index;
	int ret = lt_catalog_pair(&index, (struct lt_opener){ .ctx = ctx, .unchecked = true }, path,
				  err);
	bool matched;

	if (ret <= 0)
		return lt_is_mishap(ret) ? ret : 0;
	matched =
		bsearch(&index->name, found->gl_pathv, found->gl_pathc, sizeof(char *), by_version);
	lt_source_unref(index);
	return matched;
}

static int take_match(struct list *list, const glob_t *found, const char *path, const char *name,
		      const struct lt_file_opts *opts, struct lt_error *err)
{
	int ret;

	if (lt_str_ends(lt_cstr(path), LT_SUMS_ENDING))
		return 0;
	ret = opts->raw ? 0 : index_matched_too(found, path, opts->context, err);
	if (ret)
		return ret < 0 ? ret : 0;
	return append(list, path, name, opts, err);
}

static int take_matches(struct list *list, const char *pattern, const char *name,
			const struct lt_file_opts *opts, struct lt_error *err)
{
	size_t had = list->count;
	glob_t found = { 0 };
	int ret;

	if (!strpbrk(pattern, "*?[") || !access(pattern, F_OK))
		return append(list, pattern, name, opts, err);
	ret = glob(pattern, GLOB_NOSORT, unlisted, &found);
	if (ret == GLOB_NOMATCH) {
		ret = lt_fail(err, -ENOENT, "%s: no file matches", pattern);
	} else if (ret) {
		ret = lt_fail_sys(err, ret == GLOB_NOSPACE ? -ENOMEM : lt_errno(),
				  "%s: cannot list a folder", pattern);
	} else {
		qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), by_version);
		for (char **path = found.gl_pathv; !ret && *path; path++)
			ret = take_match(list, &found, *path, name, opts, err);
		if (!ret && list->count == had)
			ret = lt_fail(err, -ENOENT, "%s: only checksum files match", pattern);
	}
	globfree(&found);
	return ret;
}

int lt_tensors_open(struct lt_tensor ***out, size_t *count, const char *const *paths,
		    size_t path_count, const char *name, const struct lt_file_opts *user,
		    struct lt_error *err)
{
	struct list list = { 0 };
	struct lt_file_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret && !path_count)
		return lt_fail(err, -EINVAL, "there are no paths to open");
	opts.size = sizeof(opts);
	for (size_t i = 0; !ret && i < path_count; i++) {
		ret = take_matches(&list, paths[i], name, &opts, err);
		lt_file_unref(list.last);
		list.last = NULL;
	}
	if (ret) {
		lt_tensors_free(list.tensors, list.count);
		return ret;
	}
	*out = list.tensors;
	*count = list.count;
	return 0;
}
