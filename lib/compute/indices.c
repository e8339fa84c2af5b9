// SPDX-License-Identifier: MIT
/* Checking indices, and getting them ready for a kernel. */
#include "compute/call.h"

/* Pinned buffers are powers of two from this, so that the cache has one for the next call. */
#define PINNED_MIN (4 * KiB)

static int check_integers(struct lt_call *call, const struct lt_tensor *t)
{
	enum lt_dtype_kind kind = lt_dtype_kind(t->dtype);

	if (kind != LT_KIND_SIGNED && kind != LT_KIND_UNSIGNED)
		return lt_fail(call->err, -EINVAL, "indices must be integers, not %s", LT_TYPE(t));
	return 0;
}

static int check_range(struct lt_call *call, const struct lt_tensor *t, int64_t size)
{
	uint64_t greatest;
	int ret;

	if (!t->numel)
		return 0;
	ret = lt_call_max_unsigned(call, &greatest, t);
	if (ret)
		return ret;
	if (lt_dtype_kind(t->dtype) == LT_KIND_SIGNED && greatest > INT64_MAX)
		return lt_fail(call->err, -ERANGE, "index %" PRId64 " is negative",
			       (int64_t)greatest);
	if (greatest >= (uint64_t)size)
		return lt_fail(call->err, -ERANGE,
			       "index %" PRIu64 " is outside a dimension of size %" PRId64,
			       greatest, size);
	return 0;
}

static int make_contiguous_i64(struct lt_call *call, const struct lt_tensor **indices)
{
	const struct lt_tensor *t = *indices;

	if (t->dtype != LT_I64 || !t->contiguous ||
	    (uintptr_t)lt_tensor_address(t) % sizeof(int64_t) ||
	    (call->opts.dest && lt_tensor_overlaps(call->opts.dest, t)))
		return lt_call_clone(call, indices, LT_I64);
	return 0;
}

/* By way of pinned memory, since a copy from any other can wait for the stream. */
static int upload(struct lt_call *call, const struct lt_tensor **indices)
{
	const struct lt_tensor *t = *indices;
	struct lt_queue q = call->queue;
	struct lt_device device = { LT_DEVICE_PINNED, q.gpu->index };
	struct lt_storage *pinned;
	struct lt_tensor *there;
	uint64_t size = PINNED_MIN;
	int ret = lt_call_temp(call, &there, LT_DENSE(LT_I64, t->shape, t->rank));

	if (ret)
		return ret;
	while (size < t->nbytes)
		size *= 2;
	ret = lt_storage_alloc(&pinned, call->cpu.ctx, device, size, call->err);
	if (ret)
		return ret;
	memcpy(pinned->data, lt_tensor_address(t), t->nbytes);
	pinned->drop_fence = q;
	ret = q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_TO_GPU, lt_tensor_address(there),
			       pinned->data, t->nbytes, call->err);
	lt_storage_unref(pinned);
	*indices = there;
	return ret;
}

static int indices_from_host(struct lt_call *call, const struct lt_tensor **indices, int64_t size)
{
	struct lt_queue queue = call->queue;
	int ret;

	call->queue.gpu = NULL;
	ret = lt_call_indices(call, indices, size);
	call->queue = queue;
	return ret || !(*indices)->numel ? ret : upload(call, indices);
}

int lt_call_indices(struct lt_call *call, const struct lt_tensor **indices, int64_t size)
{
	const struct lt_tensor *t = *indices;
	int ret = check_integers(call, t);

	if (ret)
		return ret;
	if (call->queue.gpu && lt_device_is_host(t->storage->device))
		return indices_from_host(call, indices, size);
	if (!call->queue.gpu || !(call->opts.flags & LT_COMPUTE_NO_WAIT))
		ret = check_range(call, t, size);
	else if (!size && t->numel)
		ret = lt_fail(call->err, -ERANGE, "any index is outside a dimension of size 0");
	return ret ? ret : make_contiguous_i64(call, indices);
}

int lt_call_use_indices(struct lt_call *call, const struct lt_tensor *indices)
{
	void *data;

	if (indices && lt_device_is_host(indices->storage->device))
		return lt_tensor_data(&data, indices, call->err);
	return lt_call_use(call, indices);
}
