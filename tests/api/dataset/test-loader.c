// SPDX-License-Identifier: MIT
/* Preparing ahead, waiting, the life of a batch, and shards that change under a loader. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/samples.h"

#define SAMPLES ((size_t)600)
#define WIDTH ((size_t)40)

static struct lt_context *ctx;
static struct lt_dataset *set;

static void set_up(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 4, .max_open_files = 2), &err));
	save_counting(6, SAMPLES / 6, WIDTH);
	set = open_counting(ctx);
}

static void tear_down(void)
{
	lt_dataset_unref(set);
	lt_context_unref(ctx);
}

START_TEST(as_many_batches_are_prepared_as_the_depth_says)
{
	uint32_t depth = (uint32_t[]){ 1, 5, 100, 0 }[_i];
	struct lt_loader *loader = LOADER(set, .batch_size = 16, .depth = depth);
	struct lt_batch *batch;

	depth = depth ? depth : 32;
	await_ready(loader, depth);
	usleep(5000);
	ck_assert_uint_eq(status_of(loader).ready, depth);
	/* They run on into the next epochs, after 38 steps each. */
	for (uint32_t i = 0; i < depth + depth / 38; i++) {
		ck_assert_int_eq(lt_loader_next(loader, 0, &batch, &err), i % 39 != 38);
		if (batch)
			check_batch(batch);
	}
	ck_assert_uint_eq(status_of(loader).waits, 0);
	lt_loader_free(loader);
}
END_TEST

START_TEST(the_descriptor_alone_drives_a_loader)
{
	struct lt_loader *loader = LOADER(set, .batch_size = 7, .order = LT_ORDER_SHUFFLE,
					  .depth = (uint32_t[]){ 1, 3, 64 }[_i]);
	int fd = lt_loader_fd(loader, &err);
	size_t total = 0;

	for (int epoch = 0; epoch < 2;) {
		struct lt_batch *batch;
		int ret = readable(fd, 60000) ? lt_loader_next(loader, 0, &batch, &err) : -1;

		ck_assert_int_ge(ret, 0);
		total += ret ? check_batch(batch) : 0;
		epoch += !ret;
	}
	ck_assert_uint_eq(total, 2 * SAMPLES);
	ck_assert(lt_loader_fd(loader, &err) == fd && !status_of(loader).waits);
	lt_loader_free(loader);
	ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
}
END_TEST

/* A batch of 4 MiB that is asked for at once is seldom ready, so some try finds it missing. */
START_TEST(a_timeout_moves_nothing_and_is_counted)
{
	struct lt_loader *loader =
		LOADER(set, .batch_size = 4 * MiB / (4 * WIDTH), .depth = 1, .tail = LT_TAIL_PAD);
	struct lt_loader_status before, after;
	struct lt_batch *batch;
	int ret;

	for (int tries = 0;
	     before = status_of(loader), ret = lt_loader_next(loader, 0, &batch, &err), ret >= 0;
	     tries++) {
		ck_assert_int_lt(tries, 1000);
		lt_batch_free(batch);
	}
	FAILS(ret, -EAGAIN, "not ready");
	after = status_of(loader);
	ck_assert(!batch && after.epoch == before.epoch && !after.position);
	ck_assert(after.waits == before.waits + 1 && after.batches == before.batches);
	ck_assert_int_eq(lt_loader_next(loader, 60000, &batch, &err), 1);
	check_batch(batch);
	after = status_of(loader);
	ck_assert(after.wait_gather_ns + after.wait_read_ns && !after.wait_gpu_ns);
	lt_loader_free(loader);
}
END_TEST

static __thread bool is_consumer;
static atomic_bool consumer_has_read;
static void *protected_rows;

/* Holds a worker that reads the rows, until the consumer has come to read them too. */
static void wait_for_consumer(int number)
{
	if (is_consumer) {
		mprotect(protected_rows, SAMPLES, PROT_READ);
		consumer_has_read = true;
	}
	while (!consumer_has_read)
		usleep(1000);
}

START_TEST(a_wait_with_a_timeout_helps_only_if_asked_to)
{
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_U8, .rank = 1, .shape = (int64_t[]){ SAMPLES }
	};
	struct sigaction before;
	struct lt_tensor *rows;
	struct lt_loader *loader;
	struct lt_dataset *own;
	struct lt_batch *batch;

	protected_rows = mmap(NULL, SAMPLES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	OK(lt_tensor_wrap(&rows, protected_rows, SAMPLES, &layout, NULL, &err));
	OK(lt_dataset_new(&own, FIELD(SHARDS(rows)), 1, OPTS(lt_dataset_opts, .context = ctx),
			  &err));
	is_consumer = true;
	consumer_has_read = false;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = wait_for_consumer }, &before);
	loader = LOADER(own, .batch_size = 1, .flags = _i ? LT_LOADER_HELP : 0);
	if (!_i)
		FAILS(lt_loader_next(loader, 20, &batch, &err), -EAGAIN, "not ready");
	ck_assert(!consumer_has_read);
	ck_assert_int_eq(lt_loader_next(loader, _i ? 60000 : LT_FOREVER, &batch, &err), 1);
	lt_batch_free(batch);
	lt_loader_free(loader);
	sigaction(SIGSEGV, &before, NULL);
	lt_dataset_unref(own);
	lt_tensor_unref(rows);
	munmap(protected_rows, SAMPLES);
}
END_TEST

