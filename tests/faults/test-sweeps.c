// SPDX-License-Identifier: MIT
/* Opening and reading while resources run out, reads fail, or files change. */
#include "scenario.h"

/* The numbers of faults are well under those that there are. */
static const struct {
	const struct fault *fault;
	size_t least;
} openings[] = {
	{ &no_memory, 400 }, { &no_more_memory, 80 }, { &no_descriptor, 25 },
	{ &bad_read, 70 },   { &short_reads, 70 },
};

static const struct {
	const struct fault *fault;
	size_t least, period;
} readings[] = {
	{ &no_memory, 400, 4 },	     { &no_more_memory, 80, 4 }, { &no_thread, 30, 4 },
	{ &no_more_threads, 30, 4 }, { &no_descriptor, 40, 2 },	 { &bad_read, 50, 4 },
	{ &bad_disk, 50, 4 },	     { &short_reads, 50, 4 },	 { &truncated, 40, 4 },
	{ &rewritten, 40, 4 },	     { &replaced, 40, 4 },
};

START_TEST(an_open_fails_cleanly_or_misses_nothing)
{
	struct fault_counts counts = { 0 };

	sweep_openings(&counts, openings[_i].fault);
	check_counts(&counts, openings[_i].fault, openings[_i].least);
}
END_TEST

START_TEST(a_read_fails_cleanly_or_is_right)
{
	struct fault_counts counts = { 0 };

	sweep_reads(&counts, readings[_i].fault, (size_t)_i, readings[_i].period);
	check_counts(&counts, readings[_i].fault, readings[_i].least);
}
END_TEST

START_TEST(a_mixture_fails_cleanly_or_is_right)
{
	const struct fault *fault = _i / 2 ? &no_more_memory : &no_memory;
	struct fault_counts counts = { 0 };
	struct scenario scenario = { .engine = LT_ENGINE_THREADS,
				     .input = find_input(_i % 2 ? "in-megatron" : "in-npy"),
				     .op = &mixture_operations[_i % 2] };

	sweep(&counts, scenario, fault);
	check_counts(&counts, fault, 50);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_mixture_fails_cleanly_or_is_right, 0, 4);
	tcase_add_loop_test(tests, an_open_fails_cleanly_or_misses_nothing, 0,
			    ARRAY_SIZE(openings));
	tcase_add_loop_test(tests, a_read_fails_cleanly_or_is_right, 0, ARRAY_SIZE(readings));
}
