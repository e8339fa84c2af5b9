// SPDX-License-Identifier: MIT
/* What an appender refuses, and that the file is then as it was. */
#include <unistd.h>

#include "../../support/saved.h"

#define PATH "m.npy"
#define ROW LAYOUT(LT_U8, 4)

static const char zeros[64];

static struct lt_appender *with_rows(int64_t count, uint64_t flags)
{
	struct lt_appender *a;

	OK(lt_appender_open(&a, PATH, ROW, OPTS(lt_appender_opts, .flags = flags), &err));
	OK(lt_appender_write(a, noisy(LAYOUT(LT_U8, count, 4), 0), &err));
	OK(lt_appender_commit(a, &err));
	return a;
}

static void refuses(struct blob blob, const struct lt_layout *row, int code, const char *text)
{
	struct lt_appender *a;

	write_file(PATH, blob.data, blob.size);
	FAILS(lt_appender_open(&a, PATH, row, NULL, &err), code, text);
	check_file(PATH, blob.data, blob.size);
	check_folder(PATH);
	free(blob.data);
}

static struct blob plain(void)
{
	return npy_blob("|u1", false, "(2, 4)", zeros, 8);
}

/* An array with a header of any @size, and @tail after it. */
static struct blob padded(int size, struct blob tail)
{
	struct blob blob;
	FILE *out = open_memstream(&blob.data, &blob.size);

	fprintf(out, "\x93NUMPY\1%c%c%c%-*s\n%36s", 0, (size - 10) & 255, (size - 10) >> 8,
		size - 11, "{'descr': '|u1', 'fortran_order': False, 'shape': (9, 4), }", "");
	if (tail.size)
		fwrite(tail.data, 1, tail.size, out);
	fclose(out);
	free(tail.data);
	return blob;
}

START_TEST(a_file_that_cannot_grow_is_refused)
{
	const char *order = "only to an array in C order and this machine's byte order, not packed";
	struct blob blob = plain();

	refuses(plain(), LAYOUT(LT_U8, 5), -EINVAL,
		PATH ": it holds U8 [2, 4], whose rows are not U8 [5]");
	refuses(plain(), LAYOUT(LT_I8, 4), -EINVAL, "whose rows are not I8 [4]");
	refuses(plain(), LAYOUT(LT_U8, 2, 4), -EINVAL, "whose rows are not U8 [2, 4]");
	refuses(npy_blob("|u1", true, "(2, 4)", zeros, 8), NULL, -ENOTSUP, order);
	refuses(npy_blob(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ">u2" : "<u2", false, "(2,)",
			 zeros, 4),
		NULL, -ENOTSUP, order);
	refuses(npy_blob("|u1", false, "()", zeros, 1), NULL, -ENOTSUP,
		"it holds a scalar, which has no rows");
	refuses(zip_blob(&blob, 1, STORED), NULL, -ENOTSUP,
		"rows can be added only to an npy file, and this is npz");
	refuses(padded(128, plain()), NULL, -ENOTSUP,
		"a second array follows the first, and would be lost");
	refuses(padded(576, (struct blob){ 0 }), NULL, -ENOTSUP,
		"its header is over 512 bytes, and so cannot be replaced in one step");
	refuses(npy_blob("|u1", false, "(2, 4)", zeros, 7), ROW, -EBADMSG, PATH);
	refuses((struct blob){ strdup("some notes"), 10 }, ROW, -ENOEXEC, PATH);

	OK(lt_file_save("m.npy.ltz", ITEMS(AS(NULL, noisy(ROW, 0))), NULL, &err));
	blob.data = read_file("m.npy.ltz", &blob.size);
	ck_assert(!unlink("m.npy.ltz"));
	refuses(blob, NULL, -ENOTSUP, order);
}
END_TEST

