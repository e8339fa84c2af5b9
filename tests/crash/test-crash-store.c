// SPDX-License-Identifier: MIT
/* Appending, packing, unpacking and summing, with a fault at each of their calls. */
#include <sys/stat.h>
#include <unistd.h>

#include "faults.h"
#include "versions.h"

#define ROWS "d/rows.npy"
#define ROW 1000
#define WHOLE (CREATE | WRITE | SYNC | CLOSE | RENAME | REMOVE | MKDIR)

static const struct growth {
	int rows; /* at the start; -1 for no file */
	bool had_sums;
	uint64_t flags;
} growths[] = {
	{ -1, false, 0 },
	{ 2, true, 0 },
	{ 2, false, 0 },
	{ 2, true, LT_APPEND_NO_CHECKSUMS },
	{ 2, true, LT_APPEND_REPLACE },
}, *growth;

/* Each row has its own place in this, so that no two are alike. */
static char *stream;
static uint64_t append_flags;
static int append_count;

static int append(void)
{
	struct lt_appender *a;
	struct lt_tensor *rows;
	int ret = lt_appender_open(
		&a, ROWS, LAYOUT(LT_U8, ROW),
		OPTS(lt_appender_opts, .context = context(), .flags = append_flags), &err);

	if (ret)
		return ret;
	for (int i = 0; i < append_count && !ret; i++) {
		if (lt_tensor_wrap(&rows, stream + lt_appender_rows(a) * ROW, ROW,
				   LAYOUT(LT_U8, ROW), NULL, NULL))
			abort();
		ret = lt_appender_write(a, rows, &err);
		lt_tensor_unref(rows);
	}
	if (!ret)
		ret = lt_appender_commit(a, &err);
	lt_appender_free(a);
	return ret;
}

/* Returns how many rows a reader finds, all of them right; -1 for no file. */
static int count_rows(void)
{
	struct lt_tensor *lazy, *t;
	struct lt_file *file;
	const char *shape;
	size_t size, rows;
	char *bytes;

	if (access(ROWS, F_OK))
		return -1;
	ENSURE(!lt_file_open(&file, ROWS, OPTS(lt_file_opts, .context = context()), &err));
	ENSURE(!lt_file_tensor_at(&lazy, file, 0, &err));
	ENSURE(!lt_tensor_load(&t, lazy, OPTS(lt_load_opts, .context = context()), &err));
	rows = lt_tensor_nbytes(t) / ROW;
	ENSURE(!rows || !memcmp(data_of(t), stream, rows * ROW));
	lt_tensor_unref(t);
	lt_tensor_unref(lazy);
	lt_file_unref(file);

	/* As numpy would read it. */
	bytes = read_file(ROWS, &size);
	shape = strstr(bytes + 10, "'shape': (");
	ENSURE(shape && strtoul(shape + strlen("'shape': ("), NULL, 10) == rows);
	ENSURE(!memcmp(strchr(shape, '\n') + 1, stream, rows * ROW));
	free(bytes);
	return (int)rows;
}

static void prepare_rows(void)
{
	remove_tree("d");
	ENSURE(!mkdir("d", 0777));
	append_flags = growth->had_sums ? 0 : LT_APPEND_NO_CHECKSUMS;
	append_count = growth->rows;
	ENSURE(growth->rows < 0 || !append());
	append_flags = growth->flags;
	append_count = 3;
}

static bool check_rows(int fault, int ret)
{
	bool fresh = growth->rows < 0 || growth->flags & LT_APPEND_REPLACE;
	bool sums = !(growth->flags & LT_APPEND_NO_CHECKSUMS);
	int rows = count_rows(), new = (fresh ? 0 : growth->rows) + 3;
	bool unsummed = rows >= 0 && count_unsummed(ROWS);

	/* Opening is a commit of its own, which for a fresh file has no rows. */
	ENSURE(rows == new || (ret && (rows == growth->rows || (fresh && !rows))));
	if (rows >= 0 && (rows != growth->rows || growth->had_sums == sums))
		ENSURE(unsummed == !sums);

	append_flags = 0;
	append_count = 1;
	ENSURE(!record(append));
	if (fault <= 0)
		check_order();
	ENSURE(count_rows() == (rows < 0 ? 1 : rows + 1) && !count_unsummed(ROWS));
	ENSURE(!strcmp(list_tree("d"), "rows.npy rows.npy.ltsum "));
	return rows == new;
}

START_TEST(an_appender_leaves_the_rows_of_a_commit_after_any_fault)
{
	growth = &growths[_i];
	stream = noise(8 * (size_t)ROW, 1);
	ck_assert_uint_eq(sweep(&(struct sweep){ prepare_rows, append, check_rows, .reaches = WHOLE,
						 .name = ROWS }),
			  FOUND_BOTH);
	free(stream);
}
END_TEST

