// SPDX-License-Identifier: MIT
/* The .ltz container, in files that are built here from its specification. */
#include <unistd.h>
#include <zstd.h>

#include "../../support/fixtures.h"

#define RAW_BYTES OPTS(lt_file_opts, .raw = LAYOUT(LT_U8, -1))

struct chunk {
	uint32_t size, length;
	uint8_t width, rotated, bias, coded;
	const char *stored;
};

/* Of one chunk, with every checksum right. The index claims @excess more bytes than there are. */
static void save_ltz(struct chunk c, int excess)
{
	size_t size = 16 + c.length + 44;
	char *data = calloc(size, 1), *entry = data + 16 + c.length;

	put_number(mempcpy(data, "\x89LTZ\r\n\x1a\n", 8), 4, 1);
	memcpy(data + 16, c.stored, c.length);
	put_number(entry, 4, c.size);
	put_number(entry + 4, 4, c.length + (uint32_t)excess);
	memcpy(entry + 8, (uint8_t[]){ c.width, c.rotated, c.bias, c.coded }, 4);
	put_number(entry + 12, 8, xxh3(c.stored, c.length));
	put_number(entry + 20, 8, 1);
	put_number(entry + 28, 8, xxh3(entry, 28));
	put_number(entry + 36, 8, number_at("LTZINDEX", 8));
	save("x.ltz", (struct blob){ data, size });
}

static int load_bytes(struct lt_tensor **out)
{
	struct lt_file *file;
	int ret = lt_file_open(&file, "x.ltz", RAW_BYTES, &err);

	if (ret)
		return ret;
	ret = lt_tensor_load(out, MAKE(lt_file_tensor, file, "data"), NULL, &err);
	lt_file_unref(file);
	return ret;
}

static void check_content(const char *want, size_t size)
{
	struct lt_tensor *got = NULL;

	OK(load_bytes(&got));
	ck_assert_uint_eq(lt_tensor_nbytes(keep(got)), size);
	check_bytes(data_of(got), want, size);
}

START_TEST(planes_are_merged_rotated_back_and_unbiased)
{
	save_ltz((struct chunk){ 3, 3, 1, 0, 0, 0, "abc" }, 0);
	check_content("abc", 3);
	save_ltz((struct chunk){ 11, 11, 4, 0, 0, 0, "aebfcgdhijk" }, 0);
	check_content("abcdefghijk", 11);
	save_ltz((struct chunk){ 7, 7, 8, 1, 9, 0, "no word" }, 0);
	check_content("no word", 7);
	/* 0xbf70 and 0xfff8, plus 0x10, are 0xbf80 and 0x0008; rotated, 0x7f01 and 0x0010. */
	save_ltz((struct chunk){ 4, 4, 2, 1, 0x10, 0, "\x01\x10\x7f\x00" }, 0);
	check_content("\x70\xbf\xf8\xff", 4);
}
END_TEST

START_TEST(an_invalid_entry_is_refused_at_the_open)
{
	static const struct chunk chunks[] = {
		{ 0, 0, 1, 0, 0, 0, "" },      { 4, 0, 1, 0, 0, 0, "" },
		{ 3, 4, 1, 0, 0, 0, "abcd" },  { 256 * KiB + 1, 4, 1, 0, 0, 1, "abcd" },
		{ 4, 4, 0, 0, 0, 0, "abcd" },  { 4, 4, 3, 0, 0, 0, "abcd" },
		{ 4, 4, 16, 0, 0, 0, "abcd" }, { 4, 4, 1, 1, 0, 0, "abcd" },
		{ 4, 4, 2, 2, 0, 0, "abcd" },  { 4, 4, 2, 0, 1, 0, "abcd" },
		{ 4, 4, 2, 0, 0, 4, "abcd" },  { UINT32_MAX, 4, 1, 0, 0, 0, "abcd" },
	};
	struct lt_file *file;

	for (size_t i = 0; i < ARRAY_SIZE(chunks); i++) {
		save_ltz(chunks[i], 0);
		FAILS(lt_file_open(&file, "x.ltz", RAW_BYTES, &err), -EBADMSG,
		      "x.ltz: corrupt: entry 0 of the index is invalid");
	}
	for (int excess = -1; excess <= 1; excess += 2) {
		save_ltz((struct chunk){ 9, 4, 1, 0, 0, 1, "abcd" }, excess);
		FAILS(lt_file_open(&file, "x.ltz", RAW_BYTES, &err), -EBADMSG,
		      "the chunks should end at offset");
	}
	for (size_t i = 0; i < 2; i++) {
		save_ltz((struct chunk){ 4, 4, 1, 0, 0, 0, "abcd" }, 0);
		overwrite("x.ltz", 40, &(uint64_t){ i ? UINT64_MAX / 20 + 1 : 2 }, 8);
		FAILS(lt_file_open(&file, "x.ltz", RAW_BYTES, &err), -EBADMSG, "without its index");
	}
}
END_TEST

