/* SPDX-License-Identifier: MIT */
/* The planner, which cuts items into pieces and packs those into chunks. */
#ifndef LT_LOAD_PLAN_H
#define LT_LOAD_PLAN_H

#include "load/pipeline.h"

/* Before the start, once the items are prepared. */
int lt_plan_order(struct lt_pipeline *p, struct lt_error *err);
/* These need the lock. */
bool lt_plan_has_work(struct lt_pipeline *p);
void lt_plan_chunk(struct lt_pipeline *p, struct lt_chunk *chunk);

#endif
