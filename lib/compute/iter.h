/* SPDX-License-Identifier: MIT */
/* The strided iterator: a shape, and a stride along it for each of a few operands. */
#ifndef LT_COMPUTE_ITER_H
#define LT_COMPUTE_ITER_H

#include "compute/element/value.h"

/* Sizes start at 2 or more and multiply to less than 2^63, so this is never short. */
#define LT_ITER_RANK 64
#define LT_OPERANDS 4

struct lt_tensor;

struct lt_operand {
	char *data; /* NULL for a number, and for an operand that only counts */
	uint64_t at; /* the first element, from @data */
	enum lt_dtype dtype; /* LT_DTYPE_NONE if it is not read */
	union lt_value number;
};

struct lt_dim {
	uint64_t size;
	uint64_t stride[LT_OPERANDS]; /* in elements */
};

/* Operand 0 is written, and the others are read. It is passed to GPU kernels as it is. */
struct lt_iter {
	uint32_t rank; /* at least 1 */
	struct lt_operand operands[LT_OPERANDS];
	struct lt_dim dims[LT_ITER_RANK]; /* innermost first */
};

/* A place in a walk over an iterator. */
struct lt_cursor {
	uint64_t at[LT_OPERANDS];
	uint64_t index[LT_ITER_RANK];
};

/* A grid that cuts an iterator into boxes, numbered from the innermost dimension out. */
struct lt_tiles {
	uint64_t size[LT_ITER_RANK];
};

#ifndef __CUDACC__

/*
 * Over a shape that is not empty, to which each tensor is broadcast. A NULL tensor gets strides of
 * 0. Dimensions stay in the shape's order until they are sorted.
 */
void lt_iter_init(struct lt_iter *it, const int64_t *shape, uint32_t rank,
		  const struct lt_tensor *const tensors[LT_OPERANDS]);
/* Over @count contiguous elements of two operands. */
void lt_iter_flat(struct lt_iter *it, void *to, enum lt_dtype to_dtype, const void *from,
		  enum lt_dtype from_dtype, uint64_t count);
/* Copies no more than is in use. */
void lt_iter_copy(struct lt_iter *to, const struct lt_iter *from);

/* The elements in dimensions @first to @end. */
uint64_t lt_iter_count(const struct lt_iter *it, uint32_t first, uint32_t end);
/*
 * Lays an operand out from 0, with no gaps, over those dimensions; it stands still in the others.
 */
void lt_iter_pack(struct lt_iter *it, unsigned int operand, uint32_t first, uint32_t end);
/* Whether the operand's elements are one run, in the iterator's order. */
bool lt_iter_is_run(const struct lt_iter *it, unsigned int operand);

/* Sorts dimensions by an operand's strides. */
void lt_iter_sort(struct lt_iter *it, unsigned int operand, uint32_t first, uint32_t end);
/* Joins dimensions that run on into each other, leaving one at least. Returns the new @end. */
uint32_t lt_iter_merge(struct lt_iter *it, uint32_t first, uint32_t end);
/* Sorts and merges them all. */
void lt_iter_order(struct lt_iter *it, unsigned int operand);
/* Makes room for a dimension, and sets it. */
void lt_iter_insert(struct lt_iter *it, uint32_t place, struct lt_dim dim);

/*
 * Turns an ordered copy within one dtype, of @itemsize, into one of the widest units that fit,
 * up to 16 bytes. With @aligned, those are aligned in memory too.
 */
void lt_iter_to_units(struct lt_iter *it, uint64_t itemsize, bool aligned);

/* The address of element @at of an operand, which starts a block. */
char *lt_operand_address(const struct lt_operand *operand, uint64_t at);

void lt_cursor_start(struct lt_cursor *cursor, const struct lt_iter *it);

/* Steps through dimensions @first to @end. False once it has wrapped to where it started. */
static inline bool lt_cursor_step(struct lt_cursor *c, const struct lt_iter *it, uint32_t first,
				  uint32_t end)
{
	for (uint32_t d = first; d < end; d++) {
		const struct lt_dim *dim = &it->dims[d];
		bool wraps = ++c->index[d] == dim->size;

		for (unsigned int k = 0; k < LT_OPERANDS; k++)
			c->at[k] += wraps ? dim->stride[k] * (1 - dim->size) : dim->stride[k];
		if (!wraps)
			return true;
		c->index[d] = 0;
	}
	return false;
}

/*
 * Inner dimensions whole, then a part of one, in all at most @budget; a part of the first is a
 * multiple of @grain.
 */
void lt_tiles_fill(struct lt_tiles *tiles, const struct lt_iter *it, uint64_t budget,
		   uint64_t grain);
/* How many there are along dimensions @first to @end. */
uint64_t lt_tiles_count(const struct lt_tiles *tiles, const struct lt_iter *it, uint32_t first,
			uint32_t end);
void lt_iter_tile(struct lt_iter *tile, const struct lt_iter *it, const struct lt_tiles *tiles,
		  uint64_t number);

#endif /* __CUDACC__ */

#endif
