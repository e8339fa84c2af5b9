// SPDX-License-Identifier: MIT
/* Everything that goes through a read engine. Built once for each, as ENGINE. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../support/support.h"

#define SIZE (40 * MiB + 123)
/* Some kernels reclaim idle pages at any time, so what must be cached is read up to this often. */
#define TRIES 5

static struct lt_context *ctx;

static void make_context(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE), &err));
}

static void drop_context(void)
{
	lt_context_unref(ctx);
}

static void save_cold(const char *path, struct blob blob)
{
	save(path, blob);
	make_cold(path);
}

START_TEST(cold_bytes_go_around_the_cache_and_warm_ones_come_from_it)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_load_opts *opts = OPTS(lt_load_opts, .context = ctx);

	save_cold("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	check_model("m", opts, &progress, NULL);
	ck_assert_uint_gt(progress.bytes_direct, progress.bytes_total / 2);
	ck_assert_uint_lt(progress.bytes_read, progress.bytes_total + MiB);
	ck_assert_uint_lt(cached_bytes("m", progress.bytes_total), progress.bytes_total / 2);

	opts->flags = LT_LOAD_KEEP_CACHED;
	for (int tries = 0; cached_bytes("m", progress.bytes_total) < progress.bytes_total;
	     tries++) {
		ck_assert_msg(tries < TRIES, "it does not stay in the cache");
		check_model("m", opts, &progress, NULL);
		ck_assert_uint_eq(progress.bytes_direct, 0);
	}
	hold_warm("m");
	opts->flags = 0;
	check_model("m", opts, &progress, NULL);
	ck_assert_uint_eq(progress.bytes_direct, 0);
}
END_TEST

START_TEST(routing_works_where_mincore_does_not)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_mapping *map;
	uint64_t nbytes;

	forbid_syscall(SYS_mincore, -1, EPERM);
	save("m", model_blob(awkward_sizes, ARRAY_SIZE(awkward_sizes)));
	hold_warm("m");
	check_model("m", OPTS(lt_load_opts, .context = ctx), &progress, NULL);
	ck_assert_uint_eq(progress.bytes_direct, 0);
	release_warm();
	make_cold("m");
	check_model("m", OPTS(lt_load_opts, .context = ctx), &progress, NULL);
	ck_assert_uint_gt(progress.bytes_direct, 0);

	OK(lt_mapping_open(&map, "m", 0, LT_TO_END, NULL, &err));
	FAILS(lt_mapping_resident(&nbytes, map, 0, LT_TO_END, &err), -EPERM,
	      "m: Linux reports residency only");
	lt_mapping_unref(map);
}
END_TEST

