// SPDX-License-Identifier: MIT
/* Many threads on one context, with cancellations at random moments. */
#include "stress.h"

START_TEST(a_crowd_gets_right_values_or_its_own_cancellations)
{
	seems_cold = _i;
	gather_crowd(_i == 1 ? LT_ENGINE_THREADS : LT_ENGINE_AUTO);
	disperse_crowd(100);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_crowd_gets_right_values_or_its_own_cancellations, 0, 3);
}
