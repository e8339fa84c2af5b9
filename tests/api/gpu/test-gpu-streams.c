// SPDX-License-Identifier: MIT
/* Devices, streams and events, beside what the driver itself says. */
#include <stdatomic.h>

#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"

#define SIZE (64 * KiB)

static int attribute(CUdevice_attribute which)
{
	int value;

	CU(cuDeviceGetAttribute, &value, which, 0);
	return value;
}

static struct lt_event *new_event(uint64_t flags)
{
	struct lt_event *event;

	OK(lt_event_new(&event, GPU, flags, &err));
	return event;
}

START_TEST(a_gpu_is_described_as_the_driver_has_it)
{
	struct lt_device_info info = { .size = sizeof(info) };
	size_t free_bytes, total_bytes;
	int count, version;
	char name[256];

	CU(cuDeviceGetCount, &count);
	CU(cuDriverGetVersion, &version);
	CU(cuDeviceGetName, name, sizeof(name), 0);
	CU(cuMemGetInfo, &free_bytes, &total_bytes);
	MAKE(lt_tensor_new, LAYOUT(LT_U8, 32 * MiB), GPU);

	ck_assert_int_eq(lt_device_count(&err), count);
	OK(lt_device_query(&info, GPU, &err));
	ck_assert_str_eq(info.name, name);
	ck_assert_int_eq(info.driver_version, version);
	ck_assert_int_eq(info.major, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
	ck_assert_int_eq(info.minor, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
	ck_assert_int_eq(info.multiprocessors, attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
	ck_assert_uint_eq(info.total_bytes, total_bytes);
	ck_assert_uint_le(info.free_bytes, free_bytes - 32 * MiB);

	FAILS(lt_device_query(&info, (struct lt_device){ LT_DEVICE_CUDA, count }, &err), -ENODEV,
	      "the driver sees");
	FAILS(lt_device_query(&info, CPU, &err), -EINVAL, "needs a GPU");
}
END_TEST

START_TEST(an_older_struct_is_filled_only_as_far_as_it_goes)
{
	struct lt_device_info info = { .size = offsetof(struct lt_device_info, name), .name = "x" };

	OK(lt_device_query(&info, GPU, &err));
	ck_assert(info.total_bytes && info.size == offsetof(struct lt_device_info, name));
	ck_assert_str_eq(info.name, "x");
	info.size = 0;
	FAILS(lt_device_query(&info, GPU, &err), -EINVAL, "size field");
}
END_TEST

static int priority_of(void *s)
{
	int priority;

	CU(cuStreamGetPriority, s, &priority);
	return priority;
}

START_TEST(our_streams_take_the_callers_work_at_their_priority)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_U8, SIZE), GPU);
	char got[SIZE], want[SIZE];
	void *s;

	OK(lt_stream_new(&s, GPU, -_i, &err));
	ck_assert_int_eq(priority_of(s), -_i);
	CU(cuMemsetD8Async, address_of(t), 7, SIZE, s);
	OK(lt_stream_wait(GPU, s, LT_FOREVER, &err));
	lt_stream_free(GPU, s);
	fetch(got, t);
	check_bytes(got, memset(want, 7, SIZE), SIZE);
	FAILS(lt_stream_new(&s, PINNED, 0, &err), -EINVAL, "needs a GPU");
}
END_TEST

START_TEST(pooled_streams_come_round_again_and_survive_a_free)
{
	void *first, *s, *urgent;
	struct fake_cuda *fake = driver_symbol("fake_cuda");
	int others = 0;

	OK(lt_stream_pooled(&first, GPU, false, &err));
	OK(lt_stream_pooled(&urgent, GPU, true, &err));
	ck_assert_int_lt(priority_of(urgent), priority_of(first));
	do {
		OK(lt_stream_pooled(&s, GPU, false, &err));
		ck_assert(s && s != urgent);
		lt_stream_free(GPU, s);
	} while (s != first && ++others < 100);
	ck_assert_int_eq(others, 7);
	lt_stream_free(GPU, NULL);
	OK(lt_stream_wait(GPU, first, LT_FOREVER, &err));
	OK(lt_stream_wait(GPU, NULL, LT_FOREVER, &err));
	if (fake) /* they stay for good, and are no leak */
		fake->streams -= 8 + 1;
}
END_TEST

static void note(void *arg)
{
	static atomic_int calls;

	*(atomic_int *)arg = ++calls;
}

START_TEST(waits_time_out_and_callbacks_run_in_order)
{
	struct lt_event *event = new_event(0);
	atomic_int first = 0, second = 0;

	OK(lt_event_wait(event, 0, &err));
	OK(lt_stream_call(GPU, stream, delay_stream, NULL, &err));
	OK(lt_stream_call(GPU, stream, note, &first, &err));
	OK(lt_event_record(event, stream, &err));
	OK(lt_stream_call(GPU, stream, note, &second, &err));
	FAILS(lt_stream_wait(GPU, stream, 0, &err), -EAGAIN, "not ready");
	FAILS(lt_event_wait(event, 0, &err), -EAGAIN, "not ready");
	ck_assert_int_eq(first, 0);

	OK(lt_event_wait(event, _i ? 60000 : LT_FOREVER, &err));
	ck_assert_int_eq(first, 1);
	CU(cuEventQuery, lt_event_handle(event));
	OK(lt_stream_wait(GPU, stream, _i ? 60000 : LT_FOREVER, &err));
	ck_assert_int_eq(second, 2);
	FAILS(lt_stream_call(GPU, stream, NULL, NULL, &err), -EINVAL, "no function");
	lt_event_free(event);
}
END_TEST

