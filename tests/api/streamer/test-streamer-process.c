// SPDX-License-Identifier: MIT
/* What shows only in a whole process: a streamer's page cache, its locked pages, and fork. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/streamed.h"

#define COUNT ((size_t)8)
/* Each has huge pages, and edges that it shares with its neighbours. */
#define SIZE (5 * MiB + 12345)
#define BUDGET (3 * (SIZE + 2 * (size_t)getpagesize()))

static size_t file_size;

static void make_cold_groups(void)
{
	size_t sizes[COUNT];
	struct stat file;

	for (size_t i = 0; i < COUNT; i++)
		sizes[i] = SIZE;
	make_groups(sizes, COUNT, NULL);
	ck_assert(!stat("m", &file));
	file_size = (size_t)file.st_size;
	make_cold("m");
}

static long major_faults(void)
{
	struct rusage usage;

	ck_assert(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_majflt;
}

START_TEST(mapped_groups_are_read_ahead_and_leave_the_page_cache)
{
	if (_i) { /* as on RHEL 8 */
		forbid_syscall(SYS_io_uring_setup, -1, ENOSYS);
		forbid_syscall(SYS_madvise, MADV_POPULATE_READ, EINVAL);
	}
	make_cold_groups();
	START(.budget = BUDGET, .flags = LT_STREAMER_MAP);
	for (size_t i = 0; i < 2 * COUNT; i++) {
		long faults = major_faults();

		ck_assert(lt_tensor_flags(acquire(i % COUNT)) & LT_TENSOR_MAPPED);
		ck_assert(!i || major_faults() == faults);
		await_loaded((i + 3) * SIZE);
		ck_assert_uint_le(cached_bytes("m", file_size), BUDGET);
		release(i % COUNT);
	}
}
END_TEST

/* More runs than are read at once, and one that is read in several pieces. */
START_TEST(a_mapped_group_may_be_scattered_over_its_file)
{
	struct lt_tensor *views[7], *got[7];

	make_groups((size_t[]){ 40 * MiB }, 1, NULL);
	for (int64_t i = 0; i < 7; i++)
		views[i] = MAKE(lt_tensor_narrow, sources[0], 0, i * (int64_t)MiB,
				i < 6 ? 1000 : 28 << 20);
	groups[0] = (struct lt_group){ .tensors = views, .count = 7 };
	make_cold("m");
	START(.budget = 29 * MiB, .flags = LT_STREAMER_MAP);
	OK(lt_streamer_acquire(streamer, 0, LT_FOREVER, got, &err));
	ck_assert_uint_eq(cached_bytes("m", 40 * MiB), stats_now().bytes_used);
}
END_TEST

START_TEST(the_page_cache_keeps_the_file_only_if_asked)
{
	make_cold_groups();
	START(.budget = BUDGET,
	      .flags = (_i & 1 ? LT_STREAMER_MAP : 0) | (_i & 2 ? LT_STREAMER_KEEP_CACHED : 0));
	for (size_t i = 0; i < COUNT; i++)
		use(i);
	stop_streamer();
	if (_i & 2)
		ck_assert_uint_gt(cached_bytes("m", file_size), file_size / 2);
	else
		ck_assert_uint_le(cached_bytes("m", file_size), _i ? BUDGET : MiB);
}
END_TEST

START_TEST(pinned_groups_are_locked_from_arrival_to_eviction)
{
	const uint64_t flags = LT_STREAMER_MAP | LT_STREAMER_PIN;

	make_groups(NULL, COUNT, NULL);
	START(.budget = room_for(3, flags), .flags = flags);
	for (size_t i = 0; i < 2 * COUNT; i++) {
		await_loaded((i + 3) * UNIT);
		ck_assert_uint_gt(status_bytes("VmLck:"), 3 * UNIT);
		ck_assert_uint_le(status_bytes("VmLck:"), room_for(3, flags));
		use(i % COUNT);
	}
	stop_streamer();
	ck_assert_uint_eq(status_bytes("VmLck:"), 0);
}
END_TEST

START_TEST(a_pin_that_fails_is_its_group_s_error)
{
	struct lt_tensor *t;

	make_groups(NULL, 2, NULL);
	forbid_syscall(SYS_mlock, -1, EPERM);
	START(.budget = MiB, .flags = LT_STREAMER_MAP | LT_STREAMER_PIN);
	FAILS(lt_streamer_acquire(streamer, 1, LT_FOREVER, &t, &err), -ENOMEM,
	      "group 1: m: cannot pin");
}
END_TEST

START_TEST(a_forked_child_keeps_what_is_held_and_can_start_anew)
{
	uint64_t mode = _i ? LT_STREAMER_MAP : 0;
	struct lt_tensor *t, *other;
	int status;

	make_groups(NULL, 8, NULL);
	START(.budget = room_for(3, mode), .flags = mode);
	t = lt_tensor_ref(acquire(0));
	await_loaded(3 * UNIT);
	if (!fork()) {
		FAILS(lt_streamer_acquire(streamer, 1, LT_FOREVER, &other, &err), -ECHILD, "fork");
		FAILS(lt_streamer_release(streamer, 0, &err), -ECHILD, "fork");
		FAILS(lt_streamer_hint(streamer, 0, &err), -ECHILD, "fork");
		START(.budget = room_for(3, mode), .flags = mode);
		for (size_t i = 0; i < 8; i++)
			use(i);
		check_noise(data_of(t), UNIT, 0);
		lt_tensor_unref(t);
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && !status);
	lt_tensor_unref(t);
	for (size_t i = 1; i < 8; i++)
		use(i);
}
END_TEST

static bool can_lock(void)
{
	return mlock(NULL, 1) != 0; /* a sanitizer's stand-in always succeeds */
}

/* A view that repeats one row stands for a model that no host has room for. */
START_TEST(the_page_cache_is_used_if_the_host_has_room)
{
	const size_t size = 2 * MiB, count = lt_memory_limit() / size / 512 + 2;
	struct lt_group *many = calloc(count, sizeof(*many));
	struct lt_tensor *huge;

	make_groups((size_t[]){ size, size }, 2, NULL);
	huge = MAKE(lt_tensor_expand, sources[1], ((int64_t[]){ 512, (int64_t)size }), 2);
	many[0] = groups[0];
	for (size_t i = 1; i < count; i++)
		many[i] = (struct lt_group){ &huge, 1, LT_GROUP_ON_DEMAND, 0 };
	for (int fits = 0; fits < 2; fits++) {
		make_cold("m");
		OK(lt_streamer_new(&streamer, many, fits ? 1 : count,
				   OPTS(lt_streamer_opts, .budget = 514 * size,
					.flags = LT_STREAMER_CACHE_IF_ROOM),
				   &err));
		use(0);
		stop_streamer();
		ck_assert_int_eq(cached_bytes("m", size) >= size / 2, fits);
	}
	free(many);
}
END_TEST

void add_tests(TCase *tests)
{
	if (!can_be_cold())
		skip("files here cannot leave memory");
	if (!can_lock())
		skip("mlock() does nothing here, as under a sanitizer");
	tcase_add_checked_fixture(tests, NULL, stop_streamer);
	tcase_add_loop_test(tests, mapped_groups_are_read_ahead_and_leave_the_page_cache, 0, 2);
	tcase_add_test(tests, a_mapped_group_may_be_scattered_over_its_file);
	tcase_add_loop_test(tests, the_page_cache_keeps_the_file_only_if_asked, 0, 4);
	tcase_add_test(tests, pinned_groups_are_locked_from_arrival_to_eviction);
	tcase_add_test(tests, a_pin_that_fails_is_its_group_s_error);
	tcase_add_loop_test(tests, a_forked_child_keeps_what_is_held_and_can_start_anew, 0, 2);
	tcase_add_test(tests, the_page_cache_is_used_if_the_host_has_room);
}