START_TEST(bad_arguments_make_no_file)
{
	struct lt_appender *a;

	FAILS(lt_appender_open(&a, "m.npz", ROW, NULL, &err), -EINVAL,
	      "m.npz: rows can be added only to a file whose name ends in .npy");
	FAILS(lt_appender_open(&a, PATH, NULL, NULL, &err), -EINVAL,
	      PATH ": a new file needs the layout of a row");
	FAILS(lt_appender_open(&a, PATH, LAYOUT(LT_BF16, 4), NULL, &err), -ENOTSUP,
	      "numpy has no BF16");
	FAILS(lt_appender_open(&a, PATH, LAYOUT(LT_U8, -1), NULL, &err), -EINVAL, "negative size");
	FAILS(lt_appender_open(&a, PATH, ROW, OPTS(lt_appender_opts, .flags = 4), &err), -EINVAL,
	      "flags");
	FAILS(lt_appender_open(&a, "gone/" PATH, ROW, NULL, &err), -ENOENT,
	      "cannot find its folder");
	check_folder("");
}
END_TEST

START_TEST(a_file_has_one_appender)
{
	struct lt_appender *first = with_rows(2, 0), *second;

	FAILS(lt_appender_open(&second, PATH, ROW,
			       OPTS(lt_appender_opts, .flags = _i ? LT_APPEND_REPLACE : 0), &err),
	      -EBUSY, PATH ": another appender has it open");
	OK(lt_appender_commit(first, &err));
	lt_appender_free(first);
	check_stored_noise(PATH, NULL, 8, 0);
	lt_appender_free(with_rows(1, 0));
}
END_TEST

START_TEST(rows_that_are_refused_or_unreadable_leave_no_trace)
{
	struct lt_appender *a = with_rows(2, 0);
	struct lt_tensor *all = noisy(LAYOUT(LT_U8, 3, 4), 0);

	FAILS(lt_appender_write(a, noisy(LAYOUT(LT_U8, 5), 0), &err), -EINVAL,
	      PATH ": its rows are U8 [4], and U8 [5] is neither one of those nor many");
	FAILS(lt_appender_write(a, noisy(LAYOUT(LT_U8, 1, 1, 4), 0), &err), -EINVAL, "neither");
	FAILS(lt_appender_write(a, part(all, "[0, 0]"), &err), -EINVAL, "neither");
	FAILS(lt_appender_write(a, noisy(LAYOUT(LT_F32, 4), 0), &err), -EINVAL, "neither");

	OK(lt_file_save("source.npy", ITEMS(AS(NULL, noisy(LAYOUT(LT_U8, 2 * MiB, 4), 1))), NULL,
			&err));
	flip_bit("source.npy", 8 * MiB, 0);
	FAILS(lt_appender_write(a, stored("source.npy", NULL), &err), -EBADMSG, "damaged");
	ck_assert_uint_eq(lt_appender_rows(a), 2);
	OK(lt_appender_write(a, part(all, "[2]"), &err));
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	check_stored_noise(PATH, NULL, 12, 0);
	check_verified(PATH, "ltsum");
}
END_TEST

START_TEST(the_count_of_rows_cannot_wrap)
{
	struct lt_tensor *most = noisy(LAYOUT(LT_U8, INT64_MAX, 0), 0);
	struct lt_appender *a;

	OK(lt_appender_open(&a, PATH, LAYOUT(LT_U8, 0), NULL, &err));
	OK(lt_appender_write(a, most, &err));
	FAILS(lt_appender_write(a, most, &err), -E2BIG, "that makes over 2^63 rows");
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	ck_assert_int_eq(lt_tensor_shape(stored(PATH, NULL))[0], INT64_MAX);
}
END_TEST

START_TEST(a_full_header_takes_no_more_digits)
{
	struct lt_appender *a;

	save(PATH, padded(70, (struct blob){ 0 }));
	a = with_rows(0, 0);
	OK(lt_appender_write(a, noisy(ROW, 0), &err));
	FAILS(lt_appender_commit(a, &err), -ENOTSUP,
	      "its header has no room to count more rows; convert it to a new .npy first");
	FAILS(lt_appender_write(a, noisy(ROW, 0), &err), -EIO,
	      "a commit has failed; open it again");
	FAILS(lt_appender_commit(a, &err), -EIO, "a commit has failed; open it again");
	lt_appender_free(a);
	ck_assert_int_eq(lt_tensor_shape(stored(PATH, NULL))[0], 9);
}
END_TEST

