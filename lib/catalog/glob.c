// SPDX-License-Identifier: MIT
/* One tensor from each of many files. */
#include <jansson.h>
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/url.h"
#include "catalog/assemble/assembler.h"
#include "catalog/call.h"
#include "catalog/parallel.h"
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

/* One file to open. */
struct job {
	const char *path;
	const struct lt_listing *matches; /* of its pattern, or NULL if the caller has named it */
};

struct list {
	struct lt_open_call call;
	const char *name;
	struct lt_listing pins; /* see lt_scheme_pin() */
	char **pinned; /* for each path, or NULL past a failure */
	struct job *jobs;
	size_t job_count;
	/* Job i puts its tensor at i, and those that are kept move down to the first @count. */
	struct lt_tensor **tensors;
	size_t count;
	/* The path of each file that has given a tensor for the current pattern, by its stem. */
	json_t *origins;
};

int lt_file_choose(struct lt_tensor **out, const struct lt_file *file, const char *path,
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
	ret = !!lt_listing_find(job->matches, other->name);
	lt_source_unref(other);
	return ret;
}

static int open_job(void *arg, size_t index, struct lt_error *err)
{
	const struct list *list = arg;
	const struct job *job = &list->jobs[index];
	struct lt_file *file;
	int ret = 0;

	if (job->matches && !list->call.opts.raw)
		ret = leads_to_other_match(job, list->call.opener, err);
	if (ret)
		return ret < 0 ? ret : 0;
	ret = lt_file_new(&file, &list->call, NULL, job->path, err);
	if (ret)
		return ret;
	ret = lt_file_choose(&list->tensors[index], file, job->path, list->name, err);
	lt_file_unref(file);
	return ret;
}

int lt_fail_two_formats(const char *first, const char *second, struct lt_error *err)
{
	return lt_fail(
		err, -EINVAL,
		"%s and %s both match, and may be the same data in two formats; end the pattern as one of them ends, or list the files",
		first, second);
}

/*
 * Returns 1 if no earlier match of the pattern has led to the file that @tensor is in, 0 if one
 * has, or an error. A folder, an index and each part of a split model all lead to the same shard.
 */
static int is_from_new_file(json_t *origins, const struct lt_tensor *tensor, struct lt_error *err)
{
	const char *path = lt_tensor_origin(tensor, NULL);
	size_t stem = lt_path_stem(path).len;
	const char *first = json_string_value(json_object_getn(origins, path, stem));

	if (first && !lt_str_equal(lt_path_unpacked(first), lt_path_unpacked(path)))
		return lt_fail_two_formats(first, path, err);
	if (!first && json_object_setn_new_nocheck(origins, path, stem, json_string_nocheck(path)))
		return lt_fail_nomem_in(err, path);
	return !first;
}

static int collect_job(void *arg, size_t index, struct lt_error *err)
{
	struct list *list = arg;
	const struct lt_listing *matches = list->jobs[index].matches;
	struct lt_tensor *tensor = list->tensors[index];
	int ret = !!tensor;

	if (index && matches != list->jobs[index - 1].matches)
		json_object_clear(list->origins);
	if (tensor && matches)
		ret = is_from_new_file(list->origins, tensor, err);
	list->tensors[index] = NULL;
	if (ret <= 0) {
		lt_tensor_unref(tensor);
		return ret;
	}
	if (matches)
		tensor->storage->match = json_object_size(list->origins);
	list->tensors[list->count++] = tensor;
	return 0;
}

/* The plain file stands for its packed forms, and the .ltz for the .zst. */
static bool other_form_matched(const struct lt_listing *found, const char *path)
{
	struct lt_str plain = lt_path_unpacked(path);

	return (path[plain.len] && lt_listing_find(found, LT_PATH("%.*s", (int)plain.len, path))) ||
	       (!strcmp(path + plain.len, LT_ZSTD_ENDING) &&
		lt_listing_find(found, LT_PATH("%.*s" LT_PACKED_ENDING, (int)plain.len, path)));
}

bool lt_match_counts(const struct lt_listing *found, const char *path)
{
	return !lt_str_ends(lt_cstr(path), LT_SUMS_ENDING) && !other_form_matched(found, path);
}

static int add_job(struct list *list, const char *path, const struct lt_listing *matches,
		   struct lt_error *err)
{
	struct job *jobs = lt_grow(list->jobs, list->job_count, sizeof(*jobs));

	if (!jobs)
		return lt_fail_nomem_in(err, path);
	list->jobs = jobs;
	jobs[list->job_count++] = (struct job){ path, matches };
	return 0;
}

/* A URL's query is no pattern, and nor is the address of its host. */
bool lt_is_pattern(struct lt_opener opener, const char *name)
{
	struct lt_str path = lt_url_split(name).path;

	return strcspn(path.data, "*?[") < path.len && !lt_name_exists(opener, name);
}

/* Adds a job for @path, or if that is a pattern, fills in @matches and adds one for each. */
static int add_jobs(struct list *list, const char *path, struct lt_listing *matches,
		    struct lt_error *err)
{
	size_t before = list->job_count;
	int ret;

	if (!lt_is_pattern(list->call.opener, path))
		return add_job(list, path, NULL, err);
	ret = lt_pattern_expand(matches, list->call.opener, path, err);
	if (ret == -ENOMEM)
		return lt_fail_nomem_in(err, path);
	for (size_t i = 0; !ret && i < matches->count; i++) {
		const char *match = matches->entries[i].name;

		if (lt_match_counts(matches, match))
			ret = add_job(list, match, matches, err);
	}
	if (ret || list->job_count > before)
		return ret;
	lt_fail(err, -ENOENT, "%s: %s", path,
		matches->count ? "only checksum files match" : LT_NO_MATCH);
	return lt_scheme_explain_missing(path, err);
}

static int open_paths(struct list *list, const char *const *paths, struct lt_listing *matches,
		      size_t count, struct lt_error *err)
{
	struct lt_open_jobs jobs = { .open = open_job, .collect = collect_job, .arg = list };
	struct lt_error bad_path;
	int ret, expanded = 0;

	for (size_t i = 0; !expanded && i < count; i++) {
		expanded = lt_scheme_pin(&list->pinned[i], &list->pins, list->call.opts.context,
					 paths[i], &bad_path);
		if (!expanded)
			expanded = add_jobs(list, list->pinned[i], &matches[i], &bad_path);
	}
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
	struct lt_listing *matches;
	int ret;

	if (!path_count)
		return lt_fail(err, -EINVAL, "there are no paths to open");
	ret = lt_open_call_begin(&list.call, opts, err);
	if (ret)
		return ret;
	matches = calloc(path_count, sizeof(*matches));
	list.origins = json_object();
	list.pinned = calloc(path_count, sizeof(*list.pinned));
	ret = matches && list.origins && list.pinned ?
		      open_paths(&list, paths, matches, path_count, err) :
		      lt_fail_nomem_in(err, paths[0]);
	lt_open_call_end(&list.call);
	for (size_t i = 0; matches && i < path_count; i++)
		lt_listing_destroy(&matches[i]);
	free(matches);
	for (size_t i = 0; list.pinned && i < path_count; i++)
		free(list.pinned[i]);
	free(list.pinned);
	lt_listing_destroy(&list.pins);
	json_decref(list.origins);
	free(list.jobs);
	if (ret) {
		lt_tensors_free(list.tensors, list.job_count);
		return ret;
	}
	*out = list.tensors;
	*count = list.count;
	return 0;
}
