// SPDX-License-Identifier: MIT
/* What loads of views read, warm and cold. Built once for each read engine, as ENGINE. */
#include <unistd.h>

#include "../../support/support.h"

#define BLOCK (4 * KiB)

static struct lt_context *ctx;
static struct lt_progress progress;
static int64_t columns;

static void make_context(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE), &err));
}

static void drop_context(void)
{
	drop_kept();
	lt_context_unref(ctx);
}

/* The file "m": a matrix of U32 whose elements count in C order. */
static struct lt_tensor *matrix(int64_t height, int64_t width, bool cold)
{
	size_t count = (size_t)(height * width);
	uint32_t *data = malloc(4 * count);
	struct lt_tensor *flat;

	for (uint32_t i = 0; i < count; i++)
		data[i] = i;
	save("m", typed_blob(LT_U32, count, data, 4 * count, 1, 0));
	free(data);
	flat = keep(open_tensor("m", "t0", ctx));
	(cold ? make_cold : hold_warm)("m");
	columns = width;
	return MAKE(lt_tensor_reshape, flat, (int64_t[]){ height, width }, 2);
}

/* Loads a view of two dimensions, whose element (r, c) must be first + r * down + c * across. */
static void check_load(struct lt_tensor *view, int64_t first, int64_t down, int64_t across,
		       uint64_t flags)
{
	const int64_t *shape = lt_tensor_shape(view);
	struct lt_tensor *out;
	struct lt_load *load;
	const char *got;
	uint32_t value;

	OK(lt_load_start(&load, &(struct lt_load_item){ .source = view }, 1,
			 OPTS(lt_load_opts, .flags = flags), &err));
	ck_assert_msg(lt_load_next(load, LT_FOREVER, NULL, &out, &err) == 1, "%s", err.message);
	progress.size = sizeof(progress);
	OK(lt_load_progress(&progress, load, &err));
	lt_load_free(load);
	ck_assert_uint_eq(progress.bytes_done, lt_tensor_nbytes(view));
	ck_assert_uint_eq(progress.bytes_total, lt_tensor_nbytes(view));

	got = data_of(keep(out));
	for (int64_t r = 0; r < shape[0]; r++)
		for (int64_t c = 0; c < shape[1]; c++, got += 4)
			if (memcpy(&value, got, 4) && value != first + r * down + c * across)
				ck_abort_msg("[%jd, %jd] is %u", (intmax_t)r, (intmax_t)c, value);
}

static void check_read(uint64_t least, uint64_t most, bool cold)
{
	ck_assert_uint_ge(progress.bytes_read, least);
	ck_assert_uint_le(progress.bytes_read, most);
	ck_assert_uint_eq(progress.bytes_direct, cold ? progress.bytes_read : 0);
}

/* Read calls that this process has made so far, not counting a ring's; or 0 if Linux won't say. */
static uint64_t read_calls(void)
{
	FILE *io = fopen("/proc/self/io", "re");
	uint64_t calls = 0;
	char line[64];

	while (io && fgets(line, sizeof(line), io))
		if (!strncmp(line, "syscr:", 6))
			calls = strtoull(line + 6, NULL, 10);
	if (io)
		fclose(io);
	return calls;
}

START_TEST(an_eighth_of_the_rows_reads_an_eighth)
{
	struct lt_tensor *m = matrix(2048, 2048, _i);

	check_load(MAKE(lt_tensor_share, m, 0, 3, 8), 768 * columns, columns, 1, 0);
	check_read(2 * MiB, 2 * MiB + 4 * BLOCK, _i);
}
END_TEST

START_TEST(columns_of_wide_rows_read_only_their_blocks)
{
	struct lt_tensor *m = matrix(300, 16384, _i);

	check_load(MAKE(lt_tensor_share, m, 1, 5, 8), 10240, columns, 1, 0);
	check_read(8 * KiB * 300, (8 * KiB + (_i ? BLOCK : 0)) * 300, _i);
	check_load(part(m, "[:, 77:78]"), 77, columns, 1, 0);
	check_read(1200, _i ? BLOCK * 300 : 1200, _i);
	if (_i)
		ck_assert_uint_lt(cached_bytes("m", 18 * MiB), MiB);
}
END_TEST

