// SPDX-License-Identifier: MIT
/* Making and freeing a streamer. */
#include "streamer/streamer.h"

#include <lazytensor/map.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"

#define FLAGS                                                                                  \
	(LT_STREAMER_MAP | LT_STREAMER_PIN | LT_STREAMER_KEEP_CACHED | LT_STREAMER_NO_VERIFY | \
	 LT_STREAMER_ONCE | LT_STREAMER_SATURATE)

const char *lt_tenant_label(char *buf, size_t size, const struct lt_streamer *s,
			    const struct lt_tenant *t)
{
	if (t->count)
		snprintf(buf, size, "group %td (%s%s)", t - s->tenants,
			 LT_LABEL(t->members->source), t->count > 1 ? ", ..." : "");
	else
		snprintf(buf, size, "group %td", t - s->tenants);
	return buf;
}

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
	if (opts->flags & LT_STREAMER_MAP && opts->device.type != LT_DEVICE_CPU)
		return lt_fail(err, -EINVAL, "mapped groups can only be on the CPU");
	return lt_device_init(opts->device, err);
}

static int take_group(struct lt_streamer *s, const struct lt_group *group, struct lt_error *err)
{
	struct lt_tenant *t = &s->tenants[s->count];
	int ret = lt_flags_check(group->flags, LT_GROUP_RESIDENT, err);

	if (ret || group->reserved)
		return ret ? ret : lt_fail_reserved(err);
	t->members = calloc(lt_max(group->count, 1), sizeof(*t->members));
	if (!t->members)
		return lt_fail_nomem(err);
	s->count++;
	t->resident = group->flags & LT_GROUP_RESIDENT;
	for (; t->count < group->count; t->count++) {
		if (!group->tensors || !group->tensors[t->count])
			return lt_fail(err, -EINVAL, "its tensor %zu is NULL", t->count);
		t->members[t->count].source = lt_tensor_ref(group->tensors[t->count]);
	}
	ret = s->backing->measure(s, t, err);
	for (size_t i = 0; !ret && i < t->count; i++)
		t->nbytes += t->members[i].shown->nbytes;
	return ret;
}

static int take_groups(struct lt_streamer *s, const struct lt_group *groups, size_t count,
		       struct lt_error *err)
{
	s->tenants = calloc(lt_max(count, 1), sizeof(*s->tenants));
	s->wishes = calloc(lt_max(count, 1), sizeof(struct lt_tenant *));
	if (!s->tenants || !s->wishes)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++) {
		int ret = take_group(s, &groups[i], err);

		if (ret)
			return lt_fail_in(err, ret, "group %zu", i);
	}
	return 0;
}

static int take_order(struct lt_streamer *s, struct lt_error *err)
{
	s->order_count = s->opts.order ? s->opts.order_count : s->count;
	s->order = calloc(lt_max(s->order_count, 1), sizeof(struct lt_tenant *));
	if (!s->order)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < s->order_count; i++) {
		size_t group = s->opts.order ? s->opts.order[i] : i;

		if (group >= s->count)
			return lt_fail(err, -EINVAL,
				       "place %zu of the order is group %zu, and there are %zu", i,
				       group, s->count);
		s->order[i] = &s->tenants[group];
		s->order[i]->ordered = true;
	}
	return 0;
}

/* Takes the context and the GPU from the first tensor that has one, where the options have none. */
static int take_sources(struct lt_streamer *s, struct lt_error *err)
{
	struct lt_device device = s->opts.device;

	for (const struct lt_tenant *t = s->tenants; t < s->tenants + s->count; t++) {
		for (const struct lt_member *m = t->members; m < t->members + t->count; m++) {
			const struct lt_storage *from = m->source->storage;

			if (!s->opts.context && from->source)
				s->opts.context = lt_context_ref(from->source->ctx);
			if (device.type == LT_DEVICE_CPU)
				device = from->device;
			if (from->device.type != LT_DEVICE_CPU &&
			    from->device.index != device.index)
				return lt_fail(err, -ENOTSUP,
					       "%s is on %s:%d, and the streamer uses GPU %d",
					       LT_LABEL(m->source), lt_device_name(from->device),
					       from->device.index, device.index);
		}
	}
	return lt_device_gpu(&s->gpu, device, err);
}

