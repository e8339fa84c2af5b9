// SPDX-License-Identifier: MIT
/* Saves in the background, on a disk that stalls when told to. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/saved.h"
#include "../../support/stall.h"

#define MODEL "m.safetensors"
#define SIZE 6000

static void spoil(struct lt_tensor *t)
{
	memset(data_of(t), 0xdd, lt_tensor_nbytes(t));
}

static void finish(struct lt_save *job)
{
	resume_disk(0);
	OK(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err));
	lt_save_free(job);
}

static struct lt_progress progress_of(struct lt_save *job)
{
	struct lt_progress progress = { .size = sizeof(progress) };

	OK(lt_save_progress(&progress, job, &err));
	return progress;
}

static struct lt_tensor *pair[2];

/* Returns once the first of two shards is held up, and so before the second tensor's turn. */
static struct lt_save *start_stalled(uint64_t seed, uint64_t snapshot_bytes)
{
	struct lt_save *job;

	for (int i = 0; i < 2; i++)
		pair[i] = noisy(LAYOUT(LT_U8, SIZE), seed + i);
	stall_disk();
	OK(lt_save_start(&job, MODEL, ITEMS(AS("a", pair[0]), AS("b", pair[1])),
			 OPTS(lt_save_opts, .shard_bytes = 1, .snapshot_bytes = snapshot_bytes),
			 &err));
	await_stall();
	return job;
}

static void check_pair(uint64_t seed)
{
	check_stored_noise(MODEL, "a", SIZE, seed);
	check_stored_noise(MODEL, "b", SIZE, seed + 1);
}

START_TEST(what_fits_the_cap_is_captured_while_the_disk_stalls)
{
	struct lt_save *job = start_stalled(0, (uint64_t[]){ 0, 2 * SIZE, SIZE + 100, SIZE }[_i]);

	OK(lt_save_wait(job, LT_SAVE_CAPTURED, 0, &err));
	spoil(pair[0]);
	spoil(pair[1]);
	FAILS(lt_save_wait(job, LT_SAVE_DURABLE, 5, &err), -EAGAIN, "not ready");
	ck_assert(access(MODEL ".index.json", F_OK));
	finish(job);
	check_pair(0);
}
END_TEST

START_TEST(what_does_not_fit_is_captured_only_as_the_disk_takes_it)
{
	struct lt_save *job = start_stalled(0, _i ? SIZE - 1 : 1);

	FAILS(lt_save_wait(job, LT_SAVE_CAPTURED, 5, &err), -EAGAIN, "not ready");
	resume_disk(0);
	OK(lt_save_wait(job, LT_SAVE_CAPTURED, LT_FOREVER, &err));
	spoil(pair[0]);
	spoil(pair[1]);
	finish(job);
	check_pair(0);
}
END_TEST

/* The writer's own buffers take 32 MiB, and the snapshot must split the tensor to take the rest. */
START_TEST(the_end_of_a_large_tensor_is_copied_aside)
{
	struct lt_tensor *t = noisy(_i ? LAYOUT(LT_U8, 1, 2, 17 * MiB) : LAYOUT(LT_U8, 34, MiB), 0);
	struct lt_save *job;

	stall_disk();
	OK(lt_save_start(&job, "m.npy", ITEMS(AS("x", t)),
			 OPTS(lt_save_opts, .snapshot_bytes = 3 * MiB + 5), &err));
	OK(lt_save_wait(job, LT_SAVE_CAPTURED, 20000, &err));
	spoil(t);
	finish(job);
	check_stored_noise("m.npy", NULL, 34 * MiB, 0);
}
END_TEST

/* The cap falls before, within and after each of them. */
START_TEST(views_and_casts_can_be_cut_by_any_cap)
{
	for (uint64_t cap = 1; cap < 1000; cap += 37) {
		struct lt_tensor *t = counting_tensor(LAYOUT(LT_U32, 2, 3, 8), 0);
		struct lt_tensor *nibbles = noisy(LAYOUT(LT_F4, 2, 5, 6), 0);
		struct lt_save_item items[] = {
			{ .tensor = t, .name = "cast", .dtype = LT_F64 },
			AS("turned", MAKE(lt_tensor_transpose, t, 0, 2)),
			AS("wide",
			   MAKE(lt_tensor_expand, part(t, "[1, 1]"), (int64_t[]){ 5, 8 }, 2)),
			AS("scalar", part(t, "[1, 2, 3]")),
			AS("empty", part(t, "[:0]")),
			{ .tensor = part(t, "[0]"), .name = "packed", .dtype = LT_F6_E3M2 },
			AS("nibbles", nibbles),
		};
		struct lt_save_opts *opts =
			OPTS(lt_save_opts, .snapshot_bytes = cap, .flags = LT_SAVE_NO_CHECKSUMS);
		struct lt_save *job;

		if (cap == 1)
			OK(lt_file_save("want.safetensors", items, ARRAY_SIZE(items), NULL, &err));
		OK(lt_save_start(&job, MODEL, items, ARRAY_SIZE(items), opts, &err));
		OK(lt_save_wait(job, LT_SAVE_CAPTURED, LT_FOREVER, &err));
		spoil(t);
		spoil(nibbles);
		finish(job);
		check_same_files(MODEL, "want.safetensors");
	}
}
END_TEST

