// SPDX-License-Identifier: MIT
/* Ports: the GPUs that a pipeline involves, and how its lanes keep order with the caller. */
#include "base/error.h"
#include "load/pipeline.h"

#define for_each_port(p) \
	for (struct lt_port *port = (p)->ports; port < (p)->ports + (p)->port_count; port++)

static struct lt_queue callers(const struct lt_port *port)
{
	return (struct lt_queue){ port->lane->gpu, port->stream };
}

int lt_port_open(struct lt_lane **out, struct lt_pipeline *p, struct lt_device device,
		 struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret;

	for_each_port(p) {
		if (port->lane->gpu->index == device.index) {
			*out = port->lane;
			return 0;
		}
	}
	if ((ret = lt_device_gpu(&gpu, device, err)) || (ret = lt_lane_get(out, p->ctx, gpu, err)))
		return ret;
	p->ports[p->port_count++].lane = *out;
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
			       p->ports[0].lane->gpu->index, p->ports[1].lane->gpu->index);
	for_each_port(p) {
		int index = port->lane->gpu->index;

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
		if (port->lane->gpu->ops->stream_poll(port->lane->gpu, port->stream, NULL))
			return false;
	return true;
}

/* Any of them may be using a source, or pinned memory. The first lane gathers them. */
int lt_ports_follow(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_lane *first = p->ports->lane;
	int ret = 0;

	for_each_port(p)
		ret = ret ? ret :
			    lt_lane_order(port->lane, port->stream, lt_lane_queue(first), err);
	for_each_port(p)
		if (!ret && port != p->ports)
			ret = lt_lane_order(first, first->stream, lt_lane_queue(port->lane), err);
	return ret;
}

static bool serves(const struct lt_port *port, const struct lt_item *item)
{
	return (item->from_lane && port->lane == item->from_lane) ||
	       (item->to_lane && port->lane == item->to_lane);
}

int lt_ports_lead(struct lt_pipeline *p, const struct lt_item *item, struct lt_error *err)
{
	struct lt_lane *lane = lt_item_lane(item);
	int ret = 0;

	for_each_port(p)
		if (!ret && serves(port, item))
			ret = lt_lane_order(lane, lane->stream, callers(port), err);
	return ret;
}
