// SPDX-License-Identifier: MIT
/* tensor-inspect convert saves the tensors of one file in another format, dtype or sharding. */
#include <errno.h>
#include <fnmatch.h>
#include <poll.h>

#include "commands.h"
#include "model/scaling.h"
#include "model/side-files.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

#define STATE_KEY "lazytensor.state"

/* The wait for another writer's lock is cut into steps, and is mentioned after so many of them. */
#define LOCK_TIMEOUT_MS 100
#define QUIET_WAITS 10

struct job {
	const struct args *args;
	struct model model;
	char *path; /* of the file that is saved, for messages */
	struct lt_save_info target;
	/* A state names every stored tensor, so it is kept only if the output has them all. */
	bool keeps_state, in_folder;
	size_t count; /* of the model's tensors that are saved, from the first */
};

/* Whether it has any metadata but what tells readers how the tensors are stored. */
static bool has_own_metadata(const struct lt_file *file)
{
	struct lt_meta value;
	struct lt_str key;

	for (size_t i = 0; lt_file_metadata(file, i, &key, &value); i++)
		if (fnmatch("@(format|total_size|split.*|" STATE_KEY ")", key.data, FNM_EXTMATCH))
			return true;
	return false;
}

/* The library's wait for the lock is kept short, so that Ctrl-C is noticed between two. */
static int start_save(struct lt_save **out, const struct job *job, const struct lt_save_item *items,
		      const struct lt_save_opts *opts, struct lt_error *err)
{
	for (int waits = 1;; waits++) {
		int ret = lt_save_start(out, job->args->other, items, job->count, opts, err);

		if (ret != -EAGAIN || interrupted())
			return ret;
		if (waits == QUIET_WAITS)
			warn_at(job->path, "waiting for another writer of it to finish");
	}
}

static int finish_save(struct lt_save *save, struct lt_error *err)
{
	struct pollfd durable = { lt_save_fd(save, LT_SAVE_DURABLE, NULL), POLLIN, 0 };
	struct lt_progress progress = { .size = sizeof(progress) };
	int ret;

	progress_begin("saving", 0);
	while (durable.fd >= 0 && !durable.revents) {
		lt_save_progress(&progress, save, NULL);
		if (progress_callback(&progress, NULL))
			lt_save_cancel(save);
		poll(&durable, 1, PROGRESS_MS);
	}
	progress_end();
	ret = lt_save_wait(save, LT_SAVE_DURABLE, LT_FOREVER, err);
	lt_save_free(save);
	return ret;
}

/* @state is that of a PyTorch checkpoint, or NULL. The library copies any other from the origin. */
static int save(struct job *job, const char *state, struct lt_error *err)
{
	const struct args *args = job->args;
	struct lt_save_opts opts = {
		.size = sizeof(opts),
		.context = job->args->context,
		.flags = (args->keep_cached ? LT_SAVE_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_SAVE_NO_VERIFY : 0) |
			 (args->no_checksums ? LT_SAVE_NO_CHECKSUMS : 0) |
			 (args->deflate ? LT_SAVE_DEFLATE : 0) |
			 (args->saturate ? LT_SAVE_SATURATE : 0) |
			 (args->force ? LT_SAVE_OVERWRITE : 0),
		.metadata = &(struct lt_pair){ str_of(STATE_KEY), str_of(state ? state : "") },
		.metadata_count = state && job->keeps_state,
		.shard_bytes = args->shard_size,
		.dtype = args->as,
		.origin = job->model.file,
		.lock_timeout_ms = LOCK_TIMEOUT_MS,
		.file_name = weights_name(&job->model),
	};
	struct lt_save_item *items = new_array(job->count, sizeof(*items));
	struct lt_save *started;
	int ret;

	for (size_t i = 0; i < job->count; i++)
		items[i].tensor = job->model.tensors[i];
	ret = lt_save_query(&job->target, args->other, items, job->count, &opts, err);
	if (!ret)
		ret = start_save(&started, job, items, &opts, err);
	free(items);
	return ret ? ret : finish_save(started, err);
}

/* Another model in the folder can take precedence, or make it ambiguous. */
static void check_folder(const struct job *job)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = job->args->context };
	struct lt_error err;
	struct lt_file *file;
	char pattern[80];

	snprintf(pattern, sizeof(pattern), "*/%s?(.index.json)", weights_name(&job->model));
	if (lt_file_open(&file, job->args->other, &opts, &err)) {
		warn_at(job->path, "saved, but %s", err.message);
		return;
	}
	if (fnmatch(pattern, lt_file_part(file, 0), FNM_EXTMATCH)) {
		char *other = escaped(str_of(lt_file_part(file, 0)));

		warn_at(job->path,
			"saved, but its folder still opens as %s; remove that, or open this by its path",
			other);
		free(other);
	}
	lt_file_unref(file);
}

