// SPDX-License-Identifier: MIT
/* What all views share, and those that only move dimensions about. */
#include "tensor/view.h"

#include "base/error.h"

void lt_view_start(struct lt_view *v, const struct lt_tensor *of)
{
	v->of = of;
	v->dtype = of->dtype;
	v->rank = of->rank;
	v->skip = 0;
	memcpy(v->shape, of->shape, of->rank * sizeof(*v->shape));
	memcpy(v->strides, of->strides, of->rank * sizeof(*v->strides));
}

void lt_view_insert(struct lt_view *v, uint32_t dim, int64_t size, int64_t stride)
{
	size_t after = (v->rank++ - dim) * sizeof(*v->shape);

	memmove(v->shape + dim + 1, v->shape + dim, after);
	memmove(v->strides + dim + 1, v->strides + dim, after);
	v->shape[dim] = size;
	v->strides[dim] = stride;
}

void lt_view_remove(struct lt_view *v, uint32_t dim)
{
	size_t after = (--v->rank - dim) * sizeof(*v->shape);

	memmove(v->shape + dim, v->shape + dim + 1, after);
	memmove(v->strides + dim, v->strides + dim + 1, after);
}

void lt_view_slice(struct lt_view *v, uint32_t dim, int64_t start, int64_t length, int64_t step)
{
	v->shape[dim] = length;
	/* An empty tensor's strides mean nothing, and could overflow. */
	if (!v->of->nbytes || !length)
		return;
	v->skip += (uint64_t)(start * v->strides[dim]);
	v->strides[dim] *= length > 1 ? step : 1;
}

int lt_view_finish(struct lt_tensor **out, const struct lt_view *v, int ret, struct lt_error *err)
{
	const struct lt_tensor *of = v->of;
	struct lt_layout layout = {
		.dtype = v->dtype,
		.rank = v->rank,
		.shape = v->shape,
		.strides = v->strides,
		.itemsize = v->dtype == LT_BYTES ? of->itemsize : 0,
	};
	unsigned int block = lt_dtypes[of->dtype].block_elems;
	struct lt_tensor *t = NULL;

	if (!ret)
		ret = lt_tensor_describe(&t, &layout, lt_tensor_naming(of), err);
	if (!ret && t->nbytes && v->skip % block && lt_dtype_is_quantised(of->dtype))
		ret = lt_fail(err, -EINVAL,
			      "the view would start within one of %s's blocks of %u elements",
			      lt_dtype_name(of->dtype), block);
	if (!ret && t->nbytes && v->skip % block)
		ret = lt_fail(err, -EINVAL,
			      "%s elements share bytes, and the view would start within one",
			      lt_dtype_name(of->dtype));
	if (ret) {
		lt_tensor_unref(t);
		return lt_fail_in(err, ret, "%s", LT_LABEL(of));
	}
	t->storage = lt_storage_ref(of->storage);
	t->quirks = of->quirks;
	t->offset = of->offset;
	if (t->nbytes)
		t->offset +=
			of->itemsize ? v->skip * of->itemsize : lt_dtype_bytes(of->dtype, v->skip);
	*out = t;
	return 0;
}

int lt_views_finish(struct lt_tensor **views, size_t made, int ret)
{
	for (size_t i = 0; ret && i < made; i++) {
		lt_tensor_unref(views[i]);
		views[i] = NULL;
	}
	return ret;
}

int lt_dim_resolve(uint32_t *out, int dim, uint32_t rank, struct lt_error *err)
{
	if (dim < -(int)rank || dim >= (int)rank)
		return lt_fail(err, -ERANGE, "there is no dimension %d among %" PRIu32, dim, rank);
	*out = (uint32_t)(dim < 0 ? dim + (int)rank : dim);
	return 0;
}

int lt_dims_mark(bool *marks, const int *dims, uint32_t count, uint32_t rank, struct lt_error *err)
{
	memset(marks, 0, rank * sizeof(*marks));
	for (uint32_t d, i = 0; i < count; i++) {
		int ret = lt_dim_resolve(&d, dims[i], rank, err);

		if (ret)
			return ret;
		if (marks[d])
			return lt_fail(err, -EINVAL, "dimension %" PRIu32 " is named twice", d);
		marks[d] = true;
	}
	return 0;
}

