// SPDX-License-Identifier: MIT
/*
 * Matrix products: putting tensors in the terms of a BLAS, and copying only those that do not fit.
 */
#include "compute/call.h"

/* False unless the last two dimensions are laid out as a BLAS takes them. */
static bool describe(struct lt_matrix *m, const struct lt_tensor *t, enum lt_dtype dtype)
{
	const int64_t *size = t->shape + t->rank - 2, *stride = t->strides + t->rank - 2;

	if (t->dtype != dtype || (uintptr_t)lt_tensor_address(t) % t->itemsize)
		return false;
	for (int inner = 1; inner >= 0; inner--) {
		int64_t pitch = size[!inner] > 1 ? stride[!inner] : size[inner];

		if ((size[inner] == 1 || stride[inner] == 1) && pitch >= size[inner] &&
		    pitch <= INT32_MAX) {
			*m = (struct lt_matrix){ .transposed = !inner, .pitch = (int)pitch };
			return true;
		}
	}
	return false;
}

static int make_fit(struct lt_call *call, struct lt_matrix *m, const struct lt_tensor **t,
		    enum lt_dtype dtype)
{
	int ret = describe(m, *t, dtype) ? 0 : lt_call_clone_once(call, t, dtype, 2);

	if (!ret)
		describe(m, *t, dtype);
	return ret;
}

/* A batch that shares B, as a linear layer's does, is one tall product where its rows are even. */
static void stack_rows(struct lt_gemm *g, const uint64_t *steps)
{
	uint64_t m = (uint64_t)g->m;
	uint64_t c_pitch = m > 1 ? (uint64_t)g->c.pitch : steps[0],
		 a_pitch = m > 1 ? (uint64_t)g->a.pitch : steps[1];

	if (steps[2] || g->a.transposed || steps[0] != m * c_pitch || steps[1] != m * a_pitch ||
	    c_pitch < (uint64_t)g->n || a_pitch < (uint64_t)g->k ||
	    (c_pitch | a_pitch | m * (uint64_t)g->batch) > INT32_MAX)
		return;
	g->c.pitch = (int)c_pitch;
	g->a.pitch = (int)a_pitch;
	g->m *= g->batch;
	g->batch = 1;
}

/* The innermost batch dimension goes to the BLAS, and the others are looped over. */
static int run_batches(struct lt_call *call, struct lt_gemm *g, const struct lt_tensor *c,
		       const struct lt_tensor *a, const struct lt_tensor *b)
{
	struct lt_matrix *matrices[] = { &g->c, &g->a, &g->b };
	struct lt_cursor cursor;
	int64_t shape[LT_RANK_MAX];
	struct lt_iter it;
	int ret;

	/* With the matrices' own dimensions at size 1, the iterator has only the others. */
	memcpy(shape, c->shape, c->rank * sizeof(*shape));
	shape[c->rank - 2] = shape[c->rank - 1] = 1;
	lt_iter_init(&it, shape, c->rank, (const struct lt_tensor *[LT_OPERANDS]){ c, a, b });
	lt_iter_order(&it, 0);
	if (it.dims->size > INT32_MAX)
		lt_iter_insert(&it, 0, (struct lt_dim){ .size = 1 });
	g->batch = (int)it.dims->size;
	stack_rows(g, it.dims->stride);
	lt_cursor_start(&cursor, &it);
	do {
		for (unsigned int k = 0; k < ARRAY_SIZE(matrices); k++) {
			matrices[k]->data = lt_operand_address(&it.operands[k], cursor.at[k]);
			matrices[k]->step = it.dims->stride[k];
		}
		ret = call->queue.gpu ? call->queue.gpu->ops->gemm(
						call->queue.gpu, call->queue.stream, g, call->err) :
					lt_blas_gemm(g, call->err);
	} while (!ret && lt_cursor_step(&cursor, &it, 1, it.rank));
	return ret;
}

/* All three are matrices, and none is empty. */
static int multiply(struct lt_call *call, struct lt_gemm *g, const struct lt_tensor *c,
		    const struct lt_tensor *a, const struct lt_tensor *b)
{
	const struct lt_tensor *to = c;
	struct lt_tensor *temp;
	int ret;

	/* Then its transpose, which is the product of the others' in reverse, is row-major. */
	if (describe(&g->c, c, g->dtype) && g->c.transposed) {
		ret = lt_call_transpose(call, &c, -1, -2);
		if (!ret)
			ret = lt_call_transpose(call, &a, -1, -2);
		if (!ret)
			ret = lt_call_transpose(call, &b, -1, -2);
		return ret ? ret : multiply(call, g, c, b, a);
	}
	if (c->shape[c->rank - 2] > INT32_MAX || c->shape[c->rank - 1] > INT32_MAX ||
	    a->shape[a->rank - 1] > INT32_MAX)
		return lt_fail(call->err, -ENOTSUP,
			       "%s or %s has a dimension that is too large for a BLAS", LT_TYPE(a),
			       LT_TYPE(b));
	g->m = (int)c->shape[c->rank - 2];
	g->n = (int)c->shape[c->rank - 1];
	g->k = (int)a->shape[a->rank - 1];

	if (g->beta == 0 && !describe(&g->c, c, g->dtype)) {
		ret = lt_call_temp(call, &temp, LT_DENSE(g->dtype, c->shape, c->rank));
		if (ret)
			return ret;
		to = temp;
	}
	ret = make_fit(call, &g->c, &to, g->dtype);
	if (!ret)
		ret = make_fit(call, &g->a, &a, g->dtype);
	if (!ret)
		ret = make_fit(call, &g->b, &b, g->dtype);
	if (!ret)
		ret = run_batches(call, g, to, a, b);
	return ret ? ret : lt_call_copy(call, c, to);
}

