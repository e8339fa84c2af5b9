// SPDX-License-Identifier: MIT
/* What the streamer refuses, and how it goes on after a failure. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/streamed.h"

#define MODE (_i ? LT_STREAMER_MAP : 0)
#define NEW(count, ...) \
	lt_streamer_new(&streamer, groups, count, OPTS(lt_streamer_opts, __VA_ARGS__), &err)

static int try(size_t group, int timeout_ms)
{
	struct lt_tensor *t;

	return lt_streamer_acquire(streamer, group, timeout_ms, &t, &err);
}

START_TEST(a_group_that_cannot_fit_is_named)
{
	make_groups((size_t[]){ 4096, UNIT, 8192 }, 3, NULL);
	FAILS(NEW(3, .budget = UNIT - 1), -E2BIG,
	      "group 1 (m: tensor 't1') needs 65536 bytes, and the budget is 65535");
	groups[2].flags = LT_GROUP_RESIDENT;
	FAILS(NEW(3, .budget = UNIT), -E2BIG, "needs 65536 bytes beside the resident groups' 8192");
	FAILS(NEW(3, .budget = 4096), -E2BIG, "the resident groups need 8192 bytes");
	START(.budget = UNIT + 8192);
	use(1);
	START(.budget = UINT64_MAX);
	use(1);
}
END_TEST

START_TEST(bad_options_are_refused)
{
	make_groups(NULL, 2, NULL);
	FAILS(lt_streamer_new(&streamer, groups, 2, NULL, &err), -EINVAL, "needs a budget");
	FAILS(NEW(2, .budget = MiB, .flags = 1 << 20), -EINVAL, "flags 0x100000");
	FAILS(NEW(2, .budget = MiB, .reserved = 1), -EINVAL, "reserved");
	FAILS(NEW(2, .budget = MiB, .dtype = 9999), -EINVAL, "no dtype number 9999");
	FAILS(NEW(2, .budget = MiB, .order_count = 1), -EINVAL, "no order");
	FAILS(NEW(2, .budget = MiB, .order = (size_t[]){ 0, 2 }, .order_count = 2), -EINVAL,
	      "place 1 of the order is group 2, and there are 2");
	FAILS(NEW(2, .budget = MiB, .flags = LT_STREAMER_PIN), -EINVAL,
	      "goes with LT_STREAMER_MAP");
	FAILS(NEW(2, .budget = MiB, .flags = LT_STREAMER_MAP, .device.type = LT_DEVICE_CUDA),
	      -EINVAL, "only be on the CPU");
	groups[1].flags = 2;
	FAILS(NEW(2, .budget = MiB), -EINVAL, "group 1: flags 0x2");
	groups[1] = (struct lt_group){ .count = 1 };
	FAILS(NEW(2, .budget = MiB), -EINVAL, "group 1: its tensor 0 is NULL");
	OK(NEW(0, .budget = 1));
	FAILS(try(0, 0), -ERANGE, "no group 0");
}
END_TEST

START_TEST(what_cannot_be_mapped_is_refused)
{
	make_groups(NULL, 2, NULL);
	sources[1] = MAKE(lt_tensor_reinterpret, sources[1], LT_F16);
	FAILS(NEW(2, .budget = MiB, .flags = LT_STREAMER_MAP, .dtype = LT_F32), -ENOTSUP,
	      "cannot be mapped as F32: it is stored as F16");
	save("z", zip_blob((struct blob[]){ counting_npy(4, 4) }, 1, DEFLATED));
	sources[1] = keep(open_tensor("z", "m0", NULL));
	FAILS(NEW(2, .budget = MiB, .flags = LT_STREAMER_MAP), -ENOTSUP, "compressed");
}
END_TEST

START_TEST(holds_are_counted)
{
	make_groups(NULL, 2, NULL);
	START(.budget = UNIT);
	ck_assert_ptr_eq(acquire(1), acquire(1));
	release(1);
	FAILS(try(0, LT_FOREVER), -ENOBUFS, "65536 acquired");
	release(1);
	FAILS(lt_streamer_release(streamer, 1, &err), -EINVAL, "is not held");
	FAILS(lt_streamer_release(streamer, 2, &err), -ERANGE, "no group 2");
	FAILS(lt_streamer_hint(streamer, 2, &err), -ERANGE, "no group 2");
	ck_assert_int_eq(lt_streamer_query(&(struct lt_streamer_stats){ 0 }, streamer, &err),
			 -EINVAL);
	use(0);
}
END_TEST

START_TEST(a_forgotten_reference_is_an_error_and_no_hang)
{
	struct lt_tensor *t;
	char text[80];

	make_groups(NULL, 4, NULL);
	START(.budget = room_for(2, MODE), .flags = MODE);
	t = lt_tensor_ref(acquire(0));
	release(0);
	acquire(1);
	snprintf(text, sizeof(text), "%ju released but still referenced",
		 (uintmax_t)room_for(1, MODE));
	FAILS(try(2, LT_FOREVER), -ENOBUFS, text);
	check_noise(data_of(t), UNIT, 0);
	lt_tensor_unref(t);
	use(2);
}
END_TEST

START_TEST(groups_that_would_stay_make_way_for_those_that_are_held)
{
	make_groups(NULL, 12, NULL);
	START(.budget = room_for(6, MODE), .flags = MODE);
	for (size_t first = 0; first < 12; first += 6) {
		for (size_t i = 0; i < 6; i++)
			acquire(first + i);
		FAILS(try((first + 6) % 12, LT_FOREVER), -ENOBUFS, "and 0 of the budget are left");
		for (size_t i = 0; i < 6; i++)
			release(first + i);
	}
}
END_TEST

START_TEST(a_poll_sets_the_group_on_its_way)
{
	make_groups(NULL, 4, NULL);
	START(.budget = room_for(1, MODE), .flags = MODE, .order = (size_t[]){ 0 },
	      .order_count = 1);
	await_loaded(UNIT);
	/* The group can just make it while the call has let go of the lock. */
	if (try(3, 0)) {
		FAILS(err.code, -EAGAIN, "group 3 (m: tensor 't3') has not arrived yet");
		await_loaded(2 * UNIT);
		OK(try(3, 0));
	}
	use(3);
}
END_TEST

