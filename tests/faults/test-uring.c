// SPDX-License-Identifier: MIT
/* Cold reads through io_uring that fail, and a ring that is refused, early or late. */
#include <sys/syscall.h>

#include "scenario.h"

/* This runs on the ring's thread, so it lasts only as long as the context. */
static void shut_ring(void)
{
	forbid_syscall(SYS_io_uring_enter, -1, EPERM);
}

static const struct fault sandbox = { .name = "a late sandbox",
				      .call = SUBMISSION,
				      .change = shut_ring },
			  busy_ring = { .name = "one failed submission", SUBMISSION, EAGAIN };

static const struct fault *const faults[] = { &bad_read,  &bad_disk,  &short_reads, &no_direct_read,
					      &truncated, &rewritten, &sandbox,	    &busy_ring };

static void sweep_cold(const struct fault *fault, enum lt_engine engine)
{
	static const struct {
		const char *input, *op;
	} scenarios[] = {
		{ "in-large", "load" }, { "in-large", "map" },	       { "in-summed", "load" },
		{ "in-npz", "scan" },	{ "in-safetensors", "slice" }, { "in-megatron", "batches" },
	};
	struct fault_counts counts = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		struct scenario scenario = { .input = find_input(scenarios[i].input),
					     .op = find_operation(scenarios[i].op),
					     .engine = engine,
					     .cold = true };

		if (!fault->restore || !scenario.op->needs)
			sweep(&counts, scenario, fault);
	}
	check_counts(&counts, fault, ARRAY_SIZE(scenarios));
}

START_TEST(a_read_through_the_ring_fails_cleanly_or_is_right)
{
	sweep_cold(faults[_i], LT_ENGINE_URING);
}
END_TEST

START_TEST(without_a_ring_threads_take_over)
{
	forbid_syscall(_i ? SYS_io_uring_enter : SYS_io_uring_setup, -1, _i ? EPERM : ENOSYS);
	sweep_cold(&bad_disk, LT_ENGINE_AUTO);
}
END_TEST

START_TEST(a_ring_that_cannot_be_set_up_says_why_or_gives_way)
{
	const struct fault *fault =
		(const struct fault *[]){ &no_memory, &no_thread, &no_descriptor }[_i];
	struct scenario scenario = { .input = find_input("in-npy"), .engine = LT_ENGINE_URING };
	struct fault_counts counts = { 0 };

	sweep(&counts, scenario, fault);
	scenario.op = find_operation("load");
	scenario.engine = LT_ENGINE_AUTO;
	scenario.cold = true;
	sweep(&counts, scenario, fault);
	check_counts(&counts, fault, 3);
}
END_TEST

void add_tests(TCase *tests)
{
	struct lt_context *ctx;

	if (lt_context_new(&ctx, OPTS(lt_context_opts, .engine = LT_ENGINE_URING), &err))
		skip(err.message);
	lt_context_unref(ctx);
	if (!has_direct_io())
		skip("this filesystem has no direct I/O");
	tcase_add_loop_test(tests, a_read_through_the_ring_fails_cleanly_or_is_right, 0,
			    ARRAY_SIZE(faults));
	tcase_add_loop_test(tests, without_a_ring_threads_take_over, 0, 2);
	tcase_add_loop_test(tests, a_ring_that_cannot_be_set_up_says_why_or_gives_way, 0, 3);
}
