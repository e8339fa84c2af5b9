// SPDX-License-Identifier: MIT
/* Matching the tensors that are listed with the weights that they decode to. */
#include "model/scaling.h"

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
