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

static bool ends_in_slash(const char *path)
{
	return *path && path[strlen(path) - 1] == '/';
}

/* A folder gets the name that model folders use. From malloc(). */
static char *output_path(const char *out)
{
	bool slash = ends_in_slash(out);
	struct stat st;

	if (stat(out, &st) || !S_ISDIR(st.st_mode))
		return must(strdup(out));
	return format("%s%smodel.safetensors", out, slash ? "" : "/");
}

static bool has_shards(const char *path)
{
	char *index = format("%s.index.json", path);
	bool found = !access(index, F_OK);

	free(index);
	return found;
}

/* From malloc(). safetensors has only UTF-8 text: JSON mends other text, and stands for the rest.
 */
static struct lt_str value_text(const struct lt_meta *value)
{
	char *json = meta_json(value);
	json_t *text;
	size_t len;

	if (value->type != LT_META_TEXT)
		return str_of(json);
	text = must(json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
	len = json_string_length(text);
	memcpy(json, json_string_value(text), len);
	json_decref(text);
	return (struct lt_str){ json, len };
}

static struct lt_pair *metadata_of(const struct lt_file *file, size_t *count)
{
	bool indexed = !fnmatch("*.json", lt_file_part(file, 0), FNM_CASEFOLD);
	bool gguf = !strcmp(lt_file_format(file), "gguf");
	struct lt_pair pair, *pairs = NULL;
	struct lt_meta value;

	for (size_t i = 0; lt_file_metadata(file, i, &pair.key, &value); i++) {
		/* Those describe the old shards. */
		if ((indexed && !strcmp(pair.key.data, "total_size")) ||
		    (gguf && !fnmatch("split.*", pair.key.data, 0)))
			continue;
		pair.value = value_text(&value);
		pairs = must(reallocarray(pairs, *count + 1, sizeof(*pairs)));
		pairs[(*count)++] = pair;
	}
	return pairs;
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

static int save(const struct model *model, const struct args *args, const char *path,
		struct lt_error *err)
{
	struct lt_save_item *items = new_array(model->count, sizeof(*items));
	struct lt_save_opts opts = {
		.size = sizeof(opts),
		.context = model->context,
		.flags = (args->keep_cached ? LT_SAVE_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_SAVE_NO_VERIFY : 0) |
			 (args->no_checksums ? LT_SAVE_NO_CHECKSUMS : 0) |
			 (args->deflate ? LT_SAVE_DEFLATE : 0),
		.shard_bytes = args->shard_size,
		.dtype = args->as,
	};
	size_t pair_count = 0;
	struct lt_pair *pairs = metadata_of(model->file, &pair_count);
	struct lt_save *started;
	struct lt_error note;
	int ret;

	if (fnmatch("*.np[yz]?(.ltz)", path, FNM_CASEFOLD | FNM_EXTMATCH)) {
		opts.metadata = pairs;
		opts.metadata_count = pair_count;
	}
	for (size_t i = 0; i < model->count; i++)
		items[i].tensor = model->tensors[i];
	ret = lt_save_start(&started, path, items, model->count, &opts, err);
	if (!ret)
		ret = follow(started, err);
	if (!ret && opts.metadata_count < pair_count) {
		fail(&note, 0, path, NULL,
		     "the metadata was left out, as only .safetensors holds any");
		warn_about(&note);
	}
	while (pair_count)
		free((char *)pairs[--pair_count].value.data);
	free(pairs);
	free(items);
	return ret;
}

static void report(const struct model *model, const struct args *args, const char *path,
		   double seconds)
{
	char *shown = escaped(str_of(path));
	uint64_t nbytes = model_nbytes(model, args->as);

	if (args->json) {
		put_json(json_pack("{s:o,s:I,s:I,s:f}", "path", path_json(path), "saved",
				   (json_int_t)model->count, "bytes", (json_int_t)nbytes, "seconds",
				   seconds));
		putchar('\n');
	} else {
		printf("%s: saved %zu tensor%s, %s, in %.3f s\n", shown, model->count,
		       model->count == 1 ? "" : "s", HUMAN(nbytes), seconds);
	}
	free(shown);
}

int cmd_convert(const struct args *args)
{
	double start = now();
	struct lt_error err;
	struct model model;
	char *path;
	bool made;
	int ret;

	model_open(&model, args);
	defer_signals();
	/* If this fails, the save says why. */
	made = ends_in_slash(args->other) && !mkdir(args->other, 0777);
	path = output_path(args->other);
	if (model.failure_count)
		ret = fail(
			&err, -EINVAL, args->other, NULL,
			"not written, as %zu tensor%s would be lost; pick the others with --only",
			model.failure_count, model.failure_count == 1 ? "" : "s");
	else if (!args->force && !args->shard_size && has_shards(path))
		ret = fail(
			&err, -EEXIST, path, NULL,
			"not written, as it would replace the shards that have its name; choose another, or add --force");
	else
		ret = save(&model, args, path, &err);
	if (ret && made)
		rmdir(args->other);
	if (ret)
		warn_about(&err);
	else
		report(&model, args, path, now() - start);
	free(path);
	model_close(&model);
	return ret ? EXIT_REFUSED : 0;
}
