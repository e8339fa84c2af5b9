// SPDX-License-Identifier: MIT
/* The steps that compute calls share; see call.h. */
#include "compute/call.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/opts.h"

static int init_call(struct lt_call *call, const char *name, const struct lt_compute_opts *opts,
		     uint64_t flags, struct lt_error *err)
{
	int ret;

	*call = (struct lt_call){ .name = name, .err = err };
	fegetmode(&call->mode);
	fesetmode(FE_DFL_MODE);
	ret = lt_opts_copy(&call->opts, sizeof(call->opts), opts, err);
	if (ret)
		return ret;
	if ((ret = lt_flags_check(call->opts.flags, flags, err)) ||
	    (ret = lt_stream_check(call->opts.stream, err)))
		return ret;
	if (call->opts.reserved)
		return lt_fail_reserved(err);
	if (call->opts.dtype && !lt_dtype_name(call->opts.dtype))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", call->opts.dtype);
	call->cpu.ctx = lt_context_or_default(call->opts.context);
	call->cpu.kernels = lt_kernels_of(call->cpu.ctx);
	call->queue.stream = call->opts.stream;
	return 0;
}

static int use_dest(struct lt_call *call)
{
	int ret = lt_tensor_check_dest(call->opts.dest, call->err);

	return ret ? lt_fail_in(call->err, ret, "%s", LT_LABEL(call->opts.dest)) :
		     lt_call_use(call, call->opts.dest);
}

int lt_call_begin(struct lt_call *call, const char *name, const struct lt_compute_opts *opts,
		  uint64_t flags, struct lt_error *err)
{
	int ret = init_call(call, name, opts, flags, err);

	return ret || !call->opts.dest ? ret : use_dest(call);
}

int lt_call_begin_on(struct lt_call *call, const char *name, struct lt_tensor *dest,
		     const struct lt_compute_opts *opts, struct lt_error *err)
{
	const struct lt_compute_opts *ours = &call->opts;
	int ret = init_call(call, name, opts, 0, err);

	if (!ret && (!dest || (ours->dest && ours->dest != dest) ||
		     (ours->dtype && ours->dtype != dest->dtype)))
		ret = lt_fail(err, -EINVAL,
			      "it needs a destination, and no other dest or dtype in its options");
	if (ret)
		return ret;
	call->result = call->opts.dest = lt_tensor_ref(dest);
	return use_dest(call);
}

/* Even after a failure, some of the work may be queued. */
static int fence(struct lt_call *call, const struct lt_tensor *t, int ret)
{
	struct lt_gpu *gpu = call->queue.gpu;
	int failed;

	if (!gpu || !t || !lt_storage_has_owner(t->storage))
		return ret;
	failed = lt_storage_fence(t->storage, call->queue.stream, ret ? NULL : call->err);
	if (failed)
		gpu->ops->stream_sync(gpu, call->queue.stream, NULL);
	return ret ? ret : failed;
}

int lt_call_end(struct lt_call *call, struct lt_tensor **out, int ret)
{
	for (struct lt_held *held = call->held; call->held_count--; held++) {
		if (held->ours)
			lt_tensor_unref(held->tensor);
		else
			ret = fence(call, held->tensor, ret);
	}
	free(call->held);
	if (call->result != call->opts.dest)
		ret = fence(call, call->result, ret);
	if (!ret && out)
		*out = lt_tensor_ref(call->result);
	lt_tensor_unref(call->result);
	fesetmode(&call->mode);
	return ret ? lt_fail_in(call->err, ret, "%s", call->name) : 0;
}

static int hold(struct lt_call *call, const struct lt_tensor *t, bool ours)
{
	size_t count = call->held_count;

	if (count % 16 == 0) {
		struct lt_held *held = reallocarray(call->held, count + 16, sizeof(*held));

		if (!held)
			return lt_fail_nomem(call->err);
		call->held = held;
	}
	call->held[call->held_count++] = (struct lt_held){ (struct lt_tensor *)t, ours };
	return 0;
}

