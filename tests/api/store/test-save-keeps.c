// SPDX-License-Identifier: MIT
/* What a save keeps of what it finds, and what it clears away. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/saved.h"
#include "../../support/stall.h"

#define MODEL "m.safetensors"
#define INDEX MODEL ".index.json"
#define SIZE 64

/* A tensor for each letter of @names, of noise from that letter. */
static int save_named(const char *path, const char *names, const struct lt_save_opts *opts)
{
	struct lt_save_item items[26];

	for (size_t i = 0; names[i]; i++)
		items[i] = (struct lt_save_item){
			.tensor = noisy(LAYOUT(LT_U8, SIZE), (uint64_t)names[i]),
			.name = names + i,
			.name_len = 1,
		};
	return lt_file_save(path, items, strlen(names), opts, &err);
}

#define SHARDED OPTS(lt_save_opts, .shard_bytes = SIZE)

static void check_names(const char *path, const char *names)
{
	struct lt_file *file;

	OK(lt_file_open(&file, path, NULL, &err));
	ck_assert_uint_eq(lt_file_count(file), strlen(names));
	lt_file_unref(file);
	for (; *names; names++)
		check_stored_noise(path, (char[]){ *names, 0 }, SIZE, (uint64_t)*names);
}

START_TEST(shards_go_only_for_the_same_model)
{
	static const char *const same[] = { "abcd", "abc", "abcxy", "abcdefghijklm" };
	static const char *const other[] = { "x", "ab", "abxy", "abcvwxyz" };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .shard_bytes = _i & 4 ? 2 * SIZE : 0);

	OK(save_named(MODEL, "abcd", SHARDED));
	FAILS(save_named(MODEL, other[_i % 4], opts), -EEXIST, "LT_SAVE_OVERWRITE");
	check_names(MODEL, "abcd");
	OK(save_named(MODEL, same[_i % 4], opts));
	check_names(MODEL, same[_i % 4]);

	OK(save_named("n.ltz", "abcd", SHARDED));
	FAILS(save_named("n.ltz", other[_i % 4], opts), -EEXIST, "they have 4 tensors");
	opts->flags = LT_SAVE_OVERWRITE;
	OK(save_named("n.ltz", other[_i % 4], opts));
	check_names("n.ltz", other[_i % 4]);
}
END_TEST

START_TEST(one_shard_does_not_replace_the_whole)
{
	struct lt_file *shard;

	OK(save_named(MODEL, "abcd", OPTS(lt_save_opts, .shard_bytes = 3 * SIZE)));
	OK(lt_file_open(&shard, "m-00001-of-00002.safetensors", NULL, &err));
	FAILS(save_named(MODEL, "abc", OPTS(lt_save_opts, .origin = shard)), -EEXIST,
	      "3 names are in both");
	lt_file_unref(shard);
}
END_TEST

START_TEST(shards_that_have_lost_their_index_count_too)
{
	OK(save_named(MODEL, "abcd", SHARDED));
	if (_i)
		write_file(INDEX, "{", 1);
	else
		ck_assert(!unlink(INDEX));
	FAILS(save_named(MODEL, "xy", SHARDED), -EEXIST, "they have 4 tensors");
	check_names("m-00003-of-00004.safetensors", "c");
	write_file("m-00003-of-00004.safetensors", "damaged", 7);
	OK(save_named(MODEL, "abcd", SHARDED));
	check_names(MODEL, "abcd");
}
END_TEST

START_TEST(an_index_without_its_shards_holds_nothing)
{
	OK(save_named(MODEL, "ab", SHARDED));
	ck_assert(!unlink("m-00001-of-00002.safetensors") &&
		  !unlink("m-00002-of-00002.safetensors"));
	OK(save_named(MODEL, "x", NULL));
	check_folder(MODEL " " MODEL ".ltsum");
}
END_TEST

