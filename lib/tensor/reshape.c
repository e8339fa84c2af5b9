// SPDX-License-Identifier: MIT
/* Views with another shape or dtype: reshaping, reinterpreting and broadcasting. */
#include "base/error.h"
#include "tensor/view.h"

static int set_shape(struct lt_view *v, const int64_t *shape, uint32_t rank, struct lt_error *err)
{
	if (rank > LT_RANK_MAX || (rank && !shape))
		return lt_fail(err, -EINVAL, "a view needs a shape, of at most %d dimensions",
			       LT_RANK_MAX);
	v->rank = rank;
	for (uint32_t i = 0; i < rank; i++) {
		v->shape[i] = shape[i];
		v->strides[i] = 1;
	}
	return 0;
}

/* Fills in a size of -1. False unless the shape then has @numel elements. */
static bool complete_shape(struct lt_view *v, uint64_t numel)
{
	bool fits = true, empty = false;
	int64_t *open = NULL;
	uint64_t known = 1;

	for (int64_t *size = v->shape; size < v->shape + v->rank; size++) {
		if (*size == -1 && !open)
			open = size;
		else if (*size < 0)
			return false;
		else if (!*size)
			empty = true;
		else
			fits = fits && lt_mul_fits(&known, known, (uint64_t)*size);
	}
	if (empty)
		return !numel && !open;
	if (!fits || !open)
		return fits && known == numel;
	*open = (int64_t)(numel / known);
	return numel % known == 0;
}

/* Assigns the new dimensions, from the innermost, to runs of old ones that are evenly spaced. */
static bool find_strides(struct lt_view *v)
{
	const struct lt_tensor *t = v->of;
	uint64_t left = 1, stride = 1; /* of the run: elements not yet used, and their spacing */
	uint32_t old = t->rank;

	for (uint32_t i = v->rank; t->nbytes && i--;) {
		uint64_t size = (uint64_t)v->shape[i];

		while (left % size) {
			if (t->shape[--old] == 1)
				continue;
			if (left == 1)
				stride = (uint64_t)t->strides[old];
			else if ((uint64_t)t->strides[old] != left * stride)
				return false;
			left *= (uint64_t)t->shape[old];
		}
		v->strides[i] = (int64_t)lt_min(stride, INT64_MAX);
		stride *= size;
		left /= size;
	}
	return true;
}

int lt_tensor_reshape(struct lt_tensor **out, const struct lt_tensor *t, const int64_t *shape,
		      uint32_t rank, struct lt_error *err)
{
	struct lt_view v;
	int ret;

	lt_view_start(&v, t);
	ret = set_shape(&v, shape, rank, err);
	if (!ret && !complete_shape(&v, t->numel))
		ret = lt_fail(err, -EINVAL, "%s cannot be reshaped to %s", LT_TYPE(t),
			      LT_SHAPE(shape, rank));
	if (!ret && !find_strides(&v))
		ret = lt_fail(
			err, -ENOTSUP,
			"%s with strides %s has no view of shape %s; load it or make it contiguous first",
			LT_TYPE(t), LT_SHAPE(t->strides, t->rank), LT_SHAPE(shape, rank));
	return lt_view_finish(out, &v, ret, err);
}

/* In these fractions of a byte, the size of every dtype's element is a whole number. */
#define PARTS 256

static uint64_t element_size(enum lt_dtype dtype, uint64_t itemsize)
{
	const struct lt_dtype_info *info = &lt_dtypes[dtype];

	return dtype == LT_BYTES ? PARTS * itemsize :
				   (uint64_t)PARTS * info->block_bytes / info->block_elems;
}

/* From elements of size @from to those of @to. */
static bool rescale(int64_t *count, uint64_t from, uint64_t to)
{
	unsigned __int128 size = (unsigned __int128)*count * from;

	if (!to || size % to || size / to > INT64_MAX)
		return false;
	*count = (int64_t)(size / to);
	return true;
}

static bool resize_elements(struct lt_view *v, uint64_t from, uint64_t to)
{
	uint32_t last = v->rank - 1;

	if (!v->rank || (v->of->nbytes && v->shape[last] > 1 && v->strides[last] != 1))
		return false;
	for (uint32_t i = 0; i < last; i++)
		if (v->of->nbytes && v->shape[i] > 1 && !rescale(&v->strides[i], from, to))
			return false;
	v->strides[last] = 1;
	return rescale(&v->shape[last], from, to);
}

