// SPDX-License-Identifier: MIT
/* Batches that a GPU widens have the bits of those that the CPU does. It runs in the GPU kit. */
#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"

enum { ROWS = 640, CHANNELS = 2, WIDTH = 32, ROW = CHANNELS * WIDTH, BATCH = 16 };
enum factors { NONE, NUMBERS, TENSORS };
enum kind { PLAIN, STRIDED, WINDOWS, PADDED, PACKED, KINDS };

static const struct cast {
	enum lt_dtype from, to;
	enum factors factors;
} casts[] = {
	{ LT_U8, LT_F32, NONE },     { LT_U8, LT_F32, NUMBERS },  { LT_U8, LT_F32, TENSORS },
	{ LT_U8, LT_BF16, TENSORS }, { LT_I8, LT_F16, NUMBERS },  { LT_U16, LT_I64, NONE },
	{ LT_I32, LT_I64, NONE },    { LT_I16, LT_F64, TENSORS }, { LT_BOOL, LT_F32, NONE },
	{ LT_BF16, LT_F32, NONE },   { LT_F16, LT_F32, NUMBERS }, { LT_F8_E4M3, LT_BF16, NONE },
	{ LT_F32, LT_F64, NUMBERS }, { LT_F4, LT_F32, NONE },	  { LT_Q8_0, LT_F32, NONE },
};

static struct lt_tensor *wrap(void *data, size_t size, const struct lt_layout *layout)
{
	return MAKE(lt_tensor_wrap, data, size, layout,
		    OPTS(lt_wrap_opts, .release = free, .release_arg = data));
}

/* Noise, less the bit that could make a float a NaN, whose payload a GPU does not keep. */
static struct lt_tensor *new_source(enum lt_dtype dtype)
{
	size_t size = (size_t)ROWS * ROW * 4;
	char *data = noise(size, dtype);
	bool integer =
		lt_dtype_kind(dtype) == LT_KIND_SIGNED || lt_dtype_kind(dtype) == LT_KIND_UNSIGNED;

	for (size_t i = 0; i < size && !integer; i++)
		data[i] &= dtype == LT_BOOL ? 1 : ~0x40;
	return wrap(data, size, LAYOUT(dtype, ROWS, CHANNELS, WIDTH));
}

/* Samples of 0 to 4 rows. */
static struct lt_tensor *new_offsets(void)
{
	enum { SAMPLES = ROWS / 2 };
	int64_t *offsets = calloc(SAMPLES + 1, sizeof(*offsets));

	for (int i = 0; i < SAMPLES; i++)
		offsets[i + 1] = offsets[i] + i % 5;
	return wrap(offsets, (SAMPLES + 1) * sizeof(*offsets), LAYOUT(LT_I64, SAMPLES + 1));
}

static struct lt_arg for_each_channel(float first, float second)
{
	float *values =
		memcpy(malloc(2 * sizeof(float)), (float[]){ first, second }, 2 * sizeof(float));

	return (struct lt_arg){ .tensor = wrap(values, 2 * sizeof(float),
					       LAYOUT(LT_F32, CHANNELS, 1)) };
}

static struct lt_dataset *new_dataset(const struct cast *cast, enum kind kind)
{
	struct lt_tensor *source = new_source(cast->from), *offsets = new_offsets();
	struct lt_field field = {
		.size = sizeof(field),
		.name = "x",
		.shards = &source,
		.count = 1,
		.dtype = cast->to,
		.window = kind == WINDOWS ? 3 : 0,
		.offsets = kind >= PADDED ? &offsets : NULL,
		.flags = kind == PACKED ? LT_FIELD_PACKED : 0,
	};
	struct lt_dataset *set;

	if (kind == STRIDED && lt_dtype_block(cast->from) == 1)
		source = part(source, ":, :, 1:28:2");
	if (kind == PADDED)
		field.pad = lt_arg_integer(-100);
	if (cast->factors) {
		field.scale = cast->factors == TENSORS ? for_each_channel(0.017F, -3.3F) :
							 lt_arg_real(1 / 255.0);
		field.shift = cast->factors == TENSORS ? for_each_channel(-2.1F, 0.4F) :
							 lt_arg_real(-0.45);
	}
	OK(lt_dataset_new(&set, &field, 1, OPTS(lt_dataset_opts, .context = ctx), &err));
	return set;
}

