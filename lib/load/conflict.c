// SPDX-License-Identifier: MIT
/* Refusing a load whose items would write over each other, as their order is not fixed. */
#include <stdlib.h>

#include "base/error.h"
#include "load/place.h"

/* A tensor's range of addresses, or of offsets in any file. */
struct use {
	uint64_t start, end;
	const struct lt_tensor *tensor;
	size_t item;
	bool written;
};

static int by_start(const void *a, const void *b)
{
	const struct use *x = a, *y = b;

	return (x->start > y->start) - (x->start < y->start);
}

static void add_use(struct use *uses, size_t *count, struct use use, bool in_files)
{
	const struct lt_tensor *t = use.tensor;

	if (!t || !t->nbytes ||
	    (in_files ? !lt_tensor_file(t, &use.start) : !(use.start = lt_tensor_in_memory(t))))
		return;
	use.end = use.start + t->span;
	uses[(*count)++] = use;
}

static int sweep(struct lt_pipeline *p, struct use *uses, bool in_files, struct lt_error *err)
{
	size_t count = 0;

	for (size_t i = 0; i < p->count; i++)
		if (!p->items[i].tied)
			add_use(uses, &count,
				(struct use){
					.tensor = p->items[i].dest, .item = i, .written = true },
				in_files);
	for (size_t i = 0; count && i < p->count; i++)
		add_use(uses, &count, (struct use){ .tensor = p->items[i].source, .item = i },
			in_files);
	qsort(uses, count, sizeof(*uses), by_start);

	for (const struct use *a = uses; a < uses + count; a++) {
		for (const struct use *b = a + 1; b < uses + count && b->start < a->end; b++) {
			const struct use *written = a->written ? a : b, *other = a->written ? b : a;

			if (written->written && lt_tensor_overlaps(a->tensor, b->tensor))
				return lt_fail(err, -EINVAL,
					       "%s: the destination overlaps the %s of item %zu",
					       LT_LABEL(p->items[written->item].source),
					       other->written ? "destination" : "source",
					       other->item);
		}
	}
	return 0;
}

int lt_check_conflicts(struct lt_pipeline *p, struct lt_error *err)
{
	struct use *uses = malloc((2 * p->count + 1) * sizeof(*uses));
	int ret = uses ? sweep(p, uses, false, err) : lt_fail_nomem(err);

	if (!ret)
		ret = sweep(p, uses, true, err);
	free(uses);
	return ret;
}