START_TEST(a_chunk_that_does_not_decode_is_an_error)
{
	char zeros[200] = { 0 }, frame[400] = { 0 };
	uint32_t n = (uint32_t)ZSTD_compress(frame, sizeof(frame), zeros, 100, 1);
	const struct chunk chunks[] = {
		{ 100, 4, 1, 0, 0, 0, "abcd" }, /* a stored plane is short */
		{ 100, 4, 1, 0, 0, 1, "abcd" }, /* no frame */
		{ 100, 8, 1, 0, 0, 1, "\x50\x2a\x4d\x18\0\0\0\0" }, /* a skippable one */
		{ 100, n - 1, 1, 0, 0, 1, frame },
		{ 100, n + 1, 1, 0, 0, 1, frame },
		{ 99, n, 1, 0, 0, 1, frame },
		{ 101, n, 1, 0, 0, 1, frame },
		{ 200, n, 2, 0, 0, 3, frame }, /* the second frame is missing */
		{ 200, n + 99, 2, 0, 0, 1, frame },
		{ 201, n + 100, 2, 0, 0, 1, frame }, /* the tail is missing */
	};
	struct lt_tensor *out;

	save_ltz((struct chunk){ 200, n + 100, 2, 0, 0, 1, frame }, 0);
	check_content(zeros, 200);
	for (size_t i = 0; i < ARRAY_SIZE(chunks); i++) {
		save_ltz(chunks[i], 0);
		FAILS(load_bytes(&out), -EBADMSG,
		      "corrupt: the chunk at offset 16 does not decode");
		FAILS(lt_file_verify(".", NULL, &err), -EBADMSG, "does not decode");
	}
}
END_TEST

START_TEST(a_newer_version_is_refused)
{
	struct lt_file *file;

	save("a", counting_npy(3, 4));
	PACK("a", "x.ltz");
	SUM("a");
	overwrite("x.ltz", 8, "\2", 1);
	FAILS(lt_file_open(&file, "x.ltz", NULL, &err), -ENOTSUP, "x.ltz: packed in version 2");
	FAILS(lt_file_verify(".", NULL, &err), -ENOTSUP, "version 2");
	FAILS(lt_file_unpack("x.ltz", "b", NULL, &err), -ENOTSUP, "version 2");
	overwrite("x.ltz", 8, "\1\0\0\0\1", 5);
	FAILS(lt_file_open(&file, "x.ltz", NULL, &err), -EBADMSG, "header is invalid");
}
END_TEST

START_TEST(a_file_that_is_cut_anywhere_is_refused)
{
	struct lt_file *file;

	save("a", counting_npy(30, 10));
	PACK("a", "x.ltz");
	for (size_t size = size_of("x.ltz"); size--;) {
		ck_assert(!truncate("x.ltz", (off_t)size));
		if (size >= 8)
			FAILS(lt_file_open(&file, "x.ltz", NULL, &err), -EBADMSG,
			      "x.ltz: truncated");
		else
			ck_assert_int_lt(lt_file_open(&file, "x.ltz", NULL, &err), 0);
		FAILS(lt_file_open(&file, "x.ltz", RAW_BYTES, &err), -EBADMSG, "x.ltz");
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, planes_are_merged_rotated_back_and_unbiased);
	tcase_add_test(tests, an_invalid_entry_is_refused_at_the_open);
	tcase_add_test(tests, a_chunk_that_does_not_decode_is_an_error);
	tcase_add_test(tests, a_newer_version_is_refused);
	tcase_add_test(tests, a_file_that_is_cut_anywhere_is_refused);
}
