// SPDX-License-Identifier: MIT
/* Token shards, files with no header, and opening many files at once. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/samples.h"

#define RAW(offset, ...) OPTS(lt_file_opts, .raw = LAYOUT(__VA_ARGS__), .raw_offset = (offset))
#define PATHS(...) (const char *[]){ __VA_ARGS__ }, ARRAY_SIZE(((const char *[]){ __VA_ARGS__ }))

static struct lt_file *file;

static void check_vector(struct lt_tensor *lazy, enum lt_dtype dtype, const void *want,
			 size_t count)
{
	ck_assert_int_eq(lt_tensor_dtype(lazy), dtype);
	ck_assert_uint_eq(lt_tensor_numel(lazy), count);
	check_bytes(data_of(MAKE(lt_tensor_load, lazy, NULL)), want, lt_dtype_nbytes(dtype, count));
}

static void check_format(const char *path, const char *format, size_t members)
{
	OK(lt_file_open(&file, path, NULL, &err));
	ck_assert_str_eq(lt_file_format(file), format);
	ck_assert_uint_eq(lt_file_count(file), members);
	lt_file_unref(file);
}

static struct lt_tensor *member(const char *path, const char *name)
{
	return keep(open_tensor(path, name, NULL));
}

static void patch(const char *path, size_t at, uint64_t value, size_t size)
{
	int fd = open(path, O_WRONLY);

	ck_assert(pwrite(fd, &value, size, (off_t)at) == (ssize_t)size && !close(fd));
}

/* The tokens are noise(size, 1). */
static void save_llmc(const char *path, uint32_t magic, uint32_t version, uint32_t count,
		      size_t size)
{
	char *data = calloc(KiB + size, 1), *tokens = noise(size, 1);

	memcpy(data, (uint32_t[]){ magic, version, count }, 12);
	memcpy(data + KiB, tokens, size);
	save(path, (struct blob){ data, KiB + size });
	free(tokens);
}

/* The count's low byte lies where a safetensors header starts, so all of them are tried. */
START_TEST(llmc_shards_hold_their_tokens)
{
	char *want = noise(4 * 257, 1);

	for (uint32_t count = 0; count <= 257; count++) {
		char path[16];

		snprintf(path, sizeof(path), "%u.bin", count);
		save_llmc(path, _i ? 20240801 : 20240520, _i ? 7 : 1, count, count * (_i ? 4 : 2));
		check_format(path, "llm.c", 1);
		check_vector(member(path, "tokens"), _i ? LT_U32 : LT_U16, want, count);
		drop_kept();
	}
	free(want);
}
END_TEST

START_TEST(damaged_llmc_shards_are_refused)
{
	save_llmc("a", 20240520, 1, 10, 19);
	FAILS(lt_file_open(&file, "a", NULL, &err), -EBADMSG, "a: truncated: its 10 tokens");
	save_llmc("b", 20240520, 1, 10, 22);
	FAILS(lt_file_open(&file, "b", NULL, &err), -EBADMSG, "b: too long");
	save_llmc("c", 20240520, 7, 10, 20);
	FAILS(lt_file_open(&file, "c", NULL, &err), -ENOTSUP, "c: version 7");
	save_llmc("d", 20240801, 7, UINT32_MAX, 0);
	FAILS(lt_file_open(&file, "d", NULL, &err), -EBADMSG, "d: truncated");
	ck_assert(!truncate("b", 100));
	FAILS(lt_file_open(&file, "b", NULL, &err), -EBADMSG, "b: truncated");
}
END_TEST

/* Over two of the steps in which offsets are computed. */
#define SEQUENCES ((size_t)1100)
#define POSITIONS (34 + 4 * SEQUENCES)

static int32_t lengths[SEQUENCES];
static int64_t offsets[SEQUENCES + 1];

