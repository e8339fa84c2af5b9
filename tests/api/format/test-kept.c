// SPDX-License-Identifier: MIT
/* Files of each version of our formats, which every release must read. Never write them again. */
#include <limits.h>

#include "../../support/fixtures.h"

/* Word i of a tensor is base | (mix(i) & mask), plus offset. */
struct member {
	const char *name;
	enum lt_dtype dtype;
	size_t count;
	uint64_t base, mask, offset;
};

static const struct member plain[] = {
	{ "weight", LT_F32, 300, 0x3c000000, 0x81ffffff, 0 },
	{ "ids", LT_U8, 7, 0, 0xff, 0 },
};

static const struct member growing = { "data", LT_I32, 600, 0, 0xffffffff, 0 };

/* Those of 16384 words lie around a power of two, which a bias moves them off. */
static const struct member packed[] = {
	{ "f64", LT_F64, 256, 0x3f80000000000000, 0x801fffffffffffff, 0 },
	{ "i64", LT_I64, 256, 0, 0xfff, 0 },
	{ "f32", LT_F32, 16384, 0x3c000000, 0x80100000, 0x700000 },
	{ "i32", LT_I32, 512, 0, 0x3ffff, 0 },
	{ "bf16", LT_BF16, 16384, 0x3c00, 0x8011, 0x70 },
	{ "noise", LT_U8, 1200, 0, 0xff, 0 },
	{ "i16", LT_I16, 1024, 0, 0x3ff, 0 },
	{ "tail", LT_U8, 3, 0, 0xff, 0 },
};

static char folder[PATH_MAX];

static uint64_t mix(uint64_t i)
{
	i = (i + 1) * 0x9e3779b97f4a7c15;
	i = (i ^ i >> 30) * 0xbf58476d1ce4e5b9;
	return i ^ i >> 31;
}

static struct lt_tensor *values_of(const struct member *m)
{
	struct lt_tensor *t =
		MAKE(lt_tensor_new, LAYOUT(m->dtype, (int64_t)m->count), (struct lt_device){ 0 });
	size_t width = lt_dtype_nbytes(m->dtype, 1);
	char *data = data_of(t);

	for (size_t i = 0; i < m->count; i++)
		put_number(data + i * width, width, (m->base | (mix(i) & m->mask)) + m->offset);
	return t;
}

static void fetch(const char *name)
{
	char path[PATH_MAX + 64];
	struct blob blob;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	blob.data = read_file(path, &blob.size);
	save(name, blob);
}

static void check_kept(const char *path, const char *checksums, const struct member *members,
		       size_t count)
{
	OK(lt_file_verify(path, REPORTING(), &err));
	ck_assert_str_eq(report_on(path)->checksums, checksums);
	for (const struct member *m = members; m < members + count; m++)
		OK(read_as(LOAD, keep(open_tensor(path, m->name, NULL)), values_of(m), 0));
}

static void check_damage_is_found(const char *path)
{
	flip_bit(path, size_of(path) - 100, 0);
	FAILS(lt_file_verify(path, NULL, &err), -EBADMSG, "damaged");
}

START_TEST(checksums_of_version_1)
{
	fetch("v1.safetensors");
	fetch("v1.safetensors.ltsum");
	check_kept("v1.safetensors", "ltsum", plain, ARRAY_SIZE(plain));
	check_damage_is_found("v1.safetensors");
}
END_TEST

START_TEST(checksums_of_version_2)
{
	fetch("v1.safetensors");
	fetch("v2.ltsum");
	ck_assert(!rename("v2.ltsum", "v1.safetensors.ltsum"));
	check_kept("v1.safetensors", "ltsum", plain, ARRAY_SIZE(plain));
	/* Only the sketches can show that this is no new content. */
	for (size_t at = size_of("v1.safetensors") - 1100; at < size_of("v1.safetensors"); at += 32)
		flip_bit("v1.safetensors", at, 1);
	FAILS(lt_file_verify("v1.safetensors", NULL, &err), -EBADMSG, "damaged");
}
END_TEST

