// SPDX-License-Identifier: MIT
/*
 * Sparse tensors. Each entry's coordinates are also kept as one number, its row of the dense form.
 */
#include <lazytensor/sparse.h>
#include <stdlib.h>

#include "compute/call.h"

struct lt_sparse {
	struct lt_tensor *indices, *values, *offsets;
	int64_t rows; /* of the dense form, with the sparse dimensions as one */
	uint32_t rank;
	int64_t shape[];
};

static int64_t *numbers(const struct lt_tensor *t)
{
	return (int64_t *)lt_tensor_address(t);
}

void lt_sparse_free(struct lt_sparse *s)
{
	if (!s)
		return;
	lt_tensor_unref(s->indices);
	lt_tensor_unref(s->values);
	lt_tensor_unref(s->offsets);
	free(s);
}

static int new_tensor(struct lt_call *call, struct lt_tensor **out, const struct lt_layout *layout)
{
	struct lt_tensor *t;
	int ret = lt_call_temp(call, &t, layout);

	*out = ret ? NULL : lt_tensor_ref(t);
	return ret;
}

/* With room for @count entries, of @dims coordinates each. Free it even if this fails. */
static int allocate(struct lt_call *call, struct lt_sparse **out, enum lt_dtype dtype,
		    const int64_t *shape, uint32_t rank, uint32_t dims, int64_t count)
{
	struct lt_sparse *s = *out = calloc(1, sizeof(*s) + rank * sizeof(*shape));
	int64_t value_shape[LT_RANK_MAX + 1] = { count };
	uint64_t rows;
	int ret;

	if (!s)
		return lt_fail_nomem(call->err);
	if (!lt_shape_nbytes(&rows, LT_U8, 0, shape, dims))
		return lt_fail(call->err, -ENOTSUP, "the shape %s has 2^63 places or more",
			       LT_SHAPE(shape, rank));
	s->rows = (int64_t)rows;
	s->rank = rank;
	memcpy(s->shape, shape, rank * sizeof(*shape));
	memcpy(value_shape + 1, shape + dims, (rank - dims) * sizeof(*shape));
	ret = new_tensor(call, &s->indices, LT_DENSE(LT_I64, ((int64_t[]){ dims, count }), 2));
	if (!ret)
		ret = new_tensor(call, &s->values, LT_DENSE(dtype, value_shape, rank - dims + 1));
	return ret ? ret : new_tensor(call, &s->offsets, LT_DENSE(LT_I64, &count, 1));
}

static int finish(struct lt_call *call, struct lt_sparse **out, struct lt_sparse *s, int ret)
{
	if (!ret && call->opts.dest)
		ret = lt_fail(call->err, -EINVAL, "it takes no destination");
	lt_call_end(call, NULL, ret); /* which on the host adds no failure of its own */
	if (ret) {
		lt_sparse_free(s);
		return ret;
	}
	s->indices->storage->flags = s->values->storage->flags = 0;
	*out = s;
	return 0;
}

static int check_shapes(struct lt_call *call, const struct lt_tensor *indices,
			const struct lt_tensor *values, const int64_t *shape, uint32_t rank)
{
	bool fits = indices->rank == 2 && rank <= LT_RANK_MAX && indices->shape[0] >= 1 &&
		    indices->shape[0] <= rank && values->rank == rank - indices->shape[0] + 1 &&
		    values->shape[0] == indices->shape[1];

	for (uint32_t d = 0; fits && d < rank; d++)
		fits = d < indices->shape[0] ? shape[d] >= 0 :
					       shape[d] == values->shape[d - indices->shape[0] + 1];
	if (!fits)
		return lt_fail(call->err, -EINVAL,
			       "indices of %s and values of %s do not make a tensor of shape %s",
			       LT_TYPE(indices), LT_TYPE(values), LT_SHAPE(shape, rank));
	if (lt_dtype_is_packed(LT_CALL_DTYPE(call, values->dtype)))
		return lt_fail(call->err, -ENOTSUP,
			       "its values cannot share bytes; set a wider dtype");
	return 0;
}

static int copy_coordinates(struct lt_call *call, struct lt_sparse *s,
			    const struct lt_tensor *indices, int64_t d)
{
	int64_t count = indices->shape[1], *offsets = numbers(s->offsets);
	const struct lt_tensor *checked;
	struct lt_tensor *row;
	int ret = lt_call_own(call, &row, lt_tensor_select(&row, indices, 0, d, call->err));

	if (ret)
		return ret;
	checked = row;
	ret = lt_call_indices(call, &checked, s->shape[d]);
	if (ret)
		return lt_fail_in(call->err, ret, "dimension %" PRId64, d);
	for (int64_t i = 0; i < count; i++) {
		numbers(s->indices)[d * count + i] = numbers(checked)[i];
		offsets[i] = (int64_t)((d ? (uint64_t)offsets[i] * (uint64_t)s->shape[d] : 0) +
				       (uint64_t)numbers(checked)[i]);
	}
	return 0;
}

