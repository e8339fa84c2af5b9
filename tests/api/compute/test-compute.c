// SPDX-License-Identifier: MIT
/*
 * Every compute call on the host, for the sanitizers to watch: large enough for the workers, from
 * several threads, and down its error paths. The Python tests compare values with numpy's.
 */
#include <fenv.h>
#include <math.h>
#include <pthread.h>

#include "../../support/support.h"

#define HOST ((struct lt_device){ 0 })
#define ROWS ((int64_t)600)
#define COLUMNS ((int64_t)1000)
#define COUNT ((double)(ROWS * COLUMNS))
#define WITH(...) OPTS(lt_compute_opts, .context = ctx, __VA_ARGS__)
#define T(tensor) lt_arg_tensor(tensor)
#define I(value) lt_arg_integer(value)

static struct lt_context *ctx;
/* F64, counting in C order. */
static struct lt_tensor *x;

static void setup(void)
{
	double *values;

	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 3), &err));
	x = MAKE(lt_tensor_new, LAYOUT(LT_F64, ROWS, COLUMNS), HOST);
	values = data_of(x);
	for (int i = 0; i < ROWS * COLUMNS; i++)
		values[i] = i;
}

static void teardown(void)
{
	lt_context_unref(ctx);
}

static double at(const struct lt_tensor *t, const char *index)
{
	double value;

	OK(lt_item(&value, part(t, index), NULL, &err));
	return value;
}

static struct lt_tensor *turned(const struct lt_tensor *t)
{
	return MAKE(lt_tensor_transpose, t, 0, 1);
}

static struct lt_tensor *indices(const int64_t *values, int64_t count)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_I64, count), HOST);

	memcpy(data_of(t), values, lt_tensor_nbytes(t));
	return t;
}

#define INDICES(...) indices((int64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })))

START_TEST(copies_cast_turn_and_overlap)
{
	struct lt_tensor *square = part(x, "[:, :600]"), *out;

	ck_assert(at(MAKE(lt_copy, turned(x), WITH(.dtype = LT_I32)), "[999, 2]") == 2999);
	ck_assert(at(MAKE(lt_copy, MAKE(lt_copy, x, WITH(.dtype = LT_F4)), WITH(.dtype = LT_F32)),
		     "[0, 3]") == 3);
	ck_assert_ptr_eq(MAKE(lt_contiguous, x, WITH()), x);
	ck_assert(at(MAKE(lt_contiguous, square, WITH()), "[599, 1]") == 599001);
	OK(lt_copy(NULL, turned(square), WITH(.dest = square), &err));
	ck_assert(at(x, "[1, 599]") == 599001 && at(x, "[599, 1]") == 1599);

	FAILS(lt_copy(&out, x, WITH(.dest = square), &err), -EINVAL, "[600, 600]");
	FAILS(lt_copy(&out, x, WITH(.dtype = LT_C64), &err), -ENOTSUP, "cannot be cast");
	FAILS(lt_item(&(double){ 0 }, x, NULL, &err), -EINVAL, "exactly one element");
	save("m", counting_npy(2, 2));
	FAILS(lt_copy(&out, keep(open_tensor("m", "data", NULL)), NULL, &err), -ENODATA, "m: ");
}
END_TEST

START_TEST(fills_do_not_depend_on_the_threads)
{
	struct lt_tensor *y = MAKE(lt_full, LAYOUT(LT_F64, ROWS, COLUMNS), HOST, I(2), WITH()),
			 *out;
	struct lt_compute_opts alone = { .size = sizeof(alone) };

	ck_assert(at(y, "[-1, -1]") == 2);
	OK(lt_fill_range(y, I(0), I(1), WITH(), &err));
	check_bytes(data_of(y), data_of(x), lt_tensor_nbytes(x));
	OK(lt_fill(part(y, "[:, 1::2]"), I(-1), WITH(), &err));
	ck_assert(at(y, "[5, 2]") == 5002 && at(y, "[5, 3]") == -1);

	OK(lt_context_new(&alone.context, OPTS(lt_context_opts, .threads = 1), &err));
	OK(lt_fill_uniform(x, I(0), I(1), 7, 0, &alone, &err));
	OK(lt_fill_uniform(y, I(0), I(1), 7, 0, WITH(), &err));
	check_bytes(data_of(y), data_of(x), lt_tensor_nbytes(x));
	OK(lt_fill_normal(x, 0, 1, 7, 0, &alone, &err));
	OK(lt_fill_normal(y, 0, 1, 7, 0, WITH(), &err));
	check_bytes(data_of(y), data_of(x), lt_tensor_nbytes(x));
	lt_context_unref(alone.context);

	FAILS(lt_full(&out, LAYOUT(LT_U8, 5), HOST, I(256), NULL, &err), -ERANGE, "256");
	FAILS(lt_fill_uniform(x, I(1), I(1), 0, 0, NULL, &err), -EINVAL, "low bound");
	FAILS(lt_fill_normal(x, 0, -1, 0, 0, NULL, &err), -EINVAL, "negative");
}
END_TEST

