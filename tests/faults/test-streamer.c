// SPDX-License-Identifier: MIT
/* The streamer, with one allocation, thread start or read after another made to fail. */
#include <unistd.h>

#include "scenario.h"

/* After an error, the same streamer must bring the group that failed. */
static int take_turn(struct trip *t, struct lt_streamer *streamer, size_t group)
{
	struct lt_tensor *tensor;
	int ret = lt_streamer_acquire(streamer, group, LT_FOREVER, &tensor, &t->err);

	if (vet(t, ret, "group"))
		ENSURE(t, !lt_streamer_acquire(streamer, group, LT_FOREVER, &tensor, &t->err));
	ret = check_window(t, tensor, natural_dtype(t, group), whole(t, group));
	ENSURE(t, !lt_streamer_release(streamer, group, &t->err));
	return ret;
}

/* Each tensor is a group, and the budget is what the largest takes. */
static int stream_groups(struct trip *t)
{
	struct lt_streamer_opts *opts = OPTS(lt_streamer_opts, .flags = *(uint64_t *)t->way->arg);
	size_t count = t->subject->tensors;
	struct lt_group groups[TENSORS_MAX] = { 0 };
	struct lt_streamer *streamer;
	int ret;

	for (size_t i = 0; i < count; i++) {
		uint64_t need = lt_tensor_nbytes(t->tensors[i]) + 2 * (size_t)getpagesize();

		groups[i] = (struct lt_group){ .tensors = &t->tensors[i], .count = 1 };
		opts->budget = need > opts->budget ? need : opts->budget;
	}
	ret = vet(t, lt_streamer_new(&streamer, groups, count, opts, &t->err), NULL);
	if (ret)
		return ret;
	for (size_t i = 0; i < count && !ret; i++)
		ret = take_turn(t, streamer, i);
	lt_streamer_free(streamer);
	return ret;
}

static const struct way modes[] = {
	{ "stream", stream_groups, 0, 0, &(uint64_t){ LT_STREAMER_ONCE } },
	{ "stream mapped", stream_groups, 0, 0,
	  &(uint64_t){ LT_STREAMER_ONCE | LT_STREAMER_MAP | LT_STREAMER_PIN } },
};
static const struct fault *const faults[] = { &no_memory, &no_more_memory, &no_thread, &bad_disk };

START_TEST(a_streamer_survives_each_fault)
{
	struct trip trip = { .subject = subject_in("in-safetensors"),
			     .engine = LT_ENGINE_THREADS,
			     .way = &modes[_i % 2] };
	struct tally tally = { 0 };

	write_subject(trip.subject);
	sweep(&tally, trip, faults[_i / 2]);
	check_tally(&tally, faults[_i / 2], 3);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_streamer_survives_each_fault, 0, 2 * ARRAY_SIZE(faults));
}
