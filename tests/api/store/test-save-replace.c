// SPDX-License-Identifier: MIT
/* What a save leaves in its folder, whether it replaces what was there or is refused. */
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/saved.h"

#define MODEL "m.safetensors"
#define INDEX MODEL ".index.json"
#define SHARD(i, n) "m-0000" #i "-of-0000" #n ".safetensors"
#define SUMMED(name) name " " name ".ltsum"
#define SIZE 5000

/* Tensors "a", "b" and "c" of noise from @seed on, in 1, 2 or 3 files. */
static void save_model(const char *path, uint64_t seed, int files, uint64_t flags)
{
	OK(lt_file_save(path,
			ITEMS(AS("a", noisy(LAYOUT(LT_U8, SIZE), seed)),
			      AS("b", noisy(LAYOUT(LT_U8, SIZE), seed + 1)),
			      AS("c", noisy(LAYOUT(LT_U8, SIZE), seed + 2))),
			OPTS(lt_save_opts, .flags = flags, .shard_bytes = (4 - files) * SIZE),
			&err));
}

static void check_saved_model(const char *path, uint64_t seed)
{
	for (int i = 0; i < 3; i++)
		check_stored_noise(path, (char[]){ (char)('a' + i), 0 }, SIZE, seed + i);
}

/* By whether it has checksums, and the number of files less one. */
static const char *const forms[2][3] = {
	{ MODEL, SHARD(1, 2) " " SHARD(2, 2) " " INDEX,
	  SHARD(1, 3) " " SHARD(2, 3) " " SHARD(3, 3) " " INDEX },
	{ SUMMED(MODEL), SUMMED(SHARD(1, 2)) " " SUMMED(SHARD(2, 2)) " " SUMMED(INDEX),
	  SUMMED(SHARD(1, 3)) " " SUMMED(SHARD(2, 3)) " " SUMMED(SHARD(3, 3)) " " SUMMED(INDEX) },
};

static void save_form(int form, uint64_t seed)
{
	save_model(MODEL, seed, form % 3 + 1, form / 3 ? 0 : LT_SAVE_NO_CHECKSUMS);
	check_folder(forms[form / 3][form % 3]);
	check_saved_model(MODEL, seed);
	check_verified(MODEL, form / 3 ? "ltsum" : NULL);
}

START_TEST(any_form_replaces_any_other_and_leaves_none_of_it)
{
	for (int next = _i; next < 6; next++) {
		save_form(_i, 10);
		save_form(next, 20);
	}
	save_form(_i, 30);
}
END_TEST

START_TEST(the_shards_of_other_models_stay)
{
	save_model("m-2.safetensors", 1, 2, 0);
	save_model(MODEL ".ltz", 2, 2, 0);
	save_model(MODEL, 3, 2, 0);
	save_model(MODEL, 4, 1, 0);
	check_saved_model("m-2.safetensors", 1);
	check_saved_model(MODEL ".ltz", 2);
}
END_TEST

START_TEST(checksums_are_written_or_else_removed)
{
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, SIZE), 0);

	OK(lt_file_save("m.npy", ITEMS(AS("x", t)), NULL, &err));
	OK(lt_file_save("m.npy.ltz", ITEMS(AS("x", t)), NULL, &err));
	check_folder(SUMMED("m.npy") " m.npy.ltz");
	ck_assert(!rename("m.npy.ltsum", "saved"));
	OK(lt_file_sum("m.npy", NULL, &err));
	check_same_files("saved", "m.npy.ltsum");
	OK(lt_file_save("m.npy", ITEMS(AS("x", t)),
			OPTS(lt_save_opts, .flags = LT_SAVE_NO_CHECKSUMS), &err));
	check_folder("m.npy m.npy.ltz saved");
}
END_TEST

static void check_mode(const char *path, mode_t mode)
{
	struct stat st;

	ck_assert(!stat(path, &st));
	ck_assert_msg((st.st_mode & 0777) == mode, "%s has mode %o", path, st.st_mode & 0777);
}

