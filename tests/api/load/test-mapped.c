// SPDX-License-Identifier: MIT
/* Loads whose results are views of the file, and loads that wait for theirs to be taken. */
#include <unistd.h>

#include "../../support/fixtures.h"

#define MAPPED(...) OPTS(lt_load_opts, .flags = LT_LOAD_MAP, __VA_ARGS__)
#define COUNT ARRAY_SIZE(awkward_sizes)

static struct lt_progress progress = { .size = sizeof(progress) };
static struct lt_tensor *results[32];

/* Returns a bit for each item that fails. The others' results are kept. */
static uint32_t take_all(const struct lt_load_item *items, size_t count,
			 const struct lt_load_opts *opts)
{
	struct lt_tensor *tensor;
	struct lt_load *load;
	uint32_t failed = 0;
	size_t index;
	int ret;

	OK(lt_load_start(&load, items, count, opts, &err));
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &tensor, &err))) {
		failed |= (uint32_t)(ret < 0) << index;
		results[index] = ret < 0 ? NULL : keep(tensor);
	}
	OK(lt_load_progress(&progress, load, &err));
	lt_load_free(load);
	return failed;
}

static uint32_t take_file(const char *path, const struct lt_load_opts *opts)
{
	size_t count;
	struct lt_load_item *items = open_items(path, &count, NULL);
	uint32_t failed = take_all(items, count, opts);

	free_items(items, count);
	return failed;
}

static struct lt_mapping *mapping_of(size_t index)
{
	return lt_tensor_mapping(results[index], NULL, NULL);
}

START_TEST(results_share_one_mapping_and_keep_their_writes)
{
	struct lt_mapping *first = NULL;

	save("m", model_blob(awkward_sizes, COUNT));
	if (_i)
		SUM("m");
	for (int round = 0; round < 2; round++) {
		struct lt_mapping *map = NULL;

		ck_assert_uint_eq(take_file("m", MAPPED()), 0);
		for (size_t i = 0; i < COUNT; i++) {
			if (!awkward_sizes[i])
				continue;
			map = map ? map : mapping_of(i);
			ck_assert(map && map != first && mapping_of(i) == map);
			ck_assert(lt_tensor_is_writable(results[i]));
			check_noise(data_of(results[i]), awkward_sizes[i], i);
			memset(data_of(results[i]), 0xee, awkward_sizes[i]);
		}
		ck_assert_uint_eq(progress.bytes_done, progress.bytes_total);
		ck_assert(_i ? progress.bytes_read >= progress.bytes_total : !progress.bytes_read);
		first = map;
	}
}
END_TEST

START_TEST(what_cannot_be_mapped_is_loaded)
{
	size_t size;
	char *values = pattern(LT_F32, 1000, &size), *doubles = pattern(LT_F64, 1000, &size);
	struct lt_tensor *t;

	save("m", npy_blob("<f4", false, "(1000,)", values, 4000));
	for (int padding = 0; !padding || size_of("odd") % 4 == 0; padding++)
		save("odd", typed_blob(LT_F32, 1000, values, 4000, 1, padding));
	save("swapped", counting_npy(30, 1));
	PACK("m", "m.ltz");
	t = keep(open_tensor("m", "data", NULL));

	struct lt_load_item items[] = {
		{ .source = t },
		{ .source = t },
		{ .source = part(t, "10:20") },
		{ .source = t, .dtype = LT_F64 },
		{ .source = part(t, "::999") },
		{ .source = keep(open_tensor("odd", "t0", NULL)) },
		{ .source = keep(open_tensor("m.ltz", "data", NULL)) },
		{ .source = keep(open_tensor("swapped", "data", NULL)) },
		{ .source = t,
		  .dest = MAKE(lt_tensor_new, LAYOUT(LT_F32, 1000), (struct lt_device){ 0 }) },
	};

	ck_assert_uint_eq(take_all(items, ARRAY_SIZE(items), MAPPED()), 0);
	ck_assert(mapping_of(0) && data_of(results[1]) == data_of(results[0]));
	for (size_t i = 2; i < ARRAY_SIZE(items); i++)
		ck_assert_msg(!mapping_of(i), "item %zu is mapped", i);
	check_bytes(data_of(results[0]), values, 4000);
	check_bytes(data_of(results[2]), values + 40, 40);
	check_bytes(data_of(results[3]), doubles, 8000);
	check_bytes((char *)data_of(results[4]) + 4, values + 3996, 4);
	check_bytes(data_of(results[5]), values, 4000);
	check_bytes(data_of(results[6]), values, 4000);
	check_counting(data_of(results[7]), 0, lt_tensor_nbytes(results[7]));
	check_bytes(data_of(results[8]), values, 4000);
	free(values);
	free(doubles);
}
END_TEST

START_TEST(checksums_are_checked_before_a_view_is_given)
{
	const size_t sizes[] = { 5 * MiB, 9 * MiB, 5 * MiB };

	save("m", model_blob(sizes, 3));
	SUM("m");
	flip_bit("m", 10 * MiB, 2);
	if (_i)
		make_cold("m");
	ck_assert_uint_eq(take_file("m", MAPPED()), 1 << 1);
	ck_assert(strstr(err.message, "'t1'"));
	ck_assert_uint_eq(progress.bytes_direct, 0);
	check_noise(data_of(results[2]), sizes[2], 2);
	ck_assert_uint_eq(
		take_file("m", OPTS(lt_load_opts, .flags = LT_LOAD_MAP | LT_LOAD_NO_VERIFY)), 0);
}
END_TEST

