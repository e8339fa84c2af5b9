// SPDX-License-Identifier: MIT
/* The writer: what it writes in any order and in any parts, and what it refuses. */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/saved.h"

#define MODEL "m.safetensors"
#define ROWS OPTS(lt_write_opts, .unit = LT_WRITE_ROWS)
#define ELEMENTS OPTS(lt_write_opts, .unit = LT_WRITE_ELEMENTS)
#define ITEMS_MAX 8

static struct lt_writer *writer_of(const char *path, const struct lt_save_item *items, size_t count,
				   const struct lt_save_opts *opts)
{
	struct lt_declaration declared[ITEMS_MAX];
	struct lt_writer *w;

	for (size_t i = 0; i < count; i++)
		declared[i] = (struct lt_declaration){
			.name = items[i].name,
			.dtype = items[i].dtype ? items[i].dtype : lt_tensor_dtype(items[i].tensor),
			.rank = lt_tensor_rank(items[i].tensor),
			.shape = lt_tensor_shape(items[i].tensor),
		};
	OK(lt_writer_open(&w, path, declared, count, opts, &err));
	return w;
}

static int put(struct lt_writer *w, const char *name, struct lt_tensor *t,
	       const struct lt_write_opts *opts)
{
	return lt_writer_write(w, (struct lt_str){ name, strlen(name) }, t, opts, &err);
}

static void finish(struct lt_writer *w)
{
	OK(lt_writer_commit(w, LT_FOREVER, &err));
	lt_writer_free(w);
}

enum order { FORWARDS, BACKWARDS, ALTERNATING, ORDERS };

static void put_all(struct lt_writer *w, const struct lt_save_item *items, size_t count,
		    enum order order)
{
	static const char *const blocks[] = { "[:1]", "[1:1]", "[1:4]", "[4:]" };

	for (size_t i = 0; order != ALTERNATING && i < count; i++) {
		const struct lt_save_item *item = &items[order == FORWARDS ? i : count - 1 - i];

		OK(put(w, item->name, item->tensor, NULL));
	}
	for (size_t block = 0; order == ALTERNATING && block < ARRAY_SIZE(blocks); block++)
		for (size_t i = 0; i < count; i++)
			OK(put(w, items[i].name, part(items[i].tensor, blocks[block]), ROWS));
}

START_TEST(every_target_gets_what_a_save_gives_it)
{
	const struct target *to = &targets[_i / ORDERS];
	struct lt_save_opts *opts =
		OPTS(lt_save_opts, .flags = to->flags, .shard_bytes = to->shard_bytes);
	struct lt_save_item items[] = { AS("large", noisy(LAYOUT(LT_U32, 9, 150000), 1)),
					AS("empty", noisy(LAYOUT(LT_F32, 5, 0), 0)),
					AS("lazy", noisy(LAYOUT(LT_I32, 300, 7), 2)),
					AS("small", noisy(LAYOUT(LT_F32, 6), 3)) };
	size_t count = to->single ? 1 : ARRAY_SIZE(items);
	struct lt_writer *w;
	char path[64];

	OK(lt_file_save("in.npy", &items[2], 1, NULL, &err));
	items[2].tensor = MAKE(lt_tensor_transpose, stored("in.npy", NULL), 0, 1);
	OK(lt_file_save(to->path, items, count, opts, &err));
	opts->file_name = to->path;
	w = writer_of("new/", items, count, opts);
	put_all(w, items, count, _i % ORDERS);
	finish(w);

	snprintf(path, sizeof(path), "new/%s", to->path);
	OK(lt_file_verify("new", NULL, &err));
	check_stored_noise(path, to->single ? NULL : "large", 5400000, 1);
	if (!to->shard_bytes)
		check_same_output(path, to);
	else
		check_stored_noise(path, "small", 24, 3);
}
END_TEST

