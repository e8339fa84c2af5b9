// SPDX-License-Identifier: MIT
/* The streamer in GPU and pinned memory, on the fake driver and, in the GPU kit, on a real one. */
#include <unistd.h>

#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"
#include "../../support/streamed.h"

#define COUNT ((size_t)8)
#define TURNS (3 * COUNT)

static const char *const schedules[] = { "late", "eager", "1", "2" };

static void nap(void *unused)
{
	usleep(5000);
}

/* The caller's own work on a tensor. It runs late on a real GPU, as everything does on the fake. */
static void queue_copy(CUdeviceptr to, const struct lt_tensor *from, CUstream on)
{
	if (!driver_symbol("fake_cuda"))
		CU(cuLaunchHostFunc, on, nap, NULL);
	if (lt_tensor_device(from).type == LT_DEVICE_CUDA)
		CU(cuMemcpyDtoDAsync, to, address_of(from), UNIT, on);
	else
		CU(cuMemcpyHtoDAsync, to, data_of(from), UNIT, on);
}

static struct lt_tensor *new_copies(void)
{
	return MAKE(lt_tensor_new, LAYOUT(LT_U8, TURNS * UNIT), GPU);
}

/* How many of them are not of group i % COUNT. */
static size_t count_wrong(const struct lt_tensor *copies)
{
	char *got = malloc(TURNS * UNIT);
	size_t wrong = 0;

	fetch(got, copies);
	for (size_t i = 0; i < TURNS; i++) {
		char *want = noise(UNIT, i % COUNT);

		wrong += memcmp(got + i * UNIT, want, UNIT) != 0;
		free(want);
	}
	free(got);
	return wrong;
}

/* The host never waits for its stream, so only the streamer keeps the copies right. */
static size_t copy_in_turn(struct lt_device device, size_t fit)
{
	struct lt_tensor *copies = new_copies();

	START(.device = device, .stream = stream, .budget = fit * UNIT, .context = ctx);
	for (size_t i = 0; i < TURNS; i++) {
		struct lt_tensor *t = acquire(i % COUNT);

		ck_assert_int_eq(lt_tensor_device(t).type, device.type);
		queue_copy(address_of(copies) + i * UNIT, t, stream);
		release(i % COUNT);
	}
	return count_wrong(copies);
}

static void begin(const char *schedule)
{
	setenv("FAKE_CUDA_SCHEDULE", schedule, 1);
	gpu_setup();
	make_groups(NULL, COUNT, ctx);
}

static void end(void)
{
	stop_streamer();
	gpu_teardown();
}

START_TEST(memory_is_reused_only_after_the_work_on_it)
{
	begin(schedules[_i / 2]);
	ck_assert_uint_eq(copy_in_turn(_i % 2 ? PINNED : GPU, 1), 0);
	ck_assert_uint_eq(copy_in_turn(_i % 2 ? PINNED : GPU, 5), 0);
	ck_assert_uint_le(stats_now().bytes_loaded, (COUNT + 2 * (COUNT - 2) + 3) * UNIT);
}
END_TEST

START_TEST(that_test_fails_on_a_driver_whose_events_lie)
{
	begin("late");
	((struct fake_cuda *)driver_symbol("fake_cuda"))->events_lie = true;
	ck_assert_uint_gt(copy_in_turn(GPU, 1), 0);
	_exit(0);
}
END_TEST

/* Work on another stream is fenced by the caller, and work through a reference by its drop. */
START_TEST(so_it_is_for_other_streams_and_after_the_release)
{
	struct lt_tensor *copies;
	CUstream other;

	begin(schedules[_i]);
	copies = new_copies();
	CU(cuStreamCreate, &other, CU_STREAM_NON_BLOCKING);
	START(.device = GPU, .stream = stream, .budget = UNIT);
	for (size_t i = 0; i < TURNS; i++) {
		struct lt_tensor *t = lt_tensor_ref(acquire(i % COUNT));

		release(i % COUNT);
		queue_copy(address_of(copies) + i * UNIT, t, i % 2 ? other : stream);
		if (i % 2)
			OK(lt_tensor_fence(t, other, &err));
		lt_tensor_unref(t);
	}
	CU(cuStreamSynchronize, other);
	CU(cuStreamDestroy, other);
	ck_assert_uint_eq(count_wrong(copies), 0);
}
END_TEST

