// SPDX-License-Identifier: MIT
/* One tensor from each of many files. */
#include <lazytensor/file.h>
#include <search.h>
#include <stdlib.h>

#include "catalog/assemble/assembler.h"
#include "catalog/call.h"
#include "catalog/parallel.h"
#include "catalog/pattern.h"
#include "tensor/tensor.h"

struct lt_str lt_path_stem(const char *path)
{
	static const char *const endings[] = { ".bin", ".ckpt", ".gguf", ".npy",
					       ".npz", ".pt",	".pth",	 ".safetensors" };
	struct lt_str name = lt_path_unpacked(path);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (lt_str_ends(name, endings[i]))
			return (struct lt_str){ path, name.len - strlen(endings[i]) };
	return name;
}

/* One of the caller's paths, if it is a pattern. */
struct pattern {
	struct lt_paths matches;
	size_t kept;
	void *origins; /* a tsearch() tree of the paths of the files that have given a tensor */
};

/* One file to open. */
struct job {
	const char *path;
	struct pattern *pattern; /* that it matches, or NULL if the caller has named it */
};

struct list {
	struct lt_open_call call;
	const char *name;
	struct job *jobs;
	size_t job_count;
	/* Job i puts its tensor at i, and those that are kept move down to the first @count. */
	struct lt_tensor **tensors;
	size_t count;
};

static int choose_tensor(struct lt_tensor **out, const struct lt_file *file, const char *path,
			 const char *name, struct lt_error *err)
{
	for (const struct lt_assembler *const *row = lt_assemblers; !name && *row; row++)
		if ((*row)->format && (*row)->format->name == lt_file_format(file))
			name = (*row)->main_tensor;
	if (name)
		return lt_file_tensor(out, file, name, err);
	if (lt_file_count(file) == 1)
		return lt_file_tensor_at(out, file, 0, err);
	return lt_fail(err, -EINVAL, "%s: it holds %zu tensors, so one must be named", path,
		       lt_file_count(file));
}

/* Returns 1 if another match is opened in place of this one, 0 if not, or an error. */
static int leads_to_other_match(const struct job *job, struct lt_opener opener,
				struct lt_error *err)
{
	struct lt_source *other;
	int ret;

	opener.unchecked = true;
	ret = lt_assemblers_call(open_before, &other, opener, job->path, false, err);
	if (ret <= 0)
		return lt_is_transient(ret) ? ret : 0;
	ret = lt_paths_have(&job->pattern->matches, other->name);
	lt_source_unref(other);
	return ret;
}

static int open_job(void *arg, size_t index, struct lt_error *err)
{
	const struct list *list = arg;
	const struct job *job = &list->jobs[index];
	struct lt_file *file;
	int ret = 0;

	if (job->pattern && !list->call.opts.raw)
		ret = leads_to_other_match(job, list->call.opener, err);
	if (ret)
		return ret < 0 ? ret : 0;
	ret = lt_file_new(&file, &list->call, NULL, job->path, err);
	if (ret)
		return ret;
	ret = choose_tensor(&list->tensors[index], file, job->path, list->name, err);
	lt_file_unref(file);
	return ret;
}

static int by_stem(const void *a, const void *b)
{
	struct lt_str x = lt_path_stem(a), y = lt_path_stem(b);

	return x.len != y.len ? (x.len > y.len) - (x.len < y.len) : memcmp(x.data, y.data, x.len);
}

/*
 * Returns 1 if no earlier match of the pattern has led to the file that @tensor is in, 0 if one
 * has, or an error. A folder, an index and each part of a split model all lead to the same shard.
 */
static int is_from_new_file(struct pattern *pattern, const struct lt_tensor *tensor,
			    struct lt_error *err)
{
	const char *path = lt_tensor_origin(tensor, NULL);
	const char **first = tsearch(path, &pattern->origins, by_stem);

	if (!first)
		return lt_fail_nomem_in(err, path);
	if (!lt_str_equal(lt_path_unpacked(*first), lt_path_unpacked(path)))
		return lt_fail(
			err, -EINVAL,
			"%s and %s both match, and may be the same data in two formats; end the pattern as one of them ends, or list the files",
			*first, path);
	return *first == path;
}