START_TEST(a_file_that_has_shrunk_gives_no_view)
{
	const size_t sizes[] = { MiB, MiB };
	struct lt_load_item *items;
	size_t count;

	save("m", model_blob(sizes, 2));
	items = open_items("m", &count, NULL);
	OK(truncate("m", MiB));
	ck_assert_uint_eq(take_all(items, count, MAPPED()), 3);
	ck_assert_int_eq(err.code, -ESTALE);
	free_items(items, count);
}
END_TEST

START_TEST(the_pages_arrive_after_the_load_has_been_freed)
{
	const size_t sizes[] = { 9 * MiB, 100, 30 * MiB };
	size_t size;

	save("m", model_blob(sizes, 3));
	size = size_of("m");
	make_cold("m");
	ck_assert_uint_eq(take_file("m", MAPPED()), 0);
	for (int i = 0; i < 2000 && cached_bytes("m", size) < size; i++)
		usleep(10000);
	ck_assert_uint_ge(cached_bytes("m", size), size);
}
END_TEST

START_TEST(pins_copy_nothing_and_end_with_their_views)
{
	const size_t sizes[] = { 2 * MiB, 100, 2 * MiB };
	size_t anonymous;

	save("m", model_blob(sizes, 3));
	ck_assert_uint_eq(take_file("m", MAPPED()), 0);
	anonymous = status_bytes("RssAnon:");
	ck_assert_uint_eq(take_file("m", OPTS(lt_load_opts, .flags = LT_LOAD_MAP | LT_LOAD_PIN)),
			  0);
	ck_assert_uint_ge(status_bytes("VmLck:"), 4 * MiB);
	ck_assert_uint_lt(status_bytes("RssAnon:"), anonymous + 2 * MiB);
	check_noise(data_of(results[2]), sizes[2], 2);
	drop_kept();
	ck_assert_uint_eq(status_bytes("VmLck:"), 0);
}
END_TEST

START_TEST(a_dropped_view_gives_back_what_was_written_to_it)
{
	const size_t sizes[] = { 100, 32 * MiB, 100 };
	struct lt_tensor *before, *after;
	size_t anonymous;

	save("m", model_blob(sizes, 3));
	ck_assert_uint_eq(take_file("m", MAPPED()), 0);
	for (size_t i = 0; i < 3; i++)
		memset(data_of(results[i]), 7, sizes[i]);
	before = lt_tensor_ref(results[0]);
	after = lt_tensor_ref(results[2]);
	anonymous = status_bytes("RssAnon:");
	drop_kept();
	ck_assert_uint_lt(status_bytes("RssAnon:"), anonymous - 28 * MiB);
	ck_assert_int_eq(((char *)data_of(keep(before)))[99], 7);
	ck_assert_int_eq(((char *)data_of(keep(after)))[0], 7);
}
END_TEST

/* Plain, checked, packed, and in one compressed stream whose checksum is at its end. */
START_TEST(a_load_waits_for_its_results_to_be_taken)
{
	size_t sizes[30], count, index, taken = 0;
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	const char *path = "m";
	struct lt_context *ctx;
	struct lt_load *load;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		sizes[i] = MiB;
	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	if (_i == 1)
		SUM("m");
	else if (_i == 2)
		PACK("m", path = "m.ltz");
	else if (_i == 3)
		path = zstd_file("m", ZST_CHECKED);
	OK(lt_context_new(&ctx,
			  OPTS(lt_context_opts, .threads = 2, .io_depth = 2, .chunk_bytes = MiB),
			  &err));
	items = open_items(path, &count, ctx);
	OK(lt_load_start(&load, items, count, OPTS(lt_load_opts, .max_pending = 2 * MiB), &err));
	FAILS(lt_load_wait(load, 0, &err), -EINVAL, "max_pending");
	while (lt_load_next(load, LT_FOREVER, &index, &tensor, &err) > 0) {
		check_noise(data_of(tensor), MiB, index);
		lt_tensor_unref(tensor);
		usleep(taken++ ? 0 : 200000);
		OK(lt_load_progress(&progress, load, &err));
		ck_assert_uint_le(progress.bytes_done, (taken + 12) * MiB);
	}
	ck_assert_uint_eq(taken, count);
	lt_load_free(load);
	free_items(items, count);
	lt_context_unref(ctx);
}
END_TEST

START_TEST(a_pin_needs_a_mapping)
{
	struct lt_load *load;

	FAILS(lt_load_start(&load, NULL, 0, OPTS(lt_load_opts, .flags = LT_LOAD_PIN), &err),
	      -EINVAL, "LT_LOAD_MAP");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, results_share_one_mapping_and_keep_their_writes, 0, 2);
	tcase_add_test(tests, what_cannot_be_mapped_is_loaded);
	tcase_add_loop_test(tests, checksums_are_checked_before_a_view_is_given, 0, 2);
	tcase_add_test(tests, a_file_that_has_shrunk_gives_no_view);
	tcase_add_test(tests, the_pages_arrive_after_the_load_has_been_freed);
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
	tcase_add_test(tests, pins_copy_nothing_and_end_with_their_views);
#else
	(void)pins_copy_nothing_and_end_with_their_views;
#endif
	tcase_add_test(tests, a_dropped_view_gives_back_what_was_written_to_it);
	tcase_add_loop_test(tests, a_load_waits_for_its_results_to_be_taken, 0, 4);
	tcase_add_test(tests, a_pin_needs_a_mapping);
}