START_TEST(a_tensors_name_is_not_taken_for_the_mark_of_a_finished_index)
{
	struct lt_save_item items[] = { AS("a", noisy(LAYOUT(LT_U8, SIZE), 1)),
					AS("ltsave:whole", noisy(LAYOUT(LT_U8, SIZE), 2)) };

	OK(lt_file_save(MODEL, items, 2, SHARDED, &err));
	resume_disk(ENOSPC);
	FAILS(lt_file_save(MODEL, items, 2, SHARDED, &err), -ENOSPC, "not written");
	resume_disk(0);
	check_stored_noise(MODEL, "a", SIZE, 1);
}
END_TEST

/* NULL for none. */
static void check_metadata(const char *path, const char *key, const char *want)
{
	struct lt_meta value;
	struct lt_file *file;

	OK(lt_file_open(&file, path, NULL, &err));
	ck_assert_pstr_eq(lt_file_metadata_find(&value, file, key, NULL) ? NULL : value.text.data,
			  want);
	lt_file_unref(file);
}

#define STATE "lazytensor.state"
#define TIES "{\"version\":1,\"ties\":{\"x\":\"a\",\"y\":\"c\",\"z\":\"a\"},\"root\":null}"

START_TEST(the_origins_metadata_is_kept_and_its_state_with_all_its_tensors)
{
	struct lt_pair old[] = { { STR("by"), STR("me") },
				 { STR("day"), STR("1") },
				 { STR(STATE), STR(TIES) } };
	struct lt_pair day = { STR("day"), STR("2") };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .metadata = &day, .metadata_count = 1);
	struct lt_file *origin;

	OK(save_named(
		MODEL, "abc",
		OPTS(lt_save_opts, .metadata = old, .metadata_count = 3, .shard_bytes = SIZE)));
	check_metadata("m-00001-of-00003.safetensors", STATE,
		       "{\"version\":1,\"ties\":{\"x\":\"a\",\"z\":\"a\"},\"root\":null}");
	check_metadata("m-00002-of-00003.safetensors", "format", "pt");
	OK(lt_file_open(&origin, MODEL, NULL, &err));
	opts->origin = origin;
	OK(save_named(MODEL, (const char *[]){ "cab", "ab", "abd" }[_i], opts));
	check_metadata(MODEL, "by", "me");
	check_metadata(MODEL, "day", "2");
	check_metadata(MODEL, "total_size", NULL);
	check_metadata(MODEL, STATE, _i ? NULL : TIES);
	OK(save_named("m.npz", "a", OPTS(lt_save_opts, .origin = origin)));
	lt_file_unref(origin);
}
END_TEST

START_TEST(a_verbatim_save_has_any_name_and_touches_nothing_else)
{
	struct lt_pair pair = { STR("k"), STR("v") };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .flags = LT_SAVE_VERBATIM, .metadata = &pair,
					 .metadata_count = 1);

	OK(save_named(MODEL, "ab", SHARDED));
	OK(save_named(MODEL, "x", opts));
	check_names(MODEL, "x");
	check_names(INDEX, "ab");
	OK(save_named("m.npy", "xy", opts));
	check_metadata("m.npy", "k", "v");
	check_metadata("m.npy", "format", NULL);
	opts->shard_bytes = 1;
	FAILS(save_named(MODEL, "xy", opts), -EINVAL, "a verbatim save has no shards");
}
END_TEST

START_TEST(a_verbatim_save_has_the_layout_of_the_safetensors_package)
{
	static const char want[] =
		"\xc0\0\0\0\0\0\0\0"
		"{\"__metadata__\":{\"k\":\"\\t\",\"l\":\"\"},"
		"\"c\":{\"dtype\":\"I8\",\"shape\":[1],\"data_offsets\":[0,1]},"
		"\"a\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[1,2]},"
		"\"b\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[2,3]}}  "
		"CAB";
	struct lt_pair pairs[] = { { STR("l"), STR("") }, { STR("k"), STR("\t") } };
	struct lt_tensor *a = MAKE(lt_tensor_wrap, "A", 1, LAYOUT(LT_U8, 1), NULL),
			 *b = MAKE(lt_tensor_wrap, "B", 1, LAYOUT(LT_U8, 1), NULL),
			 *c = MAKE(lt_tensor_wrap, "C", 1, LAYOUT(LT_I8, 1), NULL);

	OK(lt_file_save(MODEL, ITEMS(AS("b", b), AS("a", a), AS("c", c)),
			OPTS(lt_save_opts, .flags = LT_SAVE_VERBATIM, .metadata = pairs,
			     .metadata_count = 2),
			&err));
	check_file(MODEL, want, sizeof(want) - 1);
}
END_TEST