static int collect_job(void *arg, size_t index, struct lt_error *err)
{
	struct list *list = arg;
	struct pattern *pattern = list->jobs[index].pattern;
	struct lt_tensor *tensor = list->tensors[index];
	int ret = tensor && pattern ? is_from_new_file(pattern, tensor, err) : !!tensor;

	list->tensors[index] = NULL;
	if (ret <= 0) {
		lt_tensor_unref(tensor);
		return ret;
	}
	if (pattern)
		tensor->storage->match = ++pattern->kept;
	list->tensors[list->count++] = tensor;
	return 0;
}

/* The plain file stands for its packed forms, and the .ltz for the .zst. */
static bool other_form_matched(const struct lt_paths *found, const char *path)
{
	struct lt_str plain = lt_path_unpacked(path);

	return (path[plain.len] && lt_paths_have(found, LT_PATH("%.*s", (int)plain.len, path))) ||
	       (!strcmp(path + plain.len, LT_ZSTD_ENDING) &&
		lt_paths_have(found, LT_PATH("%.*s" LT_PACKED_ENDING, (int)plain.len, path)));
}

static int add_job(struct list *list, const char *path, struct pattern *pattern,
		   struct lt_error *err)
{
	struct job *jobs = lt_grow(list->jobs, list->job_count, sizeof(*jobs));

	if (!jobs)
		return lt_fail_nomem_in(err, path);
	list->jobs = jobs;
	jobs[list->job_count++] = (struct job){ path, pattern };
	return 0;
}

/* Adds a job for @path, or fills in @pattern and adds one for each match. */
static int add_jobs(struct list *list, const char *path, struct pattern *pattern,
		    struct lt_error *err)
{
	struct lt_paths *matches = &pattern->matches;
	size_t before = list->job_count;
	int ret;

	if (!strpbrk(path, "*?[") || lt_name_exists(list->call.opener, path))
		return add_job(list, path, NULL, err);
	ret = lt_pattern_expand(matches, list->call.opener, path, err);
	for (size_t i = 0; !ret && i < matches->count; i++)
		if (!lt_str_ends(lt_cstr(matches->at[i]), LT_SUMS_ENDING) &&
		    !other_form_matched(matches, matches->at[i]))
			ret = add_job(list, matches->at[i], pattern, err);
	if (ret || list->job_count > before)
		return ret;
	lt_fail(err, -ENOENT, "%s: %s", path,
		matches->count ? "only checksum files match" : "no file matches");
	return lt_scheme_explain_missing(path, err);
}

static void free_nothing(void *path)
{
}

static int open_paths(struct list *list, const char *const *paths, struct pattern *patterns,
		      size_t count, struct lt_error *err)
{
	struct lt_open_jobs jobs = { .open = open_job, .collect = collect_job, .arg = list };
	struct lt_error bad_path;
	int ret, expanded = 0;

	for (size_t i = 0; !expanded && i < count; i++)
		expanded = add_jobs(list, paths[i], &patterns[i], &bad_path);
	list->tensors = calloc(list->job_count + 1, sizeof(struct lt_tensor *));
	if (!list->tensors)
		return lt_fail_nomem_in(err, paths[0]);
	/* The files before a bad pattern are opened all the same, as their errors come first. */
	jobs.count = list->job_count;
	ret = lt_open_parallel(&jobs, list->call.opts.context, paths[0], err);
	if (!ret && expanded)
		ret = lt_fail(err, expanded, "%s", bad_path.message);
	return lt_open_call_result(ret, paths[0], err);
}

int lt_tensors_open(struct lt_tensor ***out, size_t *count, const char *const *paths,
		    size_t path_count, const char *name, const struct lt_file_opts *opts,
		    struct lt_error *err)
{
	struct list list = { .name = name };
	struct pattern *patterns;
	int ret;

	if (!path_count)
		return lt_fail(err, -EINVAL, "there are no paths to open");
	ret = lt_open_call_begin(&list.call, opts, err);
	if (ret)
		return ret;
	patterns = calloc(path_count, sizeof(*patterns));
	ret = patterns ? open_paths(&list, paths, patterns, path_count, err) :
			 lt_fail_nomem_in(err, paths[0]);
	lt_open_call_end(&list.call);
	for (size_t i = 0; patterns && i < path_count; i++) {
		tdestroy(patterns[i].origins, free_nothing);
		lt_paths_destroy(&patterns[i].matches);
	}
	free(patterns);
	free(list.jobs);
	if (ret) {
		lt_tensors_free(list.tensors, list.job_count);
		return ret;
	}
	*out = list.tensors;
	*count = list.count;
	return 0;
}