START_TEST(columns_of_narrow_rows_share_reads)
{
	struct lt_tensor *m = matrix(40000, 64, _i);
	uint64_t before = read_calls();

	check_load(part(m, "[:, 8:16]"), 8, columns, 1, 0);
	ck_assert_uint_lt(read_calls() - before, 100);
	check_read(1280000, 10 * MiB, _i);
}
END_TEST

START_TEST(steps_skip_rows_that_are_far_apart)
{
	struct lt_tensor *m = matrix(512, 8192, _i);

	check_load(part(m, "[1::8, 2::3]"), columns + 2, 8 * columns, 3, 0);
	check_read(MiB, 2 * MiB + 64 * BLOCK, _i);
}
END_TEST

START_TEST(a_transpose_reads_each_byte_about_once)
{
	const int64_t *shape =
		(int64_t[][2]){ { 1500, 2100 }, { 70, 45000 }, { 90000, 35 } }[_i / 2];
	struct lt_tensor *m = matrix(shape[0], shape[1], _i & 1);

	check_load(MAKE(lt_tensor_transpose, m, 0, 1), 0, 1, columns, 0);
	check_read(12600000, _i & 1 ? 12600000 / 4 * 5 : 12600000 / 50 * 51, _i & 1);
}
END_TEST

START_TEST(a_scan_of_a_small_transpose_is_one_span)
{
	struct lt_tensor *m = matrix(_i & 2 ? 100 : 1000, _i & 2 ? 10000 : 1000, _i & 1);
	struct lt_tensor *turned = MAKE(lt_tensor_transpose, m, 0, 1);
	struct lt_scan *scan;
	struct lt_span span;

	OK(lt_scan_start(&scan, &turned, 1, NULL, &err));
	ck_assert_int_eq(lt_scan_next(scan, LT_FOREVER, &span, &err), 1);
	ck_assert_uint_eq(span.nbytes, 4000000);
	ck_assert_int_eq(((const uint32_t *)span.data)[1], columns);
	lt_scan_free(scan);
}
END_TEST

START_TEST(repeated_elements_are_not_read_for_each_repeat)
{
	struct lt_tensor *m = matrix(8, 65536, _i), *row = part(m, "[2]");

	check_load(MAKE(lt_tensor_expand, row, (int64_t[]){ 50, -1 }, 2), 2 * columns, 0, 1, 0);
	check_read(256 * KiB, 512 * KiB, _i);
	check_load(MAKE(lt_tensor_windows, row, 0, 100, 2), 2 * columns, 2, 1, 0);
	check_read(256 * KiB, 512 * KiB, _i);
}
END_TEST

START_TEST(cold_tiles_can_be_kept_in_the_cache)
{
	struct lt_tensor *m = matrix(64, 16384, true);

	check_load(part(m, "[:, :8192]"), 0, columns, 1, LT_LOAD_KEEP_CACHED);
	check_read(2 * MiB, 2 * MiB, false);
	ck_assert_uint_gt(cached_bytes("m", 4 * MiB), MiB);
}
END_TEST

START_TEST(truncation_under_any_route_is_an_error)
{
	struct lt_tensor *m = matrix(256, 16384, false), *out;
	struct lt_tensor *views[] = { m, part(m, "[:, 5:900]"),
				      MAKE(lt_tensor_transpose, m, 0, 1) };
	struct lt_scan *scan;
	struct lt_span span;
	int ret;

	release_warm();
	ck_assert(!truncate("m", 9 * MiB + 1));
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		if (_i)
			make_cold("m");
		FAILS(lt_tensor_load(&out, views[i], OPTS(lt_load_opts, .dtype = LT_F64), &err),
		      -ESTALE, "truncated");
		OK(lt_scan_start(&scan, &views[i], 1, NULL, &err));
		while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0)
			ck_assert(!span.last);
		FAILS(ret, -ESTALE, "truncated");
		lt_scan_free(scan);
	}
}
END_TEST

