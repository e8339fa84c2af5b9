// SPDX-License-Identifier: MIT
/* Wraps another library's DLPack tensor as one of ours, with no copy. */
#include "base/error.h"
#include "tensor/dlpack-codes.h"
#include "tensor/tensor.h"

static int read_device(struct lt_device *out, const struct dl_tensor *dl, struct lt_error *err)
{
	for (size_t type = 0; type < ARRAY_SIZE(dl_devices); type++) {
		if (dl_devices[type] != dl->device_type)
			continue;
		out->type = (enum lt_device_type)type;
		out->index = type == LT_DEVICE_CUDA ? dl->device_id : 0;
		return 0;
	}
	return lt_fail(err, -ENOTSUP,
		       "its device is of type %" PRId32 ", which is not CPU, CUDA or CUDA host",
		       dl->device_type);
}

static int read_dtype(enum lt_dtype *out, struct dl_dtype dl, uint64_t flags, struct lt_error *err)
{
	if (dl.bits < 8 && flags & DL_PADDED)
		return lt_fail(err, -ENOTSUP, "its elements of %u bits are padded, not packed",
			       dl.bits);
	for (*out = LT_BOOL; *out < LT_DTYPE_COUNT; ++*out) {
		struct dl_dtype ours = dl_dtypes[*out];

		if (ours.lanes && ours.code == dl.code && ours.bits == dl.bits &&
		    (dl.lanes == 1 || (dl.lanes == 2 && *out == LT_F4)))
			return 0;
	}
	return lt_fail(err, -ENOTSUP, "there is no dtype for code %u with %u bits and %u lanes",
		       dl.code, dl.bits, dl.lanes);
}

static int read_dims(int64_t *shape, int64_t *strides, const struct dl_tensor *dl,
		     struct lt_error *err)
{
	bool empty = false;

	if (dl->ndim < 0 || dl->ndim > LT_RANK_MAX || (dl->ndim && !dl->shape))
		return lt_fail(err, -EINVAL, "it needs a shape, of at most %d dimensions",
			       LT_RANK_MAX);
	for (int32_t i = 0; i < dl->ndim; i++)
		empty |= !(shape[i] = dl->shape[i]);
	for (int32_t i = 0; i < dl->ndim; i++) {
		/* A stride that is never taken can be anything. */
		strides[i] = dl->strides && shape[i] > 1 && !empty ? dl->strides[i] : 1;
		if (strides[i] < 0)
			return lt_fail(err, -ENOTSUP,
				       "dimension %" PRId32 " has a negative stride; copy it first",
				       i);
	}
	return 0;
}

/* Pairs of F4 become a last dimension that is twice as long. */
static int unpair(int64_t *shape, int64_t *strides, uint32_t *rank, struct lt_error *err)
{
	bool overflows;

	if (!*rank) {
		shape[0] = strides[0] = 1;
		*rank = 1;
	}
	if (strides[*rank - 1] != 1)
		return lt_fail(err, -ENOTSUP, "its pairs of F4 are not in rows; copy it first");
	overflows = __builtin_mul_overflow(shape[*rank - 1], 2, &shape[*rank - 1]);
	for (uint32_t i = 0; i < *rank - 1; i++)
		overflows |= __builtin_mul_overflow(strides[i], 2, &strides[i]);
	return overflows ? lt_fail(err, -EINVAL, "it is too large") : 0;
}

static int import(struct lt_tensor **out, const struct dl_tensor *dl, uint64_t flags,
		  lt_release_fn *release, void *managed, struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX], strides[LT_RANK_MAX];
	struct lt_layout layout = { .size = sizeof(layout),
				    .rank = (uint32_t)dl->ndim,
				    .shape = shape,
				    .strides = dl->strides ? strides : NULL };
	struct lt_wrap_opts opts = { .size = sizeof(opts),
				     .release = release,
				     .release_arg = managed,
				     .flags = flags & DL_READ_ONLY ? LT_WRAP_READ_ONLY : 0 };
	int ret = read_device(&opts.device, dl, err);

	if (!ret)
		ret = read_dtype(&layout.dtype, dl->dtype, flags, err);
	if (!ret)
		ret = read_dims(shape, strides, dl, err);
	if (!ret && dl->dtype.lanes == 2)
		ret = unpair(shape, strides, &layout.rank, err);
	if (!ret)
		ret = lt_tensor_wrap(out, dl->data ? (char *)dl->data + dl->byte_offset : NULL,
				     SIZE_MAX, &layout, &opts, err);
	if (ret)
		return lt_fail_in(err, ret, "cannot import a DLPack tensor");
	/* DLPack does not say how large the buffer is. */
	(*out)->storage->size = (*out)->span;
	return 0;
}

static void release_versioned(void *arg)
{
	struct DLManagedTensorVersioned *managed = arg;

	if (managed->deleter)
		managed->deleter(managed);
}

static void release_legacy(void *arg)
{
	struct DLManagedTensor *managed = arg;

	if (managed->deleter)
		managed->deleter(managed);
}

int lt_dlpack_import(struct lt_tensor **out, struct DLManagedTensorVersioned *managed,
		     struct lt_error *err)
{
	if (managed->major != DL_MAJOR)
		return lt_fail(err, -ENOTSUP,
			       "cannot import a tensor of DLPack %" PRIu32 ".%" PRIu32
			       ": only version %d is known",
			       managed->major, managed->minor, DL_MAJOR);
	return import(out, &managed->tensor, managed->flags, release_versioned, managed, err);
}

int lt_dlpack_import_legacy(struct lt_tensor **out, struct DLManagedTensor *managed,
			    struct lt_error *err)
{
	return import(out, &managed->tensor, 0, release_legacy, managed, err);
}
