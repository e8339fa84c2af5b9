/* SPDX-License-Identifier: MIT */
/* The walk from a pickle's root, which gives its tensors and values their dotted names. */
#ifndef LT_FORMAT_TORCH_WALK_H
#define LT_FORMAT_TORCH_WALK_H

#include "format/torch/torch.h"

#define LT_PY_WALK_NAME_MAX 8192
#define LT_PY_WALK_VISIT_COST 32

struct lt_py_walk {
	struct lt_torch *torch;
	struct lt_error *err;
	uint64_t charged;
	unsigned int depth, keys;
	unsigned int objects; /* how many it is within, of those that are more than containers */
	bool tensors_only; /* it is within a part of an object whose plain values mean little */
	bool in_module; /* so a tensor's attributes have no names */
	bool omits_values;
	uint64_t links_back; /* how often it has turned back from a cycle */
	struct lt_torch_object *outermost; /* only for the nesting */
	size_t outermost_count;
	size_t len;
	char name[LT_PY_WALK_NAME_MAX];
};

/* What is done with an object, once it has its name. Any of them accepts NULL. */
typedef int lt_py_walk_fn(struct lt_py_walk *w, struct lt_py *o);

/* walk.c */
int lt_py_walk(struct lt_py_walk *w, struct lt_py *o);
/* As lt_py_walk(), for tensors alone. */
int lt_py_walk_tensors(struct lt_py_walk *w, struct lt_py *o);
/* Calls @fn with @key added to the name. */
int lt_py_walk_key(struct lt_py_walk *w, struct lt_py *key, struct lt_py *child, lt_py_walk_fn *fn);
int lt_py_walk_named(struct lt_py_walk *w, const char *key, struct lt_py *child, lt_py_walk_fn *fn);
/* The key at @i among a dict's items, and the value after it. */
int lt_py_walk_pair(struct lt_py_walk *w, struct lt_py *dict, uint32_t i);
int lt_py_walk_charge(struct lt_py_walk *w, uint64_t bytes);

/* These add to the table under the present name. */
int lt_py_walk_add_value(struct lt_py_walk *w, struct lt_meta value);
/* Fills in @entry's name, before it is described. */
int lt_py_walk_start_entry(struct lt_py_walk *w, struct lt_entry *entry);
/* It is unreadable if @why is set. */
int lt_py_walk_add_entry(struct lt_py_walk *w, struct lt_entry *entry, const struct lt_error *why);
/* As lt_torch_describe() has its arguments. */
int lt_py_walk_add_tensor(struct lt_py_walk *w, struct lt_str function, const struct lt_py *args);

/* object.c */
int lt_py_walk_object(struct lt_py_walk *w, struct lt_py *o);

/* module.c */
bool lt_torch_is_module(const struct lt_py *o);
int lt_py_walk_module(struct lt_py_walk *w, struct lt_py *o);

/* dtensor.c */
bool lt_torch_is_dtensor(const struct lt_py *o);
/* Whether its local tensor has all of its values. */
bool lt_torch_is_whole(const struct lt_py *dtensor);
int lt_py_walk_dtensor(struct lt_py_walk *w, struct lt_py *o);
/* The same for a table that places them. */
int lt_py_walk_placed(struct lt_py_walk *w, struct lt_py *o);

#endif