/* Sequence i has i % 7 tokens, and the tokens are noise(size, 2). Returns that size. */
static size_t save_megatron(const char *prefix, uint64_t count, int code, size_t token, bool modes)
{
	char *mode_bytes = noise(count, 3), path[32];
	struct blob blob;
	FILE *out = open_memstream(&blob.data, &blob.size);
	size_t size;

	for (size_t i = 0; i < count; i++)
		offsets[i + 1] = offsets[i] + (lengths[i] = (int32_t)(i % 7));
	fwrite("MMIDIDX\0\0\1\0\0\0\0\0\0\0", 1, 17, out);
	fputc(code, out);
	fwrite((uint64_t[]){ count, 3 }, 8, 2, out);
	fwrite(lengths, 4, count, out);
	for (size_t i = 0; i < count; i++)
		fwrite(&(int64_t){ offsets[i] * (int64_t)token }, 8, 1, out);
	fwrite((uint64_t[]){ 0, count / 2, count }, 8, 3, out);
	fwrite(mode_bytes, 1, modes ? count : 0, out);
	fclose(out);
	free(mode_bytes);
	snprintf(path, sizeof(path), "%s.idx", prefix);
	save(path, blob);
	snprintf(path, sizeof(path), "%s.bin", prefix);
	size = (size_t)offsets[count] * token;
	save(path, (struct blob){ noise(size, 2), size });
	return size;
}

START_TEST(a_megatron_pair_opens_by_any_of_its_names)
{
	static const enum lt_dtype dtypes[] = { LT_U8,	LT_I8,	LT_I16, LT_I32,
						LT_I64, LT_F64, LT_F32, LT_U16 };
	const char *path = (const char *[]){ "c.v1.idx", "c.v1.bin", "c.v1" }[_i % 3];
	size_t count = _i ? SEQUENCES : 0;
	size_t size = save_megatron("c.v1", count, _i + 1, lt_dtype_nbytes(dtypes[_i], 1), _i % 2);
	char *tokens = noise(size, 2), *modes = noise(count, 3);

	check_format(path, "megatron", 4 + _i % 2);
	check_vector(member(path, "tokens"), dtypes[_i], tokens, (size_t)offsets[count]);
	check_vector(member(path, "lengths"), LT_I32, lengths, count);
	check_vector(member(path, "offsets"), LT_I64, offsets, count + 1);
	check_vector(member(path, "documents"), LT_I64, (uint64_t[]){ 0, count / 2, count }, 3);
	if (_i % 2)
		check_vector(member(path, "modes"), LT_I8, modes, count);
	free(tokens);
	free(modes);
}
END_TEST

START_TEST(computed_offsets_load_in_slices)
{
	static const int64_t edges[] = { 0, 1, 2, 511, 512, 513, 1024, 1099, 1100, 1101 };
	struct lt_tensor *all, *bytes, *mapped;

	save_megatron("c", SEQUENCES, 8, 2, false);
	all = member("c", "offsets");
	for (size_t a = 0; a < ARRAY_SIZE(edges); a++)
		for (size_t b = a + 1; b < ARRAY_SIZE(edges); b++)
			check_vector(MAKE(lt_tensor_slice, all, 0, edges[a], edges[b], 1), LT_I64,
				     offsets + edges[a], (size_t)(edges[b] - edges[a]));
	check_vector(part(all, "[3::500]"), LT_I64,
		     (int64_t[]){ offsets[3], offsets[503], offsets[1003] }, 3);
	bytes = MAKE(lt_tensor_reinterpret, all, LT_U8);
	check_vector(part(bytes, "[13:8803]"), LT_U8, (char *)offsets + 13, 8790);
	FAILS(lt_tensor_map(&mapped, all, 0, &err), -ENOTSUP, "c.idx: tensor 'offsets'");
}
END_TEST

START_TEST(megatron_sequences_are_samples)
{
	size_t size = save_megatron("c", SEQUENCES, 8, 2, false), total = 0;
	struct lt_dataset *set = dataset_of(FIELD(SHARDS(member("c", "tokens")),
						  .offsets = LIST(member("c", "offsets")),
						  .flags = LT_FIELD_PACKED));
	struct lt_loader *loader = LOADER(set, .batch_size = 100, .order = _i);
	char *tokens = noise(size, 2);

	for (struct lt_batch *batch; (batch = next_batch(loader)); lt_batch_free(batch)) {
		const int64_t *got = data_of(lt_batch_lengths(batch, "x"));
		const char *x = data_of(lt_batch_tensor(batch, "x"));

		for (size_t k = 0; k < lt_batch_size(batch); x += 2 * got[k++], total++) {
			int64_t i = lt_batch_indices(batch)[k];

			ck_assert_int_eq(got[k], i % 7);
			check_bytes(x, tokens + 2 * offsets[i], 2 * (size_t)got[k]);
		}
	}
	ck_assert_uint_eq(total, SEQUENCES);
	lt_loader_free(loader);
	lt_dataset_unref(set);
	free(tokens);
}
END_TEST

