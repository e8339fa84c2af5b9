/* SPDX-License-Identifier: MIT */
/*
 * Copies whose destination runs along dimension 0, and whose source runs along dimension 1. A
 * thread transposes a square of elements, a pack wide, in registers. A tile is 16 by 16 of them.
 */
#ifndef LT_COMPUTE_GPU_KERNELS_TRANSPOSE_H
#define LT_COMPUTE_GPU_KERNELS_TRANSPOSE_H

#include "compute/gpu/kernels/pack.h"

/* Where a tile or a square starts, and how far the matrix goes on from there. In elements. */
struct lt_corner {
	uint64_t to, from;
	int64_t left[2];
};

LT_ELEMENT struct lt_corner lt_corner_move(struct lt_corner c, const struct lt_dim *dims,
					   uint64_t along0, uint64_t along1)
{
	c.to += along0 + along1 * dims[1].stride[0];
	c.from += along0 * dims[0].stride[1] + along1;
	c.left[0] -= (int64_t)along0;
	c.left[1] -= (int64_t)along1;
	return c;
}

/* A launch has fewer than 2^31 blocks, and so of tiles. */
LT_ELEMENT struct lt_corner lt_tile_corner(const struct lt_iter *it, uint32_t tile, uint64_t side)
{
	uint32_t count0 = (uint32_t)((it->dims[0].size + side - 1) / side);
	uint32_t count1 = (uint32_t)((it->dims[1].size + side - 1) / side), rest = tile / count0;
	struct lt_place p = lt_origin(it);
	struct lt_corner c;

	if (it->rank > 2) {
		p = lt_advance(p, it, 2, it->rank, rest / count1);
		rest %= count1;
	}
	c.to = p.at[0];
	c.from = p.at[1];
	c.left[0] = (int64_t)it->dims[0].size;
	c.left[1] = (int64_t)it->dims[1].size;
	return lt_corner_move(c, it->dims, tile % count0 * side, rest * side);
}

LT_ELEMENT void lt_transpose_packs(const struct lt_iter *it, struct lt_corner c, size_t size)
{
	const char *from = it->operands[1].data + c.from * size;
	char *to = it->operands[0].data + c.to * size;
	struct lt_pack in[LT_PACK_BYTES];

	LT_EACH(i, LT_PACK_BYTES / size)
		in[i] = lt_pack_load(from + i * it->dims[0].stride[1] * size, LT_PACK_BYTES);
	LT_EACH(j, LT_PACK_BYTES / size) {
		struct lt_pack out = { { 0 } };

		LT_EACH(i, LT_PACK_BYTES / size)
			lt_pack_set_bits(&out, i, size, lt_pack_bits(&in[i], j, size));
		lt_pack_store(to + j * it->dims[1].stride[0] * size, out, LT_PACK_BYTES);
	}
}

/* As many elements as a square has, @step apart each way, as far as the matrix goes. */
LT_ELEMENT void lt_transpose_elements(const struct lt_iter *it, struct lt_corner c,
				      enum lt_dtype unit, uint32_t step)
{
	size_t n = LT_PACK_BYTES / lt_size_in_pack(unit);
	uint64_t pitch = step * it->dims[0].stride[1];

	LT_ROLLED
	for (size_t j = 0; j < n && c.left[1] > 0; j++) {
		union lt_value held[LT_PACK_BYTES] = { { 0 } };

		LT_EACH(i, n)
			if ((int64_t)(i * step) < c.left[0])
				held[i] = lt_get(unit, it->operands[1].data, c.from + i * pitch);
		LT_EACH(i, n)
			if ((int64_t)(i * step) < c.left[0])
				lt_put(unit, it->operands[0].data, c.to + i * step, held[i],
				       lt_work_type(unit));
		c = lt_corner_move(c, it->dims, 0, step);
	}
}

/*
 * A warp takes 8 by 4 squares, so it writes runs of 128 bytes and reads runs of 64, and any 8 of
 * its threads in a row use whole sectors of 32. Where rows are not aligned, neighbouring threads
 * take neighbouring elements instead.
 */
LT_ELEMENT void lt_transpose(const struct lt_launch *l, uint64_t thread, enum lt_dtype unit)
{
	const struct lt_iter *it = &l->it;
	uint32_t n = LT_PACK_BYTES / lt_size_in_pack(unit), t = thread % LT_TILE_THREADS;
	uint32_t square0 = (t >> 1 & 7) | (t >> 2 & 8);
	uint32_t square1 = (t & 1) | (t >> 3 & 2) | (t >> 4 & 12);
	struct lt_corner c = lt_tile_corner(it, (uint32_t)(thread / LT_TILE_THREADS),
					    (uint64_t)LT_TILE_SIDE * n);

	c = lt_corner_move(c, it->dims, l->aligned ? square0 * n : t % LT_TILE_SIDE,
			   l->aligned ? square1 * n : t / LT_TILE_SIDE);
	if (l->aligned && c.left[0] >= n && c.left[1] >= n)
		lt_transpose_packs(it, c, lt_size_in_pack(unit));
	else
		lt_transpose_elements(it, c, unit, l->aligned ? 1 : LT_TILE_SIDE);
}

#define X(unit, ...)                                                                           \
	LT_ELEMENT void lt_kernel_transpose_##unit(const struct lt_launch *l, uint64_t thread) \
	{                                                                                      \
		lt_transpose(l, thread, LT_##unit);                                            \
	}
LT_TRANSPOSED_UNITS(X, 0)
#undef X

#endif
