// SPDX-License-Identifier: MIT
/* Pins, as the kernel counts them. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/support.h"

static size_t page;

static size_t locked_pages(void)
{
	return status_bytes("VmLck:") / page;
}

static struct lt_mapping *map_pages(size_t count)
{
	char *data = noise(count * page, 0);
	struct lt_mapping *map;

	write_file("f", data, count * page);
	free(data);
	OK(lt_mapping_open(&map, "f", 0, LT_TO_END, NULL, &err));
	return map;
}

START_TEST(a_page_stays_locked_until_its_last_pin_goes)
{
	struct lt_mapping *map = map_pages(8);

	OK(lt_mapping_pin(map, 10, 2 * page, &err));
	ck_assert_uint_eq(locked_pages(), 3);
	OK(lt_mapping_pin(map, 2 * page + 10, 2 * page, &err));
	OK(lt_mapping_pin(map, 2 * page + 10, 2 * page, &err));
	ck_assert_uint_eq(locked_pages(), 5);
	OK(lt_mapping_unpin(map, 10, 2 * page, &err));
	ck_assert_uint_eq(locked_pages(), 3);

	FAILS(lt_mapping_unpin(map, 2 * page, 4 * page, &err), -EINVAL, "is not pinned");
	OK(lt_mapping_unpin(map, 2 * page + 10, 2 * page, &err));
	ck_assert_uint_eq(locked_pages(), 3);
	OK(lt_mapping_unpin(map, 2 * page + 10, 2 * page, &err));
	ck_assert_uint_eq(locked_pages(), 0);
	lt_mapping_unref(map);
}
END_TEST

START_TEST(neighbouring_views_share_a_page_and_a_child_inherits_no_pin)
{
	struct lt_load_item *items;
	struct lt_tensor *again;
	size_t count;
	int status;

	save("m", model_blob((size_t[]){ page, page }, 2));
	items = open_items("m", &count, NULL);
	for (int i = 0; i < 2; i++)
		OK(lt_tensor_map(&items[i].dest, items[i].source, LT_MAP_PIN, &err));
	ck_assert_uint_eq(locked_pages(), 3);
	lt_tensor_unref(items[0].dest);
	items[0].dest = NULL;
	ck_assert_uint_eq(locked_pages(), 2);

	if (!fork()) {
		OK(lt_tensor_map(&again, items[1].source, LT_MAP_PIN, &err));
		lt_tensor_unref(items[1].dest);
		_exit(locked_pages() != 2);
	}
	ck_assert(wait(&status) > 0 && !status);
	free_items(items, count);
	ck_assert_uint_eq(locked_pages(), 0);
}
END_TEST

START_TEST(going_over_the_limit_names_it_and_the_amount)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };
	struct lt_mapping *map = map_pages(12);
	char want[128];

	/* CAP_IPC_LOCK would lift the limit. */
	ck_assert(!syscall(SYS_capset, &header, none));
	ck_assert(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4 * page, 4 * page }));
	OK(lt_mapping_pin(map, 0, 3 * page, &err));
	snprintf(want, sizeof(want),
		 "f: cannot pin %zu bytes: RLIMIT_MEMLOCK is %zu bytes and the process needs %zu;",
		 9 * page, 4 * page, 12 * page);
	FAILS(lt_mapping_pin(map, page, LT_TO_END, &err), -ENOMEM, want);
	ck_assert_uint_eq(locked_pages(), 3);
	OK(lt_mapping_unpin(map, 0, 3 * page, &err));
	ck_assert_uint_eq(locked_pages(), 0);
	lt_mapping_unref(map);
}
END_TEST

START_TEST(pinning_a_truncated_file_fails_and_locks_nothing)
{
	struct lt_mapping *map = map_pages(8);

	ck_assert(!truncate("f", (off_t)page));
	FAILS(lt_mapping_pin(map, 0, LT_TO_END, &err), -ESTALE, "f: the file has been truncated");
	ck_assert_uint_eq(locked_pages(), 0);
	lt_mapping_unref(map);
}
END_TEST

void add_tests(TCase *tests)
{
	page = (size_t)getpagesize();
	if (!mlock(NULL, page))
		skip("mlock() does nothing here, as under a sanitizer");
	munlock(NULL, page);
	tcase_add_test(tests, a_page_stays_locked_until_its_last_pin_goes);
	tcase_add_test(tests, neighbouring_views_share_a_page_and_a_child_inherits_no_pin);
	tcase_add_test(tests, going_over_the_limit_names_it_and_the_amount);
	tcase_add_test(tests, pinning_a_truncated_file_fails_and_locks_nothing);
}