START_TEST(permissions_are_kept)
{
	int from = _i / 2 + 1, to = _i % 2 + 1;

	umask(027);
	save_model(MODEL, 0, from, 0);
	check_mode(from > 1 ? SHARD(1, 2) : MODEL, 0640);
	ck_assert(!chmod(from > 1 ? SHARD(1, 2) : MODEL, 0604));
	ck_assert(from == 1 || !chmod(INDEX, 0644));
	save_model(MODEL, 1, to, 0);
	check_mode(to > 1 ? SHARD(2, 2) : MODEL, 0604);
	check_mode(to > 1 ? SHARD(2, 2) ".ltsum" : MODEL ".ltsum", 0604);
	if (to > 1)
		check_mode(INDEX, from > 1 ? 0644 : 0604);
}
END_TEST

START_TEST(a_link_is_replaced_and_not_followed)
{
	save_model("blob.npz", 1, 4, 0);
	ck_assert(!(_i ? link : symlink)("blob.npz", "m.npz"));
	save_model("m.npz", 2, 4, 0);
	check_saved_model("blob.npz", 1);
	check_saved_model("m.npz", 2);
}
END_TEST

/* The tensors swap names, so that writing in place would read what it had written. */
START_TEST(a_model_is_saved_over_its_own_source)
{
	struct lt_tensor *lazy, *mapped, *other;

	save_model(MODEL, 0, _i / 2 + 1, 0);
	lazy = stored(MODEL, "a");
	mapped = MAKE(lt_tensor_map, stored(MODEL, "b"), 0);
	other = stored(MODEL, "c");
	for (int again = 0; again < 2; again++) {
		OK(lt_file_save(MODEL, ITEMS(AS("a", other), AS("b", lazy), AS("c", mapped)),
				OPTS(lt_save_opts, .shard_bytes = _i % 2 * 2 * SIZE), &err));
		check_folder(forms[1][_i % 2]);
		check_stored_noise(MODEL, "a", SIZE, 2);
		check_stored_noise(MODEL, "b", SIZE, 0);
		check_stored_noise(MODEL, "c", SIZE, 1);
	}
	check_noise(data_of(mapped), SIZE, 1);
	check_noise(data_of(MAKE(lt_tensor_load, lazy, NULL)), SIZE, 0);
}
END_TEST

/* Both kinds of save must refuse, and leave the folder as it was: with an old file, and no more. */
static void refuses(int code, const char *text, const char *path, const struct lt_save_item *items,
		    size_t count, const struct lt_save_opts *opts)
{
	struct lt_save *job;
	char message[512];
	int ret;

	snprintf(message, sizeof(message), "%s: not written: %s", path, text);
	write_file(path, "old", 3);
	FAILS(lt_file_save(path, items, count, opts, &err), code, message);
	ret = lt_save_start(&job, path, items, count, opts, &err);
	if (!ret) {
		ret = lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err);
		lt_save_free(job);
	}
	FAILS(ret, code, message);
	check_file(path, "old", 3);
	check_folder(path);
	ck_assert(!unlink(path));
}

static struct lt_tensor *small(enum lt_dtype dtype)
{
	struct lt_layout *layout = LAYOUT(dtype, 4);

	layout->itemsize = dtype == LT_BYTES ? 3 : 0;
	return noisy(layout, 0);
}