START_TEST(a_commit_notices_that_the_file_has_gone)
{
	struct lt_appender *a = with_rows(2, 0);

	if (_i == 2)
		OK(lt_file_save(PATH, ITEMS(AS(NULL, noisy(LAYOUT(LT_U8, 900), 1))), NULL, &err));
	else
		ck_assert(!(_i ? unlink(PATH) : truncate(PATH, 130)));
	FAILS(lt_appender_commit(a, &err), -ESTALE,
	      "the file has been replaced, cut or removed since it was opened");
	lt_appender_free(a);
	if (_i == 2)
		check_stored_noise(PATH, NULL, 900, 1);
}
END_TEST

/* In a small file, and in the first, a middle and the last block of a large one. */
START_TEST(damage_does_not_get_a_good_checksum)
{
	struct lt_appender *a = with_rows(_i ? 600000 : 1000, 0);

	flip_bit(PATH, (size_t[]){ 3000, 3000, MiB, 2400000 }[_i], 0);
	OK(lt_appender_write(a, noisy(ROW, 0), &err));
	if (_i == 2)
		OK(lt_appender_commit(a, &err));
	else
		FAILS(lt_appender_commit(a, &err), -EBADMSG, "do not match their checksum");
	lt_appender_free(a);
	FAILS(lt_file_verify(PATH, NULL, &err), -EBADMSG, "damaged");
}
END_TEST

/* These checksums also cover rows that an earlier appender never committed. */
START_TEST(checksums_that_run_past_the_rows_still_count)
{
	struct lt_appender *a;
	struct blob blob;

	a = with_rows(_i & 2 ? 600000 : 2000, LT_APPEND_NO_CHECKSUMS);
	OK(lt_appender_write(a, noisy(LAYOUT(LT_U8, 30000, 4), 1), &err));
	blob.data = read_file(PATH, &blob.size);
	lt_appender_free(a);
	save(PATH, blob);
	OK(lt_file_sum(PATH, NULL, &err));
	if (_i & 1) {
		flip_bit(PATH, _i & 2 ? 2400000 : 7000, 0);
		FAILS(lt_appender_open(&a, PATH, NULL, NULL, &err), -EBADMSG, "damaged");
	} else {
		lt_appender_free(with_rows(1, 0));
		check_verified(PATH, "ltsum");
	}
}
END_TEST

START_TEST(packed_rows_are_not_hidden_by_a_new_file)
{
	struct lt_appender *a;

	OK(lt_file_save("m.npy.ltz", ITEMS(AS("x", counting_tensor(LAYOUT(LT_U32, 2, 3), 0))), NULL,
			&err));
	FAILS(lt_appender_open(&a, "m.npy", LAYOUT(LT_U32, 3), NULL, &err), -ENOTSUP,
	      "only packed");
	check_folder("m.npy.ltz");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, packed_rows_are_not_hidden_by_a_new_file);
	tcase_add_test(tests, a_file_that_cannot_grow_is_refused);
	tcase_add_test(tests, bad_arguments_make_no_file);
	tcase_add_loop_test(tests, a_file_has_one_appender, 0, 2);
	tcase_add_test(tests, rows_that_are_refused_or_unreadable_leave_no_trace);
	tcase_add_test(tests, the_count_of_rows_cannot_wrap);
	tcase_add_test(tests, a_full_header_takes_no_more_digits);
	tcase_add_loop_test(tests, a_commit_notices_that_the_file_has_gone, 0, 3);
	tcase_add_loop_test(tests, damage_does_not_get_a_good_checksum, 0, 4);
	tcase_add_loop_test(tests, checksums_that_run_past_the_rows_still_count, 0, 4);
}
