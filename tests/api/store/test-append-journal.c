// SPDX-License-Identifier: MIT
/* The checksums of a large file that grows, to which each commit adds only a record. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/fixtures.h"
#include "../../support/saved.h"

#define PATH "m.npy"
#define SUMS PATH ".ltsum"
#define FIRST (2 * MiB + 5)
#define MOST (3 * MiB)

static struct lt_appender *appender;
static char *content;

static void add(size_t count)
{
	OK(lt_appender_write(appender,
			     MAKE(lt_tensor_wrap, content + lt_appender_rows(appender), count,
				  LAYOUT(LT_U8, (int64_t)count), NULL),
			     &err));
	OK(lt_appender_commit(appender, &err));
	drop_kept();
}

static void open_appender(void)
{
	content = noise(MOST, 1);
	OK(lt_appender_open(&appender, PATH, OPTS(lt_layout, .dtype = LT_U8), NULL, &err));
	add(FIRST);
}

static void close_appender(void)
{
	lt_appender_free(appender);
	free(content);
}

static void check_rows(const char *path, size_t count)
{
	check_values(stored(path, NULL), content, count);
	check_verified(path, "ltsum");
}

static ino_t inode_of(const char *path)
{
	struct stat st;

	ck_assert(!stat(path, &st));
	return st.st_ino;
}

/* What a kill would leave now. */
static void copy_files(void)
{
	for (int i = 0; i < 2; i++) {
		struct blob blob;

		blob.data = read_file(i ? SUMS : PATH, &blob.size);
		save(i ? "copy.npy.ltsum" : "copy.npy", blob);
	}
}

START_TEST(a_commit_writes_only_what_has_changed)
{
	const size_t counts[] = { 1, 0, 64 * KiB - 6 - 128, 1, 200 * KiB, 7 };
	ino_t inode = inode_of(SUMS);
	size_t size;
	char *sums;

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		size_t before = size_of(SUMS), first = size_of(PATH) / (64 * KiB);

		add(counts[i]);
		ck_assert_uint_eq(size_of(SUMS) - before,
				  32 + 16 * ((size_of(PATH) + 64 * KiB - 1) / (64 * KiB) - first));
		ck_assert_uint_eq(inode_of(SUMS), inode);
		check_rows(PATH, lt_appender_rows(appender));
	}
	size = lt_appender_rows(appender);
	lt_appender_free(appender);
	appender = NULL;
	check_rows(PATH, size);
	sums = read_file(SUMS, &size);
	ck_assert_uint_eq(number_at(sums + 8, 4), 2);
	free(sums);
	check_folder(PATH " " SUMS);
}
END_TEST

START_TEST(records_do_not_pile_up)
{
	size_t image = size_of(SUMS);

	for (int i = 0; i < 400; i++) {
		add(1);
		ck_assert_uint_le(size_of(SUMS), 2 * image + 16 * KiB + 48);
	}
	check_rows(PATH, FIRST + 400);
}
END_TEST

START_TEST(a_record_counts_once_the_header_is_written)
{
	size_t size;
	char *before;

	add(10);
	before = read_file(PATH, &size);
	add(100 * KiB);
	copy_files();
	overwrite("copy.npy.ltsum", size_of(SUMS), "half a record", 13);
	check_rows("copy.npy", FIRST + 10 + 100 * KiB);
	overwrite("copy.npy", 0, before, 128);
	check_rows("copy.npy", FIRST + 10);
	free(before);
}
END_TEST

START_TEST(damage_is_never_taken_for_an_unfinished_commit)
{
	size_t image = size_of(SUMS) - 8;
	struct lt_file *file;

	add(10);
	add(100 * KiB);
	copy_files();
	for (size_t at = image; at < size_of(SUMS); at++) {
		flip_bit("copy.npy.ltsum", at, at % 8);
		FAILS(lt_file_open(&file, "copy.npy", NULL, &err), -EBADMSG,
		      "its checksum file is damaged");
		flip_bit("copy.npy.ltsum", at, at % 8);
	}
	flip_bit("copy.npy", size_of(PATH) - 1, 0);
	FAILS(lt_file_verify("copy.npy", NULL, &err), -EBADMSG, "damaged");
	ck_assert(!truncate("copy.npy.ltsum", (off_t)size_of(SUMS) - 1));
	FAILS(lt_file_open(&file, "copy.npy", NULL, &err), -EBADMSG, "its record 1");
}
END_TEST

START_TEST(checksums_that_are_removed_come_back_at_the_next_commit)
{
	ck_assert(!unlink(SUMS));
	add(10);
	check_rows(PATH, FIRST + 10);
}
END_TEST

static atomic_bool finished;

/* Returns the message of a failure, for free(). */
static void *read_until_finished(void *unused)
{
	struct lt_error why = { 0 };
	uint64_t most = 0;
	int ret = 0;

	while (!ret && !finished) {
		struct lt_tensor *lazy = NULL, *t = NULL;
		struct lt_file *file = NULL;
		void *data;

		ret = lt_file_open(&file, PATH, NULL, &why) ||
		      lt_file_tensor_at(&lazy, file, 0, &why) ||
		      lt_tensor_load(&t, lazy, NULL, &why) || lt_tensor_data(&data, t, &why) ||
		      lt_tensor_nbytes(t) < most || memcmp(data, content, lt_tensor_nbytes(t)) != 0;
		most = ret ? 0 : lt_tensor_nbytes(t);
		lt_tensor_unref(t);
		lt_tensor_unref(lazy);
		lt_file_unref(file);
	}
	return ret ? strdup(why.message) : NULL;
}

START_TEST(a_reader_gets_whole_commits_meanwhile)
{
	pthread_t reader;
	void *failure;

	ck_assert(!pthread_create(&reader, NULL, read_until_finished, NULL));
	for (int i = 0; i < 100; i++)
		add(5000);
	finished = true;
	pthread_join(reader, &failure);
	ck_assert_msg(!failure, "the reader failed: %s", (char *)failure);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, open_appender, close_appender);
	tcase_add_test(tests, a_commit_writes_only_what_has_changed);
	tcase_add_test(tests, records_do_not_pile_up);
	tcase_add_test(tests, a_record_counts_once_the_header_is_written);
	tcase_add_test(tests, damage_is_never_taken_for_an_unfinished_commit);
	tcase_add_test(tests, checksums_that_are_removed_come_back_at_the_next_commit);
	tcase_add_test(tests, a_reader_gets_whole_commits_meanwhile);
}