START_TEST(element_wise_operations_broadcast)
{
	struct lt_tensor *few = part(x, "[:3, :70]"),
			 *mask = MAKE(lt_binary, LT_OP_LT, T(x), I(5), WITH()), *out;

	for (enum lt_op op = LT_OP_NEG; op <= LT_OP_XOR; op++)
		ck_assert_uint_eq(lt_tensor_numel(op < LT_OP_ADD ?
							  MAKE(lt_unary, op, few, WITH()) :
							  MAKE(lt_binary, op, T(few),
							       T(part(few, "[1]")), WITH())),
				  210);
	ck_assert(at(MAKE(lt_unary, LT_OP_SQRT, x, WITH()), "[250, 0]") == 500);
	ck_assert(at(MAKE(lt_ternary, LT_OP_WHERE, T(mask), I(-1), T(x), WITH()), "[0, 4]") == -1);
	ck_assert(at(MAKE(lt_ternary, LT_OP_CLAMP, T(x), I(1), I(9), WITH()), "[7, 7]") == 9);
	OK(lt_binary(NULL, LT_OP_SUB, T(x), T(part(x, "[1]")), WITH(.dest = x), &err));
	ck_assert(at(x, "[599, 7]") == 598000);

	FAILS(lt_binary(&out, LT_OP_ADD, T(x), T(few), NULL, &err), -EINVAL,
	      "[600, 1000] and [3, 70]");
	FAILS(lt_binary(&out, LT_OP_ADD, T(x), T(mask), NULL, &err), -EINVAL, "BOOL [600, 1000]");
	FAILS(lt_binary(&out, LT_OP_ADD, T(INDICES(1)), lt_arg_real(0.5), NULL, &err), -ERANGE,
	      "0.5");
	FAILS(lt_unary(&out, LT_OP_ADD, x, NULL, &err), -EINVAL, "takes 2 arguments");
	FAILS(lt_ternary(&out, LT_OP_WHERE, T(x), T(x), T(x), NULL, &err), -EINVAL, "BOOL");
}
END_TEST

START_TEST(reductions_and_statistics_add_up)
{
	const double want[] = {
		[LT_REDUCE_SUM] = 499500,	 [LT_REDUCE_MEAN] = 499.5,
		[LT_REDUCE_VARIANCE] = 83333.25, [LT_REDUCE_DEVIATION] = sqrt(83333.25),
		[LT_REDUCE_MAX] = 999,		 [LT_REDUCE_ARGMAX] = 999,
		[LT_REDUCE_DOT] = 332833500,	 [LT_REDUCE_COSINE] = 1,
		[LT_REDUCE_DISTANCE] = 0,
	};
	struct lt_stats stats = { .size = sizeof(stats) };
	struct lt_tensor *out;
	int last = -1;

	for (enum lt_reduction op = LT_REDUCE_SUM; op <= LT_REDUCE_DISTANCE; op++) {
		out = op < LT_REDUCE_DOT ? MAKE(lt_reduce, op, x, &last, 1, WITH()) :
					   MAKE(lt_reduce_pair, op, x, x, &last, 1, WITH());
		/* The product of a row can be 0 times infinity. */
		if (op != LT_REDUCE_PRODUCT)
			ck_assert_double_eq_tol(at(out, "[0]"), want[op], 1e-6);
	}
	ck_assert(at(MAKE(lt_reduce, LT_REDUCE_SUM, x, NULL, 0, WITH()), "[...]") ==
		  COUNT * (COUNT - 1) / 2);
	ck_assert(at(MAKE(lt_norm, turned(x), INFINITY, &last, 1, WITH()), "[3]") == 599003);
	ck_assert_int_eq(lt_allclose(x, x, 0, 0, WITH(), &err), 1);
	ck_assert_int_eq(lt_allclose(x, part(x, "[0]"), 0, 1, WITH(), &err), 0);
	OK(lt_tensor_stats(&stats, x,
			   OPTS(lt_stats_opts, .context = ctx, .flags = LT_STATS_HISTOGRAM), &err));
	ck_assert(stats.max == COUNT - 1 && (double)stats.bins[0] == stats.bin_width);

	FAILS(lt_reduce(&out, LT_REDUCE_MIN, part(x, "[:0]"), NULL, 0, NULL, &err), -EINVAL,
	      "no elements");
	FAILS(lt_reduce(&out, LT_REDUCE_SUM, x, (int[]){ 2 }, 1, NULL, &err), -ERANGE,
	      "no dimension 2");
	FAILS(lt_reduce_pair(&out, LT_REDUCE_DOT, x, turned(x), NULL, 0, NULL, &err), -EINVAL,
	      "broadcast");
	FAILS(lt_norm(&out, x, -1, NULL, 0, NULL, &err), -EINVAL, "p is -1");
}
END_TEST

