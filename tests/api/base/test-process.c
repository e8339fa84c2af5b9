// SPDX-License-Identifier: MIT
/* What shows only in a whole process: fork, memory use, and tensors past 4 GiB. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/support.h"

#define GiB (1024 * MiB)

START_TEST(a_fork_in_mid_load_harms_neither_side)
{
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_context *ctx;
	struct lt_load *load;
	size_t count, index;
	int status;

	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	make_cold("m");
	OK(lt_context_new(
		&ctx, OPTS(lt_context_opts, .engine = _i % 2 ? LT_ENGINE_THREADS : LT_ENGINE_AUTO),
		&err));
	items = open_items("m", &count, ctx);
	OK(lt_load_start(&load, items, count, NULL, &err));
	lt_load_wait(load, _i, NULL);

	if (!fork()) {
		FAILS(lt_load_next(load, LT_FOREVER, &index, &tensor, &err), -ECHILD,
		      "before a fork");
		lt_load_free(load);
		OK(lt_tensor_load(&tensor, items[10].source, NULL, &err));
		check_noise(data_of(tensor), awkward_sizes[10], 10);
		check_model("m", OPTS(lt_load_opts, .context = ctx), NULL, NULL);
		_exit(0);
	}
	for (size_t i = 0; i < count; i++) {
		ck_assert_int_eq(lt_load_next(load, LT_FOREVER, &index, &tensor, &err), 1);
		check_noise(data_of(tensor), awkward_sizes[index], index);
		lt_tensor_unref(tensor);
	}
	ck_assert(wait(&status) > 0 && !status);
	lt_load_free(load);
	free_items(items, count);
	lt_context_unref(ctx);
}
END_TEST

static double sum_of(const struct lt_tensor *t, const struct lt_compute_opts *opts)
{
	double total;

	OK(lt_item(&total, MAKE(lt_reduce, LT_REDUCE_SUM, t, NULL, 0, opts), opts, &err));
	return total;
}

START_TEST(a_forked_child_computes_with_workers_of_its_own)
{
	struct lt_compute_opts opts = { .size = sizeof(opts) };
	struct lt_tensor *ones;
	int status;

	OK(lt_context_new(&opts.context, OPTS(lt_context_opts, .threads = 3), &err));
	ones = MAKE(lt_full, LAYOUT(LT_F32, 3000000), (struct lt_device){ 0 }, lt_arg_real(1),
		    &opts);
	ck_assert(sum_of(ones, &opts) == 3000000);
	if (!fork())
		_exit(sum_of(ones, &opts) != 3000000);
	ck_assert(wait(&status) > 0 && !status && sum_of(ones, &opts) == 3000000);
	lt_context_unref(opts.context);
}
END_TEST

START_TEST(surviving_biases_do_not_hold_the_model)
{
	size_t sizes[40], count, index, before, total = 0;
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_load *load;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); total += sizes[i++])
		sizes[i] = i % 2 ? 3 * KiB : 9 * MiB;
	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	items = open_items("m", &count, NULL);
	OK(lt_load_start(&load, items, count, NULL, &err));
	while (lt_load_next(load, LT_FOREVER, &index, &tensor, &err) > 0)
		items[index].dest = tensor;

	before = status_bytes("RssAnon:");
	for (size_t i = 0; i < count; i += 2) {
		lt_tensor_unref(items[i].dest);
		items[i].dest = NULL;
	}
	ck_assert_uint_gt(before - status_bytes("RssAnon:"), total / 100 * 95);
	for (size_t i = 1; i < count; i += 2)
		check_noise(data_of(items[i].dest), sizes[i], i);
	lt_load_free(load);
	free_items(items, count);
}
END_TEST

/* The large tensor is a sparse file's zeros, but for these words, which hold their own offsets. */
static const uint64_t big = 4 * GiB + 8 * MiB,
		      marks[] = { 8,	       2 * GiB - 8, 2 * GiB,
				  4 * GiB - 8, 4 * GiB,	    4 * GiB + 8 * MiB - 8 };

static size_t count_marks(const uint64_t *words, uint64_t offset, uint64_t nbytes)
{
	size_t found = 0;

	for (uint64_t i = 0; i < nbytes / 8; i++) {
		if (words[i] && words[i] != offset + 8 * i)
			ck_abort_msg("wrong word at %ju", (uintmax_t)(offset + 8 * i));
		found += !!words[i];
	}
	return found;
}

START_TEST(a_tensor_over_4_gib_at_an_offset_over_4_gib_is_right)
{
	const uint64_t header = 248, pad = 4 * GiB + 8, start = 8 + header + pad;
	int fd = open("big", O_WRONLY | O_CREAT, 0600);
	struct lt_tensor *lazy, *t;
	struct lt_scan *scan;
	struct lt_span span;
	size_t found = 0;
	char json[256];

	snprintf(json, sizeof(json),
		 "{\"pad\":[\"U8\",[%ju],[0,%ju]],\"w\":[\"U64\",[%ju],[%ju,%ju]]}", pad, pad,
		 big / 8, pad, pad + big);
	ck_assert(write(fd, &header, 8) == 8 && dprintf(fd, "%-248s", json) == 248);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		ck_assert_int_eq(pwrite(fd, &marks[i], 8, (off_t)(start + marks[i])), 8);
	close(fd);
	lazy = open_tensor("big", "w", NULL);

	OK(lt_scan_start(&scan, &lazy, 1, NULL, &err));
	while (lt_scan_next(scan, LT_FOREVER, &span, &err) > 0)
		found += count_marks(span.data, span.offset, span.nbytes);
	lt_scan_free(scan);
	ck_assert_uint_eq(found, ARRAY_SIZE(marks));
	ck_assert_uint_lt(status_bytes("VmHWM:"), 128 * MiB);

	OK(lt_tensor_load(&t, lazy, NULL, &err));
	ck_assert_uint_eq(count_marks(data_of(t), 0, lt_tensor_nbytes(t)), ARRAY_SIZE(marks));
	ck_assert_uint_lt(status_bytes("VmHWM:"), big + 256 * MiB);
	lt_tensor_unref(t);

	OK(lt_tensor_map(&t, lazy, 0, &err));
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		ck_assert_uint_eq(((uint64_t *)data_of(t))[marks[i] / 8], marks[i]);
	lt_tensor_unref(t);
	lt_tensor_unref(lazy);
}
END_TEST

void add_tests(TCase *tests)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
	skip("sanitizers distort memory use, and do not support threads after a fork");
#endif
	tcase_add_loop_test(tests, a_fork_in_mid_load_harms_neither_side, 0, 6);
	tcase_add_test(tests, a_forked_child_computes_with_workers_of_its_own);
	tcase_add_test(tests, surviving_biases_do_not_hold_the_model);
	tcase_add_test(tests, a_tensor_over_4_gib_at_an_offset_over_4_gib_is_right);
}
