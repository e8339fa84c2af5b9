/* SPDX-License-Identifier: MIT */
/*
 * A sparse tensor, as a source of its dense values. Whatever the layout, the stored values are runs
 * of one length, each of which has a place among the runs that make up the dense tensor.
 */
#ifndef LT_FORMAT_TORCH_SPARSE_H
#define LT_FORMAT_TORCH_SPARSE_H

#include "tensor/tensor.h"

/* Of memory, for a tensor's parts and LT_SPARSE_RUN_COST for each run, while it is being read. */
#define LT_SPARSE_MEMORY_MAX (2 * GiB)
#define LT_SPARSE_RUN_COST 16

enum { LT_SPARSE_VALUES, LT_SPARSE_INDICES, LT_SPARSE_STARTS, LT_SPARSE_PARTS };

struct lt_torch_sparse {
	/* Lazy. COO has no starts, and its indices are a row for each sparse dimension. */
	struct lt_tensor *parts[LT_SPARSE_PARTS];
	int64_t shape[LT_RANK_MAX];
	uint64_t nbytes, runs, run_bytes;

	/* For the compressed layouts, in which an element is a block of 1 by 1. */
	bool by_columns;
	uint64_t batches, blocks; /* the stored blocks of each batch */
	uint64_t rows, columns; /* of blocks, in each batch */
	uint64_t block_rows;
};

/* The parts' shapes must agree. The source copies @sparse, and takes its own references. */
int lt_torch_sparse_source(struct lt_source **out, const struct lt_torch_sparse *sparse,
			   struct lt_error *err);

#endif
