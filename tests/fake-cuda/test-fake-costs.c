// SPDX-License-Identifier: MIT
/* A load's fixed costs, as far as they can be counted: driver calls, allocations and threads. */
#include <dirent.h>
#include <unistd.h>

#include "../support/gpu.h"
#include "fake.h"

#define ONTO_GPU(...) \
	OPTS(lt_load_opts, .context = ctx, .device = GPU, .stream = stream, __VA_ARGS__)

static struct fake_cuda *fake, before;
#define MADE(counter) (fake->counter - before.counter)

/* Changes whenever a thread starts or ends. */
static long sum_of_thread_ids(void)
{
	DIR *tasks = opendir("/proc/self/task");
	long sum = 0;

	ck_assert_ptr_nonnull(tasks);
	for (struct dirent *task; (task = readdir(tasks));)
		sum += strtol(task->d_name, NULL, 10);
	closedir(tasks);
	return sum;
}

static void use_context(const struct lt_context_opts *opts)
{
	lt_context_unref(ctx);
	OK(lt_context_new(&ctx, opts, &err));
}

static void save_model(size_t size, size_t count)
{
	size_t *sizes = calloc(count, sizeof(*sizes));

	for (size_t i = 0; i < count; i++)
		sizes[i] = size;
	save("m", model_blob(sizes, count));
	free(sizes);
}

