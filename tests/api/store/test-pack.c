// SPDX-License-Identifier: MIT
/* Packing and unpacking files and folders, and reading them while they are packed. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/fixtures.h"

#define UNPACK(from, to) OK(lt_file_unpack(from, to, NULL, &err))

static struct lt_file *file;

static size_t matches(const char *pattern)
{
	glob_t found = { 0 };
	size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

/* Both have names of one letter. */
static void check_same_folder(const char *folder, const char *other)
{
	glob_t found = { 0 };
	char path[96];
	size_t count;

	snprintf(path, sizeof(path), "%s/{,.[!.],*/}*", other);
	ck_assert(!glob(path, GLOB_BRACE, NULL, &found));
	count = found.gl_pathc;
	globfree(&found);
	*path = *folder;
	ck_assert(!glob(path, GLOB_BRACE | GLOB_MARK, NULL, &found));
	ck_assert_uint_eq(found.gl_pathc, count);
	for (char **name = found.gl_pathv; *name; name++) {
		snprintf(path, sizeof(path), "%s%s", other, *name + 1);
		if (path[strlen(path) - 1] == '/')
			ck_assert(!access(path, F_OK));
		else
			check_same_files(*name, path);
	}
	globfree(&found);
}

static void save_normal(const char *path, enum lt_dtype dtype, int64_t count,
			struct lt_context *ctx)
{
	struct lt_save_item item = { .name = "w", .dtype = dtype };

	item.tensor = MAKE(lt_tensor_new, LAYOUT(LT_F32, count), (struct lt_device){ 0 });
	OK(lt_fill_normal(item.tensor, 0, 0.02, 1, 0, NULL, &err));
	OK(lt_file_save(path, &item, 1, OPTS(lt_save_opts, .context = ctx), &err));
}

/* The first half is any bits at all, NaNs included, and the second packs well. */
START_TEST(every_dtype_comes_back)
{
	enum lt_dtype dtype = (enum lt_dtype)_i;
	size_t count = (80 * KiB / lt_dtype_nbytes(dtype, 4) + 1) * 4;
	size_t size = lt_dtype_nbytes(dtype, count);
	char *data = noise(size, (uint64_t)_i);
	struct contents want;

	for (size_t i = size / 2; i < size; i++)
		data[i] &= (char)0x81;
	save("m", typed_blob(dtype, count, data, size, 2, _i % 8));
	free(data);
	want = contents_of("m", NULL);
	PACK("m", "m.ltz");
	ck_assert_uint_lt(size_of("m.ltz"), size_of("m"));
	OK(open_against("m.ltz", NULL, &want));
	UNPACK("m.ltz", "back");
	check_same_files("m", "back");
}
END_TEST

START_TEST(what_only_npy_holds_comes_back)
{
	static const char *const kinds[][2] = { { "<c16", "(100, 210)" },
						{ "|S7", "(100, 480)" },
						{ ">f8", "(100, 420)" },
						{ "<f4", "(0, 3)" } };
	size_t size = _i == 3 ? 0 : 336000;
	char *data = noise(size, 1);
	struct contents want;

	save("a", npy_blob(kinds[_i][0], _i == 2, kinds[_i][1], data, size));
	free(data);
	want = contents_of("a", NULL);
	PACK("a", "a.ltz");
	OK(open_against("a.ltz", NULL, &want));
	UNPACK("a.ltz", "back");
	check_same_files("a", "back");
}
END_TEST

START_TEST(a_file_of_each_format_comes_back)
{
	const struct fixture *s =
		make_fixture((int[]){ NPY, NPZ, NPZ_DEFLATED, SAFETENSORS, LLMC, RAW }[_i]);
	const struct lt_file_opts *opts = OPTS(lt_file_opts, .raw = s->raw);
	struct contents want = contents_of(s->path, s->raw);
	size_t size;
	char *data;
	int fd;

	OK(lt_file_pack(s->path, "p.ltz", REPORTING(.raw = s->raw), &err));
	ck_assert(reports.count == 1 && report_on(s->path)->bytes_read == size_of(s->path) &&
		  reports.at->bytes_written == size_of("p.ltz"));
	OK(open_against("p.ltz", s->raw, &want));
	OK(lt_file_verify("p.ltz", REPORTING(.raw = s->raw), &err));
	ck_assert_str_eq(report_on("p.ltz")->checksums, "ltz");
	OK(lt_file_sum("p.ltz", REPORTING(.raw = s->raw), &err));
	ck_assert_uint_eq(matches("p.ltz*"), 1);

	fd = open("p.ltz", O_RDONLY | O_CLOEXEC);
	OK(lt_file_open_fd(&file, fd, opts, &err));
	close(fd);
	ck_assert_uint_eq(load_against(file, &want), 0);
	lt_file_unref(file);

	data = read_file("p.ltz", &size);
	OK(lt_file_open_memory(&file, data, size, opts, &err));
	ck_assert_uint_eq(load_against(file, &want), 0);
	lt_file_unref(file);
	free(data);

	UNPACK("p.ltz", "back");
	check_same_files(s->path, "back");
}
END_TEST