START_TEST(a_file_needs_no_snapshot_but_a_buffer_or_writable_mapping_does)
{
	struct blob blob = model_blob((size_t[]){ SIZE, SIZE }, 2);
	struct lt_tensor *second;
	struct lt_file *file;
	struct lt_save *job;

	write_file("source", blob.data, blob.size);
	OK(lt_file_open_memory(&file, blob.data, blob.size, NULL, &err));
	second = _i == 2 ? MAKE(lt_file_tensor, file, "t1") : stored("source", "t1");
	if (_i % 2)
		second = MAKE(lt_tensor_map, second, _i == 3 ? LT_MAP_COPY_ON_WRITE : 0);
	stall_disk();
	OK(lt_save_start(&job, MODEL, ITEMS(AS("a", stored("source", "t0")), AS("b", second)),
			 OPTS(lt_save_opts, .shard_bytes = 1, .snapshot_bytes = _i < 2 ? 1 : SIZE),
			 &err));
	OK(lt_save_wait(job, LT_SAVE_CAPTURED, LT_FOREVER, &err));
	memset(blob.data, 0, blob.size);
	if (_i == 3)
		spoil(second);
	finish(job);
	check_pair(0);
	lt_file_unref(file);
	drop_kept();
	free(blob.data);
}
END_TEST

START_TEST(a_save_needs_nothing_of_its_callers)
{
	char *text = strdup("name");
	struct lt_pair metadata = { { text, 1 }, { text, 4 } };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .metadata = &metadata, .metadata_count = 1,
					 .shard_bytes = 1, .snapshot_bytes = 1);
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, SIZE), 0);
	struct lt_file *file;
	struct lt_save *job;

	OK(lt_context_new(&opts->context, NULL, &err));
	stall_disk();
	OK(lt_save_start(&job, MODEL, ITEMS(AS("first", t), AS(text, t)), opts, &err));
	lt_context_unref(opts->context);
	drop_kept();
	free(text);
	resume_disk(0);
	lt_save_free(job);
	check_stored_noise(MODEL, "name", SIZE, 0);
	OK(lt_file_open(&file, "m-00002-of-00002.safetensors", NULL, &err));
	struct lt_meta value;

	ck_assert(lt_file_metadata(file, 0, &metadata.key, &value));
	check_bytes(value.text.data, "name", 4);
	lt_file_unref(file);
}
END_TEST

START_TEST(descriptors_and_progress_follow_the_stages)
{
	struct lt_save *job = start_stalled(0, _i ? 1 : 0);
	int captured = lt_save_fd(job, LT_SAVE_CAPTURED, &err),
	    durable = lt_save_fd(job, LT_SAVE_DURABLE, &err);
	struct lt_progress now = progress_of(job);

	ck_assert(readable(captured, 0) == !_i && !readable(durable, 0));
	ck_assert(now.tensors_done == 1 && now.tensors_total == 2);
	ck_assert(now.bytes_done == SIZE && now.bytes_total == 2 * SIZE);
	resume_disk(0);
	ck_assert(readable(durable, -1) && readable(captured, 0));
	now = progress_of(job);
	ck_assert(now.tensors_done == 2 && now.bytes_done == 2 * SIZE);
	OK(lt_save_wait(job, LT_SAVE_DURABLE, 0, &err));
	ck_assert(readable(durable, 0));

	ck_assert_int_eq(lt_save_fd(job, 2, &err), -EINVAL);
	FAILS(lt_save_wait(job, 2, 0, &err), -EINVAL, "a save has no stage number 2");
	ck_assert_int_eq(lt_save_progress(&(struct lt_progress){ 0 }, job, &err), -EINVAL);
	lt_save_free(job);
	lt_save_free(NULL);
}
END_TEST

