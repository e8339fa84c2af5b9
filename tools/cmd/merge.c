// SPDX-License-Identifier: MIT
/* tensor-inspect merge saves a weighted sum of models, with any LoRA adapters applied to it. */
#include <errno.h>

#include "commands.h"
#include "merge/plan.h"
#include "model/saving.h"
#include "model/side-files.h"
#include "term/progress.h"
#include "util.h"

/* The inputs read ahead into half of this. */
#define STAGING_BYTES (192 << 20)

struct job {
	struct plan plan;
	struct saving saving;
	bool keeps_state;
	size_t count;
	uint64_t nbytes;
};

static bool has_adapter(const struct plan *plan)
{
	for (size_t i = 0; i < plan->input_count; i++)
		if (plan->inputs[i].is_adapter)
			return true;
	return false;
}

/* Whether the output is a model like the inputs, and none of them: as after "merge step-*". */
static bool may_be_input(const struct plan *plan)
{
	struct lt_file_opts opts = file_opts(plan->args);
	struct lt_file *file;
	size_t index;
	bool is_like;

	if (!plan->count || lt_file_open(&file, plan->args->other, &opts, NULL))
		return false;
	is_like = !lt_file_find(&index, file, plan->members->name, NULL);
	for (size_t i = 0; i < plan->input_count; i++)
		is_like &= lt_file_fingerprint(file) !=
			   lt_file_fingerprint(plan->inputs[i].model.file);
	lt_file_unref(file);
	return is_like;
}

static int check_output(const struct job *job, struct lt_error *err)
{
	const struct args *args = job->plan.args;

	if (job->saving.in_folder && is_adapter_folder(args->other))
		return fail(
			err, -EEXIST, args->other, NULL,
			"not written: it has an " ADAPTER_CONFIG
			", so from_pretrained() would take it for an adapter; choose another folder");
	if (!args->weights.count && !args->force && !has_adapter(&job->plan) &&
	    may_be_input(&job->plan))
		return fail(
			err, -EEXIST, args->other, NULL,
			"not written: the last path is the output, and this holds a model that may be meant as an input; add an output, or replace it with --force");
	return 0;
}

/* A state names every stored tensor, and its ties must still hold. Tied names then stay out. */
static void choose_state(struct job *job)
{
	const struct plan *plan = &job->plan;
	size_t listed = lt_file_count(job->saving.model->file);
	size_t stored = stored_count(job->saving.model->file);

	job->keeps_state = saving_holds_state(&job->saving, stored < listed);
	for (size_t i = 0; i < plan->count; i++) {
		const struct member *m = &plan->members[i];

		if (i < stored)
			job->keeps_state &= !m->omitted;
		else if (!m->omitted)
			job->keeps_state &=
				i < listed && members_alike(m, &plan->members[m->tied_to]);
	}
	for (size_t i = stored; job->keeps_state && i < listed; i++)
		plan->members[i].omitted = true;
}

/* The library would copy an origin's state along, so without that the rest is copied here. */
static struct lt_pair *choose_metadata(const struct job *job, struct lt_save_opts *opts)
{
	const char *torch_state = job->saving.torch_state;
	const struct lt_file *file = opts->origin;
	struct lt_pair *pairs = NULL, pair;
	struct lt_meta value;

	if (job->keeps_state && torch_state) {
		pairs = grown(pairs, 0, sizeof(pair));
		pairs[opts->metadata_count++] =
			(struct lt_pair){ str_of(STATE_KEY), str_of(torch_state) };
	} else if (!job->keeps_state && job->saving.target.flags & LT_TARGET_METADATA &&
		   !lt_file_metadata_find(&value, file, STATE_KEY, NULL)) {
		opts->origin = NULL;
		for (size_t i = 0; lt_file_metadata(file, i, &pair.key, &value); i++) {
			if (value.type != LT_META_TEXT || !strcmp(pair.key.data, STATE_KEY))
				continue;
			pair.value = value.text;
			pairs = grown(pairs, opts->metadata_count, sizeof(pair));
			pairs[opts->metadata_count++] = pair;
		}
	}
	opts->metadata = pairs;
	return pairs;
}

