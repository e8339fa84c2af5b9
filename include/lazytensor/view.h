/* SPDX-License-Identifier: MIT */
/* Views: other layouts over a tensor's storage, lazy or resident. Nothing is read or copied. */
#ifndef LAZYTENSOR_VIEW_H
#define LAZYTENSOR_VIEW_H

#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A negative dimension or index counts from the end. The caller owns each view, which keeps the
 * storage alive and has the name of its tensor. Each call returns 0, -ENOMEM, -ERANGE for a
 * dimension or index that is out of range, or -EINVAL.
 */

/** View @p length indices of dimension @p dim from @p start. All of them must exist. */
int lt_tensor_narrow(struct lt_tensor **out, const struct lt_tensor *tensor, int dim, int64_t start,
		     int64_t length, struct lt_error *err);
/** View one index of dimension @p dim. The view has one dimension less. */
int lt_tensor_select(struct lt_tensor **out, const struct lt_tensor *tensor, int dim, int64_t index,
		     struct lt_error *err);
/** View start:stop:step of dimension @p dim, as in Python. The step must be positive. */
int lt_tensor_slice(struct lt_tensor **out, const struct lt_tensor *tensor, int dim, int64_t start,
		    int64_t stop, int64_t step, struct lt_error *err);
/** Make a view by numpy's basic indexing, from text such as "[0, 2:10:2, ..., None]". */
int lt_tensor_index(struct lt_tensor **out, const struct lt_tensor *tensor, const char *text,
		    struct lt_error *err);

/**
 * Cut dimension @p dim into @p world even parts, and view part number @p rank. If it does not
 * divide evenly, the first parts are one longer.
 */
int lt_tensor_share(struct lt_tensor **out, const struct lt_tensor *tensor, int dim, uint32_t rank,
		    uint32_t world, struct lt_error *err);
/**
 * Cut dimension @p dim into @p count views, whose @p sizes must add up to its size; NULL makes them
 * even. On failure, no view is made.
 */
int lt_tensor_split(struct lt_tensor **parts, const struct lt_tensor *tensor, int dim,
		    const int64_t *sizes, size_t count, struct lt_error *err);
/**
 * Make a view of each index of dimension @p dim. @p count must be that dimension's size. On
 * failure, no view is made.
 */
int lt_tensor_unbind(struct lt_tensor **parts, const struct lt_tensor *tensor, int dim,
		     size_t count, struct lt_error *err);

/** Reorder the dimensions: dimension i of the view is dimension @p dims[i] of the tensor. */
int lt_tensor_permute(struct lt_tensor **out, const struct lt_tensor *tensor, const int *dims,
		      uint32_t count, struct lt_error *err);
int lt_tensor_transpose(struct lt_tensor **out, const struct lt_tensor *tensor, int dim1, int dim2,
			struct lt_error *err);
/**
 * View the elements in another @p shape, in which one size may be -1. Fails with -ENOTSUP if only a
 * copy could have that shape.
 */
int lt_tensor_reshape(struct lt_tensor **out, const struct lt_tensor *tensor, const int64_t *shape,
		      uint32_t rank, struct lt_error *err);
/** Drop @p dims, which must have size 1; for NULL, every dimension of that size. */
int lt_tensor_squeeze(struct lt_tensor **out, const struct lt_tensor *tensor, const int *dims,
		      uint32_t count, struct lt_error *err);
/** Add a dimension of size 1, which is @p dim of the view. */
int lt_tensor_unsqueeze(struct lt_tensor **out, const struct lt_tensor *tensor, int dim,
			struct lt_error *err);
/** Replace two dimensions with a last one along their diagonal, @p offset above the main one. */
int lt_tensor_diagonal(struct lt_tensor **out, const struct lt_tensor *tensor, int64_t offset,
		       int dim1, int dim2, struct lt_error *err);
/**
 * View windows of @p size indices, @p step apart. In the view, @p dim counts the windows, and a new
 * last dimension runs along each.
 */
int lt_tensor_windows(struct lt_tensor **out, const struct lt_tensor *tensor, int dim, int64_t size,
		      int64_t step, struct lt_error *err);
/**
 * View the same bytes as another dtype. If its elements have another size, the last dimension grows
 * or shrinks to match.
 */
int lt_tensor_reinterpret(struct lt_tensor **out, const struct lt_tensor *tensor,
			  enum lt_dtype dtype, struct lt_error *err);

/** Repeat dimensions of size 1, and add leading ones, to make @p shape. -1 keeps a size. */
int lt_tensor_expand(struct lt_tensor **out, const struct lt_tensor *tensor, const int64_t *shape,
		     uint32_t rank, struct lt_error *err);
/** Expand @p count tensors to their common shape, by numpy's rules. On failure, no view is made. */
int lt_tensor_broadcast(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count,
			struct lt_error *err);

/**
 * Where each list starts, if @p tensor is all the values of a column of lists, such as Arrow has;
 * otherwise NULL. The offsets are I64, start at 0, and are borrowed from the tensor. Safe from any
 * thread.
 */
struct lt_tensor *lt_tensor_offsets(const struct lt_tensor *tensor);
/**
 * Make one lazy tensor of the given rows of lazy @p shards, which are joined along their first
 * dimension. Of a column of lists, a row is a list, and the result is such a column too. Only
 * offsets are read. The caller owns the result. Safe from any thread.
 * @return 0, -EINVAL if the shards disagree, -ERANGE for a number that is no row, -ENOTSUP for a
 * shard that is not stored plainly, -ENOMEM, or an error from reading.
 */
int lt_tensors_select(struct lt_tensor **out, struct lt_tensor *const *shards, size_t count,
		      const int64_t *rows, size_t row_count, struct lt_error *err);

/** Whether both are views of one allocation, wrapped buffer, mapped range or stored file. */
bool lt_tensor_shares_storage(const struct lt_tensor *a, const struct lt_tensor *b);
/** Whether a byte, in memory or in a file, is in both. True also where that is too hard to tell. */
bool lt_tensor_overlaps(const struct lt_tensor *a, const struct lt_tensor *b);
/** Whether two of its elements are at one place. True also where that is too hard to tell. */
bool lt_tensor_self_overlaps(const struct lt_tensor *tensor);
/** Whether it can be a destination: resident, on writable memory, and not overlapping itself. */
bool lt_tensor_is_writable(const struct lt_tensor *tensor);

#ifdef __cplusplus
}
#endif

#endif