/* Without checksum files, and then with them. */
START_TEST(a_folder_of_each_format_comes_back)
{
	const struct fixture *s = make_fixture(_i % RAW);
	struct contents want = contents_of(s->path, NULL);
	char path[80];

	ck_assert(!mkdir("d/sub", 0700) && !mkdir("d/vacant", 0700));
	save("d/sub/b.npy", counting_npy(40, 30));
	write_file("d/config.json", "{}", 2);
	write_file("d/.hidden", "text", 4);
	write_file("d/sub/empty", "", 0);
	if (_i >= RAW)
		SUM("d");
	PACK("d", "p");
	snprintf(path, sizeof(path), "p%s.ltz", s->data_file + 1);
	ck_assert(!access(path, F_OK) && !access("p/sub/b.npy.ltz", F_OK));
	check_same_files("d/config.json", "p/config.json");
	OK(lt_file_verify("p", REPORTING(), &err));
	ck_assert_uint_eq(reports.count, s->files + 1);
	ck_assert_str_eq(report_on(path)->checksums, "ltz");
	OK(open_against("p", NULL, &want));
	snprintf(path, sizeof(path), "p%s", s->path + 1);
	OK(open_against(path, NULL, &want));

	UNPACK("p/", "u/");
	check_same_folder("d", "u");
}
END_TEST

START_TEST(a_packed_save_unpacks_to_the_plain_one)
{
	struct contents want = contents_of(make_fixture(SHARDED)->path, NULL);
	struct lt_save_item items[3] = { 0 };

	for (size_t i = 0; i < 3; i++)
		items[i] = (struct lt_save_item){ .tensor = want.tensors[i],
						  .name = (const char *[]){ "t0", "t1", "t2" }[i] };
	ck_assert(!mkdir("p", 0700));
	OK(lt_file_save("p/m.safetensors.ltz", items, 3, OPTS(lt_save_opts, .shard_bytes = 100000),
			&err));
	ck_assert_uint_eq(matches("p/m-*.safetensors.ltz"), 3);
	OK(open_against("p", NULL, &want));
	OK(open_against("p/m.safetensors.ltz", NULL, &want));
	OK(lt_file_verify("p", NULL, &err));

	UNPACK("p", "u");
	OK(open_against("u/m.safetensors", NULL, &want));
	unlink("u/m.safetensors.index.json.ltsum");
	check_same_folder("d", "u");
}
END_TEST

START_TEST(what_cannot_be_done_leaves_nothing)
{
	const struct fixture *s = make_fixture(SHARDED);

	FAILS(lt_file_pack(s->path, "p.ltz", NULL, &err), -EINVAL, "pack their folder");
	FAILS(lt_file_unpack(s->data_file, "p", NULL, &err), -ENOEXEC,
	      "neither an .ltz nor a .zst");
	FAILS(lt_file_pack("absent", "p.ltz", NULL, &err), -ENOENT, "absent");
	FAILS(lt_file_pack("d", "d", NULL, &err), -EEXIST, "to a new one");
	PACK(s->data_file, "d/m-00002-of-00003.safetensors.ltz");
	FAILS(lt_file_pack("d", "p", NULL, &err), -EEXIST, "both packed and not");
	FAILS(lt_file_unpack("d", "p", NULL, &err), -EEXIST, "both packed and not");
	ck_assert_uint_eq(matches("*") + matches(".[!.]*"), 1);
}
END_TEST