START_TEST(the_counters_cover_what_was_delivered)
{
	struct lt_loader *loader = LOADER(set, .batch_size = 64, .order = LT_ORDER_SHUFFLE,
					  .flags = _i ? LT_LOADER_NO_MAP : 0);
	struct lt_loader_status status = { .size = offsetof(struct lt_loader_status, position),
					   .position = 77 };

	ck_assert_uint_eq(check_epoch(loader), SAMPLES);
	check_batch(next_batch(loader));
	OK(lt_loader_query(&status, loader, &err));
	ck_assert(status.epoch == 1 && status.position == 77);
	status.size = 0;
	ck_assert_int_eq(lt_loader_query(&status, loader, &err), -EINVAL);
	status = status_of(loader);
	ck_assert(status.position == 64 && status.steps_left == 9 && status.batches == 11);
	ck_assert_uint_eq(status.bytes_cached + status.bytes_cold, (SAMPLES + 64) * WIDTH * 4);
	lt_loader_free(loader);
}
END_TEST

static void *check_and_free(void *batch)
{
	check_batch(batch);
	return NULL;
}

START_TEST(batches_and_views_outlive_everything_else)
{
	struct lt_loader *loader = LOADER(set, .batch_size = 10, .depth = 2);
	struct lt_batch *held[20];
	struct lt_tensor *view = NULL;
	pthread_t threads[ARRAY_SIZE(held)];
	uint32_t *want = counting(203 * WIDTH, WIDTH);

	for (size_t i = 0; i <= ARRAY_SIZE(held); i++) {
		struct lt_batch *batch = next_batch(loader);
		struct lt_tensor *x = lt_batch_tensor(batch, "x");

		ck_assert(lt_tensor_is_writable(x) && lt_tensor_flags(x) & LT_TENSOR_CONTIGUOUS);
		if (i < ARRAY_SIZE(held)) {
			held[i] = batch;
		} else {
			view = part(x, "[3]");
			lt_batch_free(batch);
		}
	}
	/* Some come back while the loader works, some while it is freed, and some later. */
	for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
		ck_assert(!pthread_create(&threads[i], NULL, check_and_free, held[i]));
		if (i < 8 && i % 2)
			check_epoch(loader);
		if (i != 12)
			continue;
		lt_loader_free(loader);
		tear_down();
		set = NULL;
		ctx = NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		pthread_join(threads[i], NULL);
	check_bytes(data_of(view), want, 4 * WIDTH);
	free(want);
}
END_TEST

START_TEST(writing_to_a_batch_harms_no_other)
{
	struct lt_loader *loader = LOADER(set, .batch_size = SAMPLES / 6, .depth = 1);

	for (struct lt_batch *batch; (batch = next_batch(loader)); lt_batch_free(batch))
		memset(data_of(lt_batch_tensor(batch, "x")), 0xff, SAMPLES / 6 * WIDTH * 4);
	ck_assert_uint_eq(check_epoch(loader), SAMPLES);
	lt_loader_free(loader);
}
END_TEST

static void *run_epochs(void *loader)
{
	for (int epoch = 0; epoch < 3; epoch++)
		ck_assert_uint_eq(check_epoch(loader), SAMPLES);
	lt_loader_free(loader);
	return NULL;
}

START_TEST(loaders_share_a_dataset_across_threads)
{
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(!pthread_create(&threads[i], NULL, run_epochs,
					  LOADER(set, .batch_size = 9 + i, .order = i % 3,
						 .flags = i == 1 ? LT_LOADER_NO_MAP : 0)));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}
END_TEST

START_TEST(a_large_batch_is_shared_among_the_workers)
{
	struct lt_loader *loader = LOADER(set, .batch_size = 9 * MiB / (4 * WIDTH), .depth = 1,
					  .order = LT_ORDER_SHUFFLE, .tail = LT_TAIL_PAD);

	ck_assert_uint_eq(check_epoch(loader), 9 * MiB / (4 * WIDTH));
	lt_loader_free(loader);
}
END_TEST

/* A loader that has read all shards, is idle, and has the batch of "s0" ready. */
static struct lt_loader *idle_loader(bool no_map)
{
	struct lt_loader *loader = LOADER(set, .batch_size = SAMPLES / 6, .depth = 1,
					  .flags = no_map ? LT_LOADER_NO_MAP : 0);

