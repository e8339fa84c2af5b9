/* SPDX-License-Identifier: MIT */
/* The tensors of a save by name, and the checks that need all of the names. */
#ifndef LT_STORE_NAMES_H
#define LT_STORE_NAMES_H

#include "base/index.h"
#include "tensor/tensor.h"

/* Start it zeroed. */
struct lt_save_names {
	struct lt_tensor *const *tensors; /* borrowed */
	struct lt_index index;
};

/* Fails if two tensors have one name. lt_save_names_destroy() follows in any case. */
int lt_save_names_init(struct lt_save_names *names, struct lt_tensor *const *tensors, size_t count,
		       struct lt_error *err);
bool lt_save_names_find(size_t *position, const struct lt_save_names *names, struct lt_str name);
/* Fails if writing @from as @to would cast codes whose scales are among the names. */
int lt_save_check_codes(struct lt_save_names *names, const struct lt_tensor *from,
			const struct lt_tensor *to, struct lt_error *err);
void lt_save_names_destroy(struct lt_save_names *names);

#endif
