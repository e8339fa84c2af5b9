// SPDX-License-Identifier: MIT
/* Making and freeing a streamer. */
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/pages.h"
#include "load/alignment.h"
#include "streamer/backing.h"
#include "streamer/order.h"
#include "streamer/results.h"
#include "streamer/schedule.h"
#include "tensor/view.h"

#define FLAGS                                                                                  \
	(LT_STREAMER_MAP | LT_STREAMER_PIN | LT_STREAMER_KEEP_CACHED | LT_STREAMER_NO_VERIFY | \
	 LT_STREAMER_ONCE | LT_STREAMER_SATURATE | LT_STREAMER_CACHE_IF_ROOM |                 \
	 LT_STREAMER_ALIGNED)

static int check_opts(const struct lt_streamer_opts *opts, struct lt_error *err)
{
	int ret = lt_flags_check(opts->flags, FLAGS, err);

	if (ret || opts->reserved)
		return ret ? ret : lt_fail_reserved(err);
	if (!opts->budget)
		return lt_fail(err, -EINVAL, "a streamer needs a budget");
	if (opts->dtype && !lt_dtype_name(opts->dtype))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", opts->dtype);
	if (opts->order_count && !opts->order)
		return lt_fail(err, -EINVAL, "there is an order_count, but no order");
	if (opts->flags & LT_STREAMER_PIN && !(opts->flags & LT_STREAMER_MAP))
		return lt_fail(err, -EINVAL, "LT_STREAMER_PIN goes with LT_STREAMER_MAP");
	if (opts->flags & LT_STREAMER_MAP && opts->flags & LT_STREAMER_ALIGNED)
		return lt_fail(err, -EINVAL,
			       "mapped groups are as aligned as their files have them");
	if (opts->flags & LT_STREAMER_MAP && opts->device.type != LT_DEVICE_CPU)
		return lt_fail(err, -EINVAL, "mapped groups can only be on the CPU");
	ret = lt_device_init(opts->device, err);
	return ret ? ret : lt_stream_check(opts->stream, err);
}

static int add_group(struct lt_streamer *s, const struct lt_group *group,
		     const struct lt_group_part *parts, struct lt_error *err)
{
	struct lt_group_state *g = &s->groups[s->count++];
	int ret = lt_flags_check(group->flags, LT_GROUP_RESIDENT | LT_GROUP_ON_DEMAND, err);

	if (ret || group->reserved)
		return ret ? ret : lt_fail_reserved(err);
	g->resident = group->flags & LT_GROUP_RESIDENT;
	g->on_demand = group->flags & LT_GROUP_ON_DEMAND;
	ret = lt_describe_results(g, group, parts, s->opts.dtype, err);
	if (!ret)
		ret = s->backing->measure(s, g, err);
	for (size_t i = 0; !ret && i < g->count; i++)
		g->nbytes += g->members[i].view->nbytes;
	return ret;
}

static int add_groups(struct lt_streamer *s, const struct lt_group *groups, size_t count,
		      struct lt_error *err)
{
	const struct lt_group_part *parts = s->opts.parts;

	s->groups = calloc(lt_max(count, 1), sizeof(*s->groups));
	s->wanted = calloc(lt_max(count, 1), sizeof(struct lt_group_state *));
	s->kept = calloc(lt_max(count, 1), sizeof(struct lt_group_state *));
	if (!s->groups || !s->wanted || !s->kept)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++) {
		int ret = add_group(s, &groups[i], parts, err);

		if (ret)
			return lt_fail_in(err, ret, "group %zu", i);
		if (parts)
			parts += groups[i].count;
	}
	return 0;
}

/*
 * Whether the page cache can hold what is read more than once, with a quarter of what is available
 * to spare. If it cannot, each pass would push out what the next needs first.
 */
static bool host_has_room(const struct lt_streamer *s)
{
	double needed = lt_device_is_host(s->opts.device) ? (double)s->capacity : 0;

	for (const struct lt_group_state *g = s->groups; g < s->groups + s->count; g++)
		for (size_t i = 0; i < g->input_count && !g->kept; i++)
			needed += (double)g->inputs[i].tensor->nbytes;
	return needed <= 0.75 * (double)lt_memory_available();
}

