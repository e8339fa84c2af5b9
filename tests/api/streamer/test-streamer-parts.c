// SPDX-License-Identifier: MIT
/* Results that have dtypes of their own, or are joined from several tensors. */
#include "../../support/streamed.h"

#define AT(...)                      \
	{                            \
		.start = (int64_t[]) \
		{                    \
			__VA_ARGS__  \
		}                    \
	}

/* A lazy 6 by 8 matrix whose elements count from 0. */
static struct lt_tensor *counting(void)
{
	int16_t values[48];

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		values[i] = (int16_t)i;
	save("m.npy", npy_blob("<i2", false, "(6, 8)", values, sizeof(values)));
	return keep(open_tensor("m.npy", "data", NULL));
}

static int start(struct lt_tensor *const *tensors, size_t count, const struct lt_group_part *parts,
		 uint64_t flags)
{
	stop_streamer();
	return lt_streamer_new(
		&streamer, &(struct lt_group){ .tensors = tensors, .count = count }, 1,
		OPTS(lt_streamer_opts, .budget = MiB, .parts = parts, .flags = flags), &err);
}

/* Two groups take turns in room for one. The first swaps the matrix's halves, left and right. */
START_TEST(boxes_are_joined_and_each_result_has_its_dtype)
{
	struct lt_tensor *m = counting(), *results[2];
	struct lt_tensor *tensors[] = { part(m, "[:, 5:]"), part(m, "[2:, :5]"),
					part(m, "[:2, :5]"), part(m, "[1]"), m };
	struct lt_group_part parts[] = {
		{ .dtype = LT_F32 }, AT(2, 3), AT(0, 3), { .dtype = LT_I64 }, { .dtype = LT_U8 },
	};
	struct lt_group two[] = { { .tensors = tensors, .count = 4 },
				  { .tensors = tensors + 4, .count = 1 } };

	OK(lt_streamer_new(&streamer, two, 2,
			   OPTS(lt_streamer_opts, .budget = 4 * KiB, .parts = parts), &err));
	for (int pass = 0; pass < 2; pass++) {
		OK(lt_streamer_acquire(streamer, 0, LT_FOREVER, results, &err));
		ck_assert(lt_tensor_shape(results[0])[0] == 6 &&
			  lt_tensor_shape(results[0])[1] == 8);
		for (int i = 0; i < 48; i++)
			ck_assert_int_eq((int)((float *)data_of(results[0]))[i],
					 i / 8 * 8 + (i + 5) % 8);
		ck_assert_int_eq(((int64_t *)data_of(results[1]))[7], 15);
		release(0);
		OK(lt_streamer_acquire(streamer, 1, LT_FOREVER, results, &err));
		ck_assert_int_eq(((uint8_t *)data_of(results[0]))[47], 47);
		release(1);
	}
}
END_TEST

START_TEST(boxes_must_fill_their_result_once)
{
	struct lt_tensor *m = counting(), *row = part(m, "[:1]"), *result;
	struct lt_tensor *rows[] = { row, row, row };

#define PARTS(...) ((struct lt_group_part[]){ __VA_ARGS__ })
	FAILS(start(rows, 2, PARTS({ 0 }, AT(2, 0)), 0), -EINVAL, "its 2 parts have 16 elements");
	FAILS(start(rows, 2, PARTS({ 0 }, AT(-1, 0)), 0), -EINVAL, "cannot start at -1");
	FAILS(start(rows, 2, PARTS({ 0 }, AT(INT64_MAX, 0)), 0), -EINVAL, "cannot start at");
	FAILS(start(rows, 1, PARTS(AT(0, 0)), 0), -EINVAL, "its first part has a start");
	FAILS(start(rows, 1, PARTS({ .dtype = 999 }), 0), -EINVAL, "no dtype number 999");
	FAILS(start(rows, 1, PARTS({ .reserved = 1 }), 0), -EINVAL, "reserved");
	FAILS(start((struct lt_tensor *[]){ row, part(m, "[0]") }, 2, PARTS({ 0 }, AT(1)), 0),
	      -EINVAL, "it has 1 dimensions, and its result has 2");
	FAILS(start(rows, 2, PARTS({ 0 }, AT(1, 0)), LT_STREAMER_MAP), -ENOTSUP,
	      "cannot be mapped as a part");
	FAILS(start(rows, 3, PARTS({ 0 }, AT(2, 0), AT(2, 0)), 0), -EINVAL, "the same start");
	rows[0] = part(m, "[:2]");
	OK(start(rows, 3, PARTS({ 0 }, AT(1, 0), AT(3, 0)), 0));
	FAILS(lt_streamer_acquire(streamer, 0, LT_FOREVER, &result, &err), -EINVAL, "overlaps");
}
END_TEST

START_TEST(results_can_be_aligned_whatever_their_files_are)
{
	make_groups((size_t[]){ 3, 256 * KiB }, 2, NULL);
	START(.budget = MiB);
	ck_assert((uintptr_t)data_of(acquire(1)) % 64);
	START(.budget = MiB, .flags = LT_STREAMER_ALIGNED);
	ck_assert(!((uintptr_t)data_of(acquire(1)) % 64));
	FAILS(start(sources, 1, NULL, LT_STREAMER_ALIGNED | LT_STREAMER_MAP), -EINVAL,
	      "as aligned as");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, stop_streamer);
	tcase_add_test(tests, boxes_are_joined_and_each_result_has_its_dtype);
	tcase_add_test(tests, boxes_must_fill_their_result_once);
	tcase_add_test(tests, results_can_be_aligned_whatever_their_files_are);
}