START_TEST(the_budget_is_one_allocation_which_outlasts_the_work_on_it)
{
	struct lt_allocator_stats heap = { .size = sizeof(heap) };
	struct lt_tensor *copy;

	begin("late");
	copy = MAKE(lt_tensor_new, LAYOUT(LT_U8, UNIT), GPU);
	OK(lt_allocator_configure(ctx, GPU, OPTS(lt_allocator_opts, .limit_bytes = 2 * UNIT),
				  &err));
	FAILS(lt_streamer_new(&streamer, groups, COUNT,
			      OPTS(lt_streamer_opts, .device = GPU, .budget = 3 * UNIT), &err),
	      -ENOMEM, "the allocator's limit is 131072");
	for (size_t round = 0; round < 2; round++) {
		START(.device = GPU, .stream = stream, .budget = 2 * UNIT);
		for (size_t i = 0; i < COUNT; i++)
			use(i);
		if (!round)
			queue_copy(address_of(copy), acquire(5), stream);
	}
	check_gpu_noise(copy, 5);
	OK(lt_allocator_query(&heap, ctx, GPU, &err));
	ck_assert(heap.allocations == 2 && heap.peak_bytes == 2 * UNIT);
}
END_TEST

START_TEST(mapped_sources_give_the_streamer_their_context)
{
	begin("late");
	for (size_t i = 0; i < COUNT; i++)
		sources[i] = MAKE(lt_tensor_map, sources[i], 0);
	OK(lt_allocator_configure(ctx, GPU, OPTS(lt_allocator_opts, .limit_bytes = 2 * UNIT),
				  &err));
	FAILS(lt_streamer_new(&streamer, groups, COUNT,
			      OPTS(lt_streamer_opts, .device = GPU, .budget = 3 * UNIT), &err),
	      -ENOMEM, "the allocator's limit is 131072");
}
END_TEST

/* A model that fits the host but not the GPU; and the other way round. */
START_TEST(sources_may_be_pinned_or_on_the_gpu)
{
	begin(schedules[_i / 2]);
	for (size_t i = 0; i < COUNT; i++)
		sources[i] = copy_on(_i % 2 ? GPU : PINNED, sources[i]);
	ck_assert_uint_eq(copy_in_turn(GPU, 2), 0);
	START(.stream = stream, .budget = 2 * UNIT, .context = ctx);
	for (size_t i = 0; i < TURNS; i++)
		use(i % COUNT);
}
END_TEST

START_TEST(a_source_on_a_second_gpu_is_refused)
{
	begin("late");
	sources[3] =
		MAKE(lt_tensor_new, LAYOUT(LT_U8, 4), ((struct lt_device){ LT_DEVICE_CUDA, 1 }));
	FAILS(lt_streamer_new(&streamer, groups, COUNT,
			      OPTS(lt_streamer_opts, .device = GPU, .budget = UNIT), &err),
	      -ENOTSUP, "is on cuda:1, and the streamer uses GPU 0");
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, NULL, end);
	tcase_add_loop_test(tests, memory_is_reused_only_after_the_work_on_it, 0, 8);
	tcase_add_loop_test(tests, so_it_is_for_other_streams_and_after_the_release, 0, 4);
	tcase_add_test(tests, the_budget_is_one_allocation_which_outlasts_the_work_on_it);
	tcase_add_test(tests, mapped_sources_give_the_streamer_their_context);
	tcase_add_loop_test(tests, sources_may_be_pinned_or_on_the_gpu, 0, 4);
	if (!driver_symbol("fake_cuda"))
		return;
	tcase_add_test(tests, that_test_fails_on_a_driver_whose_events_lie);
	tcase_add_test(tests, a_source_on_a_second_gpu_is_refused);
}
