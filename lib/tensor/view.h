/* SPDX-License-Identifier: MIT */
/* Making views, for the layers above as well as for the public calls. */
#ifndef LT_TENSOR_VIEW_H
#define LT_TENSOR_VIEW_H

#include <lazytensor/view.h>

#include "tensor/tensor.h"

/* A layout being changed. Its arrays have room for any rank, and one more. */
struct lt_view {
	const struct lt_tensor *of;
	enum lt_dtype dtype;
	uint32_t rank;
	uint64_t skip; /* from the tensor's first element to the view's, in the tensor's elements */
	int64_t shape[LT_RANK_MAX + 1], strides[LT_RANK_MAX + 1];
};

void lt_view_start(struct lt_view *view, const struct lt_tensor *of);
void lt_view_insert(struct lt_view *view, uint32_t dim, int64_t size, int64_t stride);
void lt_view_remove(struct lt_view *view, uint32_t dim);
/* Keeps @length indices of a dimension, @step apart from @start. All of them exist. */
void lt_view_slice(struct lt_view *view, uint32_t dim, int64_t start, int64_t length, int64_t step);
/* If @ret is 0, makes the view. Either way, puts the tensor's name before any error. */
int lt_view_finish(struct lt_tensor **out, const struct lt_view *view, int ret,
		   struct lt_error *err);

/* Ends a call that makes @made views or none. */
int lt_views_finish(struct lt_tensor **views, size_t made, int ret);

/* Resolves a dimension that may count from the end of @rank. */
int lt_dim_resolve(uint32_t *out, int dim, uint32_t rank, struct lt_error *err);
/* Sets @marks[d] for each of @dims, of which none may repeat, and clears the others. */
int lt_dims_mark(bool *marks, const int *dims, uint32_t count, uint32_t rank, struct lt_error *err);

/*
 * Grows a shape, which starts with rank 0, so that @other can be expanded to it. False if it
 * cannot.
 */
bool lt_shape_broadcast(int64_t *shape, uint32_t *rank, const int64_t *other, uint32_t other_rank);

/*
 * NULL if their elements are of one type. Otherwise the end of a message that has given both dtypes
 * and shapes, with whatever those do not show.
 */
const char *lt_elements_mismatch(const struct lt_tensor *a, const struct lt_tensor *b);

/* Whether both are the same bytes in the same layout, whatever their dtypes. */
bool lt_tensor_same_view(const struct lt_tensor *a, const struct lt_tensor *b);

/* The address of a tensor that is resident, or lazy over a buffer; or 0. */
uintptr_t lt_tensor_in_memory(const struct lt_tensor *t);
/*
 * The file of a tensor that is mapped, or lazy and stored as it is, and where it starts; or NULL.
 */
struct lt_source *lt_tensor_file(const struct lt_tensor *t, uint64_t *offset);
/* What a lazy or mapped tensor's bytes come from, less any checksums of a mapping; or NULL. */
struct lt_source *lt_tensor_source(const struct lt_tensor *t);
/* The context of that source, which calls that are given none use; or NULL. */
struct lt_context *lt_tensor_context(const struct lt_tensor *t);

/* Fails with -EINVAL unless lt_tensor_is_writable(). */
int lt_tensor_check_dest(const struct lt_tensor *dest, struct lt_error *err);

#endif