int lt_call_own(struct lt_call *call, struct lt_tensor **t, int ret)
{
	if (!ret && (ret = hold(call, *t, true)))
		lt_tensor_unref(*t);
	return ret;
}

int lt_call_reshape(struct lt_call *call, struct lt_tensor **out, const struct lt_tensor *t,
		    const int64_t *shape, uint32_t rank)
{
	return lt_call_own(call, out, lt_tensor_reshape(out, t, shape, rank, call->err));
}

int lt_call_transpose(struct lt_call *call, const struct lt_tensor **t, int dim1, int dim2)
{
	struct lt_tensor *view;
	int ret = lt_call_own(call, &view, lt_tensor_transpose(&view, *t, dim1, dim2, call->err));

	if (!ret)
		*t = view;
	return ret;
}

static const char *place_text(char *buf, size_t size, struct lt_device device)
{
	snprintf(buf, size, lt_device_is_host(device) ? "the host" : "cuda:%d", device.index);
	return buf;
}

#define PLACE(t) place_text((char[24]){ 0 }, 24, (t)->storage->device)

int lt_call_use(struct lt_call *call, const struct lt_tensor *t)
{
	struct lt_device here, there;
	void *data;
	int ret = t ? lt_tensor_data(&data, t, call->err) :
		      lt_fail(call->err, -EINVAL, "a tensor is NULL");

	if (ret)
		return ret;
	here = t->storage->device;
	if (!call->first && !lt_device_is_host(here))
		ret = lt_device_gpu(&call->queue.gpu, here, call->err);
	call->first = call->first ? call->first : t;
	there = call->first->storage->device;
	if (lt_device_is_host(here) != lt_device_is_host(there) ||
	    (call->queue.gpu && here.index != there.index))
		return lt_fail(call->err, -EINVAL,
			       "%s is on %s, and %s is on %s; load one beside the other",
			       LT_TYPE(call->first), PLACE(call->first), LT_TYPE(t), PLACE(t));
	return ret || !call->queue.gpu ? ret : hold(call, t, false);
}

int lt_call_use_real(struct lt_call *call, const struct lt_tensor *t)
{
	int ret = lt_call_use(call, t);

	if (!ret && !lt_dtype_is_real(t->dtype))
		return lt_fail(call->err, -ENOTSUP, "it takes real numbers, not %s%s", LT_TYPE(t),
			       lt_dtypes[t->dtype].dequantises ? "; cast it first" : "");
	if (!ret && call->opts.dtype && !lt_dtype_is_real(call->opts.dtype))
		return lt_fail(call->err, -ENOTSUP, "it gives real numbers, not %s",
			       lt_dtype_name(call->opts.dtype));
	return ret;
}

int lt_call_host_only(struct lt_call *call)
{
	return call->queue.gpu ? lt_fail(call->err, -ENOTSUP,
					 "it has no CUDA form; load the tensors to the host") :
				 0;
}

int lt_call_common_dtype(struct lt_call *call, enum lt_dtype *dtype, const struct lt_tensor *first,
			 const struct lt_tensor *t)
{
	*dtype = LT_CALL_DTYPE(call, first->dtype);
	if (t->dtype == LT_BYTES ? t->itemsize == first->itemsize && first->dtype == LT_BYTES :
				   call->opts.dtype || t->dtype == first->dtype)
		return 0;
	return lt_fail(call->err, -EINVAL,
		       "the dtypes of %s and %s differ; cast one, or set the dtype to compute in",
		       LT_TYPE(first), LT_TYPE(t));
}

int lt_call_broadcast(struct lt_call *call, int64_t *shape, uint32_t *rank,
		      const struct lt_tensor *t)
{
	if (lt_shape_broadcast(shape, rank, t->shape, t->rank))
		return 0;
	return lt_fail(call->err, -EINVAL, "the shapes %s and %s do not broadcast",
		       LT_SHAPE(shape, *rank), LT_SHAPE(t->shape, t->rank));
}

