// SPDX-License-Identifier: MIT
/* Concatenating, stacking and repeating: copies into views of the result. */
#include <stdlib.h>

#include "compute/call.h"

static bool fits(const struct lt_tensor *t, const struct lt_tensor *first, uint32_t dim, bool stack)
{
	for (uint32_t d = 0; t->rank == first->rank && d < t->rank; d++)
		if (t->shape[d] != first->shape[d] && (stack || d != dim))
			return false;
	return t->rank == first->rank;
}

static int join_result(struct lt_call *call, struct lt_tensor *const *tensors, size_t count,
		       uint32_t dim, bool stack)
{
	const struct lt_tensor *first = tensors[0];
	struct lt_layout layout = lt_tensor_dense_layout(first, first->dtype);
	uint64_t size = 0;
	struct lt_view v;

	for (size_t i = 0; i < count; i++) {
		const struct lt_tensor *t = tensors[i];
		int ret = i ? lt_call_use(call, t) : 0;

		if (!ret)
			ret = lt_call_common_dtype(call, &layout.dtype, first, t);
		if (!ret)
			ret = lt_check_cast(t, layout.dtype, call->err);
		if (ret)
			return ret;
		if (!fits(t, first, dim, stack) ||
		    !lt_add_fits(&size, size, stack ? 1 : (uint64_t)t->shape[dim]))
			return lt_fail(
				call->err, -EINVAL,
				"tensor 0, %s, and tensor %zu, %s, do not join along dimension %" PRIu32,
				LT_TYPE(first), i, LT_TYPE(t), dim);
	}
	lt_view_start(&v, first);
	if (stack)
		lt_view_insert(&v, dim, 0, 0);
	v.shape[dim] = (int64_t)size;
	layout.rank = v.rank;
	layout.shape = v.shape;
	return lt_call_result(call, &layout);
}

static int copy_parts(struct lt_call *call, struct lt_tensor *const *tensors, size_t count, int dim,
		      bool stack)
{
	const struct lt_tensor **parts = calloc(count, sizeof(struct lt_tensor *));
	int64_t start = 0;
	int ret = 0;

	if (!parts)
		return lt_fail_nomem(call->err);
	memcpy(parts, tensors, count * sizeof(struct lt_tensor *));
	/* All before any copy, as one could overwrite a later input. */
	for (size_t i = 0; i < count && !ret; i++)
		ret = lt_call_unalias(call, &parts[i], false);
	for (size_t i = 0; i < count && !ret; i++) {
		int64_t size = stack ? 1 : parts[i]->shape[dim];
		struct lt_tensor *place = NULL;

		ret = stack ? lt_tensor_select(&place, call->result, dim, start, call->err) :
			      lt_tensor_narrow(&place, call->result, dim, start, size, call->err);
		if (!ret)
			ret = lt_call_copy(call, place, parts[i]);
		lt_tensor_unref(place);
		start += size;
	}
	free(parts);
	return ret;
}

static int join(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count, int dim,
		bool stack, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	uint32_t d;
	int ret = lt_call_begin(&call, stack ? "stack" : "concat", opts, 0, err);

	if (!ret && !count)
		ret = lt_fail(err, -EINVAL, "it needs at least one tensor");
	if (!ret)
		ret = lt_call_use(&call, tensors[0]);
	if (!ret)
		ret = lt_dim_resolve(&d, dim, tensors[0]->rank + stack, err);
	if (!ret)
		ret = join_result(&call, tensors, count, d, stack);
	if (!ret)
		ret = copy_parts(&call, tensors, count, (int)d, stack);
	return lt_call_end(&call, out, ret);
}

int lt_concat(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count, int dim,
	      const struct lt_compute_opts *opts, struct lt_error *err)
{
	return join(out, tensors, count, dim, false, opts, err);
}

int lt_stack(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count, int dim,
	     const struct lt_compute_opts *opts, struct lt_error *err)
{
	return join(out, tensors, count, dim, true, opts, err);
}

/*
 * Each dimension of the result is split into repeats and elements, and @x stands still in the
 * first.
 */
static int repeat(struct lt_call *call, const struct lt_tensor *x, const int64_t *times,
		  uint32_t count)
{
	uint32_t rank = (uint32_t)lt_max(x->rank, count);
	struct lt_layout layout = lt_tensor_dense_layout(x, LT_CALL_DTYPE(call, x->dtype));
	int64_t shape[LT_RANK_MAX], split[LT_RANK_MAX], source_shape[LT_RANK_MAX];
	struct lt_tensor *to, *from;
	int ret;

	if (rank > LT_RANK_MAX / 2)
		return lt_fail(call->err, -EINVAL, "it takes at most %d dimensions",
			       LT_RANK_MAX / 2);
	for (size_t d = 0; d < rank; d++) {
		int64_t n = d + count < rank ? 1 : times[d + count - rank];
		int64_t size = d + x->rank < rank ? 1 : x->shape[d + x->rank - rank];

		if (n < 0 || __builtin_mul_overflow(n, size, &shape[d]))
			return lt_fail(call->err, -EINVAL, "%s cannot be repeated %s times",
				       LT_TYPE(x), LT_SHAPE(times, count));
		split[2 * d] = n;
		source_shape[2 * d] = 1;
		split[2 * d + 1] = source_shape[2 * d + 1] = size;
	}
	layout.rank = rank;
	layout.shape = shape;
	ret = lt_check_cast(x, layout.dtype, call->err);
	if (!ret)
		ret = lt_call_result(call, &layout);
	if (!ret)
		ret = lt_call_unalias(call, &x, false);
	if (!ret)
		ret = lt_call_reshape(call, &to, call->result, split, 2 * rank);
	if (!ret)
		ret = lt_call_reshape(call, &from, x, source_shape, 2 * rank);
	return ret ? ret : lt_call_copy(call, to, from);
}

int lt_repeat(struct lt_tensor **out, const struct lt_tensor *x, const int64_t *times,
	      uint32_t count, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	int ret;

	if (!(ret = lt_call_begin(&call, "repeat", opts, 0, err)) && !(ret = lt_call_use(&call, x)))
		ret = repeat(&call, x, times, count);
	return lt_call_end(&call, out, ret);
}
