// SPDX-License-Identifier: MIT
/* Loans: the tensors that are handed out, whose storage keeps their group from eviction. */
#include <stdlib.h>

#include "base/error.h"
#include "streamer/streamer.h"

static void put_loan(void *arg)
{
	struct lt_loan *loan = arg;
	struct lt_streamer *s = loan->streamer;
	struct lt_tenant *t = loan->tenant;

	if (!lt_refs_put(&loan->refs))
		return;
	if (t->fences)
		lt_storage_hold(t->fences, s->opts.stream);
	if (!lt_monitor_enter(&s->monitor, NULL)) {
		t->loans--;
		lt_stir(s);
		lt_monitor_unlock(&s->monitor);
	}
	lt_put_streamer(s);
	free(loan);
}

/* Read-only, since what was written would last only until the group is evicted. */
static int lend(struct lt_tensor **out, struct lt_loan *loan, const struct lt_tensor *shown,
		struct lt_error *err)
{
	const struct lt_storage *under = shown->storage;
	struct lt_layout layout = lt_tensor_layout(shown);
	struct lt_storage *storage;
	int ret = lt_tensor_describe(out, &layout, lt_tensor_naming(shown), err);

	if (ret)
		return ret;
	storage = (*out)->storage = lt_storage_new(0);
	if (!storage)
		return lt_fail_nomem(err);
	storage->flags = under->flags & LT_TENSOR_MAPPED;
	storage->device = under->device;
	storage->data = lt_tensor_address(shown);
	storage->size = shown->span;
	storage->mapping = under->mapping;
	storage->mapping_offset = under->mapping_offset;
	storage->checked = under->checked;
	storage->origin = under->origin;
	storage->origin_offset = under->origin_offset;
	storage->lender = loan->tenant->fences;
	storage->release = put_loan;
	storage->release_arg = loan;
	lt_refs_get(&loan->refs);
	return 0;
}

static void drop_tensors(struct lt_loan *loan)
{
	for (size_t i = 0; i < loan->tenant->count; i++)
		lt_tensor_unref(loan->tensors[i]);
}

int lt_loan_new(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err)
{
	struct lt_loan *loan = calloc(1, sizeof(*loan) + t->count * sizeof(struct lt_tensor *));
	int ret = 0;

	if (!loan)
		return lt_fail_nomem(err);
	atomic_init(&loan->refs, 1);
	loan->streamer = s;
	loan->tenant = t;
	for (size_t i = 0; i < t->count && !ret; i++)
		ret = lend(&loan->tensors[i], loan, t->members[i].shown, err);
	if (ret) {
		drop_tensors(loan);
		free(loan);
		return ret;
	}
	lt_refs_get(&s->refs);
	t->loans++;
	t->loan = loan;
	return 0;
}

void lt_loan_return(struct lt_loan *loan)
{
	drop_tensors(loan);
	put_loan(loan);
}