START_TEST(a_save_that_fails_or_is_cancelled_says_whether_it_had_captured)
{
	const char *why = _i & 2 ? MODEL ": not written: the save was cancelled" :
				   MODEL ": not written: cannot write at offset 0";
	int code = _i & 2 ? -ECANCELED : -ENOSPC;
	struct lt_save *job;

	write_file(MODEL, "old", 3);
	job = start_stalled(0, _i & 1);
	if (_i & 2)
		lt_save_cancel(job);
	resume_disk(_i & 2 ? 0 : ENOSPC);
	ck_assert(readable(lt_save_fd(job, LT_SAVE_DURABLE, &err), -1));
	ck_assert(readable(lt_save_fd(job, LT_SAVE_CAPTURED, &err), 0));
	FAILS(lt_save_wait(job, LT_SAVE_DURABLE, 0, &err), code, why);
	ck_assert_int_eq(lt_save_wait(job, LT_SAVE_DURABLE, 0, NULL), code);
	if (_i & 1)
		FAILS(lt_save_wait(job, LT_SAVE_CAPTURED, 0, &err), code, why);
	else
		OK(lt_save_wait(job, LT_SAVE_CAPTURED, 0, &err));
	check_file(MODEL, "old", 3);
	check_folder(MODEL);
	lt_save_free(job);
}
END_TEST

START_TEST(a_cancel_counts_until_the_commit)
{
	struct lt_save *job;

	write_file("m.npy", "old", 3);
	if (!_i)
		stall_disk();
	OK(lt_save_start(&job, "m.npy", ITEMS(AS("x", noisy(LAYOUT(LT_U8, SIZE), 0))), NULL, &err));
	if (_i)
		OK(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err));
	else
		await_stall();
	lt_save_cancel(job);
	resume_disk(0);
	ck_assert_int_eq(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err), _i ? 0 : -ECANCELED);
	lt_save_free(job);
	if (_i)
		check_stored_noise("m.npy", NULL, SIZE, 0);
	else
		check_file("m.npy", "old", 3);
}
END_TEST

static atomic_bool second_started;

static void *start_second(void *items)
{
	struct lt_save *job = NULL;

	lt_save_start(&job, "./" MODEL, items, 2, NULL, NULL);
	second_started = true;
	return job;
}

START_TEST(saves_to_one_path_take_turns)
{
	struct lt_save_item items[] = { AS("a", noisy(LAYOUT(LT_U8, SIZE), 5)),
					AS("b", noisy(LAYOUT(LT_U8, SIZE), 6)) };
	struct lt_save *first = start_stalled(0, 0), *elsewhere;
	pthread_t thread;
	void *second;

	ck_assert(!pthread_create(&thread, NULL, start_second, items));
	OK(lt_save_start(&elsewhere, "other.npz", items, 2, NULL, &err));
	usleep(20000);
	ck_assert(!second_started);
	resume_disk(0);
	ck_assert(!pthread_join(thread, &second) && second);
	finish(second);
	finish(first);
	finish(elsewhere);
	check_pair(5);
	check_folder(MODEL " " MODEL ".ltsum other.npz other.npz.ltsum");
}
END_TEST

START_TEST(a_save_stays_in_the_folder_where_it_started)
{
	struct lt_save *job = start_stalled(0, 0);

	ck_assert(!mkdir("elsewhere", 0700) && !chdir("elsewhere"));
	finish(job);
	check_folder("");
	ck_assert(!chdir(".."));
	check_pair(0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, what_fits_the_cap_is_captured_while_the_disk_stalls, 0, 4);
	tcase_add_loop_test(tests, what_does_not_fit_is_captured_only_as_the_disk_takes_it, 0, 2);
	tcase_add_loop_test(tests, the_end_of_a_large_tensor_is_copied_aside, 0, 2);
	tcase_add_test(tests, views_and_casts_can_be_cut_by_any_cap);
	tcase_add_loop_test(tests, a_file_needs_no_snapshot_but_a_buffer_or_writable_mapping_does,
			    0, 4);
	tcase_add_test(tests, a_save_needs_nothing_of_its_callers);
	tcase_add_loop_test(tests, descriptors_and_progress_follow_the_stages, 0, 2);
	tcase_add_loop_test(tests, a_save_that_fails_or_is_cancelled_says_whether_it_had_captured,
			    0, 4);
	tcase_add_loop_test(tests, a_cancel_counts_until_the_commit, 0, 2);
	tcase_add_test(tests, saves_to_one_path_take_turns);
	tcase_add_test(tests, a_save_stays_in_the_folder_where_it_started);
}
