// SPDX-License-Identifier: MIT
/* Which parts a view of a joined source overlaps, and where each belongs in a copy of the view. */
#include "base/error.h"
#include "compute/joined/joined.h"

/* Along each dimension of the whole, @count indices that lie @step apart. */
struct selection {
	int64_t start[LT_JOINED_RANK_MAX], count[LT_JOINED_RANK_MAX], step[LT_JOINED_RANK_MAX];
	uint64_t out;
	int64_t out_strides[LT_JOINED_RANK_MAX];
};

static void select_element(struct selection *s, const struct lt_tensor *whole, uint64_t element)
{
	s->out = 0;
	for (uint32_t d = whole->rank; d--; element /= (uint64_t)whole->shape[d]) {
		s->start[d] = (int64_t)(element % (uint64_t)whole->shape[d]);
		s->count[d] = s->step[d] = 1;
		s->out_strides[d] = whole->strides[d];
	}
}

/* How many of the selected indices along @d are below @limit. */
static int64_t count_below(const struct selection *s, uint32_t d, int64_t limit)
{
	if (limit <= s->start[d])
		return 0;
	return (int64_t)lt_min(s->count[d], (limit - s->start[d] - 1) / s->step[d] + 1);
}

/* False if it has none of the part. */
static bool intersect(struct lt_overlap *o, const struct selection *s)
{
	uint32_t rank = o->joined->whole->rank;
	const int64_t *corner = o->part->box, *shape = corner + rank;

	o->out = s->out;
	o->complete = true;
	for (uint32_t d = 0; d < rank; d++) {
		int64_t before = count_below(s, d, corner[d]);

		o->count[d] = count_below(s, d, corner[d] + shape[d]) - before;
		if (!o->count[d])
			return false;
		o->start[d] = s->start[d] + before * s->step[d] - corner[d];
		o->out += (uint64_t)(before * s->out_strides[d]);
		o->complete &= o->count[d] == shape[d];
	}
	return true;
}

static int visit_selection(const struct lt_joined *j, const struct selection *s, lt_overlap_fn *fn,
			   void *arg, struct lt_error *err)
{
	struct lt_overlap o;
	uint32_t axis = j->axis;
	size_t first = 0;
	int ret = 0;

	o.joined = j;
	o.step = s->step;
	o.out_strides = s->out_strides;
	for (size_t end = j->count - 1; first < end;) {
		size_t middle = (first + end) / 2;

		if (j->reach[middle] > s->start[axis])
			end = middle;
		else
			first = middle + 1;
	}
	for (o.part = j->parts + first; !ret && o.part < j->parts + j->count; o.part++) {
		if (j->count > 1 && count_below(s, axis, o.part->box[axis]) == s->count[axis])
			break;
		if (intersect(&o, s))
			ret = fn(arg, &o, err);
	}
	return ret;
}

/* The largest box that starts at the selected element, and has at most the next @most. */
static uint64_t widen(struct selection *s, const struct lt_tensor *whole, uint64_t most)
{
	uint64_t size = 1;

	for (uint32_t d = whole->rank; d--;) {
		s->count[d] = (int64_t)lt_min(most / size, whole->shape[d] - s->start[d]);
		size *= (uint64_t)s->count[d];
		if (s->count[d] < whole->shape[d])
			break;
	}
	return size;
}

int lt_joined_visit_bytes(const struct lt_joined *j, uint64_t offset, uint64_t length,
			  lt_overlap_fn *fn, void *arg, struct lt_error *err)
{
	uint64_t first = offset / j->whole->itemsize;
	uint64_t end = length ? lt_div_up(offset + length, j->whole->itemsize) : first;
	struct selection s;
	int ret = 0;

	for (uint64_t at = first; !ret && at < end;) {
		select_element(&s, j->whole, at);
		s.out = at - first;
		at += widen(&s, j->whole, end - at);
		ret = visit_selection(j, &s, fn, arg, err);
	}
	return ret;
}

