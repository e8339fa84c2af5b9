// SPDX-License-Identifier: MIT
/* Opening the path, and keeping track of what could not be read. */
#include "model/model.h"

#include <fnmatch.h>
#include <unistd.h>

#include "model/cast.h"
#include "term/progress.h"
#include "util.h"

static void add_failure(struct model *model, struct lt_str name, const struct lt_error *err)
{
	warn_about(err);
	model->failures[model->failure_count++] = (struct failure){
		.name = memcpy(new_array(name.len, 1), name.data, name.len),
		.name_len = name.len,
		.message = must(strdup(err->message)),
	};
}

struct lt_file_opts file_opts(const struct args *args)
{
	struct lt_context_opts context = { .size = sizeof(context), .engine = args->engine };
	struct lt_file_opts opts = { .size = sizeof(opts),
				     .raw = args->raw.layout.dtype ? &args->raw.layout : NULL,
				     .raw_offset = args->raw.offset,
				     .flags = args->no_verify ? LT_FILE_NO_VERIFY : 0 };
	struct lt_error err;

	if (lt_context_new(&opts.context, &context, &err))
		die(&err);
	return opts;
}

/* A damaged state hides only its tied names, so the stored tensors can still be rescued. */
static int open_with_ties(struct lt_file **out, const char *path, struct lt_file_opts opts,
			  struct lt_error *err)
{
	struct lt_file_opts with_ties = opts;
	int ret;

	with_ties.flags |= LT_FILE_LIST_TIES;
	ret = lt_file_open(out, path, &with_ties, err);
	if ((ret != -EBADMSG && ret != -ENOTSUP) || lt_file_open(out, path, &opts, NULL))
		return ret;
	warn_about(err);
	return 0;
}

void model_open_file(struct model *model, const struct args *args)
{
	struct lt_file_opts opts = file_opts(args);
	struct lt_error err;

	*model = (struct model){ .context = opts.context };
	if (open_with_ties(&model->file, args->path, opts, &err)) {
		lt_context_unref(model->context);
		die(&err);
	}
	if (!has_scheme(args->path) && access(args->path, F_OK) &&
	    !fnmatch("*.@(ltz|zst)", lt_file_part(model->file, 0), FNM_EXTMATCH))
		warn_at(args->path, "there is no such file, so its packed form is read");
	if (lt_file_omits_arrays(model->file))
		warn_at(args->path,
			"the numpy arrays in its pickle are left out; to keep one, save torch.from_numpy() of it");
}

size_t stored_count(const struct lt_file *file)
{
	size_t count = lt_file_count(file);

	while (count && lt_file_tied_to(file, count - 1) != count - 1)
		count--;
	return count;
}

/* Members are matched one by one, as one unreadable match would fail all of lt_file_glob(). */
static bool matches(const struct lt_file *file, size_t index, const char *pattern)
{
	struct lt_error err;
	int ret = lt_file_matches(file, index, pattern, &err);

	if (ret < 0)
		die(&err);
	return ret;
}

static bool is_picked(const struct lt_file *file, size_t index, const struct args *args)
{
	for (size_t i = 0; i < args->only.count; i++)
		if (matches(file, index, args->only.items[i]))
			return true;
	return !args->only.count;
}

static bool any_matches(const struct lt_file *file, const char *pattern)
{
	for (size_t i = 0; file && i < lt_file_count(file); i++)
		if (matches(file, i, pattern))
			return true;
	return false;
}

static _Noreturn void no_match(struct model *model, const char *path, const char *pattern)
{
	char shown[256];

	lt_str_escape(shown, sizeof(shown), str_of(pattern));
	warn_at(path, "no tensor matches '%s'", shown);
	model_close(model);
	exit(EXIT_REFUSED);
}

