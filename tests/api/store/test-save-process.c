// SPDX-License-Identifier: MIT
/* What shows of saves and appends only in a whole process: fork, and memory use. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/saved.h"
#include "../../support/stall.h"

static void check_child(void)
{
	int status;

	ck_assert(wait(&status) > 0 && !status);
}

/* Forks a child, and has it wait until the parent closes *@fd. */
static bool in_patient_child(int *fd)
{
	int ends[2];

	ck_assert(!pipe(ends));
	*fd = ends[1];
	if (fork())
		return close(ends[0]);
	close(ends[1]);
	return readable(ends[0], -1);
}

START_TEST(a_fork_in_mid_save_harms_neither_side)
{
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, 5 * MiB), 0);
	struct lt_save *job;
	int go;

	stall_disk();
	OK(lt_save_start(&job, "m.npy", ITEMS(AS("x", t)), NULL, &err));
	await_stall();
	if (!fork()) {
		FAILS(lt_save_wait(job, LT_SAVE_CAPTURED, LT_FOREVER, &err), -ECHILD,
		      "before a fork");
		ck_assert_int_eq(lt_save_fd(job, LT_SAVE_DURABLE, &err), -ECHILD);
		ck_assert_int_eq(lt_save_progress(OPTS(lt_progress, .bytes_done = 0), job, &err),
				 -ECHILD);
		lt_save_cancel(job);
		lt_save_free(job);
		exit(0); /* which must not wait for the parent's save */
	}
	check_child();
	if (in_patient_child(&go)) {
		resume_disk(0);
		OK(lt_file_save("m.npy", ITEMS(AS("x", part(t, "[:9]"))), NULL, &err));
		_exit(0);
	}
	resume_disk(0);
	OK(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err));
	lt_save_free(job);
	check_stored_noise("m.npy", NULL, 5 * MiB, 0);

	/* The child was forked while the first save held its lock. */
	OK(lt_file_save("m.npy", ITEMS(AS("x", part(t, "[:7]"))), NULL, &err));
	close(go);
	check_child();
	check_stored_noise("m.npy", NULL, 9, 0);
	check_folder("m.npy m.npy.ltsum");
}
END_TEST

START_TEST(a_child_neither_uses_nor_holds_an_appender)
{
	struct lt_tensor *rows = counting_tensor(LAYOUT(LT_U32, 2, 3), 0);
	struct lt_appender *a;
	int go;

	OK(lt_appender_open(&a, "m.npy", LAYOUT(LT_U32, 3), NULL, &err));
	OK(lt_appender_write(a, rows, &err));
	if (!fork()) {
		FAILS(lt_appender_write(a, rows, &err), -ECHILD, "before a fork");
		FAILS(lt_appender_commit(a, &err), -ECHILD, "before a fork");
		lt_appender_free(a);
		FAILS(lt_appender_open(&a, "m.npy", NULL, NULL, &err), -EBUSY, "another appender");
		_exit(0);
	}
	check_child();
	if (in_patient_child(&go))
		_exit(0);
	OK(lt_appender_commit(a, &err));
	lt_appender_free(a);
	OK(lt_appender_open(&a, "m.npy", NULL, NULL, &err));
	lt_appender_free(a);
	close(go);
	check_child();
	check_values(stored("m.npy", NULL), data_of(rows), 24);
}
END_TEST

START_TEST(the_child_of_a_killed_writer_holds_no_lock)
{
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, 5 * MiB), 0);
	struct lt_appender *a;
	struct lt_save *job;
	int ends[2], ready[2], status;

	ck_assert(!pipe(ends) && !pipe(ready));
	if (!fork()) {
		OK(lt_appender_open(&a, "rows.npy", LAYOUT(LT_U32, 3), NULL, &err));
		stall_disk();
		OK(lt_save_start(&job, "m.npy", ITEMS(AS("x", t)), NULL, &err));
		await_stall();
		if (fork())
			raise(SIGKILL);
		close(ends[1]);
		close(ready[1]);
		_exit(!readable(ends[0], -1));
	}
	close(ready[1]);
	ck_assert(wait(&status) > 0 && WIFSIGNALED(status) && readable(ready[0], -1));
	OK(lt_appender_open(&a, "rows.npy", NULL, NULL, &err));
	FAILS(lt_file_sum("rows.npy", NULL, &err), -EBUSY, "an appender has the file open");
	lt_appender_free(a);
	OK(lt_file_save("m.npy", ITEMS(AS("x", part(t, "[:7]"))), NULL, &err));
	close(ends[1]);
}
END_TEST