static int open_writer(struct lt_writer **out, struct job *job, struct lt_error *err)
{
	const struct plan *plan = &job->plan;
	struct lt_declaration *declared = new_array(plan->count, sizeof(*declared));
	struct lt_save_opts opts = saving_opts(&job->saving);
	struct lt_pair *pairs = choose_metadata(job, &opts);
	int ret;

	for (const struct member *m = plan->members; m < plan->members + plan->count; m++) {
		if (m->omitted)
			continue;
		declared[job->count++] = (struct lt_declaration){
			.name = m->name.data,
			.name_len = m->name.len,
			.dtype = m->dtype,
			.rank = lt_tensor_rank(member_like(m)),
			.shape = lt_tensor_shape(member_like(m)),
		};
		job->nbytes += lt_dtype_nbytes(m->dtype, lt_tensor_numel(member_like(m)));
	}
	do
		ret = lt_writer_open(out, job->saving.out, declared, job->count, &opts, err);
	while (saving_waits(&job->saving, ret));
	free(declared);
	free(pairs);
	return ret;
}

static int fill_and_commit(struct lt_writer *writer, const struct job *job, struct lt_error *err)
{
	int ret;

	progress_begin("merging", job->nbytes);
	ret = write_members(writer, &job->plan, err);
	progress_end();
	if (interrupted())
		return fail(err, -ECANCELED, job->saving.path, NULL,
			    "not written: the merge was interrupted");
	return ret ? ret : lt_writer_commit(writer, LT_FOREVER, err);
}

static int save(struct job *job, struct lt_error *err)
{
	struct lt_writer *writer = NULL;
	int ret;

	choose_state(job);
	ret = open_writer(&writer, job, err);
	if (!ret)
		ret = fill_and_commit(writer, job, err);
	lt_writer_free(writer);
	if (!ret)
		saving_warn_of_losses(&job->saving, job->keeps_state);
	return ret;
}

/* An adapter's tokenizer comes last, as it may have more tokens or another chat template. */
static int copy_sides(const struct job *job, struct lt_error *err)
{
	const struct plan *plan = &job->plan;
	struct merged merged = { .untied = plan->untied, .vocabulary = plan->vocabulary };
	int ret = 0;

	for (size_t i = 0; !ret && job->saving.in_folder && i < plan->input_count; i++) {
		merged.from_adapter = plan->inputs[i].is_adapter;
		if (!i || merged.from_adapter)
			ret = copy_side_files(&plan->inputs[i].model, job->saving.out, &merged,
					      err);
	}
	if (plan->untied && !job->saving.in_folder)
		warn_at(job->saving.path,
			"its head is no longer tied to its embeddings, so its configuration needs tie_word_embeddings to be false");
	return ret;
}

static struct lt_context *new_context(const struct args *args)
{
	struct lt_context_opts opts = { .size = sizeof(opts),
					.engine = args->engine,
					.staging_bytes = STAGING_BYTES };
	struct lt_context *context;
	struct lt_error err;

	check(lt_context_new(&context, &opts, &err), &err);
	return context;
}

int cmd_merge(const struct args *given)
{
	/* Static, so that a refusal leaks nothing. */
	static struct args args;
	static struct job job;
	struct lt_error err = { 0 };
	bool failed;

	if (given->path_count > INPUTS_MAX)
		bad_usage("a merge has at most 32 inputs; merge them in groups", "");
	if (given->weights.count && given->weights.count != given->path_count)
		bad_usage(
			"--weights needs one number for each input, and the last path is the output",
			"");
	args = *given;
	args.context = new_context(given);
	job.saving.start = now();
	plan_sums(&job.plan, &args);
	plan_adapters(&job.plan);
	defer_signals();
	failed = saving_init(&job.saving, &job.plan.inputs->model, &err) ||
		 check_output(&job, &err) || save(&job, &err) || copy_sides(&job, &err);
	if (failed) {
		warn_about(&err);
	} else {
		saving_check_folder(&job.saving);
		saving_report(&job.saving, job.count, job.nbytes);
	}
	saving_destroy(&job.saving);
	plan_destroy(&job.plan);
	lt_context_unref(args.context);
	return failed ? EXIT_REFUSED : 0;
}