static bool has_same_elements(const struct lt_tensor *view, const struct lt_tensor *whole)
{
	return view->dtype == whole->dtype && view->offset % whole->itemsize == 0;
}

/* False unless each dimension of the view goes along one of the whole's, which it has to itself. */
static bool select_view(struct selection *s, const struct lt_tensor *whole,
			const struct lt_tensor *view, const struct lt_tensor *dest)
{
	int64_t packed = 1;

	if (!has_same_elements(view, whole))
		return false;
	select_element(s, whole, view->offset / whole->itemsize);
	for (uint32_t k = view->rank; k--; packed *= view->shape[k]) {
		int64_t stride = view->strides[k];
		uint32_t d = 0;

		if (view->shape[k] == 1)
			continue;
		while (d < whole->rank && (whole->shape[d] == 1 || whole->strides[d] > stride))
			d++;
		if (d == whole->rank || s->count[d] > 1 || stride % whole->strides[d])
			return false;
		s->count[d] = view->shape[k];
		s->step[d] = stride / whole->strides[d];
		s->out_strides[d] = dest ? dest->strides[k] : packed;
		if (count_below(s, d, whole->shape[d]) < s->count[d])
			return false;
	}
	return true;
}

bool lt_joined_splits(const struct lt_tensor *view, const struct lt_tensor *dest)
{
	const struct lt_tensor *whole = lt_source_joined(view->storage->source)->whole;
	struct selection s;

	return select_view(&s, whole, view, dest) ||
	       (has_same_elements(view, whole) && view->contiguous && (!dest || dest->contiguous));
}

int lt_joined_visit(const struct lt_tensor *view, const struct lt_tensor *dest, lt_overlap_fn *fn,
		    void *arg, struct lt_error *err)
{
	const struct lt_joined *j = lt_source_joined(view->storage->source);
	struct selection s;

	if (view->nbytes && select_view(&s, j->whole, view, dest))
		return visit_selection(j, &s, fn, arg, err);
	return lt_joined_visit_bytes(j, view->offset, view->span, fn, arg, err);
}

static int describe(struct lt_tensor **out, const struct lt_overlap *o, enum lt_dtype dtype,
		    const int64_t *strides, struct lt_error *err)
{
	const struct lt_tensor *whole = o->joined->whole;
	struct lt_layout layout = {
		.dtype = dtype, .rank = whole->rank, .shape = o->count, .strides = strides
	};

	return lt_tensor_describe(out, &layout, lt_tensor_naming(whole), err);
}

int lt_overlap_source(struct lt_tensor **out, const struct lt_overlap *o, struct lt_error *err)
{
	int64_t strides[LT_JOINED_RANK_MAX];
	struct lt_tensor *part;
	uint64_t skip = 0;
	int ret = lt_part_open(&part, o->joined, o->part, err);

	if (ret)
		return ret;
	if (o->complete) {
		*out = lt_tensor_ref(part);
		return 0;
	}
	for (uint32_t d = 0; d < part->rank; d++) {
		strides[d] = part->strides[d] * (o->count[d] > 1 ? o->step[d] : 1);
		skip += (uint64_t)(o->start[d] * part->strides[d]);
	}
	ret = describe(out, o, part->dtype, strides, err);
	if (ret)
		return ret;
	(*out)->storage = lt_storage_ref(part->storage);
	(*out)->offset = part->offset + skip * part->itemsize;
	(*out)->quirks = part->quirks;
	return 0;
}

int lt_overlap_dest(struct lt_tensor **out, const struct lt_overlap *o, enum lt_dtype dtype,
		    struct lt_error *err)
{
	static struct lt_storage nowhere = { .refs = 1 };
	int ret = describe(out, o, dtype, o->out_strides, err);

	if (ret)
		return ret;
	(*out)->storage = lt_storage_ref(&nowhere);
	(*out)->offset = o->out * (*out)->itemsize;
	return 0;
}
