/* SPDX-License-Identifier: MIT */
/* The metadata of a safetensors save, and what each shard gets of it. */
#ifndef LT_STORE_METADATA_H
#define LT_STORE_METADATA_H

#include <jansson.h>
#include <lazytensor/save.h>

#include "tensor/tensor.h"

/* Start it zeroed. */
struct lt_metadata {
	json_t *texts; /* by key, in order. It owns what @pairs point to */
	struct lt_pair *pairs;
	size_t count;

	/* Only for a Python state that is saved in shards. */
	struct lt_pair *state; /* among @pairs */
	json_t *ties; /* each stored name, to the list of those that are tied to it */
	bool nested;
	char *part; /* the text that stands for it in the present shard */
};

/* Collects that of @opts and of its origin, for a save of these tensors in so many shards. */
int lt_metadata_init(struct lt_metadata *m, const struct lt_save_opts *opts,
		     struct lt_tensor *const *tensors, size_t count, size_t shards,
		     struct lt_error *err);
/* Makes m->pairs those of the shard that has these tensors. */
int lt_metadata_enter_shard(struct lt_metadata *m, struct lt_tensor *const *tensors, size_t count,
			    bool last, struct lt_error *err);
void lt_metadata_destroy(struct lt_metadata *m);

#endif
