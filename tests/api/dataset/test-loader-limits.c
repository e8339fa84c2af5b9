// SPDX-License-Identifier: MIT
/* What shows only in a whole process: descriptors, memory use, fork and signals. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/fixtures.h"

#define SHARD_COUNT ((size_t)5000)
/* The other shards are links to these, which need as many descriptors and are cheaper to make. */
#define FILE_COUNT ((size_t)300)

static struct lt_loader *counting_loader(struct lt_context *ctx, const struct lt_loader_opts *opts)
{
	struct lt_dataset *set = open_counting(ctx);
	struct lt_loader *loader = loader_of(set, opts);

	lt_dataset_unref(set);
	return loader;
}

#define SHUFFLED(ctx, ...) \
	counting_loader(ctx, OPTS(lt_loader_opts, .order = LT_ORDER_SHUFFLE, __VA_ARGS__))

static void drop_files(void)
{
	for (size_t i = 0; i < FILE_COUNT; i++) {
		char path[32];

		snprintf(path, sizeof(path), "s%zu", i);
		make_cold(path);
	}
}

START_TEST(five_thousand_shards_need_few_descriptors)
{
	ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
	save_counting(FILE_COUNT, 2, 1);
	for (size_t i = FILE_COUNT; i < SHARD_COUNT; i++) {
		char from[32], to[32];

		snprintf(from, sizeof(from), "s%zu", i % FILE_COUNT);
		snprintf(to, sizeof(to), "s%zu", i);
		if (link(from, to))
			ck_abort_msg("cannot link %s", to);
	}
	for (int cold = 0; cold < 2; cold++) {
		struct lt_context *ctx;
		struct lt_dataset *set;
		struct lt_loader *loader;
		size_t total = 0;

		OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 16), &err));
		set = open_counting(ctx);
		if (cold)
			drop_files();
		loader = LOADER(set, .batch_size = 256, .order = LT_ORDER_SHUFFLE, .depth = 16);
		for (struct lt_batch *batch; (batch = next_batch(loader)); lt_batch_free(batch)) {
			const uint32_t *x = data_of(lt_batch_tensor(batch, "x"));

			for (size_t k = 0; k < lt_batch_size(batch); k++, total++)
				if (x[k] != (size_t)lt_batch_indices(batch)[k] % (2 * FILE_COUNT))
					ck_abort_msg("sample %zu of the epoch is wrong", total);
		}
		ck_assert(total == 2 * SHARD_COUNT && (!cold || status_of(loader).bytes_cold));
		lt_loader_free(loader);
		lt_dataset_unref(set);
		lt_context_unref(ctx);
	}
}
END_TEST

START_TEST(loaders_share_their_contexts_descriptors)
{
	struct lt_loader *loaders[16];
	struct lt_tensor **shards;
	struct lt_dataset *set;
	size_t count;

	ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
	/* Holes are cold. */
	for (size_t i = 0; i < FILE_COUNT; i++) {
		char path[32];

		snprintf(path, sizeof(path), "s%zu", i);
		write_file(path, "", 0);
		ck_assert(!truncate(path, 16 * MiB));
	}
	OK(lt_tensors_open(&shards, &count, (const char *[]){ "s*" }, 1, NULL,
			   OPTS(lt_file_opts, .raw = LAYOUT(LT_U8, -1, 512)), &err));
	set = dataset_of(FIELD(.shards = shards, .count = count));
	for (size_t i = 0; i < ARRAY_SIZE(loaders); i++)
		loaders[i] = LOADER(set, .batch_size = 128, .order = LT_ORDER_SHUFFLE, .seed = i,
				    .depth = 2);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(loaders); i++)
		lt_batch_free(next_batch(loaders[i % ARRAY_SIZE(loaders)]));
	for (size_t i = 0; i < ARRAY_SIZE(loaders); i++) {
		ck_assert_uint_gt(status_of(loaders[i]).bytes_cold, 0);
		lt_loader_free(loaders[i]);
	}
	lt_dataset_unref(set);
	lt_tensors_free(shards, count);
}
END_TEST