int lt_tensor_permute(struct lt_tensor **out, const struct lt_tensor *t, const int *dims,
		      uint32_t count, struct lt_error *err)
{
	bool named[LT_RANK_MAX];
	struct lt_view v;
	int ret = lt_dims_mark(named, dims, count, t->rank, err);

	lt_view_start(&v, t);
	if (!ret && count != t->rank)
		ret = lt_fail(err, -EINVAL, "an order of %" PRIu32 " dimensions does not fit %s",
			      count, LT_TYPE(t));
	for (uint32_t d, i = 0; !ret && i < count && !lt_dim_resolve(&d, dims[i], count, NULL);
	     i++) {
		v.shape[i] = t->shape[d];
		v.strides[i] = t->strides[d];
	}
	return lt_view_finish(out, &v, ret, err);
}

int lt_tensor_transpose(struct lt_tensor **out, const struct lt_tensor *t, int dim1, int dim2,
			struct lt_error *err)
{
	struct lt_view v;
	uint32_t a, b;
	int ret;

	lt_view_start(&v, t);
	if (!(ret = lt_dim_resolve(&a, dim1, t->rank, err)) &&
	    !(ret = lt_dim_resolve(&b, dim2, t->rank, err))) {
		v.shape[a] = t->shape[b];
		v.shape[b] = t->shape[a];
		v.strides[a] = t->strides[b];
		v.strides[b] = t->strides[a];
	}
	return lt_view_finish(out, &v, ret, err);
}

int lt_tensor_squeeze(struct lt_tensor **out, const struct lt_tensor *t, const int *dims,
		      uint32_t count, struct lt_error *err)
{
	bool named[LT_RANK_MAX];
	struct lt_view v;
	int ret = lt_dims_mark(named, dims, dims ? count : 0, t->rank, err);

	lt_view_start(&v, t);
	for (uint32_t d = t->rank; !ret && d--;) {
		if (named[d] && t->shape[d] != 1)
			ret = lt_fail(err, -EINVAL,
				      "dimension %" PRIu32 " of %s does not have size 1", d,
				      LT_TYPE(t));
		else if (dims ? named[d] : t->shape[d] == 1)
			lt_view_remove(&v, d);
	}
	return lt_view_finish(out, &v, ret, err);
}

int lt_tensor_unsqueeze(struct lt_tensor **out, const struct lt_tensor *t, int dim,
			struct lt_error *err)
{
	struct lt_view v;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank + 1, err);

	lt_view_start(&v, t);
	if (!ret)
		lt_view_insert(&v, d, 1, 1);
	return lt_view_finish(out, &v, ret, err);
}

int lt_tensor_diagonal(struct lt_tensor **out, const struct lt_tensor *t, int64_t offset, int dim1,
		       int dim2, struct lt_error *err)
{
	int64_t row, column, length;
	struct lt_view v;
	uint32_t a, b;
	int ret;

	lt_view_start(&v, t);
	if ((ret = lt_dim_resolve(&a, dim1, t->rank, err)) ||
	    (ret = lt_dim_resolve(&b, dim2, t->rank, err)))
		return lt_view_finish(out, &v, ret, err);
	if (a == b)
		return lt_view_finish(
			out, &v, lt_fail(err, -EINVAL, "a diagonal needs two different dimensions"),
			err);

	row = offset < 0 ? (int64_t)lt_min(-(uint64_t)offset, (uint64_t)t->shape[a]) : 0;
	column = offset > 0 ? (int64_t)lt_min((uint64_t)offset, (uint64_t)t->shape[b]) : 0;
	length = (int64_t)lt_min((uint64_t)(t->shape[a] - row), (uint64_t)(t->shape[b] - column));
	lt_view_slice(&v, a, row, length, 1);
	lt_view_slice(&v, b, column, length, 1);
	lt_view_remove(&v, a > b ? a : b);
	lt_view_remove(&v, a > b ? b : a);
	lt_view_insert(&v, v.rank, length,
		       t->nbytes && length > 1 ? t->strides[a] + t->strides[b] : 1);
	return lt_view_finish(out, &v, 0, err);
}

int lt_tensor_windows(struct lt_tensor **out, const struct lt_tensor *t, int dim, int64_t size,
		      int64_t step, struct lt_error *err)
{
	struct lt_view v;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank, err);

	lt_view_start(&v, t);
	if (!ret && (size < 0 || size > t->shape[d] || step < 1 || t->shape[d] - size == INT64_MAX))
		ret = lt_fail(err, step < 1 ? -EINVAL : -ERANGE,
			      "dimension %" PRIu32 " of %s has no windows of size %" PRId64
			      " and step %" PRId64,
			      d, LT_TYPE(t), size, step);
	if (!ret) {
		lt_view_insert(&v, v.rank, size, t->strides[d]);
		lt_view_slice(&v, d, 0, (t->shape[d] - size) / step + 1, size ? step : 1);
	}
	return lt_view_finish(out, &v, ret, err);
}
