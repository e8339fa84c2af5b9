/* SPDX-License-Identifier: MIT */
/* What the name of a file says about its place in a model's folder. */
#ifndef LT_FORMAT_WEIGHTS_NAME_H
#define LT_FORMAT_WEIGHTS_NAME_H

#include "base/path.h"

/* In a PyTorch checkpoint's archive, and so in the folder that it is extracted to. */
#define LT_TORCH_PICKLE "data.pkl"

/* Where a model is there in several formats, the first of these is opened. */
enum lt_weights_format {
	LT_WEIGHTS_SAFETENSORS,
	LT_WEIGHTS_TORCH, /* pytorch_model.bin and its like */
	LT_WEIGHTS_GGUF,
	LT_WEIGHTS_NUMPY,
	LT_WEIGHTS_CHECKPOINT, /* .pt, .bin and so on, which other content has too */
	LT_WEIGHTS_UNKNOWN,
};

enum lt_weights_form { LT_FORM_WHOLE, LT_FORM_INDEX, LT_FORM_SHARD };

struct lt_weights_name {
	const char *name;
	/* What the model would be called as one plain file. All its forms agree on this. */
	char whole[NAME_MAX + 1];
	enum lt_weights_format format;
	enum lt_weights_form form;
	bool packed;
	/* Of a shard: "2" of "2-of-3", where its digits are in the name, and the "3". */
	size_t number, digits_at, digits, total;
};

/* @name is a directory entry's, and must outlive the result. */
void lt_weights_name_parse(struct lt_weights_name *out, const char *name);

/* Whether the two differ only in format and form, as model.safetensors and pytorch_model.bin do. */
bool lt_weights_same_model(const struct lt_weights_name *a, const struct lt_weights_name *b);
/* Whether two shards differ only in their numbers. */
bool lt_weights_same_set(const struct lt_weights_name *a, const struct lt_weights_name *b);

/* Whether a path ends as files of weights do, in a format that is read or not. npy aside. */
bool lt_weights_are_likely(const char *path);

/* A standard name with a tag in it, such as model.fp16.safetensors. */
bool lt_weights_is_variant(const struct lt_weights_name *file);
/* What trainers keep beside the weights, such as the optimiser's state. */
bool lt_weights_is_side_file(const struct lt_weights_name *file);
/* A file of torch.distributed.checkpoint's chunks. */
bool lt_weights_is_dcp_data(const struct lt_weights_name *file);
/* One rank's share of a distributed checkpoint. */
bool lt_weights_is_rank_part(const struct lt_weights_name *file);

#endif
