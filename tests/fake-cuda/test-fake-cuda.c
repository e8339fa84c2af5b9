// SPDX-License-Identifier: MIT
/* What only the fake driver can show: that it catches misuse, and how the library takes faults. */
#include <sys/wait.h>
#include <unistd.h>

#include "../support/gpu.h"
#include "fake.h"

static struct fake_cuda *fake;

static struct lt_tensor *new_tensor(struct lt_device device)
{
	struct lt_tensor *t;

	OK(lt_tensor_new(&t, LAYOUT(LT_U8, 100), device, &err));
	return t;
}

static void reuse_a_buffer_early(void)
{
	struct lt_tensor *host = new_tensor(PINNED), *gpu = new_tensor(GPU);

	CU(cuMemcpyHtoDAsync, address_of(gpu), data_of(host), 100, stream);
	memset(data_of(host), 1, 1);
	CU(cuStreamSynchronize, stream);
}

/* The shipped pipeline, deprived of its waits, recycles slots that copies have yet to read. */
static void recycle_slots_early(void)
{
	struct lt_load_item item = { 0 };
	struct lt_load *load;

	save("m", model_blob((size_t[]){ 80 * MiB }, 1));
	item = (struct lt_load_item){ .source = open_tensor("m", "t0", ctx) };
	fake->events_lie = true;
	OK(lt_load_start(&load, &item, 1,
			 OPTS(lt_load_opts, .device = GPU, .stream = stream,
			      .flags = LT_LOAD_STREAM_ORDERED),
			 &err));
	lt_load_next(load, LT_FOREVER, NULL, &item.dest, &err);
	CU(cuStreamSynchronize, stream);
}

static void free_without_a_fence(void)
{
	struct lt_tensor *gpu = new_tensor(GPU);

	CU(cuMemsetD8Async, address_of(gpu), 0, 100, stream);
	lt_tensor_unref(gpu);
	empty_default_caches();
}

static void write_past_the_end(void)
{
	CU(cuMemsetD8Async, address_of(new_tensor(GPU)) + 1, 0, 100, stream);
}

static void call_with_no_context(void)
{
	CUcontext context;

	CU(cuCtxPopCurrent, &context);
	CU(cuStreamSynchronize, stream);
}

static const struct {
	void (*commit)(void);
	const char *complaint;
} sins[] = {
	{ reuse_a_buffer_early, "a pinned buffer was reused before its copy had run" },
	{ recycle_slots_early, "a pinned buffer was reused before its copy had run" },
	{ free_without_a_fence, "memory that queued work uses" },
	{ write_past_the_end, "cross the edge" },
	{ call_with_no_context, "with no current context" },
};

static void commit(int sin)
{
	sins[sin].commit();
}

START_TEST(the_fake_catches_misuse)
{
	check_complaint(commit, _i, sins[_i].complaint);
}
END_TEST

START_TEST(staging_is_pinned_bounded_and_right_on_any_schedule)
{
	const char *schedules[] = { "late", "eager", "1", "2" };
	struct lt_load_item *items;
	struct lt_context *small;
	struct lt_load *load;
	size_t count;

	setenv("FAKE_CUDA_SCHEDULE", schedules[_i], 1);
	gpu_setup();
	OK(lt_context_new(&small, OPTS(lt_context_opts, .staging_bytes = 32 * MiB), &err));
	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	items = open_items("m", &count, small);
	OK(lt_load_start(&load, items, count, OPTS(lt_load_opts, .device = GPU), &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	ck_assert_int_eq(fake->pageable_copies, 0);
	ck_assert_int_eq(fake->allocations, 2); /* the one large tensor, and a slab of the rest */
	lt_load_free(load);
	free_items(items, count);

	check_model("m", OPTS(lt_load_opts, .context = small, .device = GPU), NULL, fetch);
	ck_assert(fake->most_pinned_bytes > 0 && fake->most_pinned_bytes <= 32 * MiB);
	lt_context_unref(small);
	gpu_teardown();
}
END_TEST

/* To the GPU and back. Returns whether a fault was reported; without one, the data is right. */
static bool round_trip(uint64_t flags)
{
	struct lt_tensor *lazy = open_tensor("m", "t0", ctx), *there = NULL, *back = NULL;
	int ret = lt_tensor_load(
		&there, lazy, OPTS(lt_load_opts, .device = GPU, .stream = stream, .flags = flags),
		&err);

	if (!ret)
		ret = lt_tensor_load(&back, there,
				     OPTS(lt_load_opts, .context = ctx, .stream = stream), &err);
	if (ret)
		FAILS(ret, fake->sticky ? -EIO : -ENOMEM,
		      fake->sticky ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_OUT_OF_MEMORY");
	else
		check_noise(data_of(back), 5 * MiB, 0);
	lt_tensor_unref(back);
	lt_tensor_unref(there);
	lt_tensor_unref(lazy);
	return ret;
}

START_TEST(a_fault_in_any_driver_call_is_reported_and_leaks_nothing)
{
	enum { REACHED = 10, NOT_REACHED };
	int status, n = 0;

	save("m", model_blob((size_t[]){ 5 * MiB }, 1));
	do {
		n++;
		if (!fork()) {
			bool reported, reached;

			gpu_setup();
			fake->fail_call = fake->calls + n;
			fake->sticky = _i & 1;
			reported = round_trip(_i & 2 ? LT_LOAD_STREAM_ORDERED : 0);
			reached = fake->calls >= fake->fail_call;
			/*
			 * A stream-ordered load can do without its fence, and an allocation that
			 * was made ahead is tried again.
			 */
			ck_assert(reported == reached ||
				  (reached &&
				   (_i & 2 || !strncmp(fake->failed_in, "cuMemAlloc", 10))));
			gpu_teardown();
			_exit(reached ? REACHED : NOT_REACHED);
		}
		ck_assert(wait(&status) > 0 && WIFEXITED(status));
	} while (WEXITSTATUS(status) == REACHED);
	ck_assert_int_eq(WEXITSTATUS(status), NOT_REACHED);
	ck_assert_int_gt(n, 20);
}
END_TEST

void add_tests(TCase *tests)
{
	fake = driver_symbol("fake_cuda");
	if (!fake)
		skip("the fake driver is not on LD_LIBRARY_PATH");
	tcase_add_loop_test(tests, the_fake_catches_misuse, 0, ARRAY_SIZE(sins));
	tcase_add_loop_test(tests, staging_is_pinned_bounded_and_right_on_any_schedule, 0, 4);
	tcase_add_loop_test(tests, a_fault_in_any_driver_call_is_reported_and_leaks_nothing, 0, 4);
}
