// SPDX-License-Identifier: MIT
/* Saves among several users: who may read the result, and who may save after whom. */
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "../../support/saved.h"
#include "../../support/stall.h"

#define MODEL "m.safetensors"
#define SHARD "m-00002-of-00002.safetensors"
#define HIDDEN "." MODEL ".ltsave"
#define ACL "system.posix_acl_access"
#define SIZE 5000

/* Each has a group of that number. Ann and Bob are also in the team. */
enum { ROOT, ANN = 61001, BOB, CAT, DAN, TEAM };

static char home[] = "/tmp/lt-test-XXXXXX";

/* The usual scratch folder is closed to other users. */
static void enter_open_folder(void)
{
	ck_assert(mkdtemp(home) && !chdir(home) && !chmod(".", 0777));
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *where)
{
	return remove(path);
}

static void leave_open_folder(void)
{
	ck_assert(!nftw(home, remove_one, 8, FTW_DEPTH | FTW_PHYS));
}

/* True in a child that is @user. The parent waits for it, and gets its @status. */
static bool become(uid_t user, int *status)
{
	pid_t child = fork();

	if (child) {
		ck_assert(waitpid(child, status, 0) == child);
		return false;
	}
	ck_assert(!setgroups(user == ANN || user == BOB, (gid_t[]){ TEAM }) && !setgid(user) &&
		  !setuid(user));
	return true;
}

static bool can_open(uid_t user, const char *path, int flags)
{
	int status;

	if (become(user, &status))
		_exit(open(path, flags) < 0);
	return !status;
}

/* The tensors "a" and "b". */
static void save_as(uid_t user, const char *path, bool sharded, uint64_t seed, bool killed)
{
	struct lt_save *job;
	int status;

	if (become(user, &status)) {
		if (killed)
			stall_disk();
		OK(lt_save_start(&job, path,
				 ITEMS(AS("a", noisy(LAYOUT(LT_U8, SIZE), seed)),
				       AS("b", noisy(LAYOUT(LT_U8, SIZE), seed + 1))),
				 OPTS(lt_save_opts, .shard_bytes = sharded), &err));
		if (killed) {
			await_stall();
			raise(SIGKILL);
		}
		OK(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err));
		_exit(0);
	}
	ck_assert_int_eq(status, killed ? SIGKILL : 0);
}

static void give(const char *path, uid_t user, gid_t group, mode_t mode)
{
	ck_assert(!chown(path, user, group) && !chmod(path, mode));
}

/* The owner has all access, Cat has @cat, and so on. The layout is the kernel's. */
static int set_acl(const char *path, const char *name, int cat, int group, int others)
{
	const int entries[][3] = { { 1, 7, -1 },
				   { 2, cat, CAT },
				   { 4, group, -1 },
				   { 0x10, 7, -1 },
				   { 0x20, others, -1 } };
	uint32_t words[11] = { htole32(2) };

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		words[1 + 2 * i] = htole32((uint32_t)(entries[i][0] | entries[i][1] << 16));
		words[2 + 2 * i] = htole32((uint32_t)entries[i][2]);
	}
	return setxattr(path, name, words, sizeof(words), 0);
}

/* @readers has the initials of all who can read the model's files. */
static void check_readers(bool sharded, const char *readers)
{
	const char *files[] = { MODEL, MODEL ".ltsum", SHARD, SHARD ".ltsum", MODEL ".index.json" };

	for (int i = sharded ? 2 : 0; i < (sharded ? 5 : 2); i++) {
		char got[5] = "", *end = got;

		for (uid_t user = ANN; user <= DAN; user++)
			if (can_open(user, files[i], O_RDONLY))
				*end++ = (char)('A' + user - ANN);
		ck_assert_msg(!strcmp(got, readers), "%s is open to '%s'", files[i], got);
	}
}

START_TEST(a_teams_file_stays_the_teams)
{
	write_file(MODEL, "old", 3);
	give(MODEL, ANN, TEAM, 0640);
	save_as(BOB, MODEL, _i, 0, false);
	check_readers(_i, "AB");
	save_as(ANN, MODEL, !_i, 0, false);
	check_readers(!_i, "AB");
}
END_TEST

START_TEST(root_leaves_a_private_file_its_owners)
{
	write_file(MODEL, "old", 3);
	give(MODEL, CAT, CAT, 0600);
	save_as(ROOT, MODEL, _i, 0, false);
	check_readers(_i, "C");
}
END_TEST

