/* SPDX-License-Identifier: MIT */
/*
 * Casts and arithmetic of contiguous, aligned operands, with a kernel for each dtype or pair of
 * them. A pack is 16 bytes on the wider side, and neighbouring threads take neighbouring packs.
 */
#ifndef LT_COMPUTE_GPU_KERNELS_FLAT_H
#define LT_COMPUTE_GPU_KERNELS_FLAT_H

#include "compute/gpu/kernels/map.h"

/* A cast has one input, and arithmetic two. */
struct lt_flat {
	enum lt_dtype from, to;
	size_t inputs;
};

/* @v has the first input's values, and @w the second's. */
LT_ELEMENT void lt_flat_apply(enum lt_op op, union lt_value *v, const union lt_value *w, size_t n)
{
#define X(one)                                                                          \
	if (op == (one)) {                                                              \
		LT_EACH(j, n)                                                           \
			lt_map_f32(one, &v[j].f32, &v[j].f32, &w[j].f32, &w[j].f32, 1); \
		return;                                                                 \
	}
	LT_FLAT_OPS(X)
#undef X
}

/* Returns a bit for each of the thread's packs that it has left to the element code. */
LT_ELEMENT unsigned int lt_flat_packs(const struct lt_launch *l, uint64_t thread, struct lt_flat f)
{
	const struct lt_operand *operands = l->it.operands;
	size_t n = lt_flat_pack(f.from, f.to);
	size_t read = n * lt_size_in_pack(f.from), written = n * lt_size_in_pack(f.to);
	struct lt_pack in[LT_FLAT_PACKS][2], out;
	unsigned int left = 0;

	LT_EACH(p, LT_FLAT_PACKS)
		LT_EACH(k, f.inputs)
			in[p][k] = lt_pack_load(
				operands[k + 1].data + (thread + p * l->threads) * read, read);
	LT_EACH(p, LT_FLAT_PACKS) {
		union lt_value v[2][LT_PACK];
		bool same = true;

		LT_EACH(k, f.inputs)
			same &= lt_pack_try_get(v[k], f.from, &in[p][k], n);
		if (f.inputs > 1)
			lt_flat_apply(l->op, v[0], v[1], n);
		same &= lt_pack_try_put(&out, f.to, v[0], lt_work_type(f.from), n);
		if (same)
			lt_pack_store(operands->data + (thread + p * l->threads) * written, out,
				      written);
		left |= (unsigned int)!same << p;
	}
	return left;
}

LT_ELEMENT void lt_flat_element(const struct lt_launch *l, uint64_t i, struct lt_flat f)
{
	const struct lt_operand *operands = l->it.operands;
	union lt_value v[2];

	LT_EACH(k, f.inputs)
		v[k] = lt_get(f.from, operands[k + 1].data, i);
	if (f.inputs > 1)
		lt_flat_apply(l->op, &v[0], &v[1], 1);
	lt_put(f.to, operands->data, i, v[0], lt_work_type(f.from));
}

/* Each operand starts at its data. The last few threads, whose packs run out, go by elements. */
LT_ELEMENT void lt_flat_map(const struct lt_launch *l, uint64_t thread, enum lt_dtype from,
			    enum lt_dtype to, size_t inputs)
{
	struct lt_flat f = { from, to, inputs };
	size_t n = lt_flat_pack(from, to);
	unsigned int left =
		thread < l->group ? lt_flat_packs(l, thread, f) : (1U << LT_FLAT_PACKS) - 1;

	LT_ROLLED
	for (uint64_t first = thread * n; left; left >>= 1, first += l->threads * n) {
		LT_ROLLED
		for (uint64_t i = first; left & 1 && i < first + n && i < l->count; i++)
			lt_flat_element(l, i, f);
	}
}

#define X(from, to, ...)                                                                         \
	LT_ELEMENT void lt_kernel_cast_##from##_##to(const struct lt_launch *l, uint64_t thread) \
	{                                                                                        \
		lt_flat_map(l, thread, LT_##from, LT_##to, 1);                                   \
	}
LT_FLAT_CASTS(X, 0)
#undef X

#define X(dtype, ...)                                                                            \
	LT_ELEMENT void lt_kernel_arithmetic_##dtype(const struct lt_launch *l, uint64_t thread) \
	{                                                                                        \
		lt_flat_map(l, thread, LT_##dtype, LT_##dtype, 2);                               \
	}
LT_COMMON_FLOATS(X, 0)
#undef X

#endif
