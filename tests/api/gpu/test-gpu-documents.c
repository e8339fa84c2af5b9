// SPDX-License-Identifier: MIT
/* Batches of documents hold the same on the host and on a GPU. It runs in the GPU kit. */
#include "../../support/gpu.h"

#define END 2
#define NO (-100)
#define EXTRAS (LT_EXTRA_POSITIONS | LT_EXTRA_LABELS | LT_EXTRA_MASK)
#define PAD                                   \
	{                                     \
		.dtype = LT_I64, .integer = 9 \
	}

static uint16_t tokens[] = { 11, 12, END, 21, 22, 23, END, 31, END, END };
static int32_t offsets[] = { 500, 503, 503, 507, 509, 510 };

/* The first batch of two samples. */
static const struct form {
	struct lt_field field;
	size_t rows;
	int64_t values[12], positions[12], labels[12], mask[12], cu_seqlens[7];
	uint64_t runs, longest;
} forms[] = {
	{ { .window = 5, .extras = EXTRAS | LT_EXTRA_CU_SEQLENS },
	  10,
	  { 11, 12, END, 21, 22, 23, END, 31, END, END },
	  { 0, 1, 2, 0, 1, 0, 1, 0, 1, 0 },
	  { NO, 12, END, NO, 22, NO, END, NO, END, NO },
	  { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 },
	  { 0, 3, 5, 7, 9, 10 },
	  5,
	  3 },
	{ { .window = 3,
	    .stride = 2,
	    .row_offset = 1,
	    .extras = EXTRAS,
	    .end_token = { .dtype = LT_I64, .integer = END } },
	  6,
	  { 12, END, 21, 21, 22, 23 },
	  { 0, 1, 0, 0, 1, 2 },
	  { 12, END, NO, NO, 22, 23 },
	  { 1, 1, 1, 1, 1, 1 },
	  .longest = 3 },
	{ { .window = 6,
	    .flags = LT_FIELD_WHOLE,
	    .pad = PAD,
	    .extras = EXTRAS | LT_EXTRA_CU_SEQLENS },
	  12,
	  { 21, 22, 23, END, 31, END, 11, 12, END, END, 9, 9 },
	  { 0, 1, 2, 3, 0, 1, 0, 1, 2, 0, 0, 1 },
	  { NO, 22, 23, END, NO, END, NO, 12, END, NO, NO, NO },
	  { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0 },
	  { 0, 4, 6, 9, 10, 12 },
	  5,
	  4 },
	{ { .flags = LT_FIELD_PAD_LEFT, .pad = PAD, .pad_multiple = 4, .extras = EXTRAS },
	  8,
	  { 9, 11, 12, END, 9, 9, 9, 9 },
	  { 0, 0, 1, 2, 0, 1, 2, 3 },
	  { NO, NO, 12, END, NO, NO, NO, NO },
	  { 0, 1, 1, 1, 0, 0, 0, 0 },
	  .longest = 4 },
	{ { .flags = LT_FIELD_PACKED, .extras = EXTRAS | LT_EXTRA_CU_SEQLENS },
	  3,
	  { 11, 12, END },
	  { 0, 1, 2 },
	  { NO, 12, END },
	  { 1, 1, 1 },
	  { 0, 3 },
	  1,
	  3 },
};

static void check(const struct lt_tensor *t, struct lt_device device, enum lt_dtype dtype,
		  const int64_t *want, size_t count)
{
	union {
		uint16_t u16[12];
		int32_t i32[12];
		int64_t i64[12];
	} got;

	ck_assert(t && lt_tensor_device(t).type == device.type && lt_tensor_dtype(t) == dtype);
	ck_assert_uint_eq(lt_tensor_numel(t), count);
	if (device.type == LT_DEVICE_CUDA)
		fetch(&got, t);
	else
		memcpy(&got, data_of(t), lt_tensor_nbytes(t));
	for (size_t i = 0; i < count; i++)
		ck_assert_int_eq(dtype == LT_U16 ? got.u16[i] :
				 dtype == LT_I32 ? got.i32[i] :
						   got.i64[i],
				 want[i]);
}

static void check_form(const struct form *form, struct lt_device device, enum lt_dtype dtype)
{
	struct lt_tensor *values =
		MAKE(lt_tensor_wrap, tokens, sizeof(tokens), LAYOUT(LT_U16, 10), NULL);
	struct lt_tensor *bounds =
		MAKE(lt_tensor_wrap, offsets, sizeof(offsets), LAYOUT(LT_I32, 6), NULL);
	struct lt_field field = form->field;
	struct lt_loader *loader;
	struct lt_dataset *set;
	struct lt_batch *b;

	field.size = sizeof(field);
	field.name = "x";
	field.shards = &values;
	field.offsets = field.end_token.dtype ? NULL : &bounds;
	field.count = 1;
	field.dtype = dtype;
	OK(lt_dataset_new(&set, &field, 1, OPTS(lt_dataset_opts, .context = ctx), &err));
	OK(lt_loader_new(&loader, set, OPTS(lt_loader_opts, .batch_size = 2, .device = device),
			 &err));
	ck_assert_msg(lt_loader_next(loader, LT_FOREVER, &b, &err) == 1, "%s", err.message);
	check(lt_batch_tensor(b, "x"), device, dtype, form->values, form->rows);
	check(lt_batch_extra(b, "x", LT_EXTRA_POSITIONS), device, LT_I64, form->positions,
	      form->rows);
	check(lt_batch_extra(b, "x", LT_EXTRA_LABELS), device, LT_I64, form->labels, form->rows);
	check(lt_batch_extra(b, "x", LT_EXTRA_MASK), device, LT_I64, form->mask, form->rows);
	if (form->runs)
		check(lt_batch_extra(b, "x", LT_EXTRA_CU_SEQLENS), device, LT_I32, form->cu_seqlens,
		      form->runs + 1);
	else
		ck_assert_ptr_null(lt_batch_extra(b, "x", LT_EXTRA_CU_SEQLENS));
	ck_assert_uint_eq(lt_batch_max_seqlen(b, "x"), form->longest);
	ck_assert_ptr_null(lt_batch_extra(b, "y", LT_EXTRA_MASK));
	lt_batch_free(b);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}

/* As I64 the GPU widens the tokens, while the host works from the stored ones. */
START_TEST(each_form_on_each_device)
{
	struct lt_device devices[] = { CPU, GPU, { LT_DEVICE_PINNED, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		check_form(&forms[_i], devices[i], LT_U16);
		check_form(&forms[_i], devices[i], LT_I64);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, each_form_on_each_device, 0, ARRAY_SIZE(forms));
}
