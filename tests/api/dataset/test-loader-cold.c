// SPDX-License-Identifier: MIT
/* Loaders over data that is not all cached. Built once for each read engine, as ENGINE. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../support/samples.h"

/* Each of two shards is over a huge page, and rows are aligned to nothing. */
#define ROWS ((size_t)700)
#define WIDTH ((size_t)751)
#define BYTES (2 * ROWS * WIDTH * 4)

static struct lt_context *ctx;
static struct lt_dataset *set;

/* Writing and deleting cost more than the tests do, so they all link to the same files. */
static void save_shards(void)
{
	save_counting(2, ROWS, WIDTH);
}

static void set_up(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE, .threads = 3), &err));
	ck_assert(!link("../s0", "s0") && !link("../s1", "s1"));
	set = open_counting(ctx);
}

static void tear_down(void)
{
	lt_dataset_unref(set);
	lt_context_unref(ctx);
}

static struct lt_loader_status run_epoch(const struct lt_loader_opts *opts)
{
	struct lt_loader *loader = loader_of(set, opts);
	struct lt_loader_status status;

	ck_assert_uint_eq(check_epoch(loader), 2 * ROWS);
	status = status_of(loader);
	ck_assert_uint_eq(status.bytes_cached + status.bytes_cold, BYTES);
	lt_loader_free(loader);
	return status;
}

#define RUN_EPOCH(...) run_epoch(OPTS(lt_loader_opts, __VA_ARGS__))
#define FLAGS (_i % 2 ? LT_LOADER_NO_MAP : 0)

/* A shuffled batch of 500 takes more than one wave of reads. */
START_TEST(cold_rows_arrive_in_every_order)
{
	bool blocks = _i / 2 == LT_ORDER_BLOCKS;
	struct lt_loader_status status;

	make_all_cold();
	status = RUN_EPOCH(.batch_size = _i % 2 ? 500 : 32, .order = _i / 2, .flags = FLAGS,
			   .block_size = blocks ? 100 : 0, .blocks_mixed = blocks ? 4 : 0);
	/* Blocks are read ahead, and so can be cached by the time that they are wanted. */
	ck_assert(blocks || status.bytes_cold);
	ck_assert(!status.waits || status.wait_read_ns + status.wait_gather_ns);
}
END_TEST

START_TEST(warm_rows_never_count_as_cold)
{
	struct lt_loader_status status;

	hold_warm("s0");
	hold_warm("s1");
	status = RUN_EPOCH(.batch_size = 32, .order = LT_ORDER_SHUFFLE, .flags = FLAGS);
	ck_assert(!status.bytes_cold && !status.wait_read_ns);
}
END_TEST

START_TEST(a_batch_mixes_warm_rows_and_cold_ones)
{
	struct lt_loader_status status;

	hold_warm("s0");
	make_cold("s1");
	status = RUN_EPOCH(.batch_size = 64, .order = LT_ORDER_SHUFFLE, .flags = FLAGS);
	ck_assert(status.bytes_cold && status.bytes_cached >= BYTES / 2);
}
END_TEST

START_TEST(rows_that_leave_the_cache_still_arrive)
{
	RUN_EPOCH(.batch_size = 64, .flags = LT_LOADER_NO_MAP);
	make_all_cold();
	RUN_EPOCH(.batch_size = 64, .order = LT_ORDER_SHUFFLE, .flags = FLAGS);
}
END_TEST

static void reopen_with(const struct lt_field *how, uint64_t cache_bytes)
{
	struct lt_field field = *how;

	field.shards =
		LIST(keep(open_tensor("s0", "data", ctx)), keep(open_tensor("s1", "data", ctx)));
	field.count = 2;
	lt_dataset_unref(set);
	OK(lt_dataset_new(&set, &field, 1, OPTS(lt_dataset_opts, .cache_bytes = cache_bytes),
			  &err));
}

START_TEST(only_what_fits_comes_into_the_cache)
{
	size_t cached;

	reopen_with(FIELD(), BYTES - _i);
	make_all_cold();
	RUN_EPOCH(.batch_size = 32, .order = LT_ORDER_SHUFFLE);
	cached = cached_bytes("s0", BYTES / 2) + cached_bytes("s1", BYTES / 2);
	ck_assert_msg(_i ? !cached : cached > BYTES / 4, "%zu bytes are cached", cached);
}
END_TEST