/* Dan's own group must not get what the team had, nor the team what it was denied. */
START_TEST(a_group_that_cannot_be_kept_passes_nothing_on)
{
	struct stat st;

	write_file(MODEL, "old", 3);
	give(MODEL, DAN, TEAM, (mode_t[]){ 0660, 0604, 0664 }[_i]);
	save_as(DAN, MODEL, false, 0, false);
	ck_assert(!stat(MODEL, &st) && st.st_gid == DAN);
	ck_assert_uint_eq(st.st_mode & 0777, _i == 2 ? 0644 : 0600);
}
END_TEST

START_TEST(an_acl_is_kept)
{
	write_file(MODEL, "old", 3);
	give(MODEL, ANN, TEAM, 0600);
	ck_assert(!set_acl(MODEL, ACL, 6, 0, 0));
	save_as(ANN, MODEL, _i, 0, false);
	check_readers(_i, "AC");
	ck_assert(can_open(CAT, _i ? SHARD : MODEL, O_WRONLY));
}
END_TEST

START_TEST(an_acl_outlasts_a_group_that_cannot_be_kept)
{
	write_file(MODEL, "old", 3);
	give(MODEL, DAN, TEAM, 0600);
	ck_assert(!set_acl(MODEL, ACL, 4, 0, 4));
	save_as(DAN, MODEL, false, 0, false);
	check_readers(false, "CD");
}
END_TEST

START_TEST(a_default_acl_is_for_new_files_only)
{
	write_file(MODEL, "old", 3);
	give(MODEL, ANN, TEAM, 0640);
	ck_assert(!set_acl(".", "system.posix_acl_default", 7, 0, 0));
	save_as(ANN, MODEL, _i, 0, false);
	check_readers(_i, "AB");
	save_as(ANN, "new.npz", false, 0, false);
	ck_assert(can_open(CAT, "new.npz", O_RDONLY));
}
END_TEST

START_TEST(a_new_file_has_its_folders_group_even_from_an_outsider)
{
	struct stat st;

	umask(022);
	give(".", CAT, TEAM, 02770);
	save_as(CAT, MODEL, _i, 0, false);
	ck_assert(!stat(_i ? SHARD : MODEL, &st) && st.st_gid == TEAM);
}
END_TEST

START_TEST(a_packed_folder_stays_the_teams)
{
	ck_assert(!mkdir("d", 0700));
	give("d", ANN, TEAM, 0750);
	save_as(ANN, "d/" MODEL, false, 0, false);
	OK(lt_file_pack("d", "p", NULL, &err));
	ck_assert(can_open(BOB, "p", O_RDONLY) && !can_open(CAT, "p", O_RDONLY));
}
END_TEST

static const struct {
	uid_t owner, first, second;
	mode_t mode, umask;
	bool acl;
} shared_folders[] = {
	{ ROOT, ANN, BOB, 02775, 022, false }, { ROOT, ANN, BOB, 0770, 077, false },
	{ ROOT, CAT, DAN, 0777, 077, false },  { ANN, ROOT, ANN, 0755, 022, false },
	{ ANN, ANN, CAT, 0700, 077, true },
};

START_TEST(one_users_killed_save_is_cleared_by_anothers)
{
	bool sharded = _i & 1, same_path = _i & 2;
	int kind = _i / 4;

	give(".", shared_folders[kind].owner, TEAM, shared_folders[kind].mode);
	ck_assert(!shared_folders[kind].acl || !set_acl(".", ACL, 7, 0, 0));
	umask(shared_folders[kind].umask);
	save_as(shared_folders[kind].first, same_path ? MODEL : "x.safetensors", sharded, 0, true);
	ck_assert(!access(same_path ? HIDDEN : ".x.safetensors.ltsave", F_OK));
	save_as(shared_folders[kind].second, MODEL, false, 5, false);
	check_folder(MODEL " " MODEL ".ltsum");
	check_stored_noise(MODEL, "b", SIZE, 6);
}
END_TEST

/* Nobody else may remove it from there, so it stays until its owner's next save. */
START_TEST(a_killed_save_in_a_sticky_folder_blocks_nobody)
{
	ck_assert(!chmod(".", 01777));
	umask(_i ? 077 : 022);
	save_as(ANN, MODEL, false, 0, true);
	ck_assert(!can_open(BOB, HIDDEN "/planted", O_WRONLY | O_CREAT));
	save_as(BOB, MODEL, true, 1, true);
	save_as(BOB, MODEL, true, 3, false);
	check_stored_noise(MODEL, "b", SIZE, 4);
	save_as(BOB, MODEL, false, 5, false);
	check_stored_noise(MODEL, "b", SIZE, 6);
	check_verified(MODEL, "ltsum");
	save_as(BOB, MODEL, false, 7, true);
	save_as(BOB, "x.npz", false, 0, false);
	check_folder(HIDDEN " " MODEL " " MODEL ".ltsum x.npz x.npz.ltsum");
	save_as(ANN, "y.npz", false, 0, false);
	ck_assert(access(HIDDEN, F_OK));
}
END_TEST

