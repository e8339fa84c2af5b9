// SPDX-License-Identifier: MIT
/* A GPU dequantises as the portable kernels do. It runs on a real one in the GPU kit. */
#include <math.h>

#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"

#define ON_GPU(...) OPTS(lt_compute_opts, .context = ctx, .stream = stream, __VA_ARGS__)

enum { WIDTH = 768 };

/* Random bytes, so that scales of every size are among them, and NaN too. At an odd offset. */
static struct lt_tensor *lazy_noise(enum lt_dtype dtype, int64_t rows)
{
	size_t size = 1 + lt_dtype_nbytes(dtype, rows * WIDTH);
	char *data = noise(size, dtype);
	struct lt_tensor *t;
	struct lt_file *file;

	write_file("m", data, size);
	free(data);
	OK(lt_file_open(&file, "m",
			OPTS(lt_file_opts, .context = ctx, .raw = LAYOUT(dtype, rows, WIDTH),
			     .raw_offset = 1),
			&err));
	t = MAKE(lt_file_tensor_at, file, 0);
	lt_file_unref(file);
	return t;
}

static struct lt_tensor *load_as(struct lt_device device, enum lt_dtype dtype, struct lt_tensor *t)
{
	return MAKE(lt_tensor_load, t,
		    OPTS(lt_load_opts, .context = ctx, .device = device, .stream = stream,
			 .dtype = dtype, .flags = LT_LOAD_SATURATE));
}

/* Bit for bit, but for which NaN. F32 holds each dtype that is tried exactly. */
static void check_values(struct lt_tensor *got, struct lt_tensor *source, struct lt_context *host)
{
	struct lt_tensor *want =
		MAKE(lt_tensor_load, source,
		     OPTS(lt_load_opts, .context = host, .dtype = lt_tensor_dtype(got),
			  .flags = LT_LOAD_SATURATE));
	const float *a = data_of(load_as(CPU, LT_F32, copy_on(CPU, got)));
	const float *b = data_of(load_as(CPU, LT_F32, want));

	for (uint64_t i = 0, count = lt_tensor_numel(want); i < count; i++)
		if (isnan(b[i]) ? !isnan(a[i]) : a[i] != b[i] || !signbit(a[i]) != !signbit(b[i]))
			ck_abort_msg("%s as %s: element %ju is %a, not %a",
				     lt_dtype_name(lt_tensor_dtype(source)),
				     lt_dtype_name(lt_tensor_dtype(got)), (uintmax_t)i, a[i], b[i]);
}

/* The context's own instruction set is checked on the way, as the kit has no other such test. */
START_TEST(every_type_has_the_values_of_the_portable_kernels)
{
	static const enum lt_dtype dtypes[] = { LT_F32, LT_F16, LT_BF16, LT_F8_E4M3, LT_I16 };
	struct lt_tensor *lazy = lazy_noise(_i, 40), *blocks = copy_on(GPU, lazy), *turned;
	struct lt_context *portable;

	check_bytes(data_of(copy_on(CPU, blocks)), data_of(copy_on(CPU, lazy)),
		    lt_tensor_nbytes(lazy));
	turned = MAKE(lt_tensor_new, LAYOUT(LT_F32, WIDTH, 40), GPU);
	turned = MAKE(lt_tensor_transpose, turned, 0, 1);
	if (!lt_dtype_casts(_i, LT_F32)) {
		FAILS(lt_copy(NULL, blocks, ON_GPU(.dest = turned), &err), -ENOTSUP, "as stored");
		return;
	}
	OK(lt_context_new(&portable, OPTS(lt_context_opts, .isa = LT_ISA_PORTABLE), &err));
	for (size_t i = 0; i < ARRAY_SIZE(dtypes); i++)
		check_values(load_as(GPU, dtypes[i], lazy), lazy, portable);
	check_values(load_as(CPU, LT_F32, lazy), lazy, portable);
	check_values(MAKE(lt_copy, blocks, ON_GPU(.dest = turned)), lazy, portable);
	check_values(load_as(GPU, LT_F16, part(blocks, "1::3, 256:")), part(lazy, "1::3, 256:"),
		     portable);
	check_values(MAKE(lt_copy, part(blocks, "1::3, 256:"), ON_GPU(.dtype = LT_BF16)),
		     part(lazy, "1::3, 256:"), portable);
	lt_context_unref(portable);
}
END_TEST

