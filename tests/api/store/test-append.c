// SPDX-License-Identifier: MIT
/* Adding rows to an npy file, and what readers see meanwhile. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/saved.h"

#define PATH "m.npy"
#define ROW LAYOUT(LT_U32, 3)
#define ROW_BYTES ((size_t)12)

/* Even iterations of a test keep checksums. */
static uint64_t flags_of(int i)
{
	return i % 2 ? LT_APPEND_NO_CHECKSUMS : 0;
}

static struct lt_appender *open_rows(const struct lt_layout *row, uint64_t flags)
{
	struct lt_appender *a;

	OK(lt_appender_open(&a, PATH, row, OPTS(lt_appender_opts, .flags = flags), &err));
	return a;
}

/* So that element number i of the file is i. */
static void add(struct lt_appender *a, int64_t count)
{
	uint64_t had = lt_appender_rows(a);

	OK(lt_appender_write(a, counting_tensor(LAYOUT(LT_U32, count, 3), (uint32_t)(3 * had)),
			     &err));
	ck_assert_uint_eq(lt_appender_rows(a), had + count);
}

static void commit(struct lt_appender *a, int64_t count)
{
	add(a, count);
	OK(lt_appender_commit(a, &err));
}

static void check_rows(struct lt_tensor *t, int64_t count)
{
	ck_assert(lt_tensor_rank(t) == 2 && lt_tensor_shape(t)[1] == 3);
	ck_assert_int_eq(lt_tensor_shape(t)[0], count);
	check_counting(data_of(MAKE(lt_tensor_load, t, NULL)), 0, count * ROW_BYTES);
}

static struct blob numpys(int64_t count)
{
	char shape[32];

	snprintf(shape, sizeof(shape), "(%jd, 3)", (intmax_t)count);
	return npy_blob(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "<u4" : ">u4", false, shape,
			data_of(counting_tensor(LAYOUT(LT_U32, count, 3), 0)), count * ROW_BYTES);
}

/* The file must be just what numpy would write, with nothing beside it but its checksums. */
static void check_result(int64_t count, uint64_t flags)
{
	struct blob want = numpys(count);

	check_file(PATH, want.data, want.size);
	free(want.data);
	check_folder(flags ? PATH : PATH " " PATH ".ltsum");
	check_verified(PATH, flags ? NULL : "ltsum");
}

START_TEST(rows_go_in_singly_or_many_at_once)
{
	struct lt_appender *a = open_rows(ROW, flags_of(_i));

	check_result(0, flags_of(_i));
	OK(lt_appender_write(a, counting_tensor(ROW, 0), &err));
	commit(a, 0);
	check_result(1, flags_of(_i));
	add(a, 1);
	commit(a, 1000);
	commit(a, 0);
	lt_appender_free(a);
	lt_appender_free(NULL);
	check_result(1002, flags_of(_i));
}
END_TEST

START_TEST(rows_can_be_scalars_or_empty)
{
	struct lt_layout *row = _i ? LAYOUT(LT_U32, 0) : OPTS(lt_layout, .dtype = LT_U32);
	struct lt_tensor *t = counting_tensor(_i ? LAYOUT(LT_U32, 5, 0) : LAYOUT(LT_U32, 5), 0);
	struct lt_appender *a = open_rows(row, 0);

	OK(lt_appender_write(a, part(t, "[0]"), &err));
	OK(lt_appender_write(a, part(t, "[1:]"), &err));
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	OK(lt_file_save("want.npy", ITEMS(AS(NULL, t)), NULL, &err));
	check_same_files(PATH, "want.npy");
}
END_TEST

START_TEST(rows_can_be_lazy_strided_or_the_files_own)
{
	struct lt_appender *a = open_rows(ROW, flags_of(_i));
	struct lt_tensor *lazy, *got;

	save("source", counting_npy(100, 3));
	lazy = stored("source", NULL);
	OK(lt_appender_write(a, part(lazy, "[:60]"), &err));
	OK(lt_appender_write(a, part(counting_tensor(LAYOUT(LT_U32, 1, 3), 180), "[0]"), &err));
	OK(lt_appender_write(a, part(lazy, "[61]"), &err));
	OK(lt_appender_commit(a, &err));
	OK(lt_appender_write(a, stored(PATH, NULL), &err));
	OK(lt_appender_write(a, part(counting_tensor(LAYOUT(LT_U32, 6), 0), "[::2]"), &err));
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	got = stored(PATH, NULL);
	check_rows(part(got, "[:62]"), 62);
	check_rows(part(got, "[62:124]"), 62);
	check_values(part(got, "[124:]"), (uint32_t[]){ 0, 2, 4 }, ROW_BYTES);
}
END_TEST

