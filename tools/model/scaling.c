// SPDX-License-Identifier: MIT
/* Matching the tensors that are listed with the weights that they decode to. */
#include "model/scaling.h"

#include <jansson.h>

#include "util.h"

/* Fills in the scaling of the member that lists each decoded weight: itself, or its codes. */
static void find_by_member(struct scaling *found, const struct model *model,
			   const struct lt_file *decoded)
{
	const char *prefix = model->args->strip_prefix ? model->args->strip_prefix : "";

	for (size_t i = 0; i < lt_file_count(decoded); i++) {
		struct lt_scaling s = { .size = sizeof(s) };
		struct lt_tensor *t = NULL;
		size_t member = i;

		if (!lt_file_tensor_at(&t, decoded, i, NULL) && !lt_tensor_scaling(&s, t, NULL)) {
			size_t skip = strncmp(s.stored_name.data, prefix, strlen(prefix)) ?
					      0 :
					      strlen(prefix);
			struct lt_str codes = { s.stored_name.data + skip,
						s.stored_name.len - skip };

			if (decoded == model->file ||
			    !lt_file_find(&member, model->file, codes, NULL)) {
				snprintf(found[member].scheme, sizeof(found->scheme), "%s",
					 s.scheme);
				found[member].count = lt_tensor_numel(t);
				found[member].stored_bytes = s.stored_bytes;
			}
		}
		lt_tensor_unref(t);
	}
}

void model_find_scalings(struct model *model)
{
	struct lt_file_opts opts = file_opts(model->args);
	struct lt_file *decoded = NULL;
	struct scaling *found;
	struct lt_error err;

	if (!lt_file_has_scales(model->file))
		return;
	opts.flags |= LT_FILE_DECODE;
	found = new_array(lt_file_count(model->file), sizeof(*found));
	if (model->args->decode)
		decoded = lt_file_ref(model->file);
	else if (lt_file_open(&decoded, model->path, &opts, &err))
		warn_about(&err);
	if (decoded)
		find_by_member(found, model, decoded);
	lt_file_unref(decoded);

	model->scalings = new_array(model->count, sizeof(*model->scalings));
	for (size_t member, i = 0; i < model->count; i++) {
		const struct lt_tensor *t = model->tensors[i];

		if (!lt_file_find(&member, model->file, lt_tensor_name(t), NULL))
			model->scalings[i] = found[member];
		if (!model->scalings[i].count && lt_tensor_flags(t) & LT_TENSOR_NEEDS_SCALES)
			strcpy(model->scalings[i].scheme, "not decoded");
	}
	free(found);
}

/* The length of a name up to its last dot. */
static size_t module_len(struct lt_str name)
{
	const char *dot = memrchr(name.data, '.', name.len);

	return dot ? (size_t)(dot - name.data) : 0;
}

/* Scales are what decoding removes. Each module that has any gets whether some of them are picked.
 */
static void note_scales(json_t *modules, const struct model *model, const struct lt_file *decoded)
{
	for (size_t found, i = 0; i < lt_file_count(model->file); i++) {
		struct lt_str name = lt_file_name(model->file, i);
		size_t len = module_len(name);

		if (strstr(name.data + len, "scale") && lt_file_find(&found, decoded, name, NULL) &&
		    !json_is_true(json_object_getn(modules, name.data, len)))
			json_object_setn_new_nocheck(modules, name.data, len,
						     json_boolean(model_picks(model, i)));
	}
}

const char *model_codes_without_scales(const struct model *model)
{
	struct lt_file_opts opts = file_opts(model->args);
	struct lt_file *decoded;
	const char *found = NULL;
	json_t *modules;

	opts.flags |= LT_FILE_DECODE;
	if (model->args->decode || !lt_file_has_scales(model->file) ||
	    model->count == lt_file_count(model->file) ||
	    lt_file_open(&decoded, model->path, &opts, NULL))
		return NULL;
	modules = must(json_object());
	note_scales(modules, model, decoded);
	for (size_t i = 0; !found && i < model->count; i++) {
		struct lt_str name = lt_tensor_name(model->tensors[i]);

		if (lt_tensor_flags(model->tensors[i]) & LT_TENSOR_NEEDS_SCALES &&
		    json_is_false(json_object_getn(modules, name.data, module_len(name))))
			found = name.data;
	}
	json_decref(modules);
	lt_file_unref(decoded);
	return found;
}
