// SPDX-License-Identifier: MIT
/* The tensors of a lease have storage of their own, whose release ends it. */
#include "streamer/lease.h"

#include <stdlib.h>

#include "base/error.h"

static void lease_unref(void *arg)
{
	struct lt_lease *lease = arg;
	struct lt_streamer *s = lease->streamer;
	struct lt_group_state *g = lease->group;

	if (!lt_refs_put(&lease->refs))
		return;
	if (g->fences)
		lt_storage_hold(g->fences, s->opts.stream);
	if (!lt_monitor_enter(&s->monitor, NULL)) {
		g->leases--;
		lt_streamer_wake(s);
		lt_monitor_unlock(&s->monitor);
	}
	lt_streamer_unref(s);
	free(lease);
}

/* Read-only, since what was written would last only until the group is evicted. */
static int lease_tensor(struct lt_tensor **out, struct lt_lease *lease,
			const struct lt_tensor *view, struct lt_error *err)
{
	const struct lt_storage *under = view->storage;
	struct lt_layout layout = lt_tensor_layout(view);
	struct lt_storage *storage;
	int ret = lt_tensor_describe(out, &layout, lt_tensor_naming(view), err);

	if (ret)
		return ret;
	storage = (*out)->storage = lt_storage_new(0);
	if (!storage)
		return lt_fail_nomem(err);
	storage->flags = under->flags & LT_TENSOR_MAPPED;
	storage->device = under->device;
	storage->data = lt_tensor_address(view);
	storage->size = view->span;
	storage->mapping = under->mapping;
	storage->mapping_offset = under->mapping_offset;
	storage->checked = under->checked;
	storage->origin = under->origin;
	storage->origin_offset = under->origin_offset;
	storage->lender = lease->group->fences;
	storage->release = lease_unref;
	storage->release_arg = lease;
	lt_refs_get(&lease->refs);
	return 0;
}

static void drop_tensors(struct lt_lease *lease)
{
	for (size_t i = 0; i < lease->group->count; i++)
		lt_tensor_unref(lease->tensors[i]);
}

int lt_lease_new(struct lt_streamer *s, struct lt_group_state *g, struct lt_error *err)
{
	struct lt_lease *lease = calloc(1, sizeof(*lease) + g->count * sizeof(struct lt_tensor *));
	int ret = 0;

	if (!lease)
		return lt_fail_nomem(err);
	atomic_init(&lease->refs, 1);
	lease->streamer = s;
	lease->group = g;
	for (size_t i = 0; i < g->count && !ret; i++)
		ret = lease_tensor(&lease->tensors[i], lease, g->members[i].view, err);
	if (ret) {
		drop_tensors(lease);
		free(lease);
		return ret;
	}
	lt_refs_get(&s->refs);
	g->leases++;
	g->lease = lease;
	return 0;
}

void lt_lease_end(struct lt_lease *lease)
{
	drop_tensors(lease);
	lease_unref(lease);
}
