// SPDX-License-Identifier: MIT
/* Loading by name into the caller's arrays. */
#include "../../support/fixtures.h"

enum { LAYERS = 11, ROWS = 3, COLUMNS = 5 };

static struct lt_file *file;

static double value_at(int layer, int row, int column)
{
	return 100 * layer + 10 * row + column;
}

/* Matrices "h.N.w" of F64, and "net.ids" of I64. */
static void open_model(void)
{
	static double values[LAYERS][ROWS][COLUMNS];
	static int64_t ids[] = { 1, 2, 70000 };
	struct lt_save_item items[LAYERS + 1];
	char names[LAYERS][16];

	for (int i = 0; i < LAYERS; i++) {
		for (int n = 0; n < ROWS * COLUMNS; n++)
			values[i][n / COLUMNS][n % COLUMNS] = value_at(i, n / COLUMNS, n % COLUMNS);
		snprintf(names[i], sizeof(names[i]), "h.%d.w", i);
		items[i] =
			(struct lt_save_item){ .tensor = MAKE(lt_tensor_wrap, values[i],
							      sizeof(values[i]),
							      LAYOUT(LT_F64, ROWS, COLUMNS), NULL),
					       .name = names[i] };
	}
	items[LAYERS] = (struct lt_save_item){ .tensor = MAKE(lt_tensor_wrap, ids, sizeof(ids),
							      LAYOUT(LT_I64, 3), NULL),
					       .name = "net.ids" };
	OK(lt_file_save("m.safetensors", items, LAYERS + 1, NULL, &err));
	OK(lt_file_open(&file, "m.safetensors", NULL, &err));
}

static void close_model(void)
{
	lt_file_unref(file);
}

START_TEST(arrays_are_cast_stacked_and_transposed)
{
	float stack[LAYERS][ROWS][COLUMNS], turned[LAYERS][COLUMNS][ROWS];
	double one[ROWS][COLUMNS], one_turned[COLUMNS][ROWS];
	int32_t ids[4] = { [3] = -1 };
	const struct lt_array arrays[] = {
		{ "net.ids", ids, LT_I32, 1, { 3 }, 0 },
		{ "h.10.w", one, LT_F64, 2, { ROWS, COLUMNS }, 0 },
		{ "h.10.w", one_turned, LT_F64, 2, { COLUMNS, ROWS }, LT_ARRAY_TRANSPOSED },
		{ "h.*.w", stack, LT_F32, 3, { LAYERS, ROWS, COLUMNS }, LT_ARRAY_STACKED },
		{ "h.*.w",
		  turned,
		  LT_F32,
		  3,
		  { LAYERS, COLUMNS, ROWS },
		  LT_ARRAY_STACKED | LT_ARRAY_TRANSPOSED },
	};

	OK(lt_file_load_into(file, NULL, 0, NULL, &err));
	OK(lt_file_load_into(
		file, arrays, ARRAY_SIZE(arrays),
		_i ? OPTS(lt_load_opts, .flags = LT_LOAD_MAP, .dtype = LT_F16, .max_pending = 1) :
		     NULL,
		&err));
	check_bytes(ids, (int32_t[]){ 1, 2, 70000, -1 }, sizeof(ids));
	for (int n = 0; n < LAYERS * ROWS * COLUMNS; n++) {
		int layer = n / (ROWS * COLUMNS), row = n / COLUMNS % ROWS, column = n % COLUMNS;

		ck_assert(stack[layer][row][column] == value_at(layer, row, column));
		ck_assert(turned[layer][column][row] == value_at(layer, row, column));
		ck_assert(one[row][column] == value_at(10, row, column));
		ck_assert(one_turned[column][row] == value_at(10, row, column));
	}
}
END_TEST

static double good[ROWS][COLUMNS], other[LAYERS + 1][ROWS][COLUMNS];

