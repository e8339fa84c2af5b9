// SPDX-License-Identifier: MIT
/* Reads from mounts that renumber files, move their times, or will not say what is cached. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/fixtures.h"
#include "mount.h"

#define ROWS 4096
#define WIDTH 1024
#define SIZE ((size_t)ROWS * WIDTH)

static void write_rows(const char *path, uint64_t seed)
{
	char *data = noise(SIZE, seed);

	save(path, npy_blob("|u1", false, "(4096, 1024)", data, SIZE));
	free(data);
}

static void set_time(const char *path, time_t seconds)
{
	ck_assert(!utimensat(AT_FDCWD, path, (struct timespec[]){ { seconds, 0 }, { seconds, 0 } },
			     0));
}

/* Whatever arrives must be the first content. */
static int load(struct lt_tensor *lazy, uint64_t flags)
{
	struct lt_tensor *t;
	int ret = lt_tensor_load(&t, lazy, OPTS(lt_load_opts, .flags = flags), &err);

	if (!ret)
		check_noise(data_of(keep(t)), SIZE, 1);
	return ret;
}

/* A tensor of "a.npy", whose descriptor has been closed. */
static struct lt_tensor *open_and_crowd_out(void)
{
	struct lt_context *ctx;
	struct lt_tensor *t;

	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .max_open_files = 1), &err));
	write_rows("b.npy", 2);
	t = keep(open_tensor("a.npy", "data", ctx));
	keep(open_tensor("b.npy", "data", ctx));
	lt_context_unref(ctx);
	return t;
}

static uint64_t fingerprint(const char *path)
{
	uint64_t found;

	lt_tensor_origin(keep(open_tensor(path, "data", NULL)), &found);
	return found;
}

START_TEST(a_renumbered_file_is_the_same_file_where_that_happens)
{
	static const struct {
		long type;
		uint64_t inode_shift, device_shift;
		int ret;
	} cases[] = {
		{ FUSE, 1000, 0, 0 },	   { FUSE, 1000, 1, 0 },       { NFS, 0, 1, 0 },
		{ NFS, 1000, 0, -ESTALE }, { EXT4, 1000, 0, -ESTALE }, { EXT4, 0, 1, -ESTALE }
	};
	struct lt_tensor *t;
	uint64_t before;

	mount.type = cases[_i].type;
	write_rows("a.npy", 1);
	before = fingerprint("a.npy");
	t = open_and_crowd_out();
	mount.inode_shift = cases[_i].inode_shift;
	mount.device_shift = cases[_i].device_shift;
	ck_assert_int_eq(load(t, 0), cases[_i].ret);
	ck_assert(cases[_i].ret || fingerprint("a.npy") == before);
}
END_TEST

START_TEST(a_replaced_file_is_not_taken_for_a_renumbered_one)
{
	enum { OTHER_MTIME, OTHER_CTIME, OTHER_END, OTHER_SUMS };
	struct lt_tensor *t;
	uint64_t before;

	mount = (struct mount){ .type = FUSE, .no_ctime = _i != OTHER_CTIME };
	write_rows("a.npy", 1);
	set_time("a.npy", 1000);
	if (_i == OTHER_SUMS)
		SUM("a.npy");
	before = fingerprint("a.npy");
	t = open_and_crowd_out();
	write_rows("new", 1);
	flip_bit("new", _i == OTHER_END ? size_of("new") - 1 : SIZE / 2 + 5000, 0);
	set_time("new", _i == OTHER_MTIME ? 1001 : 1000);
	ck_assert(!rename("new", "a.npy"));
	if (_i == OTHER_SUMS) {
		ck_assert_int_eq(load(t, 0), -EBADMSG);
		return;
	}
	FAILS(load(t, 0), -ESTALE, "has been replaced since it was opened");
	ck_assert_uint_ne(fingerprint("a.npy"), before);
}
END_TEST

START_TEST(only_checksums_overrule_a_new_time)
{
	struct lt_tensor *t, *unchecked, *view;

	write_rows("a.npy", 1);
	unchecked = keep(open_tensor("a.npy", "data", NULL));
	SUM("a.npy");
	t = _i ? open_and_crowd_out() : keep(open_tensor("a.npy", "data", NULL));
	set_time("a.npy", 1000);
	OK(load(t, 0));
	FAILS(load(unchecked, 0), -ESTALE, "has changed since it was opened");
	FAILS(load(t, LT_LOAD_NO_VERIFY), -ESTALE, "has changed since it was opened");
	FAILS(lt_tensor_map(&view, t, 0, &err), -ESTALE, "has changed since it was opened");
	OK(load(t, 0));
	flip_bit("a.npy", SIZE / 2 + 5000, 0);
	FAILS(load(t, 0), -ESTALE, "has changed since it was opened");
}
END_TEST

