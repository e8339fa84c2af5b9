// SPDX-License-Identifier: MIT
/* The crowd. Some of its trips are cancelled or abandoned at a random moment. */
#include "stress.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREADS 6
#define SUBJECTS_MAX 32

static struct trip opened[SUBJECTS_MAX];
static size_t subject_count, way_count;
static pthread_t threads[THREADS];
static _Atomic size_t quota, cancelled, started;
static struct usage before;
static _Thread_local unsigned int *dice;

static size_t roll(size_t sides)
{
	return (size_t)rand_r(dice) % sides;
}

static void dawdle(void)
{
	if (roll(4))
		usleep((useconds_t)roll((size_t)2 << roll(11)));
}

static void cancel_soon(struct lt_load *load)
{
	dawdle();
	lt_load_cancel(load);
}

static bool always(void)
{
	return true;
}

static const struct fault cancellation = {
	.name = "a cancellation", .code = -ECANCELED, .cause = "cancel", .has_struck = always
};

/* What is freed in mid-flight must give back its staging, or the others would stall. */
static int abandon(struct trip *t)
{
	struct lt_field *field = OPTS(lt_field, .name = "x", .shards = t->tensors, .count = 1);
	struct lt_dataset *set = NULL;
	struct lt_loader *loader = NULL;
	struct lt_tensor *view = NULL;
	struct lt_load *load;
	struct lt_scan *scan;

	ENSURE(t, !lt_load_start(&load, &(struct lt_load_item){ .source = t->tensors[0] }, 1, NULL,
				 &t->err));
	ENSURE(t, !lt_scan_start(&scan, t->tensors, t->subject->tensors, NULL, &t->err));
	if (t->subject->flags & MAPS)
		ENSURE(t, !lt_tensor_map(&view, t->tensors[0], LT_MAP_PREFETCH, &t->err));
	if (suits(way_to("batches"), t->subject)) {
		ENSURE(t, !lt_dataset_new(&set, field, 1, NULL, &t->err));
		ENSURE(t, !lt_loader_new(&loader, set, OPTS(lt_loader_opts, .batch_size = 8),
					 &t->err));
	}
	dawdle();
	lt_load_free(load);
	lt_loader_free(loader);
	lt_dataset_unref(set);
	lt_tensor_unref(view);
	lt_scan_free(scan);
	return 0;
}

static int reopen(struct trip *t)
{
	ENSURE(t, !open_subject(t));
	way_to("load")->run(t);
	close_subject(t);
	return 0;
}

void join_in(unsigned int *seed)
{
	static const struct way others[] = { { .name = "abandon", abandon },
					     { .name = "reopen", reopen } };
	struct trip t;

	dice = seed;
	do {
		size_t way = roll(way_count + ARRAY_SIZE(others));

		t = opened[roll(subject_count)];
		t.way = way < way_count ? &ways[way] : &others[way - way_count];
	} while (!suits(t.way, t.subject));
	if (roll(2)) {
		t.fault = &cancellation;
		t.meddle = cancel_soon;
	}
	t.way->run(&t);
	cancelled += t.failed;
}

static void *mill(void *arg)
{
	unsigned int seed = (unsigned int)++started;

	prctl(PR_SET_TIMERSLACK, 1);
	for (size_t trips = 0; trips < quota; trips++)
		join_in(&seed);
	return NULL;
}

void gather_crowd(enum lt_engine engine)
{
	struct lt_context *ctx;

	write_subjects();
	for (; subjects[subject_count].path; subject_count++) {
		struct trip *t = &opened[subject_count];

		ck_assert_uint_lt(subject_count, SUBJECTS_MAX);
		t->subject = &subjects[subject_count];
		if (t->subject->opening == IN_MEMORY)
			t->bytes.data = read_file(t->subject->path, &t->bytes.size);
	}
	while (ways[way_count].name)
		way_count++;
	spare_bystanders();
	arm(&cancellation, 0);
	quota = SIZE_MAX;
	before = usage_now();

	exposed = true;
	ENSURE(opened, !lt_context_new(&ctx,
				       OPTS(lt_context_opts, .engine = engine, .threads = 3,
					    .staging_bytes = 16 * MiB, .max_open_files = 3),
				       &opened->err));
	for (struct trip *t = opened; t < opened + subject_count; t++) {
		t->ctx = ctx;
		ENSURE(t, !open_subject(t));
	}
	for (size_t i = 0; i < THREADS; i++)
		ENSURE(opened, !pthread_create(&threads[i], NULL, mill, NULL));
	exposed = false;
}

void disperse_crowd(size_t trips)
{
	quota = trips;
	exposed = true;
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (struct trip *t = opened; t < opened + subject_count; t++) {
		close_subject(t);
		free(t->bytes.data);
	}
	lt_context_unref(opened->ctx);
	exposed = false;
	check_usage(opened, before);
	if (getenv("LT_TEST_VERBOSE"))
		fprintf(stderr, "%zu loads were cancelled in time\n", cancelled);
	ck_assert_uint_gt(cancelled, 0);
}