START_TEST(mixed_dtypes_keep_their_order_and_are_aligned)
{
	struct lt_save_item items[] = { AS("odd", noisy(LAYOUT(LT_U8, 5), 0)),
					AS("half", noisy(LAYOUT(LT_U16, 8), 1)),
					AS("odd half", noisy(LAYOUT(LT_U16, 7), 2)),
					AS("bytes", noisy(LAYOUT(LT_U8, 16), 3)),
					AS("wide", noisy(LAYOUT(LT_U64, 5), 4)) };
	static const size_t order[] = { 1, 3, 4, 2, 0 };
	struct lt_writer *w = writer_of(MODEL, items, ARRAY_SIZE(items), NULL);
	size_t size, offset = 4096;
	char *file;

	put_all(w, items, ARRAY_SIZE(items), _i);
	finish(w);
	file = read_file(MODEL, &size);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		struct lt_tensor *t = items[order[i]].tensor;

		ck_assert_uint_eq(offset % lt_tensor_itemsize(t), 0);
		check_noise(file + offset, lt_tensor_nbytes(t), order[i]);
		check_stored_noise(MODEL, items[order[i]].name, lt_tensor_nbytes(t), order[i]);
		offset += lt_tensor_nbytes(t);
	}
	ck_assert_uint_eq(offset, size);
	free(file);
}
END_TEST

START_TEST(elements_come_in_any_shape_and_are_cast)
{
	struct lt_tensor *t = counting_tensor(LAYOUT(LT_U32, 12), 0);
	struct lt_save_item item = AS("x", noisy(LAYOUT(LT_U8, 2, 2, 3), 0));
	struct lt_writer *w = writer_of(MODEL, &item, 1, NULL);

	OK(put(w, "x", part(t, "[:5]"), ELEMENTS));
	OK(put(w, "x", part(t, "[5]"), ELEMENTS));
	OK(put(w, "x", MAKE(lt_tensor_reshape, part(t, "[6:]"), (int64_t[]){ 1, 2, 3 }, 3), ROWS));
	finish(w);
	check_values(stored(MODEL, "x"), (uint8_t[]){ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 }, 12);
}
END_TEST

static struct lt_tensor *matrix;

/* A writer of "a" and "b", which are like the matrix, over a file that has "old". */
static struct lt_writer *replacing(void)
{
	matrix = counting_tensor(LAYOUT(LT_U32, 4, 3), 0);
	OK(lt_file_save(MODEL, ITEMS(AS("old", noisy(LAYOUT(LT_U8, 9), 9))), NULL, &err));
	return writer_of(MODEL, ITEMS(AS("a", matrix), { matrix, "b", .dtype = LT_U8 }),
			 OPTS(lt_save_opts, .shard_bytes = 1));
}

static void check_old(void)
{
	check_stored_noise(MODEL, "old", 9, 9);
	check_folder(MODEL " " MODEL ".ltsum");
}

static void check_ended(struct lt_writer *w, int ret, int code, const char *text)
{
	FAILS(ret, code, text);
	check_old();
	FAILS(put(w, "b", matrix, NULL), code, MODEL ": not written: ");
	FAILS(lt_writer_commit(w, LT_FOREVER, &err), code, text);
	lt_writer_free(w);
}

static int stop(const struct lt_progress *progress, void *arg)
{
	*(struct lt_progress *)arg = *progress;
	return 1;
}

START_TEST(a_wrong_write_ends_the_save)
{
	struct lt_writer *w = replacing();
	struct lt_progress seen;

	check_ended(w, put(w, "c", matrix, NULL), -EINVAL, "tensor 'c' has not been declared");
	w = replacing();
	check_ended(w, put(w, "a", part(matrix, "[:2]"), NULL), -EINVAL,
		    "tensor 'a': it is declared as U32 [4, 3], and U32 [2, 3] is not that");
	w = replacing();
	check_ended(w, put(w, "a", part(matrix, "[:, :2]"), ROWS), -EINVAL, "not a part of that");
	w = replacing();
	check_ended(w, put(w, "a", noisy(LAYOUT(LT_F32, 4, 3), 0), NULL), -EINVAL, "is not that");
	w = replacing();
	check_ended(w, put(w, "a", NULL, NULL), -EINVAL, "no tensor");
	w = replacing();
	check_ended(w, put(w, "a", matrix, OPTS(lt_write_opts, .unit = 3)), -EINVAL, "no unit");
	w = replacing();
	check_ended(w, put(w, "b", counting_tensor(LAYOUT(LT_U32, 4, 3), 250), NULL), -ERANGE,
		    "tensor 'b': its value 256 does not fit U8");
	w = replacing();
	OK(put(w, "a", matrix, NULL));
	check_ended(
		w,
		put(w, "b", matrix, OPTS(lt_write_opts, .progress = stop, .progress_arg = &seen)),
		-ECANCELED, "cancelled");
	ck_assert(seen.tensors_done == 1 && seen.bytes_done == 48 && seen.bytes_total == 60);
}
END_TEST

