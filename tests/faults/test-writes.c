// SPDX-License-Identifier: MIT
/* Saving, appending, packing and summing while resources run out, or the source cannot be read. */
#include <sys/stat.h>

#include "scenario.h"

static const struct {
	const char *input, *op;
} scenarios[] = {
	{ "in-gguf", "save npy" },
	{ "in-large", "save npy" },
	{ "in-safetensors", "save npz" },
	{ "in-npz", "save shards" },
	{ "in-safetensors", "save packed" },
	{ "in-safetensors", "save in the background" },
	{ "in-safetensors", "write" },
	{ "in-npy", "append" },
	{ "in-shards", "pack" },
	{ "in-cache", "sum" },
	{ "in-damaged", "verify" },
	{ "in-deflated", "verify" },
};

static const struct fault *const faults[] = { &no_memory, &no_more_memory, &no_thread,
					      &no_descriptor, &bad_read };

START_TEST(a_writer_fails_cleanly_or_is_right)
{
	struct scenario scenario = { .engine = LT_ENGINE_THREADS };
	struct fault_counts counts = { 0 };

	ck_assert(!mkdir("out", 0755));
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		scenario.input = find_input(scenarios[i].input);
		scenario.op = find_operation(scenarios[i].op);
		/* Only a large file has threads to write it. */
		if (!(scenario.input->flags & LARGE) || faults[_i] == &no_thread)
			sweep(&counts, scenario, faults[_i]);
	}
	check_counts(&counts, faults[_i], ARRAY_SIZE(scenarios));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_writer_fails_cleanly_or_is_right, 0, ARRAY_SIZE(faults));
}