/* Views a vector as a @row or a @column of a matrix, and a number as both. */
static int as_matrix(struct lt_call *call, const struct lt_tensor **t, bool row, bool column)
{
	struct lt_tensor *matrix;
	struct lt_view v;
	int ret;

	if (!row && !column)
		return 0;
	lt_view_start(&v, *t);
	if (column)
		lt_view_insert(&v, v.rank, 1, 1);
	if (row)
		lt_view_insert(&v, v.rank - 1, 1, 1);
	ret = lt_call_own(call, &matrix, lt_view_finish(&matrix, &v, 0, call->err));
	if (!ret)
		*t = matrix;
	return ret;
}

static int make_result(struct lt_call *call, const struct lt_tensor *a, const struct lt_tensor *b,
		       enum lt_dtype dtype)
{
	int64_t shape[LT_RANK_MAX];
	uint32_t rank = 0;

	if (!a->rank || !b->rank ||
	    a->shape[a->rank - 1] != b->shape[b->rank - (b->rank > 1) - 1] ||
	    !lt_shape_broadcast(shape, &rank, a->shape, a->rank > 2 ? a->rank - 2 : 0) ||
	    !lt_shape_broadcast(shape, &rank, b->shape, b->rank > 2 ? b->rank - 2 : 0))
		return lt_fail(call->err, -EINVAL, "%s cannot be multiplied by %s", LT_TYPE(a),
			       LT_TYPE(b));
	if (a->rank > 1)
		shape[rank++] = a->shape[a->rank - 2];
	if (b->rank > 1)
		shape[rank++] = b->shape[b->rank - 1];
	return lt_call_result(call, LT_DENSE(dtype, shape, rank));
}

static int matmul(struct lt_call *call, const struct lt_tensor *a, const struct lt_tensor *b,
		  struct lt_gemm *g)
{
	bool row = a->rank == 1, column = b->rank == 1;
	const struct lt_tensor *c;
	int ret = lt_call_common_dtype(call, &g->dtype, a, b);

	if (ret)
		return ret;
	if (g->dtype != LT_F64 && !lt_dtype_is_common_float(g->dtype))
		return lt_fail(
			call->err, -ENOTSUP,
			"it takes F64, F32, F16 or BF16, not %s; set the dtype to compute in",
			lt_dtype_name(g->dtype));
	if (g->beta != 0 && !call->opts.dest)
		return lt_fail(call->err, -EINVAL, "a beta other than 0 needs a destination");
	ret = make_result(call, a, b, g->dtype);
	c = call->result;
	if (ret || !c->nbytes)
		return ret;
	if (!a->nbytes && g->beta == 0)
		return lt_call_fill(call, c, lt_arg_real(0));
	if (!a->nbytes)
		return lt_call_apply(call, c, LT_OP_MUL, g->dtype,
				     (struct lt_arg[]){ lt_arg_tensor(c), lt_arg_real(g->beta) });

	if (!call->queue.gpu)
		g->dtype = lt_work_type(g->dtype);
	ret = lt_call_unalias(call, &a, false);
	if (!ret)
		ret = lt_call_unalias(call, &b, false);
	if (!ret)
		ret = as_matrix(call, &a, row, false);
	if (!ret)
		ret = as_matrix(call, &b, false, column);
	if (!ret)
		ret = as_matrix(call, &c, row, column);
	return ret ? ret : multiply(call, g, c, a, b);
}

int lt_matmul(struct lt_tensor **out, const struct lt_tensor *a, const struct lt_tensor *b,
	      double alpha, double beta, const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_gemm gemm = { .alpha = alpha, .beta = beta };
	struct lt_call call;
	int ret = lt_call_begin(&call, "matmul", opts, LT_COMPUTE_TF32, err);

	gemm.tf32 = call.opts.flags & LT_COMPUTE_TF32;
	if (!ret)
		ret = lt_call_use_real(&call, a);
	if (!ret)
		ret = lt_call_use_real(&call, b);
	return lt_call_end(&call, out, ret ? ret : matmul(&call, a, b, &gemm));
}
