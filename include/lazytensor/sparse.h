/* SPDX-License-Identifier: MIT */
/* Sparse tensors, as coordinates and values, on the host. Immutable, and safe from any thread. */
#ifndef LAZYTENSOR_SPARSE_H
#define LAZYTENSOR_SPARSE_H

#include <lazytensor/compute.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_sparse;

/**
 * Build from integer @p indices of shape [d, n], and @p values of shape [n] followed by the
 * dimensions of @p shape after its first d. Both are copied. Entries may repeat, and then add up.
 * @return 0, -ERANGE for an index outside the shape, or an error as for any compute call.
 */
int lt_sparse_new(struct lt_sparse **out, const struct lt_tensor *indices,
		  const struct lt_tensor *values, const int64_t *shape, uint32_t rank,
		  const struct lt_compute_opts *opts, struct lt_error *err);
void lt_sparse_free(struct lt_sparse *sparse);

/* What these return is read-only, and lives as long as the sparse tensor or a reference to it. */
struct lt_tensor *lt_sparse_indices(const struct lt_sparse *sparse);
struct lt_tensor *lt_sparse_values(const struct lt_sparse *sparse);
/** The shape lives as long as the sparse tensor. */
const int64_t *lt_sparse_shape(const struct lt_sparse *sparse, uint32_t *rank);

/** The same tensor with its entries in C order, and repeated ones added up. */
int lt_sparse_coalesce(struct lt_sparse **out, const struct lt_sparse *sparse,
		       const struct lt_compute_opts *opts, struct lt_error *err);
int lt_sparse_to_dense(struct lt_tensor **out, const struct lt_sparse *sparse,
		       const struct lt_compute_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
