// SPDX-License-Identifier: MIT
/* Distributed checkpoints: the routes that their chunks take, and the views that only C has. */
#include "../../support/support.h"

#define ROWS ((size_t)1200)
#define COLUMNS ((size_t)1000)
#define BYTES (4 * ROWS * COLUMNS)

static const size_t cuts[][2] = { { 3, 1 }, { 1, 3 }, { 2, 2 } };
static char *values;

static struct lt_tensor *make(size_t layout, bool summed)
{
	struct dcp_matrix matrix = { "w",   LT_I32, ROWS, COLUMNS, cuts[layout][0], cuts[layout][1],
				     values };

	write_dcp(".", 3, &matrix, 1);
	if (summed)
		OK(lt_file_sum(".", NULL, &err));
	return keep(open_tensor(".", "w", NULL));
}

static void make_values(void)
{
	values = noise(BYTES, 1);
}

static void drop_values(void)
{
	drop_kept();
	free(values);
}

static void evict_all(void)
{
	make_cold("__0_0.distcp");
	make_cold("__1_0.distcp");
	make_cold("__2_0.distcp");
}

static struct lt_progress load_and_count(struct lt_tensor *source, const char *expected)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_tensor *result;
	struct lt_load *load;

	OK(lt_load_start(&load, &(struct lt_load_item){ .source = source }, 1, NULL, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	OK(lt_load_progress(&progress, load, &err));
	ck_assert_int_eq(lt_load_next(load, 0, NULL, &result, &err), 1);
	ck_assert(!memcmp(data_of(keep(result)), expected, lt_tensor_nbytes(source)));
	ck_assert_uint_eq(progress.bytes_done, lt_tensor_nbytes(source));
	ck_assert_uint_eq(progress.tensors_done, 1);
	lt_load_free(load);
	return progress;
}

START_TEST(each_chunk_is_read_once_and_directly_if_it_is_cold)
{
	struct lt_tensor *w = make((size_t)_i / 2, _i % 2);
	struct lt_progress progress = load_and_count(w, values);

	ck_assert_uint_lt(progress.bytes_read, BYTES * 11 / 10);
	evict_all();
	progress = load_and_count(w, values);
	ck_assert_uint_lt(progress.bytes_read, BYTES * 11 / 10);
	ck_assert_uint_eq(progress.bytes_direct, can_be_cold() ? progress.bytes_read : 0);
}
END_TEST

START_TEST(rows_cost_only_their_own_bytes)
{
	struct lt_tensor *rows = part(make((size_t)_i, false), "300:700");

	ck_assert_uint_lt(load_and_count(rows, values + COLUMNS * 4 * 300).bytes_read,
			  BYTES / 3 * 11 / 10);
}
END_TEST

START_TEST(bytes_can_be_cut_within_an_element)
{
	struct lt_tensor *flat =
		MAKE(lt_tensor_reshape, make((size_t)_i, false), &(int64_t){ -1 }, 1);
	struct lt_tensor *bytes = MAKE(lt_tensor_reinterpret, flat, LT_U8);

	load_and_count(part(bytes, "3:-2"), values + 3);
	load_and_count(part(bytes, "4001:4003"), values + 4001);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, make_values, drop_values);
	tcase_add_loop_test(tests, each_chunk_is_read_once_and_directly_if_it_is_cold, 0,
			    2 * ARRAY_SIZE(cuts));
	tcase_add_loop_test(tests, rows_cost_only_their_own_bytes, 0, ARRAY_SIZE(cuts));
	tcase_add_loop_test(tests, bytes_can_be_cut_within_an_element, 0, ARRAY_SIZE(cuts));
}