void model_pick(struct model *model, const struct args *args, const struct lt_file *other)
{
	struct lt_error err;
	size_t members, stored = stored_count(model->file);

	for (size_t i = 0; i < args->only.count; i++)
		if (!any_matches(model->file, args->only.items[i]) &&
		    !any_matches(other, args->only.items[i]))
			no_match(model, args->path, args->only.items[i]);

	members = model->picks_ties || args->only.count ? lt_file_count(model->file) : stored;
	model->tensors = new_array(members, sizeof(struct lt_tensor *));
	model->failures = new_array(members, sizeof(*model->failures));
	for (size_t i = 0; i < members; i++) {
		struct lt_str name = lt_file_name(model->file, i);
		struct lt_tensor *t = NULL;

		if (!is_picked(model->file, i, args))
			continue;
		if (lt_file_tensor_at(&t, model->file, i, &err) || cast_check(t, args, &err)) {
			add_failure(model, name, &err);
			lt_tensor_unref(t);
		} else {
			model->tensors[model->count++] = t;
			model->tied_count += i >= stored;
		}
	}
}

void model_open(struct model *model, const struct args *args)
{
	model_open_file(model, args);
	model_pick(model, args, NULL);
}

uint64_t model_nbytes(const struct model *model, enum lt_dtype as)
{
	uint64_t nbytes = 0;

	for (size_t i = 0; i < model->count; i++)
		nbytes += model->tensors[i] ? cast_nbytes(model->tensors[i], as) : 0;
	return nbytes;
}

size_t model_readable(const struct model *model)
{
	size_t count = 0;

	for (size_t i = 0; i < model->count; i++)
		count += !!model->tensors[i];
	return count;
}

const char *engine_name(struct lt_context *context, const char **reason)
{
	struct lt_error err;
	int ret = lt_context_engine(context, reason, &err);

	if (ret < 0)
		die(&err);
	return ret == LT_ENGINE_URING ? "uring" : "threads";
}

struct lt_load_opts load_opts(const struct args *args)
{
	return (struct lt_load_opts){
		.size = sizeof(struct lt_load_opts),
		.device = args->device,
		.flags = (args->keep_cached ? LT_LOAD_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_LOAD_NO_VERIFY : 0) |
			 (args->saturate ? LT_LOAD_SATURATE : 0),
	};
}

struct lt_scan_opts scan_opts(struct lt_context *context, const enum lt_dtype *dtypes,
			      const struct args *args)
{
	return (struct lt_scan_opts){
		.size = sizeof(struct lt_scan_opts),
		.context = context,
		.flags = LT_SCAN_ORDERED | (args->keep_cached ? LT_SCAN_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_SCAN_NO_VERIFY : 0) |
			 (args->saturate ? LT_SCAN_SATURATE : 0),
		.dtypes = dtypes,
	};
}

void model_fail(struct model *model, size_t index, const struct lt_error *err)
{
	if (!model->tensors[index])
		return;
	add_failure(model, lt_tensor_name(model->tensors[index]), err);
	lt_tensor_unref(model->tensors[index]);
	model->tensors[index] = NULL;
}

void free_tensors(struct lt_tensor **tensors, size_t count)
{
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(tensors[i]);
	free(tensors);
}

void model_close(struct model *model)
{
	free_tensors(model->tensors, model->count);
	for (size_t i = 0; i < model->failure_count; i++) {
		free(model->failures[i].name);
		free(model->failures[i].message);
	}
	free(model->failures);
	lt_file_unref(model->file);
	lt_context_unref(model->context);
}

struct lt_tensor **model_load(struct model *model, size_t first, size_t count,
			      const struct args *args)
{
	struct lt_load_item *items = new_array(count, sizeof(*items));
	struct lt_load_opts opts = load_opts(args);
	struct lt_tensor *tensor, **loaded = new_array(count, sizeof(struct lt_tensor *));
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_error err;
	struct lt_load *load;
	size_t index;
	int ret;

	for (size_t i = 0; i < count; i++)
		items[i].source = model->tensors[first + i];
	opts.dtype = args->as;
	if (lt_load_start(&load, items, count, &opts, &err))
		die(&err);
	free(items);

	/* Being woken for each tensor would take a core from the workers. */
	do {
		uint64_t before = progress.bytes_done;

		lt_load_wait(load, PROGRESS_MS, NULL);
		lt_load_progress(&progress, load, NULL);
		progress_add(progress.bytes_done - before);
	} while (progress.tensors_done < progress.tensors_total);
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &tensor, &err))) {
		if (index == SIZE_MAX)
			die(&err);
		loaded[index] = tensor;
		if (ret < 0)
			model_fail(model, first + index, &err);
	}
	model->direct_bytes += progress.bytes_direct;
	lt_load_free(load);
	return loaded;
}