/* A writer died before it had opened up its folder or its lock, or was packing a closed folder. */
START_TEST(what_is_still_closed_to_others_blocks_nobody)
{
	ck_assert(!mkdir(HIDDEN, 0700));
	give(HIDDEN, ANN, ANN, _i < 2 ? 0755 : 0777);
	if (_i) {
		write_file(HIDDEN "/lock", "", 0);
		give(HIDDEN "/lock", ANN, ANN, _i == 2 ? 0600 : 0644);
	}
	if (_i == 3) {
		ck_assert(!mkdir(HIDDEN "/data", 0755));
		write_file(HIDDEN "/data/file", "x", 1);
		give(HIDDEN "/data", ANN, ANN, 0755);
	}
	save_as(BOB, MODEL, false, 5, false);
	check_stored_noise(MODEL, "b", SIZE, 6);
	ck_assert((access(HIDDEN, F_OK) == 0) == _i % 2);
	save_as(ANN, "x.npz", false, 0, false);
	check_folder(MODEL " " MODEL ".ltsum x.npz x.npz.ltsum");
}
END_TEST

/* Ann's save died as it had just made them, or after it had committed a file that is private. */
START_TEST(pending_checksums_that_are_closed_to_others_block_nobody)
{
	struct lt_file *file;
	int status;

	umask(_i ? 077 : 022);
	save_as(ANN, MODEL, false, 0, false);
	save_as(ANN, MODEL, false, 1, true);
	write_file(HIDDEN "/sums", "", 0);
	give(HIDDEN "/sums", ANN, ANN, 0600);
	if (_i)
		ck_assert(!unlink(HIDDEN "/data"));
	else if (become(BOB, &status))
		_exit(-lt_file_open(&file, MODEL, NULL, &err));
	else
		ck_assert_int_eq(status, 0);
	save_as(BOB, MODEL, false, 5, false);
	check_folder(MODEL " " MODEL ".ltsum");
	check_stored_noise(MODEL, "b", SIZE, 6);
}
END_TEST

START_TEST(a_drop_box_takes_a_file)
{
	ck_assert(!chmod(".", 0733));
	save_as(ANN, MODEL, false, 5, false);
	check_stored_noise(MODEL, "b", SIZE, 6);
}
END_TEST

void add_tests(TCase *tests)
{
	char probe[] = "/tmp/lt-test-XXXXXX";
	bool able = mkdtemp(probe) && !chown(probe, ANN, TEAM) && !set_acl(probe, ACL, 7, 0, 0);

	rmdir(probe);
	if (!able)
		skip("only root can act as other users, and /tmp must have ACLs");
	tcase_add_checked_fixture(tests, enter_open_folder, leave_open_folder);
	tcase_add_loop_test(tests, a_teams_file_stays_the_teams, 0, 2);
	tcase_add_loop_test(tests, root_leaves_a_private_file_its_owners, 0, 2);
	tcase_add_loop_test(tests, a_group_that_cannot_be_kept_passes_nothing_on, 0, 3);
	tcase_add_loop_test(tests, an_acl_is_kept, 0, 2);
	tcase_add_test(tests, an_acl_outlasts_a_group_that_cannot_be_kept);
	tcase_add_loop_test(tests, a_default_acl_is_for_new_files_only, 0, 2);
	tcase_add_loop_test(tests, a_new_file_has_its_folders_group_even_from_an_outsider, 0, 2);
	tcase_add_test(tests, a_packed_folder_stays_the_teams);
	tcase_add_loop_test(tests, one_users_killed_save_is_cleared_by_anothers, 0,
			    4 * ARRAY_SIZE(shared_folders));
	tcase_add_loop_test(tests, a_killed_save_in_a_sticky_folder_blocks_nobody, 0, 2);
	tcase_add_loop_test(tests, what_is_still_closed_to_others_blocks_nobody, 0, 4);
	tcase_add_loop_test(tests, pending_checksums_that_are_closed_to_others_block_nobody, 0, 2);
	tcase_add_test(tests, a_drop_box_takes_a_file);
}
