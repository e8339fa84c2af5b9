// SPDX-License-Identifier: MIT
/* Each CUDA kernel against the CPU's result. It runs on a real GPU in the GPU kit. */
#include <math.h>
#include <unistd.h>

#include "gpu-pairs.h"

static bool is_real(enum lt_dtype dtype)
{
	return lt_dtype_kind(dtype) != LT_KIND_OPAQUE && lt_dtype_kind(dtype) != LT_KIND_COMPLEX;
}

/* A few units in the last place. */
static double slack(enum lt_dtype dtype)
{
	return dtype == LT_F64 ? 1e-12 : dtype == LT_F32 ? 4e-6 : dtype == LT_F16 ? 2e-3 : 1.6e-2;
}

START_TEST(every_cast_agrees_on_every_narrow_input)
{
	enum lt_dtype from = (enum lt_dtype)_i;
	struct lt_tensor *t;
	struct pair x;
	size_t size;
	char *bits;

	if (!is_real(from))
		return;
	size = lt_tensor_itemsize(MAKE(lt_tensor_new, LAYOUT(from, 4), CPU));
	t = MAKE(lt_tensor_new, LAYOUT(from, size == 2 ? 65540 : 4100), CPU);
	bits = noise(lt_tensor_nbytes(t), 1);
	for (size_t i = 0; size <= 2 && i < (size_t)1 << 8 * size; i++)
		memcpy(bits + i * size, &i, size);
	memcpy(data_of(t), bits, lt_tensor_nbytes(t));
	free(bits);
	x = pair_of(t);
	for (opts.dtype = LT_BOOL; opts.dtype < LT_BYTES; opts.dtype++) {
		/* NaN becomes a packed zero by its sign, which a GPU's own conversions may drop. */
		bool any_zero = (from == LT_F16 || from == LT_F64) && opts.dtype >= LT_F6_E2M3;

		TELL("%s to %s", lt_dtype_name(from), lt_dtype_name(opts.dtype));
		if (is_real(opts.dtype))
			BOTH(any_zero ? 1e-9 : 0, lt_copy, x.on[side]);
	}
}
END_TEST

static const enum lt_dtype dtypes[] = { LT_F32, LT_BF16, LT_F16, LT_F64, LT_I32, LT_U8, LT_I64 };

START_TEST(strided_copies_agree)
{
	struct pair x = sample(dtypes[_i], 70, 136, 1, true);
	const struct pair views[] = { x,
				      turned(x),
				      slice(x, "[3:, 8:72]"),
				      slice(x, "[::2, 1::3]"),
				      slice(x, "[5, 5]"),
				      slice(x, "[:0]") };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(views); i++) {
		TELL("case %zu", i);
		shift = i & 1;
		opts.dtype = i & 2 ? LT_F16 : LT_DTYPE_NONE;
		BOTH(0, lt_copy, views[i / 4].on[side]);
	}
}
END_TEST

START_TEST(element_wise_operations_agree)
{
	enum lt_dtype dtype = dtypes[_i / 2];
	struct pair x = sample(dtype, 11, 48, 1, true), y = sample(dtype, 11, 48, 2, true), mask;
	bool floats = lt_dtype_kind(dtype) == LT_KIND_FLOAT;

	shift = _i & 1;
	y = _i & 1 ? slice(y, "[0]") : y;
	for (enum lt_op op = LT_OP_NEG; op <= LT_OP_XOR; op++) {
		bool rough = (op >= LT_OP_RSQRT && op <= LT_OP_ERF) || op == LT_OP_POW ||
			     op == LT_OP_ATAN2;
		double tolerance = rough ? slack(dtype) : 0;

		TELL("op %u", op);
		if (!floats && ((op >= LT_OP_RECIPROCAL && op <= LT_OP_ERF) || op == LT_OP_DIV ||
				op == LT_OP_ATAN2))
			continue;
		if (op < LT_OP_ADD) {
			BOTH(tolerance, lt_unary, op, x.on[side]);
			continue;
		}
		BOTH(tolerance, lt_binary, op, ARG(x), ARG(y));
		BOTH(tolerance, lt_binary, op, lt_arg_integer(3), ARG(x));
	}
	mask = pair_of(MAKE(lt_binary, LT_OP_GT, lt_arg_tensor(x.on[0]), lt_arg_integer(2), NULL));
	BOTH(0, lt_ternary, LT_OP_WHERE, ARG(mask), ARG(x), ARG(y));
	BOTH(0, lt_ternary, LT_OP_CLAMP, ARG(x), lt_arg_integer(1), ARG(y));
}
END_TEST