START_TEST(too_much_or_too_little_ends_the_save)
{
	const char *name = _i ? "b" : "a";
	struct lt_writer *w = replacing();

	OK(put(w, name, matrix, NULL));
	check_ended(w, put(w, name, matrix, NULL), -EINVAL, "it has been written already");
	w = replacing();
	OK(put(w, name, part(matrix, "[:3]"), ROWS));
	check_ended(w, put(w, name, part(matrix, "[:2]"), ROWS), -EINVAL, "[2, 3] is too much");
	w = replacing();
	OK(put(w, name, part(matrix, "[0, :2]"), ELEMENTS));
	check_ended(w, put(w, name, part(matrix, "[:1]"), ROWS), -EINVAL, "row that is incomplete");
	w = replacing();
	OK(put(w, name, matrix, NULL));
	OK(put(w, _i ? "a" : "b", part(matrix, "[:1]"), ROWS));
	check_ended(w, lt_writer_commit(w, LT_FOREVER, &err), -EINVAL,
		    _i ? "1 of its 2 tensors is missing or incomplete: 'a' has 12 of its 48 bytes" :
			 "'b' has 3 of its 12 bytes");
}
END_TEST

START_TEST(only_a_commit_replaces_the_content)
{
	struct lt_writer *w = replacing();
	int status, ret;

	OK(put(w, "a", matrix, NULL));
	OK(put(w, "b", matrix, NULL));
	lt_writer_free(w);
	check_old();

	w = replacing();
	OK(put(w, "a", matrix, NULL));
	if (!fork()) {
		ret = put(w, "b", matrix, NULL);
		lt_writer_free(w);
		_exit(ret != -ECHILD);
	}
	ck_assert(wait(&status) > 0 && !status);
	OK(put(w, "b", matrix, NULL));
	check_stored_noise(MODEL, "old", 9, 9);
	while ((ret = lt_writer_commit(w, 0, &err)) == -EAGAIN)
		usleep(1000);
	OK(ret);
	FAILS(put(w, "b", matrix, NULL), -EINVAL, "the writer has committed");
	finish(w);
	check_values(stored(MODEL, "a"), data_of(matrix), 48);
}
END_TEST

static void *save_on_another_thread(void *unused)
{
	FAILS(lt_file_save(MODEL, ITEMS(AS("x", matrix)), OPTS(lt_save_opts, .lock_timeout_ms = 1),
			   &err),
	      -EAGAIN, "another writer of that path has not finished");
	return NULL;
}

START_TEST(only_the_writers_own_thread_is_kept_from_waiting_for_it)
{
	const char *own = "this thread has another writer of it open";
	struct lt_writer *w = replacing();
	pthread_t thread;

	FAILS(lt_file_save("./" MODEL, ITEMS(AS("x", matrix)), NULL, &err), -EBUSY, own);
	FAILS(lt_file_sum(MODEL, NULL, &err), -EBUSY, own);
	OK(lt_file_save("other.npy", ITEMS(AS("x", matrix)), NULL, &err));
	ck_assert(!pthread_create(&thread, NULL, save_on_another_thread, NULL));
	ck_assert(!pthread_join(thread, NULL));
	OK(put(w, "a", matrix, NULL));
	OK(put(w, "b", matrix, NULL));
	/* A commit that is under way ends by itself. */
	lt_writer_commit(w, 0, NULL);
	OK(lt_file_save(MODEL, ITEMS(AS("x", matrix)),
			OPTS(lt_save_opts, .flags = LT_SAVE_OVERWRITE), &err));
	lt_writer_free(w);
	check_values(stored(MODEL, "x"), data_of(matrix), 48);
}
END_TEST

