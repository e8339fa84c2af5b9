// SPDX-License-Identifier: MIT
/*
 * Loads to and from a GPU. The same program runs on the fake driver and, in the GPU kit, on a real
 * one.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/gpu.h"

#define SIZE (21 * MiB + 5)

static struct lt_tensor *lazy_noise(void)
{
	save("m", model_blob((size_t[]){ SIZE }, 1));
	return open_tensor("m", "t0", ctx);
}

static struct lt_tensor *load_to(struct lt_tensor *source, struct lt_device device)
{
	struct lt_tensor *out;

	OK(lt_tensor_load(&out, source,
			  OPTS(lt_load_opts, .context = ctx, .device = device, .stream = stream),
			  &err));
	ck_assert_int_eq(lt_tensor_device(out).type, device.type);
	return out;
}

static struct lt_tensor *callers_memory(size_t size)
{
	struct lt_tensor *t;

	OK(lt_tensor_new(&t, LAYOUT(LT_U8, (int64_t)size), GPU, &err));
	return t;
}

/* Queues a fill that a real GPU gets to only after a while, and the fake as late as it can. */
static void fill_later(struct lt_tensor *t, unsigned char value)
{
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemsetD8Async, address_of(t), value, lt_tensor_nbytes(t), stream);
}

START_TEST(a_model_arrives_whole)
{
	struct lt_context *small;

	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	if (_i & 1)
		make_cold("m");
	/* With three slots, each is reused many times. */
	OK(lt_context_new(
		&small,
		OPTS(lt_context_opts, .staging_bytes = 16 * MiB, .engine = LT_ENGINE_THREADS),
		&err));
	check_model("m", OPTS(lt_load_opts, .context = _i & 2 ? small : ctx, .device = GPU), NULL,
		    fetch);
	check_model("m", OPTS(lt_load_opts, .context = _i & 2 ? small : ctx, .device = PINNED),
		    NULL, NULL);
	lt_context_unref(small);
}
END_TEST

START_TEST(swapped_transposed_and_compressed_arrays_arrive_plain)
{
	struct blob members[] = { counting_npy(1700, 1500), counting_npy(2000000, 1),
				  counting_npy(5, 7) };
	struct lt_load_item *items;
	size_t count;

	save("z", zip_blob(members, 3, _i ? DEFLATED : STORED));
	items = open_items("z", &count, ctx);
	for (size_t i = 0; i < count; i++) {
		char *copy = malloc(lt_tensor_nbytes(items[i].source));

		items[i].dest = load_to(items[i].source, GPU);
		fetch(copy, items[i].dest);
		check_counting(copy, 0, lt_tensor_nbytes(items[i].source));
		free(copy);
	}
	free_items(items, count);
}
END_TEST