static const struct damage {
	size_t at, size;
	uint64_t value;
	int code;
	bool at_open;
	const char *text;
} damages[] = {
	{ 9, 8, 2, -ENOTSUP, true, "c.idx: version 2" },
	{ 17, 1, 0, -ENOTSUP, true, "c.idx: the index's dtype code 0" },
	{ 17, 1, 11, -ENOTSUP, true, "c.idx: the index's dtype code 11" },
	{ 17, 1, 4, -EBADMSG, true, "c.idx: " },
	{ 18, 8, SEQUENCES + 1, -EBADMSG, true, "c.idx: truncated or corrupt" },
	{ 18, 8, SEQUENCES + (1ULL << 62), -EBADMSG, true, "c.idx: truncated or corrupt" },
	{ 26, 8, 3 + (1ULL << 61), -EBADMSG, true, "c.idx: truncated or corrupt" },
	{ POSITIONS - 4, 4, UINT32_MAX, -EBADMSG, true, "c.idx: corrupt index: sequence 1099" },
	{ POSITIONS - 4, 4, 100, -EBADMSG, true, "but c.bin has" },
	{ POSITIONS + 8 * 1099, 8, UINT64_MAX - 1, -EBADMSG, true, "sequence 1099" },
	{ 34 + 4 * 600, 4, UINT32_MAX, -EBADMSG, false, "sequence 600" },
	{ 34 + 4 * 511, 4, 9, -EBADMSG, false, "sequence 512" },
	{ POSITIONS, 8, 2, -EBADMSG, false, "c.idx: tensor 'offsets': corrupt index: sequence 0" },
	{ POSITIONS + 8 * 700, 8, 1, -EBADMSG, false, "sequence 700" },
};

START_TEST(a_damaged_megatron_index_is_refused)
{
	const struct damage *d = &damages[_i];
	struct lt_tensor *out;

	save_megatron("c", SEQUENCES, 8, 2, false);
	patch("c.idx", d->at, d->value, d->size);
	if (d->at_open)
		FAILS(lt_file_open(&file, "c.idx", NULL, &err), d->code, d->text);
	else
		FAILS(lt_tensor_load(&out, member("c", "offsets"), NULL, &err), d->code, d->text);
}
END_TEST

START_TEST(a_megatron_pair_needs_both_files_whole)
{
	size_t size = save_megatron("c", SEQUENCES, 8, 2, false);
	struct lt_tensor *all = member("c", "offsets"), *out;
	int fd = open("c.idx", O_RDONLY);

	FAILS(lt_file_open_fd(&file, fd, NULL, &err), -ENOTSUP, "only by a path");
	close(fd);
	ck_assert(!link("c.idx", "index"));
	FAILS(lt_file_open(&file, "index", NULL, &err), -ENOTSUP, "index: a Megatron index");
	ck_assert(!truncate("c.bin", (off_t)size - 2));
	FAILS(lt_file_open(&file, "c.bin", NULL, &err), -EBADMSG, "but c.bin has");
	ck_assert(!unlink("c.bin"));
	FAILS(lt_file_open(&file, "c", NULL, &err), -ENOENT, "cannot open its tokens: c.bin");
	ck_assert(!truncate("c.idx", 5000));
	FAILS(lt_file_open(&file, "c.idx", NULL, &err), -EBADMSG, "c.idx: truncated or corrupt");
	FAILS(lt_tensor_load(&out, all, NULL, &err), -ESTALE, "c.idx");
	ck_assert(!truncate("c.idx", 33));
	FAILS(lt_file_open(&file, "c.idx", NULL, &err), -EBADMSG, "within its header");

	/* Another program's index is not taken for one. */
	save_llmc("c.bin", 20240520, 1, 10, 20);
	write_file("c.idx", "something else", 14);
	check_format("c.bin", "llm.c", 1);
	FAILS(lt_file_open(&file, "c", NULL, &err), -ENOENT, "c: ");
}
END_TEST

