/* SPDX-License-Identifier: MIT */
/* Tensors: a layout over storage. */
#ifndef LT_TENSOR_TENSOR_H
#define LT_TENSOR_TENSOR_H

#include <lazytensor/tensor.h>

#include "tensor/quirks.h"
#include "tensor/storage.h"

#define LT_RANK_MAX 1024

/* Immutable once made. */
struct lt_tensor {
	lt_refs refs;
	struct lt_storage *storage;
	uint64_t offset; /* of the first element, in bytes */
	struct lt_str name;
	const char *descr; /* numpy's own for elements of LT_BYTES, as a Python literal; or NULL */
	enum lt_dtype dtype;
	uint32_t rank;
	uint64_t itemsize, numel, nbytes;
	uint64_t span; /* bytes from the first element to the end of the last */
	bool contiguous;
	bool listed; /* it is as its file lists it, and not a view that the caller has made */
	uint8_t quirks; /* only if lazy */
	int64_t *strides;
	int64_t shape[]; /* followed by the strides and the texts */
};

/* The texts that a tensor hands on to its views and copies. */
struct lt_naming {
	struct lt_str name;
	const char *descr;
};

static inline struct lt_naming lt_tensor_naming(const struct lt_tensor *t)
{
	return (struct lt_naming){ t->name, t->descr };
}

/* The size of a contiguous tensor; false if that is over INT64_MAX or no whole number of bytes. */
bool lt_shape_nbytes(uint64_t *nbytes, enum lt_dtype dtype, uint64_t itemsize, const int64_t *shape,
		     uint32_t rank);

/* Checks a layout and makes a tensor of it that has no storage yet. */
int lt_tensor_describe(struct lt_tensor **out, const struct lt_layout *layout,
		       struct lt_naming naming, struct lt_error *err);
/* As lt_tensor_describe(), from a layout that the caller gave, whose size is checked. */
int lt_tensor_describe_user(struct lt_tensor **out, const struct lt_layout *layout,
			    struct lt_error *err);
/* Describes a contiguous copy of @tensor, with its name, as @dtype. */
int lt_tensor_describe_copy(struct lt_tensor **out, const struct lt_tensor *tensor,
			    enum lt_dtype dtype, struct lt_error *err);

/* Points into the tensor. */
struct lt_layout lt_tensor_layout(const struct lt_tensor *tensor);
/* The layout of a contiguous copy as @dtype. It points into the tensor. */
struct lt_layout lt_tensor_dense_layout(const struct lt_tensor *tensor, enum lt_dtype dtype);

/* Ends the making of @t: hands it to @out if @ret is 0, and otherwise drops it. Returns @ret. */
static inline int lt_tensor_return(struct lt_tensor **out, struct lt_tensor *t, int ret)
{
	if (ret)
		lt_tensor_unref(t);
	else
		*out = t;
	return ret;
}

/* NULL if it is lazy, and perhaps if it is empty. */
static inline char *lt_tensor_address(const struct lt_tensor *t)
{
	return t->storage->data ? t->storage->data + t->offset : NULL;
}

static inline bool lt_tensor_has_shape(const struct lt_tensor *t, const int64_t *shape,
				       uint32_t rank)
{
	return t->rank == rank && (!rank || !memcmp(t->shape, shape, rank * sizeof(*shape)));
}

/* Whether a view has each byte of its archive member's array once. */
bool lt_is_whole_member(const struct lt_tensor *t);

/* The file, if any, and the name, for the start of a message: "%s" with LT_LABEL(tensor). */
const char *lt_tensor_label(char *buf, size_t size, const struct lt_tensor *tensor);
#define LT_LABEL(tensor) lt_tensor_label((char[700]){ 0 }, 700, tensor)

/* Such as "[3, 4]", and "F32 [3, 4]". */
const char *lt_shape_text(char *buf, size_t size, const char *prefix, const int64_t *shape,
			  uint32_t rank);
#define LT_SHAPE(shape, rank) lt_shape_text((char[120]){ 0 }, 120, "", shape, rank)
#define LT_TYPE(t) \
	lt_shape_text((char[120]){ 0 }, 120, lt_dtype_name((t)->dtype), (t)->shape, (t)->rank)

#endif
