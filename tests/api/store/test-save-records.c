// SPDX-License-Identifier: MIT
/* Saves of a distributed checkpoint's data file. tests/python has PyTorch read them. */
#include "../../support/fixtures.h"
#include "../../support/saved.h"

#define RECORDS(offsets, ...) OPTS(lt_save_opts, .record_offsets = (offsets), __VA_ARGS__)

START_TEST(each_record_is_a_file_of_its_own)
{
	struct lt_tensor *square = counting_tensor(LAYOUT(LT_U32, 1500, 1500), 0);
	struct lt_layout opaque = { .size = sizeof(opaque), .dtype = LT_BYTES, .itemsize = 5 };
	struct lt_save_item items[] = {
		AS("opaque", MAKE(lt_tensor_new, &opaque, (struct lt_device){ 0 })),
		AS("whole", square),
		AS("empty", part(square, "[:0]")),
		AS("strided", part(square, "[::2, 1:]")),
		AS("scalar", part(square, "[3, 4]")),
	};
	uint64_t offsets[ARRAY_SIZE(items) + 1];
	size_t size;
	char *data;

	memcpy(data_of(items[0].tensor), "value", 5);
	OK(lt_file_save("new/any name", items, ARRAY_SIZE(items), RECORDS(offsets), &err));
	ck_assert_uint_gt(size_of("new/any name.ltsum"), 0);
	data = read_file("new/any name", &size);
	ck_assert_uint_eq(offsets[0], 0);
	ck_assert_uint_eq(offsets[1], 5);
	ck_assert_mem_eq(data, "value", 5);
	ck_assert_uint_eq(offsets[ARRAY_SIZE(items)], size);
	for (size_t i = 1; i < ARRAY_SIZE(items); i++) {
		size_t length = offsets[i + 1] - offsets[i];

		save(items[i].name,
		     (struct blob){ memcpy(malloc(length), data + offsets[i], length), length });
		check_verified(items[i].name, "zip");
		OK(read_as(LOAD, stored(items[i].name, NULL), items[i].tensor, 0));
	}
	free(data);
}
END_TEST

START_TEST(what_records_cannot_hold_is_refused)
{
	struct lt_save_item item = AS("x", noisy(LAYOUT(LT_F4, 2, 3), 1));
	uint64_t offsets[2];

	FAILS(lt_file_save("a", &item, 1, RECORDS(offsets), &err), -ENOTSUP, "pairs");
	item.tensor = noisy(LAYOUT(LT_Q8_0, 32), 1);
	FAILS(lt_file_save("a", &item, 1, RECORDS(offsets), &err), -ENOTSUP, "has no Q8_0");
	FAILS(lt_file_save("a", &item, 1, RECORDS(offsets, .shard_bytes = 1), &err), -ENOTSUP,
	      "shards");
	check_folder("");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, each_record_is_a_file_of_its_own);
	tcase_add_test(tests, what_records_cannot_hold_is_refused);
}
