// SPDX-License-Identifier: MIT
/* Loads to the host from the page cache. Cold ones are in test-cold.c. */
#include <pthread.h>

#include "../../support/support.h"

static const int methods[] = { STORED, DEFLATED, ZSTD };

START_TEST(tensors_of_every_size_load_and_are_counted)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(awkward_sizes); i++)
		total += awkward_sizes[i];
	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	hold_warm("m");
	check_model("m", NULL, &progress, NULL);
	ck_assert(progress.tensors_done == ARRAY_SIZE(awkward_sizes) &&
		  progress.tensors_total == progress.tensors_done);
	ck_assert(progress.bytes_done == total && progress.bytes_total == total &&
		  progress.bytes_read == total);
	ck_assert_uint_eq(progress.bytes_direct, 0);
}
END_TEST

START_TEST(thousands_of_small_tensors_load)
{
	size_t sizes[3000];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		sizes[i] = i * 7919 % 6000;
	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	check_model("m", NULL, NULL, NULL);
}
END_TEST

START_TEST(a_load_of_nothing_is_over_at_once)
{
	struct lt_load *load;

	OK(lt_load_start(&load, NULL, 0, NULL, &err));
	ck_assert(readable(lt_load_fd(load, &err), 0));
	OK(lt_load_wait(load, 0, &err));
	ck_assert_int_eq(lt_load_next(load, 0, NULL, NULL, &err), 0);
	lt_load_free(load);
}
END_TEST

