// SPDX-License-Identifier: MIT
/* Loads and scans of views and casts, to and from a GPU. It runs on a real one in the GPU kit. */
#include "../../support/gpu.h"

static struct lt_tensor *lazy_pattern(enum lt_dtype dtype, size_t count, size_t copies)
{
	size_t size;
	char *data = pattern(dtype, count, &size);

	save("m", typed_blob(dtype, count, data, size, copies, 1));
	free(data);
	return keep(open_tensor("m", "t0", ctx));
}

static void check_pattern(struct lt_tensor *t)
{
	size_t size;
	char *want = pattern(lt_tensor_dtype(t), lt_tensor_numel(t), &size), *got = malloc(size);

	if (lt_tensor_device(t).type == LT_DEVICE_CUDA)
		fetch(got, t);
	else
		memcpy(got, data_of(t), size);
	check_bytes(got, want, size);
	free(got);
	free(want);
}

static struct lt_tensor *cast_to(struct lt_device device, enum lt_dtype dtype, struct lt_tensor *t,
				 uint64_t flags)
{
	return MAKE(lt_tensor_load, t,
		    OPTS(lt_load_opts, .context = ctx, .device = device, .stream = stream,
			 .dtype = dtype, .flags = flags));
}

START_TEST(casts_survive_every_hop_between_memories)
{
	uint64_t flags = _i ? LT_LOAD_STREAM_ORDERED : 0;
	struct lt_tensor *t = lazy_pattern(LT_BF16, 2200004, 1);
	const struct {
		struct lt_device device;
		enum lt_dtype dtype;
	} hops[] = {
		{ GPU, LT_F32 },    { CPU, LT_F16 }, { GPU, LT_F6_E2M3 }, { GPU, LT_I16 },
		{ PINNED, LT_F32 }, { GPU, LT_F4 },  { CPU, LT_U8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(hops); i++)
		check_pattern(t = cast_to(hops[i].device, hops[i].dtype, t, flags));
}
END_TEST

START_TEST(small_tensors_are_cast_side_by_side)
{
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_load *load;
	size_t count;

	lazy_pattern(LT_BF16, 1284, 300);
	items = open_items("m", &count, ctx);
	for (size_t i = 0; i < count; i++)
		items[i].dtype =
			(enum lt_dtype[]){ LT_F32, LT_BF16, LT_BF16, LT_F4, LT_F16 }[i % 5];
	if (_i)
		make_cold("m");
	OK(lt_load_start(&load, items, count, OPTS(lt_load_opts, .device = GPU), &err));
	for (size_t i = 0; i < count; i++) {
		ck_assert_int_eq(lt_load_next(load, LT_FOREVER, NULL, &tensor, &err), 1);
		check_pattern(keep(tensor));
	}
	lt_load_free(load);
	free_items(items, count);
}
END_TEST

static void load_into(struct lt_tensor *dest, struct lt_tensor *source)
{
	struct lt_load *load;

	OK(lt_load_start(&load, &(struct lt_load_item){ .source = source, .dest = dest }, 1,
			 OPTS(lt_load_opts, .context = ctx, .stream = stream), &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);
}

/* Elements that share bytes cannot be turned as they are, so these cross the bus already cast. */
START_TEST(a_packed_matrix_arrives_in_a_transposed_destination)
{
	const int64_t rows = 1001, columns = 1200;
	struct lt_tensor *flat = lazy_pattern(_i & 1 ? LT_F4 : LT_F6_E2M3, rows * columns, 1);
	struct lt_tensor *source = MAKE(lt_tensor_reshape, flat, (int64_t[]){ rows, columns }, 2);
	struct lt_tensor *room =
		MAKE(lt_tensor_new, LAYOUT(LT_F32, columns, rows), _i & 2 ? CPU : GPU);
	const float *got;

	load_into(MAKE(lt_tensor_transpose, room, 0, 1), _i & 2 ? copy_on(GPU, source) : source);
	got = data_of(copy_on(CPU, room));
	for (int64_t i = 0; i < rows * columns; i++)
		if (got[i] != (float)pattern_at((size_t)(i % rows * columns + i / rows)))
			ck_abort_msg("element %jd is %g", (intmax_t)i, got[i]);
}
END_TEST

START_TEST(a_load_with_casts_can_be_freed_at_any_point)
{
	struct lt_tensor *flat = lazy_pattern(LT_BF16, 4 * MiB, 1);
	struct lt_tensor *square = MAKE(lt_tensor_reshape, flat, (int64_t[]){ 2048, -1 }, 2);
	struct lt_load_item items[] = { { .source = flat },
					{ .source = MAKE(lt_tensor_transpose, square, 0, 1) } };
	struct lt_load *load;

	for (int delay = 0; delay < 3; delay++) {
		OK(lt_load_start(&load, items, 2,
				 OPTS(lt_load_opts, .device = GPU, .stream = stream,
				      .dtype = LT_F32, .flags = _i ? LT_LOAD_STREAM_ORDERED : 0),
				 &err));
		lt_load_wait(load, delay, NULL);
		lt_load_free(load);
	}
}
END_TEST

START_TEST(random_views_arrive_right)
{
	for (int i = 0; i < 30; i++)
		check_random_view(30 * (uint64_t)_i + i, ctx, true);
}
END_TEST

START_TEST(any_size_of_chunk_gives_the_same_bytes)
{
	lt_context_unref(ctx);
	OK(lt_context_new(&ctx,
			  OPTS(lt_context_opts, .chunk_bytes = (size_t[]){ 1, 3, 64 }[_i] * MiB),
			  &err));
	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	for (int cold = 0; cold < 4; cold++) {
		if (cold & 1)
			make_cold("m");
		check_model("m", OPTS(lt_load_opts, .context = ctx, .device = cold & 2 ? GPU : CPU),
			    NULL, cold & 2 ? fetch : NULL);
	}
	for (int i = 0; i < 20; i++)
		check_random_view(5000 + 20 * (uint64_t)_i + i, ctx, true);
}
END_TEST

START_TEST(arrays_on_a_gpu_are_filled_by_name)
{
	struct lt_array array = { "t*", NULL, LT_F32, 2, { 3, 1000 }, LT_ARRAY_STACKED };
	struct lt_tensor *memory = MAKE(lt_tensor_new, LAYOUT(LT_F32, 3, 1000), GPU);
	struct lt_file *file;

	lazy_pattern(LT_BF16, 1000, 3);
	array.data = data_of(memory);
	OK(lt_file_open(&file, "m", NULL, &err));
	OK(lt_file_load_into(file, &array, 1,
			     OPTS(lt_load_opts, .context = ctx, .device = GPU, .stream = stream),
			     &err));
	lt_file_unref(file);
	for (int i = 0; i < 3; i++)
		check_pattern(MAKE(lt_tensor_select, memory, 0, i));
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, casts_survive_every_hop_between_memories, 0, 2);
	tcase_add_test(tests, arrays_on_a_gpu_are_filled_by_name);
	tcase_add_loop_test(tests, small_tensors_are_cast_side_by_side, 0, 2);
	tcase_add_loop_test(tests, a_packed_matrix_arrives_in_a_transposed_destination, 0, 4);
	tcase_add_loop_test(tests, a_load_with_casts_can_be_freed_at_any_point, 0, 2);
	tcase_add_loop_test(tests, random_views_arrive_right, 0, seed_count(210) / 30);
	tcase_add_loop_test(tests, any_size_of_chunk_gives_the_same_bytes, 0, 3);
}