START_TEST(rows_are_gathered_joined_and_sorted)
{
	struct lt_tensor *picks =
		MAKE(lt_repeat, INDICES(5, 0, 599), (int64_t[]){ 200 }, 1, WITH());
	struct lt_tensor *rows = MAKE(lt_gather_rows, x, picks, WITH()), *both[] = { x, rows },
			 *out;

	ck_assert(at(rows, "[599, 1]") == 599001);
	ck_assert(at(MAKE(lt_concat, both, 2, 1, WITH()), "[0, 1002]") == 5002);
	ck_assert(at(MAKE(lt_stack, both, 2, 0, WITH()), "[1, 1, 2]") == 2);
	ck_assert(at(MAKE(lt_sort, rows, 0, WITH(.flags = LT_COMPUTE_DESCENDING)), "[200, 1]") ==
		  5001);
	ck_assert(at(MAKE(lt_argsort, rows, 0, WITH()), "[1, 9]") == 4);
	OK(lt_scatter_add_rows(x, picks, rows, WITH(), &err));
	ck_assert(at(x, "[5, 1]") == 201 * 5001);

	FAILS(lt_gather_rows(&out, x, INDICES(600), NULL, &err), -ERANGE, "index 600");
	FAILS(lt_scatter_add_rows(x, INDICES(1), rows, NULL, &err), -EINVAL, "the rows are");
	both[1] = turned(x);
	FAILS(lt_concat(&out, both, 2, 0, NULL, &err), -EINVAL, "do not join");
	FAILS(lt_stack(&out, both, 2, 0, NULL, &err), -EINVAL, "[1000, 600]");
	FAILS(lt_repeat(&out, x, (int64_t[]){ -1 }, 1, NULL, &err), -EINVAL, "cannot be repeated");
	FAILS(lt_sort(&out, x, 2, NULL, &err), -ERANGE, "no dimension 2");
}
END_TEST

START_TEST(matrices_multiply_or_there_is_no_blas)
{
	struct lt_tensor *a = part(x, "[:2, :6:2]"), *out;
	int ret = lt_matmul(&out, a, turned(a), 2, 0, WITH(), &err);

	if (ret)
		FAILS(ret, -ENOTSUP, "no BLAS");
	else
		ck_assert(at(keep(out), "[0, 1]") == 2 * (2 * 1002 + 4 * 1004));
	FAILS(lt_matmul(&out, a, a, 1, 0, NULL, &err), -EINVAL, "cannot be multiplied");
	FAILS(lt_matmul(&out, a, turned(a), 1, 1, NULL, &err), -EINVAL, "needs a destination");
}
END_TEST

START_TEST(sparse_entries_add_up)
{
	struct lt_tensor *places = part(INDICES(7, 2, 7), "[None]"), *values = part(x, "[:3]"),
			 *held;
	struct lt_sparse *sparse, *tidy;
	uint32_t rank;

	FAILS(lt_sparse_new(&sparse, places, values, (int64_t[]){ 7, COLUMNS }, 2, NULL, &err),
	      -ERANGE, "index 7");
	FAILS(lt_sparse_new(&sparse, places, values, (int64_t[]){ 8, 5 }, 2, NULL, &err), -EINVAL,
	      "[8, 5]");
	OK(lt_sparse_new(&sparse, places, values, (int64_t[]){ 8, COLUMNS }, 2, WITH(), &err));
	OK(lt_sparse_coalesce(&tidy, sparse, WITH(), &err));
	ck_assert(lt_sparse_shape(tidy, &rank)[0] == 8 && rank == 2);
	ck_assert(at(lt_sparse_indices(tidy), "[0, 1]") == 7);
	ck_assert(at(MAKE(lt_sparse_to_dense, sparse, WITH()), "[7, 1]") == 2002);
	FAILS(lt_sparse_to_dense(NULL, tidy, WITH(.dest = x), &err), -EINVAL, "[600, 1000]");
	held = keep(lt_tensor_ref(lt_sparse_values(tidy)));
	lt_sparse_free(tidy);
	lt_sparse_free(sparse);
	ck_assert(at(held, "[1, 1]") == 2002 && !lt_tensor_is_writable(held));
}
END_TEST