START_TEST(a_stream_follows_an_event)
{
	struct lt_tensor *from = copy_on(PINNED, noise_tensor(SIZE, 1));
	struct lt_tensor *to = copy_on(GPU, noise_tensor(SIZE, 2));
	struct lt_event *event = new_event(0);
	void *other;

	OK(lt_stream_new(&other, GPU, 0, &err));
	CU(cuLaunchHostFunc, other, delay_stream, NULL);
	CU(cuMemcpyHtoDAsync, address_of(to), data_of(from), SIZE, other);
	OK(lt_event_record(event, other, &err));
	OK(lt_stream_follow(GPU, stream, event, &err));
	lt_event_free(event);
	lt_stream_free(GPU, other);
	check_gpu_noise(to, 1);
}
END_TEST

START_TEST(events_time_the_work_between_them)
{
	struct lt_event *from = new_event(LT_EVENT_TIMING), *to = new_event(LT_EVENT_TIMING);
	struct lt_event *plain = new_event(0);
	double seconds;

	FAILS(lt_event_elapsed(&seconds, from, to, &err), -EIO, "cuEventElapsedTime");
	OK(lt_event_record(from, stream, &err));
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	OK(lt_event_record(to, stream, &err));
	OK(lt_event_elapsed(&seconds, from, to, &err));
	ck_assert(seconds > 0.19 && seconds < 180);
	FAILS(lt_event_elapsed(&seconds, from, plain, &err), -EINVAL, "LT_EVENT_TIMING");
	FAILS(lt_event_new(&plain, GPU, 2, &err), -EINVAL, "flag");
	lt_event_free(from);
	lt_event_free(to);
	lt_event_free(plain);
}
END_TEST

#define PER_THREAD(type, ...) OPTS(type, .stream = CU_STREAM_PER_THREAD, __VA_ARGS__)
#define REFUSED(call) \
	FAILS(call, -EINVAL, "the per-thread default stream is another stream on each thread")

START_TEST(no_options_take_the_per_thread_stream)
{
	struct lt_tensor *host = noise_tensor(64, 0), *t = copy_on(GPU, host), *out;
	struct lt_field field = { .size = sizeof(field), .name = "x", .shards = &host, .count = 1 };
	struct lt_save_item item = { .name = "x", .tensor = t };
	struct lt_workspace *workspace;
	struct lt_appender *appender;
	struct lt_streamer *streamer;
	struct lt_mirror *mirror;
	struct lt_loader *loader;
	struct lt_dataset *set;
	struct lt_scan *scan;
	struct lt_save *saving;

	REFUSED(lt_tensor_load(&out, t, PER_THREAD(lt_load_opts), &err));
	REFUSED(lt_tensor_load(&out, t,
			       OPTS(lt_load_opts, .streams = (void *[]){ CU_STREAM_PER_THREAD },
				    .stream_count = 1),
			       &err));
	REFUSED(lt_scan_start(&scan, &t, 1, PER_THREAD(lt_scan_opts), &err));
	REFUSED(lt_tensor_stats(OPTS(lt_stats), t, PER_THREAD(lt_stats_opts), &err));
	REFUSED(lt_copy(&out, t, PER_THREAD(lt_compute_opts), &err));
	REFUSED(lt_tensor_alloc(&out, LAYOUT(LT_U8, 1), PER_THREAD(lt_place_opts, .device = GPU),
				&err));
	REFUSED(lt_workspace_new(&workspace, PER_THREAD(lt_place_opts, .device = GPU), &err));
	REFUSED(lt_mirror_new(&mirror, t, PER_THREAD(lt_place_opts), &err));
	REFUSED(lt_save_start(&saving, "x.npy", &item, 1, PER_THREAD(lt_save_opts), &err));
	REFUSED(lt_appender_open(&appender, "x.npy", LAYOUT(LT_U8, 1), PER_THREAD(lt_appender_opts),
				 &err));
	REFUSED(lt_streamer_new(&streamer, &(struct lt_group){ .tensors = &host, .count = 1 }, 1,
				PER_THREAD(lt_streamer_opts, .device = GPU, .budget = MiB), &err));
	OK(lt_dataset_new(&set, &field, 1, NULL, &err));
	REFUSED(lt_loader_new(&loader, set,
			      PER_THREAD(lt_loader_opts, .batch_size = 1, .device = GPU), &err));
	lt_dataset_unref(set);
	/* What uses it there and then, on the calling thread, takes it. */
	OK(lt_tensor_fence(t, CU_STREAM_PER_THREAD, &err));
	OK(lt_stream_wait(GPU, CU_STREAM_PER_THREAD, LT_FOREVER, &err));
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_test(tests, a_gpu_is_described_as_the_driver_has_it);
	tcase_add_test(tests, an_older_struct_is_filled_only_as_far_as_it_goes);
	tcase_add_loop_test(tests, our_streams_take_the_callers_work_at_their_priority, 0, 2);
	tcase_add_test(tests, pooled_streams_come_round_again_and_survive_a_free);
	tcase_add_loop_test(tests, waits_time_out_and_callbacks_run_in_order, 0, 2);
	tcase_add_test(tests, a_stream_follows_an_event);
	tcase_add_test(tests, no_options_take_the_per_thread_stream);
	tcase_add_test(tests, events_time_the_work_between_them);
}
