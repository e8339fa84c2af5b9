// SPDX-License-Identifier: MIT
/* Streamers of so many groups that room is not found by looking at them all. */
#include <unistd.h>

#include "../../support/streamed.h"

#define MODE (_i % 2 ? LT_STREAMER_MAP : 0)
#define PAGE ((size_t)getpagesize())

enum { COUNT = 600, HELD = 6 };

static struct lt_tensor *views[COUNT];
static struct lt_group many[COUNT];
static size_t offsets[COUNT];
static char *bytes;

/* Groups of 1 to @most pages, of which those from @ordered on are on demand. */
static void make_many(unsigned int most, size_t ordered, unsigned int *seed)
{
	size_t size = (size_t)COUNT * most * PAGE, at = 0;
	struct lt_tensor *whole;
	struct lt_file *file;

	bytes = noise(size, 1);
	write_file("m", bytes, size);
	OK(lt_file_open(&file, "m", OPTS(lt_file_opts, .raw = LAYOUT(LT_U8, -1)), &err));
	whole = MAKE(lt_file_tensor, file, "data");
	lt_file_unref(file);
	for (size_t i = 0; i < COUNT; i++) {
		size_t length = (1 + (unsigned int)rand_r(seed) % most) * PAGE;

		OK(lt_tensor_narrow(&views[i], whole, 0, (int64_t)at, (int64_t)length, &err));
		many[i] =
			(struct lt_group){ &views[i], 1, i < ordered ? 0 : LT_GROUP_ON_DEMAND, 0 };
		offsets[i] = at;
		at += length;
	}
}

static void start_many(uint64_t pages, uint64_t flags)
{
	OK(lt_streamer_new(&streamer, many, COUNT,
			   OPTS(lt_streamer_opts, .budget = pages * PAGE,
				.flags = flags | LT_STREAMER_KEEP_CACHED),
			   &err));
}

static void free_many(void)
{
	stop_streamer();
	for (size_t i = 0; i < COUNT; i++)
		lt_tensor_unref(views[i]);
	free(bytes);
}

static void check_group(const struct lt_tensor *t, size_t group)
{
	check_bytes(data_of(t), bytes + offsets[group], lt_tensor_nbytes(views[group]));
}

static struct lt_tensor *take(size_t group)
{
	struct lt_tensor *t;

	OK(lt_streamer_acquire(streamer, group, LT_FOREVER, &t, &err));
	check_group(t, group);
	return t;
}

/* Half the budget is in constant use, while the other groups pass through the rest. */
START_TEST(the_groups_in_use_stay_in_a_cache_of_experts)
{
	const size_t hot = 50;
	unsigned int seed = 1;

	make_many(1, 0, &seed);
	start_many(2 * hot + 2, MODE);
	for (size_t i = hot; i < COUNT; i++) {
		take(i % hot);
		release(i % hot);
		take(i);
		release(i);
	}
	ck_assert_uint_eq(stats_now().bytes_loaded, COUNT * PAGE);
}
END_TEST

START_TEST(a_long_order_reads_only_what_does_not_stay)
{
	const size_t room = 200, streamed = COUNT - (room - 3);
	unsigned int seed = 1;

	make_many(1, COUNT, &seed);
	start_many(room, MODE);
	for (size_t i = 0; i < (size_t)3 * COUNT; i++) {
		take(i % COUNT);
		release(i % COUNT);
	}
	ck_assert_uint_le(stats_now().bytes_loaded / PAGE, COUNT + 2 * streamed + 3);
	ck_assert_uint_ge(stats_now().bytes_loaded / PAGE, COUNT + 2 * (streamed - 3));
}
END_TEST

/* Whatever is held keeps its bytes, and the budget is both kept to and used. */
START_TEST(groups_of_any_size_come_in_any_order)
{
	unsigned int seed = (unsigned int)_i;
	size_t ordered = (size_t[]){ 0, 20, 300, COUNT }[_i / 2 % 4], next = 0;
	struct lt_tensor *held[HELD] = { 0 };
	size_t held_groups[HELD];

	make_many(5, ordered, &seed);
	start_many(300, MODE | (_i / 8 % 2 ? LT_STREAMER_ONCE : 0));
	for (int step = 0; step < 1500; step++) {
		size_t group = (size_t)rand_r(&seed) % COUNT, slot = (size_t)rand_r(&seed) % HELD;

		if (ordered && rand_r(&seed) % 2)
			group = next++ % ordered;
		if (rand_r(&seed) % 4 == 0)
			OK(lt_streamer_hint(streamer, (size_t)rand_r(&seed) % COUNT, &err));
		if (held[slot]) {
			check_group(held[slot], held_groups[slot]);
			release(held_groups[slot]);
		}
		held[slot] = take(held_groups[slot] = group);
	}
	ck_assert_uint_le(stats_now().bytes_peak, 300 * PAGE);
	ck_assert_uint_ge(stats_now().bytes_peak, 240 * PAGE);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, free_many);
	tcase_add_loop_test(tests, the_groups_in_use_stay_in_a_cache_of_experts, 0, 2);
	tcase_add_loop_test(tests, a_long_order_reads_only_what_does_not_stay, 0, 2);
	tcase_add_loop_test(tests, groups_of_any_size_come_in_any_order, 0, seed_count(16));
}