START_TEST(a_tensor_survives_every_hop_between_memories)
{
	const struct lt_device cpu = { 0 },
			       hops[] = { GPU, cpu, GPU, GPU, PINNED, GPU, PINNED, cpu, PINNED };
	struct lt_tensor *next, *lazy = lazy_noise(), *t;

	OK(lt_tensor_map(&t, lazy, 0, &err));
	for (size_t i = 0; i < ARRAY_SIZE(hops); i++, t = next) {
		next = load_to(t, hops[i]);
		lt_tensor_unref(t);
		if (hops[i].type == LT_DEVICE_CUDA)
			check_gpu_noise(next, 0);
		else
			check_noise(data_of(next), SIZE, 0);
	}
	lt_tensor_unref(t);
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(writes_to_the_callers_memory_wait_for_the_callers_stream)
{
	struct lt_tensor *whole = callers_memory(SIZE + 2);
	struct lt_load_item item = { .source = lazy_noise() };
	unsigned char *copy = malloc(SIZE + 2);
	struct lt_load *load;

	OK(lt_tensor_wrap(&item.dest, (char *)data_of(whole) + 1, SIZE, LAYOUT(LT_U8, SIZE),
			  OPTS(lt_wrap_opts, .device = GPU), &err));
	fill_later(whole, 0xee);
	OK(lt_load_start(&load, &item, 1, OPTS(lt_load_opts, .stream = stream), &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);

	fetch(copy, whole);
	ck_assert(copy[0] == 0xee && copy[SIZE + 1] == 0xee);
	check_noise(copy + 1, SIZE, 0);
	free(copy);
	lt_tensor_unref(item.source);
	lt_tensor_unref(item.dest);
	lt_tensor_unref(whole);
}
END_TEST

START_TEST(reads_from_the_callers_memory_wait_for_the_callers_stream)
{
	struct lt_tensor *back, *t = callers_memory(SIZE);
	char *want = malloc(SIZE);
	struct lt_scan *scan;
	struct lt_span span;
	size_t total = 0;

	fill_later(t, 1);
	back = load_to(t, (struct lt_device){ 0 });
	check_bytes(data_of(back), memset(want, 1, SIZE), SIZE);

	fill_later(t, 2);
	memset(want, 2, SIZE);
	OK(lt_scan_start(&scan, &t, 1, OPTS(lt_scan_opts, .context = ctx, .stream = stream), &err));
	for (; lt_scan_next(scan, LT_FOREVER, &span, &err) > 0; total += span.nbytes)
		check_bytes(span.data, want, span.nbytes);
	ck_assert_uint_eq(total, SIZE);
	lt_scan_free(scan);
	lt_tensor_unref(back);
	lt_tensor_unref(t);
	free(want);
}
END_TEST

START_TEST(refilling_a_pinned_buffer_waits_for_the_callers_stream)
{
	struct lt_tensor *copy = callers_memory(SIZE);
	struct lt_load_item item = { .source = lazy_noise() };
	char *earlier = noise(SIZE, 9);
	struct lt_load *load;

	OK(lt_tensor_new(&item.dest, LAYOUT(LT_U8, SIZE), PINNED, &err));
	memcpy(data_of(item.dest), earlier, SIZE);
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemcpyHtoDAsync, address_of(copy), data_of(item.dest), SIZE, stream);
	OK(lt_load_start(&load, &item, 1, OPTS(lt_load_opts, .stream = stream), &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);

	check_gpu_noise(copy, 9);
	check_noise(data_of(item.dest), SIZE, 0);
	free(earlier);
	lt_tensor_unref(item.source);
	lt_tensor_unref(item.dest);
	lt_tensor_unref(copy);
}
END_TEST

START_TEST(small_neighbours_arrive_whole)
{
	size_t sizes[600];

	/* Multiples of 256 lie back to back on the GPU too, and share a copy. */
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		sizes[i] = i % 7 ? 256 * (i % 90) : i;
	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	check_model("m", OPTS(lt_load_opts, .context = ctx, .device = GPU), NULL, fetch);
}
END_TEST

START_TEST(a_busy_stream_blocks_neither_the_host_nor_other_loads)
{
	struct lt_load_item item = { .source = lazy_noise(), .dest = callers_memory(SIZE) };
	struct lt_load_opts *opts = OPTS(lt_load_opts, .stream = stream);
	struct lt_load *ordered, *plain, *crowd[12];
	struct lt_tensor *t;

	/* Pin enough staging first: a driver may hold that call up behind a busy stream. */
	OK(lt_context_prepare(ctx, GPU, &err));
	close_gate(stream);
	OK(lt_load_start(&plain, &item, 1, opts, &err));
	FAILS(lt_load_next(plain, 50, NULL, &t, &err), -EAGAIN, "not ready");
	ck_assert(!readable(lt_load_fd(plain, &err), 0));
	opts->flags = LT_LOAD_STREAM_ORDERED;
	OK(lt_load_start(&ordered, &item, 1, opts, &err));
	ck_assert_int_eq(lt_load_next(ordered, 30000, NULL, &t, &err), 1);
	FAILS(lt_load_wait(ordered, 0, &err), -EAGAIN, "not ready");
	/* Together these want more slots than there are. */
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
		OK(lt_load_start(&crowd[i], &item, 1, opts, &err));
	check_model("m", OPTS(lt_load_opts, .context = ctx), NULL, NULL);
	open_gate();
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++) {
		OK(lt_load_wait(crowd[i], LT_FOREVER, &err));
		lt_load_free(crowd[i]);
	}
	check_gpu_noise(t, 0);

	lt_load_free(ordered);
	lt_load_free(plain);
	lt_tensor_unref(t);
	lt_tensor_unref(item.source);
	lt_tensor_unref(item.dest);
}
END_TEST

START_TEST(stream_ordered_results_are_right_on_the_stream)
{
	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	check_model("m",
		    OPTS(lt_load_opts, .context = ctx, .device = GPU, .stream = stream,
			 .flags = LT_LOAD_STREAM_ORDERED),
		    NULL, fetch);
}
END_TEST

START_TEST(a_fence_keeps_memory_until_the_stream_has_used_it)
{
	struct lt_tensor *lazy = lazy_noise(), *t = load_to(lazy, PINNED),
			 *copy = callers_memory(SIZE);

	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemcpyHtoDAsync, address_of(copy), data_of(t), SIZE, stream);
	for (int i = 0; i < 3; i++)
		OK(lt_tensor_fence(t, stream, &err));
	lt_tensor_unref(t);
	check_gpu_noise(copy, 0);
	lt_tensor_unref(copy);
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(a_load_can_be_freed_at_any_point)
{
	struct lt_load_opts *opts = OPTS(lt_load_opts, .device = GPU, .stream = stream,
					 .flags = _i ? LT_LOAD_STREAM_ORDERED : 0);
	struct lt_load_item *items;
	struct lt_load *load;
	size_t count;

	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	items = open_items("m", &count, ctx);
	for (size_t taken = 0; taken < count; taken += 2) {
		OK(lt_load_start(&load, items, count, opts, &err));
		for (size_t i = 0; i < taken; i++)
			ck_assert_int_eq(lt_load_next(load, LT_FOREVER, NULL, NULL, &err), 1);
		lt_load_free(load);
	}
	free_items(items, count);
	opts->context = ctx;
	check_model("m", opts, NULL, fetch);
}
END_TEST

START_TEST(what_a_gpu_cannot_do_is_a_clear_error)
{
	struct lt_layout *strided = LAYOUT(LT_U8, 4);
	struct lt_tensor *t, *out;
	int status;

	FAILS(lt_tensor_new(&t, LAYOUT(LT_U8, 1L << 45), GPU, &err), -ENOMEM,
	      "cannot allocate 35184372088832 bytes on cuda:0");
	FAILS(lt_device_init((struct lt_device){ LT_DEVICE_CUDA, 63 }, &err), -ENODEV,
	      "cannot use cuda:63: the driver sees");
	strided->strides = (int64_t[]){ 2 };
	OK(lt_tensor_new(&t, strided, GPU, &err));
	FAILS(lt_sort(&out, t, 0, NULL, &err), -ENOTSUP, "sort: it has no CUDA form");

	if (!fork()) {
		lt_tensor_unref(t);
		FAILS(lt_device_init(GPU, &err), -ENODEV, "does not survive a fork");
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && !status);
	lt_tensor_unref(t);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, a_model_arrives_whole, 0, 4);
	tcase_add_loop_test(tests, swapped_transposed_and_compressed_arrays_arrive_plain, 0, 2);
	tcase_add_test(tests, a_tensor_survives_every_hop_between_memories);
	tcase_add_test(tests, writes_to_the_callers_memory_wait_for_the_callers_stream);
	tcase_add_test(tests, reads_from_the_callers_memory_wait_for_the_callers_stream);
	tcase_add_test(tests, refilling_a_pinned_buffer_waits_for_the_callers_stream);
	tcase_add_test(tests, small_neighbours_arrive_whole);
	tcase_add_test(tests, a_busy_stream_blocks_neither_the_host_nor_other_loads);
	tcase_add_test(tests, stream_ordered_results_are_right_on_the_stream);
	tcase_add_test(tests, a_fence_keeps_memory_until_the_stream_has_used_it);
	tcase_add_loop_test(tests, a_load_can_be_freed_at_any_point, 0, 2);
	tcase_add_test(tests, what_a_gpu_cannot_do_is_a_clear_error);
}
