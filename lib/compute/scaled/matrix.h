/* SPDX-License-Identifier: MIT */
/*
 * Matrices of numbers in a source, of which any window can be read as F32. A weight's codes, its
 * scales and its zero points are each one of these.
 */
#ifndef LT_COMPUTE_SCALED_MATRIX_H
#define LT_COMPUTE_SCALED_MATRIX_H

#include "compute/simd/kernels.h"
#include "tensor/storage.h"

/* Packed numbers start at the lowest bit of a little-endian word, and may run on into the next. */
enum lt_matrix_packing {
	LT_NOT_PACKED, /* elements of @dtype */
	LT_PACKED_IN_ROWS, /* neighbours in a row share a word, or a block of a quantised @dtype */
	LT_PACKED_IN_COLUMNS, /* neighbours in a column share a word of 32 bits */
};

struct lt_stored_matrix {
	struct lt_storage *storage; /* lazy; NULL if the weight has no such matrix */
	uint64_t offset;
	uint64_t rows, columns; /* of numbers, in each matrix of a stack */
	uint64_t pitch; /* bytes from one stored row to the next */
	uint64_t size; /* bytes from one matrix of a stack to the next; 0 if one serves for all */
	enum lt_matrix_packing packing;
	enum lt_dtype dtype;
	enum lt_code_kind kind; /* if it is packed in rows */
	unsigned int bits; /* if it is packed; from 1 to 8 */
	bool stored_less_one; /* as GPTQ's first format has its zero points */
};

struct lt_window {
	uint64_t matrix; /* of a stack */
	uint64_t row, column, rows, columns;
};

/* Whether a matrix that is not packed can have this dtype. */
bool lt_matrix_takes(enum lt_dtype dtype);

/* The bytes from a window's first number to its last. */
struct lt_range lt_matrix_range(const struct lt_stored_matrix *m, struct lt_window w);

/* Reads a window that is not empty. Its rows are put @out_pitch bytes apart, at any alignment. */
int lt_matrix_read(void *out, uint64_t out_pitch, const struct lt_stored_matrix *m,
		   struct lt_window w, struct lt_error *err);

#endif
