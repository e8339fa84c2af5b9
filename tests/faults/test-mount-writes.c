// SPDX-License-Identifier: MIT
/* Saves to mounts that lack what a local disk has. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../crash/versions.h"
#include "../support/fixtures.h"
#include "mount.h"

#define PATH "d/m.safetensors"

static const struct mount mountpoint = { .type = FUSE,
					 .in_order = true,
					 .keeps_open_files = true,
					 .rename_error = ENOSYS,
					 .link_error = EPERM,
					 .chmod_error = EPERM };

static void check_nothing_hidden(void)
{
	ck_assert_msg(system("! ls -A d | grep ltsave") == 0, "a hidden folder is left");
}

static void check_save(const char *path, struct version v)
{
	OK(save_version(path, v, NULL, &err));
	ck_assert_msg(load_version(path, NULL, &err) == v.number, "%s", err.message);
	if (v.sums)
		OK(lt_file_verify("d", NULL, &err));
	check_nothing_hidden();
}

static const struct mount mounts[] = {
	{ .type = FUSE, .in_order = true, .link_error = EIO },
	{ .type = FUSE, .rename_error = EOPNOTSUPP, .link_error = EXDEV },
	{ .type = FUSE, .folder_sync_error = EOPNOTSUPP, .link_error = EACCES },
	{ .type = NFS, .folder_sync_error = ENOSYS, .chmod_error = EPERM },
};

START_TEST(each_form_replaces_each_other)
{
	static const int shards[] = { 1, 1, 2, 3, 1 };

	ck_assert(!mkdir("d", 0777));
	mount = _i ? mounts[_i - 1] : mountpoint;
	for (int n = 0; n < 10; n++) {
		check_save(PATH, (struct version){ shards[n % 5], n % 3 != 2, n + 1, 0 });
		ck_assert_int_eq(read_version(shards[n % 5] > 1 ? PATH ".index.json" : PATH),
				 n + 1);
	}
}
END_TEST

START_TEST(large_files_are_written_in_order)
{
	static const char *const paths[] = { PATH, PATH ".ltz", "d/m.npz", "d/m.npz.ltz" };
	struct version v = { .shards = 1, .sums = true, .number = 1, .tensor_bytes = 13 * MiB };

	ck_assert(!mkdir("d", 0777));
	OK(save_version(paths[_i], v, NULL, &err));
	ck_assert(!rename(paths[_i], "local"));
	mount = mountpoint;
	check_save(paths[_i], v);
	check_same_files(paths[_i], "local");
}
END_TEST

START_TEST(a_header_may_lie_across_two_parts)
{
	struct version v = { .shards = 1, .number = 1 };

	ck_assert(!mkdir("d", 0777));
	mount = mounts[0];
	for (v.tensor_bytes = 8 * MiB - 256; v.tensor_bytes < 8 * MiB; v.tensor_bytes += 32)
		check_save("d/m.npz", v);
}
END_TEST

START_TEST(nothing_is_written_twice_where_a_file_can_be_gone_back_in)
{
	ck_assert(!mkdir("d", 0777));
	mount.type = FUSE;
	check_save("d/m.npz",
		   (struct version){ .shards = 1, .number = 1, .tensor_bytes = 9 * MiB });
	ck_assert_uint_eq(mount.copies, 0);
}
END_TEST

/* Returns whether the fault came. */
static bool save_with_bad_copy(struct version v, int number, int error)
{
	int status;
	pid_t child = fork();

	if (!child) {
		mount.copies = 0;
		mount.bad_copy = number;
		mount.copy_error = error;
		_exit(-save_version(PATH, v, NULL, &err));
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert(!status || (error ? WEXITSTATUS(status) == error : WIFSIGNALED(status)));
	return status;
}

/* Without a rename the path can be incomplete for a while, but no version is lost or mixed. */
START_TEST(a_broken_copy_is_finished_by_the_next_writer)
{
	struct version old = { 1 + _i % 2, true, 1, 0 }, new = { 1 + _i / 2 % 2, true, 2, 0 };
	struct version too_large = { new.shards, true, 3, 2 * MiB };
	int found, number = 1;

	ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MiB, MiB }));
	mount = mountpoint;
	for (;; number++) {
		ck_assert(!system("rm -rf d && mkdir d"));
		OK(save_version(PATH, old, NULL, &err));
		if (!save_with_bad_copy(new, number, _i / 4 ? EIO : 0))
			break;
		ck_assert_int_ne(load_version(PATH, NULL, &err), -EDOM);
		/* This one gets as far as recovering, and no further. */
		ck_assert_int_eq(save_version(PATH, too_large, NULL, &err), -EFBIG);
		found = load_version(PATH, NULL, &err);
		ck_assert_msg(found == 1 || found == 2, "at copy %d: %s", number, err.message);
		check_save(PATH, (struct version){ 2, true, 4, 0 });
	}
	ck_assert_int_gt(number, 2);
}
END_TEST

START_TEST(a_failed_copy_says_where_the_content_is_and_spares_a_later_file)
{
	ck_assert(!mkdir("d", 0777));
	mount = mountpoint;
	mount.bad_copy = 1;
	mount.copy_error = ENOSPC;
	FAILS(save_version(PATH, (struct version){ 1, true, 1, 0 }, NULL, &err), -ENOSPC,
	      "it is incomplete, and the new content is in the hidden folder");
	ck_assert_int_eq(read_version("d/.m.safetensors.ltsave/data"), 1);
	OK(save_version("other.safetensors", (struct version){ 1, false, 2, 0 }, NULL, &err));
	ck_assert(!system("cp other.safetensors " PATH));
	SUM(PATH);
	ck_assert_int_eq(load_version(PATH, NULL, &err), 2);
	check_nothing_hidden();
}
END_TEST

START_TEST(a_folder_is_packed_without_a_rename)
{
	ck_assert(!mkdir("in", 0777) && !mkdir("in/sub", 0777) && !mkdir("d", 0777));
	OK(save_version("in/sub/m.safetensors", (struct version){ 2, true, 7, 0 }, NULL, &err));
	mount = mountpoint;
	PACK("in", "d/packed");
	ck_assert_int_eq(load_version("d/packed/sub", NULL, &err), 7);
	check_nothing_hidden();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_form_replaces_each_other, 0, ARRAY_SIZE(mounts) + 1);
	tcase_add_loop_test(tests, large_files_are_written_in_order, 0, 4);
	tcase_add_test(tests, a_header_may_lie_across_two_parts);
	tcase_add_test(tests, nothing_is_written_twice_where_a_file_can_be_gone_back_in);
	tcase_add_loop_test(tests, a_broken_copy_is_finished_by_the_next_writer, 0, 8);
	tcase_add_test(tests, a_failed_copy_says_where_the_content_is_and_spares_a_later_file);
	tcase_add_test(tests, a_folder_is_packed_without_a_rename);
}