START_TEST(what_a_format_lacks_is_refused)
{
	struct lt_save_item two[] = { AS("x", small(LT_U8)), AS("y", small(LT_U8)) };
	struct lt_pair pair = { STR("k"), STR("v") };

	refuses(-EINVAL,
		"the name must end in .npy, .npz or .safetensors, with .ltz after that to pack it",
		"m.pt", two, 1, NULL);
	refuses(-ENOTSUP, "only .safetensors can be saved in shards", "m.npz", two, 2,
		OPTS(lt_save_opts, .shard_bytes = 1));
	refuses(-ENOTSUP, "only .safetensors can be saved in shards", "m.npz.index.json", two, 2,
		NULL);
	refuses(-ENOTSUP, "only .safetensors holds metadata; save as that, or leave it out",
		"m.npy", two, 1, OPTS(lt_save_opts, .metadata = &pair, .metadata_count = 1));
	refuses(-ENOTSUP, "only .npz can be deflated; end the name in .ltz to pack it", MODEL, two,
		1, OPTS(lt_save_opts, .flags = LT_SAVE_DEFLATE));
	refuses(-ENOTSUP, "an .npy holds one tensor, and there are 2; pick one", "m.npy", two, 2,
		NULL);
	refuses(-ENOTSUP, "an .npy holds one tensor, and there are 0", "m.npy.ltz", two, 0, NULL);
}
END_TEST

START_TEST(a_dtype_that_cannot_be_held_says_what_to_do)
{
	refuses(-ENOTSUP,
		"tensor 'x': numpy has no BF16; cast it to F32 (--as F32), or save it as .safetensors",
		"m.npy", ITEMS(AS("x", small(LT_BF16))), NULL);
	refuses(-ENOTSUP, "tensor 'x': numpy has no F4;", "m.npz", ITEMS(AS("x", small(LT_F32))),
		OPTS(lt_save_opts, .dtype = LT_F4));
	refuses(-ENOTSUP,
		"tensor 'x': safetensors has no C128; save it as .npz, or reinterpret it as F64",
		MODEL, ITEMS(AS("x", small(LT_C128))), NULL);
	refuses(-ENOTSUP,
		"tensor 'x': safetensors has no strings, dates or records; save it as .npz, or reinterpret it as U8",
		MODEL, ITEMS(AS("x", small(LT_BYTES))), NULL);
	refuses(-ENOTSUP, "tensor 'x': C64 [4] cannot be cast to F32", MODEL,
		ITEMS({ .tensor = small(LT_C64), .name = "x", .dtype = LT_F32 }), NULL);
	refuses(-EINVAL, "tensor 'x': ", MODEL, ITEMS(AS("x", part(small(LT_F32), "[:3]"))),
		OPTS(lt_save_opts, .dtype = LT_F4));
	refuses(-EINVAL, "tensor 'x': there is no dtype number 99", MODEL,
		ITEMS({ .tensor = small(LT_F32), .name = "x", .dtype = 99 }), NULL);
	refuses(-EINVAL, "there is no dtype number 99", MODEL, ITEMS(AS("x", small(LT_U8))),
		OPTS(lt_save_opts, .dtype = 99));
}
END_TEST