/* Counts from its start to its end. */
static void load_model(const struct lt_load_opts *opts)
{
	size_t count;
	struct lt_load_item *items = open_items("m", &count, ctx);
	struct lt_load *load;

	before = *fake;
	OK(lt_load_start(&load, items, count, opts, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);
	free_items(items, count);
}

START_TEST(a_first_load_pins_in_few_calls_and_a_small_one_pins_little)
{
	use_context(OPTS(lt_context_opts, .threads = 16));
	save_model(KiB, 1);
	load_model(ONTO_GPU());
	ck_assert_uint_lt(fake->pinned_bytes, 5 * MiB);
	save_model(32 * MiB, 5);
	load_model(ONTO_GPU());
	ck_assert_int_le(fake->registrations, 6);
	ck_assert(fake->pinned_bytes > 100 * MiB && fake->most_pinned_bytes <= 128 * MiB);
	ck_assert_int_le(MADE(allocations_made), 5);
}
END_TEST

START_TEST(a_prepared_context_has_nothing_left_to_make_but_the_tensors)
{
	long threads;

	use_context(OPTS(lt_context_opts, .threads = 16));
	save_model(16 * MiB, 8);
	hold_warm("m");
	OK(lt_context_prepare(ctx, GPU, &err));
	ck_assert_int_le(fake->registrations_made, 6);
	threads = sum_of_thread_ids();
	load_model(ONTO_GPU(.flags = _i ? LT_LOAD_STREAM_ORDERED : 0));
	ck_assert(!MADE(registrations_made) && !MADE(streams_made) && !MADE(events_made) &&
		  !MADE(whole_gpu_waits));
	ck_assert_int_eq(sum_of_thread_ids(), threads);
	ck_assert_int_eq(MADE(allocations_made), 4);
	/* 32 chunks, 4 more as the first are short, and each slab's edge cuts one. */
	ck_assert_int_le(MADE(copies_to_gpu), 32 + 4 + 3);
	/* A copy, an event and a wait for each; the slabs; and a look at the copy queue's stream.
	 */
	ck_assert_int_le(MADE(operations), 3 * MADE(copies_to_gpu) + 4 + 1);
	release_warm();
}
END_TEST

START_TEST(preparing_loads_every_kernel)
{
	struct lt_tensor *t;

	OK(lt_context_prepare(ctx, GPU, &err));
	fake->hidden_waits = true;
	close_gate(stream);
	t = MAKE(lt_tensor_load, noise_tensor(MiB, 0),
		 OPTS(lt_load_opts, .context = ctx, .device = GPU, .dtype = LT_F32));
	MAKE(lt_reduce, LT_REDUCE_SUM, t, NULL, 0, OPTS(lt_compute_opts, .context = ctx));
	ck_assert_int_ge(fake->launches, 2);
	open_gate();
}
END_TEST

/* As a loop over get_tensor() does, into the library's memory or into a framework's. */
START_TEST(one_small_tensor_costs_a_few_calls_and_makes_nothing)
{
	enum { LOADS = 50 };
	struct lt_load_item item = { .dest = _i ? MAKE(lt_tensor_new, LAYOUT(LT_U8, 4 * KiB), GPU) :
						  NULL };
	struct lt_load *load;
	long threads = 0;

	use_context(OPTS(lt_context_opts, .threads = 1));
	save_model(4 * KiB, 1);
	hold_warm("m");
	item.source = keep(open_tensor("m", "t0", ctx));
	for (int i = 0; i <= LOADS; i++) {
		OK(lt_load_start(&load, &item, 1, ONTO_GPU(), &err));
		OK(lt_load_wait(load, LT_FOREVER, &err));
		lt_load_free(load);
		if (!i) {
			before = *fake;
			threads = sum_of_thread_ids();
		}
	}
	ck_assert(!MADE(registrations_made) && !MADE(streams_made) && !MADE(events_made) &&
		  !MADE(allocations_made));
	ck_assert_int_eq(sum_of_thread_ids(), threads);
	/* Following the caller's stream takes three more. */
	ck_assert_int_eq(MADE(operations), LOADS * (_i ? 7 : 4));
	release_warm();
}
END_TEST

START_TEST(chunk_bytes_sets_the_size_of_the_copies)
{
	size_t chunk = (size_t[]){ MiB, 2 * MiB, 8 * MiB }[_i], steps = chunk / (512 * KiB);

	use_context(OPTS(lt_context_opts, .chunk_bytes = chunk));
	save_model(96 * MiB, 1);
	load_model(ONTO_GPU());
	/* The first ones grow by 512 KiB each, which takes half as many again. */
	ck_assert_int_eq(MADE(copies_to_gpu), 96 * MiB / chunk + steps / 2);
	check_model("m", ONTO_GPU(), NULL, fetch);
}
END_TEST

/* Cuts tensors from segments, as PyTorch's allocator does. */
struct segments {
	size_t size, used;
	struct lt_tensor *last;
};

static int cut_from_segment(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
			    enum lt_dtype dtype, void *arg)
{
	struct segments *s = arg;
	size_t count = lt_tensor_numel(source), size = lt_dtype_nbytes(dtype, count);

	if (!s->last || s->used + size > s->size) {
		s->last = MAKE(lt_tensor_new, LAYOUT(LT_U8, (int64_t)s->size), GPU);
		s->used = 0;
	}
	s->used += size;
	return lt_tensor_wrap(out, (char *)data_of(s->last) + s->used - size, size,
			      LAYOUT(dtype, (int64_t)count), OPTS(lt_wrap_opts, .device = GPU),
			      &err);
}

/* The segments are adjacent, and the fake aborts if a copy goes from one into the next. */
START_TEST(neighbours_share_a_copy_within_each_allocation)
{
	enum { COUNT = 2048, ELEMENTS = 512 };
	enum lt_dtype dtype = (enum lt_dtype[]){ LT_F32, LT_BF16, LT_F64 }[_i / 2];
	struct segments segments = { .size = 512 * KiB };
	struct lt_load_opts *opts =
		ONTO_GPU(.dtype = dtype, .alloc = _i % 2 ? cut_from_segment : NULL,
			 .alloc_arg = &segments, .flags = LT_LOAD_OVERLAP_ALLOC);
	size_t size, count, index;
	char *data = pattern(LT_F32, ELEMENTS, &size), *want, got[ELEMENTS * 8];
	struct lt_load_item *items;
	struct lt_load *load;
	struct lt_tensor *t;

	fake->adjacent = true;
	save("m", typed_blob(LT_F32, ELEMENTS, data, size, COUNT, 0));
	want = pattern(dtype, ELEMENTS, &size);
	items = open_items("m", &count, ctx);
	OK(lt_load_start(&load, items, count, opts, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	/* At most 256 tensors to a chunk, and 16 segments. */
	ck_assert_int_le(fake->copies_to_gpu, 10 + 16);
	while (lt_load_next(load, 0, &index, &t, &err) > 0) {
		fetch(got, keep(t));
		check_bytes(got, want, size);
		count--;
	}
	ck_assert_uint_eq(count, 0);
	lt_load_free(load);
	free_items(items, COUNT);
	free(data);
	free(want);
}
END_TEST

/* The first chunk has every slab within reach allocated, and the last slab is beyond it. */
START_TEST(slabs_are_allocated_ahead_of_the_reads_but_not_all_at_once)
{
	struct lt_load_item items[8];
	struct lt_tensor *whole, *dest = MAKE(lt_tensor_new, LAYOUT(LT_U8, 1), GPU);
	struct lt_load *load;

	use_context(OPTS(lt_context_opts, .staging_bytes = 32 * MiB));
	save_model(33 * MiB, 1);
	whole = keep(open_tensor("m", "t0", ctx));
	/* The caller's tensor holds the load up behind the gate, after its first chunks. */
	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		items[i] =
			(struct lt_load_item){ .source = MAKE(lt_tensor_slice, whole, 0, (int64_t)i,
							      (int64_t)(32 * MiB + i), 1) };
	items[7] = (struct lt_load_item){ .source = part(whole, "[:1]"), .dest = dest };
	close_gate(stream);
	before = *fake;
	OK(lt_load_start(&load, items, ARRAY_SIZE(items), ONTO_GPU(), &err));
	while (fake->allocations < before.allocations + 5)
		usleep(1000);
	FAILS(lt_load_wait(load, 50, &err), -EAGAIN, "");
	ck_assert_int_eq(MADE(allocations), 5);
	open_gate();
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);
}
END_TEST

void add_tests(TCase *tests)
{
	fake = driver_symbol("fake_cuda");
	if (!fake)
		skip("the fake driver is not on LD_LIBRARY_PATH");
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_test(tests, a_first_load_pins_in_few_calls_and_a_small_one_pins_little);
	tcase_add_loop_test(tests, a_prepared_context_has_nothing_left_to_make_but_the_tensors, 0,
			    2);
	tcase_add_test(tests, preparing_loads_every_kernel);
	tcase_add_loop_test(tests, one_small_tensor_costs_a_few_calls_and_makes_nothing, 0, 2);
	tcase_add_loop_test(tests, chunk_bytes_sets_the_size_of_the_copies, 0, 3);
	tcase_add_loop_test(tests, neighbours_share_a_copy_within_each_allocation, 0, 6);
	tcase_add_test(tests, slabs_are_allocated_ahead_of_the_reads_but_not_all_at_once);
}
