// SPDX-License-Identifier: MIT
/* Saves and appends from GPU and pinned memory. It runs on a real GPU in the GPU kit. */
#include <unistd.h>

#include "../../support/gpu.h"
#include "../../support/saved.h"

#define SIZE (9 * MiB + 4)

static struct lt_device device_of(int i)
{
	return i % 2 ? PINNED : GPU;
}

/* Queues a copy that a real GPU gets to only after a while, and the fake as late as it can. */
static void copy_later(struct lt_tensor *to, struct lt_tensor *from)
{
	size_t size = lt_tensor_nbytes(to);

	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	if (lt_tensor_device(to).type == LT_DEVICE_CUDA)
		CU(cuMemcpyHtoDAsync, address_of(to), data_of(from), size, stream);
	else
		CU(cuMemcpyDtoHAsync, data_of(to), address_of(from), size, stream);
}

/* A tensor that will hold noise, once the stream has got that far. */
static struct lt_tensor *noise_to_come(const struct lt_layout *layout, int i)
{
	struct lt_tensor *from = copy_on(device_of(i + 1), noisy(layout, 1));
	struct lt_tensor *to = copy_on(device_of(i), noisy(layout, 2));

	copy_later(to, from);
	return to;
}

static void spoil(struct lt_tensor *t)
{
	CUstream other;

	if (lt_tensor_device(t).type != LT_DEVICE_CUDA) {
		memset(data_of(t), 0xdd, lt_tensor_nbytes(t));
		return;
	}
	CU(cuStreamCreate, &other, CU_STREAM_NON_BLOCKING);
	CU(cuMemsetD8Async, address_of(t), 0xdd, lt_tensor_nbytes(t), other);
	CU(cuStreamSynchronize, other);
	CU(cuStreamDestroy, other);
}

static struct lt_tensor *patterned(enum lt_dtype dtype)
{
	size_t size;
	char *data = pattern(dtype, 120000, &size);

	return MAKE(lt_tensor_wrap, data, size, LAYOUT(dtype, 300, 400),
		    OPTS(lt_wrap_opts, .release = free, .release_arg = data));
}

static void save_views(const char *path, uint64_t flags, struct lt_tensor *t)
{
	struct lt_save_item items[] = {
		{ .tensor = t, .name = "cast", .dtype = LT_F16 },
		AS("whole", t),
		AS("strided", part(t, "[1::3, 2::5]")),
		{ .tensor = MAKE(lt_tensor_transpose, t, 0, 1), .name = "turned", .dtype = LT_F64 },
		AS("wide", MAKE(lt_tensor_expand, part(t, "[7]"), (int64_t[]){ 9, -1 }, 2)),
		AS("scalar", part(t, "[2, 3]")),
		AS("empty", part(t, "[:0]")),
		AS("host", noisy(LAYOUT(LT_U8, 77), 0)),
	};

	OK(lt_file_save(path, items, ARRAY_SIZE(items),
			OPTS(lt_save_opts, .context = ctx, .stream = stream, .flags = flags),
			&err));
}

START_TEST(views_and_casts_give_the_file_that_the_host_gives)
{
	const struct target *to = &targets[(int[]){ 1, 3, 8 }[_i / 2]];
	struct lt_tensor *host = patterned(LT_F32);

	save_views(to->path, to->flags, host);
	ck_assert(!rename(to->path, "want"));
	save_views(to->path, to->flags, copy_on(device_of(_i), host));
	check_same_files(to->path, "want");
	check_values(stored(to->path, "cast"), data_of(patterned(LT_F16)), 240000);
}
END_TEST

START_TEST(a_save_comes_after_the_callers_stream)
{
	OK(lt_file_save("m.npy", ITEMS(AS("x", noise_to_come(LAYOUT(LT_U8, SIZE), _i))),
			OPTS(lt_save_opts, .context = ctx, .stream = stream), &err));
	check_stored_noise("m.npy", NULL, SIZE, 1);
}
END_TEST