START_TEST(floats_are_cast_to_the_files_dtype)
{
	struct lt_appender *a = open_rows(LAYOUT(LT_F32, 2), 0);
	double wide[] = { 1.5, -2 };
	uint16_t brain[] = { 0x4040, 0x3f00 };

	OK(lt_appender_write(a, MAKE(lt_tensor_wrap, wide, 16, LAYOUT(LT_F64, 2), NULL), &err));
	OK(lt_appender_write(a, MAKE(lt_tensor_wrap, brain, 4, LAYOUT(LT_BF16, 1, 2), NULL), &err));
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	check_values(stored(PATH, NULL), (float[]){ 1.5F, -2, 3, 0.5F }, 16);
}
END_TEST

START_TEST(a_row_that_would_overflow_is_refused_or_saturated)
{
	struct lt_appender *a = open_rows(LAYOUT(LT_F16, 2), _i ? LT_APPEND_SATURATE : 0);
	struct lt_tensor *row =
		MAKE(lt_full, LAYOUT(LT_F32, 2), (struct lt_device){ 0 }, lt_arg_real(1e6), NULL);
	struct blob want =
		npy_blob(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "<f2" : ">f2", false,
			 _i ? "(1, 2)" : "(0, 2)", (uint16_t[]){ 0x7bff, 0x7bff }, _i ? 4 : 0);

	ck_assert_int_eq(lt_appender_write(a, row, &err), _i ? 0 : -ERANGE);
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	check_file(PATH, want.data, want.size);
	free(want.data);
}
END_TEST

START_TEST(a_file_of_numpys_is_resumed_again_and_again)
{
	int64_t rows = _i & 4 ? 200000 : 9;

	save(PATH, numpys(rows));
	if (_i & 2)
		OK(lt_file_sum(PATH, NULL, &err));
	for (int round = 0; round < 2; round++) {
		struct lt_appender *a = open_rows(round ? ROW : NULL, flags_of(_i + round));

		ck_assert_uint_eq(lt_appender_rows(a), rows);
		commit(a, 95);
		lt_appender_free(a);
		check_result(rows += 95, flags_of(_i + round));
	}
}
END_TEST

START_TEST(strings_keep_their_descr)
{
	struct lt_appender *a;

	save(PATH, npy_blob("|S2", false, "(1,)", "ab", 2));
	save("want", npy_blob("|S2", false, "(2,)", "abab", 4));
	save("other", npy_blob("|S3", false, "(1,)", "abc", 3));
	a = open_rows(NULL, 0);
	FAILS(lt_appender_write(a, stored("other", NULL), &err), -EINVAL,
	      "is neither one of those");
	OK(lt_appender_write(a, stored(PATH, NULL), &err));
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	check_same_files(PATH, "want");
}
END_TEST

START_TEST(replacing_starts_afresh_and_spares_readers)
{
	struct lt_appender *a;
	struct lt_tensor *old;

	OK(lt_file_save(PATH, ITEMS(AS(NULL, noisy(LAYOUT(LT_U8, 999), 0))), NULL, &err));
	old = stored(PATH, NULL);
	a = open_rows(ROW, LT_APPEND_REPLACE | flags_of(_i));
	check_result(0, flags_of(_i));
	commit(a, 4);
	lt_appender_free(a);
	check_result(4, flags_of(_i));
	check_noise(data_of(MAKE(lt_tensor_load, old, NULL)), 999, 0);
}
END_TEST

START_TEST(uncommitted_rows_are_invisible_and_then_dropped)
{
	struct lt_appender *a = open_rows(ROW, flags_of(_i));
	size_t size;
	char *left;

	commit(a, 5);
	add(a, 700);
	check_rows(stored(PATH, NULL), 5);
	check_verified(PATH, _i ? NULL : "ltsum");
	left = read_file(PATH, &size);
	lt_appender_free(a);
	check_result(5, flags_of(_i));

	/* As an appender that was killed leaves it. */
	save(PATH, (struct blob){ left, size });
	a = open_rows(NULL, flags_of(_i));
	commit(a, 2);
	lt_appender_free(a);
	check_result(7, flags_of(_i));
}
END_TEST

START_TEST(a_reader_keeps_its_rows_through_later_commits)
{
	struct lt_appender *a = open_rows(ROW, 0);
	int64_t rows = _i ? 200000 : 50;
	struct lt_tensor *early, *mapped;

	commit(a, rows);
	early = stored(PATH, NULL);
	mapped = MAKE(lt_tensor_map, early, 0);
	/* Longer than a tick of the clock that stamps files. */
	usleep(20000);
	commit(a, 30000);
	add(a, 1000);
	check_rows(early, rows);
	lt_appender_free(a);
	make_cold(PATH);
	check_rows(early, rows);
	check_rows(mapped, rows);
	check_rows(MAKE(lt_tensor_map, early, 0), rows);
}
END_TEST

