// SPDX-License-Identifier: MIT
/* Mixtures from C: their two sizes of state, and their cold reads. Python's tests have the order.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/samples.h"

#define SOURCES 20
#define ROWS 40

/* Each source is a run of the counting rows, so that check_batch() knows its values. */
static struct lt_loader *mix_loader(size_t count, const double *weights, uint64_t flags)
{
	struct lt_dataset *all = open_counting(NULL), *sources[SOURCES], *mixture;
	struct lt_loader *loader;
	double sizes[SOURCES];

	for (size_t i = 0; i < SOURCES; i++)
		sizes[i] = ROWS;
	OK(lt_dataset_split(sources, all, sizes, SOURCES, NULL, &err));
	OK(lt_dataset_mix(&mixture, sources, count, OPTS(lt_mix_opts, .weights = weights), &err));
	for (size_t i = 0; i < SOURCES; i++)
		lt_dataset_unref(sources[i]);
	lt_dataset_unref(all);
	make_all_cold();
	loader = LOADER(mixture, .batch_size = 32, .order = LT_ORDER_SHUFFLE, .flags = flags);
	lt_dataset_unref(mixture);
	return loader;
}

START_TEST(a_subsets_indices_resolve_to_the_whole_datasets)
{
	struct lt_dataset *all, *halves[2], *quarters[2];
	int64_t indices[] = { 9, 0, 10 };

	save_counting(1, ROWS, 4);
	all = open_counting(NULL);
	OK(lt_dataset_split(halves, all, (double[]){ 20, 20 }, 2, NULL, &err));
	OK(lt_dataset_split(quarters, halves[1], (double[]){ 10, 10 }, 2, NULL, &err));
	FAILS(lt_dataset_resolve(quarters[1], indices, 3, &err), -ERANGE,
	      "index 10 is not among the 10 samples");
	OK(lt_dataset_resolve(quarters[1], indices, 2, &err));
	OK(lt_dataset_resolve(all, indices, 3, &err));
	check_bytes(indices, (int64_t[]){ 39, 30, 10 }, sizeof(indices));
	for (size_t i = 0; i < 2; i++) {
		lt_dataset_unref(quarters[i]);
		lt_dataset_unref(halves[i]);
	}
	lt_dataset_unref(all);
}
END_TEST

START_TEST(cold_parts_arrive_and_can_be_abandoned)
{
	struct lt_loader *loader;

	save_counting(SOURCES, ROWS, 1024);
	lt_loader_free(mix_loader(SOURCES, NULL, 0));
	loader = mix_loader(SOURCES, NULL, 0);
	for (uint64_t step = 20; step--;)
		OK(lt_loader_seek_step(loader, step, &err));
	ck_assert_uint_eq(check_epoch(loader), (size_t)SOURCES * ROWS);
	lt_loader_free(loader);
}
END_TEST

START_TEST(an_endless_loader_says_each_sample_s_source)
{
	struct lt_loader *loader;

	save_counting(SOURCES, ROWS, 2);
	loader = mix_loader(4, (double[]){ 1, 0, 2, 1 }, LT_LOADER_ENDLESS);
	for (int step = 0; step < 12; step++) {
		struct lt_batch *batch = next_batch(loader);

		ck_assert(batch);
		for (size_t k = 0; k < lt_batch_size(batch); k++)
			ck_assert_int_eq(lt_batch_sources(batch)[k],
					 lt_batch_indices(batch)[k] / ROWS);
		check_batch(batch);
	}
	ck_assert(status_of(loader).step == 12 && status_of(loader).sources == 4);
	check_bytes(status_of(loader).taken, (uint64_t[]){ 96, 0, 192, 96 }, 32);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_forked_child_goes_on)
{
	struct lt_loader *loader;
	int status;
	pid_t child;

	save_counting(SOURCES, ROWS, 2);
	loader = mix_loader(4, NULL, 0);
	check_batch(next_batch(loader));
	child = fork();
	if (!child)
		_exit(check_epoch(loader) != 4 * ROWS - 32);
	ck_assert(waitpid(child, &status, 0) == child && !status);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_short_state_resumes_only_the_same_mixture)
{
	const double other[] = { 1, 2, 3, 4, 5 };
	uint8_t state[LT_LOADER_STATE_MAX], whole[80 + 5 * 48] = { 0 };
	struct lt_loader *first, *same, *changed;

	save_counting(SOURCES, ROWS, 2);
	first = mix_loader(5, NULL, 0);
	same = mix_loader(5, NULL, 0);
	changed = mix_loader(5, other, 0);
	OK(lt_loader_seek(first, 3, 10, &err));
	ck_assert_uint_eq(lt_loader_save(first, state), 80);
	OK(lt_loader_restore(same, state, sizeof(state), &err));
	ck_assert_uint_eq(status_of(same).taken[4], 3 * ROWS + 2);
	FAILS(lt_loader_restore(changed, state, 80, &err), -EINVAL, "does not list them");

	ck_assert_uint_eq(lt_loader_state(first, whole, sizeof(whole) - 1), sizeof(whole));
	ck_assert(!*whole);
	ck_assert_uint_eq(lt_loader_state(first, whole, sizeof(whole)), sizeof(whole));
	OK(lt_loader_restore(changed, whole, sizeof(whole), &err));
	ck_assert_uint_eq(status_of(changed).taken[4], 3 * ROWS + 2);
	ck_assert_uint_eq(lt_loader_save(changed, state), 0);

	/* Before the new weights took effect, it is as a new loader. */
	OK(lt_loader_seek(changed, 0, 15, &err));
	check_bytes(status_of(changed).taken, (uint64_t[]){ 1, 2, 3, 4, 5 }, 40);
	lt_loader_free(first);
	lt_loader_free(same);
	lt_loader_free(changed);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_subsets_indices_resolve_to_the_whole_datasets);
	tcase_add_test(tests, cold_parts_arrive_and_can_be_abandoned);
	tcase_add_test(tests, an_endless_loader_says_each_sample_s_source);
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
	puts("skipped a_forked_child_goes_on: sanitizers do not support threads after a fork");
	(void)a_forked_child_goes_on;
#else
	tcase_add_test(tests, a_forked_child_goes_on);
#endif
	tcase_add_test(tests, a_short_state_resumes_only_the_same_mixture);
}
