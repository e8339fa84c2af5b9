// SPDX-License-Identifier: MIT
/* A user with no privileges and the usual lock limit, reading files that are another's. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scenario.h"

#define NOBODY 65534
#define LOCK_LIMIT (8 * MiB)

static bool limit_locks(void)
{
	return !setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LOCK_LIMIT, LOCK_LIMIT });
}

/* The folders above stay closed, so that no file has a real path. Only root can become another. */
static void become_a_user(void)
{
	umask(022);
	write_inputs();
	ck_assert(!chmod(".", 0755));
	ck_assert(geteuid() || (!setgid(NOBODY) && !setuid(NOBODY)));
}

static void evict(const struct input *in)
{
	int fd = open(in->data ? in->data : in->path, O_RDONLY | O_CLOEXEC);

	ck_assert(!syscall(SYS_fdatasync, fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) &&
		  !close(fd));
}

START_TEST(every_scenario_works_warm_and_cold)
{
	struct scenario scenario = { .engine = _i ? LT_ENGINE_THREADS : LT_ENGINE_AUTO };
	struct usage before = usage_now();

	become_a_user();
	exempt_linker_and_driver();
	for (scenario.input = inputs; scenario.input->path; scenario.input++) {
		if (!(scenario.input->flags & (DISTINCT | DAMAGED | LARGE)))
			continue;
		for (scenario.op = read_operations; scenario.op->name; scenario.op++) {
			if (!applies_to(scenario.op, scenario.input))
				continue;
			run_scenario(&scenario);
			evict(scenario.input);
			run_scenario(&scenario);
			check_usage(&scenario, before);
		}
	}
}
END_TEST

START_TEST(a_pin_over_the_limit_is_refused_and_one_up_to_it_hinders_no_load)
{
	struct scenario scenario = { .input = find_input("in-large"),
				     .op = find_operation("load") };
	struct lt_tensor *lazy, *view;

	become_a_user();
	lazy = keep(open_tensor(scenario.input->path, "data", NULL));
	FAILS(lt_tensor_map(&view, lazy, LT_MAP_PIN, &err), -ENOMEM,
	      "RLIMIT_MEMLOCK is 8388608 bytes");
	ck_assert_uint_eq(status_bytes("VmLck:"), 0);
	view = MAKE(lt_tensor_map, part(lazy, ":8191"), LT_MAP_PIN);
	ck_assert_uint_eq(status_bytes("VmLck:"), LOCK_LIMIT);
	ck_assert(has_values(data_of(view), LT_F32, 0, 0, 8191 * COLUMNS));
	force_cold = true;
	run_scenario(&scenario);
}
END_TEST

void add_tests(TCase *tests)
{
	if (!limit_locks())
		skip("the lock limit is below 8 MiB");
	tcase_add_loop_test(tests, every_scenario_works_warm_and_cold, 0, 2);
	/* Under a sanitizer, mlock() does nothing and test-pin shows as skipped. */
	if (mlock(NULL, 1))
		tcase_add_test(tests,
			       a_pin_over_the_limit_is_refused_and_one_up_to_it_hinders_no_load);
}
