// SPDX-License-Identifier: MIT
/* A streamer that several threads use at once, and one that is freed while it reads. */
#include <pthread.h>
#include <stdatomic.h>

#include "../../support/streamed.h"

enum { THREADS = 4, COUNT = 24, TURNS = 150 };

static char *wanted[COUNT];
/* A view that one thread leaves, for any other to check and drop. */
static _Atomic(struct lt_tensor *) left;

static bool is_right(const struct lt_tensor *t)
{
	size_t group = strtoul(lt_tensor_name(t).data + 1, NULL, 10);
	void *data;

	return !lt_tensor_data(&data, t, NULL) && !memcmp(data, wanted[group], UNIT);
}

/* Each thread has two groups at most, and one more is left. So there is always room. */
static void *work(void *arg)
{
	unsigned int seed = *(unsigned int *)arg;
	struct lt_error why;

	for (size_t turn = 0; turn < TURNS; turn++) {
		size_t group = rand_r(&seed) % 3 ? turn % COUNT : (size_t)rand_r(&seed) % COUNT;
		struct lt_tensor *t, *other;
		int ret;

		ck_assert(!lt_streamer_hint(streamer, (size_t)rand_r(&seed) % COUNT, &why));
		while ((ret = lt_streamer_acquire(streamer, group, turn % 4 ? LT_FOREVER : 1, &t,
						  &why)) == -EAGAIN)
			;
		ck_assert_msg(!ret, "%s", why.message);
		other = atomic_exchange(&left, lt_tensor_ref(t));
		ck_assert(is_right(t) && !lt_streamer_release(streamer, group, &why));
		ck_assert(!other || is_right(other));
		lt_tensor_unref(other);
	}
	return NULL;
}

START_TEST(threads_share_a_streamer)
{
	uint64_t flags = _i ? LT_STREAMER_MAP : 0, budget = room_for(2 * THREADS + 1, flags);
	unsigned int seeds[THREADS];
	pthread_t threads[THREADS];
	size_t order[COUNT - 8];

	make_groups(NULL, COUNT, NULL);
	for (size_t i = 0; i < COUNT; i++)
		wanted[i] = noise(UNIT, i);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		order[i] = i;
	START(.budget = budget, .flags = flags, .order = order, .order_count = ARRAY_SIZE(order));
	for (unsigned int i = 0; i < THREADS; i++) {
		seeds[i] = i;
		ck_assert(!pthread_create(&threads[i], NULL, work, &seeds[i]));
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	ck_assert_uint_eq(stats_now().acquires, (size_t)THREADS * TURNS);
	ck_assert_uint_le(stats_now().bytes_peak, budget);
	stop_streamer();
	ck_assert(is_right(left));
	lt_tensor_unref(left);
	for (size_t i = 0; i < COUNT; i++)
		free(wanted[i]);
}
END_TEST

START_TEST(freeing_at_any_moment_leaves_a_reference_whole)
{
	const size_t sizes[] = { UNIT, 5 * MiB, 5 * MiB, 5 * MiB };

	make_groups(sizes, 4, NULL);
	for (int i = 0; i < 8; i++) {
		struct lt_tensor *t = NULL;

		make_cold("m");
		START(.budget = 12 * MiB, .flags = _i ? LT_STREAMER_MAP : 0);
		if (i % 2)
			t = lt_tensor_ref(acquire(0));
		stop_streamer();
		if (t)
			check_noise(data_of(t), UNIT, 0);
		lt_tensor_unref(t);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, threads_share_a_streamer, 0, 2);
	tcase_add_loop_test(tests, freeing_at_any_moment_leaves_a_reference_whole, 0, 2);
}
