// SPDX-License-Identifier: MIT
/* Opening the path, and keeping track of what could not be read. */
#include <stdlib.h>
#include <string.h>

#include "tool.h"

static void add_failure(struct model *model, struct lt_str name, const struct lt_error *err)
{
	warn_about(err);
	model->failures[model->failure_count++] = (struct failure){
		.name = memcpy(new_array(name.len, 1), name.data, name.len),
		.name_len = name.len,
		.message = must(strdup(err->message)),
	};
}

void model_open(struct model *model, const struct args *args)
{
	struct lt_context_opts context = { .size = sizeof(context), .engine = args->engine };
	struct lt_file_opts opts = { .size = sizeof(opts) };
	struct lt_error err;
	size_t members;

	*model = (struct model){ 0 };
	if (lt_context_new(&model->context, &context, &err))
		die(&err);
	opts.context = model->context;
	if (lt_file_open(&model->file, args->path, &opts, &err)) {
		lt_context_unref(model->context);
		die(&err);
	}

	members = lt_file_count(model->file);
	model->tensors = new_array(members, sizeof(struct lt_tensor *));
	model->failures = new_array(members, sizeof(*model->failures));
	for (size_t i = 0; i < members; i++) {
		if (lt_file_tensor_at(&model->tensors[model->count], model->file, i, &err))
			add_failure(model, lt_file_name(model->file, i), &err);
		else
			model->count++;
	}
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
	struct lt_load_opts opts = {
		.size = sizeof(opts),
		.device = args->device,
		.flags = args->keep_cached ? LT_LOAD_KEEP_CACHED : 0,
	};
	struct lt_tensor *tensor, **loaded = new_array(count, sizeof(struct lt_tensor *));
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_error err;
	struct lt_load *load;
	size_t index;
	int ret;

	for (size_t i = 0; i < count; i++)
		items[i].source = model->tensors[first + i];
	if (lt_load_start(&load, items, count, &opts, &err))
		die(&err);
	free(items);

	/* Being woken for each tensor would take a core from the workers. */
	lt_load_wait(load, LT_FOREVER, NULL);
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &tensor, &err))) {
		if (index == SIZE_MAX)
			die(&err);
		loaded[index] = tensor;
		if (ret < 0)
			model_fail(model, first + index, &err);
	}
	lt_load_progress(load, &progress);
	model->direct_bytes += progress.bytes_direct;
	lt_load_free(load);
	return loaded;
}
