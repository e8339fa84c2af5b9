// SPDX-License-Identifier: MIT
/* Opening and reading while resources run out, reads fail, or files change. */
#include "scenario.h"

/* The numbers of faults are well under those that there are. */
static const struct {
	const struct fault *fault;
	size_t least;
} openings[] = {
	{ &no_memory, 400 }, { &no_more_memory, 80 }, { &no_descriptor, 25 },
	{ &bad_read, 70 },   { &stuttering, 70 },
};

static const struct {
	const struct fault *fault;
	size_t least, turns;
} readings[] = {
	{ &no_memory, 400, 4 },	     { &no_more_memory, 80, 4 }, { &no_thread, 30, 4 },
	{ &no_more_threads, 30, 4 }, { &no_descriptor, 40, 2 },	 { &bad_read, 50, 4 },
	{ &bad_disk, 50, 4 },	     { &stuttering, 50, 4 },	 { &truncated, 40, 4 },
	{ &rewritten, 40, 4 },	     { &replaced, 40, 4 },
};

START_TEST(an_open_fails_cleanly_or_misses_nothing)
{
	struct tally tally = { 0 };

	sweep_openings(&tally, openings[_i].fault);
	check_tally(&tally, openings[_i].fault, openings[_i].least);
}
END_TEST

START_TEST(a_read_fails_cleanly_or_is_right)
{
	struct tally tally = { 0 };

	sweep_ways(&tally, readings[_i].fault, (size_t)_i, readings[_i].turns);
	check_tally(&tally, readings[_i].fault, readings[_i].least);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_open_fails_cleanly_or_misses_nothing, 0,
			    ARRAY_SIZE(openings));
	tcase_add_loop_test(tests, a_read_fails_cleanly_or_is_right, 0, ARRAY_SIZE(readings));
}
