// SPDX-License-Identifier: MIT
/* Readers and savers of one path, at the same time. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>

#include "faults.h"
#include "versions.h"

#define MODEL "d/m.safetensors"

static _Atomic bool stop;

struct saver {
	pthread_t thread;
	const char *shards; /* a digit for each save, over and over */
	int first, count; /* of the versions; 0 to go on until stopped */
	_Atomic int saved;
	int ret;
	struct lt_error why;
};

static void *keep_saving(void *arg)
{
	struct saver *s = arg;

	for (; !s->ret && !stop && (!s->count || s->saved < s->count); s->saved++) {
		struct version v = { .shards =
					     s->shards[(size_t)s->saved % strlen(s->shards)] - '0',
				     .sums = s->saved % 5 != 4,
				     .number = s->first + s->saved % 100 };

		s->ret = save_version(MODEL, v, context(), &s->why);
	}
	return NULL;
}

static void start(void)
{
	ck_assert(!mkdir("d", 0777));
	OK(save_version(MODEL, (struct version){ 1, true, 255, 0 }, context(), &err));
}

static void finish(struct saver *s)
{
	ck_assert(!pthread_join(s->thread, NULL));
	ck_assert_msg(!s->ret, "%s", s->why.message);
}

/* In lockstep, the saver moves only when the reader lets it, so that a seed fixes the order. */
static _Thread_local enum { OTHER, READER, SAVER } role;
static sem_t saver_turn, reader_turn;
static unsigned int seed = 1;
static int steps_left;

static void let_saver_make(int steps)
{
	steps_left = steps;
	sem_post(&saver_turn);
	sem_wait(&reader_turn);
}

static void take_turns(void)
{
	if (role == SAVER && !stop && !steps_left--) {
		sem_post(&reader_turn);
		sem_wait(&saver_turn);
	} else if (role == READER && !stop && rand_r(&seed) % 12 == 0) {
		let_saver_make(rand_r(&seed) % 2 ? rand_r(&seed) % 8 : rand_r(&seed) % 100);
	}
}

static void *save_in_lockstep(void *arg)
{
	role = SAVER;
	sem_wait(&saver_turn);
	keep_saving(arg);
	stop = true;
	sem_post(&reader_turn);
	return NULL;
}

static const char *const shard_counts[] = { "1", "223", "1213" };

START_TEST(a_reader_that_is_overtaken_at_any_call_gets_one_version)
{
	struct saver s = { .shards = shard_counts[_i], .first = 1 };
	int stale = 0, reads = _i == 2 ? 900 : 200;

	start();
	sem_init(&saver_turn, 0, 0);
	sem_init(&reader_turn, 0, 0);
	before_call = take_turns;
	ck_assert(!pthread_create(&s.thread, NULL, save_in_lockstep, &s));
	role = READER;
	for (int i = 0; i < reads; i++) {
		int number = load_version(i % 2 ? "d" : MODEL, context(), &err);

		ENSURE(number > 0 || (number == -ESTALE && strstr(err.message, "replaced")));
		stale += number < 0;
	}
	role = OTHER;
	stop = true;
	sem_post(&saver_turn);
	finish(&s);
	before_call = NULL;
	ck_assert_int_gt(s.saved, 10);
	ck_assert_int_lt(stale, reads / 20);
}
END_TEST

START_TEST(two_savers_of_one_path_take_turns_while_it_is_read)
{
	struct saver savers[] = { { .shards = "12", .first = 1, .count = 30 },
				  { .shards = "3112", .first = 101, .count = 30 } };
	int number;

	start();
	for (size_t i = 0; i < 2; i++)
		ck_assert(!pthread_create(&savers[i].thread, NULL, keep_saving, &savers[i]));
	for (int i = 0; i < 200; i++) {
		number = load_version(i % 2 ? "d" : MODEL, context(), &err);
		ENSURE(number > 0 || (number == -ESTALE && strstr(err.message, "replaced")));
	}
	finish(&savers[0]);
	finish(&savers[1]);
	number = load_version(MODEL, context(), &err);
	ck_assert(number == 30 || number == 130);
	ck_assert_int_eq(load_version("d", context(), &err), number);
	ck_assert_ptr_null(strstr(list_tree("d"), ".ltsave"));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, work_in_memory, leave_memory);
	tcase_add_loop_test(tests, a_reader_that_is_overtaken_at_any_call_gets_one_version, 0,
			    ARRAY_SIZE(shard_counts));
	tcase_add_test(tests, two_savers_of_one_path_take_turns_while_it_is_read);
}