static struct lt_loader *new_loader(void)
{
	struct lt_field field = { .size = sizeof(field),
				  .name = "x",
				  .count = 1,
				  .shards = &(struct lt_tensor *){
					  keep(open_tensor("a.npy", "data", NULL)) } };
	struct lt_loader *loader;
	struct lt_dataset *set;

	OK(lt_dataset_new(&set, &field, 1, NULL, &err));
	OK(lt_loader_new(&loader, set,
			 OPTS(lt_loader_opts, .batch_size = 64, .order = LT_ORDER_SHUFFLE), &err));
	lt_dataset_unref(set);
	return loader;
}

/* Whatever arrives must be the first content. */
static int take_batches(struct lt_loader *loader, int count)
{
	char *rows = noise(SIZE, 1);
	struct lt_batch *batch;
	int ret = 1;

	while (count-- && (ret = lt_loader_next(loader, LT_FOREVER, &batch, &err)) >= 0) {
		if (!ret)
			continue;
		for (size_t i = 0; i < lt_batch_size(batch); i++)
			check_bytes((char *)data_of(lt_batch_tensor(batch, "x")) + i * WIDTH,
				    rows + lt_batch_indices(batch)[i] * WIDTH, WIDTH);
		lt_batch_free(batch);
	}
	free(rows);
	return ret < 0 ? ret : 0;
}

START_TEST(a_loader_outlasts_a_touch_and_not_a_write)
{
	struct lt_loader *loader;

	write_rows("a.npy", 1);
	SUM("a.npy");
	loader = new_loader();
	OK(take_batches(loader, 20));
	set_time("a.npy", 1000);
	OK(take_batches(loader, 20));
	flip_bit("a.npy", SIZE / 2 + 5000, 0);
	FAILS(take_batches(loader, 128), -ESTALE, "has changed since it was opened");
	lt_loader_free(loader);
}
END_TEST

static _Atomic size_t fetched;

/* A server's answer takes a while. Only a fetch has many threads to wait for it. */
static void wait_for_server(void)
{
	char name[16];

	prctl(PR_GET_NAME, name);
	fetched += !strcmp(name, "lt-read");
	usleep(200);
}

START_TEST(cold_reads_are_fetched_through_the_cache)
{
	struct lt_tensor *t;

	mount = (struct mount){ .type = _i % 2 ? NFS : FUSE,
				.blind = _i / 2,
				.before_read = wait_for_server };
	write_rows("a.npy", 1);
	t = keep(open_tensor("a.npy", "data", NULL));
	make_cold("a.npy");
	OK(load(t, 0));
	ck_assert_uint_eq(mount.direct_opens, 0);
	ck_assert(fetched || (!mount.blind && !can_be_cold()));
}
END_TEST

START_TEST(a_loader_that_is_told_nothing_fetches_while_reads_wait)
{
	struct lt_loader *loader;

	mount = (struct mount){ .type = FUSE, .blind = true, .before_read = wait_for_server };
	write_rows("a.npy", 1);
	loader = new_loader();
	OK(take_batches(loader, 32));
	lt_loader_free(loader);
	/* Rows that lie close together share a read. */
	ck_assert_uint_ge(fetched, 32 * 32);
}
END_TEST

START_TEST(a_file_is_mapped_where_no_mapping_is_shared)
{
	struct lt_tensor *t, *view;

	mount = (struct mount){ .type = FUSE, .no_shared_maps = true };
	write_rows("a.npy", 1);
	t = keep(open_tensor("a.npy", "data", NULL));
	check_noise(data_of(MAKE(lt_tensor_map, t, LT_MAP_PREFETCH)), SIZE, 1);
	FAILS(lt_tensor_map(&view, t, LT_MAP_SHARED_WRITE, &err), -ENODEV, "cannot map");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_renumbered_file_is_the_same_file_where_that_happens, 0, 6);
	tcase_add_loop_test(tests, a_replaced_file_is_not_taken_for_a_renumbered_one, 0, 4);
	tcase_add_loop_test(tests, only_checksums_overrule_a_new_time, 0, 2);
	tcase_add_test(tests, a_loader_outlasts_a_touch_and_not_a_write);
	tcase_add_loop_test(tests, cold_reads_are_fetched_through_the_cache, 0, 4);
	tcase_add_test(tests, a_loader_that_is_told_nothing_fetches_while_reads_wait);
	tcase_add_test(tests, a_file_is_mapped_where_no_mapping_is_shared);
}