/* Enough blocks to index every point in the GPU's own copy of the tables. */
START_TEST(every_point_of_a_lattice_is_the_same_on_a_gpu)
{
	static const enum lt_dtype lattices[] = { LT_IQ1_S, LT_IQ2_XXS, LT_IQ2_XS,
						  LT_IQ2_S, LT_IQ3_XXS, LT_IQ3_S };
	struct lt_tensor *lazy = lazy_noise(lattices[_i], 600);

	check_values(MAKE(lt_copy, copy_on(GPU, lazy), ON_GPU(.dtype = LT_F32)), lazy, ctx);
}
END_TEST

/* Of more than one chunk. Only the fake driver counts what it copies. */
START_TEST(only_the_blocks_cross_the_bus)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");
	struct lt_tensor *lazy = part(lazy_noise(LT_Q8_0, 5300), _i ? ":, 32:" : "..."), *t;

	if (_i)
		make_cold("m");
	t = load_as(GPU, LT_BF16, lazy);
	ck_assert(!fake || fake->bytes_to_gpu == lt_tensor_nbytes(lazy));
	check_values(t, lazy, ctx);
}
END_TEST

START_TEST(blocks_leave_a_gpu_as_they_are)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");
	struct lt_tensor *lazy = lazy_noise(LT_Q4_K, 40), *blocks = copy_on(GPU, lazy);
	struct lt_tensor *t = load_as(CPU, LT_F32, part(blocks, "::2, 256:"));

	ck_assert(!fake || fake->bytes_from_gpu == lt_tensor_nbytes(part(lazy, "::2, 256:")));
	check_values(t, part(lazy, "::2, 256:"), ctx);
}
END_TEST

/* A real driver ignores the variable. */
START_TEST(with_no_kernels_the_cpu_dequantises)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");
	struct lt_tensor *lazy = lazy_noise(LT_Q6_K, 40), *view = part(lazy, "::2, :512");

	setenv("FAKE_CUDA_NO_KERNELS", "1", 1);
	check_values(load_as(GPU, LT_F16, lazy), lazy, ctx);
	check_values(load_as(GPU, LT_F32, view), view, ctx);
	check_values(load_as(CPU, LT_F32, copy_on(GPU, view)), view, ctx);
	ck_assert(!fake || !fake->launches);
}
END_TEST

START_TEST(statistics_are_the_same_on_a_gpu)
{
	struct lt_tensor *lazy = lazy_noise(_i ? LT_IQ2_S : LT_Q5_K, 40);
	struct lt_stats a = { .size = sizeof(a) }, b = a;

	OK(lt_tensor_stats(&a, copy_on(GPU, lazy), OPTS(lt_stats_opts, .stream = stream), &err));
	OK(lt_tensor_stats(&b, lazy, NULL, &err));
	ck_assert(a.count == b.count && a.nan == b.nan && a.negative == b.negative);
	ck_assert(a.min == b.min && a.max == b.max);
	ck_assert_double_eq_tol(a.std, b.std, 1e-5 * b.std);
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, every_type_has_the_values_of_the_portable_kernels, LT_Q4_0,
			    LT_Q2_0 + 1);
	tcase_add_loop_test(tests, every_point_of_a_lattice_is_the_same_on_a_gpu, 0, 6);
	tcase_add_loop_test(tests, only_the_blocks_cross_the_bus, 0, 2);
	tcase_add_test(tests, blocks_leave_a_gpu_as_they_are);
	tcase_add_test(tests, with_no_kernels_the_cpu_dequantises);
	tcase_add_loop_test(tests, statistics_are_the_same_on_a_gpu, 0, 2);
}
