// SPDX-License-Identifier: MIT
/* Trips by way of the fake GPU, while its calls or the host's resources fail. */
#include <sys/stat.h>

#include "../fake-cuda/fake.h"
#include "scenario.h"

#define GPU ((struct lt_device){ LT_DEVICE_CUDA, 0 })
#define PINNED ((struct lt_device){ LT_DEVICE_PINNED, 0 })

extern struct fake_cuda fake_cuda;

static void arm_driver(size_t n)
{
	fake_cuda.fail_call = fake_cuda.calls + 1 + (long)n;
}

static bool driver_has_failed(void)
{
	return fake_cuda.calls >= fake_cuda.fail_call;
}

static const struct fault bad_call = { .name = "one failed driver call",
				       .code = -ENOMEM,
				       .cause = "CUDA_ERROR_OUT_OF_MEMORY",
				       .arm = arm_driver,
				       .has_struck = driver_has_failed };

static void check_gpu_is_clear(const struct trip *t)
{
	fake_cuda.fail_call = 0;
	ENSURE(t, !lt_allocator_trim(NULL, GPU, NULL) && !lt_allocator_trim(NULL, PINNED, NULL));
	ENSURE(t, !fake_cuda.allocations && !fake_cuda.streams && !fake_cuda.events &&
			  !fake_cuda.registrations);
}

static const struct {
	const char *subject, *way;
} trips[] = {
	{ "in-deflated", "load" },
	{ "in-gguf", "load" },
	{ "in-turned", "slice" },
	{ "in-megatron", "batches" },
	{ "in-npy", "save in the background" },
};

static const struct fault *const faults[] = { &bad_call, &no_memory, &no_thread, &bad_disk };

START_TEST(a_trip_by_the_gpu_fails_cleanly_or_is_right)
{
	struct trip trip = { .engine = LT_ENGINE_THREADS, .device = GPU };
	struct tally tally = { 0 };

	OK(lt_device_init(GPU, &err));
	ck_assert(!mkdir("out", 0755));
	after_trip = check_gpu_is_clear;
	for (size_t i = 0; i < ARRAY_SIZE(trips); i++) {
		trip.subject = subject_in(trips[i].subject);
		trip.way = way_to(trips[i].way);
		sweep(&tally, trip, faults[_i]);
	}
	check_tally(&tally, faults[_i], ARRAY_SIZE(trips));
}
END_TEST

void add_tests(TCase *tests)
{
#ifndef HAVE_NVCC
	skip("no GPU kernels");
#endif
	tcase_add_loop_test(tests, a_trip_by_the_gpu_fails_cleanly_or_is_right, 0,
			    ARRAY_SIZE(faults));
}
