// SPDX-License-Identifier: MIT
/* Loads that change what they read: casts, checksums under views, destinations, statistics. */
#include <math.h>

#include "../../support/support.h"

#define HOST ((struct lt_device){ 0 })

static struct lt_progress progress = { .size = sizeof(progress) };

static struct lt_tensor *lazy_pattern(enum lt_dtype dtype, size_t count, size_t copies)
{
	size_t size;
	char *data = pattern(dtype, count, &size);

	save("m", typed_blob(dtype, count, data, size, copies, 3));
	free(data);
	return keep(open_tensor("m", "t0", NULL));
}

static void check_pattern(const struct lt_tensor *t, enum lt_dtype dtype)
{
	size_t size;
	char *want = pattern(dtype, lt_tensor_numel(t), &size);

	ck_assert_int_eq(lt_tensor_dtype(t), dtype);
	check_bytes(data_of(t), want, size);
	free(want);
}

/* Puts each result, kept, in @results, if there are any. */
static int run(const struct lt_load_item *items, size_t count, const struct lt_load_opts *opts,
	       struct lt_tensor **results)
{
	struct lt_tensor *tensor;
	struct lt_load *load;
	size_t index;
	int ret = lt_load_start(&load, items, count, opts, &err);

	if (ret)
		return ret;
	ret = lt_load_wait(load, LT_FOREVER, &err);
	while (results && lt_load_next(load, LT_FOREVER, &index, &tensor, &err) > 0)
		results[index] = keep(tensor);
	OK(lt_load_progress(&progress, load, &err));
	lt_load_free(load);
	return ret;
}

#define ITEM(...) (&(struct lt_load_item){ .source = __VA_ARGS__ })
#define ITEMS(...) \
	(struct lt_load_item[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct lt_load_item[]){ __VA_ARGS__ }))

START_TEST(a_cast_needs_no_full_size_temporary)
{
	struct lt_tensor *lazy = lazy_pattern(LT_F64, 12 * MiB, 1), *out;
	struct lt_context *ctx;
	size_t before;

	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 2, .staging_bytes = 32 * MiB),
			  &err));
	/* This forgets the peak so far. */
	write_file("/proc/self/clear_refs", "5", 1);
	before = status_bytes("VmHWM:");
	out = MAKE(lt_tensor_load, lazy, OPTS(lt_load_opts, .context = ctx, .dtype = LT_U8));
	ck_assert_uint_lt(status_bytes("VmHWM:") - before, 48 * MiB);
	check_pattern(out, LT_U8);
	lt_context_unref(ctx);
}
END_TEST