/* Leaves the sum of 2x, which it gets by way of a load, as that shares the workers. */
static void *double_and_sum(void *total)
{
	struct lt_tensor *cast = NULL, *twice = NULL, *sum = NULL;

	if (!lt_tensor_load(&cast, x, OPTS(lt_load_opts, .context = ctx, .dtype = LT_I32), NULL) &&
	    !lt_binary(&twice, LT_OP_ADD, T(cast), T(x), WITH(.dtype = LT_F64), NULL) &&
	    !lt_reduce(&sum, LT_REDUCE_SUM, twice, NULL, 0, WITH(), NULL))
		lt_item(total, sum, NULL, NULL);
	lt_tensor_unref(sum);
	lt_tensor_unref(twice);
	lt_tensor_unref(cast);
	return NULL;
}

START_TEST(threads_share_a_context)
{
	pthread_t threads[4];
	double totals[4] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(!pthread_create(&threads[i], NULL, double_and_sum, &totals[i]));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(!pthread_join(threads[i], NULL) && totals[i] == COUNT * (COUNT - 1));
}
END_TEST

START_TEST(the_callers_rounding_mode_has_no_effect)
{
	struct lt_tensor *third = MAKE(lt_full, LAYOUT(LT_F64, ROWS, COLUMNS), HOST,
				       lt_arg_real(1.0 / 3), NULL),
			 *narrow;

	/* Before the workers start, so that they would inherit it. A third rounds up. */
	fesetround(FE_DOWNWARD);
	narrow = MAKE(lt_copy, third, WITH(.dtype = LT_F32));
	ck_assert_int_eq(fegetround(), FE_DOWNWARD);
	fesetround(FE_TONEAREST);
	ck_assert(at(MAKE(lt_reduce, LT_REDUCE_MIN, narrow, NULL, 0, NULL), "") == 0x1.555556p-2);
}
END_TEST

START_TEST(integers_are_never_rounded_in_silence)
{
	struct lt_tensor *out,
		*large = MAKE(lt_full, LAYOUT(LT_I64, 1), HOST, I((1L << 53) + 1), NULL);
	double value;

	FAILS(lt_item(&value, large, NULL, &err), -ERANGE,
	      "a double does not hold this I64 exactly");
	FAILS(lt_reduce(&out, LT_REDUCE_ARGMAX, x, NULL, 0, WITH(.dtype = LT_BF16), &err), -ENOTSUP,
	      "argmax: it gives I64, not BF16");
}
END_TEST

START_TEST(an_expanded_input_is_copied_once)
{
	struct lt_tensor *row = part(x, "[0, :2]");
	struct lt_tensor *wide = MAKE(lt_tensor_expand, row, ((int64_t[]){ 1L << 22, 2 }), 2);
	size_t before = status_bytes("VmHWM:");

	OK(lt_reduce(NULL, LT_REDUCE_SUM, wide, &(int){ 0 }, 1, WITH(.dest = row), &err));
	ck_assert(at(x, "[0, 1]") == 1 << 22);
	ck_assert_uint_lt(status_bytes("VmHWM:") - before, lt_tensor_nbytes(wide) / 2);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, setup, teardown);
	tcase_add_test(tests, copies_cast_turn_and_overlap);
	tcase_add_test(tests, fills_do_not_depend_on_the_threads);
	tcase_add_test(tests, element_wise_operations_broadcast);
	tcase_add_test(tests, reductions_and_statistics_add_up);
	tcase_add_test(tests, rows_are_gathered_joined_and_sorted);
	tcase_add_test(tests, matrices_multiply_or_there_is_no_blas);
	tcase_add_test(tests, sparse_entries_add_up);
	tcase_add_test(tests, threads_share_a_context);
	tcase_add_test(tests, the_callers_rounding_mode_has_no_effect);
	tcase_add_test(tests, integers_are_never_rounded_in_silence);
	tcase_add_test(tests, an_expanded_input_is_copied_once);
}
