// SPDX-License-Identifier: MIT
/* What the streamer keeps, reads ahead and evicts. Most tests run loaded, and then mapped. */
#include <unistd.h>

#include "../../support/streamed.h"

#define MODE (_i ? LT_STREAMER_MAP : 0)
#define RING ((size_t)3)

static void pass(size_t count)
{
	for (size_t i = 0; i < count; i++)
		use(i);
}

/* LRU would read all 16 on every pass. */
START_TEST(a_pass_reads_only_what_does_not_stay)
{
	const size_t count = 16, passes = 6;

	make_groups(NULL, count, NULL);
	for (size_t fit = 1; fit <= count + 1; fit++) {
		size_t kept = fit >= count ? count : fit > RING ? fit - RING : 0;
		size_t ahead = fit >= count ? 0 : fit - kept, loaded;

		START(.budget = room_for(fit, MODE), .flags = MODE);
		for (size_t i = 0; i < passes; i++)
			pass(count);
		/* A caller who outruns the reading can find a group still in the ring. */
		loaded = stats_now().bytes_loaded / UNIT;
		ck_assert_uint_le(loaded, count + (passes - 1) * (count - kept) + ahead);
		ck_assert_uint_ge(loaded, count + (passes - 1) * (count - kept - ahead));
		ck_assert_uint_eq(stats_now().bytes_kept, room_for(kept, MODE));
		ck_assert_uint_le(stats_now().bytes_peak, room_for(fit, MODE));
		ck_assert_uint_eq(stats_now().acquires, passes * count);
	}
}
END_TEST

/* Of 12, with room for 7, the middle one of each three stays. So the disk is never idle for long.
 */
START_TEST(the_groups_that_stay_are_spread_through_the_order)
{
	size_t loaded = 0;

	make_groups(NULL, 12, NULL);
	START(.budget = room_for(4 + RING, MODE), .flags = MODE);
	for (size_t i = 0, reach = 0, in_ring = 0; i < 36; i++) {
		for (; in_ring < RING || reach % 3 == 1; reach++) {
			in_ring += reach % 3 != 1;
			loaded += reach % 3 != 1 || reach < 12;
		}
		await_loaded(loaded * UNIT);
		use(i % 12);
		in_ring -= i % 3 != 1;
	}
	ck_assert_uint_eq(stats_now().waits, 0);
}
END_TEST

START_TEST(the_next_groups_arrive_while_one_is_held)
{
	struct lt_tensor *t;

	make_groups(NULL, 8, NULL);
	START(.budget = room_for(RING, MODE), .flags = MODE);
	for (size_t i = 0; i < 20; i++) {
		await_loaded((i + RING) * UNIT);
		OK(lt_streamer_acquire(streamer, i % 8, 0, &t, &err));
		check_noise(data_of(t), UNIT, i % 8);
		release(i % 8);
	}
	ck_assert(!stats_now().waits && !stats_now().wait_ns);
}
END_TEST

START_TEST(a_single_pass_reads_each_group_once)
{
	make_groups(NULL, 10, NULL);
	START(.budget = room_for(5, MODE), .flags = MODE | LT_STREAMER_ONCE);
	await_loaded(5 * UNIT);
	pass(10);
	usleep(20000);
	await_loaded(10 * UNIT);
	ck_assert_uint_eq(stats_now().bytes_kept, 0);
	pass(10);
}
END_TEST

/* As GPT-2's is, at both ends of the order. Three of its size would not fit. */
START_TEST(a_large_embedding_stays_so_that_the_ring_can_be_small)
{
	const size_t sizes[] = { UNIT, 4096, 4096, 4096, 4096, 4096, 4096 };
	const size_t order[] = { 0, 1, 2, 3, 4, 5, 6, 0 };

	make_groups(sizes, ARRAY_SIZE(sizes), NULL);
	START(.budget = UNIT + RING * 4096, .order = order, .order_count = ARRAY_SIZE(order));
	for (size_t i = 0; i < 5 * ARRAY_SIZE(order); i++)
		use(order[i % ARRAY_SIZE(order)]);
	ck_assert_uint_eq(stats_now().bytes_kept, UNIT);
	ck_assert_uint_le(stats_now().bytes_loaded, UNIT + (5 * (size_t)6 + RING) * 4096);
}
END_TEST