START_TEST(many_tensors_are_cast_side_by_side)
{
	const enum lt_dtype dtypes[] = { LT_F64, LT_BF16, LT_F4, LT_F32, LT_F6_E2M3, LT_I16 };
	struct lt_tensor *tensors[600], *results[600];
	enum lt_dtype wanted[600];
	size_t count, size, length = _i & 2 ? 150004 : 1284, seen = 0;
	struct lt_load_item *items;
	struct lt_scan *scan;
	struct lt_span span;
	char *want[ARRAY_SIZE(dtypes)];
	int ret;

	lazy_pattern(LT_BF16, length, _i & 2 ? 18 : 600);
	items = open_items("m", &count, NULL);
	for (size_t i = 0; i < count; i++) {
		tensors[i] = items[i].source;
		wanted[i] = items[i].dtype = dtypes[i % ARRAY_SIZE(dtypes)];
	}
	(_i & 1 ? make_cold : hold_warm)("m");
	OK(run(items, count, NULL, results));
	ck_assert_uint_le(progress.bytes_read, 2 * length * count + 32 * KiB);
	for (size_t i = 0; i < count; i++)
		check_pattern(results[i], wanted[i]);

	for (size_t i = 0; i < ARRAY_SIZE(dtypes); i++)
		want[i] = pattern(dtypes[i], length, &size);
	OK(lt_scan_start(&scan, tensors, count, OPTS(lt_scan_opts, .dtypes = wanted), &err));
	for (; (ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0; seen += span.nbytes) {
		uint64_t itemsize = lt_tensor_itemsize(results[span.index]);

		ck_assert(!itemsize || (uintptr_t)span.data % itemsize == 0);
		check_bytes(span.data, want[span.index % ARRAY_SIZE(dtypes)] + span.offset,
			    span.nbytes);
	}
	OK(ret);
	ck_assert_uint_eq(seen, progress.bytes_total);
	lt_scan_free(scan);
	for (size_t i = 0; i < ARRAY_SIZE(dtypes); i++)
		free(want[i]);
	free_items(items, count);
}
END_TEST

START_TEST(a_scan_casts_long_windows_in_order)
{
	struct lt_tensor *windows =
		MAKE(lt_tensor_windows, lazy_pattern(LT_F64, 300005, 1), 0, 300000, 1);
	struct lt_scan *scan;
	struct lt_span span;
	size_t at = 0;

	OK(lt_scan_start(
		&scan, &windows, 1,
		OPTS(lt_scan_opts, .flags = LT_SCAN_ORDERED, .dtypes = (enum lt_dtype[]){ LT_U8 }),
		&err));
	while (lt_scan_next(scan, LT_FOREVER, &span, &err) > 0) {
		ck_assert_uint_eq(span.offset, at);
		for (const uint8_t *got = span.data; at < span.offset + span.nbytes; at++)
			if (*got++ != pattern_at(at / 300000 + at % 300000))
				ck_abort_msg("element %zu is wrong", at);
	}
	ck_assert_uint_eq(at, 1800000);
	lt_scan_free(scan);
}
END_TEST

START_TEST(a_scan_cuts_rows_of_large_records_between_records)
{
	const size_t record = 300001, row = 16 * record;
	char *data = noise(4 * row, 1);
	struct lt_tensor *view;
	struct lt_scan *scan;
	struct lt_span span;
	size_t total = 0;

	save("m", npy_blob("|V300001", false, "(2, 32)", data, 4 * row));
	view = part(keep(open_tensor("m", "data", NULL)), "[:, :16]");
	OK(lt_scan_start(&scan, &view, 1, NULL, &err));
	for (; lt_scan_next(scan, LT_FOREVER, &span, &err) > 0; total += span.nbytes) {
		ck_assert(span.nbytes % record == 0 && span.nbytes <= 4 * MiB);
		check_bytes(span.data, data + span.offset + span.offset / row * row, span.nbytes);
	}
	ck_assert_uint_eq(total, 2 * row);
	lt_scan_free(scan);
	free(data);
}
END_TEST

START_TEST(packed_rows_must_be_whole_bytes_on_both_sides)
{
	struct lt_tensor *m =
		MAKE(lt_tensor_reshape, lazy_pattern(LT_F32, 24, 1), (int64_t[]){ 4, 6 }, 2);

	FAILS(run(ITEM(part(m, "[:, :3]"), .dtype = LT_F4), 1, NULL, NULL), -ENOTSUP,
	      "not whole bytes");
	FAILS(run(ITEM(part(m, "[0]"), .dtype = LT_F6_E2M3), 1, NULL, NULL), -EINVAL,
	      "whole number of bytes");
	check_pattern(MAKE(lt_tensor_load, m, OPTS(lt_load_opts, .dtype = LT_F6_E2M3)), LT_F6_E2M3);
}
END_TEST

/* One bit of the checksum that the directory records for the first member. */
static struct blob damaged(struct blob zip)
{
	uint32_t directory;

	memcpy(&directory, zip.data + zip.size - 6, sizeof(directory));
	zip.data[directory + 16] ^= 1;
	return zip;
}

static int scan_all(struct lt_tensor *t)
{
	struct lt_scan *scan;
	struct lt_span span;
	int ret;

	OK(lt_scan_start(&scan, &t, 1, NULL, &err));
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0)
		;
	lt_scan_free(scan);
	return ret;
}

START_TEST(a_whole_member_is_checked_through_any_view_and_a_part_is_not)
{
	struct blob member = counting_npy(1100, 1000);
	struct blob zip = zip_blob(&member, 1, _i & 1 ? DEFLATED : STORED);
	struct lt_tensor *m, *rows, *wholes[2];

	save("z", _i & 2 ? damaged(zip) : zip);
	wholes[0] = m = keep(open_tensor("z", "m0", NULL));
	wholes[1] = MAKE(lt_tensor_transpose, m, 0, 1);
	for (int ret, i = 0; i < 6; i++) {
		ret = i < 4 ? run(ITEM(wholes[i % 2], .dtype = i & 2 ? LT_F32 : LT_U32), 1, NULL,
				  NULL) :
			      scan_all(wholes[i % 2]);
		if (_i & 2)
			FAILS(ret, -EBADMSG, "CRC");
		else
			OK(ret);
	}
	OK(run(ITEM(m, .dtype = LT_I32), 1, OPTS(lt_load_opts, .flags = LT_LOAD_NO_VERIFY), &rows));
	check_counting(data_of(rows), 0, 4400000);
	rows = MAKE(lt_tensor_load, part(m, "[100:]"), NULL);
	check_counting(data_of(rows), 400000, 4000000);
}
END_TEST

START_TEST(windows_on_a_compressed_member_do_not_each_decode_it_again)
{
	struct blob member = counting_npy(2048, 300);
	struct lt_tensor *few;
	size_t size;

	member = zip_blob(&member, 1, ZSTD);
	size = member.size;
	save("z", member);
	few = part(keep(open_tensor("z", "m0", NULL)), "[:4]");
	OK(run(ITEM(MAKE(lt_tensor_windows, few, 1, 3, 1)), 1, NULL, NULL));
	ck_assert_uint_lt(progress.bytes_read, 10 * size);
}
END_TEST

