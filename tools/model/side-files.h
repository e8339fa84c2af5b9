/* SPDX-License-Identifier: MIT */
/* What a model's folder needs besides its weights: its configuration and its tokenizer. */
#ifndef SIDE_FILES_H
#define SIDE_FILES_H

#include "model/model.h"

#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_WEIGHTS "adapter_model.safetensors"

/* The name that from_pretrained() looks for, for weights of the model's kind. */
const char *weights_name(const struct model *model);

/*
 * Whether a model's folder needs each tied name as a tensor. from_pretrained() reads no saved
 * state, and ties weights only where the configuration says so.
 */
bool needs_tied_names(const struct model *model);

/* The text of such a file, on any scheme, for free(); or NULL if there is none. It may exit. */
char *read_side_file(const struct model *model, const char *name);

bool is_adapter_folder(const char *folder);

/* How a merged model differs from the input whose files are copied. */
struct merged {
	bool untied;
	int64_t vocabulary; /* or 0 */
	bool from_adapter; /* the base's config.json is there already */
};

/*
 * Copies those files from beside the model to the folder @out, and amends config.json to describe
 * the weights as they have been converted. Each file is replaced in one step. @merged may be NULL.
 */
int copy_side_files(const struct model *model, const char *out, const struct merged *merged,
		    struct lt_error *err);

#endif
