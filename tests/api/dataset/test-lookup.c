// SPDX-License-Identifier: MIT
/* Samples by their indices. */
#include <fenv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../support/samples.h"
#include "../../support/saved.h"

#define ROWS ((size_t)2000)
#define WIDTH ((size_t)100)
#define INDICES(...) (int64_t[]){ __VA_ARGS__ }, sizeof((int64_t[]){ __VA_ARGS__ }) / 8

static struct lt_batch *read_samples(struct lt_dataset *set, const int64_t *indices, size_t count)
{
	struct lt_batch *batch;

	OK(lt_dataset_read(&batch, set, indices, count, NULL, &err));
	return batch;
}

static struct lt_dataset *open_summed(void)
{
	OK(lt_file_save("m.safetensors",
			ITEMS(AS("x", counting_tensor(LAYOUT(LT_U32, ROWS, WIDTH), 0))), NULL,
			&err));
	return dataset_of(FIELD(SHARDS(stored("m.safetensors", "x"))));
}

START_TEST(any_number_of_samples_come_in_the_order_given)
{
	struct lt_dataset *set;
	int64_t indices[100];

	if (_i == 2)
		forbid_syscall(SYS_process_vm_writev, -1, EPERM);
	save_counting(4, ROWS / 4, WIDTH);
	set = _i == 3 ? open_summed() : open_counting(NULL);
	if (_i == 1)
		make_all_cold();
	for (size_t count = 1; count <= ARRAY_SIZE(indices); count++) {
		struct lt_batch *batch;

		for (size_t i = 0; i < count; i++)
			indices[i] = (int64_t)((count * 499 + i / 2 * 731 + i % 2) % ROWS);
		batch = read_samples(set, indices, count);
		check_bytes(lt_batch_indices(batch), indices, count * sizeof(*indices));
		ck_assert_uint_eq(check_batch(batch), count);
	}
	lt_dataset_unref(set);
}
END_TEST

START_TEST(cached_samples_need_no_thread_whatever_the_rounding_mode)
{
	/* 2^24 + 1 is halfway between two floats, and goes to the even one. */
	const uint32_t values[] = { 0, (1 << 24) + 1, 2 };
	struct lt_tensor *t = npy("a.npy", "<u4", "(3,)", values, sizeof(values));
	struct lt_dataset *set = dataset_of(FIELD(SHARDS(t), .dtype = LT_F32));
	size_t threads = status_bytes("Threads:");
	struct lt_batch *batch;

	hold_warm("a.npy");
	fesetround(FE_UPWARD);
	batch = read_samples(set, INDICES(1));
	ck_assert_int_eq(fegetround(), FE_UPWARD);
	fesetround(FE_TONEAREST);
	ck_assert(*(const float *)data_of(lt_batch_tensor(batch, "x")) == 0x1p24F);
	ck_assert_uint_le(status_bytes("Threads:"), threads);
	release_warm();
	lt_batch_free(batch);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(a_subset_has_numbers_of_its_own)
{
	const int64_t chosen[] = { 1999, 5, 700 };
	struct lt_dataset *set, *subset;
	struct lt_batch *batch;

	save_counting(1, ROWS, WIDTH);
	set = open_counting(NULL);
	OK(lt_dataset_subset(&subset, set, npy("i.npy", "<i8", "(3,)", chosen, sizeof(chosen)),
			     &err));
	batch = read_samples(subset, INDICES(2, 0));
	check_bytes(lt_batch_indices(batch), (int64_t[]){ 700, 1999 }, 16);
	check_batch(batch);
	FAILS(lt_dataset_read(&batch, subset, INDICES(0, 3), NULL, &err), -ERANGE,
	      "there is no sample 3 among 3");
	FAILS(lt_dataset_read(&batch, subset, INDICES(-1), NULL, &err), -ERANGE, "no sample -1");
	FAILS(lt_dataset_read(&batch, subset, chosen, 0, NULL, &err), -EINVAL, "not 0");
	lt_dataset_unref(subset);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(a_sample_with_offsets_has_its_length)
{
	const uint8_t tokens[] = { 1, 2, 3, 4, 5, 6, 7 };
	const int32_t offsets[] = { 0, 2, 2, 7 };
	struct lt_dataset *set = dataset_of(
		FIELD(SHARDS(npy("t.npy", "|u1", "(7,)", tokens, sizeof(tokens))),
		      .offsets = LIST(npy("o.npy", "<i4", "(4,)", offsets, sizeof(offsets))),
		      .max_length = 4, .flags = _i ? LT_FIELD_PACKED : 0));

	for (int64_t i = 0; i < 3; i++) {
		struct lt_batch *batch = read_samples(set, &i, 1);
		struct lt_tensor *values = lt_batch_tensor(batch, "x");
		int64_t length = (int64_t[]){ 2, 0, 4 }[i];

		ck_assert_uint_eq(lt_tensor_rank(values), _i ? 1 : 2);
		ck_assert_int_eq(lt_tensor_shape(values)[!_i], length);
		ck_assert_int_eq(*(int64_t *)data_of(lt_batch_lengths(batch, "x")), length);
		check_bytes(data_of(values), tokens + offsets[i], (size_t)length);
		lt_batch_free(batch);
	}
	lt_dataset_unref(set);
}
END_TEST

/* One sample is read from the file, and four from its mapping. The rows are still there, or not. */
START_TEST(a_file_that_shrinks_is_an_error)
{
	int64_t first = _i & 1 ? 1900 : 0, indices[] = { first, first + 9, first + 2, first + 50 };
	size_t count = _i & 2 ? 4 : 1;
	struct lt_dataset *set;
	struct lt_batch *batch;

	save_counting(1, ROWS, WIDTH);
	set = open_counting(NULL);
	for (int i = 0; i < 300; i++)
		check_batch(read_samples(set, indices, count));
	ck_assert(!truncate("s0", ROWS * WIDTH * 2));
	for (int i = 0; i < 40; i++)
		FAILS(lt_dataset_read(&batch, set, indices, count, NULL, &err), -ESTALE,
		      "s0: tensor 'data': the file has been truncated");
	lt_dataset_unref(set);
}
END_TEST

START_TEST(a_block_is_checked_before_its_first_use_and_after_a_write)
{
	struct lt_dataset *set = open_summed();
	struct lt_batch *batch;

	for (int i = 0; i < 3; i++)
		check_batch(read_samples(set, INDICES(1000)));
	usleep(20000); /* so that the file's times move */
	flip_bit("m.safetensors", 4096 + 1000 * WIDTH * 4, 0);
	if (!_i) {
		lt_dataset_unref(set);
		set = dataset_of(FIELD(SHARDS(stored("m.safetensors", "x"))));
	}
	for (int i = 0; i < 3; i++)
		FAILS(lt_dataset_read(&batch, set, INDICES(1000), NULL, &err),
		      _i ? -ESTALE : -EBADMSG, "m.safetensors");
	lt_dataset_unref(set);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_number_of_samples_come_in_the_order_given, 0, 4);
	tcase_add_test(tests, cached_samples_need_no_thread_whatever_the_rounding_mode);
	tcase_add_test(tests, a_subset_has_numbers_of_its_own);
	tcase_add_loop_test(tests, a_sample_with_offsets_has_its_length, 0, 2);
	tcase_add_loop_test(tests, a_file_that_shrinks_is_an_error, 0, 4);
	tcase_add_loop_test(tests, a_block_is_checked_before_its_first_use_and_after_a_write, 0, 2);
}
