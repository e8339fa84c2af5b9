// SPDX-License-Identifier: MIT
/* Scenarios on the fake GPU, while its calls or the host's resources fail. */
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
				       .has_fired = driver_has_failed };

static void check_gpu_is_clear(const struct scenario *sc)
{
	fake_cuda.fail_call = 0;
	ENSURE(sc, !lt_allocator_trim(NULL, GPU, NULL) && !lt_allocator_trim(NULL, PINNED, NULL));
	ENSURE(sc, !fake_cuda.allocations && !fake_cuda.streams && !fake_cuda.events &&
			   !fake_cuda.registrations);
}

static const struct {
	const char *input, *op;
} scenarios[] = {
	{ "in-deflated", "load" },
	{ "in-gguf", "load" },
	{ "in-fortran", "slice" },
	{ "in-megatron", "batches" },
	{ "in-npy", "save in the background" },
};

static const struct fault *const faults[] = { &bad_call, &no_memory, &no_thread, &bad_disk };

START_TEST(a_gpu_scenario_fails_cleanly_or_is_right)
{
	struct scenario scenario = { .engine = LT_ENGINE_THREADS, .device = GPU };
	struct fault_counts counts = { 0 };

	OK(lt_device_init(GPU, &err));
	ck_assert(!mkdir("out", 0755));
	after_scenario = check_gpu_is_clear;
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		scenario.input = find_input(scenarios[i].input);
		scenario.op = find_operation(scenarios[i].op);
		sweep(&counts, scenario, faults[_i]);
	}
	check_counts(&counts, faults[_i], ARRAY_SIZE(scenarios));
}
END_TEST

void add_tests(TCase *tests)
{
#ifndef HAVE_NVCC
	skip("no GPU kernels");
#endif
	tcase_add_loop_test(tests, a_gpu_scenario_fails_cleanly_or_is_right, 0, ARRAY_SIZE(faults));
}