START_TEST(a_captured_tensor_can_be_overwritten_from_any_stream)
{
	struct lt_tensor *t = noise_to_come(LAYOUT(LT_U8, SIZE), _i);
	struct lt_save *job;

	OK(lt_save_start(&job, "m.safetensors", ITEMS(AS("x", t)),
			 OPTS(lt_save_opts, .context = ctx, .stream = stream,
			      .snapshot_bytes = (uint64_t[]){ 1, SIZE / 2, SIZE }[_i / 2]),
			 &err));
	OK(lt_save_wait(job, LT_SAVE_CAPTURED, LT_FOREVER, &err));
	spoil(t);
	OK(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err));
	lt_save_free(job);
	check_stored_noise("m.safetensors", "x", SIZE, 1);
}
END_TEST

/* The fixture checks that nothing of the GPU's is left behind. */
START_TEST(a_cancelled_save_leaves_all_or_nothing)
{
	struct lt_tensor *t = noise_to_come(LAYOUT(LT_U8, SIZE), 0);
	struct lt_save *job;
	int ret;

	OK(lt_save_start(
		&job, "m.npy", ITEMS(AS("x", t)),
		OPTS(lt_save_opts, .context = ctx, .stream = stream, .snapshot_bytes = SIZE / 2),
		&err));
	lt_save_cancel(job);
	ret = lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err);
	lt_save_free(job);
	ck_assert(!ret || ret == -ECANCELED);
	check_folder(ret ? "" : "m.npy m.npy.ltsum");
}
END_TEST

START_TEST(rows_are_appended_after_the_callers_stream)
{
	struct lt_tensor *first = noise_to_come(LAYOUT(LT_F16, 5, 400), _i), *floats, *got;
	struct lt_appender *a;

	OK(lt_appender_open(&a, "m.npy", LAYOUT(LT_F16, 400),
			    OPTS(lt_appender_opts, .context = ctx, .stream = stream), &err));
	OK(lt_appender_write(a, first, &err));
	spoil(first);
	floats = copy_on(device_of(_i), patterned(LT_F32));
	OK(lt_appender_write(a, part(floats, "[0]"), &err));
	OK(lt_appender_write(a, part(floats, "[2::2]"), &err));
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);

	got = stored("m.npy", NULL);
	check_values(part(got, "[:5]"), data_of(noisy(LAYOUT(LT_F16, 5, 400), 1)), 4000);
	check_values(part(got, "[5:]"), data_of(copy_on(CPU, part(patterned(LT_F16), "[::2]"))),
		     120000);
}
END_TEST

START_TEST(a_writer_reads_each_tensor_after_its_stream)
{
	struct lt_declaration declared[] = { { "a", .dtype = LT_F16, 2, (int64_t[]){ 300, 400 } },
					     { "b", .dtype = LT_U8, 1, (int64_t[]){ SIZE } } };
	struct lt_tensor *late = noise_to_come(LAYOUT(LT_U8, SIZE), _i), *floats;
	struct lt_write_opts *rows = OPTS(lt_write_opts, .unit = LT_WRITE_ROWS);
	struct lt_writer *w;

	OK(lt_writer_open(&w, "m.safetensors", declared, 2, OPTS(lt_save_opts, .context = ctx),
			  &err));
	OK(lt_writer_write(w, (struct lt_str)STR("b"), late, OPTS(lt_write_opts, .stream = stream),
			   &err));
	spoil(late);
	floats = copy_on(device_of(_i), patterned(LT_F32));
	OK(lt_writer_write(w, (struct lt_str)STR("a"), part(floats, "[:7]"), rows, &err));
	OK(lt_writer_write(w, (struct lt_str)STR("a"), part(floats, "[7:]"), rows, &err));
	OK(lt_writer_commit(w, LT_FOREVER, &err));
	lt_writer_free(w);

	check_values(stored("m.safetensors", "a"), data_of(patterned(LT_F16)), 240000);
	check_stored_noise("m.safetensors", "b", SIZE, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, views_and_casts_give_the_file_that_the_host_gives, 0, 6);
	tcase_add_loop_test(tests, a_save_comes_after_the_callers_stream, 0, 2);
	tcase_add_loop_test(tests, a_captured_tensor_can_be_overwritten_from_any_stream, 0, 6);
	tcase_add_test(tests, a_cancelled_save_leaves_all_or_nothing);
	tcase_add_loop_test(tests, rows_are_appended_after_the_callers_stream, 0, 2);
	tcase_add_loop_test(tests, a_writer_reads_each_tensor_after_its_stream, 0, 2);
}
