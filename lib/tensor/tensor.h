/* SPDX-License-Identifier: MIT */
/* Tensors: a layout over storage. */
#ifndef LT_TENSOR_TENSOR_H
#define LT_TENSOR_TENSOR_H

#include <lazytensor/tensor.h>

#include "tensor/dtype.h"
#include "tensor/storage.h"

#define LT_RANK_MAX 1024

/* Immutable once made. */
struct lt_tensor {
	lt_refs refs;
	struct lt_storage *storage;
	uint64_t offset; /* of the first element, in bytes */
	struct lt_str name;
	enum lt_dtype dtype;
	uint32_t rank;
	uint64_t itemsize, numel, nbytes;
	uint64_t span; /* bytes from the first element to the end of the last */
	bool contiguous;
	bool swapped; /* stored in the foreign byte order; only if lazy */
	int64_t *strides;
	int64_t shape[]; /* followed by the strides and the name */
};

/* The size of a contiguous tensor; false if that is over INT64_MAX or no whole number of bytes. */
bool lt_shape_nbytes(uint64_t *nbytes, enum lt_dtype dtype, uint64_t itemsize, const int64_t *shape,
		     uint32_t rank);

/* Checks a layout and makes a tensor of it that has no storage yet. */
int lt_tensor_describe(struct lt_tensor **out, const struct lt_layout *layout, struct lt_str name,
		       struct lt_error *err);
/* Likewise from the caller's options struct. */
int lt_tensor_describe_user(struct lt_tensor **out, const struct lt_layout *layout,
			    struct lt_error *err);
/* Likewise with the name, dtype and shape of @like, and with its strides unless @contiguous. */
int lt_tensor_describe_like(struct lt_tensor **out, const struct lt_tensor *like, bool contiguous,
			    struct lt_error *err);

/* Whether two elements might share bytes. Errs on the side of yes. */
bool lt_tensor_may_self_overlap(const struct lt_tensor *tensor);

/* The file, if any, and the name, for the start of a message: "%s" with LT_LABEL(tensor). */
const char *lt_tensor_label(char *buf, size_t size, const struct lt_tensor *tensor);
#define LT_LABEL(tensor) lt_tensor_label((char[700]){ 0 }, 700, tensor)

/* Such as "F32 [3, 4]". */
const char *lt_tensor_type(char *buf, size_t size, const struct lt_tensor *tensor);
#define LT_TYPE(tensor) lt_tensor_type((char[120]){ 0 }, 120, tensor)

#endif
