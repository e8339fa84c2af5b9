// SPDX-License-Identifier: MIT
/* Files and checksum files that no longer agree: whose fault it is, and how to go on. */
#include <unistd.h>

#include "specimens.h"

#define UNCHECKED OPTS(lt_file_opts, .flags = LT_FILE_NO_VERIFY)

static struct lt_file *file;

START_TEST(damage_is_told_from_new_content)
{
	static const struct {
		size_t from, count, size; /* of the bytes that are replaced, and of the file */
		bool zeros;
		int code;
		const char *text;
	} cases[] = {
		{ 128, 100000, 100128, false, -ESTALE, "rewritten since its checksums were made" },
		{ 128, 100008, 100136, false, -ESTALE, "it has 100136 bytes, and had 100128" },
		{ 128, 50000, 50128, false, -ESTALE, "it has 50128 bytes, and had 100128" },
		{ 0, 0, 60000, false, -EBADMSG, "truncated: it has 60000 bytes" },
		{ 0, 0, 0, false, -EBADMSG, "truncated: it has 0 bytes" },
		{ 4096, 96032, 100128, true, -EBADMSG, "damaged" },
		{ 40960, 4096, 100128, false, -EBADMSG, "damaged" },
	};
	const char *path = make_specimen(NPY)->path;
	struct contents want = contents_of(path, NULL);
	char *other = noise(cases[_i].count, 9);

	SUM(path);
	if (cases[_i].zeros)
		memset(other, 0, cases[_i].count);
	overwrite(path, cases[_i].from, other, cases[_i].count);
	free(other);
	ck_assert(!truncate(path, (off_t)cases[_i].size));
	FAILS(lt_file_verify(path, NULL, &err), cases[_i].code, cases[_i].text);
	FAILS(open_against(path, NULL, &want), cases[_i].code, "or delete d/a.npy.ltsum");
}
END_TEST

START_TEST(there_are_ways_on_after_an_edit)
{
	const char *path = make_specimen(NPY)->path;
	struct lt_tensor *lazy;
	struct contents edited;

	flip_bit(path, 50000, 0);
	SUM(path);
	flip_bit(path, 50000, 0);
	ck_assert(!rename("d/a.npy.ltsum", "aside"));
	edited = contents_of(path, NULL);
	ck_assert(!rename("aside", "d/a.npy.ltsum"));

	lazy = keep(open_tensor(path, "data", NULL));
	for (enum way way = 0; way < WAYS; way++) {
		FAILS(read_as(way, lazy, edited.tensors[0], 0), -EBADMSG, "damaged");
		OK(read_as(way, lazy, edited.tensors[0], LT_LOAD_NO_VERIFY));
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
		{ 8, 4, 2, "is too new: it is of version 2" },
		{ 0, 1, 0, "is damaged: it does not start as" },
		{ 8, 4, 0, "header is invalid" },
		{ 12, 4, 2, "header is invalid" },
		{ 16, 8, 0, "header is invalid" },
		{ 16, 8, 2047, "header is invalid" },
		{ 16, 8, 128 * KiB, "header is invalid" },
		{ 24, 8, UINT64_MAX, "header is invalid" },
		{ 24, 8, INT64_MAX, "and should have" },
	};
	const char *path = make_specimen(NPY)->path, *name = "d/a.npy.ltsum";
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
	const char *path = make_specimen(NPY)->path;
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
	tcase_add_loop_test(tests, damage_is_told_from_new_content, 0, 7);
	tcase_add_test(tests, there_are_ways_on_after_an_edit);
	tcase_add_test(tests, a_bad_checksum_file_is_not_taken_for_none);
	tcase_add_test(tests, a_mapping_checks_nothing_and_may_not_write);
}
