// SPDX-License-Identifier: MIT
/* Matrix products by cuBLAS, against sums made here. It runs on a real GPU in the GPU kit. */
#include "../../support/gpu.h"

enum { BATCH = 3, M = 24, N = 40, K = 8, GUARD = -77 };

/* Small enough that every product and sum is exact, even as BF16. */
static double a_at(int batch, int row, int column)
{
	return (int)pattern_at(batch * 1000 + row * K + column) - 3;
}

static double b_at(int batch, int row, int column)
{
	return (int)pattern_at(batch * 777 + row * N + column + 5000) - 3;
}

static double c_at(int batch, int row, int column)
{
	return batch + row - column;
}

/* A view on the GPU into *@room, which has a border of guards, and may hold it @turned. */
static struct lt_tensor *matrices(struct lt_tensor **room, enum lt_dtype dtype, int rows,
				  int columns, double (*at)(int, int, int), bool turned)
{
	int height = (turned ? columns : rows) + 2, width = (turned ? rows : columns) + 2;
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_F64, BATCH, height, width), CPU);
	double *values = data_of(t);

	for (int i = 0; i < BATCH * height * width; i++) {
		int y = i / width % height - 1, x = i % width - 1;

		values[i] = y < 0 || x < 0 || y == height - 2 || x == width - 2 ?
				    GUARD :
				    at(i / width / height, turned ? x : y, turned ? y : x);
	}
	*room = MAKE(lt_tensor_load, t,
		     OPTS(lt_load_opts, .context = ctx, .device = GPU, .dtype = dtype));
	t = part(*room, "[:, 1:-1, 1:-1]");
	return turned ? MAKE(lt_tensor_transpose, t, 1, 2) : t;
}

static const double *values_of(struct lt_tensor *t)
{
	return data_of(MAKE(lt_tensor_load, t,
			    OPTS(lt_load_opts, .context = ctx, .stream = stream, .dtype = LT_F64)));
}

static double product(int batch_a, int batch_b, int row, int column)
{
	double sum = 0;

	for (int i = 0; i < K; i++)
		sum += a_at(batch_a, row, i) * b_at(batch_b, i, column);
	return sum;
}

static void check_batches(enum lt_dtype dtype, int turns, bool shared)
{
	struct lt_tensor *room, *a = matrices(&room, dtype, M, K, a_at, turns & 1);
	struct lt_tensor *b = matrices(&room, dtype, K, N, b_at, turns & 2);
	struct lt_tensor *c = matrices(&room, dtype, M, N, c_at, turns & 4);
	const double *got;
	uint64_t guards = 0;

	OK(lt_matmul(NULL, a, shared ? part(b, "[0]") : b, 2, -1,
		     OPTS(lt_compute_opts, .stream = stream, .dest = c), &err));
	got = values_of(c);
	for (int i = 0; i < BATCH * M * N; i++) {
		int batch = i / M / N, row = i / N % M, column = i % N;

		if (got[i] !=
		    2 * product(batch, shared ? 0 : batch, row, column) - c_at(batch, row, column))
			ck_abort_msg("turns %d: element %d is %g", turns, i, got[i]);
		guards += got[i] != GUARD;
	}
	got = values_of(room);
	for (uint64_t i = 0; i < lt_tensor_numel(room); i++)
		guards += got[i] == GUARD;
	ck_assert_uint_eq(guards, lt_tensor_numel(room));
}

static const enum lt_dtype dtypes[] = { LT_F32, LT_F64, LT_F16, LT_BF16 };

START_TEST(batches_are_scaled_and_added_in_any_layout)
{
	for (int i = 0; i < 16; i++)
		check_batches(dtypes[_i], i / 2, i & 1);
}
END_TEST

START_TEST(matrices_vectors_and_stepped_views_multiply)
{
	struct lt_compute_opts *opts = OPTS(lt_compute_opts, .stream = stream);
	struct lt_tensor *room, *a = matrices(&room, dtypes[_i], M, K, a_at, false);
	struct lt_tensor *b = matrices(&room, dtypes[_i], K, N, b_at, false);
	const double *got =
		values_of(MAKE(lt_matmul, part(a, "[1]"), part(b, "[2, :, ::2]"), 1, 0, opts));

	for (int i = 0; i < M * N / 2; i++)
		ck_assert(got[i] == product(1, 2, 2 * i / N, 2 * i % N));
	got = values_of(MAKE(lt_matmul, part(a, "[1]"), part(b, "[0, :, 5]"), 1, 0, opts));
	for (int i = 0; i < M; i++)
		ck_assert(got[i] == product(1, 0, i, 5));
}
END_TEST

START_TEST(f32_is_rounded_to_tf32_only_on_request)
{
	struct lt_compute_opts *opts = OPTS(lt_compute_opts, .stream = stream);
	struct lt_tensor *a =
		MAKE(lt_full, LAYOUT(LT_F32, 128, 128), GPU, lt_arg_real(1 + 0x1p-13), opts);
	struct lt_tensor *ones = MAKE(lt_full, LAYOUT(LT_F32, 128, 128), GPU, lt_arg_real(1), opts);
	double got = *values_of(MAKE(lt_matmul, a, ones, 1, 0, opts));

	ck_assert(got == 128 + 0x1p-6);
	opts->flags = LT_COMPUTE_TF32;
	got = *values_of(MAKE(lt_matmul, a, ones, 1, 0, opts));
	/* A real cuBLAS may, and need not. */
	ck_assert(got == 128 || (got == 128 + 0x1p-6 && !driver_symbol("fake_cuda")));
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	if (!has_cublas())
		skip("no cuBLAS");
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, batches_are_scaled_and_added_in_any_layout, 0,
			    ARRAY_SIZE(dtypes));
	tcase_add_loop_test(tests, matrices_vectors_and_stepped_views_multiply, 0,
			    ARRAY_SIZE(dtypes));
	tcase_add_test(tests, f32_is_rounded_to_tf32_only_on_request);
}
