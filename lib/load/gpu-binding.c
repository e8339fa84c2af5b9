// SPDX-License-Identifier: MIT
/* Ports: the GPUs that a pipeline involves, and how its copy queues keep order with the caller. */
#include "base/error.h"
#include "load/pipeline.h"

#define for_each_port(p) \
	for (struct lt_port *port = (p)->ports; port < (p)->ports + (p)->port_count; port++)

static struct lt_queue callers(const struct lt_port *port)
{
	return (struct lt_queue){ port->copy_queue->gpu, port->stream };
}

int lt_port_open(struct lt_copy_queue **out, struct lt_pipeline *p, struct lt_device device,
		 struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret;

	for_each_port(p) {
		if (port->copy_queue->gpu->index == device.index) {
			*out = port->copy_queue;
			return 0;
		}
	}
	if ((ret = lt_device_gpu(&gpu, device, err)) ||
	    (ret = lt_copy_queue_get(out, p->ctx, gpu, err)))
		return ret;
	p->ports[p->port_count++].copy_queue = *out;
	return 0;
}

int lt_ports_take_streams(struct lt_pipeline *p, const struct lt_load_opts *opts,
			  struct lt_error *err)
{
	if (opts->stream && opts->streams)
		return lt_fail(err, -EINVAL, "the options have both stream and streams");
	if (opts->stream && p->port_count > 1)
		return lt_fail(err, -EINVAL,
			       "a stream belongs to one GPU, and this involves cuda:%d and cuda:%d",
			       p->ports[0].copy_queue->gpu->index,
			       p->ports[1].copy_queue->gpu->index);
	for_each_port(p) {
		int index = port->copy_queue->gpu->index;

		if (opts->streams && (size_t)index >= opts->stream_count)
			return lt_fail(err, -EINVAL,
				       "this involves cuda:%d, and stream_count is %zu", index,
				       opts->stream_count);
		port->stream = opts->streams ? opts->streams[index] : opts->stream;
	}
	return 0;
}

bool lt_ports_idle(struct lt_pipeline *p)
{
	for_each_port(p)
		if (port->copy_queue->gpu->ops->stream_poll(port->copy_queue->gpu, port->stream,
							    NULL))
			return false;
	return true;
}

/* Any of them may be using a source, or pinned memory. The first copy queue gathers them. */
int lt_ports_follow(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_copy_queue *first = p->ports->copy_queue;
	int ret = 0;

	for_each_port(p)
		ret = ret ? ret :
			    lt_copy_queue_order(port->copy_queue, port->stream,
						lt_copy_queue_stream(first), err);
	for_each_port(p)
		if (!ret && port != p->ports)
			ret = lt_copy_queue_order(first, first->stream,
						  lt_copy_queue_stream(port->copy_queue), err);
	return ret;
}

static bool serves(const struct lt_port *port, const struct lt_item *item)
{
	return (item->from_queue && port->copy_queue == item->from_queue) ||
	       (item->to_queue && port->copy_queue == item->to_queue);
}

int lt_ports_lead(struct lt_pipeline *p, const struct lt_item *item, struct lt_error *err)
{
	struct lt_copy_queue *copy_queue = lt_item_copy_queue(item);
	int ret = 0;

	for_each_port(p)
		if (!ret && serves(port, item))
			ret = lt_copy_queue_order(copy_queue, copy_queue->stream, callers(port),
						  err);
	return ret;
}