	check_epoch(loader);
	await_ready(loader, 1);
	/* A file that was checked within the last millisecond may be trusted. */
	usleep(2000);
	return loader;
}

START_TEST(a_shard_that_changes_is_named)
{
	static const char *const texts[] = { "has been truncated", "has changed", "has changed",
					     "has been replaced", "No such file" };
	struct lt_loader *loader = idle_loader(_i % 2);
	struct lt_batch *batch;
	int way = _i / 2;

	if (way < 2)
		ck_assert(!truncate("s3", way ? MiB : 100));
	else if (way == 2)
		ck_assert(!utimensat(AT_FDCWD, "s3", (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0));
	else
		ck_assert(way == 3 ? !link("s2", "new") && !rename("new", "s3") : !unlink("s3"));
	for (int i = 0; i < 3; i++)
		check_batch(next_batch(loader));
	for (int i = 0; i < 2; i++) {
		int ret = lt_loader_next(loader, LT_FOREVER, &batch, &err);

		ck_assert_msg(strstr(err.message, "s3: tensor 'data': "), "%s", err.message);
		FAILS(ret, way == 4 ? -ENOENT : -ESTALE, texts[way]);
		ck_assert(!batch && status_of(loader).position == SAMPLES / 2);
	}
	OK(lt_loader_seek(loader, 1, SAMPLES / 6 * 4, &err));
	ck_assert_uint_eq(check_epoch(loader), SAMPLES / 3);
	lt_loader_free(loader);
}
END_TEST

START_TEST(files_that_are_promised_immutable_go_unchecked)
{
	struct lt_dataset *touched = open_counting(NULL);
	struct lt_loader *loader;
	struct lt_batch *batch;

	ck_assert(!utimensat(AT_FDCWD, "s3", (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0));
	loader = LOADER(touched, .batch_size = SAMPLES, .flags = LT_LOADER_IMMUTABLE);
	ck_assert_uint_eq(check_epoch(loader), SAMPLES);
	lt_loader_free(loader);
	loader = LOADER(touched, .batch_size = SAMPLES);
	FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ESTALE, "has changed");
	lt_loader_free(loader);
	lt_dataset_unref(touched);
}
END_TEST

START_TEST(a_failed_batch_is_tried_again)
{
	struct lt_loader *loader = idle_loader(_i);
	struct lt_batch *batch;

	ck_assert(!rename("s3", "away"));
	for (int i = 0; i < 3; i++)
		check_batch(next_batch(loader));
	FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ENOENT, "s3: ");
	ck_assert(readable(lt_loader_fd(loader, &err), 0) && !rename("away", "s3"));
	batch = next_batch(loader);
	ck_assert_int_eq(lt_batch_indices(batch)[0], SAMPLES / 2);
	ck_assert_uint_eq(check_batch(batch) + check_epoch(loader), SAMPLES / 2);
	ck_assert_uint_eq(status_of(loader).batches, 12);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_mapped_tensor_whose_file_shrinks_is_an_error)
{
	struct lt_tensor *mapped = MAKE(lt_tensor_map, keep(open_tensor("s0", "data", ctx)), 0);
	struct lt_dataset *own = dataset_of(FIELD(SHARDS(mapped)));
	struct lt_loader *loader;
	struct lt_batch *batch;

	ck_assert(!truncate("s0", 0));
	loader = LOADER(own, .batch_size = 50);
	FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ESTALE,
	      "s0: tensor 'data': the file has been truncated");
	lt_loader_free(loader);
	lt_dataset_unref(own);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, as_many_batches_are_prepared_as_the_depth_says, 0, 4);
	tcase_add_loop_test(tests, the_descriptor_alone_drives_a_loader, 0, 3);
	tcase_add_test(tests, a_timeout_moves_nothing_and_is_counted);
	tcase_add_loop_test(tests, a_wait_with_a_timeout_helps_only_if_asked_to, 0, 2);
	tcase_add_loop_test(tests, the_counters_cover_what_was_delivered, 0, 2);
	tcase_add_test(tests, batches_and_views_outlive_everything_else);
	tcase_add_test(tests, writing_to_a_batch_harms_no_other);
	tcase_add_test(tests, loaders_share_a_dataset_across_threads);
	tcase_add_test(tests, a_large_batch_is_shared_among_the_workers);
	tcase_add_loop_test(tests, a_shard_that_changes_is_named, 0, 10);
	tcase_add_test(tests, files_that_are_promised_immutable_go_unchecked);
	tcase_add_loop_test(tests, a_failed_batch_is_tried_again, 0, 2);
	tcase_add_test(tests, a_mapped_tensor_whose_file_shrinks_is_an_error);
}
