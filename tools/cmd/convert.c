// SPDX-License-Identifier: MIT
/* tensor-inspect convert */
#include <errno.h>
#include <fnmatch.h>
#include <jansson.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool.h"

/* The name that model folders use. */
#define FOLDER_MODEL "model.safetensors"

#define LOCK_TIMEOUT_MS 100
#define QUIET_WAITS 10

struct job {
	const struct args *args;
	struct model model;
	char *path; /* to save as */
	struct untied untied;
	char *torch_state; /* the nesting of a PyTorch checkpoint, or NULL */
	struct lt_error omitted; /* what that lacks, if its code is not 0 */
	struct lt_save_item *items; /* the model's tensors, and then those */
	size_t count;
	uint64_t nbytes;
};

static bool ends_in_slash(const char *path)
{
	return *path && path[strlen(path) - 1] == '/';
}

/* From malloc(). */
static char *output_path(const char *out)
{
	bool slash = ends_in_slash(out);
	struct stat st;

	if (stat(out, &st) || !S_ISDIR(st.st_mode))
		return must(strdup(out));
	return format("%s%s" FOLDER_MODEL, out, slash ? "" : "/");
}

static bool holds_metadata(const char *path)
{
	return fnmatch("*.np[yz]?(.ltz)", path, FNM_CASEFOLD | FNM_EXTMATCH);
}

/* A state names every tensor, so it is of use only with them all. */
static bool keeps_state(const struct job *job)
{
	return holds_metadata(job->path) && job->model.count == lt_file_count(job->model.file);
}

/* Any but what only tells readers how the tensors are stored. */
static bool has_own_metadata(const struct lt_file *file)
{
	struct lt_meta value;
	struct lt_str key;

	for (size_t i = 0; lt_file_metadata(file, i, &key, &value); i++)
		if (fnmatch("@(format|total_size|split.*|" STATE_KEY ")", key.data, FNM_EXTMATCH))
			return true;
	return false;
}

/* Comes back from each short wait for another writer, to look for Ctrl-C. */
static int start(struct lt_save **out, const struct job *job, struct lt_save_opts *opts,
		 struct lt_error *err)
{
	struct lt_error note;

	opts->lock_timeout_ms = LOCK_TIMEOUT_MS;
	for (int waits = 1;; waits++) {
		int ret = lt_save_start(out, job->path, job->items, job->count, opts, err);

		if (ret != -EAGAIN || interrupted())
			return ret;
		if (waits == QUIET_WAITS) {
			fail(&note, 0, job->path, NULL,
			     "waiting for another writer of it to finish");
			warn_about(&note);
		}
	}
}

static int follow(struct lt_save *save, struct lt_error *err)
{
	struct pollfd durable = { lt_save_fd(save, LT_SAVE_DURABLE, NULL), POLLIN, 0 };
	struct lt_progress progress = { .size = sizeof(progress) };
	int ret;

	progress_begin("saving", 0);
	while (durable.fd >= 0 && !durable.revents) {
		lt_save_progress(&progress, save, NULL);
		if (progress_follow(&progress, NULL))
			lt_save_cancel(save);
		poll(&durable, 1, PROGRESS_MS);
	}
	progress_end();
	ret = lt_save_wait(save, LT_SAVE_DURABLE, LT_FOREVER, err);
	lt_save_free(save);
	return ret;
}