START_TEST(a_resident_group_is_read_once)
{
	const size_t order[] = { 1, 2, 3, 4, 5 };

	make_groups(NULL, 6, NULL);
	groups[0].flags = groups[3].flags = LT_GROUP_RESIDENT;
	START(.budget = room_for(3, MODE), .flags = MODE, .order = order, .order_count = 5);
	for (size_t i = 0; i < 4; i++)
		pass(6);
	await_loaded((2 + 4 * 4 + 1) * UNIT);
}
END_TEST

START_TEST(experts_come_on_demand_and_the_least_recently_used_goes)
{
	make_groups(NULL, 8, NULL);
	START(.budget = room_for(3, MODE), .flags = MODE, .order = (size_t[1]){ 0 });
	await_loaded(0);
	use(5);
	use(2);
	use(7);
	use(5);
	await_loaded(3 * UNIT);
	use(0); /* in the place of 2 */
	use(5);
	use(7);
	await_loaded(4 * UNIT);
	use(2);
	await_loaded(5 * UNIT);
	ck_assert_uint_eq(stats_now().waits, 5);
}
END_TEST

/* Two dense layers, which stay, and 20 experts. */
START_TEST(hinted_experts_arrive_before_they_are_asked_for)
{
	uint64_t waits;

	make_groups(NULL, 22, NULL);
	START(.budget = room_for(6, MODE), .flags = MODE, .order = (size_t[]){ 0, 1 },
	      .order_count = 2);
	await_loaded(2 * UNIT);
	waits = stats_now().waits;
	for (size_t token = 0; token < 30; token++) {
		size_t a = 2 + 2 * (token % 10), b = a + 1;

		acquire(token % 2);
		OK(lt_streamer_hint(streamer, a, &err));
		OK(lt_streamer_hint(streamer, b, &err));
		release(token % 2);
		await_loaded((2 + 2 * (token + 1)) * UNIT);
		use(b);
		use(a);
	}
	ck_assert_uint_eq(stats_now().waits, waits);
}
END_TEST

/* Hints lapse after as many acquires as there are groups. Group 0 is only there to be acquired. */
START_TEST(wrong_hints_do_not_hold_their_room_for_good)
{
	make_groups(NULL, 8, NULL);
	groups[0].flags = LT_GROUP_RESIDENT;
	START(.budget = room_for(1 + RING, MODE), .flags = MODE, .order = (size_t[]){ 1, 2, 3, 4 },
	      .order_count = 4);
	await_loaded((1 + 1) * UNIT);
	for (size_t expert = 5; expert < 8; expert++)
		OK(lt_streamer_hint(streamer, expert, &err));
	for (size_t i = 0; i <= 8; i++) {
		await_loaded((1 + 1 + 3) * UNIT);
		use(0);
	}
	await_loaded((1 + 1 + 3 + 1) * UNIT);
}
END_TEST

START_TEST(a_jump_moves_the_reading_ahead)
{
	struct lt_tensor *t;

	make_groups(NULL, 12, NULL);
	START(.budget = room_for(RING, MODE), .flags = MODE);
	await_loaded(RING * UNIT);
	acquire(7);
	await_loaded(2 * RING * UNIT);
	OK(lt_streamer_acquire(streamer, 8, 0, &t, &err));
	OK(lt_streamer_acquire(streamer, 9, 0, &t, &err));
	check_noise(data_of(t), UNIT, 9);
}
END_TEST

START_TEST(a_view_keeps_its_bytes_past_the_release_and_the_streamer)
{
	struct lt_tensor *view;

	make_groups(NULL, 6, NULL);
	START(.budget = room_for(2, MODE), .flags = MODE);
	view = part(acquire(2), ":1000");
	release(2);
	for (size_t i = 0; i < 3; i++)
		pass(6);
	check_noise(data_of(view), 1000, 2);
	ck_assert(!lt_tensor_is_writable(view));
	ck_assert_str_eq(lt_tensor_name(view).data, "t2");
	acquire(4);
	stop_streamer();
	check_noise(data_of(view), 1000, 2);
}
END_TEST

