// SPDX-License-Identifier: MIT
/* Appending to token files, and to files whose checksums take records, with a fault at each call.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "faults.h"

#define LARGE (2 * MiB + 100)

static const struct growth {
	const char *path, *format;
	size_t header, tokens; /* at the start, where 0 tokens is no file */
	const char *files;
} growths[] = {
	{ "d/t.bin", "raw", 0, 10, "t.bin t.bin.ltsum " },
	{ "d/t.bin", "llm.c", 1024, 10, "t.bin t.bin.ltsum " },
	{ "d/t.bin", "megatron", 0, 10, "t.bin t.bin.ltsum t.idx t.idx.ltsum " },
	{ "d/t.bin", "megatron", 0, 0, "t.bin t.bin.ltsum t.idx t.idx.ltsum " },
	{ "d/t.bin", "raw", 0, LARGE / 2, "t.bin t.bin.ltsum " },
	{ "d/t.npy", "npy", 128, LARGE / 2, "t.npy t.npy.ltsum " },
}, *growth;

static char *stream;
static size_t append_count;

static struct lt_appender *a;

static int append_and_stay_open(void)
{
	struct lt_tensor *tokens;
	int ret = lt_appender_open(
		&a, growth->path, OPTS(lt_layout, .dtype = LT_U16),
		OPTS(lt_appender_opts, .context = context(), .format = growth->format), &err);

	if (ret)
		return ret;
	if (lt_tensor_wrap(&tokens, stream + 2 * lt_appender_rows(a), 2 * append_count,
			   LAYOUT(LT_U16, (int64_t)append_count), NULL, NULL))
		abort();
	ret = lt_appender_write(a, tokens, &err);
	lt_tensor_unref(tokens);
	return ret ? ret : lt_appender_commit(a, &err);
}

static void close_appender(void)
{
	lt_appender_free(a);
	a = NULL;
}

static int append(void)
{
	int ret = append_and_stay_open();

	close_appender();
	return ret;
}

/* Returns how many tokens a reader finds, all of them right and checked. */
static size_t count_tokens(void)
{
	const struct lt_layout *raw = LAYOUT(LT_U16, -1);
	struct lt_tensor *lazy, *t;
	struct lt_file *file;
	size_t count;

	if (!growth->tokens && access("d/t.idx", F_OK))
		return 0;
	ENSURE(!lt_file_open(&file, growth->path,
			     OPTS(lt_file_opts, .context = context(),
				  .raw = strcmp(growth->format, "raw") ? NULL : raw),
			     &err));
	ENSURE(!lt_file_tensor_at(&lazy, file, 0, &err));
	ENSURE(!lt_tensor_load(&t, lazy, OPTS(lt_load_opts, .context = context()), &err));
	count = lt_tensor_numel(t);
	ENSURE(!count || !memcmp(data_of(t), stream, 2 * count));
	lt_tensor_unref(t);
	lt_tensor_unref(lazy);
	lt_file_unref(file);
	return count;
}

static void prepare(void)
{
	remove_tree("d");
	ENSURE(!mkdir("d", 0777));
	append_count = growth->tokens;
	ENSURE(!growth->tokens || !append());
	append_count = 3;
}

static bool check(int fault, int ret)
{
	struct stat st;
	size_t count;

	close_appender();
	count = count_tokens();
	ENSURE(count == growth->tokens + 3 || (ret && count == growth->tokens));
	append_count = 1;
	ENSURE(!record(append));
	if (fault <= 0)
		check_order();
	ENSURE(count_tokens() == count + 1);
	ENSURE(!stat(growth->path, &st) && (size_t)st.st_size == growth->header + 2 * (count + 1));
	ENSURE(!strcmp(list_tree("d"), growth->files));
	return count > growth->tokens;
}

START_TEST(the_tokens_of_a_commit_are_left_after_any_fault)
{
	/* Closing reports no errors, so only kills are tried there. */
	bool closes = _i % 2;

	growth = &growths[_i / 2];
	stream = noise(LARGE + 8, 1);
	ck_assert_uint_eq(sweep(&(struct sweep){ prepare, closes ? append : append_and_stay_open,
						 check, .kills_only = closes,
						 .reaches = WRITE | RENAME, .name = growth->path }),
			  FOUND_BOTH);
	free(stream);
}
END_TEST

static int calls_left;

static void overtake(void)
{
	if (calls_left--)
		return;
	before_call = NULL;
	ENSURE(!append());
}

START_TEST(an_open_that_an_appender_overtakes_finds_no_damage)
{
	growth = &growths[_i];
	stream = noise(LARGE + 8, 1);
	for (int call = 0; calls_left <= 0; call++) {
		const struct lt_layout *raw = _i ? NULL : LAYOUT(LT_U16, -1);
		struct lt_file *file = NULL;
		int ret;

		prepare();
		calls_left = call;
		before_call = overtake;
		ret = lt_file_open(&file, growth->path, OPTS(lt_file_opts, .raw = raw), &err);
		before_call = NULL;
		ENSURE(!ret || ret == -ESTALE);
		lt_file_unref(file);
		ENSURE(count_tokens() == growth->tokens + (calls_left < 0 ? 3 : 0));
	}
	free(stream);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, work_in_memory, leave_memory);
	tcase_add_loop_test(tests, the_tokens_of_a_commit_are_left_after_any_fault, 0,
			    2 * ARRAY_SIZE(growths));
	tcase_add_loop_test(tests, an_open_that_an_appender_overtakes_finds_no_damage, 0, 3);
}
