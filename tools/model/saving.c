// SPDX-License-Identifier: MIT
/* The output of convert and merge. */
#include "model/saving.h"

#include <errno.h>
#include <fnmatch.h>

#include "model/side-files.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

/* The wait for another writer's lock is cut into steps, and is mentioned after so many of them. */
#define LOCK_TIMEOUT_MS 100
#define QUIET_WAITS 10

int saving_init(struct saving *s, const struct model *model, struct lt_error *err)
{
	struct lt_save_opts opts;
	int ret;

	s->model = model;
	s->out = model->args->other;
	s->target.size = sizeof(s->target);
	opts = saving_opts(s);
	ret = lt_save_query(&s->target, s->out, NULL, 0, &opts, err);
	s->in_folder = s->target.flags & LT_TARGET_IN_FOLDER;
	s->path = s->in_folder ? format("%s%s%s", s->out, fnmatch("*/", s->out, 0) ? "/" : "",
					opts.file_name) :
				 must(strdup(s->out));
	if (!ret)
		ret = lt_file_torch_state(&s->torch_state, model->file, err);
	if (ret > 0)
		s->omission = *err;
	return ret < 0 ? ret : 0;
}

void saving_destroy(struct saving *s)
{
	free(s->torch_state);
	free(s->path);
}

struct lt_save_opts saving_opts(const struct saving *s)
{
	const struct args *args = s->model->args;

	return (struct lt_save_opts){
		.size = sizeof(struct lt_save_opts),
		.context = args->context,
		.flags = (args->keep_cached ? LT_SAVE_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_SAVE_NO_VERIFY : 0) |
			 (args->no_checksums ? LT_SAVE_NO_CHECKSUMS : 0) |
			 (args->deflate ? LT_SAVE_DEFLATE : 0) |
			 (args->saturate ? LT_SAVE_SATURATE : 0) |
			 (args->force ? LT_SAVE_OVERWRITE : 0),
		.shard_bytes = args->shard_size,
		.origin = s->model->file,
		.lock_timeout_ms = LOCK_TIMEOUT_MS,
		.file_name = weights_name(s->model),
	};
}

bool saving_waits(struct saving *s, int ret)
{
	if (ret != -EAGAIN || interrupted())
		return false;
	if (++s->waits == QUIET_WAITS)
		warn_at(s->path, "waiting for another writer of it to finish");
	return true;
}

bool saving_holds_state(const struct saving *s, bool has_ties)
{
	const struct lt_file *file = s->model->file;

	if (!(s->target.flags & LT_TARGET_METADATA))
		return false;
	return !has_ties ||
	       (!lt_file_metadata_find(&(struct lt_meta){ 0 }, file, STATE_KEY, NULL) &&
		!(s->in_folder && !lt_file_has_nested_state(file) && needs_tied_names(s->model)));
}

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

void saving_warn_of_losses(const struct saving *s, bool keeps_state)
{
	if (!(s->target.flags & LT_TARGET_METADATA) && has_own_metadata(s->model->file))
		warn_at(s->path, "the metadata was left out, as only .safetensors holds any");
	if (!keeps_state && (s->torch_state || lt_file_has_nested_state(s->model->file)))
		warn_at(s->path,
			"it has only the tensors of the saved state, without its nesting and plain values");
	else if (*s->omission.message)
		warn_about(&s->omission);
}

/* Another model in the folder can take precedence, or make it ambiguous. */
void saving_check_folder(const struct saving *s)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = s->model->args->context };
	struct lt_error err;
	struct lt_file *file;
	char pattern[80];

	if (!s->in_folder)
		return;
	snprintf(pattern, sizeof(pattern), "*/%s?(.index.json)", weights_name(s->model));
	if (lt_file_open(&file, s->out, &opts, &err)) {
		warn_at(s->path, "saved, but %s", err.message);
		return;
	}
	if (fnmatch(pattern, lt_file_part(file, 0), FNM_EXTMATCH)) {
		char *other = escaped(str_of(lt_file_part(file, 0)));

		warn_at(s->path,
			"saved, but its folder still opens as %s; remove that, or open this by its path",
			other);
		free(other);
	}
	lt_file_unref(file);
}

void saving_report(const struct saving *s, size_t count, uint64_t nbytes)
{
	char *shown = escaped(str_of(s->path));
	double seconds = now() - s->start;

	if (s->model->args->json)
		put_json_line(json_pack("{s:o,s:I,s:I,s:f}", "path", path_json(s->path), "saved",
					(json_int_t)count, "bytes", (json_int_t)nbytes, "seconds",
					seconds));
	else
		printf("%s: saved %zu tensor%s, %s, in %.3f s\n", shown, count, plural(count),
		       HUMAN(nbytes), seconds);
	free(shown);
}