/* With room for two of the largest, the next group can always come while one is held. */
START_TEST(groups_of_any_sizes_stay_within_the_budget)
{
	unsigned int seed = (unsigned int)_i;
	size_t count = 3 + (size_t)rand_r(&seed) % 20, sizes[GROUPS_MAX], order[40], largest = 0;
	size_t places = 2 + (size_t)rand_r(&seed) % 38, held = SIZE_MAX;
	uint64_t flags = _i % 4 ? 0 : LT_STREAMER_MAP, budget;
	uintptr_t low = UINTPTR_MAX, high = 0;

	for (size_t i = 0; i < count; i++) {
		sizes[i] = (size_t)rand_r(&seed) % (rand_r(&seed) % 4 ? 40000 : 300000);
		largest = sizes[i] > largest ? sizes[i] : largest;
	}
	for (size_t i = 0; i < places; i++)
		order[i] = (size_t)rand_r(&seed) % count;
	make_groups(sizes, count, NULL);
	budget = 2 * (largest + 2 * (size_t)getpagesize()) + (size_t)rand_r(&seed) % 3 * largest;
	START(.budget = budget, .flags = flags, .order = order, .order_count = places);
	for (size_t i = 0; i < 4 * places; i++) {
		size_t group = order[i % places];
		uintptr_t start = (uintptr_t)data_of(acquire(group));

		low = start < low ? start : low;
		high = start + sizes[group] > high ? start + sizes[group] : high;
		if (held != SIZE_MAX) {
			use(held);
			release(held);
		}
		held = group;
		if (rand_r(&seed) % 8 == 0)
			OK(lt_streamer_hint(streamer, (size_t)rand_r(&seed) % count, &err));
	}
	ck_assert_uint_le(stats_now().bytes_peak, budget);
	ck_assert(flags || high - low <= budget);
}
END_TEST

START_TEST(a_group_may_hold_views_casts_resident_tensors_or_nothing)
{
	const double values[] = { 1, 2, 3, 4, 5, 6 };
	struct lt_tensor *members[4], *got[4], *matrix;

	make_groups(NULL, 2, NULL);
	save("a", npy_blob("<f8", false, "(2, 3)", values, sizeof(values)));
	matrix = keep(open_tensor("a", "data", NULL));
	members[0] = MAKE(lt_tensor_transpose, matrix, 0, 1);
	members[1] = part(MAKE(lt_tensor_load, matrix, NULL), "1");
	members[2] = part(sources[1], ":0");
	members[3] = sources[1];
	groups[0] = (struct lt_group){ .tensors = members, .count = 4 };
	groups[1] = (struct lt_group){ 0 };
	START(.budget = UNIT + 4096, .dtype = LT_F32);
	for (int i = 0; i < 3; i++) {
		OK(lt_streamer_acquire(streamer, 0, LT_FOREVER, got, &err));
		check_bytes(data_of(got[0]), (float[]){ 1, 4, 2, 5, 3, 6 }, 24);
		check_bytes(data_of(got[1]), (float[]){ 4, 5, 6 }, 12);
		ck_assert(!lt_tensor_nbytes(got[2]) && lt_tensor_dtype(got[3]) == LT_U8);
		check_noise(data_of(got[3]), UNIT, 1);
		release(0);
		OK(lt_streamer_acquire(streamer, 1, LT_FOREVER, NULL, &err));
		release(1);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, stop_streamer);
	tcase_add_loop_test(tests, a_pass_reads_only_what_does_not_stay, 0, 2);
	tcase_add_loop_test(tests, the_groups_that_stay_are_spread_through_the_order, 0, 2);
	tcase_add_loop_test(tests, the_next_groups_arrive_while_one_is_held, 0, 2);
	tcase_add_loop_test(tests, a_single_pass_reads_each_group_once, 0, 2);
	tcase_add_test(tests, a_large_embedding_stays_so_that_the_ring_can_be_small);
	tcase_add_loop_test(tests, a_resident_group_is_read_once, 0, 2);
	tcase_add_loop_test(tests, experts_come_on_demand_and_the_least_recently_used_goes, 0, 2);
	tcase_add_loop_test(tests, hinted_experts_arrive_before_they_are_asked_for, 0, 2);
	tcase_add_loop_test(tests, wrong_hints_do_not_hold_their_room_for_good, 0, 2);
	tcase_add_loop_test(tests, a_jump_moves_the_reading_ahead, 0, 2);
	tcase_add_loop_test(tests, a_view_keeps_its_bytes_past_the_release_and_the_streamer, 0, 2);
	tcase_add_loop_test(tests, groups_of_any_sizes_stay_within_the_budget, 0, seed_count(24));
	tcase_add_test(tests, a_group_may_hold_views_casts_resident_tensors_or_nothing);
}
