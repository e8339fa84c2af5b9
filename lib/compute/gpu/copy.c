// SPDX-License-Identifier: MIT
/* Choosing the kernel for a copy within one dtype. */
#include "base/util.h"
#include "compute/gpu/gpu.h"
#include "tensor/dtype.h"

_Static_assert(LT_TILE_THREADS == LT_GPU_BLOCK, "a tile is a block");

static int launch_units(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	l->count = lt_iter_count(&l->it, 0, l->it.rank);
	return lt_gpu_launch(q, LT_KERNEL_units, l, lt_div_up(l->count, LT_UNITS_EACH), err);
}

static enum lt_kernel transpose_kernel(enum lt_dtype unit)
{
#define X(name, ...)           \
	if (unit == LT_##name) \
		return LT_KERNEL_transpose_##name;
	LT_TRANSPOSED_UNITS(X, 0)
#undef X
	return LT_KERNEL_NONE;
}

/* The dimension that the source runs along, if it and the destination's span a tile; or else 0. */
static uint32_t transposed_dim(const struct lt_iter *it)
{
	if (it->dims->stride[0] != 1 || it->dims->stride[1] <= 1 || it->dims->size < LT_TILE_SIDE ||
	    transpose_kernel(it->operands->dtype) == LT_KERNEL_NONE)
		return 0;
	for (uint32_t d = 1; d < it->rank; d++)
		if (it->dims[d].stride[1] == 1 && it->dims[d].size >= LT_TILE_SIDE)
			return d;
	return 0;
}

static int transpose(struct lt_queue q, struct lt_launch *l, uint32_t d, struct lt_error *err)
{
	struct lt_iter *it = &l->it;
	struct lt_dim run = it->dims[d];
	uint64_t side = LT_TILE_SIDE * (LT_PACK_BYTES / lt_size_in_pack(it->operands->dtype));
	uint64_t tiles;

	it->dims[d] = it->dims[1];
	it->dims[1] = run;
	l->aligned = lt_gpu_rows_aligned(it, 0, 0, LT_PACK_BYTES) &&
		     lt_gpu_rows_aligned(it, 1, 1, LT_PACK_BYTES);
	tiles = lt_div_up(it->dims[0].size, side) * lt_div_up(it->dims[1].size, side) *
		lt_iter_count(it, 2, it->rank);
	return lt_gpu_launch(q, transpose_kernel(it->operands->dtype), l, tiles * LT_TILE_THREADS,
			     err);
}

int lt_gpu_copy(struct lt_queue q, const struct lt_iter *ordered, struct lt_error *err)
{
	struct lt_launch l = { 0 };
	struct lt_iter *it = &l.it;
	const struct lt_operand *to = &it->operands[0], *from = &it->operands[1];
	uint32_t d;

	lt_iter_copy(it, ordered);
	lt_iter_to_units(it, lt_dtypes[to->dtype].block_bytes, true);
	if (lt_iter_is_run(it, 0) && lt_iter_is_run(it, 1))
		return q.gpu->ops->copy(
			q.gpu, q.stream, LT_COPY_WITHIN_GPU, lt_operand_address(to, to->at),
			lt_operand_address(from, from->at),
			lt_dtype_bytes(to->dtype, lt_iter_count(it, 0, it->rank)), err);
	d = transposed_dim(it);
	return d ? transpose(q, &l, d, err) : launch_units(q, &l, err);
}

int lt_gpu_gather(struct lt_queue q, const struct lt_iter *it, uint64_t rows, struct lt_error *err)
{
	struct lt_launch l = { .rows = rows };

	lt_iter_copy(&l.it, it);
	return launch_units(q, &l, err);
}
