// SPDX-License-Identifier: MIT
/* One tensor from each of many files. */
#include <dirent.h>
#include <lazytensor/file.h>
#include <stdlib.h>
#include <sys/stat.h>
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

struct paths {
	char **at;
	size_t count;
};

static int add_path(struct paths *paths, const char *path, struct lt_error *err)
{
	char **more = reallocarray(paths->at, paths->count + 1, sizeof(char *));

	if (more)
		paths->at = more;
	if (!more || !(more[paths->count] = strdup(path)))
		return lt_fail_nomem_in(err, path);
	paths->count++;
	return 0;
}

/*
 * Adds the paths that are @start and then a match of @pattern. glibc's glob() frees memory twice if
 * it runs out.
 */
static int expand(struct paths *found, const char *start, const char *pattern, struct lt_error *err)
{
	const char *part = pattern + strcspn(pattern, "*?[\\"), *rest = strchrnul(part, '/'), *path;
	struct dirent **entries;
	int ret = 0, count;

	while (*part && part > pattern && part[-1] != '/')
		part--;
	path = LT_PATH("%s%.*s", start, (int)(part - pattern), pattern);
	if (!*part)
		return lstat(path, &(struct stat){ 0 }) ? 0 : add_path(found, path, err);
	count = scandir(*path ? path : ".", &entries, NULL, NULL);
	/* A folder that cannot be listed would leave shards out in silence. */
	if (count < 0 && errno != ENOENT && errno != ENOTDIR)
		return lt_fail_sys(err, lt_errno(), "%s%s: cannot list a folder", start, pattern);
	part = LT_PATH("%.*s", (int)(rest - part), part);
	for (int i = 0; i < count; free(entries[i++]))
		if (!ret && !fnmatch(part, entries[i]->d_name, FNM_PERIOD))
			ret = expand(found, LT_PATH("%s%s", path, entries[i]->d_name), rest, err);
	if (count >= 0)
		free(entries);
	return ret;
}

/* Both files of a Megatron pair lead to its tokens, which must not be taken twice. */
static int index_matched_too(const struct paths *found, const char *path, struct lt_context *ctx,
			     struct lt_error *err)
{
	struct lt_source *index;
	int ret = lt_catalog_pair(&index, (struct lt_opener){ .ctx = ctx, .unchecked = true }, path,
				  err);
	bool matched;

	if (ret <= 0)
		return lt_is_mishap(ret) ? ret : 0;
	matched = bsearch(&index->name, found->at, found->count, sizeof(char *), by_version);
	lt_source_unref(index);
	return matched;
}

static int take_match(struct list *list, const struct paths *found, const char *path,
		      const char *name, const struct lt_file_opts *opts, struct lt_error *err)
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
	struct paths found = { 0 };
	int ret;

	if (!strpbrk(pattern, "*?[") || !access(pattern, F_OK))
		return append(list, pattern, name, opts, err);
	ret = expand(&found, "", pattern, err);
	if (found.count)
		qsort(found.at, found.count, sizeof(char *), by_version);
	for (size_t i = 0; !ret && i < found.count; i++)
		ret = take_match(list, &found, found.at[i], name, opts, err);
	if (!ret && list->count == had)
		ret = lt_fail(err, -ENOENT, "%s: %s", pattern,
			      found.count ? "only checksum files match" : "no file matches");
	while (found.count)
		free(found.at[--found.count]);
	free(found.at);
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
