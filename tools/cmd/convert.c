// SPDX-License-Identifier: MIT
/* tensor-inspect convert saves the tensors of one file in another format, dtype or sharding. */
#include <errno.h>
#include <poll.h>

#include "commands.h"
#include "model/saving.h"
#include "model/scaling.h"
#include "model/side-files.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

struct job {
	const struct args *args;
	struct model model;
	struct saving saving;
	/* A state names every stored tensor, so it is kept only if the output has them all. */
	bool keeps_state;
	size_t count; /* of the model's tensors that are saved, from the first */
};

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

static int save(struct job *job, struct lt_error *err)
{
	const char *state = job->saving.torch_state;
	struct lt_pair pair = { str_of(STATE_KEY), str_of(state ? state : "") };
	struct saving *s = &job->saving;
	struct lt_save_opts opts = saving_opts(s);
	struct lt_save_item *items = new_array(job->count, sizeof(*items));
	struct lt_save *started;
	int ret;

	opts.metadata = &pair;
	opts.metadata_count = state && job->keeps_state;
	opts.dtype = job->args->as;
	for (size_t i = 0; i < job->count; i++)
		items[i].tensor = job->model.tensors[i];
	ret = lt_save_query(&s->target, s->out, items, job->count, &opts, err);
	if (!ret) {
		do
			ret = lt_save_start(&started, s->out, items, job->count, &opts, err);
		while (saving_waits(s, ret));
	}
	free(items);
	return ret ? ret : finish_save(started, err);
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
	job->keeps_state = stored == stored_count(model->file) &&
			   saving_holds_state(&job->saving, model->tied_count);
	job->count = job->keeps_state ? stored : model->count;
	if (!(job->saving.target.flags & LT_TARGET_NAMES) && job->count != 1)
		return fail(
			err, -ENOTSUP, job->saving.path, NULL,
			"not written: an .%s holds one tensor, and there are %zu; pick one (--only), or save as .npz or .safetensors",
			job->saving.target.format, job->count);
	return 0;
}

int cmd_convert(const struct args *args)
{
	struct job job = { .args = args, .saving.start = now() };
	struct lt_error err = { 0 };
	bool failed;

	model_open_file(&job.model, args->path, args);
	model_pick(&job.model, true, NULL);
	defer_signals();
	failed = saving_init(&job.saving, &job.model, &err) || choose_tensors(&job, &err) ||
		 save(&job, &err);
	if (!failed)
		saving_warn_of_losses(&job.saving, job.keeps_state);
	if (!failed && job.saving.in_folder)
		failed = copy_side_files(&job.model, args->other, NULL, &err);
	if (failed) {
		warn_about(&err);
	} else {
		saving_check_folder(&job.saving);
		saving_report(&job.saving, job.count, job.saving.target.bytes);
	}
	saving_destroy(&job.saving);
	model_close(&job.model);
	return failed ? EXIT_REFUSED : 0;
}