/* Only its checksum file says that a file may grow. */
START_TEST(without_checksums_a_reader_is_told_to_reopen)
{
	struct lt_appender *a = open_rows(ROW, LT_APPEND_NO_CHECKSUMS);
	struct lt_tensor *early, *copy;

	commit(a, 5);
	early = stored(PATH, NULL);
	commit(a, 5);
	FAILS(lt_tensor_load(&copy, early, NULL, &err), -ESTALE, "open it again");
	check_rows(stored(PATH, NULL), 10);
	lt_appender_free(a);
}
END_TEST

#define COMMITS 60
#define BATCH 7

static atomic_bool writer_done;

static void *write_batches(void *a)
{
	struct lt_tensor *t = NULL;
	uint32_t values[3 * BATCH];
	int ret = lt_tensor_wrap(&t, values, sizeof(values), LAYOUT(LT_U32, BATCH, 3), NULL, NULL);

	for (size_t i = 0; !ret && i < 2 * (size_t)COMMITS; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(values); j++)
			values[j] = (uint32_t)(i * ARRAY_SIZE(values) + j);
		ret = lt_appender_write(a, t, NULL);
		if (!ret && i % 2)
			ret = lt_appender_commit(a, NULL);
	}
	lt_tensor_unref(t);
	writer_done = true;
	return ret ? NULL : a;
}

START_TEST(a_reader_that_reopens_sees_only_commits)
{
	struct lt_appender *a = open_rows(ROW, 0);
	int64_t seen = 0;
	pthread_t writer;
	void *result;

	ck_assert(!pthread_create(&writer, NULL, write_batches, a));
	for (bool last = false; !last; usleep(200)) {
		struct lt_tensor *t;

		last = writer_done;
		t = stored(PATH, NULL);
		ck_assert_int_ge(lt_tensor_shape(t)[0], seen);
		seen = lt_tensor_shape(t)[0];
		ck_assert_int_eq(seen % (2 * BATCH), 0);
		check_rows(t, seen);
		drop_kept();
	}
	ck_assert(!pthread_join(writer, &result) && result);
	ck_assert_int_eq(seen, 2 * BATCH * COMMITS);
	lt_appender_free(a);
}
END_TEST

/* Blocks double with the file until it has 2 MiB. It stops at, and just past, each power of two. */
START_TEST(checksums_hold_at_every_size_of_block)
{
	struct lt_appender *a = open_rows(OPTS(lt_layout, .dtype = LT_U8), 0);
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, 4 * MiB - 127), 0);

	for (int64_t size = 256; size <= (int64_t)(4 * MiB); size *= 2) {
		for (int64_t end = size - 128; end <= size - 127; end++) {
			int64_t had = (int64_t)lt_appender_rows(a);

			OK(lt_appender_write(a, MAKE(lt_tensor_narrow, t, 0, had, end - had),
					     &err));
			OK(lt_appender_commit(a, &err));
			check_verified(PATH, "ltsum");
		}
	}
	lt_appender_free(a);
	check_stored_noise(PATH, NULL, 4 * MiB - 127, 0);
}
END_TEST

START_TEST(a_link_and_a_change_of_folder_lead_to_the_same_file)
{
	struct lt_appender *a;

	save(PATH, numpys(2));
	ck_assert(!mkdir("links", 0700) && !chdir("links") && !symlink("../" PATH, PATH));
	a = open_rows(NULL, 0);
	ck_assert(!unlink(PATH) && !chdir("..") && !rmdir("links"));
	commit(a, 3);
	lt_appender_free(a);
	check_result(5, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, rows_go_in_singly_or_many_at_once, 0, 2);
	tcase_add_loop_test(tests, rows_can_be_scalars_or_empty, 0, 2);
	tcase_add_loop_test(tests, rows_can_be_lazy_strided_or_the_files_own, 0, 2);
	tcase_add_test(tests, floats_are_cast_to_the_files_dtype);
	tcase_add_loop_test(tests, a_row_that_would_overflow_is_refused_or_saturated, 0, 2);
	tcase_add_loop_test(tests, a_file_of_numpys_is_resumed_again_and_again, 0, 8);
	tcase_add_test(tests, strings_keep_their_descr);
	tcase_add_loop_test(tests, replacing_starts_afresh_and_spares_readers, 0, 2);
	tcase_add_loop_test(tests, uncommitted_rows_are_invisible_and_then_dropped, 0, 2);
	tcase_add_loop_test(tests, a_reader_keeps_its_rows_through_later_commits, 0, 2);
	tcase_add_test(tests, without_checksums_a_reader_is_told_to_reopen);
	tcase_add_test(tests, a_reader_that_reopens_sees_only_commits);
	tcase_add_test(tests, checksums_hold_at_every_size_of_block);
	tcase_add_test(tests, a_link_and_a_change_of_folder_lead_to_the_same_file);
}