int lt_sparse_new(struct lt_sparse **out, const struct lt_tensor *indices,
		  const struct lt_tensor *values, const int64_t *shape, uint32_t rank,
		  const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_sparse *s = NULL;
	struct lt_call call;
	int ret = lt_call_begin(&call, "sparse", opts, 0, err);

	if (!ret)
		ret = lt_call_use(&call, indices);
	if (!ret)
		ret = lt_call_use_real(&call, values);
	if (!ret)
		ret = lt_call_host_only(&call);
	if (!ret)
		ret = check_shapes(&call, indices, values, shape, rank);
	if (!ret)
		ret = allocate(&call, &s, LT_CALL_DTYPE(&call, values->dtype), shape, rank,
			       (uint32_t)indices->shape[0], indices->shape[1]);
	for (int64_t d = 0; !ret && d < indices->shape[0]; d++)
		ret = copy_coordinates(&call, s, indices, d);
	return finish(&call, out, s, ret ? ret : lt_call_copy(&call, s->values, values));
}

struct lt_tensor *lt_sparse_indices(const struct lt_sparse *s)
{
	return s->indices;
}

struct lt_tensor *lt_sparse_values(const struct lt_sparse *s)
{
	return s->values;
}

const int64_t *lt_sparse_shape(const struct lt_sparse *s, uint32_t *rank)
{
	if (rank)
		*rank = s->rank;
	return s->shape;
}

static int coalesce(struct lt_call *call, struct lt_sparse **out, const struct lt_sparse *from)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .context = call->opts.context };
	int64_t count = from->offsets->shape[0], dims = from->indices->shape[0], kept = 0;
	const int64_t *offsets = numbers(from->offsets), *order;
	struct lt_tensor *sorted, *targets;
	int ret;

	if ((ret = lt_call_own(call, &sorted,
			       lt_argsort(&sorted, from->offsets, 0, &opts, call->err))) ||
	    (ret = lt_call_temp(call, &targets, LT_DENSE(LT_I64, &count, 1))))
		return ret;
	order = numbers(sorted);
	for (int64_t i = 0; i < count; i++) {
		kept += !i || offsets[order[i]] != offsets[order[i - 1]];
		numbers(targets)[order[i]] = kept - 1;
	}
	if ((ret = allocate(call, out, LT_CALL_DTYPE(call, from->values->dtype), from->shape,
			    from->rank, (uint32_t)dims, kept)) ||
	    (ret = lt_call_fill(call, (*out)->values, lt_arg_integer(0))))
		return ret;
	for (int64_t i = 0; i < count; i++) {
		int64_t to = numbers(targets)[i];

		numbers((*out)->offsets)[to] = offsets[i];
		for (int64_t d = 0; d < dims; d++)
			numbers((*out)->indices)[d * kept + to] =
				numbers(from->indices)[d * count + i];
	}
	lt_call_scatter_add(call, (*out)->values, numbers(targets), from->values);
	return 0;
}

static int begin_on_sparse(struct lt_call *call, const char *name, const struct lt_sparse *s,
			   const struct lt_compute_opts *opts, struct lt_error *err)
{
	int ret = lt_call_begin(call, name, opts, 0, err);

	if (!ret && lt_dtype_is_packed(call->opts.dtype))
		ret = lt_fail(err, -ENOTSUP, "it cannot give %s, whose elements share bytes",
			      lt_dtype_name(call->opts.dtype));
	return ret || (ret = lt_call_host_only(call)) ? ret : lt_call_use_real(call, s->values);
}

int lt_sparse_coalesce(struct lt_sparse **out, const struct lt_sparse *sparse,
		       const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_sparse *s = NULL;
	struct lt_call call;
	int ret = begin_on_sparse(&call, "coalesce", sparse, opts, err);

	if (!ret)
		ret = coalesce(&call, &s, sparse);
	return finish(&call, out, s, ret);
}

static int to_dense(struct lt_call *call, const struct lt_sparse *s)
{
	struct lt_layout *layout =
		LT_DENSE(LT_CALL_DTYPE(call, s->values->dtype), s->shape, s->rank);
	struct lt_tensor *dense, *rows;
	struct lt_view v;
	int ret = lt_call_result(call, layout);

	if (ret)
		return ret;
	dense = call->result;
	lt_view_start(&v, s->values);
	v.shape[0] = s->rows;
	if (!dense->contiguous)
		ret = lt_call_temp(call, &dense, layout);
	if (!ret)
		ret = lt_call_fill(call, dense, lt_arg_integer(0));
	if (!ret)
		ret = lt_call_reshape(call, &rows, dense, v.shape, v.rank);
	if (ret)
		return ret;
	lt_call_scatter_add(call, rows, numbers(s->offsets), s->values);
	return lt_call_copy(call, call->result, dense);
}

int lt_sparse_to_dense(struct lt_tensor **out, const struct lt_sparse *sparse,
		       const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	int ret = begin_on_sparse(&call, "to dense", sparse, opts, err);

	return lt_call_end(&call, out, ret ? ret : to_dense(&call, sparse));
}
