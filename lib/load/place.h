/* SPDX-License-Identifier: MIT */
/* Where results go: which items are tied, and the slabs that the library allocates for the rest. */
#ifndef LT_LOAD_PLACE_H
#define LT_LOAD_PLACE_H

#include "load/pipeline.h"

/* Ties each item to the last before it that makes the very same copy. */
int lt_place_tie(struct lt_pipeline *p, struct lt_error *err);
/* Fails if a destination overlaps another item's source or destination. */
int lt_check_conflicts(struct lt_pipeline *p, struct lt_error *err);
/* Gives each item that has no destination an offset in a slab. */
int lt_place_lay_out(struct lt_pipeline *p, struct lt_error *err);
/* Makes sure that the item has its memory. Any worker may call it. */
int lt_place_item(struct lt_pipeline *p, struct lt_work_item *item, struct lt_error *err);
/* Allocates the slabs up to a little past the item's, unless another worker is at it. */
void lt_place_ahead(struct lt_pipeline *p, const struct lt_work_item *item);
void lt_place_destroy(struct lt_pipeline *p);

#endif
