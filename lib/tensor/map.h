/* SPDX-License-Identifier: MIT */
/* Storage that views a mapping, for the loads that map. */
#ifndef LT_TENSOR_MAP_H
#define LT_TENSOR_MAP_H

#include "io/mapping.h"
#include "tensor/tensor.h"

/* The local file that has a lazy tensor's values as they would be in memory; or NULL. */
struct lt_source *lt_tensor_mappable_file(const struct lt_tensor *t);

/*
 * A range of a copy-on-write mapping that no other storage has a byte of. It holds @prefetch, and
 * gives its whole pages back when it is dropped. With @pin, pages are locked as they arrive.
 * If that fails, *@out is still the caller's.
 */
int lt_storage_carve_mapping(struct lt_storage **out, const struct lt_map_range *range,
			     struct lt_prefetch *prefetch, bool pin, struct lt_error *err);

#endif
