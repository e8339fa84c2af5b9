/* SPDX-License-Identifier: MIT */
/*
 * Tensor handles. A lazy tensor only describes bytes in a file, and a resident one has them at an
 * address. A handle never changes from one to the other, and is safe from any thread.
 */
#ifndef LAZYTENSOR_TENSOR_H
#define LAZYTENSOR_TENSOR_H

#include <lazytensor/device.h>
#include <lazytensor/dtype.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_tensor;

/** How elements lie in memory. The arrays are copied. */
struct lt_layout {
	size_t size;
	enum lt_dtype dtype;
	uint32_t rank;
	const int64_t *shape; /* outermost first */
	const int64_t *strides; /* in elements, none negative; NULL for C order */
	uint64_t itemsize; /* bytes per element of LT_BYTES; otherwise 0 */
};

enum {
	LT_TENSOR_LAZY = 1 << 0, /* only a description: map or load it to get at the data */
	LT_TENSOR_MAPPED = 1 << 1,
	LT_TENSOR_WRITABLE = 1 << 2,
	LT_TENSOR_CONTIGUOUS = 1 << 3, /* in C order with no gaps */
	/* The lazy codes of a weight with scales, which cannot be cast to a float by themselves. */
	LT_TENSOR_NEEDS_SCALES = 1 << 4,
};

enum {
	LT_WRAP_READ_ONLY = 1 << 0,
};

struct lt_wrap_opts {
	size_t size;
	struct lt_device device;
	lt_release_fn *release; /* not called if lt_tensor_wrap() fails */
	void *release_arg;
	uint64_t flags; /* LT_WRAP_* */
};

/**
 * Allocate a tensor with unspecified contents. The caller owns the result.
 * @return 0, -EINVAL, -ENOMEM, -ENODEV, or -EIO from the GPU.
 */
int lt_tensor_new(struct lt_tensor **out, const struct lt_layout *layout, struct lt_device device,
		  struct lt_error *err);

/**
 * View @p nbytes of the caller's memory, host or GPU, which must outlive the tensor.
 * @return 0, -ENOMEM, or -EINVAL if the layout is invalid or does not fit.
 */
int lt_tensor_wrap(struct lt_tensor **out, void *data, size_t nbytes,
		   const struct lt_layout *layout, const struct lt_wrap_opts *opts,
		   struct lt_error *err);

struct lt_tensor *lt_tensor_ref(struct lt_tensor *tensor);
void lt_tensor_unref(struct lt_tensor *tensor);

/* What these return lives as long as the tensor. */
struct lt_str lt_tensor_name(const struct lt_tensor *tensor);
enum lt_dtype lt_tensor_dtype(const struct lt_tensor *tensor);
/**
 * The dtype that @p tensor gets when a whole load or save is cast to @p dtype. Float and quantised
 * tensors get @p dtype, except that a scalar, such as a step counter, is never narrowed. Other
 * tensors keep their own, and all do for LT_DTYPE_NONE.
 */
enum lt_dtype lt_tensor_dtype_as(const struct lt_tensor *tensor, enum lt_dtype dtype);
uint32_t lt_tensor_rank(const struct lt_tensor *tensor);
const int64_t *lt_tensor_shape(const struct lt_tensor *tensor);
/** The stride of each dimension, in elements. */
const int64_t *lt_tensor_strides(const struct lt_tensor *tensor);
uint64_t lt_tensor_numel(const struct lt_tensor *tensor);
/** Bytes per element, or 0 for dtypes whose elements share bytes. */
uint64_t lt_tensor_itemsize(const struct lt_tensor *tensor);
/** numpy's type for an LT_BYTES tensor, as the Python literal in its npy header; or NULL. */
const char *lt_tensor_descr(const struct lt_tensor *tensor);
/** The bytes that a contiguous copy of the tensor would take. */
uint64_t lt_tensor_nbytes(const struct lt_tensor *tensor);
struct lt_device lt_tensor_device(const struct lt_tensor *tensor);
/** The LT_TENSOR_* flags that hold for a tensor. */
uint64_t lt_tensor_flags(const struct lt_tensor *tensor);

struct lt_scaling {
	size_t size;
	const char *scheme; /* such as "FP8 block 128x128" */
	struct lt_str stored_name; /* of the member that has its codes */
	uint64_t stored_bytes; /* of the whole weight's codes, scales and zero points */
	double bits; /* the stored bits for each value of the weight */
};

/**
 * Say how a lazy weight is stored, if it is decoded from codes and scales. The texts live as long
 * as the tensor.
 * @return 0, -ENODATA for any other tensor, or -EINVAL.
 */
int lt_tensor_scaling(struct lt_scaling *scaling, const struct lt_tensor *tensor,
		      struct lt_error *err);

/**
 * The address of the first element, on the tensor's device.
 * @return 0, or -ENODATA if the tensor is lazy.
 */
int lt_tensor_data(void **out, const struct lt_tensor *tensor, struct lt_error *err);

/**
 * Keep a GPU or pinned tensor's memory until the work queued so far on @p stream, a CUstream or
 * cudaStream_t, has finished. Do so before dropping a tensor that your own work there uses.
 * @return 0, -EINVAL for other tensors, -ENOMEM, -ENODEV or -EIO.
 */
int lt_tensor_fence(struct lt_tensor *tensor, void *stream, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