START_TEST(only_what_fits_is_mapped)
{
	size_t before;

	hold_warm("s0");
	hold_warm("s1");
	reopen_with(FIELD(), 1);
	RUN_EPOCH(.batch_size = 32, .order = LT_ORDER_SHUFFLE);
	before = status_bytes("RssFile:");
	reopen_with(FIELD(), BYTES - _i);
	RUN_EPOCH(.batch_size = 32, .order = LT_ORDER_SHUFFLE);
	ck_assert_int_eq(status_bytes("RssFile:") > before + BYTES / 2, !_i);
}
END_TEST

/* Each batch is several waves, and each wave is shared among the workers. */
START_TEST(long_cold_windows_are_cast)
{
	struct lt_loader *loader;
	struct lt_batch *batch;
	const int64_t *x;

	reopen_with(FIELD(.window = 300, .stride = 100, .dtype = LT_I64), BYTES - _i);
	make_all_cold();
	loader = LOADER(set, .batch_size = 12, .order = LT_ORDER_SHUFFLE, .depth = 1);
	batch = next_batch(loader);
	ck_assert_uint_gt(status_of(loader).bytes_cold, 8 * MiB);
	lt_loader_free(loader);
	x = data_of(lt_batch_tensor(batch, "x"));
	for (size_t k = 0; k < 12; k++)
		for (size_t i = 0; i < 300 * WIDTH; i += 61)
			if ((size_t)x[k * 300 * WIDTH + i] !=
			    lt_batch_indices(batch)[k] * 100 * WIDTH + i)
				ck_abort_msg("element %zu of window %zu is wrong", i, k);
	lt_batch_free(batch);
}
END_TEST

START_TEST(routing_works_where_mincore_does_not)
{
	forbid_syscall(SYS_mincore, -1, EPERM);
	make_all_cold();
	ck_assert_uint_gt(
		RUN_EPOCH(.batch_size = 64, .order = LT_ORDER_SHUFFLE, .flags = FLAGS).bytes_cold,
		0);
}
END_TEST

START_TEST(seeking_and_freeing_drain_the_reads)
{
	for (uint32_t i = 0; i < 6; i++) {
		struct lt_loader *loader;
		struct lt_batch *batch;

		make_all_cold();
		loader = LOADER(set, .batch_size = 24, .order = i % 3, .seed = i, .depth = 8,
				.flags = LT_LOADER_NO_MAP);
		usleep(100 * i);
		OK(lt_loader_seek(loader, i, 1000, &err));
		batch = i < 3 ? next_batch(loader) : NULL;
		lt_loader_free(loader);
		if (batch)
			ck_assert_uint_eq(check_batch(batch), 24);
	}
}
END_TEST

/* In the last case nothing checks for changes, so the fetch that fails has to name the shard. */
START_TEST(a_cold_shard_that_shrinks_is_an_error)
{
	struct lt_loader *loader;
	struct lt_batch *batch;

	lt_dataset_unref(set);
	ck_assert(!unlink("s0") && !unlink("s1"));
	save_counting(2, 100, WIDTH);
	set = open_counting(ctx);
	ck_assert(!truncate("s1", 100 * KiB + 1));
	make_all_cold();
	if (_i < 2)
		loader = LOADER(set, .batch_size = 64, .order = LT_ORDER_SHUFFLE, .flags = FLAGS);
	else
		loader = LOADER(set, .batch_size = 200, .flags = LT_LOADER_IMMUTABLE);
	FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ESTALE,
	      "s1: tensor 'data': the file has been truncated");
	lt_loader_free(loader);
}
END_TEST

void add_tests(TCase *tests)
{
	if (lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE), &err))
		skip(err.message);
	lt_context_unref(ctx);
	if (!can_be_cold())
		skip("this filesystem has no direct I/O, or keeps files in memory");
	tcase_add_unchecked_fixture(tests, save_shards, NULL);
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, cold_rows_arrive_in_every_order, 0, 6);
	tcase_add_loop_test(tests, warm_rows_never_count_as_cold, 0, 2);
	tcase_add_loop_test(tests, a_batch_mixes_warm_rows_and_cold_ones, 0, 2);
	tcase_add_loop_test(tests, rows_that_leave_the_cache_still_arrive, 0, 2);
	tcase_add_loop_test(tests, only_what_fits_comes_into_the_cache, 0, 2);
	tcase_add_loop_test(tests, only_what_fits_is_mapped, 0, 2);
	tcase_add_loop_test(tests, long_cold_windows_are_cast, 0, 2);
	tcase_add_loop_test(tests, routing_works_where_mincore_does_not, 0, 2);
	tcase_add_test(tests, seeking_and_freeing_drain_the_reads);
	tcase_add_loop_test(tests, a_cold_shard_that_shrinks_is_an_error, 0, 3);
}