/* It would get new checksums, under which it would look sound. */
START_TEST(damage_is_neither_packed_nor_unpacked)
{
	const char *path = make_fixture(NPY)->path;

	PACK("d", "p");
	SUM(path);
	flip_bit(path, 50000, 0);
	flip_bit("p/a.npy.ltz", 30000, 0);
	FAILS(lt_file_pack(path, "x.ltz", NULL, &err), -EBADMSG, "damaged");
	FAILS(lt_file_pack("d", "x", NULL, &err), -EBADMSG, "damaged");
	FAILS(lt_file_unpack("p/a.npy.ltz", "x", NULL, &err), -EBADMSG, "damaged");
	FAILS(lt_file_unpack("p", "x", NULL, &err), -EBADMSG, "damaged");
	ck_assert_uint_eq(matches("x*") + matches(".[!.]*"), 0);
	FAILS(lt_file_pack(path, "x.ltz", REPORTING(.flags = LT_STORE_NO_VERIFY), &err), -EBADMSG,
	      "damaged");
	flip_bit(path, 50000, 0);
	PACK(path, "x.ltz");
	flip_bit(path, 60000, 0);

	/* Unpacking over a file with checksums renews them. */
	UNPACK("x.ltz", path);
	OK(lt_file_verify(path, REPORTING(), &err));
	ck_assert_str_eq(reports.at->checksums, "ltsum");
}
END_TEST

/* Views that avoid the damage arrive, and so cannot have unpacked its chunk. */
START_TEST(every_way_to_read_takes_only_the_chunks_that_it_needs)
{
	struct lt_tensor *want = save_matrix("a"), *out;

	PACK("a", "a.ltz");
	if (_i)
		flip_bit("a.ltz", size_of("a.ltz") / 2, 0);
	hold_warm("a.ltz");
	check_views("a.ltz", NULL, want, 0, _i, NULL);
	FAILS(lt_tensor_map(&out, keep(open_tensor("a.ltz", "data", NULL)), 0, &err), -ENOTSUP,
	      "it is compressed");
}
END_TEST

START_TEST(random_bytes_grow_by_under_a_thousandth)
{
	size_t size = MiB;
	char *data = noise(size, 1);
	enum lt_dtype dtype = (enum lt_dtype[]){ LT_U8, LT_BF16, LT_F64 }[_i];

	save("m", typed_blob(dtype, size / lt_dtype_nbytes(dtype, 1), data, size, 1, 0));
	free(data);
	PACK("m", "m.ltz");
	ck_assert_uint_lt(size_of("m.ltz"), size_of("m") + size / 1000);
}
END_TEST

START_TEST(gaussian_bf16_packs_below_67_percent_on_any_number_of_threads)
{
	save_normal("m.safetensors", LT_BF16, 1 << 20, NULL);
	for (uint32_t threads = 1; threads <= 5; threads += 4) {
		struct lt_context *ctx;

		OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = threads), &err));
		OK(lt_file_pack("m.safetensors", threads == 1 ? "one.ltz" : "many.ltz",
				REPORTING(.context = ctx), &err));
		save_normal("saved.safetensors.ltz", LT_BF16, 1 << 20, ctx);
		check_same_files("one.ltz", "saved.safetensors.ltz");
		lt_context_unref(ctx);
	}
	check_same_files("one.ltz", "many.ltz");
	ck_assert_uint_lt(size_of("one.ltz"), size_of("m.safetensors") * 67 / 100);
	UNPACK("one.ltz", "back");
	check_same_files("m.safetensors", "back");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_dtype_comes_back, LT_BOOL, LT_C128);
	tcase_add_loop_test(tests, every_dtype_comes_back, LT_C128 + 1, LT_BYTES);
	tcase_add_loop_test(tests, what_only_npy_holds_comes_back, 0, 4);
	tcase_add_loop_test(tests, a_file_of_each_format_comes_back, 0, 6);
	tcase_add_loop_test(tests, a_folder_of_each_format_comes_back, 0, 2 * RAW);
	tcase_add_test(tests, a_packed_save_unpacks_to_the_plain_one);
	tcase_add_test(tests, what_cannot_be_done_leaves_nothing);
	tcase_add_test(tests, damage_is_neither_packed_nor_unpacked);
	tcase_add_loop_test(tests, every_way_to_read_takes_only_the_chunks_that_it_needs, 0, 2);
	tcase_add_loop_test(tests, random_bytes_grow_by_under_a_thousandth, 0, 3);
	tcase_add_test(tests, gaussian_bf16_packs_below_67_percent_on_any_number_of_threads);
}
