/* SPDX-License-Identifier: MIT */
/* Loads, for the collective load that builds on them. */
#ifndef LT_LOAD_LOAD_H
#define LT_LOAD_LOAD_H

#include "load/pipeline.h"

/* lt_pipeline_init() from the arguments of lt_load_start(). Copies @user to @opts. */
int lt_pipeline_init_load(struct lt_pipeline *p, struct lt_load_opts *opts,
			  const struct lt_load_item *items, size_t count,
			  const struct lt_load_opts *user, struct lt_error *err);

#endif