static struct lt_tensor *raw(const char *path, const struct lt_file_opts *opts)
{
	struct lt_tensor *t;

	OK(lt_file_open(&file, path, opts, &err));
	ck_assert_str_eq(lt_file_format(file), "raw");
	t = MAKE(lt_file_tensor, file, "data");
	lt_file_unref(file);
	return t;
}

START_TEST(a_raw_file_has_the_stated_layout)
{
	struct lt_file_opts *records = RAW(3, LT_BYTES, -1);
	char *data = noise(123, 4);
	int fd;

	write_file("r", data, 123);
	check_vector(raw("r", RAW(0, LT_U8, -1)), LT_U8, data, 123);
	check_vector(raw("r", RAW(3, LT_F32, -1, 2, 3)), LT_F32, data + 3, 30);
	ck_assert_int_eq(lt_tensor_shape(raw("r", RAW(3, LT_F32, -1, 2, 3)))[0], 5);
	check_vector(raw("r", RAW(7, LT_I16, 4, 5)), LT_I16, data + 7, 20);
	check_vector(raw("r", RAW(0, LT_F6_E2M3, -1)), LT_F6_E2M3, data, 164);
	check_vector(raw("r", RAW(123, LT_U16, -1, 4)), LT_U16, data, 0);
	((struct lt_layout *)records->raw)->itemsize = 10;
	ck_assert_uint_eq(lt_tensor_numel(raw("r", records)), 12);

	OK(lt_file_open_memory(&file, data, 123, RAW(1, LT_U16, -1), &err));
	check_vector(MAKE(lt_file_tensor_at, file, 0), LT_U16, data + 1, 61);
	lt_file_unref(file);
	fd = open("r", O_RDONLY);
	OK(lt_file_open_fd(&file, fd, RAW(1, LT_U16, -1), &err));
	check_vector(MAKE(lt_file_tensor_at, file, 0), LT_U16, data + 1, 61);
	lt_file_unref(file);
	close(fd);
	drop_kept();
	free(data);
}
END_TEST

START_TEST(a_raw_layout_must_fit)
{
	struct lt_file_opts *strided = RAW(0, LT_U8, 2);

	save("r", (struct blob){ noise(123, 4), 123 });
	FAILS(lt_file_open(&file, "r", RAW(0, LT_U16, -1), &err), -EBADMSG, "r: its 123 bytes");
	FAILS(lt_file_open(&file, "r", RAW(4, LT_U8, 120), &err), -EBADMSG, "r: truncated");
	FAILS(lt_file_open(&file, "r", RAW(124, LT_U8, -1), &err), -EBADMSG, "start at 124");
	FAILS(lt_file_open(&file, "r", RAW(0, LT_U8, 3, -1), &err), -EINVAL, "negative size");
	FAILS(lt_file_open(&file, "r", RAW(0, LT_U8, -1, 0), &err), -EINVAL, "r: rows of no bytes");
	FAILS(lt_file_open(&file, "r", RAW(0, 99, -1), &err), -EINVAL, "no dtype number 99");
	FAILS(lt_file_open(&file, "r", RAW(0, LT_BYTES, -1), &err), -EINVAL, "needs an itemsize");
	FAILS(lt_file_open(&file, "r", OPTS(lt_file_opts, .raw_offset = 1), &err), -EINVAL,
	      "r: raw_offset needs");
	((struct lt_layout *)strided->raw)->strides = (int64_t[]){ 2 };
	FAILS(lt_file_open(&file, "r", strided, &err), -EINVAL, "no strides");
	FAILS(lt_file_open(&file, ".", RAW(0, LT_U8, -1), &err), -EISDIR, "a folder");
}
END_TEST

/* @want has the number of elements in each tensor, as digits. */
static void check_sizes(const char *const *paths, size_t count, const char *name,
			const struct lt_file_opts *opts, const char *want)
{
	struct lt_tensor **tensors;
	char got[32] = "";

	OK(lt_tensors_open(&tensors, &count, paths, count, name, opts, &err));
	for (size_t i = 0; i < count; i++)
		got[i] = (char)('0' + lt_tensor_numel(tensors[i]));
	lt_tensors_free(tensors, count);
	ck_assert_str_eq(got, want);
}