START_TEST(truncation_is_an_error)
{
	make_groups(NULL, 8, NULL);
	START(.budget = room_for(2, MODE), .flags = MODE);
	await_loaded(2 * UNIT);
	ck_assert(!truncate("m", 100));
	/* A copy is still what the file held, but a mapping is the file. */
	if (MODE)
		FAILS(try(0, LT_FOREVER), -ESTALE, "group 0: m: ");
	else
		use(0);
	for (size_t i = 2; i < 16; i++)
		FAILS(try(2 + i % 6, LT_FOREVER), -ESTALE, "m: ");
}
END_TEST

static void flip(off_t at)
{
	int fd = open("m", O_RDWR | O_CLOEXEC);
	struct stat before;
	char byte;

	ck_assert(!fstat(fd, &before) && pread(fd, &byte, 1, at) == 1);
	byte ^= 1;
	ck_assert(pwrite(fd, &byte, 1, at) == 1);
	ck_assert(!futimens(fd, (struct timespec[]){ before.st_atim, before.st_mtim }));
	close(fd);
}

START_TEST(damage_fails_only_its_group_which_is_read_again_when_asked_for)
{
	const size_t size = 4 * UNIT;

	make_groups((size_t[]){ size, size, size, size }, 4, NULL);
	OK(lt_file_sum("m", NULL, &err));
	for (size_t i = 0; i < 4; i++)
		sources[i] = keep(open_tensor("m", lt_tensor_name(sources[i]).data, NULL));
	flip((off_t)(size + size / 2));
	START(.budget = 3 * size);
	for (size_t i = 0; i < 8; i++)
		if (i % 4 == 1)
			FAILS(try(1, LT_FOREVER), -EBADMSG, "group 1: m: tensor 't1'");
		else
			use(i % 4);
	flip((off_t)(size + size / 2));
	use(1);

	stop_streamer();
	flip((off_t)(size + size / 2));
	START(.budget = 3 * size, .flags = LT_STREAMER_NO_VERIFY);
	OK(try(1, LT_FOREVER));
}
END_TEST

/* A group can arrive within the first try, but not each of so many. */
START_TEST(the_descriptor_says_when_to_try_again)
{
	int fd, ret, timeouts = 0;

	make_groups((size_t[]){ MiB, MiB, MiB, MiB }, 4, NULL);
	START(.budget = 2 * MiB + UNIT, .order = (size_t[]){ 0 }, .order_count = 0);
	fd = lt_streamer_fd(streamer, &err);
	ck_assert(fd >= 0 && readable(fd, 0));
	for (size_t i = 0; i <= 200; i++) {
		/* A failure is a reason to try again too. */
		ck_assert(i < 200 || !truncate("m", 100));
		ret = try(i % 4, 0);
		if (ret == -EAGAIN) {
			timeouts++;
			ck_assert(readable(fd, 20000));
			ret = try(i % 4, 0);
		}
		ck_assert_int_eq(ret, i < 200 ? 0 : -ESTALE);
		ck_assert(readable(fd, 0));
		if (!ret)
			release(i % 4);
	}
	ck_assert_int_gt(timeouts, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, stop_streamer);
	tcase_add_test(tests, a_group_that_cannot_fit_is_named);
	tcase_add_test(tests, bad_options_are_refused);
	tcase_add_test(tests, what_cannot_be_mapped_is_refused);
	tcase_add_test(tests, holds_are_counted);
	tcase_add_loop_test(tests, a_forgotten_reference_is_an_error_and_no_hang, 0, 2);
	tcase_add_loop_test(tests, groups_that_would_stay_make_way_for_those_that_are_held, 0, 2);
	tcase_add_loop_test(tests, a_poll_sets_the_group_on_its_way, 0, 2);
	tcase_add_test(tests, the_descriptor_says_when_to_try_again);
	tcase_add_loop_test(tests, truncation_is_an_error, 0, 2);
	tcase_add_test(tests, damage_fails_only_its_group_which_is_read_again_when_asked_for);
}
