/* SPDX-License-Identifier: MIT */
/* From a mapped view back to its lazy tensor, whose checksums a save has to check. */
#ifndef LT_TENSOR_ORIGIN_H
#define LT_TENSOR_ORIGIN_H

#include "tensor/tensor.h"

/* Makes @view remember the lazy tensor that it maps. */
int lt_origin_set(struct lt_storage *view, const struct lt_tensor *lazy, struct lt_error *err);
/* For storage that is being released, before its memory is. */
void lt_origin_clear(struct lt_storage *view);

/*
 * A new reference to the lazy storage that @t is in or is a view of, and its offset there; or NULL.
 * A copy-on-write view is also found by its address, when it comes back as a framework's memory.
 */
struct lt_storage *lt_origin_find(const struct lt_tensor *t, uint64_t *offset);

#endif