START_TEST(names_and_metadata_that_would_not_come_back_are_refused)
{
	struct lt_pair pairs[] = { { STR("k"), STR("v") },
				   { STR("k"), STR("w") },
				   { STR("bad"), STR("\xff") } };
	struct lt_tensor *t = small(LT_U8);
	struct lt_save_item nul = { .tensor = t, .name = "a\0b", .name_len = 3 };
	static char long_name[65533];

	refuses(-EINVAL, "two tensors are named 'x'", MODEL, ITEMS(AS("x", t), AS("x", t)), NULL);
	refuses(-EINVAL, "two tensors are named ''", "m.npz", ITEMS(AS(NULL, t), AS(NULL, t)),
		NULL);
	refuses(-EINVAL, "the name '\\xff' is not UTF-8", "m.npz", ITEMS(AS("\xff", t)), NULL);
	refuses(-ENOTSUP,
		"tensor '__metadata__': safetensors keeps that name for itself; give it another",
		MODEL, ITEMS(AS("__metadata__", t)), NULL);
	refuses(-ENOTSUP, "tensor 'a\\x00b': a name in an npz has no NUL, and under 65,532 bytes",
		"m.npz", &nul, 1, NULL);
	memset(long_name, 'n', sizeof(long_name) - 1);
	refuses(-ENOTSUP, "tensor 'nnn", "m.npz", ITEMS(AS(long_name, t)), NULL);
	refuses(-ENOTSUP,
		"the name 'a\\x00b' has a NUL, which a shard index cannot hold; save it in one piece",
		MODEL, &nul, 1, OPTS(lt_save_opts, .shard_bytes = 1));
	FAILS(lt_file_save("\xe9.safetensors", ITEMS(AS("x", t), AS("y", t)),
			   OPTS(lt_save_opts, .shard_bytes = 1), &err),
	      -EINVAL, "its name is not UTF-8, as a shard index needs");
	refuses(-EINVAL, "two metadata are named 'k'", MODEL, NULL, 0,
		OPTS(lt_save_opts, .metadata = pairs, .metadata_count = 2));
	refuses(-EINVAL, "the metadata 'bad' is not UTF-8", MODEL, NULL, 0,
		OPTS(lt_save_opts, .metadata = pairs + 1, .metadata_count = 2));
	refuses(-EINVAL, "there is a metadata_count, and no metadata", MODEL, NULL, 0,
		OPTS(lt_save_opts, .metadata_count = 1));
}
END_TEST

START_TEST(limits_are_refused)
{
	struct lt_tensor *t = part(small(LT_U8), "[0]");
	struct lt_tensor *huge = MAKE(lt_tensor_expand, t, (int64_t[]){ INT64_MAX }, 1);
	const size_t count = 100000;
	struct lt_save_item *items = calloc(count, sizeof(*items));
	char(*names)[8] = calloc(count, sizeof(*names));
	int64_t ones[65];

	refuses(-E2BIG, "the tensors have over 2^63 bytes", MODEL, ITEMS(AS("x", huge), AS("y", t)),
		NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ones); i++)
		ones[i] = 1;
	refuses(-ENOTSUP,
		"tensor 'x': numpy allows 64 dimensions; reshape it, or save it as .safetensors",
		"m.npy", ITEMS(AS("x", MAKE(lt_tensor_reshape, t, ones, ARRAY_SIZE(ones)))), NULL);
	for (size_t i = 0; i < count; i++) {
		snprintf(names[i], sizeof(*names), "%zu", i);
		items[i] = (struct lt_save_item)AS(names[i], t);
	}
	refuses(-E2BIG, "that makes 100000 shards, and their names allow 99999; make them larger",
		MODEL, items, count, OPTS(lt_save_opts, .shard_bytes = 1));
	free(names);
	free(items);

	items = calloc(10000001, sizeof(*items));
	refuses(-E2BIG, "there are more members than the limit of 10000000", "m.npz", items,
		10000001, NULL);
	free(items);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
	struct lt_save_item item = AS("x", small(LT_U8));

	refuses(-EINVAL, "item 1 has no tensor", MODEL, ITEMS(item, AS("y", NULL)), NULL);
	refuses(-EINVAL, "a reserved", MODEL, ITEMS({ .tensor = item.tensor, .reserved[2] = 1 }),
		NULL);
	FAILS(lt_file_save(MODEL, &item, 1, OPTS(lt_save_opts, .reserved = 1), &err), -EINVAL,
	      "reserved");
	FAILS(lt_file_save(MODEL, &item, 1, OPTS(lt_save_opts, .flags = 1 << 20), &err), -EINVAL,
	      "flags");
	FAILS(lt_file_save("gone/m.npy", &item, 1, NULL, &err), -ENOENT,
	      "gone/m.npy: not written: cannot find its folder");
	ck_assert(!mkdir("folder.npy", 0700) && !mkfifo("pipe.npy", 0600));
	FAILS(lt_file_save("folder.npy", &item, 1, NULL, &err), -EISDIR,
	      "folder.npy: not written: a folder, where a file is to go");
	FAILS(lt_file_save("pipe.npy", &item, 1, NULL, &err), -ESPIPE,
	      "a pipe or device, and only a regular file can be replaced");
	check_folder("folder.npy pipe.npy");
}
END_TEST

