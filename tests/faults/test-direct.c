// SPDX-License-Identifier: MIT
/* Filesystems that refuse O_DIRECT, at the open or only at a read. */
#include "scenario.h"

START_TEST(cold_bytes_come_through_the_page_cache_instead)
{
	const struct fault *fault = _i ? &no_direct_read : &no_direct_open;
	struct fault_counts counts = { 0 };

	sweep_reads(&counts, fault, (size_t)_i, 2);
	check_counts(&counts, fault, 10);
}
END_TEST

void add_tests(TCase *tests)
{
	if (!has_direct_io())
		skip("this filesystem has no direct I/O");
	tcase_add_loop_test(tests, cold_bytes_come_through_the_page_cache_instead, 0, 2);
}
