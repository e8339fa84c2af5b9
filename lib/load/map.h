/* SPDX-License-Identifier: MIT */
/* Loads whose results are views of their files. */
#ifndef LT_LOAD_MAP_H
#define LT_LOAD_MAP_H

#include "load/pipeline.h"

/* Gives storage to each prepared item that can be mapped, and starts the prefetch of them all. */
int lt_map_items(struct lt_pipeline *p, struct lt_error *err);

#endif