START_TEST(bad_declarations_are_refused)
{
	static const int64_t minus = -1, large = 1 << 30;
	static const struct {
		struct lt_declaration declared;
		int code;
		const char *text;
	} cases[] = {
		{ { .dtype = LT_U8 }, -EINVAL, "declaration 1 has no name" },
		{ { "a", .dtype = LT_U8 }, -EINVAL, "two tensors are named 'a'" },
		{ { "b", .dtype = LT_U8, 1, &minus }, -EINVAL, "tensor 'b': " },
		{ { "b", .dtype = LT_DTYPE_NONE }, -EINVAL, "tensor 'b': " },
		{ { "b", .dtype = LT_BYTES }, -ENOTSUP, "no strings" },
		{ { "b", .dtype = LT_C128 }, -ENOTSUP, "safetensors has no C128" },
		{ { "b", .dtype = LT_U8, .reserved[1] = 1 }, -EINVAL, "reserved" },
		{ { "b", .dtype = LT_U8, 1, &large }, -EFBIG, "cannot make room" },
	};
	struct lt_writer *w;

	ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 64 * MiB, 64 * MiB }));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct lt_declaration declared[] = { { "a", .dtype = LT_U8 }, cases[i].declared };

		FAILS(lt_writer_open(&w, "out/", declared, 2, NULL, &err), cases[i].code,
		      cases[i].text);
		check_folder("");
	}
}
END_TEST

START_TEST(damaged_bytes_get_no_new_checksums)
{
	struct lt_save_item item = AS("x", noisy(LAYOUT(LT_U8, 100000), 0));
	struct lt_writer *w;

	OK(lt_file_save("in.npz", &item, 1, OPTS(lt_save_opts, .flags = LT_SAVE_NO_CHECKSUMS),
			&err));
	flip_bit("in.npz", 90000, 0);
	w = writer_of(MODEL, &item, 1, NULL);
	FAILS(put(w, "x", part(stored("in.npz", "x"), "[:10]"), ROWS), -EBADMSG, "in.npz: ");
	lt_writer_free(w);
	check_folder("in.npz");
}
END_TEST

START_TEST(a_failure_of_the_disk_reaches_the_caller)
{
	struct lt_writer *w;
	int ret;

	matrix = counting_tensor(LAYOUT(LT_U32, 4, 3), 0);
	forbid_syscall(SYS_fsync, -1, EIO);
	w = writer_of(MODEL, ITEMS(AS("a", matrix), AS("b", matrix)), NULL);
	OK(put(w, "b", matrix, NULL));
	ret = put(w, "a", matrix, NULL);
	FAILS(ret ? ret : lt_writer_commit(w, LT_FOREVER, &err), -EIO, "not written: cannot sync");
	lt_writer_free(w);
	check_folder("");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_target_gets_what_a_save_gives_it, 0,
			    ORDERS * ARRAY_SIZE(targets));
	tcase_add_loop_test(tests, mixed_dtypes_keep_their_order_and_are_aligned, 0, ORDERS);
	tcase_add_test(tests, elements_come_in_any_shape_and_are_cast);
	tcase_add_test(tests, a_wrong_write_ends_the_save);
	tcase_add_loop_test(tests, too_much_or_too_little_ends_the_save, 0, 2);
	tcase_add_test(tests, only_a_commit_replaces_the_content);
	tcase_add_test(tests, only_the_writers_own_thread_is_kept_from_waiting_for_it);
	tcase_add_test(tests, bad_declarations_are_refused);
	tcase_add_test(tests, damaged_bytes_get_no_new_checksums);
	tcase_add_test(tests, a_failure_of_the_disk_reaches_the_caller);
}