START_TEST(private_memory_is_flat_over_epochs)
{
	struct lt_loader *loader;
	size_t before = 0;

	save_counting(4, 250, 16);
	loader = SHUFFLED(NULL, .batch_size = 4);
	/* 50,000 batches, so that 24 bytes lost for each would show. */
	for (int epoch = 0; epoch < 220; epoch++) {
		if (epoch == 20)
			before = status_bytes("RssAnon:");
		check_epoch(loader);
	}
	ck_assert_uint_lt(status_bytes("RssAnon:"), before + MiB);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_billion_rows_need_no_memory_each)
{
	const int64_t rows = 1000000000, last = rows - 1;
	int fd = open("big", O_WRONLY | O_CREAT, 0600);
	struct lt_tensor **shards;
	struct lt_dataset *set;
	struct lt_loader *loader;
	struct lt_batch *batch;
	int64_t highest = 0;
	size_t count;

	ck_assert(pwrite(fd, &last, 8, 16 * last + 8) == 8 && !close(fd));
	OK(lt_tensors_open(&shards, &count, (const char *[]){ "big" }, 1, NULL,
			   OPTS(lt_file_opts, .raw = LAYOUT(LT_I64, -1, 2)), &err));
	set = dataset_of(FIELD(.shards = shards, .count = count));
	ck_assert_uint_eq(lt_dataset_samples(set), rows);
	loader = LOADER(set, .batch_size = 256, .order = _i, .depth = 2);
	if (_i == LT_ORDER_SEQUENTIAL)
		OK(lt_loader_seek(loader, 0, rows - 1000, &err));
	for (int i = 0; i < 4; i++, lt_batch_free(batch)) {
		const int64_t *x = data_of(lt_batch_tensor(batch = next_batch(loader), "x"));

		for (size_t k = 0; k < lt_batch_size(batch); k++) {
			int64_t sample = lt_batch_indices(batch)[k];

			if (x[2 * k] || x[2 * k + 1] != (sample == last ? last : 0))
				ck_abort_msg("sample %jd is wrong", (intmax_t)sample);
			highest = sample > highest ? sample : highest;
		}
	}
	ck_assert(highest > rows / 2 && (_i || highest == last));
	ck_assert_uint_lt(status_bytes("RssAnon:"), 32 * MiB);
	lt_loader_free(loader);
	lt_dataset_unref(set);
	lt_tensors_free(shards, count);
}
END_TEST

static void check_child(void)
{
	int status;

	ck_assert(wait(&status) > 0 && !status);
}

/* With batches ready, with reads in flight on either engine, and with a batch held. */
START_TEST(a_loader_carries_on_at_both_sides_of_a_fork)
{
	struct lt_context *ctx;
	struct lt_loader *loader;
	struct lt_batch *held;

	save_counting(3, 400, 300);
	if (_i)
		make_all_cold();
	OK(lt_context_new(
		&ctx, OPTS(lt_context_opts, .engine = _i % 2 ? LT_ENGINE_THREADS : LT_ENGINE_AUTO),
		&err));
	loader = SHUFFLED(ctx, .batch_size = 50, .depth = 8);
	held = next_batch(loader);
	ck_assert_int_ge(lt_loader_fd(loader, &err), 0);
	if (!_i)
		await_ready(loader, 8);
	if (!fork()) {
		struct lt_loader *fresh = SHUFFLED(ctx, .batch_size = 64);

		ck_assert(readable(lt_loader_fd(loader, &err), 60000));
		ck_assert_uint_eq(check_batch(held) + check_epoch(loader), 1200);
		ck_assert_uint_eq(status_of(loader).batches, 24);
		ck_assert_uint_eq(check_epoch(fresh), 1200);
		lt_loader_free(fresh);
		lt_loader_free(loader);
		lt_context_unref(ctx);
		_exit(0);
	}
	check_child();
	ck_assert(readable(lt_loader_fd(loader, &err), 60000));
	ck_assert_uint_eq(check_batch(held) + check_epoch(loader), 1200);
	lt_loader_free(loader);
	lt_context_unref(ctx);
}
END_TEST

