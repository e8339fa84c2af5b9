/* SPDX-License-Identifier: MIT */
/*
 * An item on a joined source is moved as parts: work items of their own, one for each stored part
 * that it overlaps. The planner takes those in its place, and it is done when they all are.
 */
#ifndef LT_LOAD_PARTS_H
#define LT_LOAD_PARTS_H

#include "load/pipeline.h"

/*
 * Gives parts to the prepared items that are on joined sources. That opens the stored parts, and
 * an item fails by itself if one of those does.
 */
int lt_parts_split(struct lt_pipeline *p, struct lt_error *err);

/* Takes a part that is done. Returns its whole if that is done too, or NULL. Needs the lock. */
struct lt_work_item *lt_part_finish(const struct lt_work_item *part);

#endif
