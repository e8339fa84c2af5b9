// SPDX-License-Identifier: MIT
/* Hands the fused kernel whole rows: casts, arithmetic and comparisons of F32, F16 and BF16.
 */
#include "compute/cpu/cpu.h"

/* Short, so that reading, arithmetic and writing around the cache overlap. */
#define NONTEMPORAL_RUN 256

static bool can_fuse(const struct lt_iter *it, enum lt_op op, enum lt_dtype work)
{
	const struct lt_operand *o = it->operands;
	const uint64_t *stride = it->dims->stride;

	if (stride[0] != 1 || stride[1] != 1)
		return false;
	if (!op)
		return lt_dtype_is_common_float(o[0].dtype) &&
		       (lt_dtype_is_common_float(o[1].dtype) || o[1].dtype == LT_U8);
	if (work != LT_F32 || !lt_dtype_is_common_float(o[1].dtype) ||
	    (stride[2] && (stride[2] != 1 || o[2].dtype != o[1].dtype)))
		return false;
	if (op >= LT_OP_EQ && op <= LT_OP_GE)
		return o[0].dtype == LT_BOOL;
	return o[0].dtype == o[1].dtype &&
	       (op == LT_OP_ADD || op == LT_OP_SUB || op == LT_OP_MUL || op == LT_OP_DIV);
}

static void run_around_cache(const struct lt_cpu *cpu, const struct lt_fused *f)
{
	char buf[NONTEMPORAL_RUN * sizeof(float)] __attribute__((aligned(64)));
	size_t in = lt_dtypes[f->from].block_bytes, size = lt_dtypes[f->to].block_bytes;
	struct lt_fused run = *f;

	run.out = buf;
	run.rows = 1;
	for (size_t r = 0; r < f->rows; r++) {
		for (size_t done = 0; done < f->n; done += run.n) {
			run.n = lt_min(f->n - done, NONTEMPORAL_RUN);
			run.x = f->x + r * f->x_pitch + done * in;
			if (f->op)
				run.y = f->y + r * f->y_pitch + (f->y_is_number ? 0 : done * in);
			cpu->kernels->fused(&run);
			cpu->kernels->copy_nontemporal(f->out + r * f->out_pitch + done * size, buf,
						       run.n * size);
		}
	}
}

/* The rows along @dim, from where the cursor is. */
static void run_rows(const struct lt_cpu *cpu, struct lt_fused *f, const struct lt_operand *o,
		     const struct lt_dim *dim, const uint64_t *at)
{
	LT_RUN_BUFFER(numbers);

	for (uint64_t done = 0; done < dim->size; done += f->rows) {
		uint64_t y_at = at[2] + done * dim->stride[2];

		f->rows = lt_min(dim->size - done, LT_RUN);
		f->out = lt_operand_address(&o[0], at[0] + done * dim->stride[0]);
		f->x = lt_operand_address(&o[1], at[1] + done * dim->stride[1]);
		if (f->y_is_number)
			f->y = lt_fetch(cpu, numbers, &o[2], y_at, dim->stride[2], f->rows, LT_F32);
		else if (f->op)
			f->y = lt_operand_address(&o[2], y_at);
		if (cpu->nontemporal)
			run_around_cache(cpu, f);
		else
			cpu->kernels->fused(f);
	}
}

bool lt_cpu_fused(const struct lt_cpu *cpu, const struct lt_iter *it, enum lt_op op,
		  enum lt_dtype work)
{
	const struct lt_dim *rows = it->rank > 1 ? &it->dims[1] : &(struct lt_dim){ .size = 1 };
	const struct lt_operand *o = it->operands;
	struct lt_fused f = { .n = it->dims->size, .op = op, .to = o[0].dtype, .from = o[1].dtype };
	struct lt_cursor c;

	if (!can_fuse(it, op, work))
		return false;
	f.y_is_number = op && !it->dims->stride[2];
	f.out_pitch = lt_dtype_bytes(f.to, rows->stride[0]);
	f.x_pitch = lt_dtype_bytes(f.from, rows->stride[1]);
	f.y_pitch = f.y_is_number ? sizeof(float) : lt_dtype_bytes(f.from, rows->stride[2]);
	lt_cursor_start(&c, it);
	do
		run_rows(cpu, &f, o, rows, c.at);
	while (lt_cursor_step(&c, it, 2, it->rank));
	return true;
}