static int allocate(struct lt_call *call, struct lt_tensor *t)
{
	if (call->queue.gpu)
		return lt_storage_alloc_on(&t->storage, call->cpu.ctx, call->queue, t->span,
					   call->err);
	return lt_storage_alloc(&t->storage, NULL, (struct lt_device){ 0 }, t->span, call->err);
}

int lt_call_result(struct lt_call *call, const struct lt_layout *layout)
{
	const struct lt_tensor *dest = call->opts.dest;
	struct lt_tensor *t;
	int ret = lt_tensor_describe(&t, layout, (struct lt_naming){ 0 }, call->err);

	if (ret)
		return ret;
	if (!dest)
		ret = allocate(call, t);
	else if (dest->dtype != t->dtype || dest->itemsize != t->itemsize ||
		 !lt_tensor_has_shape(dest, t->shape, t->rank))
		ret = lt_fail(call->err, -EINVAL, "the result is %s, and the destination is %s",
			      LT_TYPE(t), LT_TYPE(dest));
	if (!ret)
		call->result = lt_tensor_ref(dest ? call->opts.dest : t);
	lt_tensor_unref(t);
	return ret;
}

int lt_call_temp(struct lt_call *call, struct lt_tensor **out, const struct lt_layout *layout)
{
	int ret = lt_call_own(call, out,
			      lt_tensor_describe(out, layout, (struct lt_naming){ 0 }, call->err));

	if (!ret && !(ret = allocate(call, *out)))
		(*out)->storage->drop_fence = call->queue;
	return ret;
}

int lt_call_clone(struct lt_call *call, const struct lt_tensor **t, enum lt_dtype dtype)
{
	struct lt_layout layout = lt_tensor_dense_layout(*t, dtype);
	struct lt_tensor *copy;
	int ret;

	if ((ret = lt_call_temp(call, &copy, &layout)) || (ret = lt_call_copy(call, copy, *t)))
		return ret;
	*t = copy;
	return 0;
}

int lt_call_clone_once(struct lt_call *call, const struct lt_tensor **t, enum lt_dtype dtype,
		       uint32_t dense)
{
	const struct lt_tensor *whole = *t;
	struct lt_tensor *view;
	struct lt_view v;
	int ret;

	lt_view_start(&v, whole);
	for (uint32_t d = 0; d + dense < v.rank; d++)
		if (!v.strides[d] && v.shape[d])
			v.shape[d] = 1;
	ret = lt_call_own(call, &view, lt_view_finish(&view, &v, 0, call->err));
	if (ret)
		return ret;
	*t = view;
	if ((ret = lt_call_clone(call, t, dtype)) ||
	    (ret = lt_call_own(call, &view,
			       lt_tensor_expand(&view, *t, whole->shape, whole->rank, call->err))))
		return ret;
	*t = view;
	return 0;
}

int lt_call_unalias(struct lt_call *call, const struct lt_tensor **t, bool in_place)
{
	const struct lt_tensor *dest = call->opts.dest;

	if (!dest || (in_place && lt_tensor_same_view(dest, *t)) || !lt_tensor_overlaps(dest, *t))
		return 0;
	return lt_call_clone_once(call, t, (*t)->dtype, 0);
}

int lt_call_map(struct lt_call *call, struct lt_iter *it, enum lt_op op, enum lt_dtype work)
{
	struct lt_cpu cpu = call->cpu;

	if (call->queue.gpu)
		return lt_gpu_map(call->queue, it, op, work, call->err);
	cpu.nontemporal = lt_dtype_bytes(it->operands->dtype, lt_iter_count(it, 0, it->rank)) >=
			  LT_NONTEMPORAL_MIN;
	/* What is read is in the cache anyway. */
	for (unsigned int k = 1; k < LT_OPERANDS; k++)
		cpu.nontemporal &= it->operands[k].data != it->operands->data;
	lt_cpu_map(&cpu, it, op, work);
	return 0;
}
