/* SPDX-License-Identifier: MIT */
/* A pipeline's GPUs, and how its copy queues keep order with the caller's streams. */
#ifndef LT_LOAD_GPU_BINDING_H
#define LT_LOAD_GPU_BINDING_H

#include "load/pipeline.h"

/* The copy queue to the GPU of @device, which is made if the pipeline has none yet. */
int lt_bind_gpu(struct lt_copy_queue **out, struct lt_pipeline *p, struct lt_device device,
		struct lt_error *err);
int lt_bind_streams(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err);
/* Whether the caller's streams have no work left. */
bool lt_caller_streams_idle(struct lt_pipeline *p);
/* Makes every copy queue wait for what is now on every one of the caller's streams. */
int lt_copies_wait_for_caller(struct lt_pipeline *p, struct lt_error *err);
/* Makes the caller's streams on the item's GPUs wait for its copies, which are all queued. */
int lt_caller_waits_for_copies(struct lt_pipeline *p, const struct lt_work_item *item,
			       struct lt_error *err);

#endif
