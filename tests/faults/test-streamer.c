// SPDX-License-Identifier: MIT
/* The streamer, with one allocation, thread start or read after another made to fail. */
#include <unistd.h>

#include "scenario.h"

/* After an error, the same streamer must bring the group that failed. */
static int use_group(struct scenario *sc, struct lt_streamer *streamer, size_t group)
{
	struct lt_tensor *tensor;
	int ret = lt_streamer_acquire(streamer, group, LT_FOREVER, &tensor, &sc->err);

	if (check_result(sc, ret, "group"))
		ENSURE(sc, !lt_streamer_acquire(streamer, group, LT_FOREVER, &tensor, &sc->err));
	ret = check_window(sc, tensor, natural_dtype(sc, group), whole(sc, group));
	ENSURE(sc, !lt_streamer_release(streamer, group, &sc->err));
	return ret;
}

/* Each tensor is a group, and the budget is what the largest takes. */
static int stream_groups(struct scenario *sc)
{
	struct lt_streamer_opts *opts = OPTS(lt_streamer_opts, .flags = *(uint64_t *)sc->op->arg);
	size_t count = sc->input->tensors;
	struct lt_group groups[TENSORS_MAX] = { 0 };
	struct lt_streamer *streamer;
	int ret;

	for (size_t i = 0; i < count; i++) {
		uint64_t need = lt_tensor_nbytes(sc->tensors[i]) + 2 * (size_t)getpagesize();

		groups[i] = (struct lt_group){ .tensors = &sc->tensors[i], .count = 1 };
		opts->budget = need > opts->budget ? need : opts->budget;
	}
	ret = check_result(sc, lt_streamer_new(&streamer, groups, count, opts, &sc->err), NULL);
	if (ret)
		return ret;
	for (size_t i = 0; i < count && !ret; i++)
		ret = use_group(sc, streamer, i);
	lt_streamer_free(streamer);
	return ret;
}

static const struct operation modes[] = {
	{ "stream", stream_groups, 0, 0, &(uint64_t){ LT_STREAMER_ONCE } },
	{ "stream mapped", stream_groups, 0, 0,
	  &(uint64_t){ LT_STREAMER_ONCE | LT_STREAMER_MAP | LT_STREAMER_PIN } },
};
static const struct fault *const faults[] = { &no_memory, &no_more_memory, &no_thread, &bad_disk };

START_TEST(a_streamer_survives_each_fault)
{
	struct scenario scenario = { .input = find_input("in-safetensors"),
				     .engine = LT_ENGINE_THREADS,
				     .op = &modes[_i % 2] };
	struct fault_counts counts = { 0 };

	write_input(scenario.input);
	sweep(&counts, scenario, faults[_i / 2]);
	check_counts(&counts, faults[_i / 2], 3);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_streamer_survives_each_fault, 0, 2 * ARRAY_SIZE(faults));
}
