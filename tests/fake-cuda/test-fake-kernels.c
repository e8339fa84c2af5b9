// SPDX-License-Identifier: MIT
/* What only the fake driver can show of kernels: traffic, launches, their absence, and faults. */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/gpu.h"
#include "fake.h"

#define SIDE ((int64_t)64)
#define COUNT ((size_t)(SIDE * SIDE))
#define ON_STREAM(...) OPTS(lt_compute_opts, .context = ctx, .stream = stream, __VA_ARGS__)

static struct fake_cuda *fake;
static const char *const why_no_kernels = "kernels do not load on cuda:0";

static struct lt_tensor *lazy_square(enum lt_dtype dtype)
{
	size_t size;
	char *data = pattern(dtype, COUNT, &size);

	save("m", typed_blob(dtype, COUNT, data, size, 1, 0));
	free(data);
	return MAKE(lt_tensor_reshape, keep(open_tensor("m", "t0", ctx)), (int64_t[]){ SIDE, SIDE },
		    2);
}

static struct lt_tensor *transposed(struct lt_tensor *t)
{
	return MAKE(lt_tensor_transpose, t, 0, 1);
}

static int cast_to(struct lt_tensor **t, struct lt_device device, enum lt_dtype dtype)
{
	int ret = lt_tensor_load(t, *t,
				 OPTS(lt_load_opts, .context = ctx, .device = device,
				      .stream = stream, .dtype = dtype),
				 &err);

	if (!ret)
		keep(*t);
	return ret;
}

static int load_into(struct lt_tensor *dest, struct lt_tensor *source)
{
	struct lt_load *load;
	int ret = lt_load_start(&load, &(struct lt_load_item){ .source = source, .dest = dest }, 1,
				OPTS(lt_load_opts, .context = ctx, .stream = stream), &err);

	if (ret)
		return ret;
	ret = lt_load_wait(load, LT_FOREVER, &err);
	lt_load_free(load);
	return ret;
}

static void check_pattern(const struct lt_tensor *t)
{
	size_t size;
	char *want = pattern(lt_tensor_dtype(t), COUNT, &size);

	check_bytes(data_of(t), want, size);
	free(want);
}

START_TEST(the_narrower_dtype_crosses_the_bus)
{
	enum lt_dtype here = _i & 1 ? LT_F32 : LT_BF16, there = _i & 1 ? LT_BF16 : LT_F32;
	struct lt_tensor *t;

	gpu_setup();
	t = lazy_square(here);
	t = _i & 2 ? transposed(t) : t;
	OK(cast_to(&t, GPU, there));
	ck_assert_uint_eq(fake->bytes_to_gpu, 2 * COUNT);
	t = _i & 2 ? transposed(t) : t;
	OK(cast_to(&t, CPU, here));
	/* A GPU that narrows also says, in 16 bytes, whether all values fitted. */
	ck_assert_uint_eq(fake->bytes_from_gpu, 2 * COUNT + (_i & 1 ? 0 : 16));
	ck_assert_int_eq(fake->pageable_copies, 0);
	check_pattern(t);
	gpu_teardown();
}
END_TEST

START_TEST(without_kernels_the_cpu_casts_and_the_rest_is_a_clear_error)
{
	struct lt_tensor *lazy, *t, *there, *host, *out;

	setenv("FAKE_CUDA_NO_KERNELS", "1", 1);
	gpu_setup();
	there = t = lazy = lazy_square(LT_BF16);
	OK(cast_to(&there, GPU, LT_F32));
	ck_assert_uint_eq(fake->bytes_to_gpu, 4 * COUNT);
	t = there;
	OK(cast_to(&t, CPU, LT_F4));
	check_pattern(t);
	t = transposed(MAKE(lt_tensor_load, transposed(lazy), NULL));
	OK(cast_to(&t, GPU, LT_F64));
	OK(cast_to(&t, CPU, LT_F64));
	check_pattern(t);
	host = MAKE(lt_tensor_new, LAYOUT(LT_F16, SIDE, 2 * SIDE), CPU);
	OK(load_into(part(host, "[:, ::2]"), there));
	check_pattern(copy_on(CPU, part(host, "[:, ::2]")));

	FAILS(load_into(transposed(there), lazy), -ENOTSUP, why_no_kernels);
	FAILS(load_into(part(host, "[:, ::2]"), transposed(there)), -ENOTSUP, why_no_kernels);
	FAILS(load_into(transposed(part(host, "[:, ::2]")), there), -ENOTSUP, why_no_kernels);
	FAILS(lt_unary(&out, LT_OP_NEG, there, NULL, &err), -ENOTSUP, why_no_kernels);
	FAILS(lt_reduce(&out, LT_REDUCE_SUM, there, NULL, 0, NULL, &err), -ENOTSUP, why_no_kernels);
	FAILS(lt_fill(there, lt_arg_real(1), NULL, &err), -ENOTSUP, why_no_kernels);
	ck_assert_int_eq(fake->launches, 0);
	gpu_teardown();
}
END_TEST

START_TEST(transposed_operands_cost_no_launch_of_their_own)
{
	struct lt_tensor *a, *c;

	gpu_setup();
	a = copy_on(GPU, lazy_square(LT_F32));
	c = copy_on(GPU, a);
	for (int i = 0; i < 8; i++) {
		OK(lt_matmul(NULL, i & 1 ? transposed(a) : a, i & 2 ? transposed(a) : a, 1, 1,
			     ON_STREAM(.dest = i & 4 ? transposed(c) : c), &err));
		CU(cuStreamSynchronize, stream);
		ck_assert_int_eq(fake->launches, i + 1);
	}
	gpu_teardown();
}
END_TEST