START_TEST(only_a_verbatim_save_writes_empty_metadata)
{
	struct lt_pair unused;
	struct lt_file *file;

	OK(save_named(MODEL, "a",
		      OPTS(lt_save_opts, .flags = _i & 1 ? LT_SAVE_VERBATIM : 0,
			   .metadata = _i & 2 ? &unused : NULL)));
	OK(lt_file_open(&file, MODEL, NULL, &err));
	ck_assert_int_eq(lt_file_has_metadata(file), _i == 3);
	lt_file_unref(file);
}
END_TEST

START_TEST(the_longest_names_can_be_saved)
{
	char name[256] = "";

	memset(name, 'n', 255);
	FAILS(save_named(name, "a", OPTS(lt_save_opts, .flags = LT_SAVE_VERBATIM)), -ENAMETOOLONG,
	      "shorten it");
	OK(save_named(name, "a",
		      OPTS(lt_save_opts, .flags = LT_SAVE_VERBATIM | LT_SAVE_NO_CHECKSUMS)));
	check_folder(name);
	check_names(name, "a");
	memcpy(name + 249 - strlen(MODEL), MODEL, sizeof(MODEL));
	OK(save_named(name, "a", NULL));
	OK(save_named(name, "b", NULL));
	check_names(name, "b");
	check_verified(name, "ltsum");
}
END_TEST

static void leave_behind(const char *hidden)
{
	char path[100];

	ck_assert(!mkdir(hidden, 0777));
	snprintf(path, sizeof(path), "%s/data", hidden);
	write_file(path, "half", 4);
}

START_TEST(a_save_clears_what_killed_ones_left_and_spares_a_running_one)
{
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, SIZE), 0);
	struct lt_save *running, *later;

	stall_disk();
	OK(lt_save_start(&running, "a.npy", ITEMS(AS("x", t)), NULL, &err));
	await_stall();
	leave_behind(".step-100.npz.ltsave");
	OK(lt_save_start(&later, "b.npy", ITEMS(AS("x", t)), NULL, &err));
	while (access(".b.npy.ltsave/data", F_OK))
		usleep(1000);
	check_folder(".a.npy.ltsave .b.npy.ltsave");
	resume_disk(0);
	OK(lt_save_wait(running, LT_SAVE_DURABLE, LT_FOREVER, &err));
	lt_save_free(running);
	lt_save_free(later);
}
END_TEST

START_TEST(what_a_killed_save_had_committed_stays)
{
	static const char index[] = "{\"weight_map\":{\"a\":\"." MODEL ".ltsave/b/s\"}}";

	OK(save_named("k.npz", "k", NULL));
	ck_assert(!mkdir(".k.npz.ltsave", 0777) && !rename("k.npz.ltsum", ".k.npz.ltsave/sums"));
	leave_behind("." MODEL ".ltsave");
	ck_assert(!mkdir("." MODEL ".ltsave/a", 0777) && !mkdir("." MODEL ".ltsave/b", 0777));
	OK(save_named("." MODEL ".ltsave/b/s", "a", OPTS(lt_save_opts, .flags = LT_SAVE_VERBATIM)));
	write_file(INDEX, index, strlen(index));

	OK(save_named("x.npy.ltz", "x", NULL));
	check_folder("." MODEL ".ltsave k.npz k.npz.ltsum " INDEX " x.npy.ltz");
	check_names(MODEL, "a");
	ck_assert(access("." MODEL ".ltsave/a", F_OK));
	ck_assert(!unlink(INDEX));
	OK(save_named("x.npy.ltz", "x", NULL));
	check_folder("k.npz k.npz.ltsum x.npy.ltz");
}
END_TEST

