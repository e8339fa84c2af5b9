// SPDX-License-Identifier: MIT
/* The progress functions of the calls that block: what they are told, and stopping with them. */
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/fixtures.h"

/* Several of a scan's chunks. */
#define ROWS 3000
#define WIDTH 1000

static struct lt_progress last;
static unsigned int calls, stop_at;

static int watch(const struct lt_progress *p, void *arg)
{
	ck_assert(arg == &last && p->size == sizeof(*p));
	ck_assert_uint_ge(p->bytes_done, last.bytes_done);
	ck_assert_uint_le(p->bytes_done, p->bytes_total);
	ck_assert(!calls || p->bytes_total == last.bytes_total);
	/* How often it is called while it waits depends on the machine. */
	if (p->bytes_done == last.bytes_done && p->bytes_done < p->bytes_total)
		return 0;
	last = *p;
	return ++calls == stop_at;
}

static void stop_at_call(unsigned int number)
{
	last = (struct lt_progress){ 0 };
	calls = 0;
	stop_at = number;
}

static size_t count_entries(void)
{
	glob_t found;
	size_t count;

	ck_assert(!glob("{*,.[!.]*,d/*,d/.[!.]*}", GLOB_BRACE, NULL, &found));
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

enum { SUMMING, SUMMING_AGAIN, VERIFYING, VERIFYING_SUMS, PACKING, UNPACKING, JOBS };

static int run_job(int job, const char *path)
{
	struct lt_store_opts *opts = REPORTING(.progress = watch, .progress_arg = &last);

	if (job == PACKING)
		return lt_file_pack(path, "out.ltz", opts, &err);
	if (job == UNPACKING)
		return lt_file_unpack(path, "out", opts, &err);
	return (job < VERIFYING ? lt_file_sum : lt_file_verify)(path, opts, &err);
}

/* Of a file, and then of its folder. */
START_TEST(a_file_is_followed_and_stopped_midway)
{
	int job = _i % JOBS;
	const char *file = job == UNPACKING ? "d/z.npy.ltz" : "d/z.npy";
	const char *path = _i < JOBS ? file : "d";
	size_t entries, total;

	ck_assert(!mkdir("d", 0700));
	save(job == UNPACKING ? "z.npy" : file, counting_npy(ROWS, WIDTH));
	if (job == UNPACKING)
		PACK("z.npy", file);
	total = size_of(file);
	if (job == SUMMING_AGAIN || job == VERIFYING_SUMS) {
		SUM(file);
		total += _i < JOBS ? 0 : size_of("d/z.npy.ltsum");
	}
	entries = count_entries();

	stop_at_call(1);
	FAILS(run_job(job, path), -ECANCELED, "stopped by the caller");
	ck_assert(calls == 1 && !reports.count);
	ck_assert(last.bytes_done > 0 && last.bytes_done < total / 2);
	ck_assert_uint_eq(count_entries(), entries);

	stop_at_call(0);
	ck_assert_int_eq(run_job(job, path), job == VERIFYING ? -ENODATA : 0);
	ck_assert_uint_ge(calls, 3);
	ck_assert_uint_eq(last.bytes_total, total);
	ck_assert_uint_eq(last.bytes_done, size_of(file));
}
END_TEST

START_TEST(the_last_call_can_still_stop_a_pack)
{
	make_fixture(SHARDED);
	stop_at_call(0);
	OK(run_job(PACKING, "d"));
	ck_assert(last.bytes_done == last.bytes_total && !rename("out.ltz", "first"));
	stop_at_call(calls);
	FAILS(run_job(PACKING, "d"), -ECANCELED, "out.ltz: not written");
	ck_assert(access("out.ltz", F_OK));
}
END_TEST

static int count_stats(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
		       void *count)
{
	ck_assert_uint_eq(stats->count, (size_t)ROWS * WIDTH);
	++*(size_t *)count;
	return 0;
}

START_TEST(statistics_are_followed_and_stopped_midway)
{
	struct lt_stats_opts *opts = OPTS(lt_stats_opts, .progress = watch, .progress_arg = &last);
	struct lt_tensor *t;
	size_t count = 0;

	save("a.npy", counting_npy(ROWS, WIDTH));
	t = keep(open_tensor("a.npy", "data", NULL));
	stop_at_call(1);
	FAILS(lt_tensors_stats(LIST(t, t), 2, count_stats, &count, opts, &err), -ECANCELED,
	      "stopped by the caller");
	ck_assert(calls == 1 && !count && !last.tensors_done);
	ck_assert(last.bytes_done > 0 && last.bytes_done < lt_tensor_nbytes(t));

	stop_at_call(0);
	OK(lt_tensors_stats(LIST(t, t), 2, count_stats, &count, opts, &err));
	ck_assert(count == 2 && last.tensors_done == 2 && last.tensors_total == 2);
	ck_assert(last.bytes_done == 2 * lt_tensor_nbytes(t) &&
		  last.bytes_done == last.bytes_total);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_file_is_followed_and_stopped_midway, 0, 2 * JOBS);
	tcase_add_test(tests, the_last_call_can_still_stop_a_pack);
	tcase_add_test(tests, statistics_are_followed_and_stopped_midway);
}