static void report(const struct job *job, double seconds)
{
	char *shown = escaped(str_of(job->path));

	if (job->args->json)
		put_json_line(json_pack("{s:o,s:I,s:I,s:f}", "path", path_json(job->path), "saved",
					(json_int_t)job->count, "bytes",
					(json_int_t)job->target.bytes, "seconds", seconds));
	else
		printf("%s: saved %zu tensor%s, %s, in %.3f s\n", shown, job->count,
		       plural(job->count), HUMAN(job->target.bytes), seconds);
	free(shown);
}

/* A tied name is saved as a tensor of its own only if the state, which ties it, cannot be kept. */
static int choose_tensors(struct job *job, struct lt_error *err)
{
	const struct model *model = &job->model;
	size_t stored = model->count - model->tied_count, lost = model->failure_count;
	const char *codes = job->args->stored ? NULL : model_codes_without_scales(model);

	if (lost)
		return fail(
			err, -EINVAL, job->args->other, NULL,
			"not written, as %zu tensor%s would be lost; pick the others with --only",
			lost, plural(lost));
	if (codes) {
		char shown[256];

		lt_str_escape(shown, sizeof(shown), str_of(codes));
		return fail(
			err, -EINVAL, job->args->other, NULL,
			"not written, as '%s' would lose its scales; pick those too, or give --decode for its real values or --stored for its codes alone",
			shown);
	}
	job->keeps_state =
		job->target.flags & LT_TARGET_METADATA && stored == stored_count(model->file) &&
		(!model->tied_count ||
		 !lt_file_metadata_find(&(struct lt_meta){ 0 }, model->file, STATE_KEY, NULL));
	if (job->in_folder && model->tied_count && !lt_file_has_nested_state(model->file) &&
	    needs_tied_names(model))
		job->keeps_state = false;
	job->count = job->keeps_state ? stored : model->count;
	if (!(job->target.flags & LT_TARGET_NAMES) && job->count != 1)
		return fail(
			err, -ENOTSUP, job->path, NULL,
			"not written: an .%s holds one tensor, and there are %zu; pick one (--only), or save as .npz or .safetensors",
			job->target.format, job->count);
	return 0;
}

/* Saves the tensors, and then warns of all that the input has and the output lacks. */
static int convert(struct job *job, struct lt_error *err)
{
	const struct lt_file *file = job->model.file;
	struct lt_error omitted;
	char *state;
	int ret, omits = lt_file_torch_state(&state, file, err);
	bool nested = state || lt_file_has_nested_state(file);

	if (omits < 0)
		return omits;
	omitted = *err;
	ret = save(job, state, err);
	free(state);
	if (ret)
		return ret;
	if (!(job->target.flags & LT_TARGET_METADATA) && has_own_metadata(file))
		warn_at(job->path, "the metadata was left out, as only .safetensors holds any");
	if (nested && !job->keeps_state)
		warn_at(job->path,
			"it has only the tensors of the saved state, without its nesting and plain values");
	else if (omits)
		warn_about(&omitted);
	return 0;
}

int cmd_convert(const struct args *args)
{
	struct job job = { .args = args, .target.size = sizeof(job.target) };
	const char *out = args->other;
	bool failed;
	double start = now();
	struct lt_error err = { 0 };

	model_open_file(&job.model, args->path, args);
	model_pick(&job.model, true, NULL);
	defer_signals();
	failed = lt_save_query(&job.target, out, NULL, 0, NULL, &err);
	job.in_folder = job.target.flags & LT_TARGET_IN_FOLDER;
	job.path = job.in_folder ? format("%s%s%s", out, fnmatch("*/", out, 0) ? "/" : "",
					  weights_name(&job.model)) :
				   must(strdup(out));
	failed = failed || choose_tensors(&job, &err) || convert(&job, &err);
	if (!failed && job.in_folder)
		failed = copy_side_files(&job.model, out, &err);
	if (!failed && job.in_folder)
		check_folder(&job);
	if (failed)
		warn_about(&err);
	else
		report(&job, now() - start);
	free(job.path);
	model_close(&job.model);
	return failed ? EXIT_REFUSED : 0;
}
