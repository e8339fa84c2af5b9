// SPDX-License-Identifier: MIT
/* Files and checksum files that no longer agree: whose fault it is, and how to go on. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/fixtures.h"

#define UNCHECKED OPTS(lt_file_opts, .flags = LT_FILE_NO_VERIFY)

static struct lt_file *file;

/* So that the next write has another time, however coarse the clock. */
static void sum_in_the_past(const char *path, const struct lt_layout *raw)
{
	ck_assert(!utimensat(AT_FDCWD, path, (struct timespec[2]){ { 1, 0 }, { 1, 0 } }, 0));
	OK(lt_file_sum(path, OPTS(lt_store_opts, .raw = raw), &err));
}

START_TEST(damage_is_refused_with_both_causes)
{
	static const struct {
		size_t from, count, size; /* of the bytes that are replaced, and of the file */
		bool zeros;
		const char *text;
	} cases[] = {
		{ 100128, 8, 100136, false,
		  "damaged: it has 100136 bytes, and its checksums cover" },
		{ 0, 0, 60000, false, "truncated: it has 60000 bytes" },
		{ 0, 0, 0, false, "truncated: it has 0 bytes" },
		{ 4096, 96032, 100128, true, "damaged" },
		{ 40960, 4096, 100128, false, "damaged" },
	};
	const char *path = make_fixture(NPY)->path;
	struct contents want = contents_of(path, NULL);
	char *other = noise(cases[_i].count, 9);

	sum_in_the_past(path, NULL);
	if (cases[_i].zeros)
		memset(other, 0, cases[_i].count);
	overwrite(path, cases[_i].from, other, cases[_i].count);
	free(other);
	ck_assert(!truncate(path, (off_t)cases[_i].size));
	FAILS(lt_file_verify(path, NULL, &err), -EBADMSG, cases[_i].text);
	FAILS(open_against(path, NULL, &want), -EBADMSG,
	      "from a copy or, if another program has edited or replaced it, run 'tensor-inspect sum' on it, or delete d/a.npy.ltsum");
}
END_TEST

START_TEST(new_content_is_read_in_every_way_and_not_verified)
{
	const char *path = make_fixture(NPY)->path;
	char *other = noise(50000, 9);
	struct contents want;

	sum_in_the_past(path, NULL);
	overwrite(path, 50128, other, 50000);
	free(other);
	ck_assert(!link(path, "bare"));
	want = contents_of("bare", NULL);
	for (enum read_method method = 0; method < READ_METHODS; method++)
		OK(read_as(method, keep(open_tensor(path, "data", NULL)), want.tensors[0], 0));
	FAILS(lt_file_verify(path, NULL, &err), -ESTALE, "another program has replaced");

	PACK("d", "p");
	ck_assert(access("p/a.npy.ltsum", F_OK));
	SUM("d");
	OK(lt_file_verify(path, NULL, &err));
}
END_TEST

START_TEST(a_file_with_no_header_may_be_replaced_and_not_cut)
{
	static const struct {
		size_t size;
		uint64_t seed;
		int code;
	} cases[] = { { 9000, 2, 0 }, { 5000, 2, 0 }, { 9500, 1, 0 }, { 5000, 1, -EBADMSG } };
	const struct lt_layout *raw = LAYOUT(LT_U8, (int64_t)cases[_i].size);
	struct contents want;

	save("r", (struct blob){ noise(9000, 1), 9000 });
	sum_in_the_past("r", LAYOUT(LT_U8, 9000));
	save("r", (struct blob){ noise(cases[_i].size, cases[_i].seed), cases[_i].size });
	ck_assert(!link("r", "bare"));
	want = contents_of("bare", raw);
	ck_assert_int_eq(open_against("r", raw, &want), cases[_i].code);
}
END_TEST

/* With as many rows as it had, with more, and with fewer. */
START_TEST(an_appenders_file_may_be_replaced_and_then_resumed)
{
	size_t rows = (size_t[]){ 100, 150, 50 }[_i];
	struct lt_appender *appender;
	struct contents want;
	char *values = noise(60000, 3), *other = noise(60000, 4), shape[32];

	save("a.npy", npy_blob("<u4", false, "(100, 100)", values, 40000));
	OK(lt_appender_open(&appender, "a.npy", NULL, NULL, &err));
	lt_appender_free(appender);
	snprintf(shape, sizeof(shape), "(%zu, 100)", rows);
	save("a.npy", npy_blob("<u4", false, shape, other, 400 * rows));
	free(values);
	free(other);
	ck_assert(!link("a.npy", "bare"));
	want = contents_of("bare", NULL);
	OK(open_against("a.npy", NULL, &want));
	OK(lt_appender_open(&appender, "a.npy", NULL, NULL, &err));
	lt_appender_free(appender);
	OK(lt_file_verify("a.npy", NULL, &err));
}
END_TEST

