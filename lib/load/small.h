/* SPDX-License-Identifier: MIT */
/* Loading a little on the caller's thread. */
#ifndef LT_LOAD_SMALL_H
#define LT_LOAD_SMALL_H

#include "load/pipeline.h"

/* Whether a prepared load moves so little, and so near, that no worker should be woken for it. */
bool lt_pipeline_is_small(const struct lt_pipeline *p);

/* Whether the load only copies a little of a local file into host memory. */
bool lt_load_is_small(const struct lt_tensor *source, const struct lt_load_opts *opts);
/* lt_tensor_load(), for such a load. */
int lt_load_small(struct lt_tensor **out, const struct lt_tensor *source,
		  const struct lt_load_opts *opts, struct lt_error *err);

#endif