START_TEST(destinations_may_interleave_but_not_overlap)
{
	struct lt_tensor *a = lazy_pattern(LT_F32, 50, 2), *b = keep(open_tensor("m", "t1", NULL));
	struct lt_tensor *room = MAKE(lt_tensor_new, LAYOUT(LT_F32, 100), HOST),
			 *results[2] = { 0 };
	struct lt_tensor *even = part(room, "[::2]"), *odd = part(room, "[1::2]");

	OK(run(ITEMS({ .source = a, .dest = even }, { .source = b, .dest = odd }), NULL, NULL));
	FAILS(run(ITEMS({ .source = a, .dest = even },
			{ .source = b, .dest = part(room, "[49:99]") }),
		  NULL, NULL),
	      -EINVAL, "overlaps the destination of tensor 't");
	FAILS(run(ITEMS({ .source = a, .dest = even }, { .source = b, .dest = even }), NULL, NULL),
	      -EINVAL, "overlaps the destination of tensor 't");
	FAILS(run(ITEMS({ .source = a, .dest = even }, { .source = room }), NULL, NULL), -EINVAL,
	      "overlaps the source of item 1");
	FAILS(run(ITEM(part(room, "[:50]"), .dest = even), 1, NULL, NULL), -EINVAL,
	      "overlaps the source of item 0");
	FAILS(run(ITEM(a, .dest = MAKE(lt_tensor_expand, part(room, "[:1]"), (int64_t[]){ 50 }, 1)),
		  1, NULL, NULL),
	      -EINVAL, "overlap each other");
	OK(run(ITEM(odd, .dest = even), 1, NULL, NULL));

	OK(run(ITEMS({ .source = a, .dest = even },
		     { .source = part(a, "[:]"), .dest = part(room, "[::2]") }),
	       NULL, results));
	ck_assert_uint_eq(progress.bytes_read, 200);
	for (int i = 0; i < 2; i++)
		check_pattern(MAKE(lt_tensor_load, results[i], NULL), LT_F32);
}
END_TEST

START_TEST(a_tensor_looked_up_twice_may_go_to_one_destination)
{
	struct lt_tensor *dest = MAKE(lt_tensor_new, LAYOUT(LT_U32, 5, 7), HOST);
	struct blob member = counting_npy(5, 7);
	struct lt_load_item items[2] = { { .dest = dest }, { .dest = dest } };
	struct lt_file *file;

	save("z", _i ? zip_blob(&member, 1, _i == 1 ? STORED : DEFLATED) : member);
	OK(lt_file_open(&file, "z", NULL, &err));
	for (int i = 0; i < 2; i++)
		items[i].source = MAKE(lt_file_tensor_at, file, 0);
	lt_file_unref(file);
	OK(run(items, 2, NULL, NULL));
	check_counting(data_of(dest), 0, 140);
}
END_TEST

START_TEST(the_items_dtype_comes_first_then_the_destinations_then_the_loads)
{
	struct lt_tensor *floats = lazy_pattern(LT_BF16, 8, 1), *results[4] = { 0 };
	struct lt_tensor *whole = MAKE(lt_tensor_load, floats, OPTS(lt_load_opts, .dtype = LT_I16));
	struct lt_tensor *f64 = MAKE(lt_tensor_new, LAYOUT(LT_F64, 8), HOST);
	struct lt_load_opts *opts = OPTS(lt_load_opts, .dtype = LT_F32);

	OK(run(ITEMS({ .source = floats }, { .source = whole },
		     { .source = floats, .dtype = LT_U8 }, { .source = floats, .dest = f64 }),
	       opts, results));
	for (int i = 0; i < 4; i++)
		check_pattern(results[i], (enum lt_dtype[]){ LT_F32, LT_I16, LT_U8, LT_F64 }[i]);
	check_pattern(MAKE(lt_tensor_load, whole, opts), LT_F32);

	FAILS(run(ITEM(whole, .dest = f64), 1, opts, NULL), -EINVAL, "the destination is F64 [8]");
	FAILS(run(ITEM(floats, .dest = whole), 1, NULL, NULL), -EINVAL, "BF16 [8]");
	FAILS(run(ITEM(floats, .dest = f64, .dtype = LT_F32), 1, NULL, NULL), -EINVAL, "as F32");
	FAILS(run(ITEM(floats, .dtype = LT_C64), 1, NULL, NULL), -ENOTSUP, "cannot be cast to C64");
	FAILS(run(ITEM(floats, .dtype = 99), 1, NULL, NULL), -EINVAL, "no dtype number 99");
	OK(run(ITEM(whole, .dest = f64, .dtype = LT_F64), 1, NULL, NULL));
}
END_TEST