static struct lt_loader *start(struct lt_dataset *set, struct lt_device device)
{
	struct lt_loader *loader;

	OK(lt_loader_new(&loader, set,
			 OPTS(lt_loader_opts, .batch_size = BATCH, .device = device,
			      .order = LT_ORDER_SHUFFLE, .depth = 2),
			 &err));
	return loader;
}

static void check_same(const struct lt_tensor *on_gpu, const struct lt_tensor *on_host)
{
	size_t size = lt_tensor_nbytes(on_host);
	char *got = malloc(size + 1);

	ck_assert(lt_tensor_nbytes(on_gpu) == size &&
		  lt_tensor_dtype(on_gpu) == lt_tensor_dtype(on_host));
	fetch(got, on_gpu);
	check_bytes(got, data_of(on_host), size);
	free(got);
}

static void compare_batches(const struct cast *cast, enum kind kind)
{
	struct lt_dataset *set = new_dataset(cast, kind);
	struct lt_loader *gpu = start(set, GPU), *cpu = start(set, CPU);
	struct lt_batch *got, *want;

	for (int step = 0; step < 5; step++) {
		ck_assert_msg(lt_loader_next(gpu, LT_FOREVER, &got, &err) == 1, "%s", err.message);
		ck_assert_msg(lt_loader_next(cpu, LT_FOREVER, &want, &err) == 1, "%s", err.message);
		check_same(lt_batch_tensor(got, "x"), lt_batch_tensor(want, "x"));
		if (kind >= PADDED)
			check_same(lt_batch_lengths(got, "x"), lt_batch_lengths(want, "x"));
		lt_batch_free(got);
		lt_batch_free(want);
	}
	lt_loader_free(gpu);
	lt_loader_free(cpu);
	lt_dataset_unref(set);
}

START_TEST(every_cast_gives_the_bits_of_the_cpu)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");

	for (size_t i = 0; i < ARRAY_SIZE(casts); i++) {
		long before = fake ? fake->launches : 0;

		compare_batches(&casts[i], _i);
		ck_assert_msg(!fake || fake->launches >= before + 5, "the CPU made cast %zu", i);
	}
}
END_TEST

START_TEST(a_widening_that_can_fail_is_left_to_the_cpu)
{
	struct lt_tensor *t =
		wrap(memcpy(malloc(4), (int16_t[]){ 7, -3 }, 4), 4, LAYOUT(LT_I16, 2));
	struct lt_field field = {
		.size = sizeof(field), .name = "x", .shards = &t, .count = 1, .dtype = LT_U32
	};
	struct lt_loader *loader;
	struct lt_dataset *set;
	struct lt_batch *batch;

	OK(lt_dataset_new(&set, &field, 1, NULL, &err));
	loader = start(set, GPU);
	ck_assert_int_eq(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ERANGE);
	ck_assert_msg(strstr(err.message, "its value -3 does not fit U32"), "%s", err.message);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

/* The rest need the fake. */

START_TEST(only_the_stored_bytes_cross)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");

	compare_batches(&(struct cast){ LT_U8, LT_F32, NUMBERS }, PLAIN);
	ck_assert_int_ge(fake->copies_to_gpu, 5);
	ck_assert_uint_eq(fake->bytes_to_gpu, (size_t)fake->copies_to_gpu * BATCH * ROW);
}
END_TEST

START_TEST(the_cpu_narrows_and_stands_in_for_missing_kernels)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");

	if (_i)
		setenv("FAKE_CUDA_NO_KERNELS", "1", 1);
	compare_batches(&(struct cast){ _i ? LT_U8 : LT_F32, LT_BF16, TENSORS }, PLAIN);
	ck_assert_int_eq(fake->launches, 0);
	ck_assert_uint_eq(fake->bytes_to_gpu, (size_t)fake->copies_to_gpu * BATCH * ROW * 2);
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, every_cast_gives_the_bits_of_the_cpu, 0, KINDS);
	tcase_add_test(tests, a_widening_that_can_fail_is_left_to_the_cpu);
	if (!driver_symbol("fake_cuda"))
		return;
	tcase_add_test(tests, only_the_stored_bytes_cross);
	tcase_add_loop_test(tests, the_cpu_narrows_and_stands_in_for_missing_kernels, 0, 2);
}
