// SPDX-License-Identifier: MIT
/* A binding pairs the copy queue that a pipeline has on a GPU with the caller's stream there. */
#include "load/gpu-binding.h"

#include "base/error.h"

#define for_each_binding(p)                                  \
	for (struct lt_gpu_binding *binding = (p)->bindings; \
	     binding < (p)->bindings + (p)->binding_count; binding++)

static struct lt_queue callers_stream(const struct lt_gpu_binding *binding)
{
	return (struct lt_queue){ binding->copy_queue->gpu, binding->stream };
}

int lt_bind_gpu(struct lt_copy_queue **out, struct lt_pipeline *p, struct lt_device device,
		struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret;

	for_each_binding(p) {
		if (binding->copy_queue->gpu->index == device.index) {
			*out = binding->copy_queue;
			return 0;
		}
	}
	if ((ret = lt_device_gpu(&gpu, device, err)) ||
	    (ret = lt_copy_queue_get(out, p->ctx, gpu, err)))
		return ret;
	p->bindings[p->binding_count++].copy_queue = *out;
	return 0;
}

int lt_bind_streams(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err)
{
	if (opts->stream && opts->streams)
		return lt_fail(err, -EINVAL, "the options have both stream and streams");
	if (opts->stream && p->binding_count > 1)
		return lt_fail(err, -EINVAL,
			       "a stream belongs to one GPU, and this involves cuda:%d and cuda:%d",
			       p->bindings[0].copy_queue->gpu->index,
			       p->bindings[1].copy_queue->gpu->index);
	for_each_binding(p) {
		int index = binding->copy_queue->gpu->index;

		if (opts->streams && (size_t)index >= opts->stream_count)
			return lt_fail(err, -EINVAL,
				       "this involves cuda:%d, and stream_count is %zu", index,
				       opts->stream_count);
		binding->stream = opts->streams ? opts->streams[index] : opts->stream;
	}
	return 0;
}

bool lt_caller_streams_idle(struct lt_pipeline *p)
{
	for_each_binding(p)
		if (binding->copy_queue->gpu->ops->stream_poll(binding->copy_queue->gpu,
							       binding->stream, NULL))
			return false;
	return true;
}

/* Any of them may be using a source, or pinned memory. The first copy queue gathers them. */
int lt_copies_wait_for_caller(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_copy_queue *first = p->bindings->copy_queue;
	int ret = 0;

	for_each_binding(p)
		if (!ret)
			ret = lt_copy_queue_order(binding->copy_queue, binding->stream,
						  lt_copy_queue_stream(first), err);
	for_each_binding(p)
		if (!ret && binding != p->bindings)
			ret = lt_copy_queue_order(first, first->stream,
						  lt_copy_queue_stream(binding->copy_queue), err);
	return ret;
}

static bool serves(const struct lt_gpu_binding *binding, const struct lt_work_item *item)
{
	return (item->from_queue && binding->copy_queue == item->from_queue) ||
	       (item->to_queue && binding->copy_queue == item->to_queue);
}

int lt_caller_waits_for_copies(struct lt_pipeline *p, const struct lt_work_item *item,
			       struct lt_error *err)
{
	struct lt_copy_queue *copy_queue = lt_item_copy_queue(item);
	int ret = 0;

	for_each_binding(p)
		if (!ret && serves(binding, item))
			ret = lt_copy_queue_order(copy_queue, copy_queue->stream,
						  callers_stream(binding), err);
	return ret;
}