/* It has over 128 entries, and so is not listed by every save. */
START_TEST(a_large_folder_is_cleared_too)
{
	char name[16];

	for (int i = 0; i < 400; i++) {
		snprintf(name, sizeof(name), "%d", i);
		ck_assert(!mkdir(name, 0777));
	}
	OK(save_named("x.npy", "x", NULL));
	/* Nothing shows from outside that the folder has a new subfolder. */
	ck_assert(!rmdir("0"));
	leave_behind(".y.npy.ltsave");
	OK(save_named("x.npy", "x", NULL));
	ck_assert(!access(".y.npy.ltsave", F_OK));
	for (int i = 0; i < 3; i++)
		OK(save_named("x.npy", "x", NULL));
	ck_assert(access(".y.npy.ltsave", F_OK));
}
END_TEST

static int stop_on_third_call(const struct lt_progress *progress, void *calls)
{
	return ++*(int *)calls >= 3;
}

START_TEST(a_wait_for_another_writer_can_be_given_up)
{
	struct lt_save_opts *opts = OPTS(lt_save_opts, .lock_timeout_ms = 20);
	int calls = 0;
	struct lt_store_opts *stop =
		OPTS(lt_store_opts, .progress = stop_on_third_call, .progress_arg = &calls);
	struct lt_save *first;

	OK(save_named("m.npz", "a", NULL));
	stall_disk();
	OK(lt_save_start(&first, "m.ltz", ITEMS(AS("b", noisy(LAYOUT(LT_U8, SIZE), 'b'))), NULL,
			 &err));
	await_stall();
	FAILS(save_named("m.ltz", "c", opts), -EAGAIN,
	      "m.ltz: not written: another writer of that path has not finished");
	FAILS(lt_file_pack("m.npz", "m.ltz", stop, &err), -ECANCELED, "stopped by the caller");
	resume_disk(0);
	lt_save_free(first);
	check_names("m.ltz", "b");
	OK(save_named("m.ltz", "c", opts));
}
END_TEST

START_TEST(a_limit_on_file_size_is_an_error_and_no_signal)
{
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, _i ? 5 * MiB : MiB), 0);

	ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MiB, MiB }));
	FAILS(lt_file_save("m.npy", ITEMS(AS("x", t)), NULL, &err), -EFBIG, "not written");
	check_folder("");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, shards_go_only_for_the_same_model, 0, 8);
	tcase_add_test(tests, one_shard_does_not_replace_the_whole);
	tcase_add_loop_test(tests, shards_that_have_lost_their_index_count_too, 0, 2);
	tcase_add_test(tests, an_index_without_its_shards_holds_nothing);
	tcase_add_test(tests, a_tensors_name_is_not_taken_for_the_mark_of_a_finished_index);
	tcase_add_loop_test(tests, the_origins_metadata_is_kept_and_its_state_with_all_its_tensors,
			    0, 3);
	tcase_add_test(tests, a_verbatim_save_has_any_name_and_touches_nothing_else);
	tcase_add_test(tests, a_verbatim_save_has_the_layout_of_the_safetensors_package);
	tcase_add_loop_test(tests, only_a_verbatim_save_writes_empty_metadata, 0, 4);
	tcase_add_test(tests, the_longest_names_can_be_saved);
	tcase_add_test(tests, a_save_clears_what_killed_ones_left_and_spares_a_running_one);
	tcase_add_test(tests, what_a_killed_save_had_committed_stays);
	tcase_add_test(tests, a_large_folder_is_cleared_too);
	tcase_add_test(tests, a_wait_for_another_writer_can_be_given_up);
	tcase_add_loop_test(tests, a_limit_on_file_size_is_an_error_and_no_signal, 0, 2);
}
