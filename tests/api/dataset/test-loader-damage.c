// SPDX-License-Identifier: MIT
/* Files that shrink under a loader's mappings, and archive members that fail their CRC. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../support/samples.h"

#define ROWS ((size_t)2000)
#define WIDTH ((size_t)100)
#define BYTES (ROWS * WIDTH * 4)

/* The loader's threads start later, and inherit this. */
static void forbid_quick_copies(int error)
{
	if (error)
		forbid_syscall(SYS_process_vm_writev, -1, error);
}

/* The error that ends the epoch, or 0. */
static int run_epoch(struct lt_loader *loader)
{
	struct lt_batch *batch;
	int ret;

	while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &err)) > 0)
		lt_batch_free(batch);
	return ret;
}

/* A loader that checks no file for changes has only its copy to find out by. */
START_TEST(a_file_that_shrinks_is_an_error)
{
	struct lt_loader *loader;
	struct lt_dataset *set;
	struct lt_tensor *t;

	forbid_quick_copies((int[]){ 0, EPERM, ENOSYS }[_i / 4]);
	save_counting(1, ROWS, WIDTH);
	t = keep(open_tensor("s0", "data", NULL));
	set = dataset_of(FIELD(SHARDS(t), .dtype = _i & 1 ? LT_I32 : LT_U32));
	loader = LOADER(set, .batch_size = 600, .order = LT_ORDER_SHUFFLE, .depth = 1,
			.flags = _i & 2 ? LT_LOADER_IMMUTABLE : 0);
	ck_assert_uint_eq(check_epoch(loader), ROWS);
	await_ready(loader, 1);
	ck_assert(!truncate("s0", BYTES / 2));
	FAILS(run_epoch(loader), -ESTALE, "s0: tensor 'data': the file has been truncated");
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

/* Counting rows in a mapping that the library knows nothing of, in C or in Fortran order. */
static struct lt_tensor *own_mapping(bool fortran)
{
	struct lt_layout *layout = LAYOUT(LT_U32, ROWS, WIDTH);
	const int64_t strides[] = { 1, ROWS };
	uint32_t *values = counting(0, ROWS * WIDTH);
	void *data;
	int fd;

	for (size_t i = 0; fortran && i < ROWS * WIDTH; i++)
		values[i] = (uint32_t)(i % ROWS * WIDTH + i / ROWS);
	write_file("raw", values, BYTES);
	free(values);
	fd = open("raw", O_RDONLY | O_CLOEXEC);
	data = mmap(NULL, BYTES, PROT_READ, MAP_SHARED, fd, 0);
	ck_assert(data != MAP_FAILED && !close(fd));
	layout->strides = fortran ? strides : NULL;
	return MAKE(lt_tensor_wrap, data, BYTES, layout, NULL);
}

START_TEST(so_is_the_callers_own_mapping_of_one)
{
	struct lt_loader *loader;
	struct lt_dataset *set;

	forbid_quick_copies(_i & 4 ? EPERM : 0);
	set = dataset_of(FIELD(SHARDS(own_mapping(_i & 2)), .dtype = _i & 1 ? LT_I32 : LT_U32));
	loader = LOADER(set, .batch_size = 600, .depth = 1);
	ck_assert_uint_eq(check_epoch(loader), ROWS);
	await_ready(loader, 1);
	ck_assert(!truncate("raw", BYTES / 2));
	FAILS(run_epoch(loader), -ESTALE, "a mapping of a file that has been truncated");
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

/* With no system call for the rows, it cannot matter that they are all forbidden. */
START_TEST(an_unguarded_loader_copies_directly)
{
	struct lt_loader *loader;
	struct lt_dataset *set;

	forbid_quick_copies(EPERM);
	forbid_syscall(SYS_pipe2, -1, EPERM);
	set = dataset_of(FIELD(SHARDS(own_mapping(false))));
	loader = LOADER(set, .batch_size = 600, .flags = _i ? LT_LOADER_UNGUARDED : 0);
	if (_i)
		ck_assert_uint_eq(check_epoch(loader), ROWS);
	else
		FAILS(run_epoch(loader), -EPERM, "cannot copy its rows");
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

/* Two stored members of counting rows, of which "m1" has a flipped bit in its last row. */
static struct lt_tensor *member(const char *name, uint64_t flags)
{
	uint32_t *values = counting(0, ROWS * WIDTH);
	struct blob members[] = { npy_blob("<u4", false, "(2000, 100)", values, BYTES),
				  npy_blob("<u4", false, "(2000, 100)", values, BYTES) };
	struct blob zip = zip_blob(members, 2, STORED);
	char *last = memmem(zip.data + zip.size - BYTES, BYTES, values + ROWS * WIDTH - 4, 16);
	struct lt_tensor *t;
	struct lt_file *file;

	ck_assert_ptr_nonnull(last);
	*last ^= 1;
	free(values);
	save("a.npz", zip);
	OK(lt_file_open(&file, "a.npz", OPTS(lt_file_opts, .flags = flags), &err));
	t = MAKE(lt_file_tensor, file, name);
	lt_file_unref(file);
	return t;
}

START_TEST(a_damaged_member_fails_before_the_last_batch)
{
	struct lt_tensor *t = member("m1", 0);
	struct lt_dataset *set = dataset_of(
		_i & 1 ? FIELD(SHARDS(t)) : FIELD(SHARDS(part(t, "[:100]"), part(t, "[100:200]"))));

	/* The first has batches ready long before the check ends. The second finds it over. */
	for (int i = 0; i < 2; i++) {
		struct lt_loader *loader = LOADER(set, .batch_size = _i & 2 ? ROWS : 50);
		struct lt_batch *batch;
		int ret;

		do {
			ck_assert(readable(lt_loader_fd(loader, &err), -1));
			ret = lt_loader_next(loader, 0, &batch, &err);
			lt_batch_free(batch);
		} while (ret > 0);
		FAILS(ret, -EBADMSG, "a.npz: tensor 'm1': corrupt");
		ck_assert(status_of(loader).steps_left && !(i && status_of(loader).batches));
		FAILS(run_epoch(loader), -EBADMSG, "CRC-32");
		lt_loader_free(loader);
	}
	lt_dataset_unref(set);
}
END_TEST

/* Another member; checksums ignored; a small part of it; and a few of its samples. */
START_TEST(what_needs_no_check_is_delivered)
{
	struct lt_tensor *t = member(_i ? "m1" : "m0", _i == 1 ? LT_FILE_NO_VERIFY : 0);
	struct lt_dataset *set = dataset_of(FIELD(SHARDS(_i == 2 ? part(t, "[:100]") : t)));
	struct lt_loader *loader =
		LOADER(set, .batch_size = 50,
		       .indices = _i == 3 ? npy("i", "|u1", "(3,)", "\0\1\2", 3) : NULL);

	OK(run_epoch(loader));
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

/* Damage that comes later, behind a loader's back, shows that nothing reads the member again. */
START_TEST(a_member_is_checked_once)
{
	struct lt_dataset *set = dataset_of(FIELD(SHARDS(member("m0", 0))));

	for (int i = 0; i < 2; i++) {
		struct lt_loader *loader =
			LOADER(set, .batch_size = 50, .flags = LT_LOADER_IMMUTABLE);
		int fd = open("a.npz", O_WRONLY | O_CLOEXEC);

		OK(run_epoch(loader));
		ck_assert(pwrite(fd, "damage", 6, 5000) == 6 && !close(fd));
		OK(run_epoch(loader));
		lt_loader_free(loader);
	}
	lt_dataset_unref(set);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_file_that_shrinks_is_an_error, 0, 12);
	tcase_add_loop_test(tests, so_is_the_callers_own_mapping_of_one, 0, 8);
	tcase_add_loop_test(tests, an_unguarded_loader_copies_directly, 0, 2);
	tcase_add_loop_test(tests, a_damaged_member_fails_before_the_last_batch, 0, 4);
	tcase_add_loop_test(tests, what_needs_no_check_is_delivered, 0, 4);
	tcase_add_test(tests, a_member_is_checked_once);
}
