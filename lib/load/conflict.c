// SPDX-License-Identifier: MIT
/* Refusing a load whose items would write over each other, as their order is not fixed. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "load/place.h"

/* Groups this small are compared pair by pair. */
#define GROUP_MIN 8
#define FOLDS_MAX 8

struct use {
	uint64_t place; /* the tensor's address, or its offset in any file */
	uint64_t start, end; /* its range; or, once folded, that of its remainders */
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
	    (in_files ? !lt_tensor_file(t, &use.place) : !(use.place = lt_tensor_in_memory(t))))
		return;
	use.start = use.place;
	use.end = use.start + t->span;
	uses[(*count)++] = use;
}

/* A call that makes the items itself has them in an order of its own, so a name says more. */
static int fail_overlap(const struct lt_pipeline *p, const struct use *written,
			const struct use *other, struct lt_error *err)
{
	const struct lt_tensor *source = p->items[other->item].source;
	const char *end = other->written ? "destination" : "source";

	if (source->name.len)
		return lt_fail(err, -EINVAL, "%s: the destination overlaps the %s of tensor '%s'",
			       LT_LABEL(p->items[written->item].source), end,
			       LT_SHOW(source->name));
	return lt_fail(err, -EINVAL, "%s: the destination overlaps the %s of item %zu",
		       LT_LABEL(p->items[written->item].source), end, other->item);
}

static int compare_pairs(const struct lt_pipeline *p, const struct use *uses, size_t count,
			 struct lt_error *err)
{
	for (const struct use *a = uses; a < uses + count; a++) {
		for (const struct use *b = a + 1; b < uses + count && b->start < a->end; b++) {
			const struct use *written = a->written ? a : b, *other = a->written ? b : a;

			if (written->written && lt_tensor_overlaps(a->tensor, b->tensor))
				return fail_overlap(p, written, other, err);
		}
	}
	return 0;
}

/* In bytes; 0 for a dimension that has no step, or is of packed elements. */
static uint64_t step_of(const struct lt_tensor *t, uint32_t dim)
{
	uint64_t stride = t->shape[dim] > 1 ? (uint64_t)t->strides[dim] : 0;

	if (t->itemsize)
		return stride * t->itemsize;
	return dim + 1 < t->rank ? lt_dtype_bytes(t->dtype, stride) : 0;
}

/* The longest step under @limit, or 0. */
static uint64_t next_period(const struct use *uses, size_t count, uint64_t limit)
{
	uint64_t period = 0;

	for (const struct use *u = uses; u < uses + count; u++)
		for (uint32_t i = 0; i < u->tensor->rank; i++)
			if (step_of(u->tensor, i) < limit)
				period = lt_max(period, step_of(u->tensor, i));
	return period;
}

/* The remainders of its bytes' distances from @origin. The end is past @period if they wrap. */
static struct use folded(struct use u, uint64_t origin, uint64_t period)
{
	const struct lt_tensor *t = u.tensor;

	u.start = (u.place % period + period - origin % period) % period;
	u.end = u.start + t->span;
	for (uint32_t i = 0; i < t->rank; i++)
		if (step_of(t, i) % period == 0)
			u.end -= step_of(t, i) * (uint64_t)(t->shape[i] - 1);
	return u;
}

static void fold(struct use *uses, size_t count, uint64_t period)
{
	for (size_t i = 0; i < count; i++)
		if (folded(uses[i], uses->place, period).end > period)
			return;
	for (size_t i = 0; i < count; i++)
		uses[i] = folded(uses[i], uses->place, period);
}

/*
 * The columns of a matrix all lie in one range, and comparing each pair would take quadratic time.
 * But bytes differ if their remainders by the row's length do. So each group whose ranges overlap
 * is folded by its longest step, and then split again.
 */
static int split(const struct lt_pipeline *p, struct use *uses, size_t count, uint64_t limit,
		 unsigned int folds, struct lt_error *err)
{
	int ret = 0;

	qsort(uses, count, sizeof(*uses), by_start);
	for (size_t size; !ret && count; uses += size, count -= size) {
		uint64_t end = uses->end, period;
		bool written = uses->written;

		for (size = 1; size < count && uses[size].start < end; size++) {
			end = lt_max(end, uses[size].end);
			written |= uses[size].written;
		}
		if (!written)
			continue;
		period = size > GROUP_MIN && folds < FOLDS_MAX ? next_period(uses, size, limit) : 0;
		if (period)
			fold(uses, size, period);
		ret = period ? split(p, uses, size, period, folds + 1, err) :
			       compare_pairs(p, uses, size, err);
	}
	return ret;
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
	return split(p, uses, count, UINT64_MAX, 0, err);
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