START_TEST(reductions_agree)
{
	enum lt_dtype dtype = dtypes[_i / 2];
	struct pair x = sample(dtype, 67, 301, 1, false), y = sample(dtype, 67, 301, 2, false);
	bool floats = lt_dtype_kind(dtype) == LT_KIND_FLOAT;
	double tolerance = fmax(slack(floats ? dtype : LT_F32), 1e-9);

	if (_i & 1)
		x = turned(slice(x, "[1:, ::2]")), y = turned(slice(y, "[1:, :151]"));
	for (int dim = -1; dim < 2; dim++) {
		const int *dims = dim < 0 ? NULL : &dim;
		/* A longer product overflows at a point that depends on the order. */
		struct pair few = slice(x, "[:5, :7]");

		for (enum lt_reduction op = LT_REDUCE_SUM; op <= LT_REDUCE_DISTANCE; op++) {
			TELL("reduction %u along %d", op, dim);
			if (op >= LT_REDUCE_DOT)
				BOTH(tolerance, lt_reduce_pair, op, x.on[side], y.on[side], dims,
				     1);
			else
				BOTH(tolerance, lt_reduce, op,
				     (op == LT_REDUCE_PRODUCT ? few : x).on[side], dims, 1);
		}
		for (int i = 0; i < 5; i++)
			BOTH(tolerance, lt_norm, x.on[side],
			     (double[]){ 0, 1, 2, 2.5, INFINITY }[i], dims, 1);
	}
	opts.dest = NULL;
	ck_assert_int_eq(lt_allclose(x.on[1], x.on[1], 0, 0, &opts, &err), 1);
	ck_assert_int_eq(lt_allclose(x.on[1], y.on[1], 0.1, 0.1, &opts, &err), 0);
}
END_TEST

START_TEST(gathers_and_joins_agree)
{
	struct pair x = sample(dtypes[_i], 16, 52, 1, true), at = sample(LT_U8, 9, 5, 2, false);
	struct lt_tensor *out;

	BOTH(0, lt_gather_rows, x.on[side], at.on[side]);
	BOTH(0, lt_gather_rows, turned(x).on[side], turned(at).on[side]);
	BOTH(0, lt_concat, (struct lt_tensor *[]){ x.on[side], part(x.on[side], "[:, 1:4]") }, 2,
	     1);
	BOTH(0, lt_stack, (struct lt_tensor *[]){ x.on[side], x.on[side] }, 2, -1);
	BOTH(0, lt_repeat, x.on[side], (int64_t[]){ 2, 1, 3 }, 3);
	opts.dest = NULL;
	FAILS(lt_gather_rows(&out, part(x.on[1], "[:3]"), at.on[1], &opts, &err), -ERANGE,
	      "outside a dimension of size 3");
}
END_TEST

static int fill(int kind, struct lt_tensor *t)
{
	if (kind < 2)
		return kind ? lt_fill(t, lt_arg_integer(7), &opts, &err) :
			      lt_fill_range(t, lt_arg_integer(-5), lt_arg_integer(3), &opts, &err);
	return kind == 2 ? lt_fill_uniform(t, lt_arg_integer(2), lt_arg_integer(90), 5, 3, &opts,
					   &err) :
			   lt_fill_normal(t, 1, 2, 5, UINT32_MAX - 100, &opts, &err);
}

START_TEST(fills_and_random_streams_are_identical)
{
	struct lt_tensor *want = MAKE(lt_tensor_new, LAYOUT(dtypes[_i], 37, 271), CPU);
	int kinds = lt_dtype_kind(dtypes[_i]) == LT_KIND_FLOAT ? 4 : 3;

	for (int kind = dtypes[_i] == LT_U8; kind < kinds; kind++) {
		TELL("fill %d", kind);
		OK(fill(kind, want));
		OK(fill(kind, guarded(want)));
		compare(want, 0, __LINE__);
		OK(fill(kind, MAKE(lt_tensor_transpose, want, 0, 1)));
		OK(fill(kind, MAKE(lt_tensor_transpose, guarded(want), 0, 1)));
		compare(want, 0, __LINE__);
	}
}
END_TEST