START_TEST(checksums_of_a_growing_file_of_version_1)
{
	struct member more = growing;
	struct lt_appender *appender;

	fetch("v1-growing.npy");
	fetch("v1-growing.npy.ltsum");
	overwrite("v1-growing.npy", size_of("v1-growing.npy"), "never committed", 15);
	check_kept("v1-growing.npy", "ltsum", &growing, 1);

	more.count = 700;
	OK(lt_appender_open(&appender, "v1-growing.npy", NULL, NULL, &err));
	OK(lt_appender_write(appender, part(values_of(&more), "[600:]"), &err));
	OK(lt_appender_commit(appender, &err));
	lt_appender_free(appender);
	check_kept("v1-growing.npy", "ltsum", &more, 1);
	check_damage_is_found("v1-growing.npy");
}
END_TEST

/* An appender was killed after three commits to a file of bare tokens, which is too large to keep.
 */
START_TEST(checksums_of_version_3)
{
	const struct member tokens = { "data", LT_U16, 1200000, 0, 0xffff, 0 };
	struct lt_file *file;

	write_file("t.bin", data_of(values_of(&tokens)), 2 * tokens.count);
	overwrite("t.bin", 2 * tokens.count, "never committed", 15);
	fetch("v3.ltsum");
	ck_assert(!rename("v3.ltsum", "t.bin.ltsum"));
	OK(lt_file_open(&file, "t.bin", OPTS(lt_file_opts, .raw = LAYOUT(LT_U16, -1)), &err));
	OK(read_as(LOAD, MAKE(lt_file_tensor_at, file, 0), values_of(&tokens), 0));
	lt_file_unref(file);
	flip_bit("t.bin", 2 * tokens.count - 1, 0);
	FAILS(open_against("t.bin", LAYOUT(LT_U16, -1),
			   &(struct contents){ 1, { values_of(&tokens) } }),
	      -EBADMSG, "damaged");
}
END_TEST

/* An appender was killed after a commit of bare tokens, with more of them in the file. */
START_TEST(an_end_mark)
{
	const struct member tokens = { "data", LT_U16, 600, 0, 0xffff, 0 };

	fetch("v2-marked.bin");
	if (_i)
		fetch("v2-marked.bin.ltsum");
	OK(open_against("v2-marked.bin", LAYOUT(LT_U16, -1),
			&(struct contents){ 1, { values_of(&tokens) } }));
}
END_TEST

START_TEST(a_packed_file_of_version_1)
{
	fetch("v1.safetensors.ltz");
	check_kept("v1.safetensors.ltz", "ltz", packed, ARRAY_SIZE(packed));
	check_damage_is_found("v1.safetensors.ltz");
}
END_TEST

START_TEST(the_packed_file_uses_all_of_version_1)
{
	unsigned int widths = 0, rotated = 0, biased = 0, coded = 0, stored = 0, tails = 0;
	size_t size;
	char *data;

	fetch("v1.safetensors.ltz");
	data = read_file("v1.safetensors.ltz", &size);
	for (size_t i = number_at(data + size - 24, 8); i; i--) {
		const char *entry = data + size - 24 - 20 * i;
		uint8_t width = (uint8_t)entry[8], planes = (uint8_t)entry[11];

		widths |= width;
		rotated |= entry[9] ? width : 0;
		biased |= entry[10] ? width : 0;
		coded |= planes ? width : 0;
		stored |= planes != (1 << width) - 1 ? width : 0;
		tails += number_at(entry, 4) % width != 0;
	}
	free(data);
	ck_assert_uint_eq(widths & coded & stored, 1 | 2 | 4 | 8);
	ck_assert_uint_eq(rotated, 2 | 4 | 8);
	ck_assert_uint_eq(biased, 2 | 4);
	ck_assert_uint_gt(tails, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	const char *top = getenv("srcdir");
	char path[PATH_MAX];

	/* Automake names it from the build folder, which is one above this. */
	snprintf(path, sizeof(path), "%s%s/tests/kept", top && *top == '/' ? "" : "../",
		 top ? top : "..");
	if (!realpath(path, folder))
		snprintf(folder, sizeof(folder), "%s", path);
	tcase_add_test(tests, checksums_of_version_1);
	tcase_add_test(tests, checksums_of_version_2);
	tcase_add_test(tests, checksums_of_a_growing_file_of_version_1);
	tcase_add_test(tests, checksums_of_version_3);
	tcase_add_loop_test(tests, an_end_mark, 0, 2);
	tcase_add_test(tests, a_packed_file_of_version_1);
	tcase_add_test(tests, the_packed_file_uses_all_of_version_1);
}
