// SPDX-License-Identifier: MIT
/* Stacked fields from C: their threads, forks and refusals. Python's tests have the formats. */
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/samples.h"

#define FILES ((size_t)100)
#define STACKED(...) FIELD(.flags = LT_FIELD_STACK, __VA_ARGS__)
#define PATTERN(text) .paths = (const char *[]){ text }, .count = 1

/* File i has i % 5 rows of 1 + i % 3, which count from i. */
static struct lt_dataset *open_ragged(void)
{
	for (size_t i = 0; i < FILES; i++) {
		uint32_t *data = counting(i, 12);
		char path[32], shape[32];

		snprintf(path, sizeof(path), "s%zu.npy", i);
		snprintf(shape, sizeof(shape), "(%zu, %zu)", i % 5, 1 + i % 3);
		npy(path, "<u4", shape, data, i % 5 * (1 + i % 3) * sizeof(*data));
		free(data);
	}
	return dataset_of(STACKED(PATTERN("s*.npy")));
}

static void check_sample(const struct lt_batch *batch, int64_t k)
{
	struct lt_tensor *values = lt_batch_tensor(batch, "x");
	const int64_t *room = lt_tensor_shape(values) + 1, i = lt_batch_indices(batch)[k];
	const int64_t *shapes = data_of(lt_batch_lengths(batch, "x")),
		      shape[] = { i % 5, 1 + i % 3 };
	const uint32_t *x = data_of(values);

	check_bytes(shapes + 2 * k, shape, sizeof(shape));
	for (int64_t r = 0; r < room[0]; r++)
		for (int64_t c = 0; c < room[1]; c++)
			if (x[(k * room[0] + r) * room[1] + c] !=
			    (r < shape[0] && c < shape[1] ? i + r * shape[1] + c : 0))
				ck_abort_msg("sample %jd is wrong", (intmax_t)i);
}

static size_t check_to_end(struct lt_loader *loader)
{
	size_t count = 0;

	for (struct lt_batch *batch; (batch = next_batch(loader)); lt_batch_free(batch))
		for (size_t k = 0; k < lt_batch_size(batch); k++, count++)
			check_sample(batch, (int64_t)k);
	return count;
}

START_TEST(reads_can_be_abandoned_at_any_time)
{
	struct lt_dataset *whole = open_ragged(), *set = whole;
	struct lt_loader *loader;

	if (_i)
		OK(lt_dataset_mix(&set, (struct lt_dataset *[]){ whole, whole }, 2, NULL, &err));
	make_all_cold();
	lt_loader_free(LOADER(set, .batch_size = 8, .order = LT_ORDER_SHUFFLE));
	loader = LOADER(set, .batch_size = 8, .order = LT_ORDER_SHUFFLE);
	for (uint64_t step = 20; step--;)
		OK(lt_loader_seek_step(loader, step, &err));
	ck_assert_uint_eq(check_to_end(loader), _i ? 2 * FILES : FILES);
	lt_loader_free(loader);
	lt_dataset_unref(_i ? set : NULL);
	lt_dataset_unref(whole);
}
END_TEST

START_TEST(a_forked_child_goes_on)
{
	struct lt_dataset *set = open_ragged();
	struct lt_loader *loader = LOADER(set, .batch_size = 2);
	int status;
	pid_t child;

	lt_batch_free(next_batch(loader));
	child = fork();
	if (!child)
		_exit(check_to_end(loader) != FILES - 2);
	ck_assert(waitpid(child, &status, 0) == child && !status);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(the_first_missing_file_of_a_batch_is_named)
{
	struct lt_dataset *set = open_ragged();
	struct lt_loader *loader;
	struct lt_batch *batch;

	ck_assert_str_eq(lt_dataset_path(set, "x", 10), "s10.npy");
	ck_assert(!lt_dataset_path(set, "x", FILES) && !lt_dataset_path(set, "y", 0));
	ck_assert(!unlink("s10.npy") && !unlink("s11.npy") && !unlink("s70.npy"));
	loader = LOADER(set, .batch_size = FILES);
	FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ENOENT, "s10.npy");
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(other_options_are_refused)
{
	struct lt_dataset *set;

	lt_dataset_unref(open_ragged());
	FAILS(lt_dataset_new(&set, FIELD(PATTERN("s*")), 1, NULL, &err), -EINVAL,
	      "paths need LT_FIELD_STACK");
	FAILS(lt_dataset_new(&set, STACKED(.count = 1), 1, NULL, &err), -EINVAL, "paths or shards");
	FAILS(lt_dataset_new(&set, STACKED(PATTERN(NULL)), 1, NULL, &err), -EINVAL,
	      "path 0 is NULL");
	FAILS(lt_dataset_new(&set, STACKED(PATTERN("s*"), .window = 2), 1, NULL, &err), -EINVAL,
	      "whole tensors");
	FAILS(lt_dataset_new(&set, STACKED(PATTERN("s*"), .dtype = LT_Q8_0), 1, NULL, &err),
	      -ENOTSUP, "cannot be delivered as Q8_0");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, reads_can_be_abandoned_at_any_time, 0, 2);
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
	puts("skipped a_forked_child_goes_on: sanitizers do not support threads after a fork");
	(void)a_forked_child_goes_on;
#else
	tcase_add_test(tests, a_forked_child_goes_on);
#endif
	tcase_add_test(tests, the_first_missing_file_of_a_batch_is_named);
	tcase_add_test(tests, other_options_are_refused);
}
