// SPDX-License-Identifier: MIT
/* Listing a folder, and removing a file. */
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/support.h"

#define ROOM 200

static int note(const char *name, bool is_folder, void *arg)
{
	size_t len = strlen(arg);

	snprintf((char *)arg + len, ROOM - len, "%s%s ", name, is_folder ? "/" : "");
	return !strcmp(name, "stop");
}

static const char *listed(char *names, const char *folder)
{
	*names = '\0';
	OK(lt_folder_list(folder, note, names, NULL, &err));
	return names;
}

START_TEST(a_folder_is_listed_in_order_until_the_caller_stops)
{
	char names[ROOM];

	ck_assert(!mkdir("f", 0777) && !mkdir("f/step-9", 0777) && !symlink("step-9", "f/step-10"));
	ck_assert_str_eq(listed(names, "f"), "step-9/ step-10 ");
	ck_assert(!mkdir("f/stop", 0777) && !mkdir("f/z", 0777));
	*names = '\0';
	FAILS(lt_folder_list("f", note, names, NULL, &err), -ECANCELED, "f: stopped");
	ck_assert_str_eq(names, "step-9/ step-10 stop/ ");
	FAILS(lt_folder_list("absent", note, names, NULL, &err), -ENOENT, "absent");
}
END_TEST

START_TEST(a_file_is_removed_with_its_checksums)
{
	char names[ROOM];

	ck_assert(!mkdir("f", 0777));
	save("f/a.npy", npy_blob("|u1", false, "(3,)", "abc", 3));
	OK(lt_file_sum("f/a.npy", NULL, &err));
	ck_assert_str_eq(listed(names, "f"), "a.npy a.npy.ltsum ");
	for (int i = 0; i < 2; i++)
		OK(lt_file_remove("f/a.npy", NULL, &err));
	ck_assert_str_eq(listed(names, "f"), "");
	FAILS(lt_file_remove("f", NULL, &err), -EISDIR, "cannot remove f");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_folder_is_listed_in_order_until_the_caller_stops);
	tcase_add_test(tests, a_file_is_removed_with_its_checksums);
}