static int allocate(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
		    enum lt_dtype dtype, void *room)
{
	ck_assert_int_eq(dtype, LT_F32);
	return lt_tensor_select(out, room, 1, (int64_t)index, NULL);
}

START_TEST(the_allocator_is_told_the_dtype_and_may_give_a_view)
{
	struct lt_tensor *a = lazy_pattern(LT_F16, 9, 2), *b = keep(open_tensor("m", "t1", NULL));
	struct lt_tensor *room = MAKE(lt_tensor_new, LAYOUT(LT_F32, 9, 2), HOST);
	struct lt_load_opts *opts =
		OPTS(lt_load_opts, .dtype = LT_F32, .alloc = allocate, .alloc_arg = room);

	OK(run(ITEMS({ .source = a }, { .source = b }), opts, NULL));
	for (size_t i = 0; i < 18; i++)
		ck_assert(((float *)data_of(room))[i] == (float)pattern_at(i / 2));
	FAILS(run(ITEMS({ .source = a }, { .source = b }, { .source = part(a, "[1:]") }), opts,
		  NULL),
	      -ERANGE, "the allocator failed");
	opts->alloc_arg = MAKE(lt_tensor_new, LAYOUT(LT_F16, 9, 2), HOST);
	FAILS(run(ITEM(a), 1, opts, NULL), -EINVAL, "the destination is F16 [9]");
}
END_TEST

static int check_stats(size_t index, const struct lt_stats *s, const struct lt_error *failure,
		       void *arg)
{
	double count = (double[]){ 35, -EBADMSG, 1200000, 0, -ENOTSUP, 35, 12 }[index];

	ck_assert_uint_eq(index, (*(size_t *)arg)++);
	ck_assert_int_eq(failure ? failure->code : (int)s->count, (int)count);
	if (count > 0) {
		ck_assert(s->min == 0 && s->max == count - 1 && s->zeros == 1);
		ck_assert_double_eq_tol(s->mean, (count - 1) / 2, 1e-6);
		ck_assert_double_eq_tol(s->std, sqrt((count * count - 1) / 12), 1e-6);
	}
	return index == 6 ? 42 : 0;
}

START_TEST(statistics_go_on_past_a_damaged_tensor)
{
	struct blob members[] = { counting_npy(1500, 1000), counting_npy(5, 7),
				  counting_npy(1200, 1000), counting_npy(40, 1) };
	struct lt_tensor *small, *tensors[8];
	size_t next = 0;

	save("z", damaged(zip_blob(members, 4, _i ? ZSTD : STORED)));
	tensors[0] = tensors[7] = small = keep(open_tensor("z", "m1", NULL));
	tensors[1] = keep(open_tensor("z", "m0", NULL));
	tensors[2] = keep(open_tensor("z", "m2", NULL));
	tensors[3] = part(small, "[:0]");
	tensors[4] = MAKE(lt_tensor_new, LAYOUT(LT_C64, 1), HOST);
	tensors[5] = MAKE(lt_tensor_load, small, NULL);
	tensors[6] = part(tensors[2], "[0, :12]");
	ck_assert_int_eq(lt_tensors_stats(tensors, 8, check_stats, &next,
					  OPTS(lt_stats_opts, .flags = LT_STATS_HISTOGRAM), &err),
			 42);
	ck_assert_uint_eq(next, 7);
}
END_TEST

void add_tests(TCase *tests)
{
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
	tcase_add_test(tests, a_cast_needs_no_full_size_temporary);
#else
	(void)a_cast_needs_no_full_size_temporary;
#endif
	tcase_add_loop_test(tests, many_tensors_are_cast_side_by_side, 0, 4);
	tcase_add_test(tests, a_scan_casts_long_windows_in_order);
	tcase_add_test(tests, a_scan_cuts_rows_of_large_records_between_records);
	tcase_add_test(tests, packed_rows_must_be_whole_bytes_on_both_sides);
	tcase_add_loop_test(tests, a_whole_member_is_checked_through_any_view_and_a_part_is_not, 0,
			    4);
	tcase_add_test(tests, windows_on_a_compressed_member_do_not_each_decode_it_again);
	tcase_add_test(tests, destinations_may_interleave_but_not_overlap);
	tcase_add_loop_test(tests, a_tensor_looked_up_twice_may_go_to_one_destination, 0, 3);
	tcase_add_test(tests, the_items_dtype_comes_first_then_the_destinations_then_the_loads);
	tcase_add_test(tests, the_allocator_is_told_the_dtype_and_may_give_a_view);
	tcase_add_loop_test(tests, statistics_go_on_past_a_damaged_tensor, 0, 2);
}