static void start_save(const char *path)
{
	struct lt_save *job;

	OK(lt_save_start(&job, path, ITEMS(AS("x", noisy(LAYOUT(LT_U8, 20 * MiB), 3))),
			 OPTS(lt_save_opts, .snapshot_bytes = MiB), &err));
}

static void save_last(void)
{
	start_save("last.npy");
}

START_TEST(exit_waits_for_saves_even_those_of_exit_handlers)
{
	if (!fork()) {
		ck_assert(!atexit(save_last));
		start_save("m.npy");
		exit(0);
	}
	check_child();
	check_stored_noise("m.npy", NULL, 20 * MiB, 3);
	check_stored_noise("last.npy", NULL, 20 * MiB, 3);
}
END_TEST

static void *fail_disk_soon(void *unused)
{
	usleep(300000);
	resume_disk(ENOSPC);
	return NULL;
}

START_TEST(a_save_that_fails_during_exit_says_so)
{
	pthread_t thread;
	size_t size;
	char *text;

	if (!fork()) {
		ck_assert(freopen("errors", "w", stderr));
		stall_disk();
		start_save("m.npy");
		ck_assert(!pthread_create(&thread, NULL, fail_disk_soon, NULL));
		pthread_detach(thread);
		exit(0);
	}
	check_child();
	text = read_file("errors", &size);
	ck_assert(memmem(text, size, "m.npy: not written", 18));
	free(text);
}
END_TEST

/* A terabyte, which is never written: the save goes as far as it can without a disk. */
START_TEST(a_stalled_save_takes_its_cap_and_fixed_buffers)
{
	size_t cap = _i ? 64 * MiB : MiB, before, taken;
	struct lt_tensor *row = noisy(LAYOUT(LT_U8, MiB), 0);
	struct lt_tensor *t = MAKE(lt_tensor_expand, row, (int64_t[]){ MiB, MiB }, 2);
	struct lt_progress now = { .size = sizeof(now) };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .snapshot_bytes = cap);
	struct lt_save *job;

	OK(lt_context_new(&opts->context,
			  OPTS(lt_context_opts, .threads = 2, .staging_bytes = 16 * MiB), &err));
	before = status_bytes("RssAnon:");
	stall_disk();
	OK(lt_save_start(&job, "m.npy.ltz", ITEMS(AS("x", t)), opts, &err));
	while (now.bytes_done < 28 * MiB) {
		FAILS(lt_save_wait(job, LT_SAVE_CAPTURED, 5, &err), -EAGAIN, "not ready");
		OK(lt_save_progress(&now, job, &err));
	}
	taken = status_bytes("RssAnon:") - before;
	ck_assert_uint_gt(taken, cap);
	ck_assert_uint_lt(taken, cap + 80 * MiB);

	resume_disk(EIO);
	FAILS(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err), -EIO, "cannot write");
	lt_save_free(job);
	lt_context_unref(opts->context);
	ck_assert_uint_lt(status_bytes("RssAnon:"), before + 16 * MiB);
}
END_TEST

void add_tests(TCase *tests)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
	skip("sanitizers distort memory use, and do not support threads after a fork");
#endif
	tcase_add_test(tests, a_fork_in_mid_save_harms_neither_side);
	tcase_add_test(tests, a_child_neither_uses_nor_holds_an_appender);
	tcase_add_test(tests, the_child_of_a_killed_writer_holds_no_lock);
	tcase_add_test(tests, exit_waits_for_saves_even_those_of_exit_handlers);
	tcase_add_test(tests, a_save_that_fails_during_exit_says_so);
	tcase_add_loop_test(tests, a_stalled_save_takes_its_cap_and_fixed_buffers, 0, 2);
}