static const struct copy {
	int (*call)(const char *from, const char *to, const struct lt_store_opts *opts,
		    struct lt_error *err);
	const char *source, *from, *to; /* the first is the save that makes the second */
	int shards, old_shards;
	const char *files;
} copies[] = {
	{ lt_file_pack, "s/m.safetensors", "s/m.safetensors", "d/m.safetensors.ltz", 1, 1,
	  "m.safetensors.ltz " },
	{ lt_file_unpack, "s/m.safetensors.ltz", "s/m.safetensors.ltz", "d/m.safetensors", 1, 1,
	  "m.safetensors m.safetensors.ltsum " },
	{ lt_file_pack, "s/m.safetensors", "s", "d/t", 2, 0,
	  "t t/m-00001-of-00002.safetensors.ltz t/m-00002-of-00002.safetensors.ltz t/m.safetensors.ltz.index.json " },
	{ lt_file_unpack, "s/m.safetensors.ltz", "s", "d/t", 2, 0,
	  "t t/m-00001-of-00002.safetensors t/m-00002-of-00002.safetensors t/m.safetensors.index.json " },
}, *copy;

static const struct lt_store_opts *store_opts(void)
{
	static struct lt_store_opts opts = { .size = sizeof(opts), .flags = LT_STORE_KEEP_CACHED };

	opts.context = context();
	return &opts;
}

static void restore(void)
{
	clone_tree("old", "d");
}

static int run_copy(void)
{
	return copy->call(copy->from, copy->to, store_opts(), &err);
}

static bool check_copy(int fault, int ret)
{
	bool claimed = !ret || strstr(err.message, "it has the new content");
	int number = load_version(copy->to, context(), &err);

	ENSURE(number == 2 || number == (copy->old_shards ? 1 : -ENOENT));
	ENSURE(fault < 0 || claimed == (number == 2));
	if (number > 0)
		ENSURE(!count_unsummed(copy->to) || !copy->old_shards);
	if (fault > 0 && !claimed)
		ENSURE(!strcmp(list_tree("d"), copy->old_shards ? copy->files : ""));
	/* A folder that is there is never replaced, but what lies beside it is still cleared. */
	ENSURE(record(run_copy) == (number == 2 && !copy->old_shards ? -EEXIST : 0));
	check_order();
	ENSURE(!strcmp(list_tree("d"), copy->files));
	return number == 2;
}

START_TEST(packing_and_unpacking_leave_the_old_or_the_new_after_any_fault)
{
	copy = &copies[_i];
	ck_assert(!mkdir("s", 0777) && !mkdir("d", 0777));
	OK(save_version(copy->source, (struct version){ copy->shards, false, 2, 0 }, context(),
			&err));
	OK(save_version(copy->to, (struct version){ copy->old_shards, true, 1, 0 }, context(),
			&err));
	clone_tree("d", "old");
	ck_assert_uint_eq(sweep(&(struct sweep){ restore, run_copy, check_copy, .reaches = WHOLE,
						 .name = copy->to }),
			  FOUND_BOTH);
}
END_TEST

#define MODEL "d/m.safetensors"

static bool had_stale_sums;

static int run_sum(void)
{
	return lt_file_sum(MODEL, store_opts(), &err);
}

static bool check_sum(int fault, int ret)
{
	int verified = lt_file_verify(MODEL, store_opts(), &err);
	bool summed = !verified;

	ENSURE(load_version(MODEL, context(), &err) == 2);
	ENSURE(summed || (ret && verified == (had_stale_sums ? -ESTALE : -ENODATA)));
	ENSURE(!record(run_sum) && !count_unsummed(MODEL));
	check_order();
	ENSURE(!strcmp(list_tree("d"), "m.safetensors m.safetensors.ltsum "));
	return summed;
}

START_TEST(summing_leaves_the_old_or_the_new_checksums_after_any_fault)
{
	had_stale_sums = _i;
	ck_assert(!mkdir("d", 0777));
	OK(save_version(MODEL, (struct version){ 1, had_stale_sums, 1, 0 }, context(), &err));
	OK(save_version("m.safetensors", (struct version){ 1, false, 2, 0 }, context(), &err));
	ck_assert(!rename("m.safetensors", MODEL));
	clone_tree("d", "old");
	ck_assert_uint_eq(sweep(&(struct sweep){ restore, run_sum, check_sum, .reaches = WHOLE,
						 .name = MODEL }),
			  FOUND_BOTH);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, work_in_memory, leave_memory);
	tcase_add_loop_test(tests, an_appender_leaves_the_rows_of_a_commit_after_any_fault, 0,
			    ARRAY_SIZE(growths));
	tcase_add_loop_test(tests, packing_and_unpacking_leave_the_old_or_the_new_after_any_fault,
			    0, ARRAY_SIZE(copies));
	tcase_add_loop_test(tests, summing_leaves_the_old_or_the_new_checksums_after_any_fault, 0,
			    2);
}