static int save(const struct job *job, struct lt_error *err)
{
	const struct args *args = job->args;
	struct lt_save_opts opts = {
		.size = sizeof(opts),
		.context = job->model.context,
		.flags = (args->keep_cached ? LT_SAVE_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_SAVE_NO_VERIFY : 0) |
			 (args->no_checksums ? LT_SAVE_NO_CHECKSUMS : 0) |
			 (args->deflate ? LT_SAVE_DEFLATE : 0) |
			 (args->saturate ? LT_SAVE_SATURATE : 0) |
			 (args->force ? LT_SAVE_OVERWRITE : 0),
		.shard_bytes = args->shard_size,
		.dtype = args->as,
		.origin = job->model.file,
	};
	struct lt_pair state = { str_of(STATE_KEY),
				 str_of(job->torch_state ? job->torch_state : "") };
	struct lt_save *started;
	struct lt_error note;
	int ret;

	opts.metadata = &state;
	opts.metadata_count = job->torch_state && keeps_state(job);
	ret = start(&started, job, &opts, err);
	if (!ret)
		ret = follow(started, err);
	if (!ret && !holds_metadata(job->path) && has_own_metadata(job->model.file)) {
		fail(&note, 0, job->path, NULL,
		     "the metadata was left out, as only .safetensors holds any");
		warn_about(&note);
	}
	if (!ret && job->omitted.code && opts.metadata_count == !!job->torch_state)
		warn_about(&job->omitted);
	if (!ret && (job->untied.loses_more || (job->torch_state && !keeps_state(job)))) {
		fail(&note, 0, job->path, NULL,
		     "it has only the tensors of the saved state, without its nesting and plain values");
		warn_about(&note);
	}
	return ret;
}

/* Another model in the folder can take precedence, or make it ambiguous. */
static void check_folder(const struct job *job)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = job->model.context };
	struct lt_error err, note;
	struct lt_file *file;

	if (lt_file_open(&file, job->args->other, &opts, &err)) {
		fail(&note, 0, job->path, NULL, "saved, but %s", err.message);
		warn_about(&note);
		return;
	}
	if (fnmatch("*/" FOLDER_MODEL "?(.index.json)", lt_file_part(file, 0), FNM_EXTMATCH)) {
		char *other = escaped(str_of(lt_file_part(file, 0)));

		fail(&note, 0, job->path, NULL,
		     "saved, but its folder still opens as %s; remove that, or open this by its path",
		     other);
		warn_about(&note);
		free(other);
	}
	lt_file_unref(file);
}

static void report(const struct job *job, double seconds)
{
	char *shown = escaped(str_of(job->path));

	if (job->args->json) {
		put_json(json_pack("{s:o,s:I,s:I,s:f}", "path", path_json(job->path), "saved",
				   (json_int_t)job->count, "bytes", (json_int_t)job->nbytes,
				   "seconds", seconds));
		putchar('\n');
	} else {
		printf("%s: saved %zu tensor%s, %s, in %.3f s\n", shown, job->count,
		       plural(job->count), HUMAN(job->nbytes), seconds);
	}
	free(shown);
}

static void list_items(struct job *job)
{
	const struct model *model = &job->model;

	job->count = model->count + job->untied.count;
	job->items = new_array(job->count, sizeof(*job->items));
	for (size_t i = 0; i < job->count; i++) {
		if (i < model->count)
			job->items[i].tensor = model->tensors[i];
		else
			job->items[i] = job->untied.items[i - model->count];
		job->nbytes += cast_nbytes(job->items[i].tensor, job->args->as);
	}
}

static int convert(struct job *job, struct lt_error *err)
{
	size_t lost = job->model.failure_count;
	int ret;

	if (lost)
		return fail(
			err, -EINVAL, job->args->other, NULL,
			"not written, as %zu tensor%s would be lost; pick the others with --only",
			lost, plural(lost));
	if (!keeps_state(job) && (ret = state_untie(&job->untied, &job->model, job->args, err)))
		return ret;
	ret = lt_file_torch_state(&job->torch_state, job->model.file, err);
	if (ret < 0)
		return ret;
	if (ret)
		job->omitted = *err;
	list_items(job);
	ret = save(job, err);
	if (!ret && strcmp(job->path, job->args->other) != 0)
		check_folder(job);
	return ret;
}

int cmd_convert(const struct args *args)
{
	struct job job = { .args = args };
	double start = now();
	struct lt_error err;
	bool made;
	int ret;

	model_open(&job.model, args);
	defer_signals();
	/* If this fails, the save says why. */
	made = ends_in_slash(args->other) && !mkdir(args->other, 0777);
	job.path = output_path(args->other);
	ret = convert(&job, &err);
	if (ret && made)
		rmdir(args->other);
	if (ret)
		warn_about(&err);
	else
		report(&job, now() - start);
	free(job.items);
	free(job.torch_state);
	untied_destroy(&job.untied);
	free(job.path);
	model_close(&job.model);
	return ret ? EXIT_REFUSED : 0;
}