START_TEST(a_checksum_file_that_is_private_does_not_keep_readers_out)
{
	const char *path = make_fixture(NPY)->path;
	struct contents want = contents_of(path, NULL);
	struct lt_save_item item = { 0 };
	uid_t user = geteuid();

	SUM(path);
	ck_assert(!chmod(".", 0755) && !chmod("d", 0755) && !chmod(path, 0644));
	ck_assert(!chmod("d/a.npy.ltsum", 0) && (user || !seteuid(65534)));
	OK(open_against(path, NULL, &want));
	FAILS(lt_file_verify(path, NULL, &err), -EACCES, "may not read d/a.npy.ltsum");

	item.tensor = keep(open_tensor(path, "data", NULL));
	ck_assert(!seteuid(user));
	OK(lt_file_save("copy.npy", &item, 1, NULL, &err));
	FAILS(lt_file_verify("copy.npy", NULL, &err), -ENODATA, "has no checksums");
	/* Root can read them after all. */
	ck_assert_int_eq(lt_file_save("copy.npz", &item, 1, NULL, &err), user ? -EACCES : 0);
}
END_TEST

START_TEST(a_view_of_a_damaged_member_is_neither_saved_nor_appended)
{
	const struct fixture *s = make_fixture(NPZ);
	struct lt_tensor *lazy, *view;
	struct lt_appender *appender;
	struct lt_layout row;

	flip_bit(s->data_file, 10000, 0);
	lazy = keep(open_tensor(s->path, s->tensor, NULL));
	view = _i ? MAKE(lt_tensor_map, lazy, 0) : part(lazy, "[:1]");
	FAILS(lt_file_save("a.npy", &(struct lt_save_item){ .tensor = view }, 1, NULL, &err),
	      -EBADMSG, "CRC");
	OK(lt_file_save("a.npy", &(struct lt_save_item){ .tensor = view }, 1,
			OPTS(lt_save_opts, .flags = LT_SAVE_NO_VERIFY), &err));
	FAILS(lt_file_verify("a.npy", NULL, &err), -ENODATA, "has no checksums");

	row = (struct lt_layout){ .size = sizeof(row),
				  .dtype = lt_tensor_dtype(view),
				  .rank = lt_tensor_rank(view),
				  .shape = lt_tensor_shape(view) };
	OK(lt_appender_open(&appender, "b.npy", &row, NULL, &err));
	FAILS(lt_appender_write(appender, view, &err), -EBADMSG, "CRC");
	lt_appender_free(appender);
}
END_TEST

START_TEST(verify_checks_the_crcs_within_a_zst)
{
	const struct fixture *s = make_fixture(NPZ);

	flip_bit(s->data_file, 10000, 0);
	FAILS(lt_file_verify(zstd_file(s->path, ZST_CHECKED), NULL, &err), -EBADMSG, "CRC");
}
END_TEST

START_TEST(there_are_ways_on_after_an_edit)
{
	const char *path = make_fixture(NPY)->path;
	struct lt_tensor *lazy;
	struct contents edited;

	flip_bit(path, 50000, 0);
	SUM(path);
	flip_bit(path, 50000, 0);
	ck_assert(!rename("d/a.npy.ltsum", "aside"));
	edited = contents_of(path, NULL);
	ck_assert(!rename("aside", "d/a.npy.ltsum"));

	lazy = keep(open_tensor(path, "data", NULL));
	for (enum read_method method = 0; method < READ_METHODS; method++) {
		FAILS(read_as(method, lazy, edited.tensors[0], 0), -EBADMSG, "damaged");
		OK(read_as(method, lazy, edited.tensors[0], LT_LOAD_NO_VERIFY));
	}
	OK(lt_file_open(&file, path, UNCHECKED, &err));
	ck_assert_uint_eq(load_against(file, &edited), 0);
	lt_file_unref(file);
	SUM(path);
	OK(open_against(path, NULL, &edited));
}
END_TEST

