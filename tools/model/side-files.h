/* SPDX-License-Identifier: MIT */
/* What a model's folder needs besides its weights: its configuration and its tokenizer. */
#ifndef SIDE_FILES_H
#define SIDE_FILES_H

#include "model/model.h"

/* The name that from_pretrained() looks for, for weights of the model's kind. */
const char *weights_name(const struct model *model);

/*
 * Whether a model's folder needs each tied name as a tensor. from_pretrained() reads no saved
 * state, and ties weights only where the configuration says so.
 */
bool needs_tied_names(const struct model *model);

/*
 * Copies those files from beside the model to the folder @out, and amends config.json to describe
 * the weights as they have been converted. Each file is replaced in one step.
 */
int copy_side_files(const struct model *model, const char *out, struct lt_error *err);

#endif