START_TEST(fortran_big_endian_arrays_come_out_plain)
{
	static const size_t shapes[][2] = { { 1500, 1100 }, { 400000, 3 }, { 3, 400000 } };
	size_t rows = shapes[_i % 3][0], columns = shapes[_i % 3][1];
	struct blob member = counting_npy(rows, columns);
	struct lt_tensor *lazy, *loaded;

	save("z", zip_blob(&member, 1, methods[_i / 3]));
	lazy = open_tensor("z", "m0", NULL);
	OK(lt_tensor_load(&loaded, lazy, NULL, &err));
	ck_assert_uint_eq(lt_tensor_flags(loaded), LT_TENSOR_WRITABLE | LT_TENSOR_CONTIGUOUS);
	check_counting(data_of(loaded), 0, rows * columns * 4);
	lt_tensor_unref(loaded);
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(dates_from_a_misaligned_member_come_out_aligned)
{
	char *data = noise(MiB, 0);
	struct blob member = npy_blob("<M8[ns]", false, "(131072,)", data, MiB);
	struct lt_tensor *lazy, *loaded;

	save("z", zip_blob(&member, 1, STORED));
	lazy = open_tensor("z", "m0", NULL);
	OK(lt_tensor_load(&loaded, lazy, NULL, &err));
	ck_assert(lt_tensor_itemsize(loaded) == 8 && (uintptr_t)data_of(loaded) % 8 == 0);
	check_bytes(data_of(loaded), data, MiB);
	lt_tensor_unref(loaded);
	lt_tensor_unref(lazy);
	free(data);
}
END_TEST

/* Random strides that do not overlap: the dimensions in any order, with gaps. Returns the span. */
static size_t scramble(int64_t *strides, const int64_t *shape, uint32_t rank, unsigned int *seed)
{
	size_t span = 1;

	memset(strides, 0, rank * sizeof(*strides));
	for (uint32_t placed = 0; placed < rank;) {
		uint32_t i = (uint32_t)rand_r(seed) % rank;

		if (strides[i])
			continue;
		strides[i] =
			(int64_t)span + (rand_r(seed) % 3 ? 0 : rand_r(seed) % (placed ? 700 : 2));
		span = (size_t)(strides[i] * shape[i]);
		placed++;
	}
	return span;
}

START_TEST(any_strides_copy_to_any_strides)
{
	unsigned int seed = (unsigned int)_i;
	uint32_t rank = 1 + (uint32_t)_i % 4;
	size_t item = (size_t[]){ 1, 2, 4, 8, 16, 3, 24 }[_i % 7], numel = 1, span[2];
	int64_t shape[4], strides[2][4];
	struct lt_layout layout = { sizeof(layout), LT_BYTES, rank, shape, NULL, item };
	struct lt_tensor *tensors[2];
	struct lt_load *load;
	char *data[2], *want;

	for (uint32_t i = 0; i < rank; i++)
		numel *= (size_t)(shape[i] = 1 + rand_r(&seed) %
							 (int[]){ 400000, 900, 70, 16 }[rank - 1]);
	for (int i = 0; i < 2; i++) {
		span[i] = scramble(strides[i], shape, rank, &seed) * item;
		if (!i && _i % 5 == 0)
			strides[0][0] = 0; /* a source may repeat itself */
		data[i] = noise(span[i], (uint64_t)i);
		layout.strides = strides[i];
		OK(lt_tensor_wrap(&tensors[i], data[i], span[i], &layout, NULL, &err));
	}
	want = noise(span[1], 1);
	for (size_t n = 0; n < numel; n++) {
		size_t from = 0, to = 0;

		for (size_t i = 0, rest = n; i < rank; rest /= (size_t)shape[i++]) {
			from += rest % (size_t)shape[i] * (size_t)strides[0][i];
			to += rest % (size_t)shape[i] * (size_t)strides[1][i];
		}
		memcpy(want + to * item, data[0] + from * item, item);
	}

	OK(lt_load_start(&load, &(struct lt_load_item){ .source = tensors[0], .dest = tensors[1] },
			 1, NULL, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);
	check_bytes(data[1], want, span[1]);
	for (int i = 0; i < 2; i++) {
		lt_tensor_unref(tensors[i]);
		free(data[i]);
	}
	free(want);
}
END_TEST

START_TEST(unfit_destinations_are_refused_before_anything_is_written)
{
	struct lt_layout *overlapping = LAYOUT(LT_U8, 4, 4);
	struct lt_load_item item = { 0 };
	struct lt_load *load;
	char buf[64];

	save("a.npy", npy_blob("|u1", false, "(4, 4)", "0123456789abcdef", 16));
	item.source = open_tensor("a.npy", "data", NULL);
	overlapping->strides = (int64_t[]){ 3, 1 };
	struct {
		struct lt_layout *layout;
		uint64_t flags;
		const char *why;
	} cases[] = {
		{ LAYOUT(LT_U8, 16), 0,
		  "a.npy: tensor 'data': it is U8 [4, 4] of 16 bytes, and the destination is U8 [16]" },
		{ LAYOUT(LT_I8, 4, 4), 0, "the destination is I8 [4, 4]" },
		{ LAYOUT(LT_U8, 4, 4), LT_WRAP_READ_ONLY, "the destination is read-only" },
		{ overlapping, 0, "overlap each other" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		OK(lt_tensor_wrap(&item.dest, buf, 64, cases[i].layout,
				  OPTS(lt_wrap_opts, .flags = cases[i].flags), &err));
		FAILS(lt_load_start(&load, &item, 1, NULL, &err), -EINVAL, cases[i].why);
		lt_tensor_unref(item.dest);
	}
	item.dest = item.source;
	FAILS(lt_load_start(&load, &item, 1, NULL, &err), -EINVAL, "the destination is lazy");
	lt_tensor_unref(item.source);

	OK(lt_tensor_wrap(&item.source, buf, 16, LAYOUT(LT_U8, 16), NULL, &err));
	OK(lt_tensor_wrap(&item.dest, buf + 15, 16, LAYOUT(LT_U8, 16), NULL, &err));
	FAILS(lt_load_start(&load, &item, 1, NULL, &err), -EINVAL, "overlaps the source");
	lt_tensor_unref(item.source);
	lt_tensor_unref(item.dest);
}
END_TEST

static int allocate(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
		    enum lt_dtype dtype, void *arg)
{
	int *left = arg;

	if (!(*left)--)
		return -ENOSPC;
	return lt_tensor_new(out, LAYOUT(LT_U8, lt_tensor_shape(source)[0]),
			     (struct lt_device){ 0 }, NULL);
}

START_TEST(tied_items_load_once_and_the_allocator_is_asked_once)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	int left = 2;
	struct lt_load_opts *opts =
		OPTS(lt_load_opts, .alloc = _i ? allocate : NULL, .alloc_arg = &left);
	struct lt_tensor *out[4] = { 0 }, *tensor;
	struct lt_load_item *two, items[4];
	struct lt_load *load;
	size_t count, index;

	save("m", model_blob((size_t[]){ 5000, 70 }, 2));
	two = open_items("m", &count, NULL);
	items[0] = items[2] = items[3] = two[0];
	items[1] = two[1];
	OK(lt_load_start(&load, items, 4, opts, &err));
	while (lt_load_next(load, LT_FOREVER, &index, &tensor, &err) > 0)
		out[index] = tensor;
	OK(lt_load_progress(&progress, load, &err));
	lt_load_free(load);

	ck_assert(progress.tensors_done == 4 && progress.bytes_read == 5070);
	ck_assert(data_of(out[0]) == data_of(out[2]) && data_of(out[0]) == data_of(out[3]));
	for (size_t i = 0; i < 4; i++) {
		check_noise(data_of(out[i]), i == 1 ? 70 : 5000, i == 1);
		lt_tensor_unref(out[i]);
	}
	ck_assert_int_eq(left, _i ? 0 : 2);
	left = 1;
	if (_i)
		FAILS(lt_load_start(&load, items, 4, opts, &err), -ENOSPC,
		      "m: tensor 't1': the allocator failed");
	free_items(two, count);
}
END_TEST

START_TEST(a_damaged_member_fails_alone)
{
	char *data = noise(9 * MiB, 0);
	struct blob members[] = {
		npy_blob("|u1", false, "(100,)", data, 100),
		npy_blob("<u4", _i / 3, "(2304, 1024)", data, 9 * MiB),
		npy_blob("|u1", false, "(100,)", data, 100),
	};
	struct blob zip = zip_blob(members, 3, methods[_i % 3]);
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_load *load;
	size_t count, index;

	zip.data[zip.size / 2] ^= 4;
	save("z", zip);
	items = open_items("z", &count, NULL);
	OK(lt_load_start(&load, items, count, NULL, &err));
	FAILS(lt_load_wait(load, LT_FOREVER, &err), -EBADMSG, "z: tensor 'm1': corrupt");
	for (int i = 0; i < 3; i++) {
		int ret = lt_load_next(load, 0, &index, &tensor, &err);

		ck_assert_int_eq(ret, index == 1 ? -EBADMSG : 1);
		ck_assert(index == 1 ? !tensor : !memcmp(data_of(tensor), data, 100));
		lt_tensor_unref(tensor);
	}
	lt_load_free(load);

	/* Noise does not compress, so the flip is in a literal, and only the checksum knows. */
	OK(lt_tensor_load(&items[1].dest, items[1].source,
			  OPTS(lt_load_opts, .flags = LT_LOAD_NO_VERIFY), &err));
	free_items(items, count);
	free(data);
}
END_TEST

START_TEST(a_load_can_be_polled_and_cancelled_at_any_point)
{
	struct lt_context *ctx;
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_load *load;
	size_t count, index, sizes[40], cancelled = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		sizes[i] = MiB + i;
	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 1, .io_depth = 1), &err));
	items = open_items("m", &count, ctx);

	for (size_t stop = 0; stop < count; stop += 3) {
		size_t seen = 0;

		OK(lt_load_start(&load, items, count, NULL, &err));
		while (seen < count) {
			int ret;

			if (seen == stop)
				lt_load_cancel(load);
			ck_assert(readable(lt_load_fd(load, &err), 60000));
			ret = lt_load_next(load, 0, &index, &tensor, &err);
			if (ret > 0)
				check_noise(data_of(tensor), sizes[index], index);
			else
				FAILS(ret, -ECANCELED, "m: tensor 't");
			cancelled += ret < 0;
			seen++;
			lt_tensor_unref(tensor);
		}
		ck_assert_int_eq(lt_load_next(load, 0, &index, &tensor, &err), 0);
		ck_assert_uint_eq(index, SIZE_MAX);
		lt_load_free(load);

		OK(lt_load_start(&load, items, count, NULL, &err));
		for (seen = 0; seen < stop; seen++)
			ck_assert_int_eq(lt_load_next(load, LT_FOREVER, NULL, NULL, &err), 1);
		lt_load_free(load);
	}
	ck_assert_uint_gt(cancelled, 0);
	free_items(items, count);
	lt_context_unref(ctx);
}
END_TEST