START_TEST(a_folder_stands_for_the_model_in_it)
{
	struct lt_save_info info = { .size = sizeof(info) };
	struct lt_save_item item = AS("x", noisy(LAYOUT(LT_U8, 100), 1));

	OK(lt_save_query(&info, "run/step/", &item, 1, NULL, &err));
	ck_assert(info.flags & LT_TARGET_IN_FOLDER);
	check_folder("");
	OK(lt_file_save("run//step/", &item, 1, NULL, &err));
	check_stored_noise("run/step/model.safetensors", "x", 100, 1);
	OK(lt_file_save("run", &item, 1, OPTS(lt_save_opts, .file_name = "x.npy"), &err));
	check_stored_noise("run/x.npy", NULL, 100, 1);
	FAILS(lt_file_save("run", &item, 1, OPTS(lt_save_opts, .file_name = "../x.npy"), &err),
	      -EINVAL, "has a slash");
	FAILS(lt_file_save("run/x.npy/a/", &item, 1, NULL, &err), -ENOTDIR,
	      "cannot make the folder run/x.npy/a");
	FAILS(lt_file_save("missing", &item, 1, NULL, &err), -EINVAL,
	      "or in a slash, for a folder");
	check_folder("run");
}
END_TEST

START_TEST(a_failed_save_removes_only_the_folders_that_it_made)
{
	struct lt_save_item item = { counting_tensor(LAYOUT(LT_U32, 300), 0), "x", .dtype = LT_U8 };

	ck_assert(!mkdir("run", 0700));
	FAILS(lt_file_save("run/a/b/", &item, 1, NULL, &err), -ERANGE, "run/a/b/model.safetensors");
	ck_assert(!rmdir("run"));
}
END_TEST

START_TEST(a_damaged_source_is_not_given_good_checksums)
{
	struct lt_save_item items[] = { AS("x", small(LT_U8)), AS("y", NULL) };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .shard_bytes = _i);
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, 100000), 0);

	OK(lt_file_save("source.npy", ITEMS(AS("x", t)), NULL, &err));
	flip_bit("source.npy", 128 + 90000, 0);
	((char *)data_of(t))[90000] ^= 1;
	items[1].tensor = stored("source.npy", NULL);
	ck_assert(!mkdir("out", 0700) && !chdir("out"));
	refuses(-EBADMSG, "source.npy: ", MODEL, items, 2, opts);
	opts->flags = LT_SAVE_NO_VERIFY;
	OK(lt_file_save(MODEL, items, 2, opts, &err));
	check_values(stored(MODEL, "y"), data_of(t), 100000);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_form_replaces_any_other_and_leaves_none_of_it, 0, 6);
	tcase_add_test(tests, the_shards_of_other_models_stay);
	tcase_add_test(tests, checksums_are_written_or_else_removed);
	tcase_add_loop_test(tests, permissions_are_kept, 0, 4);
	tcase_add_loop_test(tests, a_link_is_replaced_and_not_followed, 0, 2);
	tcase_add_loop_test(tests, a_model_is_saved_over_its_own_source, 0, 4);
	tcase_add_test(tests, what_a_format_lacks_is_refused);
	tcase_add_test(tests, a_dtype_that_cannot_be_held_says_what_to_do);
	tcase_add_test(tests, names_and_metadata_that_would_not_come_back_are_refused);
	tcase_add_test(tests, limits_are_refused);
	tcase_add_test(tests, bad_arguments_are_refused);
	tcase_add_test(tests, a_folder_stands_for_the_model_in_it);
	tcase_add_test(tests, a_failed_save_removes_only_the_folders_that_it_made);
	tcase_add_loop_test(tests, a_damaged_source_is_not_given_good_checksums, 0, 2);
}
