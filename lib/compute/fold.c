// SPDX-License-Identifier: MIT
/* Running folds along dimensions of tensors, on either device. */
#include "compute/fold.h"

/* Where one pass would leave too few threads busy, it writes partial results, which are folded. */
static int run_fold(struct lt_call *call, struct lt_iter *it, const struct lt_fold *fold)
{
	uint64_t parts =
		call->queue.gpu ? lt_gpu_fold_parts(it, fold) : lt_cpu_fold_parts(it, fold);
	uint64_t outputs = lt_iter_count(it, fold->reduced, it->rank);
	struct lt_fold first = *fold, join = lt_fold_joining(fold);
	struct lt_tensor *partial;
	struct lt_iter rest;
	int ret = 0;

	if (parts > 1) {
		ret = lt_call_temp(
			call, &partial,
			LT_DENSE(join.work, &(int64_t){ (int64_t)(parts * outputs) }, 1));
		if (ret)
			return ret;
		lt_iter_flat(&rest, it->operands->data, it->operands->dtype,
			     lt_tensor_address(partial), join.work, parts);
		rest.dims[0] = (struct lt_dim){ parts, { 0, outputs } };
		it->operands[0] = rest.operands[1];
		for (struct lt_dim *dim = it->dims + fold->reduced; dim < it->dims + it->rank;
		     dim++) {
			uint64_t dense = lt_iter_count(&rest, 1, rest.rank);

			rest.dims[rest.rank++] =
				(struct lt_dim){ dim->size, { dim->stride[0], dense } };
			dim->stride[0] = dense;
		}
		first.total = join.work;
		first.divisor = first.root = 1;
		join.reduced = 1;
	}
	if (call->queue.gpu)
		ret = lt_gpu_fold(call->queue, it, &first, parts, call->err);
	else
		lt_cpu_fold(&call->cpu, it, &first);
	return ret || parts <= 1 ? ret : run_fold(call, &rest, &join);
}

int lt_fold_into(struct lt_folding *r, const struct lt_tensor *to, struct lt_fold fold,
		 const struct lt_tensor *x, const struct lt_tensor *y)
{
	struct lt_iter it;

	if (!fold.total)
		fold.total = lt_fold_accumulator(&fold);
	if (!to->nbytes)
		return 0;
	if (!r->count) {
		lt_iter_init(&it, to->shape, to->rank,
			     (const struct lt_tensor *[LT_OPERANDS]){ to });
		lt_iter_order(&it, 0);
		it.operands[1].dtype = fold.total;
		it.operands[1].number = lt_fold_finish(&fold, lt_fold_identity(&fold));
		return lt_call_map(r->call, &it, LT_OP_COPY, LT_DTYPE_NONE);
	}

	/*
	 * The reduced dimensions, along which the output stands still, come first and in C order.
	 */
	lt_iter_init(&it, r->shape, r->rank, (const struct lt_tensor *[LT_OPERANDS]){ to, x, y });
	lt_iter_sort(&it, 0, 0, it.rank);
	while (fold.reduced < it.rank && !it.dims[fold.reduced].stride[0])
		fold.reduced++;
	if (!fold.reduced)
		lt_iter_insert(&it, fold.reduced++, (struct lt_dim){ 1, { 0, INT64_MAX } });
	if (fold.reduced == it.rank)
		lt_iter_insert(&it, it.rank, (struct lt_dim){ 1, { 1, INT64_MAX } });
	if (fold.kind == LT_FOLD_FIND)
		lt_iter_pack(&it, 3, 0, fold.reduced);
	lt_iter_sort(&it, 1, fold.reduced, it.rank);
	lt_iter_merge(&it, fold.reduced, it.rank);
	lt_iter_sort(&it, 1, 0, fold.reduced);
	fold.reduced = lt_iter_merge(&it, 0, fold.reduced);
	return run_fold(r->call, &it, &fold);
}

int lt_fold_temp(struct lt_folding *r, struct lt_tensor **out, enum lt_dtype dtype,
		 struct lt_fold fold, const struct lt_tensor *x, const struct lt_tensor *y)
{
	int ret = lt_call_temp(r->call, out, LT_DENSE(dtype, r->kept, r->rank));

	return ret ? ret : lt_fold_into(r, *out, fold, x, y);
}

int lt_folding_init(struct lt_folding *r, struct lt_call *call, const struct lt_tensor *x,
		    const struct lt_tensor *y, const int *dims, uint32_t count)
{
	uint64_t nbytes;
	int ret;

	r->call = call;
	r->x = x;
	r->y = y;
	r->rank = 0;
	r->count = 1;
	if ((ret = lt_call_broadcast(call, r->shape, &r->rank, x)) ||
	    (y && (ret = lt_call_broadcast(call, r->shape, &r->rank, y))))
		return ret;
	if (!lt_shape_nbytes(&nbytes, LT_U8, 0, r->shape, r->rank))
		return lt_fail(call->err, -EINVAL, "the shape %s is too large",
			       LT_SHAPE(r->shape, r->rank));
	ret = lt_dims_mark(r->reduced, dims, dims ? count : 0, r->rank, call->err);
	if (ret)
		return lt_fail_in(call->err, ret, "the shape %s", LT_SHAPE(r->shape, r->rank));
	for (uint32_t d = 0; d < r->rank; d++) {
		r->reduced[d] |= !dims;
		r->kept[d] = r->reduced[d] ? 1 : r->shape[d];
		r->count *= r->reduced[d] ? (uint64_t)r->shape[d] : 1;
	}
	r->dtype = x->dtype;
	return 0;
}

int lt_call_max_unsigned(struct lt_call *call, uint64_t *out, const struct lt_tensor *t)
{
	union lt_value value = { 0 };
	struct lt_tensor *most;
	struct lt_folding r;
	int ret = lt_folding_init(&r, call, t, NULL, NULL, 0);

	if (!ret && !(ret = lt_fold_temp(&r, &most, LT_U64, LT_FOLD(MAX, LT_U64), t, NULL)))
		ret = lt_call_read(call, &value, most, LT_U64);
	*out = value.u64;
	return ret;
}