static int make_gate(struct lt_streamer *s, struct lt_error *err)
{
	void *gate;
	int ret = s->gpu->ops->stream_new(s->gpu, &gate, 0, err);

	if (ret)
		return ret;
	s->gate = gate;
	/* The caller's stream may still be writing the sources. */
	return lt_queue_order((struct lt_queue){ s->gpu, s->opts.stream },
			      (struct lt_queue){ s->gpu, gate }, err);
}

static int make_arena(struct lt_streamer *s, struct lt_error *err)
{
	int ret = lt_storage_alloc(&s->arena, s->opts.context, s->opts.device, s->room, err);

	if (ret)
		return lt_fail_in(err, ret, "the streamer's budget");
	/* As parts of the arena, they hand their fences on to it when they are dropped. */
	for (size_t i = 0; i < s->count && s->opts.device.type != LT_DEVICE_CPU; i++)
		if (!(s->tenants[i].fences = lt_storage_carve(s->arena, 0, 0)))
			return lt_fail_nomem(err);
	return 0;
}

int lt_streamer_new(struct lt_streamer **out, const struct lt_group *groups, size_t count,
		    const struct lt_streamer_opts *user, struct lt_error *err)
{
	struct lt_streamer_opts opts;
	struct lt_streamer *s;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret || (ret = check_opts(&opts, err)) || (ret = lt_stream_check(opts.stream, err)))
		return ret;
	s = calloc(1, sizeof(*s));
	if (!s)
		return lt_fail_nomem(err);
	atomic_init(&s->refs, 1);
	s->opts = opts;
	s->opts.context = lt_context_ref(opts.context);
	s->backing = lt_is_mapped(s) ? &lt_mapped_backing : &lt_arena_backing;
	s->stirred = true;
	lt_monitor_init(&s->monitor);
	TAILQ_INIT(&s->hints);
	TAILQ_INIT(&s->here);

	if ((ret = take_groups(s, groups, count, err)) || (ret = take_order(s, err)) ||
	    (ret = lt_lay_out_room(s, err)) || (ret = take_sources(s, err)) ||
	    (s->gpu && (ret = make_gate(s, err))) ||
	    (!lt_is_mapped(s) && (ret = make_arena(s, err))) || (ret = lt_carriers_start(s, err)))
		lt_streamer_free(s);
	else
		*out = s;
	return ret;
}

void lt_put_streamer(struct lt_streamer *s)
{
	if (!lt_refs_put(&s->refs))
		return;
	for (struct lt_tenant *t = s->tenants; t < s->tenants + s->count; t++) {
		lt_storage_unref(t->fences);
		for (size_t i = 0; i < t->count; i++)
			lt_tensor_unref(t->members[i].shown);
		free(t->members);
		free(t->runs);
		free(t->why);
	}
	lt_storage_unref(s->arena);
	for (size_t i = 0; i < s->mapping_count; i++)
		lt_mapping_unref(s->mappings[i]);
	lt_monitor_destroy(&s->monitor);
	free(s->mappings);
	free(s->wishes);
	free(s->order);
	free(s->tenants);
	free(s);
}

void lt_streamer_free(struct lt_streamer *s)
{
	/* In a forked child, the carriers may have left anything half done. */
	if (!s || s->monitor.generation != lt_generation())
		return;
	lt_carriers_stop(s);
	for (size_t group = 0; group < s->count; group++) {
		struct lt_tenant *t = &s->tenants[group];

		while (t->holds)
			lt_streamer_release(s, group, NULL);
		for (size_t i = 0; i < t->count; i++)
			lt_tensor_unref(t->members[i].source);
	}
	if (s->gate)
		s->gpu->ops->stream_free(s->gpu, s->gate);
	lt_context_unref(s->opts.context);
	lt_put_streamer(s);
}