START_TEST(truncation_in_mid_scan_is_an_error)
{
	struct lt_tensor *m = matrix(1024, 8192, _i), *view = part(m, "[:, :7000]");
	struct lt_context *small;
	struct lt_scan *scan;
	struct lt_span span;
	int ret;

	/* With one slot, nothing is read ahead of the consumer. */
	OK(lt_context_new(
		&small, OPTS(lt_context_opts, .engine = ENGINE, .staging_bytes = 16 * MiB), &err));
	OK(lt_scan_start(&scan, &view, 1, OPTS(lt_scan_opts, .context = small), &err));
	ck_assert_int_eq(lt_scan_next(scan, LT_FOREVER, &span, &err), 1);
	ck_assert(!truncate("m", 20 * MiB));
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0)
		ck_assert(!span.last);
	FAILS(ret, -ESTALE, "truncated");
	lt_scan_free(scan);
	lt_context_unref(small);
}
END_TEST

START_TEST(each_rank_loads_its_q_k_and_v_into_one_parameter)
{
	const int64_t height = 384, width = 6000, world = 4, share = width / 3 / world;
	struct lt_tensor *m = matrix(height, width, _i & 1), *qkv[3], *slots[3], *room, *fused;
	int64_t rank = _i;
	struct lt_load_item items[3];
	struct lt_load *load;
	const float *got;

	room = MAKE(lt_tensor_new, LAYOUT(LT_F32, height + 2, 3 * share + 2),
		    (struct lt_device){ 0 });
	got = memset(data_of(room), 0, lt_tensor_nbytes(room));
	fused = part(room, "[1:-1, 1:-1]");
	OK(lt_tensor_split(qkv, m, 1, NULL, 3, &err));
	OK(lt_tensor_split(slots, fused, 1, NULL, 3, &err));
	for (int i = 0; i < 3; i++)
		items[i] = (struct lt_load_item){
			.source = MAKE(lt_tensor_share, keep(qkv[i]), 1, rank, world),
			.dest = keep(slots[i]),
			.dtype = LT_F32,
		};
	OK(lt_load_start(&load, items, 3, NULL, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);

	for (int64_t r = -1; r <= height; r++)
		for (int64_t c = -1; c <= 3 * share; c++) {
			bool guard = r < 0 || r == height || c < 0 || c == 3 * share;
			int64_t want = r * width + (c / share * world + rank) * share + c % share;

			if (*got++ != (guard ? 0 : (float)want))
				ck_abort_msg("[%jd, %jd] is wrong", (intmax_t)r, (intmax_t)c);
		}
}
END_TEST

START_TEST(random_views_arrive_right)
{
	/* Each engine has seeds of its own. */
	for (int i = 0; i < 10; i++)
		check_random_view((uint64_t)ENGINE * 1000000 + (uint64_t)(10 * _i + i), ctx, false);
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
	tcase_add_loop_test(tests, an_eighth_of_the_rows_reads_an_eighth, 0, 2);
	tcase_add_loop_test(tests, columns_of_wide_rows_read_only_their_blocks, 0, 2);
	tcase_add_loop_test(tests, columns_of_narrow_rows_share_reads, 0, 2);
	tcase_add_loop_test(tests, steps_skip_rows_that_are_far_apart, 0, 2);
	tcase_add_loop_test(tests, a_transpose_reads_each_byte_about_once, 0, 6);
	tcase_add_loop_test(tests, a_scan_of_a_small_transpose_is_one_span, 0, 4);
	tcase_add_loop_test(tests, repeated_elements_are_not_read_for_each_repeat, 0, 2);
	tcase_add_test(tests, cold_tiles_can_be_kept_in_the_cache);
	tcase_add_loop_test(tests, truncation_under_any_route_is_an_error, 0, 2);
	tcase_add_loop_test(tests, truncation_in_mid_scan_is_an_error, 0, 2);
	tcase_add_loop_test(tests, each_rank_loads_its_q_k_and_v_into_one_parameter, 0, 4);
	tcase_add_loop_test(tests, random_views_arrive_right, 0, seed_count(200) / 10);
}
