// SPDX-License-Identifier: MIT
/* Scans. */
#include "../../support/support.h"

static struct lt_scan *start(const char *path, size_t *count, uint64_t flags,
			     struct lt_context *ctx)
{
	struct lt_load_item *items = open_items(path, count, ctx);
	struct lt_tensor *tensors[32];
	struct lt_scan *scan;

	for (size_t i = 0; i < *count; i++)
		tensors[i] = items[i].source;
	OK(lt_scan_start(&scan, tensors, *count, OPTS(lt_scan_opts, .flags = flags), &err));
	free_items(items, *count);
	return scan;
}

/* Waits through the descriptor alone. */
static int poll_next(struct lt_scan *scan, struct lt_span *span)
{
	int ret;

	do
		ck_assert(readable(lt_scan_fd(scan, &err), 60000));
	while ((ret = lt_scan_next(scan, 0, span, &err)) == -EAGAIN);
	return ret;
}

static void check_awkward_scan(struct lt_scan *scan, size_t count, bool ordered)
{
	size_t got[32] = { 0 }, finished = 0;
	char *want[32] = { 0 };
	struct lt_span span;
	int ret;

	for (size_t i = 0; i < count; i++)
		want[i] = noise(awkward_sizes[i], i);
	while ((ret = poll_next(scan, &span)) > 0) {
		ck_assert(span.index < count && want[span.index]);
		ck_assert(!ordered || (span.index == finished && span.offset == got[span.index]));
		check_bytes(span.data, want[span.index] + span.offset, span.nbytes);
		got[span.index] += span.nbytes;
		ck_assert(span.last == (got[span.index] == awkward_sizes[span.index]));
		if (span.last) {
			free(want[span.index]);
			want[span.index] = NULL;
			finished++;
		}
	}
	OK(ret);
	ck_assert_uint_eq(finished, count);
	lt_scan_free(scan);
}

START_TEST(every_byte_is_lent_once)
{
	size_t count = _i < 2 ? ARRAY_SIZE(awkward_sizes) : 9;
	struct blob members[9];
	struct lt_scan *scan;
	char shape[32];

	for (size_t i = 0; _i >= 2 && i < count; i++) {
		char *data = noise(awkward_sizes[i], i);

		snprintf(shape, sizeof(shape), "(%zu,)", awkward_sizes[i]);
		members[i] = npy_blob("|u1", false, shape, data, awkward_sizes[i]);
		free(data);
	}
	save("m", _i < 2 ? model_blob(awkward_sizes, count) :
			   zip_blob(members, count, _i < 4 ? STORED : DEFLATED));
	scan = start("m", &count, _i % 2 ? LT_SCAN_ORDERED : 0, NULL);
	check_awkward_scan(scan, count, _i % 2);
}
END_TEST

START_TEST(a_fortran_array_is_lent_in_logical_order_through_many_windows)
{
	static const size_t shapes[][2] = { { 1700, 1500 }, { 800000, 3 }, { 2, 1300000 } };
	size_t count, done = 0, rows = shapes[_i % 3][0], columns = shapes[_i % 3][1];
	struct blob member = counting_npy(rows, columns);
	struct lt_context *ctx;
	struct lt_scan *scan;
	struct lt_span span;

	save("z", zip_blob(&member, 1, _i / 3 ? DEFLATED : STORED));
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .staging_bytes = 20 * MiB), &err));
	scan = start("z", &count, LT_SCAN_ORDERED, ctx);
	do {
		ck_assert_int_eq(poll_next(scan, &span), 1);
		ck_assert(span.offset == done && span.nbytes <= 4 * MiB);
		check_counting(span.data, span.offset, span.nbytes);
		done += span.nbytes;
	} while (!span.last);
	ck_assert_uint_eq(done, rows * columns * 4);
	lt_scan_free(scan);
	lt_context_unref(ctx);
}
END_TEST

