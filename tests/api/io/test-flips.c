// SPDX-License-Identifier: MIT
/* Single flipped bits, a thousand for each kind of file. Every one must be reported. */
#include <glob.h>
#include <sys/stat.h>

#include "../../support/fixtures.h"

#define FLIPS ((size_t)1000)

/* A quarter each go to the very ends, and to the rest of the headers and indexes. */
static size_t choose_offset(uint64_t draw, size_t size)
{
	size_t reach = (size_t[]){ 32, 400, size, size }[draw & 3];
	size_t offset = (draw >> 3) % (reach < size ? reach : size);

	return draw & 4 ? offset : size - 1 - offset;
}

/* Damage, unless the bit makes the file one of a later version. */
static bool is_fitting(int code, const char *path, size_t offset)
{
	bool packed = strstr(path, ".ltz");

	if ((packed || strstr(path, ".ltsum")) && offset / 4 == 2 && code == -ENOTSUP)
		return true;
	return code == -EBADMSG;
}

/* Loading all tensors reads every block or chunk, so that must notice as well. */
static void check_flips(const char *path, const char *pattern, const struct contents *want,
			uint64_t seed)
{
	uint64_t *draws = (uint64_t *)noise(2 * FLIPS * sizeof(*draws), seed);
	glob_t files = { 0 };

	ck_assert(!glob(pattern, 0, NULL, &files));
	for (size_t i = 0; i < FLIPS; i++) {
		const char *file = files.gl_pathv[i % files.gl_pathc];
		size_t offset = choose_offset(draws[2 * i], size_of(file));
		unsigned int bit = draws[2 * i + 1] % 8;

		flip_bit(file, offset, bit);
		for (int loading = 0; loading < 2; loading++) {
			int ret = loading ? open_against(path, NULL, want) :
					    lt_file_verify(path, NULL, &err);

			if (!is_fitting(ret, file, offset) || !strstr(err.message, "d/"))
				ck_abort_msg("%s, byte %zu, bit %u: %s returned %d: %s", file,
					     offset, bit, loading ? "loading" : "verifying", ret,
					     ret ? err.message : "");
		}
		flip_bit(file, offset, bit);
	}
	OK(lt_file_verify(path, NULL, &err));
	OK(open_against(path, NULL, want));
	globfree(&files);
	free(draws);
}

START_TEST(in_a_checksummed_file)
{
	const char *path = make_fixture((int[]){ SAFETENSORS, NPY, NPZ }[_i])->path;
	struct contents want = contents_of(path, NULL);

	SUM(path);
	check_flips(path, path, &want, (uint64_t)_i);
}
END_TEST

START_TEST(in_shards_their_index_or_their_checksums)
{
	struct contents want = contents_of(make_fixture(SHARDED)->path, NULL);

	OK(lt_file_sum("d", REPORTING(), &err));
	ck_assert_uint_eq(reports.count, 4);
	check_flips("d", "d/*", &want, 3);
}
END_TEST

START_TEST(in_a_packed_file)
{
	static const enum lt_dtype dtypes[] = { LT_F64, LT_F32, LT_I32, LT_BF16, LT_F16, LT_I8 };
	struct lt_save_item items[ARRAY_SIZE(dtypes)] = { 0 };
	struct contents want;

	ck_assert(!mkdir("d", 0700));
	for (size_t i = 0; i < ARRAY_SIZE(dtypes); i++) {
		items[i].tensor =
			MAKE(lt_tensor_new, LAYOUT(LT_F32, 1501), (struct lt_device){ 0 });
		OK(lt_fill_normal(items[i].tensor, 0, 20, i, 0, NULL, &err));
		items[i].tensor =
			MAKE(lt_copy, items[i].tensor, OPTS(lt_compute_opts, .dtype = dtypes[i]));
		items[i].name = lt_dtype_name(dtypes[i]);
	}
	OK(lt_file_save("m.safetensors", items, ARRAY_SIZE(items), NULL, &err));
	want = contents_of("m.safetensors", NULL);
	PACK("m.safetensors", "d/m.safetensors.ltz");
	check_flips("d/m.safetensors.ltz", "d/*.ltz", &want, 4);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, in_a_checksummed_file, 0, 3);
	tcase_add_test(tests, in_shards_their_index_or_their_checksums);
	tcase_add_test(tests, in_a_packed_file);
}