START_TEST(forks_at_any_moment_leave_no_lock_held)
{
	struct lt_context *ctx;
	struct lt_loader *loader;

	save_counting(20, 60, 100);
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 4, .max_open_files = 3), &err));
	loader = SHUFFLED(ctx, .batch_size = 30, .depth = 64, .flags = _i ? LT_LOADER_NO_MAP : 0);
	for (uint64_t i = 0; i < 12; i++) {
		OK(lt_loader_seek(loader, i, 1100, &err));
		if (!fork()) {
			/* Half of the children free it without having used it. */
			if (i % 2)
				ck_assert_uint_eq(check_epoch(loader), 100);
			lt_loader_free(loader);
			_exit(0);
		}
		check_child();
	}
	lt_loader_free(loader);
	lt_context_unref(ctx);
}
END_TEST

/* The least cache holds one chunk too few, so both sides have more to unpack. */
START_TEST(a_loader_goes_on_unpacking_in_a_forked_child)
{
	struct lt_loader *loader;
	struct lt_dataset *set;

	save_matrix("a");
	PACK("a", "a.ltz");
	OK(lt_dataset_new(&set, FIELD(SHARDS(keep(open_tensor("a.ltz", "data", NULL)))), 1,
			  OPTS(lt_dataset_opts, .copy_bytes = 1), &err));
	loader = LOADER(set, .batch_size = 100, .order = LT_ORDER_SHUFFLE, .depth = 2);
	lt_dataset_unref(set);
	ck_assert_uint_eq(check_batch(next_batch(loader)), 100);
	if (!fork()) {
		ck_assert_uint_eq(check_epoch(loader), MATRIX_ROWS - 100);
		lt_loader_free(loader);
		_exit(0);
	}
	ck_assert_uint_eq(check_epoch(loader), MATRIX_ROWS - 100);
	check_child();
	lt_loader_free(loader);
}
END_TEST

START_TEST(without_mappings_a_truncation_raises_no_signal)
{
	for (unsigned int i = 0; i < 10; i++) {
		struct lt_loader *loader;
		struct lt_batch *batch;
		int ret;

		save_counting(1, 64, 4000);
		loader = SHUFFLED(NULL, .batch_size = 16, .depth = 64, .flags = LT_LOADER_NO_MAP);
		if (!fork())
			_exit(usleep(200 * i) || truncate("s0", 4096));
		while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &err)) >= 0)
			if (ret)
				check_batch(batch);
		FAILS(ret, -ESTALE, "s0: tensor 'data': the file has been truncated");
		check_child();
		lt_loader_free(loader);
		ck_assert(!unlink("s0"));
	}
}
END_TEST

void add_tests(TCase *tests)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
	skip("sanitizers distort memory use, and do not support threads after a fork");
#endif
	if (!can_be_cold())
		skip("this filesystem has no direct I/O, or keeps files in memory");
	tcase_add_test(tests, five_thousand_shards_need_few_descriptors);
	tcase_add_test(tests, loaders_share_their_contexts_descriptors);
	tcase_add_test(tests, private_memory_is_flat_over_epochs);
	tcase_add_loop_test(tests, a_billion_rows_need_no_memory_each, 0, 3);
	tcase_add_loop_test(tests, a_loader_carries_on_at_both_sides_of_a_fork, 0, 3);
	tcase_add_loop_test(tests, forks_at_any_moment_leave_no_lock_held, 0, 2);
	tcase_add_test(tests, without_mappings_a_truncation_raises_no_signal);
	tcase_add_test(tests, a_loader_goes_on_unpacking_in_a_forked_child);
}
