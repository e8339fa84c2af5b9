// SPDX-License-Identifier: MIT
/* The stress threads. Some of their requests are cancelled or freed at a random moment. */
#include "stress.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREADS 6
#define INPUTS_MAX 32

static struct scenario opened[INPUTS_MAX];
static size_t input_count, operation_count;
static pthread_t threads[THREADS];
static _Atomic size_t quota, cancelled, started;
static struct usage before;
static _Thread_local unsigned int *random_state;

static size_t random_below(size_t sides)
{
	return (size_t)rand_r(random_state) % sides;
}

static void sleep_briefly(void)
{
	if (random_below(4))
		usleep((useconds_t)random_below((size_t)2 << random_below(11)));
}

static void cancel_soon(struct lt_load *load)
{
	sleep_briefly();
	lt_load_cancel(load);
}

static bool always(void)
{
	return true;
}

static const struct fault cancellation = {
	.name = "a cancellation", .code = -ECANCELED, .cause = "cancel", .has_fired = always
};

/* What is freed in mid-flight must give back its staging, or the others would stall. */
static int free_in_flight(struct scenario *sc)
{
	struct lt_field *field = OPTS(lt_field, .name = "x", .shards = sc->tensors, .count = 1);
	struct lt_dataset *set = NULL;
	struct lt_loader *loader = NULL;
	struct lt_tensor *view = NULL;
	struct lt_load *load;
	struct lt_scan *scan;

	ENSURE(sc, !lt_load_start(&load, &(struct lt_load_item){ .source = sc->tensors[0] }, 1,
				  NULL, &sc->err));
	ENSURE(sc, !lt_scan_start(&scan, sc->tensors, sc->input->tensors, NULL, &sc->err));
	if (sc->input->flags & MAPS)
		ENSURE(sc, !lt_tensor_map(&view, sc->tensors[0], LT_MAP_PREFETCH, &sc->err));
	if (applies_to(find_operation("batches"), sc->input)) {
		ENSURE(sc, !lt_dataset_new(&set, field, 1, NULL, &sc->err));
		ENSURE(sc, !lt_loader_new(&loader, set, OPTS(lt_loader_opts, .batch_size = 8),
					  &sc->err));
	}
	sleep_briefly();
	lt_load_free(load);
	lt_loader_free(loader);
	lt_dataset_unref(set);
	lt_tensor_unref(view);
	lt_scan_free(scan);
	return 0;
}

static int reopen(struct scenario *sc)
{
	ENSURE(sc, !open_input(sc));
	find_operation("load")->run(sc);
	close_input(sc);
	return 0;
}

void run_random_scenario(unsigned int *seed)
{
	static const struct operation others[] = { { .name = "free in flight", free_in_flight },
						   { .name = "reopen", reopen } };
	struct scenario sc;

	random_state = seed;
	do {
		size_t op = random_below(operation_count + ARRAY_SIZE(others));

		sc = opened[random_below(input_count)];
		sc.op = op < operation_count ? &read_operations[op] : &others[op - operation_count];
	} while (!applies_to(sc.op, sc.input));
	if (random_below(2)) {
		sc.fault = &cancellation;
		sc.on_load_start = cancel_soon;
	}
	sc.op->run(&sc);
	cancelled += sc.failed;
}

static void *stress_thread(void *arg)
{
	unsigned int seed = (unsigned int)++started;

	prctl(PR_SET_TIMERSLACK, 1);
	for (size_t scenarios = 0; scenarios < quota; scenarios++)
		run_random_scenario(&seed);
	return NULL;
}

void start_stress(enum lt_engine engine)
{
	struct lt_context *ctx;

	write_inputs();
	for (; inputs[input_count].path; input_count++) {
		struct scenario *sc = &opened[input_count];

		ck_assert_uint_lt(input_count, INPUTS_MAX);
		sc->input = &inputs[input_count];
		if (sc->input->opening == IN_MEMORY)
			sc->bytes.data = read_file(sc->input->path, &sc->bytes.size);
	}
	while (read_operations[operation_count].name)
		operation_count++;
	exempt_linker_and_driver();
	arm(&cancellation, 0);
	quota = SIZE_MAX;
	before = usage_now();

	monitored = true;
	ENSURE(opened, !lt_context_new(&ctx,
				       OPTS(lt_context_opts, .engine = engine, .threads = 3,
					    .staging_bytes = 16 * MiB, .max_open_files = 3),
				       &opened->err));
	for (struct scenario *sc = opened; sc < opened + input_count; sc++) {
		sc->ctx = ctx;
		ENSURE(sc, !open_input(sc));
	}
	for (size_t i = 0; i < THREADS; i++)
		ENSURE(opened, !pthread_create(&threads[i], NULL, stress_thread, NULL));
	monitored = false;
}

void finish_stress(size_t scenarios)
{
	quota = scenarios;
	monitored = true;
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (struct scenario *sc = opened; sc < opened + input_count; sc++) {
		close_input(sc);
		free(sc->bytes.data);
	}
	lt_context_unref(opened->ctx);
	monitored = false;
	check_usage(opened, before);
	if (getenv("LT_TEST_VERBOSE"))
		fprintf(stderr, "%zu loads were cancelled in time\n", cancelled);
	ck_assert_uint_gt(cancelled, 0);
}
