// SPDX-License-Identifier: MIT
/* Checksummed and packed files that are not in memory. Built once for each engine, as ENGINE. */
#include "../../support/fixtures.h"

static struct lt_context *ctx;

static void make_context(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE), &err));
}

static void drop_context(void)
{
	lt_context_unref(ctx);
}

/* Damage in the middle leaves views on both sides that must arrive. */
START_TEST(every_way_to_read_is_checked)
{
	struct lt_tensor *want = save_matrix("a");
	const char *path = _i == 2 ? "a.ltz" : "a";
	uint64_t flags = _i == 1 ? LT_LOAD_KEEP_CACHED : 0;
	struct lt_tensor *lazy;

	if (_i == 2)
		PACK("a", path);
	else
		SUM(path);
	lazy = keep(open_tensor(path, "data", ctx));
	for (enum read_method method = 0; method < READ_METHODS; method++) {
		make_cold(path);
		OK(read_as(method, lazy, want, flags));
	}
	flip_bit(path, size_of(path) / 2, 0);
	check_views(path, ctx, want, flags, true, make_cold);
}
END_TEST

/* Blocks are smaller than a direct read's alignment, as large, and the largest. */
START_TEST(ranges_that_end_around_blocks_and_chunks_arrive_whole)
{
	size_t size = (size_t[]){ 900, 20001, 200001, 4 * MiB + 200001 }[_i];
	size_t block = (size_t[]){ 32, 512, 4 * KiB, 64 * KiB }[_i];
	const size_t edges[] = { 0,	   block - 1, block, block + 1, 3 * block - 1, size - block,
				 size - 1, size };
	const struct lt_layout *raw = LAYOUT(LT_U8, (int64_t)size);
	struct lt_tensor *lazy, *want;
	struct lt_file *file;
	size_t reads = 0;

	save("r", (struct blob){ noise(size, 1), size });
	want = contents_of("r", raw).tensors[0];
	OK(lt_file_sum("r", REPORTING(.raw = raw), &err));
	OK(lt_file_open(&file, "r", OPTS(lt_file_opts, .context = ctx, .raw = raw), &err));
	lazy = MAKE(lt_file_tensor, file, "data");
	lt_file_unref(file);
	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		for (size_t j = i + 1; j < ARRAY_SIZE(edges); j++, reads++) {
			int64_t from = (int64_t)edges[i], length = (int64_t)edges[j] - from;

			make_cold("r");
			OK(read_as(
				(enum read_method[]){ LOAD, LOAD_INTO, SCAN, LOAD_INTO }[reads % 4],
				MAKE(lt_tensor_narrow, lazy, 0, from, length),
				MAKE(lt_tensor_narrow, want, 0, from, length),
				reads % 5 ? 0 : LT_LOAD_KEEP_CACHED));
		}
	}
}
END_TEST

START_TEST(checked_loads_still_go_around_the_cache)
{
	struct lt_progress progress = { .size = sizeof(progress) };

	save("m", model_blob((size_t[]){ 1, 4095, 4 * MiB + 1, 0, 64 * KiB, 70001 }, 6));
	SUM("m");
	make_cold("m");
	check_model("m", OPTS(lt_load_opts, .context = ctx), &progress, NULL);
	ck_assert_uint_gt(progress.bytes_direct, progress.bytes_total / 2);
	ck_assert_uint_lt(progress.bytes_read, progress.bytes_total + MiB);
}
END_TEST

START_TEST(damage_spares_the_tensors_that_share_its_read)
{
	size_t sizes[20];
	struct contents want;
	struct lt_file *file;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		sizes[i] = 30001;
	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	want = contents_of("m", NULL);
	SUM("m");
	flip_bit("m", 19 * 16 * KiB, 0);
	OK(lt_file_open(&file, "m", OPTS(lt_file_opts, .context = ctx), &err));
	make_cold("m");
	ck_assert_uint_eq(load_against(file, &want), 1 << 10);
	lt_file_unref(file);
	make_cold("m");
	FAILS(lt_file_verify("m", REPORTING(.context = ctx), &err), -EBADMSG, "tensor 't10'");
}
END_TEST

/* Checksummed or packed, and then with too little cache to be mapped. */
START_TEST(batches_are_checked)
{
	const char *path = _i % 2 ? "a.ltz" : "a";

	save_matrix("a");
	if (_i % 2)
		PACK("a", path);
	else
		SUM(path);
	for (int damaged = 0; damaged < 2; damaged++) {
		struct lt_tensor *lazy = keep(open_tensor(path, "data", ctx));
		struct lt_loader *loader;
		struct lt_dataset *set;
		struct lt_batch *batch;
		size_t rows = 0;
		int ret;

		make_cold(path);
		OK(lt_dataset_new(&set, FIELD(SHARDS(lazy)), 1,
				  OPTS(lt_dataset_opts, .cache_bytes = _i / 2), &err));
		loader = LOADER(set, .batch_size = 50, .order = LT_ORDER_SHUFFLE);
		while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &err)) > 0)
			rows += check_batch(batch);
		if (damaged)
			FAILS(ret, -EBADMSG, "tensor 'data': damaged");
		else
			ck_assert_msg(!ret && rows == MATRIX_ROWS, "%s", err.message);
		lt_loader_free(loader);
		lt_dataset_unref(set);
		flip_bit(path, size_of(path) / 2, 0);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	if (lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE), &err))
		skip(err.message);
	drop_context();
	if (!can_be_cold())
		skip("this filesystem has no direct I/O, or keeps files in memory");
	tcase_add_checked_fixture(tests, make_context, drop_context);
	tcase_add_loop_test(tests, every_way_to_read_is_checked, 0, 3);
	tcase_add_loop_test(tests, ranges_that_end_around_blocks_and_chunks_arrive_whole, 0, 4);
	tcase_add_test(tests, checked_loads_still_go_around_the_cache);
	tcase_add_test(tests, damage_spares_the_tensors_that_share_its_read);
	tcase_add_loop_test(tests, batches_are_checked, 0, 4);
}