START_TEST(patterns_match_in_the_order_of_their_numbers)
{
	static const char *const names[] = { "p1",   "p2",   "p10",  "q009",
					     "q010", "q099", "q100", "p[1]" };
	struct lt_tensor **tensors;
	size_t count;

	for (uint32_t i = ARRAY_SIZE(names); i--;)
		save_llmc(names[i], 20240520, 1, i + 1, 2 * (i + 1));
	check_sizes(PATHS("p[0-9]*"), NULL, NULL, "123");
	check_sizes(PATHS("q???", "p2", "p1"), "tokens", NULL, "456721");
	check_sizes(PATHS("p?", "p[2-9]"), NULL, NULL, "122");
	check_sizes(PATHS("p[1]"), NULL, NULL, "8");
	check_sizes(PATHS("p[2]"), NULL, RAW(KiB, LT_U8, -1), "4");

	FAILS(lt_tensors_open(&tensors, &count, PATHS("p1", "z*"), NULL, NULL, &err), -ENOENT,
	      "z*: no such file, and no file matches");
	FAILS(lt_tensors_open(&tensors, &count, PATHS("p1", "z"), NULL, NULL, &err), -ENOENT,
	      "z: ");
	FAILS(lt_tensors_open(&tensors, &count, PATHS("q*"), "y", NULL, &err), -ENOENT, "q009: ");
	FAILS(lt_tensors_open(&tensors, &count, NULL, 0, NULL, NULL, &err), -EINVAL, "no paths");
	save("m", model_blob((size_t[]){ 5, 6 }, 2));
	check_sizes(PATHS("m"), "t1", NULL, "6");
	FAILS(lt_tensors_open(&tensors, &count, PATHS("m"), NULL, NULL, &err), -EINVAL,
	      "m: it holds 2 tensors");
}
END_TEST

START_TEST(any_part_of_a_path_can_be_a_pattern)
{
	static const char *const names[] = { "a/x", "b/x", "b/y", "b/.z", ".c/x", "d" };

	ck_assert(!mkdir("a", 0700) && !mkdir("b", 0700) && !mkdir(".c", 0700));
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++)
		save_llmc(names[i], 20240520, 1, i + 1, 2 * (i + 1));
	check_sizes(PATHS("*/*"), NULL, NULL, "123");
	check_sizes(PATHS("./?//y", "b/.z*", ".c*/x"), NULL, NULL, "345");
	check_sizes(PATHS("a/../[ab]/\\x"), NULL, NULL, "12");
}
END_TEST

START_TEST(a_pattern_that_matches_both_files_of_a_pair_takes_it_once)
{
	save_megatron("c2", 3, 8, 2, false);
	save_megatron("c10", 4, 8, 2, false);
	check_sizes(PATHS("c*"), NULL, NULL, "36");
	check_sizes(PATHS("c*"), "offsets", NULL, "45");
	check_sizes(PATHS("c*.bin", "c*.idx", "c2"), NULL, NULL, "36363");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, llmc_shards_hold_their_tokens, 0, 2);
	tcase_add_test(tests, damaged_llmc_shards_are_refused);
	tcase_add_loop_test(tests, a_megatron_pair_opens_by_any_of_its_names, 0, 8);
	tcase_add_test(tests, computed_offsets_load_in_slices);
	tcase_add_loop_test(tests, megatron_sequences_are_samples, 0, 3);
	tcase_add_loop_test(tests, a_damaged_megatron_index_is_refused, 0, ARRAY_SIZE(damages));
	tcase_add_test(tests, a_megatron_pair_needs_both_files_whole);
	tcase_add_test(tests, a_raw_file_has_the_stated_layout);
	tcase_add_test(tests, a_raw_layout_must_fit);
	tcase_add_test(tests, patterns_match_in_the_order_of_their_numbers);
	tcase_add_test(tests, any_part_of_a_path_can_be_a_pattern);
	tcase_add_test(tests, a_pattern_that_matches_both_files_of_a_pair_takes_it_once);
}