START_TEST(direct_reads_stay_within_the_callers_buffer)
{
	/* The data starts at 128 in the file, so only the first is congruent to it. */
	size_t shift = (size_t[]){ 128, 0, 1, 4095 }[_i], size = 9 * MiB + 77,
	       room = size + 12 * KiB;
	char *data = noise(size, 7), *want = noise(room, 8), *buf = aligned_alloc(4096, 10 * MiB);
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_load_item item = { 0 };
	struct lt_load *load;

	save_cold("a", npy_blob("|u1", false, "(9437261,)", data, size));
	item.source = open_tensor("a", "data", ctx);
	memcpy(buf, want, room);
	memcpy(want + 4096 + shift, data, size);
	OK(lt_tensor_wrap(&item.dest, buf + 4096 + shift, size, LAYOUT(LT_U8, (int64_t)size), NULL,
			  &err));
	OK(lt_load_start(&load, &item, 1, NULL, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	OK(lt_load_progress(&progress, load, &err));
	ck_assert_uint_gt(progress.bytes_direct, 0);
	check_bytes(buf, want, room);

	lt_load_free(load);
	lt_tensor_unref(item.source);
	lt_tensor_unref(item.dest);
	free(buf);
	free(want);
	free(data);
}
END_TEST

START_TEST(misaligned_members_are_checked_swapped_and_aligned)
{
	/* One column is stored as C order is, so this takes the extent route. */
	struct blob members[] = { counting_npy(3, 1), counting_npy(2500000, 1),
				  counting_npy(70000, 1) };
	struct lt_tensor *tensors[3];
	struct lt_load_item *items;
	struct lt_scan *scan;
	struct lt_span span;
	size_t count, total = 0;
	int ret;

	save_cold("z", zip_blob(members, 3, STORED));
	items = open_items("z", &count, ctx);
	for (size_t i = 0; i < count; i++) {
		tensors[i] = items[i].source;
		OK(lt_tensor_load(&items[i].dest, tensors[i], NULL, &err));
		ck_assert_uint_eq((uintptr_t)data_of(items[i].dest) % 4, 0);
		check_counting(data_of(items[i].dest), 0, lt_tensor_nbytes(tensors[i]));
	}
	OK(lt_scan_start(&scan, tensors, count, NULL, &err));
	for (; (ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0; total += span.nbytes) {
		ck_assert_uint_eq((uintptr_t)span.data % 4, 0);
		check_counting(span.data, span.offset, span.nbytes);
	}
	OK(ret);
	ck_assert_uint_eq(total, (size_t)4 * 2570003);
	lt_scan_free(scan);
	free_items(items, count);
}
END_TEST

START_TEST(freeing_a_load_drains_its_reads)
{
	struct lt_load_item item = { 0 };
	struct lt_load *load;
	char *buf = aligned_alloc(4096, 41 * MiB), *data = noise(SIZE, 0);

	save_cold("a", npy_blob("|u1", false, "(41943163,)", data, SIZE));
	item.source = open_tensor("a", "data", ctx);
	OK(lt_tensor_wrap(&item.dest, buf + 128, SIZE, LAYOUT(LT_U8, SIZE), NULL, &err));
	memset(data, 0, SIZE);
	for (int delay = 0; delay < 8; delay++) {
		OK(lt_load_start(&load, &item, 1, NULL, &err));
		lt_load_wait(load, delay, NULL);
		lt_load_free(load);
		memset(buf, 0, SIZE);
		usleep(20000);
		check_bytes(buf, data, SIZE);
	}
	lt_tensor_unref(item.source);
	lt_tensor_unref(item.dest);
	free(data);
	free(buf);
}
END_TEST

START_TEST(a_truncated_file_is_an_error)
{
	struct lt_tensor *lazy, *out;

	save_cold("m", model_blob((size_t[]){ SIZE }, 1));
	lazy = open_tensor("m", "t0", ctx);
	ck_assert(!truncate("m", 20 * MiB + 1));
	FAILS(lt_tensor_load(&out, lazy, OPTS(lt_load_opts, .flags = _i ? LT_LOAD_KEEP_CACHED : 0),
			     &err),
	      -ESTALE, "m: tensor 't0': the file has been truncated");
	lt_tensor_unref(lazy);
}
END_TEST

static struct lt_mapping *map_cold_file(void)
{
	struct lt_mapping *map;

	save_cold("f", (struct blob){ noise(SIZE, 3), SIZE });
	OK(lt_mapping_open(&map, "f", 100, LT_TO_END, OPTS(lt_mapping_opts, .context = ctx), &err));
	return map;
}

static uint64_t resident(struct lt_mapping *map, uint64_t offset, uint64_t length)
{
	uint64_t nbytes;

	OK(lt_mapping_resident(&nbytes, map, offset, length, &err));
	return nbytes;
}

START_TEST(a_prefetch_ends_with_the_range_resident_and_eviction_undoes_it)
{
	struct lt_mapping *map = map_cold_file();
	struct lt_prefetch *prefetch;

	if (_i) /* as on Linux before 5.14; a ring's own calls are not filtered */
		forbid_syscall(SYS_madvise, MADV_POPULATE_READ, EINVAL);
	if (_i == 2) /* and in a strict container */
		forbid_syscall(SYS_process_vm_writev, -1, EPERM);
	ck_assert_uint_eq(resident(map, 0, LT_TO_END), 0);
	for (int tries = 0; resident(map, 25 * MiB + 1, 5 * MiB + 3) != 5 * MiB + 3; tries++) {
		ck_assert_msg(tries < TRIES, "the range is not resident");
		OK(lt_prefetch_start(&prefetch, map, 25 * MiB + 1, 5 * MiB + 3, &err));
		OK(lt_prefetch_wait(prefetch, LT_FOREVER, &err));
		lt_prefetch_free(prefetch);
	}
	ck_assert_uint_eq(resident(map, 0, 8 * MiB), 0);

	for (int tries = 0;
	     cached_bytes("f", SIZE) != SIZE || resident(map, 0, LT_TO_END) != SIZE - 100;
	     tries++) {
		ck_assert_msg(tries < TRIES, "the file is not resident");
		OK(lt_prefetch_start(&prefetch, map, 0, LT_TO_END, &err));
		ck_assert(readable(lt_prefetch_fd(prefetch, &err), 60000));
		OK(lt_prefetch_wait(prefetch, 0, &err));
		lt_prefetch_free(prefetch);
	}
	check_noise((char *)lt_mapping_data(map) - 100, SIZE, 3);

	OK(lt_mapping_pin(map, 9 * MiB, 10, &err));
	/* In steps that never cover a huge page. */
	for (uint64_t at = 0; at < SIZE - 100; at += MiB)
		OK(lt_mapping_evict(map, at, at + 2 * MiB < SIZE ? MiB : LT_TO_END, &err));
	ck_assert_uint_eq(resident(map, 9 * MiB, 10), 10);
	ck_assert_uint_le(cached_bytes("f", SIZE), 4 * MiB);
	lt_mapping_unref(map);
}
END_TEST

START_TEST(a_prefetch_can_be_dropped_or_fail_without_a_signal)
{
	struct lt_mapping *map = map_cold_file();
	struct lt_prefetch *prefetch;

	OK(lt_prefetch_start(&prefetch, map, 0, LT_TO_END, &err));
	lt_prefetch_free(prefetch);
	FAILS(lt_prefetch_start(&prefetch, map, 1, SIZE - 100, &err), -ERANGE, "not within");
	OK(lt_prefetch_start(&prefetch, map, 5, 0, &err));
	OK(lt_prefetch_wait(prefetch, 0, &err));
	lt_prefetch_free(prefetch);

	ck_assert(!truncate("f", 30 * MiB));
	OK(lt_prefetch_start(&prefetch, map, 0, LT_TO_END, &err));
	lt_mapping_unref(map);
	FAILS(lt_prefetch_wait(prefetch, LT_FOREVER, &err), -ESTALE,
	      "f: the file has been truncated");
	lt_prefetch_free(prefetch);
}
END_TEST

void add_tests(TCase *tests)
{
	if (lt_context_new(&ctx, OPTS(lt_context_opts, .engine = ENGINE), &err))
		skip(err.message);
	drop_context();
	if (!can_be_cold())
		skip("this filesystem has no direct I/O, or keeps files in memory");
	tcase_add_checked_fixture(tests, make_context, drop_context);
	tcase_add_test(tests, cold_bytes_go_around_the_cache_and_warm_ones_come_from_it);
	tcase_add_test(tests, routing_works_where_mincore_does_not);
	tcase_add_loop_test(tests, direct_reads_stay_within_the_callers_buffer, 0, 4);
	tcase_add_test(tests, misaligned_members_are_checked_swapped_and_aligned);
	tcase_add_test(tests, freeing_a_load_drains_its_reads);
	tcase_add_loop_test(tests, a_truncated_file_is_an_error, 0, 2);
	tcase_add_loop_test(tests, a_prefetch_ends_with_the_range_resident_and_eviction_undoes_it,
			    0, 3);
	tcase_add_test(tests, a_prefetch_can_be_dropped_or_fail_without_a_signal);
}