START_TEST(a_bad_checksum_file_is_not_taken_for_none)
{
	static const struct {
		size_t at, size;
		uint64_t value;
		const char *text;
	} cases[] = {
		{ 8, 4, 4, "is too new: it is of version 4" },
		{ 8, 4, 3, "header is invalid" },
		{ 0, 1, 0, "is damaged: it does not start as" },
		{ 8, 4, 0, "header is invalid" },
		{ 12, 4, 3, "header is invalid" },
		{ 16, 8, 0, "header is invalid" },
		{ 16, 8, 2047, "header is invalid" },
		{ 16, 8, 128 * KiB, "header is invalid" },
		{ 24, 8, UINT64_MAX, "header is invalid" },
		{ 24, 8, INT64_MAX, "and should have" },
	};
	const char *path = make_fixture(NPY)->path, *name = "d/a.npy.ltsum";
	char *sums;
	size_t size;

	SUM(path);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		sums = read_file(name, &size);
		put_number(sums + cases[i].at, cases[i].size, cases[i].value);
		put_number(sums + size - 8, 8, xxh3(sums, size - 8));
		save(name, (struct blob){ sums, size });
		FAILS(lt_file_open(&file, path, NULL, &err), i ? -EBADMSG : -ENOTSUP,
		      cases[i].text);
		FAILS(lt_file_verify("d", NULL, &err), i ? -EBADMSG : -ENOTSUP, name);
		OK(lt_file_open(&file, path, UNCHECKED, &err));
		lt_file_unref(file);
		SUM(path);
	}
	flip_bit(name, 40, 0);
	FAILS(lt_file_open(&file, path, NULL, &err), -EBADMSG, "does not match its own checksum");
	while (size--) {
		ck_assert(!truncate(name, (off_t)size));
		FAILS(lt_file_open(&file, path, NULL, &err), -EBADMSG, "checksum file is damaged");
	}
}
END_TEST

START_TEST(a_mapping_checks_nothing_and_may_not_write)
{
	const char *path = make_fixture(NPY)->path;
	struct lt_tensor *lazy, *out;
	char *data;
	size_t size;

	SUM(path);
	flip_bit(path, 50000, 0);
	data = read_file(path, &size);
	lazy = keep(open_tensor(path, "data", NULL));
	check_bytes(data_of(MAKE(lt_tensor_map, lazy, 0)), data + 128, size - 128);
	check_bytes(data_of(MAKE(lt_tensor_map, lazy, LT_MAP_COPY_ON_WRITE)), data + 128,
		    size - 128);
	free(data);
	out = MAKE(lt_tensor_map, lazy, 0);
	FAILS(lt_file_save("copy.npy", &(struct lt_save_item){ .tensor = out }, 1, NULL, &err),
	      -EBADMSG, "damaged");
	FAILS(lt_tensor_map(&out, lazy, LT_MAP_SHARED_WRITE, &err), -ENOTSUP,
	      "would break its checksums");

	OK(lt_file_open(&file, path, UNCHECKED, &err));
	out = MAKE(lt_tensor_map, MAKE(lt_file_tensor, file, "data"), LT_MAP_SHARED_WRITE);
	lt_file_unref(file);
	((char *)data_of(out))[50000 - 128] ^= 1;
	OK(lt_file_verify(path, NULL, &err));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, damage_is_refused_with_both_causes, 0, 5);
	tcase_add_test(tests, new_content_is_read_in_every_way_and_not_verified);
	tcase_add_loop_test(tests, a_file_with_no_header_may_be_replaced_and_not_cut, 0, 4);
	tcase_add_loop_test(tests, an_appenders_file_may_be_replaced_and_then_resumed, 0, 3);
	tcase_add_test(tests, a_checksum_file_that_is_private_does_not_keep_readers_out);
	tcase_add_loop_test(tests, a_view_of_a_damaged_member_is_neither_saved_nor_appended, 0, 2);
	tcase_add_test(tests, verify_checks_the_crcs_within_a_zst);
	tcase_add_test(tests, there_are_ways_on_after_an_edit);
	tcase_add_test(tests, a_bad_checksum_file_is_not_taken_for_none);
	tcase_add_test(tests, a_mapping_checks_nothing_and_may_not_write);
}
