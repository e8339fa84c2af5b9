// SPDX-License-Identifier: MIT
/* Opening the path, and keeping track of what could not be read. */
#include "model/model.h"

#include <fnmatch.h>
#include <unistd.h>

#include "model/cast.h"
#include "term/progress.h"
#include "util.h"

static void add_failure(struct model *model, struct lt_str name, struct lt_tensor *t,
			const struct lt_error *err)
{
	warn_about(err);
	model->failures[model->failure_count++] =
		(struct failure){ name, t, must(strdup(err->message)) };
}

struct lt_file_opts file_opts(const struct args *args)
{
	return (struct lt_file_opts){
		.size = sizeof(struct lt_file_opts),
		.context = args->context,
		.raw = args->raw.layout.dtype ? &args->raw.layout : NULL,
		.raw_offset = args->raw.offset,
		.flags = (args->no_verify ? LT_FILE_NO_VERIFY : 0) |
			 (args->decode ? LT_FILE_DECODE : 0),
		.strip_prefix = args->strip_prefix,
	};
}

/* A damaged state hides only its tied names, so the stored tensors can still be rescued. */
static void open_with_ties(struct lt_file **out, const char *path, struct lt_file_opts opts)
{
	struct lt_file_opts with_ties = opts;
	struct lt_error err;
	int ret;

	with_ties.flags |= LT_FILE_LIST_TIES;
	ret = lt_file_open(out, path, &with_ties, &err);
	if ((ret == -EBADMSG || ret == -ENOTSUP) && !lt_file_open(out, path, &opts, NULL))
		warn_about(&err);
	else
		check(ret, &err);
}

void model_open_file(struct model *model, const char *path, const struct args *args)
{
	struct lt_file_opts opts = file_opts(args);

	opts.flags |= args->config ? LT_FILE_CONFIG : 0;
	*model = (struct model){ .args = args, .path = path };
	open_with_ties(&model->file, path, opts);
	if (!has_scheme(path) && access(path, F_OK) &&
	    !fnmatch("*.@(ltz|zst)", lt_file_part(model->file, 0), FNM_EXTMATCH))
		warn_at(path, "there is no such file, so its packed form is read");
	if (lt_file_omits_arrays(model->file))
		warn_at(path,
			"some numpy arrays in its pickle are left out; see lazytensor-torch(7)");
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

	check(ret, &err);
	return ret;
}

bool model_picks(const struct model *model, size_t index)
{
	const struct lt_file *file = model->file;
	const struct args *args = model->args;

	for (size_t i = 0; i < args->exclude.count; i++)
		if (matches(file, index, args->exclude.items[i]))
			return false;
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

void model_pick(struct model *model, bool with_ties, const struct lt_file *other)
{
	const struct args *args = model->args;
	struct lt_error err;
	size_t members, stored = stored_count(model->file);

	for (size_t i = 0; i < args->only.count; i++) {
		const char *pattern = args->only.items[i];
		char shown[256];

		lt_str_escape(shown, sizeof(shown), str_of(pattern));
		if (!any_matches(model->file, pattern) && !any_matches(other, pattern))
			die_at(model->path, NULL, "no tensor matches '%s'%s", shown,
			       args->decode && lt_file_has_scales(model->file) ?
				       " once its weights are decoded" :
				       "");
	}

	members = with_ties || args->only.count ? lt_file_count(model->file) : stored;
	model->tensors = new_array(members, sizeof(struct lt_tensor *));
	model->failures = new_array(members, sizeof(*model->failures));
	for (size_t i = 0; i < members; i++) {
		struct lt_tensor *t = NULL;

		if (!model_picks(model, i))
			continue;
		if (lt_file_tensor_at(&t, model->file, i, &err) || cast_check(t, args, &err)) {
			add_failure(model, lt_file_name(model->file, i), t, &err);
		} else {
			model->tensors[model->count++] = t;
			model->tied_count += i >= stored;
		}
	}
}

void model_open(struct model *model, const char *path, const struct args *args)
{
	model_open_file(model, path, args);
	model_pick(model, false, NULL);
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

	check(ret, &err);
	return ret == LT_ENGINE_URING ? "uring" : "threads";
}

struct lt_load_opts load_opts(const struct args *args)
{
	return (struct lt_load_opts){
		.size = sizeof(struct lt_load_opts),
		.context = args->context,
		.device = args->device,
		.flags = (args->keep_cached ? LT_LOAD_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_LOAD_NO_VERIFY : 0) |
			 (args->saturate ? LT_LOAD_SATURATE : 0),
	};
}

struct lt_scan_opts scan_opts(const enum lt_dtype *dtypes, const struct args *args)
{
	return (struct lt_scan_opts){
		.size = sizeof(struct lt_scan_opts),
		.context = args->context,
		.flags = LT_SCAN_ORDERED | (args->keep_cached ? LT_SCAN_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_SCAN_NO_VERIFY : 0) |
			 (args->saturate ? LT_SCAN_SATURATE : 0),
		.dtypes = dtypes,
	};
}

void model_fail(struct model *model, size_t index, const struct lt_error *err)
{
	struct lt_tensor *t = model->tensors[index];

	if (t)
		add_failure(model, lt_tensor_name(t), t, err);
	model->tensors[index] = NULL;
}

void free_tensors(struct lt_tensor **tensors, size_t count)
{
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(tensors[i]);
	free(tensors);
}

int model_close(struct model *model)
{
	free_tensors(model->tensors, model->count);
	for (size_t i = 0; i < model->failure_count; i++) {
		lt_tensor_unref(model->failures[i].tensor);
		free(model->failures[i].message);
	}
	free(model->failures);
	free(model->scalings);
	lt_file_unref(model->file);
	return model->failure_count ? EXIT_REFUSED : 0;
}

struct lt_tensor **model_load(struct model *model, size_t first, size_t count)
{
	struct lt_load_item *items = new_array(count, sizeof(*items));
	struct lt_load_opts opts = load_opts(model->args);
	struct lt_tensor *tensor, **loaded = new_array(count, sizeof(struct lt_tensor *));
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_error err;
	struct lt_load *load;
	size_t index;
	int ret;

	for (size_t i = 0; i < count; i++)
		items[i].source = model->tensors[first + i];
	opts.dtype = model->args->as;
	check(lt_load_start(&load, items, count, &opts, &err), &err);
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