static const struct {
	struct lt_array array;
	int code;
	const char *message;
} refusals[] = {
	{ { "w2", other, LT_F64, 0, { 0 }, 0 }, -ENOENT, "m.safetensors: no tensor is named 'w2'" },
	{ { "ids", other, LT_I64, 1, { 3 }, 0 }, -ENOENT, "but one is named 'net.ids'; see strip" },
	{ { "t.h.1.w", other, LT_I64, 1, { 3 }, 0 }, -ENOENT, "but one is named 'h.1.w'" },
	{ { "h.*.w", other, LT_F64, 3, { 12, 3, 5 }, LT_ARRAY_STACKED }, -ENOENT, "'h.11.w'" },
	{ { "h.1.w", other, LT_F64, 2, { 5, 3 }, 0 },
	  -EINVAL,
	  "m.safetensors: tensor 'h.1.w' has the shape [3, 5], and its array needs [5, 3]" },
	{ { "h.1.w", other, LT_F64, 2, { 3, 5 }, LT_ARRAY_TRANSPOSED },
	  -EINVAL,
	  "its array, being transposed, needs [5, 3]" },
	{ { "h.1.w", other, LT_F64, 1, { 15 }, 0 }, -EINVAL, "needs [15]" },
	{ { "h.1.w", other, LT_I64, 2, { 3, 5 }, 0 }, -EINVAL, "is F64, and its array is I64" },
	{ { "net.ids", other, LT_F32, 1, { 3 }, 0 }, -EINVAL, "is I64, and its array is F32" },
	{ { "h.0.w", good, LT_F64, 2, { 3, 5 }, 0 },
	  -EINVAL,
	  "'h.0.w': the destination overlaps the destination of tensor 'h.1.w'" },
	{ { "h.1.w", NULL, LT_F64, 2, { 3, 5 }, 0 }, -EINVAL, "for 'h.1.w': its data is NULL" },
	{ { NULL, other, LT_F64, 2, { 3, 5 }, 0 }, -EINVAL, "array 1 has no name" },
	{ { "h.1.w", other, LT_DTYPE_NONE, 2, { 3, 5 }, 0 }, -EINVAL, "dtype" },
	{ { "h.1.w", other, LT_F64, 1, { 3, 5 }, 0 }, -EINVAL, "more sizes than its rank of 1" },
	{ { "h.1.w", other, LT_F64, 9, { 3, 5 }, 0 }, -EINVAL, "must be from 0 to 8" },
	{ { "h.1.w", other, LT_F64, 1, { 3 }, LT_ARRAY_TRANSPOSED }, -EINVAL, "from 2 to 8" },
	{ { "h.1.w", other, LT_F64, 3, { 1, 3, 5 }, LT_ARRAY_STACKED }, -EINVAL, "has no '*'" },
	{ { "h.1.w", other, LT_F64, 2, { 3, 5 }, 1 }, -EINVAL, "flag" },
};

START_TEST(nothing_is_written_unless_every_array_agrees)
{
	static const double zeros[ARRAY_SIZE(other)][ROWS][COLUMNS];
	const struct lt_array arrays[] = { { "h.1.w", good, LT_F64, 2, { ROWS, COLUMNS }, 0 },
					   refusals[_i].array };

	FAILS(lt_file_load_into(file, arrays, 2, NULL, &err), refusals[_i].code,
	      refusals[_i].message);
	ck_assert_int_eq(lt_file_load_into(file, arrays, 2, NULL, NULL), refusals[_i].code);
	check_bytes(good, zeros, sizeof(good));
	check_bytes(other, zeros, sizeof(other));
}
END_TEST

START_TEST(a_value_that_does_not_fit_is_an_error)
{
	uint16_t ids[3];
	const struct lt_array array = { "net.ids", ids, LT_U16, 1, { 3 }, 0 };

	FAILS(lt_file_load_into(file, &array, 1, NULL, &err), -ERANGE, "70000");
	OK(lt_file_load_into(file, &array, 1, OPTS(lt_load_opts, .flags = LT_LOAD_SATURATE), &err));
	ck_assert_uint_eq(ids[2], UINT16_MAX);
}
END_TEST

START_TEST(damage_is_an_error)
{
	const struct lt_array array = { "h.*.w", other, LT_F64, 3, { 11, 3, 5 }, LT_ARRAY_STACKED };

	lt_file_unref(file);
	flip_bit("m.safetensors", size_of("m.safetensors") - 500, 0);
	OK(lt_file_open(&file, "m.safetensors", NULL, &err));
	FAILS(lt_file_load_into(file, &array, 1, NULL, &err), -EBADMSG, "checksum");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, open_model, close_model);
	tcase_add_loop_test(tests, arrays_are_cast_stacked_and_transposed, 0, 2);
	tcase_add_loop_test(tests, nothing_is_written_unless_every_array_agrees, 0,
			    ARRAY_SIZE(refusals));
	tcase_add_test(tests, a_value_that_does_not_fit_is_an_error);
	tcase_add_test(tests, damage_is_an_error);
}