/* Takes the context and the GPU from the first tensor that has one, where the options have none. */
static int find_context_and_gpu(struct lt_streamer *s, struct lt_error *err)
{
	struct lt_device device = s->opts.device;

	for (const struct lt_group_state *g = s->groups; g < s->groups + s->count; g++) {
		for (const struct lt_input *in = g->inputs; in < g->inputs + g->input_count; in++) {
			const struct lt_storage *from = in->tensor->storage;

			if (!s->opts.context)
				s->opts.context = lt_context_ref(lt_tensor_context(in->tensor));
			if (device.type == LT_DEVICE_CPU)
				device = from->device;
			if (from->device.type != LT_DEVICE_CPU &&
			    from->device.index != device.index)
				return lt_fail(err, -ENOTSUP,
					       "%s is on %s:%d, and the streamer uses GPU %d",
					       LT_LABEL(in->tensor), lt_device_name(from->device),
					       from->device.index, device.index);
		}
	}
	return lt_device_gpu(&s->gpu, device, err);
}

static int init_load_stream(struct lt_streamer *s, struct lt_error *err)
{
	void *stream;
	int ret = s->gpu->ops->stream_new(s->gpu, &stream, 0, err);

	if (ret)
		return ret;
	s->load_stream = stream;
	/* The caller's stream may still be writing the sources. */
	return lt_queue_order((struct lt_queue){ s->gpu, s->opts.stream },
			      (struct lt_queue){ s->gpu, stream }, err);
}

static int init_arena(struct lt_streamer *s, struct lt_error *err)
{
	int ret = lt_storage_alloc(&s->arena, s->opts.context, s->opts.device, s->capacity, err);

	if (ret)
		return lt_fail_in(err, ret, "the streamer's budget");
	/* As parts of the arena, they hand their fences on to it when they are dropped. */
	for (size_t i = 0; i < s->count && s->opts.device.type != LT_DEVICE_CPU; i++)
		if (!(s->groups[i].fences = lt_storage_carve(s->arena, 0, 0)))
			return lt_fail_nomem(err);
	return 0;
}

static int init(struct lt_streamer *s, const struct lt_group *groups, size_t count,
		struct lt_error *err)
{
	int ret = add_groups(s, groups, count, err);

	if (!ret && s->backing->index)
		ret = s->backing->index(s, err);
	if (!ret)
		ret = lt_order_copy(s, err);
	if (!ret)
		ret = lt_layout_groups(s, err);
	if (!ret)
		ret = lt_order_index(s, err);
	if (!ret && s->opts.flags & LT_STREAMER_CACHE_IF_ROOM && host_has_room(s))
		s->opts.flags |= LT_STREAMER_KEEP_CACHED;
	if (!ret)
		ret = find_context_and_gpu(s, err);
	if (!ret && s->gpu)
		ret = init_load_stream(s, err);
	if (!ret && !lt_is_mapped(s))
		ret = init_arena(s, err);
	return ret ? ret : lt_fetchers_start(s, err);
}

int lt_streamer_new(struct lt_streamer **out, const struct lt_group *groups, size_t count,
		    const struct lt_streamer_opts *user, struct lt_error *err)
{
	struct lt_streamer_opts opts;
	struct lt_streamer *s;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = check_opts(&opts, err);
	if (ret)
		return ret;
	s = calloc(1, sizeof(*s));
	if (!s)
		return lt_fail_nomem(err);
	atomic_init(&s->refs, 1);
	s->opts = opts;
	s->opts.context = lt_context_ref(opts.context);
	if (lt_is_mapped(s)) {
		s->backing = &lt_mapped_backing;
		s->alignment = lt_page_size();
	} else {
		s->backing = &lt_arena_backing;
		s->alignment = lt_device_is_host(opts.device) ? LT_DIRECT_ALIGN : LT_GPU_ALIGN;
	}
	s->reschedule = true;
	lt_monitor_init(&s->monitor);
	s->monitor.ready = true;
	TAILQ_INIT(&s->hints);
	TAILQ_INIT(&s->awaited);
	TAILQ_INIT(&s->loose);
	TAILQ_INIT(&s->idle);
	TAILQ_INIT(&s->gaps);

	ret = init(s, groups, count, err);
	if (ret)
		lt_streamer_free(s);
	else
		*out = s;
	return ret;
}

void lt_streamer_free(struct lt_streamer *s)
{
	/* In a forked child, the fetchers may have left anything half done. */
	if (!s || s->monitor.generation != lt_generation())
		return;
	lt_fetchers_stop(s);
	for (size_t group = 0; group < s->count; group++) {
		struct lt_group_state *g = &s->groups[group];

		while (g->holds)
			lt_streamer_release(s, group, NULL);
		for (size_t i = 0; i < g->input_count; i++)
			lt_tensor_unref(g->inputs[i].tensor);
	}
	if (s->load_stream)
		s->gpu->ops->stream_free(s->gpu, s->load_stream);
	lt_context_unref(s->opts.context);
	lt_streamer_unref(s);
}