/* Whether undoing the tensor's quirks as @dtype does the same to its bytes. */
static bool keeps_quirks(const struct lt_tensor *t, enum lt_dtype dtype)
{
	return !t->quirks || dtype == t->dtype ||
	       (t->quirks == LT_SWAPPED && !lt_dtype_is_quantised(t->dtype) &&
		lt_dtypes[dtype].word == lt_dtypes[t->dtype].word);
}

int lt_tensor_reinterpret(struct lt_tensor **out, const struct lt_tensor *t, enum lt_dtype dtype,
			  struct lt_error *err)
{
	uint64_t from = element_size(t->dtype, t->itemsize), to = 0;
	struct lt_view v;
	int ret = 0;

	lt_view_start(&v, t);
	v.dtype = dtype;
	if (!lt_dtype_name(dtype))
		ret = lt_fail(err, -EINVAL, "there is no dtype number %u", dtype);
	else if (!keeps_quirks(t, dtype))
		ret = lt_fail(err, -EINVAL, "%s %s cannot be viewed as %s; load it first",
			      LT_TYPE(t), lt_quirks_text(t->quirks), lt_dtype_name(dtype));
	else if ((to = element_size(dtype, t->itemsize)) != from && !resize_elements(&v, from, to))
		ret = lt_fail(
			err, -EINVAL,
			"%s with strides %s cannot be viewed as %s: its rows are not runs of whole %g-bit elements",
			LT_TYPE(t), LT_SHAPE(t->strides, t->rank), lt_dtype_name(dtype),
			8.0 * (double)to / PARTS);
	return lt_view_finish(out, &v, ret, err);
}

static bool expand_strides(struct lt_view *v)
{
	const struct lt_tensor *t = v->of;
	uint32_t added = v->rank - t->rank;

	if (v->rank < t->rank)
		return false;
	for (uint32_t i = 0; i < v->rank; i++) {
		int64_t had = i < added ? 1 : t->shape[i - added];

		if (v->shape[i] == -1 && i >= added)
			v->shape[i] = had;
		if (v->shape[i] < 0 || (v->shape[i] != had && had != 1))
			return false;
		v->strides[i] = i >= added && v->shape[i] == had ? t->strides[i - added] : 0;
	}
	return true;
}

int lt_tensor_expand(struct lt_tensor **out, const struct lt_tensor *t, const int64_t *shape,
		     uint32_t rank, struct lt_error *err)
{
	struct lt_view v;
	int ret;

	lt_view_start(&v, t);
	ret = set_shape(&v, shape, rank, err);
	if (!ret && !expand_strides(&v))
		ret = lt_fail(err, -EINVAL, "%s cannot be expanded to %s", LT_TYPE(t),
			      LT_SHAPE(shape, rank));
	return lt_view_finish(out, &v, ret, err);
}

bool lt_shape_broadcast(int64_t *shape, uint32_t *rank, const int64_t *other, uint32_t other_rank)
{
	for (uint32_t i = 1; i <= *rank && i <= other_rank; i++)
		if (shape[*rank - i] != other[other_rank - i] && shape[*rank - i] != 1 &&
		    other[other_rank - i] != 1)
			return false;
	if (other_rank > *rank) {
		memmove(shape + other_rank - *rank, shape, *rank * sizeof(*shape));
		memcpy(shape, other, (other_rank - *rank) * sizeof(*shape));
		*rank = other_rank;
	}
	for (uint32_t i = 1; i <= other_rank; i++)
		if (other[other_rank - i] != 1)
			shape[*rank - i] = other[other_rank - i];
	return true;
}

int lt_tensor_broadcast(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count,
			struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX];
	uint32_t rank = 0;
	size_t made = 0;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		if (!lt_shape_broadcast(shape, &rank, tensors[i]->shape, tensors[i]->rank))
			return lt_fail(err, -EINVAL, "%s: %s does not broadcast with %s",
				       LT_LABEL(tensors[i]), LT_TYPE(tensors[i]),
				       LT_SHAPE(shape, rank));
	for (; !ret && made < count; made += !ret)
		ret = lt_tensor_expand(&out[made], tensors[made], shape, rank, err);
	return lt_views_finish(out, made, ret);
}