static struct {
	struct lt_tensor *lazy, *there, *indices;
} in;

static int widen_and_come_back(void)
{
	struct lt_tensor *t = in.lazy;
	int ret = cast_to(&t, GPU, LT_F32);

	if (!ret && !(ret = cast_to(&t, CPU, LT_F16)))
		check_pattern(t);
	return ret;
}

static int scatter_and_gather(void)
{
	struct lt_tensor *t = transposed(in.there);
	int ret = load_into(t, in.lazy);

	if (!ret && !(ret = cast_to(&t, CPU, LT_F64)))
		check_pattern(t);
	return ret;
}

static int kept(int ret, struct lt_tensor **t)
{
	if (!ret)
		keep(*t);
	return ret;
}

static int compute(void)
{
	struct lt_stats stats = { .size = sizeof(stats) };
	struct lt_compute_opts *opts = ON_STREAM();
	struct lt_tensor *t = in.there;
	double value, sum = 0, squares = 0;
	int ret;

	if ((ret = lt_unary(NULL, LT_OP_NEG, transposed(t), ON_STREAM(.dest = t), &err)) ||
	    (ret = kept(lt_gather_rows(&t, t, in.indices, opts, &err), &t)) ||
	    (ret = lt_tensor_stats(
		     &stats, t, OPTS(lt_stats_opts, .stream = stream, .flags = LT_STATS_HISTOGRAM),
		     &err)) ||
	    (ret = kept(lt_reduce(&t, LT_REDUCE_VARIANCE, t, NULL, 0, opts, &err), &t)))
		return ret;
	ret = lt_item(&value, t, opts, &err);
	/* Each gathered row is column 3, negated. */
	for (int64_t i = 0; i < SIDE; i++) {
		sum += pattern_at(i * SIDE + 3);
		squares += pattern_at(i * SIDE + 3) * pattern_at(i * SIDE + 3);
	}
	ck_assert(ret || fabs(value / (squares / SIDE - sum * sum / COUNT) - 1) < 1e-3);
	return ret;
}

static int gather_by_host_indices(void)
{
	struct lt_tensor *at = MAKE(lt_full, LAYOUT(LT_I32, 2), CPU, lt_arg_integer(3), NULL), *t;
	int ret = kept(lt_gather_rows(&t, in.there, at, ON_STREAM(), &err), &t);
	double value;

	if (!ret && !(ret = lt_item(&value, part(t, "[1, 5]"), ON_STREAM(), &err)))
		ck_assert(value == pattern_at(3 * SIDE + 5));
	return ret;
}

static int multiply(void)
{
	struct lt_tensor *stepped = part(in.there, "[::2, ::2]"), *t;
	int ret = kept(lt_matmul(&t, stepped, stepped, 1, 0, ON_STREAM(), &err), &t);
	double corner, want = 0;

	if (ret || (ret = lt_item(&corner, part(t, "[0, 0]"), ON_STREAM(), &err)))
		return ret;
	for (int64_t i = 0; i < SIDE; i += 2)
		want += pattern_at(i) * pattern_at(i * SIDE);
	ck_assert(corner == want);
	return 0;
}

static int (*const jobs[])(void) = { widen_and_come_back, scatter_and_gather, compute,
				     gather_by_host_indices, multiply };

/* A fence that cannot be set is made up for by a wait. Each job checks its own result. */
START_TEST(a_fault_in_any_driver_call_is_reported_or_harmless_and_leaks_nothing)
{
	enum { REPORTED = 10, ABSORBED, NOT_REACHED };
	int status, n = 0, absorbed = 0;

	do {
		n++;
		if (!fork()) {
			int ret;

			gpu_setup();
			in.there = in.lazy = lazy_square(LT_BF16);
			OK(cast_to(&in.there, GPU, LT_F32));
			in.indices = MAKE(lt_full, LAYOUT(LT_I32, 50), GPU, lt_arg_integer(3),
					  ON_STREAM());
			CU(cuStreamSynchronize, stream);
			fake->fail_call = fake->calls + n;
			fake->sticky = _i & 1;
			ret = jobs[_i / 2]();
			ck_assert_msg(!ret || ret == -EIO || ret == -ENOMEM, "%s", err.message);
			status = ret				? REPORTED :
				 fake->calls >= fake->fail_call ? ABSORBED :
								  NOT_REACHED;
			ck_assert(fake->calls >= fake->fail_call || !ret);
			fake->fail_call = 0;
			gpu_teardown();
			_exit(status);
		}
		ck_assert(wait(&status) > 0 && WIFEXITED(status));
		absorbed += WEXITSTATUS(status) == ABSORBED;
	} while (WEXITSTATUS(status) == REPORTED || WEXITSTATUS(status) == ABSORBED);
	ck_assert_int_eq(WEXITSTATUS(status), NOT_REACHED);
	ck_assert_int_gt(n - absorbed, 4);
}
END_TEST

void add_tests(TCase *tests)
{
	bool cublas;

	fake = driver_symbol("fake_cuda");
	if (!fake)
		skip("the fake driver is not on LD_LIBRARY_PATH");
	require_kernels();
	cublas = has_cublas();
	tcase_add_loop_test(tests, the_narrower_dtype_crosses_the_bus, 0, 4);
	tcase_add_test(tests, without_kernels_the_cpu_casts_and_the_rest_is_a_clear_error);
	/* Without cuBLAS, test-gpu-matmul shows as skipped. */
	if (cublas)
		tcase_add_test(tests, transposed_operands_cost_no_launch_of_their_own);
	tcase_add_loop_test(tests,
			    a_fault_in_any_driver_call_is_reported_or_harmless_and_leaks_nothing, 0,
			    2 * ((int)ARRAY_SIZE(jobs) - !cublas));
}
