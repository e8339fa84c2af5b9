// SPDX-License-Identifier: MIT
/* The calls that copy or cast a tensor, or read its one element. */
#include "compute/call.h"

int lt_check_cast(const struct lt_tensor *from, enum lt_dtype dtype, struct lt_error *err)
{
	if (!lt_dtype_name(dtype))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", dtype);
	if (from->storage && from->storage->flags & LT_TENSOR_NEEDS_SCALES &&
	    dtype != from->dtype && lt_dtype_is_float(dtype))
		return lt_fail(
			err, -EINVAL,
			"it is quantised, and a cast of its %s codes would leave out their scales; open the file with LT_FILE_DECODE (decode=True in Python)",
			lt_dtype_name(from->dtype));
	if (lt_dtype_casts(from->dtype, dtype))
		return 0;
	if (lt_dtype_is_quantised(dtype))
		return lt_fail(err, -ENOTSUP,
			       "%s cannot be cast to %s: quantising is not supported",
			       LT_TYPE(from), lt_dtype_name(dtype));
	if (lt_dtype_is_quantised(from->dtype) && lt_dtype_is_real(dtype))
		return lt_fail(err, -ENOTSUP,
			       "dequantising %s is not supported; it loads only as stored",
			       lt_dtype_name(from->dtype));
	return lt_fail(err, -ENOTSUP, "%s cannot be cast to %s: casts are between real numbers%s",
		       LT_TYPE(from), lt_dtype_name(dtype),
		       from->dtype == LT_BYTES ? ", so reinterpret it first" : "");
}

int lt_call_copy(struct lt_call *call, const struct lt_tensor *to, const struct lt_tensor *from)
{
	bool same = to->dtype == from->dtype;
	struct lt_iter it;
	int ret;

	if (!to->nbytes || (same && lt_tensor_same_view(to, from)))
		return 0;
	lt_iter_init(&it, to->shape, to->rank, (const struct lt_tensor *[LT_OPERANDS]){ to, from });
	lt_iter_order(&it, 0);
	/* Broadcasting can leave packed rows that are not whole bytes. Those go by way of F32. */
	if (same && lt_dtype_is_packed(to->dtype) &&
	    (it.dims->stride[1] != 1 || it.dims->size % lt_dtypes[to->dtype].block_elems)) {
		ret = lt_call_clone(call, &from, LT_F32);
		return ret ? ret : lt_call_copy(call, to, from);
	}
	if (same)
		lt_iter_to_units(&it, to->itemsize, false);
	return lt_call_map(call, &it, LT_OP_COPY, LT_DTYPE_NONE);
}

static int copy(struct lt_call *call, const struct lt_tensor *x)
{
	const struct lt_tensor *dest = call->opts.dest;
	struct lt_layout layout =
		lt_tensor_dense_layout(x, LT_CALL_DTYPE(call, dest ? dest->dtype : x->dtype));
	int64_t shape[LT_RANK_MAX];
	int ret = lt_check_cast(x, layout.dtype, call->err);

	layout.shape = memcpy(shape, x->shape, x->rank * sizeof(*shape));
	if (!ret && dest)
		ret = lt_call_broadcast(call, shape, &layout.rank, dest);
	if (!ret)
		ret = lt_call_result(call, &layout);
	if (!ret)
		ret = lt_call_unalias(call, &x, true);
	return ret ? ret : lt_call_copy(call, call->result, x);
}

int lt_copy(struct lt_tensor **out, const struct lt_tensor *x, const struct lt_compute_opts *opts,
	    struct lt_error *err)
{
	struct lt_call call;
	int ret;

	if (!(ret = lt_call_begin(&call, "copy", opts, 0, err)) && !(ret = lt_call_use(&call, x)))
		ret = copy(&call, x);
	return lt_call_end(&call, out, ret);
}

int lt_contiguous(struct lt_tensor **out, struct lt_tensor *x, const struct lt_compute_opts *opts,
		  struct lt_error *err)
{
	struct lt_call call;
	int ret;

	if ((ret = lt_call_begin(&call, "contiguous", opts, 0, err)) ||
	    (ret = lt_call_use(&call, x)))
		return lt_call_end(&call, out, ret);
	if (x->contiguous && !call.opts.dest && (!call.opts.dtype || call.opts.dtype == x->dtype))
		call.result = lt_tensor_ref(x);
	else
		ret = copy(&call, x);
	return lt_call_end(&call, out, ret);
}

int lt_call_read(struct lt_call *call, union lt_value *out, const struct lt_tensor *t,
		 enum lt_dtype work)
{
	union lt_value stored = { 0 };
	int ret = 0;

	if (call->queue.gpu)
		ret = lt_gpu_read(call->queue, &stored, lt_tensor_address(t), t->nbytes, call->err);
	else
		memcpy(&stored, lt_tensor_address(t), t->nbytes);
	*out = lt_convert(lt_get(t->dtype, &stored, 0), lt_work_type(t->dtype), work);
	return ret;
}

int lt_item(double *out, const struct lt_tensor *x, const struct lt_compute_opts *opts,
	    struct lt_error *err)
{
	union lt_value value;
	struct lt_call call;
	enum lt_dtype work;
	int ret;

	if ((ret = lt_call_begin(&call, "item", opts, 0, err)) ||
	    (ret = lt_call_use_real(&call, x)))
		return lt_call_end(&call, NULL, ret);
	work = lt_dtype_is_float(x->dtype) ? LT_F64 : x->dtype == LT_U64 ? LT_U64 : LT_I64;
	if (x->numel != 1)
		ret = lt_fail(err, -EINVAL, "%s does not have exactly one element", LT_TYPE(x));
	if (ret || (ret = lt_call_read(&call, &value, x, work)))
		return lt_call_end(&call, NULL, ret);
	*out = lt_convert(value, work, LT_F64).f64;
	if (work != LT_F64 && (__int128)*out != (work == LT_I64 ? (__int128)value.i64 : value.u64))
		ret = lt_fail(err, -ERANGE, "a double does not hold this %s exactly",
			      lt_dtype_name(x->dtype));
	return lt_call_end(&call, NULL, ret);
}