/* Of 128 MiB or more, so they go through a scratch file. The first is damaged, near its end. */
START_TEST(large_fortran_arrays_follow_each_other_and_a_failure)
{
	struct blob members[] = { counting_npy(4100, 8200), counting_npy(4, 5),
				  counting_npy(33, 1020000) };
	struct blob zip = zip_blob(members, 3, STORED);
	size_t count, done = 0;
	struct lt_scan *scan;
	struct lt_span span;

	zip.data[127 * MiB] ^= 1;
	save("z", zip);
	scan = start("z", &count, LT_SCAN_ORDERED, NULL);
	FAILS(poll_next(scan, &span), -EBADMSG, "z: tensor 'm0': corrupt");
	ck_assert_uint_eq(span.index, 0);
	ck_assert(poll_next(scan, &span) == 1 && span.index == 1 && span.last);
	check_counting(span.data, 0, 80);
	do {
		ck_assert_int_eq(poll_next(scan, &span), 1);
		ck_assert(span.index == 2 && span.offset == done && span.nbytes <= 32 * MiB);
		check_counting(span.data, span.offset, span.nbytes);
		done += span.nbytes;
	} while (!span.last);
	ck_assert_uint_eq(done, (size_t)33 * 1020000 * 4);
	ck_assert_int_eq(poll_next(scan, &span), 0);
	lt_scan_free(scan);
}
END_TEST

START_TEST(a_damaged_tensor_ends_in_an_error_and_the_scan_goes_on)
{
	char *data = noise(9 * MiB, 0);
	struct blob members[] = { npy_blob("<f8", false, "(1179648,)", data, 9 * MiB),
				  counting_npy(4, 5) };
	struct blob zip = zip_blob(members, 2, _i ? DEFLATED : STORED);
	struct lt_scan *scan;
	struct lt_span span;
	size_t count;
	int ret;

	zip.data[MiB] ^= 1;
	save("z", zip);
	scan = start("z", &count, LT_SCAN_ORDERED, NULL);
	while ((ret = poll_next(scan, &span)) > 0)
		ck_assert(span.index == 0 && !span.last);
	FAILS(ret, -EBADMSG, "z: tensor 'm0': corrupt");
	ck_assert_uint_eq(span.index, 0);
	ck_assert(poll_next(scan, &span) == 1 && span.index == 1 && span.last);
	check_counting(span.data, 0, 80);
	ck_assert_int_eq(poll_next(scan, &span), 0);
	lt_scan_free(scan);

	scan = start("z", &count, LT_SCAN_NO_VERIFY, NULL);
	while ((ret = poll_next(scan, &span)) > 0)
		;
	OK(ret);
	lt_scan_free(scan);
	free(data);
}
END_TEST

START_TEST(stalled_consumers_starve_neither_scans_nor_loads)
{
	struct lt_scan *stalled[6], *scan;
	struct lt_context *ctx;
	struct lt_span span;
	size_t count;

	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .staging_bytes = 32 * MiB), &err));
	for (size_t i = 0; i < ARRAY_SIZE(stalled); i++) {
		stalled[i] = start("m", &count, LT_SCAN_ORDERED, ctx);
		ck_assert_int_eq(poll_next(stalled[i], &span), 1);
	}
	check_model("m", OPTS(lt_load_opts, .context = ctx), NULL, NULL);
	scan = start("m", &count, LT_SCAN_ORDERED, ctx);
	check_awkward_scan(scan, count, true);
	/* What was lent has not been touched meanwhile. */
	check_noise(span.data, span.nbytes, 0);
	for (size_t i = 0; i < ARRAY_SIZE(stalled); i++)
		lt_scan_free(stalled[i]);
	lt_context_unref(ctx);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_byte_is_lent_once, 0, 6);
	tcase_add_loop_test(tests, a_fortran_array_is_lent_in_logical_order_through_many_windows, 0,
			    6);
	tcase_add_test(tests, large_fortran_arrays_follow_each_other_and_a_failure);
	tcase_add_loop_test(tests, a_damaged_tensor_ends_in_an_error_and_the_scan_goes_on, 0, 2);
	tcase_add_test(tests, stalled_consumers_starve_neither_scans_nor_loads);
}