START_TEST(statistics_agree)
{
	struct pair x = sample(dtypes[_i / 2], 211, 301, 1, true);
	struct lt_stats s[2] = { { .size = sizeof(*s) }, { .size = sizeof(*s) } };

	x = _i & 1 ? turned(slice(x, "[:, 1::2]")) : x;
	for (int side = 0; side < 2; side++)
		OK(lt_tensor_stats(
			&s[side], x.on[side],
			OPTS(lt_stats_opts, .stream = stream, .flags = LT_STATS_HISTOGRAM), &err));
	check_bytes(&s[1], &s[0], offsetof(struct lt_stats, min));
	ck_assert(s[1].min == s[0].min && s[1].max == s[0].max);
	ck_assert_double_eq_tol(s[1].mean, s[0].mean, 1e-6 * s[0].std);
	ck_assert_double_eq_tol(s[1].std, s[0].std, 1e-6 * s[0].std);
	ck_assert(s[1].bin_start == s[0].bin_start && s[1].bin_width == s[0].bin_width);
	check_bytes(s[1].bins, s[0].bins, sizeof(s->bins));
}
END_TEST

START_TEST(tensors_can_be_dropped_while_their_work_is_queued)
{
	struct lt_tensor *t, *next;
	double total;

	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	OK(lt_full(&t, LAYOUT(LT_F32, 200, 200), GPU, lt_arg_real(1), &opts, &err));
	for (int i = 0; i < 5; i++, t = next) {
		OK(lt_binary(&next, LT_OP_ADD, lt_arg_tensor(t), lt_arg_tensor(t), &opts, &err));
		lt_tensor_unref(t);
	}
	/* An overlapping destination takes a temporary, which is dropped at once too. */
	opts.dest = MAKE(lt_tensor_transpose, keep(t), 0, 1);
	OK(lt_copy(NULL, t, &opts, &err));
	opts.dest = NULL;
	OK(lt_item(&total, MAKE(lt_reduce, LT_REDUCE_SUM, t, NULL, 0, &opts), &opts, &err));
	ck_assert(total == 32 * 40000);
}
END_TEST

START_TEST(what_has_no_cuda_form_says_so)
{
	struct pair x = sample(LT_F32, 16, 4, 1, false), at = sample(LT_U8, 1, 16, 1, false);
	struct lt_sparse *sparse;
	struct lt_tensor *out;

	FAILS(lt_sort(&out, x.on[1], 0, &opts, &err), -ENOTSUP, "no CUDA form");
	FAILS(lt_argsort(&out, x.on[1], 0, &opts, &err), -ENOTSUP, "no CUDA form");
	FAILS(lt_scatter_add_rows(x.on[1], part(at.on[1], "[0]"), x.on[1], &opts, &err), -ENOTSUP,
	      "no CUDA form");
	FAILS(lt_sparse_new(&sparse, at.on[1], x.on[1], (int64_t[]){ 16, 4 }, 2, &opts, &err),
	      -ENOTSUP, "no CUDA form");
	FAILS(lt_binary(&out, LT_OP_ADD, lt_arg_tensor(x.on[0]), lt_arg_tensor(x.on[1]), &opts,
			&err),
	      -EINVAL, "is on cuda:0");
	out = MAKE(lt_tensor_wrap, (char *)data_of(x.on[1]) + 1, 16, LAYOUT(LT_F32, 4),
		   OPTS(lt_wrap_opts, .device = GPU));
	FAILS(lt_unary(&out, LT_OP_NEG, out, &opts, &err), -EINVAL, "must be aligned");
}
END_TEST

void add_tests(TCase *tests)
{
	const int count = ARRAY_SIZE(dtypes);

	require_kernels();
	tcase_add_checked_fixture(tests, pairs_setup, gpu_teardown);
	tcase_add_loop_test(tests, every_cast_agrees_on_every_narrow_input, LT_BOOL, LT_BYTES);
	tcase_add_loop_test(tests, strided_copies_agree, 0, count);
	tcase_add_loop_test(tests, element_wise_operations_agree, 0, 2 * count);
	tcase_add_loop_test(tests, reductions_agree, 0, 2 * count);
	tcase_add_loop_test(tests, gathers_and_joins_agree, 0, count);
	tcase_add_loop_test(tests, fills_and_random_streams_are_identical, 0, count);
	tcase_add_loop_test(tests, statistics_agree, 0, 2 * count);
	tcase_add_test(tests, tensors_can_be_dropped_while_their_work_is_queued);
	tcase_add_test(tests, what_has_no_cuda_form_says_so);
	add_fast_kernel_tests(tests);
	add_gather_tests(tests);
}
