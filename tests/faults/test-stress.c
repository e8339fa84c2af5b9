// SPDX-License-Identifier: MIT
/* Many threads on one context, with cancellations at random moments. */
#include "stress.h"

START_TEST(each_thread_gets_right_values_or_its_own_cancellations)
{
	force_cold = _i;
	start_stress(_i == 1 ? LT_ENGINE_THREADS : LT_ENGINE_AUTO);
	finish_stress(100);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_thread_gets_right_values_or_its_own_cancellations, 0, 3);
}