static void *load_model(void *ctx)
{
	for (int i = 0; i < 3; i++)
		check_model("m", OPTS(lt_load_opts, .context = ctx), NULL, NULL);
	return NULL;
}

START_TEST(many_threads_share_the_smallest_staging)
{
	struct lt_context *ctx;
	pthread_t threads[6];

	save("m", model_blob(awkward_sizes, 9));
	OK(lt_context_new(
		&ctx,
		OPTS(lt_context_opts, .staging_bytes = 16 * MiB, .threads = 4, .max_open_files = 1),
		&err));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(!pthread_create(&threads[i], NULL, load_model, ctx));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert(!pthread_join(threads[i], NULL));
	lt_context_unref(ctx);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, tensors_of_every_size_load_and_are_counted);
	tcase_add_test(tests, thousands_of_small_tensors_load);
	tcase_add_test(tests, a_load_of_nothing_is_over_at_once);
	tcase_add_loop_test(tests, fortran_big_endian_arrays_come_out_plain, 0, 9);
	tcase_add_test(tests, dates_from_a_misaligned_member_come_out_aligned);
	tcase_add_loop_test(tests, any_strides_copy_to_any_strides, 0, 56);
	tcase_add_test(tests, unfit_destinations_are_refused_before_anything_is_written);
	tcase_add_loop_test(tests, tied_items_load_once_and_the_allocator_is_asked_once, 0, 2);
	tcase_add_loop_test(tests, a_damaged_member_fails_alone, 0, 6);
	tcase_add_test(tests, a_load_can_be_polled_and_cancelled_at_any_point);
	tcase_add_test(tests, many_threads_share_the_smallest_staging);
}
