// SPDX-License-Identifier: MIT
/* Tensor handles. */
#include "../../support/support.h"

static void count_release(void *arg)
{
	++*(int *)arg;
}

START_TEST(a_new_tensor_describes_itself)
{
	struct lt_tensor *t;

	OK(lt_tensor_new(&t, LAYOUT(LT_F32, 2, 3, 4), (struct lt_device){ 0 }, &err));
	ck_assert_int_eq(lt_tensor_dtype(t), LT_F32);
	ck_assert_uint_eq(lt_tensor_rank(t), 3);
	check_bytes(lt_tensor_shape(t), (int64_t[]){ 2, 3, 4 }, 24);
	check_bytes(lt_tensor_strides(t), (int64_t[]){ 12, 4, 1 }, 24);
	ck_assert(lt_tensor_numel(t) == 24 && lt_tensor_itemsize(t) == 4 &&
		  lt_tensor_nbytes(t) == 96);
	ck_assert_uint_eq(lt_tensor_flags(t), LT_TENSOR_WRITABLE | LT_TENSOR_CONTIGUOUS);
	ck_assert_int_eq(lt_tensor_device(t).type, LT_DEVICE_CPU);
	ck_assert_str_eq(lt_tensor_name(t).data, "");
	memset(data_of(t), 1, 96);
	FAILS(lt_tensor_fence(t, NULL, &err), -EINVAL, "only GPU and pinned");
	lt_tensor_unref(t);

	OK(lt_tensor_new(&t, LAYOUT(LT_F6_E2M3, 2, 6), (struct lt_device){ 0 }, &err));
	ck_assert(lt_tensor_itemsize(t) == 0 && lt_tensor_nbytes(t) == 9);
	lt_tensor_unref(t);
	OK(lt_tensor_new(&t, LAYOUT(LT_F64, INT64_MAX, INT64_MAX, 0), (struct lt_device){ 0 },
			 &err));
	ck_assert_uint_eq(lt_tensor_nbytes(t), 0);
	lt_tensor_unref(t);
}
END_TEST

START_TEST(impossible_layouts_are_refused)
{
	struct lt_layout *strided = LAYOUT(LT_F32, 4, 4);
	struct lt_device cpu = { 0 };
	struct lt_tensor *t;
	char buf[64];

	FAILS(lt_tensor_new(&t, LAYOUT(LT_F32, -1), cpu, &err), -EINVAL, "negative");
	FAILS(lt_tensor_new(&t, LAYOUT(LT_F32, 1L << 31, 1L << 31), cpu, &err), -EINVAL,
	      "too large");
	FAILS(lt_tensor_new(&t, LAYOUT(LT_F4, 3), cpu, &err), -EINVAL, "whole number of bytes");
	FAILS(lt_tensor_new(&t, LAYOUT(LT_BYTES, 3), cpu, &err), -EINVAL, "needs an itemsize");
	FAILS(lt_tensor_new(&t, LAYOUT(LT_DTYPE_NONE, 3), cpu, &err), -EINVAL, "no dtype");
	FAILS(lt_tensor_new(&t, LAYOUT(LT_U8, 1L << 60), cpu, &err), -ENOMEM, "out of memory");
	strided->strides = (int64_t[]){ 5, 1 };
	FAILS(lt_tensor_wrap(&t, buf, 64, strided, NULL, &err), -EINVAL,
	      "F32 [4, 4] needs 76 bytes, and the buffer has 64");
	strided->strides = (int64_t[]){ INT64_MAX / 2, 1 };
	FAILS(lt_tensor_wrap(&t, buf, 64, strided, NULL, &err), -EINVAL, "reach too far");
}
END_TEST

START_TEST(wrapped_memory_is_released_with_the_last_reference)
{
	int released = 0;
	struct lt_wrap_opts *opts = OPTS(lt_wrap_opts, .release = count_release,
					 .release_arg = &released, .flags = LT_WRAP_READ_ONLY);
	struct lt_tensor *t;
	char buf[8];

	FAILS(lt_tensor_wrap(&t, buf, 8, LAYOUT(LT_U8, 9), opts, &err), -EINVAL, "needs 9 bytes");
	OK(lt_tensor_wrap(&t, buf, 8, LAYOUT(LT_U8, 8), opts, &err));
	ck_assert_ptr_eq(data_of(t), buf);
	ck_assert_uint_eq(lt_tensor_flags(t), LT_TENSOR_CONTIGUOUS);
	lt_tensor_unref(lt_tensor_ref(t));
	ck_assert_int_eq(released, 0);
	lt_tensor_unref(t);
	ck_assert_int_eq(released, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_new_tensor_describes_itself);
	tcase_add_test(tests, impossible_layouts_are_refused);
	tcase_add_test(tests, wrapped_memory_is_released_with_the_last_reference);
}
