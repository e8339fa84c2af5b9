// SPDX-License-Identifier: MIT
/* Forks while other threads are in every kind of request. */
#include <sys/wait.h>
#include <unistd.h>

#include "stress.h"

START_TEST(a_child_goes_on_with_the_context_and_files_of_busy_threads)
{
	int status;

	force_cold = _i;
	start_stress(_i == 1 ? LT_ENGINE_THREADS : LT_ENGINE_AUTO);
	for (unsigned int seed = 100; seed < 112; seed++) {
		if (!fork()) {
			for (int i = 0; i < 8; i++)
				run_random_scenario(&seed);
			_exit(0);
		}
		ck_assert(wait(&status) > 0 && !status);
	}
	finish_stress(100);
}
END_TEST

void add_tests(TCase *tests)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
	skip("sanitizers do not support threads after a fork");
#endif
	tcase_add_loop_test(tests, a_child_goes_on_with_the_context_and_files_of_busy_threads, 0,
			    3);
}
